#include <thread>

#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/approval/exchanges.hpp"
#include "calls/approval/other_terminal.hpp"
#include "calls/approval/question_files.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"

namespace cordon::cli {
namespace {

using approval::OpenQuestion;

constexpr std::chrono::milliseconds between_looks{100};
constexpr const char* approve_examples = R"(Examples:
  cordon approve                     wait for questions, and ask them here
  cordon approve --list              show the open ones
  cordon approve 3f9a01c2 allow      answer one)";

std::optional<OpenQuestion> find_question(const std::string& state, const std::string& id) {
  const std::vector<OpenQuestion> open = approval::open_questions(state);
  const auto found = std::ranges::find(open, id, &OpenQuestion::id);
  return found == open.end() ? std::nullopt : std::optional(*found);
}

void list_questions(const std::string& state, bool json) {
  const std::vector<OpenQuestion> open = approval::open_questions(state);
  report::Json result = report::versioned_object();
  result["questions"] = report::Json::array();
  for (const OpenQuestion& question : open) {
    result["questions"].push_back(question.json);
    if (!json) print(base::concat("Question ", base::inert(question.id), "\n", question.prompt, "\n"));
  }
  if (json) print_json(result);
  if (!json && open.empty()) tell("no question is open");
}

Result<> answer_one(const std::string& state, const std::string& id, const std::string& word) {
  const std::optional<OpenQuestion> question = find_question(state, id);
  if (!question)
    return fail(codes::usage,
                base::concat("no question ", base::quote(id), " is open; see 'cordon approve --list'"));
  const auto offered = question->json.at("answers").get<std::vector<std::string>>();
  if (!base::contains(offered, word)) {
    return fail(codes::usage, base::concat("this question takes one of ", base::join(offered, ", "), ", not ",
                                           base::quote(word)));
  }
  return approval::answer_question(state, id, word);
}

/// False if the person wants to leave.
Result<bool> ask_here(const std::string& state, const OpenQuestion& question) {
  std::stop_source withdrawn;
  const std::jthread lookout([&](const std::stop_token& answered) {
    while (!answered.stop_requested() && find_question(state, question.id))
      std::this_thread::sleep_for(between_looks);
    if (!answered.stop_requested()) withdrawn.request_stop();
  });
  const approval::Exchange typed = CORDON_TRY(approval::exchange_with_terminal(
      base::concat("\acordon: ", question.prompt, question.choices.question()), std::chrono::years(1),
      withdrawn.get_token()));
  if (withdrawn.stop_requested()) {
    tell("that question is no longer open");
    // An answer that was on its way must not go to the next one.
    std::this_thread::sleep_for(std::chrono::seconds(2));
    return true;
  }
  if (typed.end != approval::Exchange::End::answered) return false;
  if (const Result<> given =
          answer_one(state, question.id, approval::word_for(question.choices.read(typed.text)));
      !given)
    tell(given.error().message);
  return true;
}

Result<> wait_for_questions(const std::string& state) {
  if (!approval::is_interactive())
    return fail(codes::usage,
                "waiting for questions needs a terminal; use --list, and then 'cordon approve ID ANSWER'");
  const approval::PostedFile present =
      CORDON_TRY(approval::PostedFile::post(state, approval::Posting::listener, ""));
  tell("waiting for questions; Ctrl-C ends this");
  for (;; std::this_thread::sleep_for(between_looks)) {
    const std::vector<OpenQuestion> open = approval::open_questions(state);
    if (!open.empty() && !CORDON_TRY(ask_here(state, open[0]))) return {};
  }
}

}  // namespace

Result<int> approve_main(Arguments arguments) {
  bool list = false;
  bool json = false;
  std::optional<std::string> id;
  std::optional<std::string> word;
  std::optional<std::string> config_path;
  Parser parser("cordon approve", "Answers the questions of commands that run elsewhere on this machine.",
                approve_examples);
  parser.positional("ID", id, "An open question");
  parser.positional("ANSWER", word, "allow (once), session, project or deny");
  parser.flag("--list", list, "Show the open questions");
  parser.flag("--json", json, "With --list: print JSON");
  parser.option("--config", "FILE", config_path, "The config file");
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  if (id && (list || !word)) return fail(codes::usage, "give either --list, or an ID and its answer");
  if (json && !list) return fail(codes::usage, "--json needs --list");

  const std::string state = CORDON_TRY(load_config(config_path)).state_directory;
  if (list) list_questions(state, json);
  if (!list) CORDON_TRY(id ? answer_one(state, *id, *word) : wait_for_questions(state));
  return 0;
}

}  // namespace cordon::cli

#include "frontends/cli/command_rules.hpp"

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/report/json.hpp"
#include "execution/remote/remote.hpp"
#include "execution/sandbox/start_requests.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/rule_file.hpp"
#include "policy/commands/irreversible.hpp"

namespace cordon::cli {
namespace {

using policy::commands::Rules;
using policy::commands::Ruling;

std::string_view decision_word(Ruling::Kind kind) {
  return kind == Ruling::Kind::ask ? "ask" : kind == Ruling::Kind::refuse ? "refuse" : "run";
}

std::string decision_text(const Ruling& ruling, const CallPolicy& call) {
  if (call.policy.mode == Mode::danger_full_access) return "runs: danger-full-access applies no rule";
  if (ruling.kind == Ruling::Kind::unruled) return "runs: no rule covers it";
  if (ruling.kind == Ruling::Kind::allowed)
    return "runs: allow_commands has " + base::quote(ruling.allowed_by);
  if (ruling.kind == Ruling::Kind::refuse) return "is refused: refuse has " + base::quote(ruling.rule);
  return base::concat(
      "is asked about first: ask_before has ", base::quote(ruling.rule),
      call.approval == ApprovalPolicy::never ? ", and the approval policy says no to all" : "");
}

std::string file_of_ruling(const Ruling& ruling, const CallPolicy& call, const Config& config,
                           const PolicyOverlay& preset) {
  if (ruling.kind == Ruling::Kind::unruled) return "";
  const bool is_allowed = ruling.kind == Ruling::Kind::allowed;
  return file_with_entry(
      call, config, preset,
      is_allowed                         ? "allow_commands"
      : ruling.kind == Ruling::Kind::ask ? "ask_before"
                                         : "refuse",
      [&](const std::string& entry) { return entry == (is_allowed ? ruling.allowed_by : ruling.rule); });
}

}  // namespace

Result<> explain_command(const std::vector<std::string>& argv, const CallPolicy& call, const Config& config,
                         const PolicyOverlay& preset, bool json) {
  const bool is_local = remote::machine_of(call.policy.target)->is_local();
  const std::string directory = is_local ? base::current_directory().value_or("") : call.policy.workspace;
  const Guards guards = call.policy.mode == Mode::danger_full_access ? Guards() : call.policy.guards;
  const Rules::Entries shipped{std::string(policy::commands::irreversible_list)};
  const auto judge = [&](const Rules::Entries& ask_before, const Rules::Entries& refuse,
                         const Rules::Entries& allowed) -> Result<Ruling> {
    return CORDON_TRY(Rules::from(ask_before, refuse, allowed)).judge(argv[0], argv, directory);
  };
  const Ruling ruling = CORDON_TRY(judge(guards.ask_before, guards.refuse, guards.allow_commands));
  const Ruling listed = CORDON_TRY(judge(shipped, {}, {}));
  const std::string file = file_of_ruling(ruling, call, config, preset);

  if (json) {
    report::Json result = report::versioned_object();
    result["decision"] = decision_word(ruling.kind);
    if (!ruling.rule.empty()) result["rule"] = ruling.rule;
    if (!ruling.allowed_by.empty()) result["allowed_by"] = ruling.allowed_by;
    if (!file.empty()) report::set_bytes(result, "rule_file", file);
    if (!listed.effect.empty()) result["effect"] = listed.effect;
    print_json(result);
    return {};
  }
  print(base::concat(to_string(policy::commands::invocations_of(argv[0], argv)[0]), " ",
                     decision_text(ruling, call),
                     file.empty() ? "" : "; the rule is from " + base::quote(file), "\n"));
  if (!listed.effect.empty()) print(base::concat("It would ", listed.effect, ": ", listed.reason, ".\n"));
  if (ruling.kind == Ruling::Kind::unruled && call.policy.mode != Mode::danger_full_access &&
      CORDON_TRY(judge(shipped, {}, guards.allow_commands)).kind == Ruling::Kind::ask)
    print("Under 'cordon agent', 'cordon mcp' and 'cordon acp' it is asked about first.\n");
  if (!call.policy.watch) tell(rules_are_off);
  return {};
}

Result<int> judge_start_main(Arguments arguments) {
  Guards guards;
  std::vector<std::string> words;
  Parser parser("cordon judge-start", "", "");
  parser.option("--ask-before", "PATTERN", guards.ask_before, "");
  parser.option("--refuse", "PATTERN", guards.refuse, "");
  parser.option("--allow-command", "PATTERN", guards.allow_commands, "");
  parser.command(words);
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  if (words.size() < 2) return fail(codes::usage, "cordon starts this command itself");

  sandbox::StartRequests requests(
      CORDON_TRY(Rules::from(guards.ask_before, guards.refuse, guards.allow_commands)), {});
  const protocol::ProgramStart start{words[0], {words.begin() + 2, words.end()}, words[1]};
  const protocol::Answer answer = requests.decide(start, requests.judge(start), {});
  print(base::concat(answer.refused, "\n", answer.message));
  return 0;
}

}  // namespace cordon::cli

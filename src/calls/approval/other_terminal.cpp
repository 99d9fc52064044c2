#include "calls/approval/other_terminal.hpp"

#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/approval/answerers.hpp"
#include "calls/approval/exchanges.hpp"
#include "calls/approval/question_files.hpp"
#include "calls/session/record.hpp"

namespace cordon::approval {
namespace {

constexpr const char* other_terminal = "cordon approve";

std::optional<OpenQuestion> read_question(const PostedEntry& entry) try {
  report::Json json = report::Json::parse(entry.contents);
  json["id"] = entry.id;
  const auto offers = [&](Answer answer) { return base::contains(json.at("answers"), word_for(answer)); };
  return OpenQuestion{entry.id,
                      json.at("prompt").get<std::string>(),
                      {offers(Answer::allow_for_session), offers(Answer::allow_for_project),
                       json.value("lasts_for_agent", "")},
                      json};
} catch (const std::exception&) {
  return std::nullopt;
}

/// A question that `cordon approve` can see and answer, for as long as this lasts.
struct PostedQuestion {
  static Result<PostedQuestion> post(const EscalationSettings& settings, const Asking& asking,
                                     const Escalation& escalation, const std::string& request) {
    const Choices choices = Choices::for_request(escalation, asking.may_keep);
    report::Json json = report::Json::parse(request);
    json["created"] = session::utc_now();
    json["prompt"] = render_prompt(escalation, Display::wraps);
    json["answers"] = choices.words();
    if (!choices.agent.empty()) json["lasts_for_agent"] = choices.agent;
    PostedFile file =
        CORDON_TRY(PostedFile::post(settings.state_directory, Posting::question, report::dump(json)));
    return PostedQuestion{std::move(file), choices.words()};
  }

  [[nodiscard]] std::optional<Reply> reply() const {
    const std::optional<std::string> word = file.answer();
    if (!word) return std::nullopt;
    return Reply{base::contains(offered, *word) ? answer_named(*word) : Answer::reject, other_terminal};
  }

  PostedFile file;
  std::vector<std::string> offered;
};

}  // namespace

std::vector<OpenQuestion> open_questions(const std::string& state_directory) {
  std::vector<OpenQuestion> questions;
  for (const PostedEntry& entry : list_posted(state_directory, Posting::question)) {
    if (std::optional<OpenQuestion> question = read_question(entry))
      questions.push_back(*std::move(question));
  }
  std::ranges::sort(questions, {},
                    [](const OpenQuestion& each) { return report::dump(each.json.value("created", "")); });
  return questions;
}

Reply ask_other_terminal(const EscalationSettings& settings, const Asking& asking,
                         const Escalation& escalation, const std::string& request) {
  const std::string by = other_terminal;
  const auto may_be_heard = [&] {
    return settings.answered_by == AnsweredBy::cordon_approve ||
           !list_posted(settings.state_directory, Posting::listener).empty();
  };
  if (!may_be_heard()) return {};

  const Result<PostedQuestion> posted = PostedQuestion::post(settings, asking, escalation, request);
  if (!posted) return {Answer::unavailable, by, posted.error().message};
  if (asking.on_posted) asking.on_posted(posted->file.id());

  const AnswerDeadline waiting(settings.prompt_timeout, asking.stop);
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(AnswerDeadline::slice_ms))) {
    // In this order, so that an answer counts even if its giver has left at once.
    const bool is_heard = may_be_heard();
    if (std::optional<Reply> reply = posted->reply()) return *std::move(reply);
    if (!is_heard) return {Answer::unavailable, by, "'cordon approve' ended without an answer"};
    if (waiting.run_out()) return {Answer::unavailable, by, no_answer_within(settings.prompt_timeout)};
  }
}

Reply ask_held_terminal(const EscalationSettings& settings, const Asking& asking,
                        const Escalation& escalation, const std::string& request) {
  std::stop_source withdrawn;
  const std::stop_callback on_cancel(asking.stop, [&] { withdrawn.request_stop(); });
  std::optional<Reply> from_elsewhere;
  const auto look_out = [&](const std::stop_token& answered) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    const auto is_still_open = [&] {
      std::condition_variable_any().wait_for(
          lock, answered, std::chrono::milliseconds(AnswerDeadline::slice_ms), [] { return false; });
      return !answered.stop_requested();
    };
    // A terminal that cannot ask says so at once.
    if (!is_still_open()) return;
    const Result<PostedQuestion> posted = PostedQuestion::post(settings, asking, escalation, request);
    while (posted && is_still_open() && !from_elsewhere) from_elsewhere = posted->reply();
    if (from_elsewhere) withdrawn.request_stop();
  };
  std::jthread lookout;
  try {
    lookout = std::jthread(look_out);
  } catch (const std::system_error&) {
    return {Answer::unavailable, "terminal", "no thread could be started"};
  }
  const Reply typed = ask_callback(asking.held_terminal, "terminal", escalation, settings.prompt_timeout,
                                   withdrawn.get_token());
  lookout = {};
  // A no at either place stands.
  return from_elsewhere && typed.answer != Answer::reject ? *from_elsewhere : typed;
}

}  // namespace cordon::approval

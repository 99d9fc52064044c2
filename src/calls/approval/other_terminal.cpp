#include "calls/approval/other_terminal.hpp"

#include <thread>

#include "base/text.hpp"
#include "calls/approval/answerers.hpp"
#include "calls/approval/exchanges.hpp"
#include "calls/approval/question_files.hpp"
#include "calls/session/record.hpp"

namespace cordon::approval {
namespace {

std::vector<Answer> offered_answers(const Choices& choices) {
  std::vector answers{Answer::allow_once};
  if (choices.session) answers.push_back(Answer::allow_for_session);
  if (choices.project) answers.push_back(Answer::allow_for_project);
  answers.push_back(Answer::reject);
  return answers;
}

std::optional<OpenQuestion> read_question(const PostedEntry& entry) try {
  report::Json json = report::Json::parse(entry.contents);
  json["id"] = entry.id;
  const auto offers = [&](Answer answer) { return base::contains(json.at("answers"), word_for(answer)); };
  return OpenQuestion{entry.id,
                      json.at("prompt").get<std::string>(),
                      {offers(Answer::allow_for_session), offers(Answer::allow_for_project)},
                      json};
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace

std::string word_for(Answer answer) {
  if (answer == Answer::allow_for_session) return "session";
  if (answer == Answer::allow_for_project) return "project";
  return answer == Answer::allow_once ? "allow" : "deny";
}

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
  const std::string by = "cordon approve";
  const auto may_be_heard = [&] {
    return settings.answered_by == AnsweredBy::cordon_approve ||
           !list_posted(settings.state_directory, Posting::listener).empty();
  };
  if (!may_be_heard()) return {};

  const std::vector<Answer> answers = offered_answers(Choices::for_request(escalation, asking.may_keep));
  report::Json json = report::Json::parse(request);
  json["created"] = session::utc_now();
  json["prompt"] = render_prompt(escalation);
  for (const Answer answer : answers) json["answers"].push_back(word_for(answer));
  const Result<PostedFile> posted =
      PostedFile::post(settings.state_directory, Posting::question, report::dump(json));
  if (!posted) return {Answer::unavailable, by, posted.error().message};
  if (asking.on_posted) asking.on_posted(posted->id());

  const AnswerDeadline waiting(settings.prompt_timeout, asking.stop);
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(AnswerDeadline::slice_ms))) {
    // In this order, so that an answer counts even if its giver has left at once.
    const bool is_heard = may_be_heard();
    if (const std::optional<std::string> word = posted->answer()) {
      const auto given = std::ranges::find(answers, *word, word_for);
      return {given == answers.end() ? Answer::reject : *given, by};
    }
    if (!is_heard) return {Answer::unavailable, by, "'cordon approve' ended without an answer"};
    if (waiting.run_out()) return {Answer::unavailable, by, no_answer_within(settings.prompt_timeout)};
  }
}

}  // namespace cordon::approval

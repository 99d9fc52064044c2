#include "frontends/acp/editor.hpp"

#include "base/files.hpp"
#include "frontends/acp/envelope.hpp"

namespace cordon::acp {
namespace {

using rpc::Json;
using rpc::member;

struct Choice {
  const char* id;
  /// One of ACP's.
  const char* kind;
  const char* name;
  Answer answer;
};

constexpr Choice choices[] = {
    {"allow_once", "allow_once", "Allow once", Answer::allow_once},
    {"allow_always", "allow_always", "Allow until the agent exits", Answer::allow_for_session},
    {"allow_project", "allow_always", "Allow always for this project", Answer::allow_for_project},
    {"reject_once", "reject_once", "Reject", Answer::reject}};

Json permission_request(const std::string& session, const std::string& id, const Escalation& escalation) {
  Json params;
  params["sessionId"] = session;
  Json& call = params["toolCall"];
  call["toolCallId"] = id;
  const std::string prompt = render_prompt(escalation);
  call["title"] = "Sandbox: " + prompt.substr(0, prompt.find('\n'));
  call["kind"] = "other";
  call["status"] = "pending";
  call["content"].push_back(verbatim_content(prompt));
  for (const Choice& choice : choices) {
    if (choice.answer != Answer::allow_once && is_yes(choice.answer) && !escalation.can_be_kept()) continue;
    params["options"].push_back({{"optionId", choice.id}, {"kind", choice.kind}, {"name", choice.name}});
  }
  return params;
}

Answer answer_in(const rpc::Message& response) {
  if (response.kind != rpc::Message::Kind::result) return Answer::unavailable;
  const Json& outcome = member(response.body, "outcome");
  if (member(outcome, "outcome") == "cancelled") return Answer::cancel;
  for (const Choice& choice : choices) {
    if (member(outcome, "outcome") == "selected" && member(outcome, "optionId") == choice.id)
      return choice.answer;
  }
  return Answer::unavailable;
}

}  // namespace

Editor::Editor(std::function<void(std::string_view)> write)
    : outbox_(std::move(write)), id_prefix_("cordon-" + base::random_name().substr(0, 8) + "-") {}

void Editor::update_tool_call(const Json& session, Json update) {
  if (!update.contains("sessionUpdate")) update["sessionUpdate"] = "tool_call_update";
  send(rpc::notification_line("session/update", {{"sessionId", session}, {"update", std::move(update)}}));
}

Asking Editor::asking_in(std::string session) {
  return {.answerer = [this, session = std::move(session)](
                          const Escalation& escalation,
                          const std::stop_token& stop) { return ask(session, escalation, stop); },
          .answerer_name = "acp-client",
          .answers_waiting_calls = true};
}

Answer Editor::ask(const std::string& session, const Escalation& escalation, const std::stop_token& stop) {
  // An agent that could guess this could get a yes to its own question taken for a yes to this one, or change
  // what the person is shown.
  const std::string id = id_prefix_ + base::random_name();
  std::unique_lock lock(mutex_);
  const Question& question = questions_[id] = {session};
  lock.unlock();
  Json request = permission_request(session, id, escalation);
  Json announcement = request["toolCall"];
  announcement["sessionUpdate"] = "tool_call";
  update_tool_call(session, std::move(announcement));
  send(rpc::request_line(id, "session/request_permission", std::move(request)));

  lock.lock();
  const bool is_answered = answered_.wait(lock, stop, [&] { return question.answer.has_value(); });
  const Answer answer = question.answer.value_or(Answer::cancel);
  questions_.erase(id);
  lock.unlock();

  if (!is_answered) send(rpc::notification_line("$/cancel_request", {{"requestId", id}}));
  update_tool_call(session, {{"toolCallId", id}, {"status", is_yes(answer) ? "completed" : "failed"}});
  return answer;
}

bool Editor::take_answer(const rpc::Message& response) {
  const std::string id = response.id.is_string() ? response.id.get<std::string>() : "";
  if (!id.starts_with(id_prefix_)) return false;
  const std::scoped_lock lock(mutex_);
  if (const auto open = questions_.find(id); open != questions_.end() && !open->second.answer)
    open->second.answer = answer_in(response);
  answered_.notify_all();
  return true;
}

void Editor::cancel_questions(const Json& session) {
  const std::scoped_lock lock(mutex_);
  for (auto& [id, question] : questions_) {
    if (session == question.session && !question.answer) question.answer = Answer::cancel;
  }
  answered_.notify_all();
}

}  // namespace cordon::acp

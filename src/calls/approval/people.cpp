#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/text.hpp"
#include "calls/approval/answerers.hpp"
#include "calls/approval/choices.hpp"
#include "calls/approval/exchanges.hpp"

// The two answerers that speak for a person, and so may keep a grant.

namespace cordon::approval {

Reply ask_callback(const Answerer& answerer, std::string name, const Escalation& escalation,
                   std::chrono::milliseconds patience, const std::stop_token& stop) {
  std::stop_source give_up;
  const std::stop_callback on_cancel(stop, [&] { give_up.request_stop(); });
  Reply reply{.by = std::move(name)};
  try {
    const std::jthread timer([&](const std::stop_token& answered) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any().wait_for(lock, answered, patience, [] { return false; });
      if (!answered.stop_requested()) give_up.request_stop();
    });
    reply.answer = answerer(escalation, give_up.get_token());
  } catch (...) {
    return {Answer::unavailable, reply.by, "the answerer failed"};
  }
  if (give_up.stop_requested() && !stop.stop_requested()) {
    return {Answer::unavailable, reply.by, no_answer_within(patience)};
  }
  return reply;
}

Reply ask_terminal(const Asking& asking, const Escalation& escalation, std::chrono::milliseconds patience) {
  const Choices choices = Choices::for_request(escalation, asking.may_keep);
  const std::string prompt =
      base::concat("cordon: ", render_prompt(escalation, Display::wraps), choices.question());
  const Result<Exchange> typed = exchange_with_terminal(prompt, patience, asking.stop);
  if (!typed && typed.error().code == codes::approval_unavailable)
    return {Answer::unavailable, "nobody", typed.error().message};
  if (!typed) return {};
  const std::string by = "terminal";
  if (typed->end == Exchange::End::late) return {Answer::unavailable, by, no_answer_within(patience)};
  if (typed->end == Exchange::End::cancelled) return {Answer::cancel, by};
  return {choices.read(typed->text), by};
}

}  // namespace cordon::approval

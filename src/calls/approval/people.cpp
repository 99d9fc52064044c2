#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/text.hpp"
#include "calls/approval/answerers.hpp"
#include "calls/approval/exchanges.hpp"

// The two answerers that speak for a person, and so may keep a grant.

namespace cordon::approval {

Reply ask_callback(const Asking& asking, const Escalation& escalation, std::chrono::milliseconds patience) {
  std::stop_source give_up;
  const std::stop_callback on_cancel(asking.stop, [&] { give_up.request_stop(); });
  Reply reply{.by = asking.answerer_name};
  try {
    const std::jthread timer([&](const std::stop_token& answered) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any().wait_for(lock, answered, patience, [] { return false; });
      if (!answered.stop_requested()) give_up.request_stop();
    });
    reply.answer = asking.answerer(escalation, give_up.get_token());
  } catch (...) {
    return {Answer::unavailable, reply.by, "the answerer failed"};
  }
  if (give_up.stop_requested() && !asking.stop.stop_requested()) {
    return {Answer::unavailable, reply.by, no_answer_within(patience)};
  }
  return reply;
}

Reply ask_terminal(const Asking& asking, const Escalation& escalation, std::chrono::milliseconds patience) {
  const bool may_keep = asking.may_keep && escalation.can_be_kept();
  const std::string prompt = base::concat(
      "cordon: ", render_prompt(escalation),
      may_keep ? "Allow? y = once, s = for the rest of the session [y/s/N] " : "Allow once? [y/N] ");
  const Result<Exchange> typed = exchange_with_terminal(prompt, patience, asking.stop);
  if (!typed && typed.error().code == codes::approval_unavailable)
    return {Answer::unavailable, "nobody", typed.error().message};
  if (!typed) return {};
  const std::string by = "terminal";
  if (typed->end == Exchange::End::late) return {Answer::unavailable, by, no_answer_within(patience)};
  if (typed->end == Exchange::End::cancelled) return {Answer::cancel, by};
  const std::string line = base::ascii_lower(typed->text);
  const std::vector<std::string_view> words = base::split(line, ' ');
  const std::string_view word = words.size() == 1 ? words[0] : "";
  if (word == "y" || word == "yes") return {Answer::allow_once, by};
  if (may_keep && (word == "s" || word == "session")) return {Answer::allow_for_session, by};
  return {Answer::reject, by};
}

}  // namespace cordon::approval

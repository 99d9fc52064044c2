#include "launcher/linux/watch/questions.hpp"

#include <unistd.h>

#include <chrono>
#include <type_traits>

namespace cordon::launcher {

template <class Request>
protocol::Answer Questions::ask(Request question, const std::function<bool()>& is_wanted) {
  std::unique_lock lock(mutex_);
  const std::uint64_t id = question.id = ++last_id_;
  protocol::Answer none{.id = id, .is_missing = true};
  // The keeper's loop judges calls itself if it can start no worker, and could not then hear the answer.
  if (gettid() == getpid()) return none;
  // Most starts are harmless, and only the host can tell which.
  if constexpr (std::is_same_v<Request, protocol::Question>) {
    if (question.start) changed_.wait(lock, [&] { return is_closed_ || open_.size() < max_open; });
  }
  if (is_closed_ || open_.size() == max_open) return none;
  const std::optional<protocol::Answer>& answer = open_[id];
  lock.unlock();
  report_(std::move(question));
  lock.lock();
  const auto is_over = [&] { return answer || is_closed_; };
  // The kernel does not announce that a waiting call's process has been killed.
  while (is_wanted && !changed_.wait_for(lock, std::chrono::milliseconds(200), is_over)) {
    if (is_wanted()) continue;
    lock.unlock();
    report_(protocol::Question{.id = id, .is_withdrawn = true});
    lock.lock();
    break;
  }
  changed_.wait(lock, is_over);
  if (open_.size() == max_open) changed_.notify_all();
  return open_.extract(id).mapped().value_or(none);
}

template protocol::Answer Questions::ask(protocol::Question, const std::function<bool()>&);
template protocol::Answer Questions::ask(protocol::DelegatedCall, const std::function<bool()>&);

void Questions::deliver(const protocol::Answer& answer) {
  const std::scoped_lock lock(mutex_);
  const auto question = open_.find(answer.id);
  if (is_closed_ || question == open_.end() || question->second) return;
  question->second = answer;
  changed_.notify_all();
}

void Questions::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

}  // namespace cordon::launcher

#include "execution/sandbox/question_queue.hpp"

#include <algorithm>
#include <system_error>

namespace cordon::sandbox {

void QuestionQueue::add(std::uint64_t id, Decision decide, protocol::Reply reply) {
  const std::scoped_lock lock(mutex_);
  try {
    if (!is_finished_ && !worker_.joinable())
      worker_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
  } catch (const std::system_error&) {
    is_finished_ = true;
  }
  if (is_finished_) return reply({.id = id, .allowed = false});
  waiting_.push_back({id, std::move(decide), std::move(reply)});
  has_work_.notify_one();
}

void QuestionQueue::withdraw(std::uint64_t id) {
  std::unique_lock lock(mutex_);
  const auto entry = std::ranges::find(waiting_, id, &Entry::id);
  if (entry == waiting_.end()) return;
  std::stop_source stopping = entry->stopping;
  lock.unlock();
  stopping.request_stop();
}

void QuestionQueue::finish() {
  {
    const std::scoped_lock lock(mutex_);
    is_finished_ = true;
  }
  worker_ = {};
}

void QuestionQueue::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_work_.wait(lock, stop, [&] { return !waiting_.empty(); }) && !stop.stop_requested()) {
    Entry entry = waiting_.front();
    lock.unlock();
    const std::stop_callback at_the_end(stop, [&] { entry.stopping.request_stop(); });
    protocol::Answer answer = entry.decide(entry.stopping.get_token());
    answer.id = entry.id;
    entry.reply(std::move(answer));
    lock.lock();
    waiting_.pop_front();
  }
}

}  // namespace cordon::sandbox

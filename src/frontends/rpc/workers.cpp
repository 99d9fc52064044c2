#include "frontends/rpc/workers.hpp"

#include <system_error>

namespace cordon::rpc {

void Workers::submit(std::function<void()> task) {
  {
    const std::scoped_lock lock(mutex_);
    if (unfinished_ >= threads_.size() && threads_.size() < limit_) {
      try {
        threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
      } catch (const std::system_error&) {
        // At the host's limit on threads, the ones that exist will get to it.
        if (threads_.empty()) throw;
      }
    }
    tasks_.push_back(std::move(task));
    ++unfinished_;
  }
  has_task_.notify_one();
}

void Workers::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_task_.wait(lock, stop, [this] { return !tasks_.empty(); })) {
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    if (--unfinished_ == 0) is_idle_.notify_all();
  }
}

void Workers::wait_until_idle(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  is_idle_.wait_for(lock, patience, [this] { return unfinished_ == 0; });
}

}  // namespace cordon::rpc

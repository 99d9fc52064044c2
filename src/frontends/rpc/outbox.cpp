#include "frontends/rpc/outbox.hpp"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>

namespace cordon::rpc {
namespace {

constexpr std::size_t usual_backlog = std::size_t{8} << 20;
constexpr std::size_t largest_backlog = std::size_t{64} << 20;
/// Small enough that a slow reader is seen to move.
constexpr std::size_t piece_bytes = std::size_t{32} << 10;
/// A peer that takes nothing for this long has stopped reading.
constexpr std::chrono::seconds stall{2};

}  // namespace

struct Outbox::Queue {
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  void push(std::string line) {
    if (unwritten == 0) moved = Clock::now();
    unwritten += line.size();
    lines.push_back(std::move(line));
    has_work.notify_one();
  }

  /// False if the peer stopped reading first.
  bool drain_to(std::size_t bytes, Lock& lock) {
    while (unwritten > bytes && Clock::now() < moved + stall) has_drained.wait_until(lock, moved + stall);
    return unwritten <= bytes;
  }

  void write_lines(const std::function<void(std::string_view)>& write) {
    for (Lock lock(mutex);;) {
      has_work.wait(lock, [this] { return ended || !lines.empty(); });
      if (ended) return;
      const std::string line = std::move(lines.front());
      lines.pop_front();
      for (std::size_t at = 0; at < line.size() && !ended; at += piece_bytes) {
        const std::string_view piece = std::string_view(line).substr(at, piece_bytes);
        lock.unlock();
        write(piece);
        lock.lock();
        unwritten -= piece.size();
        moved = Clock::now();
        has_drained.notify_all();
      }
    }
  }

  std::mutex mutex;
  std::condition_variable has_work;
  std::condition_variable has_drained;
  std::deque<std::string> lines;
  std::size_t unwritten = 0;
  Clock::time_point moved;
  bool closed = false;
  bool ended = false;
};

Outbox::Outbox(std::function<void(std::string_view)> write)
    : queue_(std::make_shared<Queue>()),
      writer_([queue = queue_, write = std::move(write)] { queue->write_lines(write); }) {}

Outbox::~Outbox() {
  Queue::Lock lock(queue_->mutex);
  const bool is_written = queue_->drain_to(0, lock);
  queue_->ended = true;
  queue_->has_work.notify_one();
  lock.unlock();
  // Nothing portable interrupts a write.
  is_written ? writer_.join() : writer_.detach();
}

void Outbox::send(std::string line) {
  Queue::Lock lock(queue_->mutex);
  queue_->has_drained.wait(lock, [this] { return queue_->unwritten <= usual_backlog || queue_->closed; });
  if (queue_->drain_to(usual_backlog, lock)) queue_->push(std::move(line));
}

void Outbox::offer(std::string line) {
  const Queue::Lock lock(queue_->mutex);
  if (queue_->unwritten <= usual_backlog) queue_->push(std::move(line));
}

void Outbox::answer(std::string line) {
  Queue::Lock lock(queue_->mutex);
  if (queue_->drain_to(largest_backlog, lock)) queue_->push(std::move(line));
}

void Outbox::close() {
  const Queue::Lock lock(queue_->mutex);
  queue_->closed = true;
  queue_->has_drained.notify_all();
}

}  // namespace cordon::rpc

#include "execution/credentials/linux/workers.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <csignal>
#include <memory>
#include <system_error>

#include "base/result.hpp"

namespace cordon::credentials {
namespace {

/// A command chooses how many connections there are. Further ones wait.
constexpr std::size_t max_workers = 64;

}  // namespace

void Workers::accept_on(base::Descriptor listener, std::function<void(base::Descriptor)> serve) {
  const int number = listener.get();
  sources_.push_back({number, std::move(listener), std::move(serve)});
}

void Workers::when_readable(int descriptor, Task task) {
  sources_.push_back({descriptor, {}, [task = std::move(task)](base::Descriptor /*none*/) { task(); }});
}

Result<> Workers::start() {
  if (sources_.empty()) return {};
  wake_ = base::Descriptor(eventfd(0, EFD_CLOEXEC));
  CORDON_TRY(base::check(wake_.get(), "wait for a command's use of credentials"));
  // Signals are for the program's own threads. Every worker inherits this mask.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  Result<> started;
  try {
    waiter_ = std::thread([this] { wait_for_work(); });
  } catch (const std::system_error&) {
    started = fail(codes::io_error, "cannot start a thread to serve credentials");
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  // Nobody is to wait on a socket that is never answered.
  if (!started) sources_.clear();
  return started;
}

void Workers::wait_for_work() {
  std::vector<pollfd> polled;
  polled.reserve(sources_.size() + 1);
  for (const Source& source : sources_) polled.push_back({source.descriptor, POLLIN, 0});
  polled.push_back({wake_.get(), POLLIN, 0});
  while (poll(polled.data(), polled.size(), -1) >= 0 || errno == EINTR) {
    {
      std::unique_lock lock(mutex_);
      has_room_.wait(lock, token(), [&] { return running_.size() < max_workers; });
    }
    if (stop_.stop_requested()) return;
    for (std::size_t at = 0; at < sources_.size(); ++at) {
      if (std::exchange(polled[at].revents, 0) == 0) continue;
      const Source& source = sources_[at];
      const auto client = std::make_shared<base::Descriptor>(
          source.listener ? accept4(source.descriptor, nullptr, nullptr, SOCK_CLOEXEC) : -1);
      if (!source.listener) polled[at].fd = -1;
      if (*client || !source.listener) {
        run([&source, client] { source.serve(std::move(*client)); });
      } else {
        // Out of descriptors, most likely.
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      }
    }
  }
}

void Workers::run(Task task) {
  const std::scoped_lock lock(mutex_);
  for (std::thread& thread : std::exchange(finished_, {})) thread.join();
  if (stop_.stop_requested()) return;
  const auto place = running_.emplace(running_.end());
  try {
    *place = std::thread([this, place, task = std::move(task)] {
      try {
        task();
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
        // Its client is closed, and so refused.
      }
      const std::scoped_lock done(mutex_);
      finished_.splice(finished_.end(), running_, place);
      has_room_.notify_all();
    });
  } catch (const std::system_error&) {
    running_.erase(place);
  }
}

void Workers::stop() {
  stop_.request_stop();
  if (!waiter_.joinable()) return;
  eventfd_write(wake_.get(), 1);
  waiter_.join();
  std::unique_lock lock(mutex_);
  has_room_.wait(lock, [&] { return running_.empty(); });
  for (std::thread& thread : std::exchange(finished_, {})) thread.join();
}

}  // namespace cordon::credentials

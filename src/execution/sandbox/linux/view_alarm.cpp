#include "execution/sandbox/linux/view_alarm.hpp"

#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "base/listing.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "policy/patterns.hpp"

namespace cordon::sandbox {
namespace {

using namespace std::chrono_literals;

/// Closing an inotify instance takes the kernel about 10 ms, so a short command gets looks by the clock
/// alone.
constexpr auto between_early_looks = 20ms;
constexpr auto time_before_inotify = 2s;
/// For what no event tells of, such as a change in a directory that cannot be watched.
constexpr auto between_late_looks = 2s;
/// Looks by the clock may take one part in this many of the time.
constexpr int idle_share = 50;

}  // namespace

ViewAlarm::ViewAlarm()
    : wakeups_(epoll_create1(EPOLL_CLOEXEC)),
      timer_(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)) {
  wake_for(timer_);
  ring_soon();
}

bool ViewAlarm::has_rung() {
  std::uint64_t ticks = 0;
  bool matters = read(timer_.get(), &ticks, sizeof ticks) > 0;
  std::array<char, 4096> bytes{};
  const ssize_t size = events_ ? read(events_.get(), bytes.data(), bytes.size()) : 0;
  inotify_event event{};
  for (ssize_t at = 0; at < size; at += static_cast<ssize_t>(sizeof event + event.len)) {
    std::memcpy(&event, bytes.data() + at, sizeof event);
    const std::string name = event.len == 0 ? "" : bytes.data() + at + sizeof event;
    matters = matters || name.empty() || names_.contains(name) || may_match(name) ||
              whole_watches_.contains(event.wd);
  }
  return matters;
}

bool ViewAlarm::wants_events() const {
  return Clock::now() > launched_ + time_before_inotify;
}

void ViewAlarm::listen_for(const WatchedChanges& changes) {
  if (!events_) {
    events_ = base::Descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    wake_for(events_);
  }
  const auto watch = [&](const std::string& directory, bool needs_writes) {
    const std::string nearest = base::nearest_existing(directory);
    if (nearest != directory) names_.emplace(base::split(directory.substr(nearest.size()), '/').at(0));
    return inotify_add_watch(events_.get(), nearest.c_str(),
                             IN_MASK_ADD | IN_CREATE | IN_MOVED_TO | (needs_writes ? IN_CLOSE_WRITE : 0));
  };
  patterns_ = changes.patterns;
  std::map<std::string, bool> parents;
  if (!patterns_.empty()) parents[changes.workspace] = false;
  for (const auto& [path, needs_writes] : changes.paths) {
    parents[base::parent_of(path)] |= needs_writes;
    names_.emplace(base::name_of(path));
  }
  for (const auto& [directory, needs_writes] : parents) watch(directory, needs_writes);
  for (const std::string& directory : changes.directories) whole_watches_.insert(watch(directory, false));
}

void ViewAlarm::rest(Clock::time_point start) const {
  const Clock::duration pause = events_ ? Clock::duration(between_late_looks) : between_early_looks;
  ring_in(std::max(pause, (Clock::now() - start) * idle_share));
}

void ViewAlarm::ring_soon() const {
  ring_in(between_early_looks);
}

void ViewAlarm::wake_for(const base::Descriptor& source) const {
  epoll_event readable{.events = EPOLLIN};
  epoll_ctl(wakeups_.get(), EPOLL_CTL_ADD, source.get(), &readable);
}

void ViewAlarm::ring_in(std::chrono::nanoseconds pause) const {
  const itimerspec once{.it_value = {.tv_sec = pause / 1s, .tv_nsec = (pause % 1s).count()}};
  timerfd_settime(timer_.get(), 0, &once, nullptr);
}

bool ViewAlarm::may_match(const std::string& name) const {
  return std::ranges::any_of(patterns_, [&](const std::string& entry) {
    return entry == policy::dotenv_list ? policy::is_env_file(name)
                                        : base::matches_name(std::string(base::name_of(entry)), name);
  });
}

}  // namespace cordon::sandbox

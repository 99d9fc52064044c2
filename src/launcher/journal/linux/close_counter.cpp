#include "launcher/journal/posix/close_counter.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>

#include "launcher/journal/posix/disk.hpp"

namespace cordon::journal {

int CloseCounter::watch(int handle, bool wants_opens) {
  if (!events_) events_ = Descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  const int key =
      inotify_add_watch(events_.get(), path_to(handle).c_str(), IN_CLOSE_WRITE | (wants_opens ? IN_OPEN : 0));
  if (key >= 0) ++files_[key].users;
  return key;
}

void CloseCounter::forget(int key) {
  if (key < 0 || --files_.at(key).users > 0) return;
  files_.erase(key);
  inotify_rm_watch(events_.get(), key);
}

void CloseCounter::read() {
  alignas(inotify_event) std::array<char, 4096> bytes;
  for (ssize_t size = 0; events_ && (size = ::read(events_.get(), bytes.data(), bytes.size())) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto& event = *reinterpret_cast<const inotify_event*>(&bytes[at]);
      const auto file = files_.find(event.wd);
      if (file != files_.end() && (event.mask & IN_CLOSE_WRITE) != 0) ++file->second.closes;
      at += static_cast<ssize_t>(sizeof event + event.len);
    }
  }
}

}  // namespace cordon::journal

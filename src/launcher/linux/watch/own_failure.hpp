#pragma once

#include <cerrno>
#include <initializer_list>
#include <utility>

// When one of the watch's own system calls fails, that may say something about the command's call, as ENOENT
// does, or only about the watch, as EMFILE does. The second kind is noted here, and voids the verdict.

namespace cordon::launcher {

struct OwnFailure {
  int error = 0;
  /// The caller's memory or descriptors are closed to the watch.
  bool is_unreadable = false;
  explicit operator bool() const { return error != 0; }
};

/// The first one during the call that this thread is judging.
inline constinit thread_local OwnFailure own_failure;

inline void note_failure(int error) {
  if (!own_failure || own_failure.is_unreadable) own_failure = {error != 0 ? error : EIO};
}

inline void note_unreadable() {
  if (!own_failure) own_failure = {EPERM, true};
}

/// For a system call that has no good reason to fail. `result` is false if it did, with errno set.
template <class Outcome>
[[nodiscard]] Outcome required(Outcome result) {
  if (!result) note_failure(errno);
  return result;
}

/// The same for one that can fail because of what the caller named.
template <class Outcome>
[[nodiscard]] Outcome looked_up(Outcome result) {
  if (result) return result;
  for (const int about_the_file : {ENOENT, ENOTDIR, EACCES, EPERM, EROFS, ELOOP, ENAMETOOLONG, EBADF, ESRCH,
                                   EXDEV, EINVAL, ENODATA, ENOTSUP}) {
    if (errno == about_the_file) return result;
  }
  return required(std::move(result));
}

}  // namespace cordon::launcher

#include "launcher/linux/supervise/delegated_calls.hpp"

#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "base/path.hpp"
#include "launcher/linux/watch/caller.hpp"

namespace cordon::launcher {
namespace {

using protocol::DelegatedCall;
using protocol::Operation;

constexpr int lease_patience_ms = 1000;
constexpr int no_link = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

struct DirectoryEntry {
  Descriptor directory;
  std::string name;
};

DirectoryEntry entry_at(const std::string& path) {
  return {pin_exactly(base::parent_of(path)), std::string(base::name_of(path))};
}

/// Has no directory if the path leads to another one than it did for the keeper.
DirectoryEntry entry_at(const protocol::PinnedName& pinned) {
  DirectoryEntry entry = entry_at(pinned.path);
  const std::optional<struct stat> status = status_of(entry.directory.get());
  if (!status || status->st_dev != pinned.device || status->st_ino != pinned.inode) entry.directory.reset();
  return entry;
}

bool remove_entry(const DirectoryEntry& entry, int flags = 0) {
  return unlinkat(entry.directory.get(), entry.name.c_str(), flags) == 0;
}

bool create_entry(const DirectoryEntry& entry, std::string_view contents, mode_t mode) {
  const Descriptor file(
      openat(entry.directory.get(), entry.name.c_str(), O_WRONLY | O_CREAT | O_EXCL | no_link, mode));
  if (!file) return false;
  if (base::write_all(file.get(), contents)) return true;
  remove_entry(entry);
  errno = ENOSPC;
  return false;
}

/// It is granted only while nobody else has the file open, and makes whoever opens it wait.
bool take_lease(int file) {
  for (int waited_ms = 0; fcntl(file, F_SETLEASE, F_WRLCK) != 0; ++waited_ms) {
    if (errno != EAGAIN || waited_ms == lease_patience_ms) return false;
    poll(nullptr, 0, 1);
  }
  return true;
}

/// A new file under this name would detach the mount that protects the old one, in every sandbox. So the
/// bytes go into the old one, under a lease so that no reader sees a mixture of the two.
bool overwrite(const DirectoryEntry& entry, const DelegatedCall& call) {
  const Descriptor file(openat(entry.directory.get(), entry.name.c_str(), O_RDWR | no_link));
  if (!file || !take_lease(file.get())) return false;
  const std::optional<struct stat> status = status_of(file.get());
  if (!status || status->st_nlink != 1 || base::read_all(file.get(), call.replaced.size()) != call.replaced) {
    errno = EBUSY;
    return false;
  }
  // Blank lines first claim the space, and then cover what is left of the old text.
  std::string padded = call.contents;
  padded.resize(std::max(padded.size(), call.replaced.size()), '\n');
  if (!base::write_all(file.get(), std::string(padded.size() - call.replaced.size(), '\n'))) {
    std::ignore = ftruncate(file.get(), std::ssize(call.replaced));
    errno = ENOSPC;
    return false;
  }
  return lseek(file.get(), 0, SEEK_SET) == 0 && base::write_all(file.get(), padded) &&
         ftruncate(file.get(), std::ssize(call.contents)) == 0;
}

/// Puts a copy in a file's place, which detaches the mounts on it.
bool uncover(const std::string& path) {
  const DirectoryEntry entry = entry_at(path);
  const DirectoryEntry copy = entry_at(path + ".uncovered");
  const Descriptor file(openat(entry.directory.get(), entry.name.c_str(), O_RDONLY | no_link));
  const std::optional<struct stat> status = status_of(file.get());
  const Result<std::string> contents = base::read_all(file.get(), protocol::max_installed_size);
  return status && contents && create_entry(copy, *contents, status->st_mode & 0666) &&
         renameat(copy.directory.get(), copy.name.c_str(), entry.directory.get(), entry.name.c_str()) == 0;
}

bool perform(const DelegatedCall& call) {
  const DirectoryEntry target = entry_at(call.target);
  const DirectoryEntry source = call.source.path.empty() ? DirectoryEntry{} : entry_at(call.source);
  errno = EBUSY;
  if (!target.directory || (!call.source.path.empty() && !source.directory)) return false;
  switch (call.operation) {
    case Operation::unlink:
      return remove_entry(target);
    case Operation::rmdir:
      return remove_entry(target, AT_REMOVEDIR);
    case Operation::rename:
      return renameat2(source.directory.get(), source.name.c_str(), target.directory.get(),
                       target.name.c_str(), RENAME_NOREPLACE) == 0 &&
             std::ranges::all_of(call.uncover, uncover);
    case Operation::install:
      if (!(call.target_exists ? overwrite(target, call) : create_entry(target, call.contents, call.mode)))
        return false;
      remove_entry(source);
      return true;
    case Operation::other:
      break;
  }
  return false;
}

bool become_caller(const DelegatedCall& call) {
  // The mode is that of a file which the caller made, under its own umask.
  umask(0);
  // An ordinary user's command can have no other ids, and its capabilities count only in its own namespace.
  if (geteuid() != 0) return set_capabilities(0, 0);
  const Credentials theirs{call.user,
                           call.group,
                           {call.groups.begin(), call.groups.end()},
                           (call.capabilities & file_capabilities) | capability(CAP_LEASE)};
  return theirs.adopt(effective_capabilities());
}

}  // namespace

// A process of its own, so that there is no identity to take back, and a write outlasts the front's death.
int make_delegated_call(const DelegatedCall& call) {
  const pid_t child = fork();
  if (child < 0) return errno;
  if (child == 0) {
    // Whoever waits for the lease has SIGIO sent here.
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    if (!become_caller(call)) _exit(EPERM);
    _exit(perform(call) ? 0 : errno != 0 ? errno : EIO);
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return EIO;
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : EIO;
}

}  // namespace cordon::launcher

#include "launcher/linux/watch/caller.hpp"

#include <linux/kcmp.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include <csignal>

#include "launcher/linux/watch/descriptor_paths.hpp"
#include "launcher/linux/watch/own_failure.hpp"

namespace cordon::launcher {
namespace {

constexpr int pidfd_of_thread = O_EXCL;

Descriptor open_pidfd(pid_t thread) {
  Descriptor pidfd(syscall(SYS_pidfd_open, thread, pidfd_of_thread));
  if (!pidfd) pidfd = Descriptor(syscall(SYS_pidfd_open, thread, 0));
  if (pidfd) return pidfd;
  // Before Linux 6.9 only a process has one. It serves for a thread that shares its descriptors.
  const auto process = static_cast<pid_t>(ProcFields(thread).first("Tgid").value_or(thread));
  return Descriptor(
      syscall(SYS_kcmp, process, thread, KCMP_FILES, 0, 0) == 0 ? syscall(SYS_pidfd_open, process, 0) : -1);
}

std::vector<gid_t> own_groups() {
  std::vector<gid_t> groups(std::max(getgroups(0, nullptr), 0));
  groups.resize(std::max(getgroups(static_cast<int>(groups.size()), groups.data()), 0));
  return groups;
}

/// For a failure to look into the caller, which /proc refuses if it forbids tracing.
void note_failure_to_look() {
  if (errno == EACCES || errno == EPERM) return note_unreadable();
  note_failure(errno);
}

}  // namespace

bool can_copy_descriptors() {
  static const bool possible = syscall(SYS_pidfd_getfd, -1, 0, 0) < 0 && errno == EBADF;
  return possible;
}

void Caller::become(pid_t thread) {
  if (thread == thread_) return;

  thread_ = thread;
  pidfd_.reset();
}

int Caller::read_memory(std::uint64_t address, std::span<char> buffer) {
  if (can_copy_memory_) {
    const iovec local{buffer.data(), buffer.size()};
    const iovec remote{reinterpret_cast<void*>(address), buffer.size()};  // NOLINT(performance-no-int-to-ptr)
    const ssize_t count = process_vm_readv(thread_, &local, 1, &remote, 1, 0);
    if (count >= 0 || errno == EFAULT) return count == std::ssize(buffer) ? 0 : EFAULT;
    can_copy_memory_ = process_vm_readv(getpid(), nullptr, 0, nullptr, 0, 0) == 0;
  }
  // /proc goes by the file credentials, so it also serves a caller whose user we have adopted. It is not kept
  // open, since after an exec it would still show the old program.
  const Descriptor memory(open(proc_path(thread_, "mem").c_str(), O_RDONLY | O_CLOEXEC));
  const ssize_t count =
      memory ? pread(memory.get(), buffer.data(), buffer.size(), static_cast<off_t>(address)) : -1;
  if (count == std::ssize(buffer)) return 0;
  if (memory && (count >= 0 || errno == EIO || errno == EINVAL)) return EFAULT;
  note_failure_to_look();
  return own_failure.error;
}

Caller::Borrowed Caller::borrow(int descriptor) {
  if (can_copy_descriptors() && descriptor >= 0) {
    // The second try is for a pidfd of an earlier thread that had the same id.
    for (int attempt = 0; attempt < 2; ++attempt) {
      if (!pidfd_ || attempt > 0) pidfd_ = open_pidfd(thread_);
      Descriptor copy(syscall(SYS_pidfd_getfd, pidfd_.get(), descriptor, 0));
      if (copy) return {std::move(copy), true};
    }
    pidfd_.reset();
  }
  Descriptor handle = pin(AT_FDCWD, proc_link(thread_, descriptor).c_str());
  if (!handle && errno != ENOENT) note_failure_to_look();
  if (!handle && errno == ENOENT) errno = EBADF;
  return {std::move(handle), false};
}

bool Caller::is_really_open(int descriptor) const {
  struct stat link{};
  return looked_up(lstat(proc_link(thread_, descriptor).c_str(), &link) == 0) &&
         (link.st_mode & (S_IRUSR | S_IWUSR)) != 0;
}

pid_t Caller::process() const {
  // Most callers are their process's first thread, which is far cheaper to ask than /proc.
  if (tgkill(thread_, thread_, 0) == 0) return thread_;
  return static_cast<pid_t>(status().first("Tgid").value_or(thread_));
}

bool is_in_sandbox(pid_t process) {
  const std::uint64_t keeper = getpid();
  // The second try is for an ancestor that ended on the way, and left its children to the keeper.
  for (int attempt = 0; attempt < 2 && process > 0; ++attempt) {
    std::optional<std::uint64_t> above = ProcFields(process).first("PPid");
    while (above > 1U && above != keeper) above = ProcFields(static_cast<pid_t>(*above)).first("PPid");
    if (above) return above == keeper;
  }
  return false;
}

Credentials Credentials::own() {
  return {geteuid(), getegid(), own_groups(), effective_capabilities() & file_capabilities};
}

std::optional<Credentials> Credentials::of(const Caller& caller) {
  const ProcFields status = caller.status();
  const std::vector<std::uint64_t> users = status.numbers("Uid");
  const std::vector<std::uint64_t> groups = status.numbers("Gid");
  const std::vector<std::uint64_t> others = status.numbers("Groups");
  const std::optional<Capabilities> effective = status.first("CapEff", 16);
  if (users.size() != 4 || groups.size() != 4 || !effective) return std::nullopt;

  constexpr std::size_t for_files = 3;
  // Anyone has every capability in a user namespace of their own, where it means nothing for our files.
  return Credentials{static_cast<uid_t>(users[for_files]),
                     static_cast<gid_t>(groups[for_files]),
                     {others.begin(), others.end()},
                     users[for_files] == 0 ? *effective & file_capabilities : 0};
}

bool Credentials::adopt(Capabilities permitted) const {
  if (!set_capabilities(permitted, permitted)) return false;
  if (groups != own_groups() && syscall(SYS_setgroups, groups.size(), groups.data()) != 0) return false;
  setfsgid(group);
  setfsuid(user);
  // Changing ids resets this to a host-wide setting.
  prctl(PR_SET_DUMPABLE, 0);
  // These two report failure only by not changing anything.
  return static_cast<uid_t>(setfsuid(-1)) == user && static_cast<gid_t>(setfsgid(-1)) == group &&
         set_capabilities(permitted, permitted & (capabilities | keeper_capabilities));
}

}  // namespace cordon::launcher

#include "launcher/linux/watch/caller.hpp"

#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include "base/text.hpp"

namespace cordon::launcher {
namespace {

constexpr int pidfd_of_thread = O_EXCL;

Descriptor open_pidfd(pid_t thread) {
  Descriptor pidfd(syscall(SYS_pidfd_open, thread, pidfd_of_thread));
  return pidfd ? std::move(pidfd) : Descriptor(syscall(SYS_pidfd_open, thread, 0));
}

std::vector<gid_t> own_groups() {
  std::vector<gid_t> groups(std::max(getgroups(0, nullptr), 0));
  groups.resize(std::max(getgroups(static_cast<int>(groups.size()), groups.data()), 0));
  return groups;
}

}  // namespace

void Caller::become(pid_t thread) {
  // Not before: many commands never make a watched call.
  if (!proc_) {
    proc_ = pin(AT_FDCWD, "/proc");
    own_descriptors_ = pin(proc_.get(), "self/fd");
    can_copy_memory_ = process_vm_readv(getpid(), nullptr, 0, nullptr, 0, 0) == 0;
    can_copy_descriptors_ = syscall(SYS_pidfd_getfd, -1, 0, 0) < 0 && errno == EBADF;
  }
  if (thread == thread_) return;
  thread_ = thread;
  directory_ = std::to_string(thread) + "/";
  pidfd_.reset();
}

int Caller::read_memory(std::uint64_t address, std::span<char> buffer) {
  ssize_t count = 0;
  if (can_copy_memory_) {
    const iovec local{buffer.data(), buffer.size()};
    const iovec remote{reinterpret_cast<void*>(address), buffer.size()};  // NOLINT(performance-no-int-to-ptr)
    count = process_vm_readv(thread_, &local, 1, &remote, 1, 0);
  }
  // /proc goes by the file credentials, so it also serves a caller whose user we have adopted.
  if (!can_copy_memory_ || (count < 0 && errno == EPERM)) {
    // Not kept open: after an exec it would still show the old program.
    const Descriptor memory(openat(proc_.get(), (directory_ + "mem").c_str(), O_RDONLY | O_CLOEXEC));
    if (!memory) return EPERM;
    count = pread(memory.get(), buffer.data(), buffer.size(), static_cast<off_t>(address));
  }
  return count == static_cast<ssize_t>(buffer.size()) ? 0 : EFAULT;
}

std::string Caller::link_to(int descriptor) const {
  return descriptor == AT_FDCWD ? directory_ + "cwd"
                                : base::concat(directory_, "fd/", std::to_string(descriptor));
}

std::optional<std::string> Caller::path_of(int descriptor) const {
  return read_link(proc_.get(), link_to(descriptor).c_str());
}

Caller::Borrowed Caller::borrow(int descriptor) {
  if (can_copy_descriptors_ && descriptor >= 0) {
    // The second try is for a pidfd of an earlier thread that had the same id.
    for (int attempt = 0; attempt < 2; ++attempt) {
      if (!pidfd_ || attempt > 0) pidfd_ = open_pidfd(thread_);
      Descriptor copy(syscall(SYS_pidfd_getfd, pidfd_.get(), descriptor, 0));
      if (copy) return {std::move(copy), true};
    }
  }
  Descriptor handle = pin(proc_.get(), link_to(descriptor).c_str());
  if (!handle && errno == ENOENT) errno = EBADF;
  return {std::move(handle), false};
}

bool Caller::is_really_open(int descriptor) const {
  struct stat link{};
  return fstatat(proc_.get(), link_to(descriptor).c_str(), &link, AT_SYMLINK_NOFOLLOW) == 0 &&
         (link.st_mode & (S_IRUSR | S_IWUSR)) != 0;
}

std::optional<std::string> Caller::own_path_of(int descriptor) const {
  return read_link(own_descriptors_.get(), std::to_string(descriptor).c_str());
}

std::string Caller::read_proc(std::string_view file) const {
  const Descriptor opened(openat(proc_.get(), base::concat(directory_, file).c_str(), O_RDONLY | O_CLOEXEC));
  std::string contents;
  if (opened) base::read_some(opened.get(), contents);
  return contents;
}

std::vector<std::string> Caller::arguments() const {
  const std::string line = read_proc("cmdline");
  const std::vector<std::string_view> words = base::split(line, '\0');
  return {words.begin(), words.end()};
}

pid_t Caller::process() const {
  const std::string status = read_proc("status");
  const std::vector<std::string_view> field = status_field(status, "Tgid");
  return field.empty() ? thread_ : base::parse_number<pid_t>(field[0]).value_or(thread_);
}

std::vector<std::string_view> status_field(std::string_view status, std::string_view name) {
  const std::size_t start = status.find(base::concat("\n", name, ":\t"));
  if (start == std::string_view::npos) return {};
  status.remove_prefix(start + name.size() + 3);
  status = status.substr(0, status.find('\n'));
  return base::split(status, status.contains('\t') ? '\t' : ' ');
}

Credentials Credentials::own() {
  return {geteuid(), getegid(), own_groups(), effective_capabilities() & file_capabilities};
}

std::optional<Credentials> Credentials::of(const Caller& caller) {
  const std::string status = caller.read_proc("status");
  const std::vector<std::string_view> users = status_field(status, "Uid");
  const std::vector<std::string_view> groups = status_field(status, "Gid");
  const std::vector<std::string_view> effective = status_field(status, "CapEff");
  if (users.size() != 4 || groups.size() != 4 || effective.size() != 1) return std::nullopt;

  constexpr std::size_t for_files = 3;
  Credentials found{base::parse_number<uid_t>(users[for_files]).value_or(-1),
                    base::parse_number<gid_t>(groups[for_files]).value_or(-1)};
  for (const std::string_view group : status_field(status, "Groups")) {
    found.groups.push_back(base::parse_number<gid_t>(group).value_or(-1));
  }
  // Anyone has every capability in a user namespace of their own, where it means nothing for our files.
  if (found.user == 0)
    found.capabilities = base::parse_number<Capabilities>(effective[0], 16).value_or(0) & file_capabilities;
  return found;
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

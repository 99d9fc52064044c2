#include "launcher/linux/confine/inherited.hpp"

#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::launcher {
namespace {

bool is_anonymous_pipe(int descriptor) {
  struct statfs filesystem{};
  return fstatfs(descriptor, &filesystem) == 0 && filesystem.f_type == PIPEFS_MAGIC;
}

/// A datagram socket can send elsewhere, and a TCP one can be connected anew, in the host's network.
bool is_bound_to_its_peer(int descriptor) {
  sockaddr_storage peer{};
  socklen_t peer_size = sizeof peer;
  const std::optional<int> type = socket_option(descriptor, SO_TYPE);
  return getpeername(descriptor, reinterpret_cast<sockaddr*>(&peer), &peer_size) == 0 &&
         peer.ss_family == AF_UNIX && (type == SOCK_STREAM || type == SOCK_SEQPACKET);
}

void close_between(unsigned first, unsigned last) {
  if (first > last || close_range(first, last, 0) == 0) return;
  for (const std::string& name : base::list_directory("/proc/self/fd")) {
    const unsigned number = base::parse_number<unsigned>(name).value_or(0);
    if (number >= first && number <= last) close(static_cast<int>(number));
  }
}

bool names(const std::string& path, const struct stat& file) {
  struct stat named{};
  return stat(path.c_str(), &named) == 0 && is_same_file(named, file);
}

/// Opening a FIFO or most devices anew would not give the same stream.
std::optional<std::string> name_to_reopen(int descriptor, const struct stat& file, const std::string& path,
                                          bool for_reading) {
  if (S_ISCHR(file.st_mode)) {
    if (base::contains(harmless_devices, path)) return path;
    return isatty(descriptor) != 0 ? std::optional<std::string>(console_path) : std::nullopt;
  }
  return for_reading && (S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)) ? std::optional(path) : std::nullopt;
}

Descriptor open_again(const std::string& path, int flags, const struct stat& file) {
  if (!names(path, file)) return {};
  constexpr int kept_flags = O_ACCMODE | O_APPEND | O_NONBLOCK | O_PATH;
  Descriptor again(open(path.c_str(), (flags & kept_flags) | O_NOCTTY | O_CLOEXEC));
  const std::optional<struct stat> opened = status_of(again.get());
  if (!opened || !is_same_file(*opened, file)) return {};
  struct statvfs mount{};
  const bool still_changeable =
      S_ISCHR(file.st_mode) && (fstatvfs(again.get(), &mount) != 0 || (mount.f_flag & ST_RDONLY) == 0);
  return still_changeable ? Descriptor() : std::move(again);
}

/// Only a mount keeps such a file from change, and an inherited descriptor goes round it.
bool is_guarded_in_a_root(const std::string& path, const protocol::Plan& plan) {
  return base::is_within_any(path, plan.files.write) &&
         (base::is_within_any(path, plan.files.hide) || base::is_within_any(path, plan.files.read_only()));
}

}  // namespace

std::optional<std::string> terminal_path() {
  for (const int descriptor : {1, 0, 2}) {
    if (isatty(descriptor) == 0) continue;
    std::optional<std::string> path = read_link(AT_FDCWD, magic_link(descriptor).c_str());
    const std::optional<struct stat> terminal = status_of(descriptor);
    if (path && terminal && *path != "/dev/tty" && !path->ends_with("ptmx") && names(*path, *terminal))
      return path;
  }
  return std::nullopt;
}

Result<> check_passed_descriptors(protocol::Plan& plan) {
  for (const int descriptor : std::exchange(plan.processes.passed_descriptors, {})) {
    const std::string name = std::to_string(descriptor);
    if (descriptor < 3)
      return fail(codes::usage, "a passed descriptor must be above 2, not " + base::quote(name));
    if (fcntl(descriptor, F_GETFD) != 0) continue;
    if (!is_anonymous_pipe(descriptor) && !is_bound_to_its_peer(descriptor)) {
      return fail(codes::usage, base::concat("descriptor ", name,
                                             " could lead out of the sandbox; only a pipe or a connected "
                                             "Unix stream or packet socket can be passed in"));
    }
    plan.processes.passed_descriptors.push_back(descriptor);
  }
  return {};
}

void close_leaked_descriptors(const protocol::Plan& plan, std::vector<int> kept) {
  base::append(kept, plan.processes.passed_descriptors);
  constexpr std::string_view prefix = "/dev/fd/";
  for (const std::string& word : plan.argv) {
    const std::size_t at = word.rfind(prefix);
    if (at == std::string::npos) continue;
    const std::optional<int> number =
        base::parse_number<int>(std::string_view(word).substr(at + prefix.size()));
    if (number && is_anonymous_pipe(*number) && (fcntl(*number, F_GETFD) & FD_CLOEXEC) == 0)
      kept.push_back(*number);
  }
  std::ranges::sort(kept);
  unsigned first = 3;
  for (const int descriptor : kept) {
    if (descriptor < 3) continue;
    close_between(first, descriptor - 1);
    first = descriptor + 1;
  }
  close_between(first, INT_MAX);
}

Result<ReopenedDescriptors> ReopenedDescriptors::reopen(const protocol::Plan& plan) {
  ReopenedDescriptors result;
  const uid_t user = geteuid();
  for (int descriptor = 0; descriptor < 3; ++descriptor) {
    const std::optional<struct stat> file = status_of(descriptor);
    if (!file || S_ISSOCK(file->st_mode) || (file->st_nlink == 0 && !S_ISDIR(file->st_mode))) continue;
    const bool can_chmod = user == 0 || user == file->st_uid;
    const bool is_null_device = S_ISCHR(file->st_mode) && file->st_rdev == makedev(1, 3);
    if ((is_null_device && !can_chmod) || (S_ISFIFO(file->st_mode) && is_anonymous_pipe(descriptor)))
      continue;
    const int flags = fcntl(descriptor, F_GETFL);
    const bool for_reading = (flags & O_ACCMODE) == O_RDONLY;
    const std::string link = magic_link(descriptor);
    const std::string path = read_link(AT_FDCWD, link.c_str()).value_or("/");
    if (!path.starts_with('/')) continue;
    if (!can_chmod && base::contains(harmless_devices, path)) continue;

    const std::optional<std::string> name = name_to_reopen(descriptor, *file, path, for_reading);
    if (const Descriptor again = name ? open_again(*name, flags, *file) : Descriptor()) {
      if (S_ISREG(file->st_mode)) {
        lseek(again.get(), lseek(descriptor, 0, SEEK_CUR), SEEK_SET);
        result.originals_.emplace_back(descriptor, Descriptor(fcntl(descriptor, F_DUPFD_CLOEXEC, 3)));
      }
      CORDON_TRY(check(dup2(again.get(), descriptor), "replace an inherited descriptor"));
    } else if (S_ISDIR(file->st_mode)) {
      return fail(codes::sandbox_unavailable,
                  "the directory given as a standard stream would lead out of the sandbox");
    } else if (!can_chmod && access(link.c_str(), W_OK) != 0) {
      continue;
    } else if (for_reading && is_guarded_in_a_root(path, plan)) {
      return fail(codes::usage,
                  base::concat("the guarded file ", base::quote(path),
                               " could be changed through a standard stream; pipe it in instead"));
    } else if (for_reading && plan.undo.dry_run && base::is_within_any(path, plan.undo.roots)) {
      return fail(codes::usage, base::concat("a dry run could change ", base::quote(path),
                                             " for real through a standard stream; pipe it in instead"));
    } else if (!base::is_within_any(path, plan.files.write)) {
      (for_reading && !S_ISCHR(file->st_mode) ? result.exposed_input : result.exposed_output) = true;
    }
  }
  return result;
}

void ReopenedDescriptors::return_offsets() const {
  for (const auto& [descriptor, original] : originals_)
    lseek(original.get(), lseek(descriptor, 0, SEEK_CUR), SEEK_SET);
}

}  // namespace cordon::launcher

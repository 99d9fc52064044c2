#include "launcher/linux/watch/peers.hpp"

#include <sys/sysmacros.h>
#include <sys/un.h>

#include <cstddef>

#include "base/files.hpp"
#include "base/linux/bound_sockets.hpp"
#include "base/text.hpp"
#include "launcher/linux/proc_files.hpp"
#include "launcher/linux/supervise/process_tree.hpp"
#include "launcher/linux/watch/caller.hpp"
#include "launcher/protocol/linux/session_files.hpp"

namespace cordon::launcher {
namespace {

/// The keeper may signal every user's processes, and root's commands can become any user.
int send_signal(const Descriptor& pidfd, pid_t process, int number, uid_t sender) {
  const std::optional<std::uint64_t> owner = sender == 0 ? sender : ProcFields(process).first("Uid");
  if (owner != sender) return owner ? EPERM : ESRCH;
  return syscall(SYS_pidfd_send_signal, pidfd.get(), number, nullptr, 0) == 0 ? 0 : errno;
}

bool any_has_socket(const std::vector<pid_t>& processes, std::uint32_t inode) {
  const std::string name = base::concat("socket:[", std::to_string(inode), "]");
  return std::ranges::any_of(processes, [&](pid_t process) {
    const std::string directory = proc_path(process, "fd/");
    return std::ranges::any_of(base::list_directory(directory), [&](const std::string& number) {
      return read_link(AT_FDCWD, (directory + number).c_str()) == name;
    });
  });
}

int connect_by_name(const Descriptor& socket, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t size =
      offsetof(sockaddr_un, sun_path) + name.copy(address.sun_path, sizeof address.sun_path);
  return ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0 ? 0 : errno;
}

/// The device under which a socket's file is listed, which need not be the one that stat gives.
std::optional<dev_t> device_of_filesystem(const Descriptor& file) {
  const std::optional<std::uint64_t> mount = mount_of(file);
  const std::string table = base::read_file("/proc/self/mountinfo", 64 << 20).value_or("");
  for (const std::string_view line : base::split(table, '\n')) {
    const std::vector<std::string_view> fields = base::split(line, ' ');
    if (fields.size() < 3 || base::parse_number<std::uint64_t>(fields[0]) != mount) continue;
    const std::vector<std::string_view> numbers = base::split(fields[2], ':');
    return makedev(base::parse_number<unsigned>(numbers.at(0)).value_or(0),
                   base::parse_number<unsigned>(numbers.at(1)).value_or(0));
  }
  return std::nullopt;
}

}  // namespace

void Peers::join() const {
  if (space_ >= 0) std::ignore = base::lock_a_byte_of(space_, protocol::space_locks::peers);
}

void Peers::leave() const {
  if (space_ >= 0) base::unlock(space_, protocol::space_locks::peers);
}

void Peers::share_loopback() const {
  if (loopback_ >= 0) std::ignore = base::lock_a_byte_of(loopback_, protocol::space_locks::on_loopback);
}

bool Peers::loopback_has_socket(std::uint32_t inode) const {
  std::vector<pid_t> candidates = descendants();
  for (const pid_t keeper : base::lock_holders(loopback_, protocol::space_locks::on_loopback)) {
    if (keeper != 0) base::append(candidates, descendants_of(keeper));
  }
  return any_has_socket(candidates, inode);
}

std::vector<pid_t> Peers::keepers() const {
  if (space_ < 0) return {};
  std::vector<pid_t> found = base::lock_holders(space_, protocol::space_locks::peers);
  std::erase(found, 0);
  return found;
}

bool Peers::may_be_signalled() const {
  return space_ >= 0 && (isatty(STDIN_FILENO) != 0 || !keepers().empty());
}

std::vector<pid_t> Peers::processes() const {
  std::vector<pid_t> found;
  for (const pid_t keeper : keepers()) base::append(found, descendants_of(keeper));
  return found;
}

// Each process is pinned before it is checked, since its id could pass to another.
std::optional<Response> Peers::signal(const Syscall& entry, const seccomp_data& call, Caller& caller,
                                      const Credentials& credentials) const {
  const int target = static_cast<int>(call.args[0]);
  const bool is_by_id = entry.action == Action::kill;
  if (is_by_id ? target == 0 || target == -1 || target == INT_MIN || caller.has_own_process_ids()
               : call.args[2] != 0 || call.args[3] != 0)
    return std::nullopt;
  std::vector<Descriptor> pinned;
  if (!is_by_id) pinned.push_back(caller.borrow(target).descriptor);
  for (const pid_t process : is_by_id ? processes() : std::vector<pid_t>{}) {
    if (process == target || (target < 0 && getpgid(process) == -target))
      pinned.emplace_back(syscall(SYS_pidfd_open, process, 0));
  }
  if (pinned.empty()) return std::nullopt;
  const std::vector<pid_t> reachable = processes();
  std::optional<Response> response;
  for (const Descriptor& pidfd : pinned) {
    const ProcFields about(own_process, "fdinfo/" + std::to_string(pidfd.get()));
    const auto process = static_cast<pid_t>(about.first("Pid").value_or(0));
    if (!base::contains(reachable, process)) continue;
    const int error = send_signal(pidfd, process, static_cast<int>(call.args[1]), credentials.user);
    if (!response || error == 0) response = Response{error};
  }
  return response;
}

bool Peers::holds_socket(const Call& call, const Resolved& target, const PathRules& paths) const {
  const bool is_abstract = call.target.path.empty();
  if (keepers().empty() || (!is_abstract && (!target.object || !S_ISSOCK(target.status.st_mode))))
    return false;
  // The subvolumes of btrfs show devices of their own, while the kernel lists sockets by the filesystem's.
  // They also repeat inode numbers, so there a match counts only for a place that the command was granted.
  struct stat file = target.status;
  if (!is_abstract && paths.may_write(target.path).allowed)
    file.st_dev = device_of_filesystem(target.object).value_or(file.st_dev);
  const std::vector<std::uint32_t> bound =
      is_abstract ? base::sockets_named(call.address.exact_name) : base::sockets_bound_to(file);
  const std::vector<pid_t> candidates = bound.empty() ? std::vector<pid_t>{} : processes();
  return !bound.empty() &&
         std::ranges::all_of(bound, [&](std::uint32_t inode) { return any_has_socket(candidates, inode); });
}

std::optional<Response> Peers::connect(const Call& call, const Resolved& target, const PathRules& paths,
                                       int socket, Caller& caller, const Credentials& credentials,
                                       Capabilities permitted) const {
  if (!holds_socket(call, target, paths)) return std::nullopt;
  const Caller::Borrowed own = caller.borrow(socket);
  if (!own.is_same_description) return std::nullopt;
  // The server learns the effective ids of the thread that connects. The C library would set every thread's.
  const uid_t user = geteuid();
  const gid_t group = getegid();
  const bool is_another = credentials.user != user || credentials.group != group;
  if (is_another && !set_capabilities(permitted, permitted)) return Response{EPERM};
  const bool is_ready = !is_another || (syscall(SYS_setresgid, -1, credentials.group, -1) == 0 &&
                                        syscall(SYS_setresuid, -1, credentials.user, -1) == 0);
  const std::string name = target.object ? magic_link(target.object.get()) : call.address.exact_name;
  const int error = is_ready ? connect_by_name(own.descriptor, name) : EPERM;
  if (is_another && (syscall(SYS_setresuid, -1, user, -1) != 0 ||
                     syscall(SYS_setresgid, -1, group, -1) != 0 || !credentials.adopt(permitted)))
    _exit(protocol::exit_refused);
  return Response{error};
}

}  // namespace cordon::launcher

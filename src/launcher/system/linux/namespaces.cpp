#include "launcher/system/linux/namespaces.hpp"

#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include <csignal>

#include "base/files.hpp"
#include "base/text.hpp"
#include "launcher/linux/kernel.hpp"
#include "launcher/system/linux/capabilities.hpp"

namespace cordon::launcher {
namespace {

/// Root needs every id, or it could not unpack an archive. Only a process outside can map more than one.
Result<> map_all_ids(pid_t child) {
  for (const char* map : {"/uid_map", "/gid_map"}) {
    const std::string own = CORDON_TRY(base::read_file(base::concat("/proc/self", map), 1 << 16));
    std::string identity;
    for (const std::string_view line : base::split(own, '\n')) {
      const std::vector<std::string_view> range = base::split(line, ' ');
      if (range.size() == 3) identity += base::concat(range[0], " ", range[0], " ", range[2], "\n");
    }
    CORDON_TRY(base::write_file(base::concat("/proc/", std::to_string(child), map), identity));
  }
  return {};
}

Forked fork_with(unsigned long kinds) {
  const auto child = static_cast<pid_t>(syscall(SYS_clone, kinds | SIGCHLD, 0, 0, 0, 0));
  return {child,
          check(child, (kinds & CLONE_NEWUSER) != 0 ? "create a user namespace" : "create namespaces")};
}

Forked fork_with_all_ids(unsigned long kinds) {
  Result<base::Pipe> mapped = base::make_pipe();
  if (!mapped) return {-1, std::unexpected(mapped.error())};
  Forked forked = fork_with(kinds);
  if (forked.child > 0) {
    const Result<> done = map_all_ids(forked.child);
    std::ignore = base::write_all(mapped->write.get(), done ? "." : done.error().message);
  } else if (forked.child == 0) {
    mapped->write.reset();
    const std::string answer = base::read_all(mapped->read.get(), PIPE_BUF).value_or("");
    if (answer != ".") forked.ready = fail(codes::io_error, answer);
  }
  return forked;
}

}  // namespace

Result<> map_own_ids(uid_t user, gid_t group) {
  const auto single = [](unsigned id) {
    return base::concat(std::to_string(id), " ", std::to_string(id), " 1\n");
  };
  CORDON_TRY(base::write_file("/proc/self/setgroups", "deny"));
  CORDON_TRY(base::write_file("/proc/self/uid_map", single(user)));
  return base::write_file("/proc/self/gid_map", single(group));
}

Forked fork_into_namespaces(unsigned long kinds) {
  if (has_capability(CAP_SYS_ADMIN)) return fork_with(kinds);
  if (has_capability(CAP_SETUID) && has_capability(CAP_SETGID))
    return fork_with_all_ids(kinds | CLONE_NEWUSER);
  const uid_t user = geteuid();
  const gid_t group = getegid();
  Forked forked = fork_with(kinds | CLONE_NEWUSER);
  if (forked.child == 0) forked.ready = map_own_ids(user, group);
  return forked;
}

Forked fork_into_namespaces_of(int holder, int joined, unsigned long kinds) {
  Result<base::Pipe> answer = base::make_pipe();
  if (!answer) return {-1, std::unexpected(answer.error())};
  const pid_t helper = fork();
  if (helper == 0) {
    const int user = has_capability(CAP_SYS_ADMIN) ? 0 : CLONE_NEWUSER;
    const long child = setns(holder, joined | user) == 0
                           ? syscall(SYS_clone, kinds | CLONE_PARENT | SIGCHLD, 0, 0, 0, 0)
                           : -1;
    if (child == 0) return {0};
    std::ignore = base::write_all(answer->write.get(), std::to_string(child > 0 ? child : -errno));
    _exit(0);
  }
  if (helper < 0) return {-1, check(helper, "start a process")};
  answer->write.reset();
  std::string text;
  base::read_some(answer->read.get(), text);
  waitpid(helper, nullptr, 0);
  const pid_t child = base::parse_number<pid_t>(text).value_or(-EIO);
  errno = -child;
  return {std::max(child, -1), check(child, "join the session's other calls")};
}

void join_owner_of(int mounts) {
  setns(Descriptor(ioctl(mounts, NS_GET_USERNS)).get(), CLONE_NEWUSER);
}

void spread_process_ids(int writable_proc, pid_t id_outside) {
  // A prime, so that launches close in time start far apart. Before Linux 6.14 the host's limit holds in here
  // too, and is often the lower of these.
  constexpr std::int64_t stride = 7919;
  const Descriptor last_id(openat(writable_proc, "sys/kernel/ns_last_pid", O_WRONLY | O_CLOEXEC));
  for (const std::int64_t limit : {1 << 22, 1 << 15}) {
    const std::int64_t start = limit / 4 + id_outside * stride % (limit / 2);
    if (!last_id || base::write_all(last_id.get(), std::to_string(start))) return;
  }
}

}  // namespace cordon::launcher

#include "launcher/linux/supervise/process_tree.hpp"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/files.hpp"
#include "base/text.hpp"
#include "launcher/linux/kernel.hpp"
#include "launcher/linux/proc_files.hpp"

namespace cordon::launcher {
namespace {

void add_descendants(std::vector<pid_t>& tree) {
  for (std::size_t i = 0; i < tree.size(); ++i) base::append(tree, children_of(tree[i]));
}

}  // namespace

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  if (!proc_is_ours()) return children;
  static const bool kernel_lists_them = access("/proc/thread-self/children", F_OK) == 0;
  if (!kernel_lists_them) {
    for (const std::string& name : base::list_directory("/proc")) {
      const std::optional<pid_t> process = base::parse_number<pid_t>(name);
      if (process && ProcFields(*process).first("PPid") == static_cast<std::uint64_t>(parent))
        children.push_back(*process);
    }
    return children;
  }
  for (const std::string& thread : base::list_directory(proc_path(parent, "task"))) {
    const std::string listed = read_proc_file(parent, base::concat("task/", thread, "/children"));
    for (const std::string_view word : base::split(listed, ' ')) {
      if (const std::optional<pid_t> child = base::parse_number<pid_t>(word); child > 0)
        children.push_back(*child);
    }
  }
  return children;
}

std::vector<pid_t> descendants() {
  return descendants_of(getpid());
}

std::vector<pid_t> descendants_of(pid_t ancestor) {
  std::vector<pid_t> tree = children_of(ancestor);
  add_descendants(tree);
  return tree;
}

pid_t command_leader_of(pid_t thread) {
  if (const pid_t session = getsid(thread); session > 0 && session != getsid(0)) return session;
  const pid_t group = getpgid(thread);
  return group > 0 && group != getpgid(0) ? group : 0;
}

bool init_is_the_hosts() {
  constexpr ino_t first_pid_namespace = 0xEFFFFFFC;
  struct stat status{};
  return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == first_pid_namespace;
}

bool has_children() {
  siginfo_t ignored{};
  return waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

void kill_descendants(const std::vector<pid_t>& spared) {
  // Orphans come to us, so each round meets whatever the last one's victims had started.
  for (bool found = true; found && has_children();) {
    std::vector<pid_t> children = children_of(getpid());
    std::erase_if(children, [&](pid_t child) { return base::contains(spared, child); });
    std::vector<pid_t> tree = children;
    add_descendants(tree);
    for (const pid_t process : tree) kill(process, SIGKILL);
    found = false;
    for (const pid_t child : children) {
      // One that we may not signal, such as a setuid program's, would be waited for for ever.
      if (kill(child, SIGKILL) == 0 && waitpid(child, nullptr, __WALL) == child) found = true;
    }
  }
}

}  // namespace cordon::launcher

#include "launcher/linux/confine/cgroup.hpp"

#include <poll.h>
#include <sys/xattr.h>

#include <csignal>

#include "base/files.hpp"
#include "base/linux/descriptor_passing.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::launcher {
namespace {

constexpr const char* cgroup_root = "/sys/fs/cgroup";
constexpr std::string_view cgroup_prefix = "cordon-";

std::string read_setting(const std::string& cgroup, std::string_view name) {
  return base::read_file(base::child_of(cgroup, name), PIPE_BUF).value_or("");
}

bool write_setting(const std::string& cgroup, std::string_view name, const std::string& value) {
  const Descriptor file(open(base::child_of(cgroup, name).c_str(), O_WRONLY | O_CLOEXEC));
  return file && base::write_all(file.get(), value);
}

/// Empty without cgroup v2.
std::string cgroup_of(const std::string& process) {
  const std::string lines =
      "\n" + base::read_file(base::concat("/proc/", process, "/cgroup"), PIPE_BUF).value_or("");
  const std::size_t start = lines.find("\n0::/");
  return start == std::string::npos
             ? ""
             : cgroup_root + lines.substr(start + 4, lines.find('\n', start + 1) - start - 4);
}

/// The user owns these, but only the user's systemd may make cgroups in them.
bool is_systemds(const std::string& cgroup) {
  return cgroup.ends_with(".slice") || base::name_of(cgroup).starts_with("user@");
}

/// Root can write anywhere, but systemd manages all that it has not delegated.
bool is_users_own(const std::string& cgroup) {
  if (access(base::child_of(cgroup, "cgroup.procs").c_str(), W_OK) != 0) return false;
  return geteuid() != 0 || !base::exists("/run/systemd/system") ||
         getxattr(cgroup.c_str(), "trusted.delegate", nullptr, 0) > 0;
}

/// A cgroup that holds processes can have no limited children, unless it is the root. Empty if there is none.
std::string find_parent() {
  const std::string own = cgroup_of("self");
  if (own.empty()) return "";
  if (own == base::concat(cgroup_root, "/")) return cgroup_root;
  // Beside this one, the command would be free of its limits. systemd gives every unit one on processes.
  for (const char* limit : {"memory.max", "memory.high", "cpu.max", "io.max"}) {
    const std::string value = read_setting(own, limit);
    if (!value.empty() && !value.starts_with("max")) return "";
  }
  return base::is_tidy(own) ? base::parent_of(own) : "";
}

void remove_abandoned(const std::string& parent) {
  for (const std::string& name : base::list_directory(parent)) {
    if (!name.starts_with(cgroup_prefix)) continue;
    const std::optional<pid_t> front = base::parse_number<pid_t>(name.substr(cgroup_prefix.size()));
    if (front > 0 && (front == getpid() || kill(*front, 0) != 0)) rmdir(base::child_of(parent, name).c_str());
  }
}

}  // namespace

std::string Cgroup::ask_systemd_for_a_scope(const std::string& slice) {
  constexpr int patience_ms = 10'000;
  Result<base::Pipe> pair = base::make_socket_pair();
  if (!pair || !base::write_all(pair->write.get(), ".")) return "";
  const std::string unit = base::concat(cgroup_prefix, base::random_name(), ".scope");
  auto holder = base::Process::spawn(
      {.argv = {"/usr/bin/systemd-run", "--user", "--scope", "--collect", "--unit=" + unit,
                base::concat("--slice=", slice.ends_with(".slice") ? base::name_of(slice) : "-.slice"),
                "--property=Delegate=yes", "/bin/cat"},
       .directory = "/",
       .environment = std::vector{"XDG_RUNTIME_DIR=/run/user/" + std::to_string(geteuid())},
       .descriptors = {pair->read.get(), pair->read.get(), -1}});
  pair->read.reset();
  // Once it echoes, it is in the scope.
  pollfd echo{pair->write.get(), POLLIN, 0};
  if (!holder || poll(&echo, 1, patience_ms) <= 0 || echo.revents != POLLIN) return "";
  const std::string process = std::to_string(holder->id());
  std::string scope = cgroup_of(process);
  const std::string leaf = base::child_of(scope, "holder");
  if (scope != base::child_of(slice, unit) || mkdir(leaf.c_str(), 0755) != 0 ||
      !write_setting(leaf, "cgroup.procs", process))
    return "";
  for (const char* controller : {"+memory", "+pids"})
    write_setting(scope, "cgroup.subtree_control", controller);
  scope_holder_.emplace(*std::move(holder));
  to_scope_holder_ = std::move(pair->write);
  return scope;
}

void Cgroup::make(const protocol::Plan& plan) {
  if (!plan.processes.has_limits() || plan.processes.is_agent || !protocol::is_native(plan.backends[0]))
    return;
  std::string parent = find_parent();
  if (parent.empty() || !is_users_own(parent) || base::is_within_any(parent, plan.files.write) ||
      base::PathSet(plan.files.write).has_any_within(cgroup_root))
    return;
  if (is_systemds(parent)) parent = ask_systemd_for_a_scope(parent);
  if (parent.empty()) return;
  remove_abandoned(parent);
  const std::string path = base::child_of(parent, base::concat(cgroup_prefix, std::to_string(getpid())));
  if (mkdir(path.c_str(), 0755) != 0) return;
  path_ = path;
  const auto set = [&](std::string_view name, const std::string& value) {
    return write_setting(path, name, value);
  };
  if (plan.processes.memory_limit > 0) {
    const bool can_swap = base::split(base::read_file("/proc/swaps", PIPE_BUF).value_or(""), '\n').size() > 1;
    if (!set("memory.max", std::to_string(plan.processes.memory_limit)) || !set("memory.oom.group", "1") ||
        (!set("memory.swap.max", "0") && can_swap))
      return;
  }
  if (plan.processes.process_limit > 0 && !set("pids.max", std::to_string(plan.processes.process_limit)))
    return;
  directory_ = pin(AT_FDCWD, path.c_str());
}

Cgroup::~Cgroup() {
  if (!path_.empty()) rmdir(path_.c_str());
}

}  // namespace cordon::launcher

#include "launcher/linux/supervise/bubblewrap.hpp"

#include <sys/mman.h>

#include <cstdlib>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "launcher/linux/confine/inherited.hpp"
#include "launcher/linux/confine/mount_view.hpp"
#include "launcher/linux/confine/profile.hpp"
#include "launcher/protocol/bubblewrap_flags.hpp"

namespace cordon::launcher {
namespace {

constexpr std::size_t max_setup_bytes = 64 << 20;

/// A copy that survives exec.
int inheritable(int descriptor) {
  return descriptor < 0 ? -1 : fcntl(descriptor, F_DUPFD, 3);
}

Result<std::vector<std::string>> command_line(const protocol::Plan& plan, int setup_file) {
  // bubblewrap takes paths and follows links in them, so this is as close to pinning as it gets.
  for (const std::string& root : plan.write) {
    if (!pin_exactly(root) && errno != ENOSYS) return base::system_failure("bind", root);
  }
  std::vector<std::string> argv{plan.bwrap};
  base::append(argv, protocol::bubblewrap_flags(plan));
  if (const std::optional<std::string> terminal = terminal_path(); terminal && isatty(STDOUT_FILENO) == 0) {
    argv.insert(argv.end(), {"--dev-bind", *terminal, console_path});
  }
  if (plan.close_network && plan.join_network == 0) argv.emplace_back("--unshare-net");
  argv.insert(argv.end(), {"--remount-ro", "/proc", "--remount-ro", "/dev", "--as-pid-1", "--chdir",
                           CORDON_TRY(base::current_directory()), "--", plan.launcher,
                           std::string(inside_flag), std::to_string(setup_file)});
  return argv;
}

}  // namespace

Result<> exec_bubblewrap(const protocol::Plan& plan, const KeeperLinks& links, int bubblewrap_errors) {
  if (plan.bwrap.empty()) return fail(codes::sandbox_unavailable, "bubblewrap is not installed");
  const Descriptor setup_file(memfd_create("cordon-plan", 0));
  CORDON_TRY(check(setup_file.get(), "make a memory file"));
  const std::vector<std::string> argv = CORDON_TRY(command_line(plan, setup_file.get()));

  // bubblewrap runs unconfined and is linked dynamically, so the command's environment, which might point
  // LD_PRELOAD into the workspace, goes round it.
  const protocol::Record settings{
      std::to_string(inheritable(links.channel)),     std::to_string(inheritable(links.proxy_channel)),
      std::to_string(inheritable(STDERR_FILENO)),     std::to_string(links.signals.blocked),
      std::to_string(links.signals.ignores_children), links.processors.to_text()};
  CORDON_TRY(base::write_all(setup_file.get(), protocol::encode(settings) +
                                                   protocol::encode(protocol::to_arguments(plan)) +
                                                   protocol::encode(base::environment())));
  lseek(setup_file.get(), 0, SEEK_SET);
  dup2(bubblewrap_errors, STDERR_FILENO);
  const std::array<char*, 1> no_environment{};
  execve(plan.bwrap.c_str(), base::c_strings(argv).data(), no_environment.data());
  return base::system_failure("start", plan.bwrap);
}

Result<> keep_inside_bubblewrap(std::span<const std::string> arguments) {
  const auto number = [](const std::string& text) { return base::parse_number<int>(text).value_or(-1); };
  std::string setup = CORDON_TRY(
      base::read_all(Descriptor(arguments.empty() ? -1 : number(arguments[0])).get(), max_setup_bytes));
  const std::optional<protocol::Record> settings = protocol::take_record(setup);
  const std::optional<protocol::Record> plan_arguments = protocol::take_record(setup);
  std::optional<protocol::Record> environment = protocol::take_record(setup);
  if (!settings || settings->size() != 6 || !plan_arguments || !environment) {
    return fail(codes::usage, "cordon and cordon-launch are not of the same version");
  }
  const protocol::Plan plan = CORDON_TRY(protocol::parse_arguments(*plan_arguments));
  const KeeperLinks links{
      number((*settings)[0]),
      number((*settings)[1]),
      {base::parse_number<std::uint64_t>((*settings)[3]).value_or(0), (*settings)[4] == "1"},
      Processors::from_text((*settings)[5])};
  std::ignore = SignalState::take_over();
  for (const int descriptor : {links.channel, links.proxy_channel}) fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  dup2(Descriptor(number((*settings)[2])).get(), STDERR_FILENO);
  clearenv();
  for (std::string& entry : *environment) {
    if (entry.contains('=')) putenv(entry.data());
  }

  protocol::BackendFeatures features = CORDON_TRY(examine_backend(plan, protocol::Backend::bwrap));
  const Result<> sealed = geteuid() == 0 ? seal_bubblewrap_view() : Result<>();
  features.receives_mounts =
      base::read_file("/proc/self/mountinfo", max_setup_bytes).value_or(" master:").contains(" master:");
  keep(plan, features, links, sealed);
}

}  // namespace cordon::launcher

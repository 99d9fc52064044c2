#include "launcher/linux/supervise/bubblewrap.hpp"

#include <sys/mman.h>

#include <cstdlib>

#include "base/codec.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/linux/descriptor_passing.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "launcher/linux/confine/apparmor.hpp"
#include "launcher/linux/confine/inherited.hpp"
#include "launcher/linux/confine/mending.hpp"
#include "launcher/linux/confine/mount_view.hpp"
#include "launcher/linux/confine/profile.hpp"
#include "launcher/protocol/bubblewrap_flags.hpp"

namespace cordon::launcher {
namespace {

constexpr std::size_t max_setup_bytes = 64 << 20;
/// bubblewrap reads the whole mount table after each mount, and takes at most 9,000 arguments.
constexpr std::size_t max_mounts = 2000;
constexpr std::size_t flags_per_mount = 3;

/// For the keeper that bubblewrap starts: what one that was forked would have inherited.
struct KeeperState {
  std::string plan;
  KeeperLinks links;
  std::vector<std::string> environment;
  int standard_error = -1;
  /// It leads to `fill_home`, or is -1.
  int home_channel = -1;
};

/// What fills the private home, less the directories that can be left for `later`, if that is given.
/// bubblewrap closes the descriptors that it reads the copies from.
Result<std::vector<std::string>> home_flags(const protocol::Plan& plan, std::vector<std::string>* later) {
  const protocol::FileRules& files = plan.files;
  base::PathSet needed;
  needed.insert(plan.host.launcher);
  needed.insert(CORDON_TRY(base::current_directory()));
  for (const std::string& root : files.write) {
    if (files.home.holds(root)) needed.insert(root);
  }
  std::vector<std::string> flags;
  for (const std::string& path : files.parts_shown()) {
    if (later != nullptr && base::is_directory(path) && !needed.has_any_within(path) &&
        !needed.covers(path)) {
      later->push_back(path);
      continue;
    }
    const std::optional<std::string> target = read_link(AT_FDCWD, path.c_str());
    flags.insert(flags.end(), {target ? "--symlink" : "--ro-bind-try", target.value_or(path), path});
  }
  for (const std::string& path : files.home.folders) flags.insert(flags.end(), {"--dir", path});
  for (const auto& [path, contents] : files.home.copies) {
    const int file = memfd_create("cordon-copy", 0);
    CORDON_TRY(base::write_all(file, contents));
    lseek(file, 0, SEEK_SET);
    flags.insert(flags.end(), {"--perms", "0600", "--file", std::to_string(file), path});
  }
  return flags;
}

Result<std::vector<std::string>> command_line(const protocol::Plan& plan, const Sharing& sharing,
                                              int setup_file, std::vector<std::string>* later) {
  // bubblewrap takes paths and follows links in them, so this is as close to pinning as it gets.
  for (const std::string& root : plan.files.write) {
    if (!pin_exactly(root) && errno != ENOSYS) return base::system_failure("bind", root);
  }
  std::vector<std::string> argv{plan.host.bwrap};
  base::append(argv, protocol::bubblewrap_flags(plan, CORDON_TRY(home_flags(plan, later))));
  if (argv.size() > max_mounts * flags_per_mount) {
    return fail(codes::sandbox_unavailable,
                base::concat("the policy's paths", protocol::past_the_limit, std::to_string(max_mounts),
                             " mounts for bubblewrap; name fewer, or use --backend landlock"));
  }
  if (const std::optional<std::string> terminal = terminal_path(); terminal && isatty(STDOUT_FILENO) == 0) {
    argv.insert(argv.end(), {"--dev-bind", *terminal, console_path});
  }
  if (plan.network.is_closed && !sharing.network) argv.emplace_back("--unshare-net");
  argv.insert(argv.end(), {"--remount-ro", "/proc", "--remount-ro", "/dev", "--as-pid-1", "--chdir",
                           CORDON_TRY(base::current_directory()), "--", plan.host.launcher,
                           std::string(inside_flag), std::to_string(setup_file)});
  return argv;
}

bool has_home_filled(const Descriptor& channel) {
  if (!channel) return true;
  const Descriptor mounts(open("/proc/self/ns/mnt", O_RDONLY));
  char answer = 0;
  return base::send_descriptors(channel.get(), 0, {mounts.get()}) && read(channel.get(), &answer, 1) == 1;
}

}  // namespace

Result<> exec_bubblewrap(const protocol::Plan& plan, const KeeperLinks& links, int bubblewrap_errors) {
  if (plan.host.bwrap.empty()) return fail(codes::sandbox_unavailable, "bubblewrap is not installed");
  const Descriptor setup_file(memfd_create("cordon-plan", 0));
  CORDON_TRY(check(setup_file.get(), "make a memory file"));
  std::vector<std::string> later;
  const std::vector<std::string> argv = CORDON_TRY(
      command_line(plan, links.sharing, setup_file.get(), links.bubblewrap_fills_home ? nullptr : &later));
  base::Pipe home = later.empty() ? base::Pipe{} : CORDON_TRY(base::make_socket_pair());
  if (home.read && fork() == 0) {
    home.write.reset();
    close(links.channel);
    close(bubblewrap_errors);
    fill_home(home.read.get(), plan.files.home.path, later);
  }
  fcntl(home.write.get(), F_SETFD, 0);

  // bubblewrap runs unconfined and is linked dynamically, so the command's environment, which might point
  // LD_PRELOAD into the workspace, goes round it.
  const KeeperState state{protocol::seal(plan), links, base::environment(), fcntl(STDERR_FILENO, F_DUPFD, 3),
                          home.write.get()};
  for (const int descriptor : links.descriptors()) fcntl(descriptor, F_SETFD, 0);
  CORDON_TRY(base::write_all(setup_file.get(), base::encode(state)));
  lseek(setup_file.get(), 0, SEEK_SET);
  dup2(bubblewrap_errors, STDERR_FILENO);
  const std::array<char*, 1> no_environment{};
  execve(plan.host.bwrap.c_str(), base::c_strings(argv).data(), no_environment.data());
  return base::system_failure("start", plan.host.bwrap);
}

Result<> keep_inside_bubblewrap(std::string_view setup_file) {
  const int file = base::parse_number<int>(setup_file).value_or(-1);
  std::optional<KeeperState> state =
      base::decode<KeeperState>(CORDON_TRY(base::read_all(Descriptor(file).get(), max_setup_bytes)));
  if (!state) return fail(codes::usage, "cordon-launch was replaced by another version");
  const protocol::Plan plan = CORDON_TRY(protocol::unseal(state->plan));
  std::ignore = SignalState::take_over();
  for (const int descriptor : state->links.descriptors()) fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  dup2(Descriptor(state->standard_error).get(), STDERR_FILENO);
  clearenv();
  for (std::string& entry : state->environment) {
    if (entry.contains('=')) putenv(entry.data());
  }

  CORDON_TRY(leave_apparmor_profile(state->links.hosts_proc));
  protocol::BackendFeatures& features = state->links.features;
  features = CORDON_TRY(examine_backend(plan, protocol::Backend::bwrap));
  const Result<> sealed = !has_home_filled(Descriptor(state->home_channel))
                              ? fail(codes::sandbox_unavailable, std::string(home_not_filled))
                          : geteuid() == 0 ? seal_bubblewrap_view()
                                           : Result<>();
  features.receives_mounts =
      base::read_file("/proc/self/mountinfo", max_setup_bytes).value_or(" master:").contains(" master:");
  keep(plan, state->links, sealed);
}

}  // namespace cordon::launcher

#include "frontends/compat/bubblewrap_view.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "launcher/linux/kernel.hpp"
#include "launcher/system/linux/capabilities.hpp"
#include "launcher/system/linux/namespaces.hpp"

namespace cordon::compat {
namespace {

using base::check;
using base::Descriptor;

Result<> mount_empty_tmp(const std::vector<std::string>& kept) {
  CORDON_TRY(check(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "detach the mounts"));
  std::vector<std::pair<std::string, Descriptor>> covered;
  for (const std::string& path : kept) {
    if (base::is_within(path, "/tmp")) covered.emplace_back(path, launcher::pin_exactly(path));
  }
  CORDON_TRY(check(mount("tmpfs", "/tmp", "tmpfs", MS_NODEV | MS_NOSUID, "mode=1777"), "mount", "/tmp"));
  for (const auto& [path, object] : covered) {
    const std::optional<struct stat> status = launcher::status_of(object.get());
    if (!status) return base::system_failure("bind", path);
    CORDON_TRY(base::make_directories(base::parent_of(path), 0755));
    CORDON_TRY(S_ISDIR(status->st_mode) ? base::make_directories(path, 0755) : base::create_file(path, ""));
    CORDON_TRY(check(
        mount(launcher::magic_link(object.get()).c_str(), path.c_str(), nullptr, MS_BIND | MS_REC, nullptr),
        "bind", path));
  }
  return {};
}

/// A child builds the view and this process joins it, since a namespace that turns out to be useless cannot
/// be left again.
Result<bool> join_new_view(const std::vector<std::string>& kept) {
  base::Pipe built = CORDON_TRY(base::make_pipe());
  base::Pipe release = CORDON_TRY(base::make_pipe());
  const int kinds = CLONE_NEWNS | (launcher::has_capability(CAP_SYS_ADMIN) ? 0 : CLONE_NEWUSER);
  const launcher::Forked builder = launcher::fork_into_namespaces(CLONE_NEWNS);
  if (builder.child < 0) return false;
  if (builder.child == 0) {
    release.write.reset();
    if (builder.ready && mount_empty_tmp(kept) && base::write_all(built.write.get(), "."))
      std::ignore = base::read_all(release.read.get(), 0);
    _exit(0);
  }
  built.write.reset();
  const Descriptor process(syscall(SYS_pidfd_open, builder.child, 0));
  std::string answer;
  const bool joined = base::read_some(built.read.get(), answer) && setns(process.get(), kinds) == 0;
  release.write.reset();
  waitpid(builder.child, nullptr, 0);
  return joined;
}

}  // namespace

Result<bool> enter_empty_tmp(const std::vector<std::string>& kept) {
  const std::string directory = CORDON_TRY(base::current_directory());
  const launcher::Capabilities held = launcher::effective_capabilities();
  if (!base::is_directory("/tmp") || !CORDON_TRY(join_new_view(kept))) return false;
  // Joining a user namespace brings every capability, and the launcher would pass some on to root's command.
  if (!launcher::set_capabilities(held, held)) return base::system_failure("drop capabilities");
  CORDON_TRY(check(chdir(directory.c_str()), "with a new /tmp, enter the working directory", directory));
  return true;
}

std::vector<std::string> extra_devices() {
  constexpr std::array<std::string_view, 4> others_shown{"console", "ptmx", "pts", "shm"};
  std::vector<std::string> extra;
  for (const std::string& name : base::list_directory("/dev")) {
    std::string path = "/dev/" + name;
    if (base::contains(others_shown, name) || base::contains(protocol::harmless_devices, path)) continue;
    if (base::kind_of(path) != base::FileKind::link && access(path.c_str(), R_OK) == 0)
      extra.push_back(std::move(path));
  }
  return extra;
}

}  // namespace cordon::compat

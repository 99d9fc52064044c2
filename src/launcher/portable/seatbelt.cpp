#include "launcher/portable/seatbelt.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <tuple>

#include "base/conventions.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/portable/seatbelt_program.hpp"
#include "base/process.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "launcher/portable/seatbelt_profile.hpp"
#include "launcher/portable/start_handshake.hpp"

namespace cordon::launcher {
namespace {

using Words = std::vector<std::string>;

std::string canary_in(const std::string& directory) {
  return base::child_of(directory, "canary");
}

/// Seatbelt checks a write when the file is opened, so a leaked descriptor would get round it. A shell passes
/// `<(...)` as a pipe that an argument names.
void seal_leaked_descriptors(const Words& argv) {
  for (const std::string& name : base::list_directory("/dev/fd")) {
    const int number = base::parse_number<int>(name).value_or(0);
    struct stat status{};
    const auto names_it = [&](const std::string& word) { return word.ends_with("/dev/fd/" + name); };
    if (number <= STDERR_FILENO || fstat(number, &status) != 0) continue;
    if (!S_ISFIFO(status.st_mode) || std::ranges::none_of(argv, names_it)) fcntl(number, F_SETFD, FD_CLOEXEC);
  }
}

Words terminal_names() {
  Words names;
  for (int descriptor = 0; descriptor <= STDERR_FILENO; ++descriptor) {
    if (const char* const name = ttyname(descriptor)) names.emplace_back(name);
  }
  return names;
}

}  // namespace

Result<std::string> make_canary_directory(const protocol::Plan& plan) {
  Words areas = base::host_temp_directories();
  if (const Result<base::ResolvedPath> apart = base::resolve_path("/var/tmp"))
    areas.insert(areas.begin(), apart->path);
  Result<std::string> directory = fail(codes::io_error, "there is no temp directory");
  for (const bool is_in_root : {false, true}) {
    for (const std::string& area : areas) {
      if (!directory && base::is_within_any(area, plan.files.write) == is_in_root)
        directory = base::make_unique_directory(base::child_of(area, "cordon-canary-"));
    }
  }
  if (!directory) return directory;

  const std::string canary = canary_in(*directory);
  Result<> control = base::create_file(canary, "");
  if (control) control = base::remove_tree(canary);
  if (control) return directory;
  std::ignore = base::remove_tree(*directory);
  return std::unexpected(control.error());
}

Result<> check_canary_was_refused(const std::string& directory) {
  if (rmdir(directory.c_str()) == 0) return {};
  if (!base::exists(canary_in(directory))) return base::system_failure("remove", directory);
  return fail(codes::sandbox_unavailable, "it did not refuse a write outside the writable roots");
}

void enter_seatbelt(const protocol::Plan& plan, const std::string& canary_directory, int channel) {
  Words argv{std::string(base::seatbelt_program())};
  base::append(argv, protocol::seatbelt_profile(plan, {terminal_names(), canary_directory}).flags());
  seal_leaked_descriptors(plan.argv);
  // Until the launcher is back in control, stderr is the channel: what is said there is not the command's.
  const int standard_error = fcntl(STDERR_FILENO, F_DUPFD, 3);
  argv.insert(argv.end(), {"--", plan.host.launcher, std::string(inside_seatbelt_flag),
                           std::to_string(standard_error), canary_directory, "--"});
  base::append(argv, plan.argv);

  if (standard_error >= 0 && dup2(channel, STDERR_FILENO) >= 0)
    execv(argv[0].c_str(), base::c_strings(argv).data());
  std::ignore = base::write_all(channel, base::system_failure("start", argv[0]).error().message);
  _exit(protocol::exit_refused);
}

Error continue_inside_seatbelt(std::span<const std::string> arguments) {
  if (arguments.size() < 3 || arguments[2] != "--")
    return fail(codes::usage, base::concat(inside_seatbelt_flag, " is for the launcher's own use")).error();

  // If this succeeds, the front finds the file.
  const base::Descriptor canary(
      open(canary_in(arguments[1]).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!canary && errno != EPERM && errno != EACCES && errno != EROFS)
    return base::system_failure("try a write in", arguments[1]).error();

  const int channel = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
  base::Descriptor standard_error(base::parse_number<int>(arguments[0]).value_or(-1));
  if (channel < 0 || dup2(standard_error.get(), STDERR_FILENO) < 0)
    return base::system_failure("restore stderr").error();
  standard_error.reset();
  exec_when_told(channel, {arguments.begin() + 3, arguments.end()}, false);
}

}  // namespace cordon::launcher

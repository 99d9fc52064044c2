#include "launcher/linux/watch/noise.hpp"

#include "base/path.hpp"
#include "base/text.hpp"
#include "cordon/confined_policy.hpp"

namespace cordon::launcher {
namespace {

using protocol::Noise;

constexpr std::string_view histories[] = {".bash_history",   ".zsh_history", ".python_history",
                                          ".sqlite_history", ".lesshst",     ".node_repl_history",
                                          ".wget-hsts",      ".viminfo"};
constexpr std::string_view login_records[] = {"/run/utmp", "/var/log/wtmp", "/var/log/lastlog"};
constexpr std::string_view optional_services[] = {"/dev/log", "/run/systemd/journal", "/run/nscd",
                                                  "/run/systemd/resolve"};
/// These save a refreshed index if they can.
constexpr std::string_view git_readers[] = {"status", "diff", "describe"};
constexpr std::string_view git_options_with_values[] = {"-C", "-c", "--git-dir", "--work-tree",
                                                        "--namespace"};
constexpr std::string_view removals[] = {"unlink", "rmdir"};

std::string_view git_subcommand(const std::vector<std::string>& arguments) {
  for (std::size_t at = 1; at < arguments.size(); ++at) {
    if (!arguments[at].starts_with('-')) return arguments[at];
    if (base::contains(git_options_with_values, arguments[at])) ++at;
  }
  return {};
}

bool is_bytecode_cache(const protocol::Refusal& refusal) {
  const std::string_view name = base::name_of(refusal.path);
  return !base::contains(removals, refusal.operation) &&
         (name == "__pycache__" ||
          (name.contains(".pyc") && base::parent_of(refusal.path).ends_with("/__pycache__")));
}

}  // namespace

Noise judge_noise(const protocol::Refusal& refusal, const std::vector<std::string>& arguments) {
  const std::string_view name = base::name_of(refusal.path);
  if (refusal.rule == rules::sockets) {
    const auto serves = [&](std::string_view service) { return base::is_within(refusal.path, service); };
    return std::ranges::any_of(optional_services, serves) ? Noise::always : Noise::no;
  }
  if (refusal.operation == "link" && (refusal.program == "ln" || refusal.program == "link")) return Noise::no;
  if (is_bytecode_cache(refusal) || base::contains(login_records, refusal.path)) return Noise::always;
  if (refusal.program == "git" && name == "index.lock" &&
      base::contains(git_readers, git_subcommand(arguments))) {
    return Noise::always;
  }
  if (base::contains(histories, name) && !base::contains(removals, refusal.operation))
    return Noise::if_command_succeeds;
  // A process's own settings, such as a thread's name.
  if (refusal.path.starts_with("/proc/") && refusal.path[6] >= '0' && refusal.path[6] <= '9') {
    return Noise::if_command_succeeds;
  }
  return refusal.noise;
}

}  // namespace cordon::launcher

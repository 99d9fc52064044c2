#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/approval/answerers.hpp"
#include "calls/approval/exchanges.hpp"
#include "calls/session/disk.hpp"

// The approver runs unconfined, so nothing that commands can write may decide what code it runs.

namespace cordon::approval {
namespace {

using base::concat;

/// Variables that make a loader, shell or interpreter run code from a place that they name.
constexpr std::string_view code_variables[] = {"LD_*",
                                               "DYLD_*",
                                               "BASH_FUNC_*",
                                               "PYTHON*",
                                               "PERL*",
                                               "RUBY*",
                                               "LUA_*",
                                               "GEM_*",
                                               "BASH_ENV",
                                               "ENV",
                                               "ZDOTDIR",
                                               "CDPATH",
                                               "GCONV_PATH",
                                               "NODE_PATH",
                                               "NODE_OPTIONS",
                                               "CLASSPATH",
                                               "JAVA_TOOL_OPTIONS",
                                               "PSModulePath",
                                               "DOTNET_STARTUP_HOOKS"};
constexpr std::string_view place_variables[] = {"PATH", "PWD", "OLDPWD"};

/// Where this session's commands can write now, or could have under workspace-write.
class Reach {
 public:
  static Result<Reach> of(Policy policy) {
    policy.mode = Mode::workspace_write;
    policy.temp = TempArea::shared;
    policy.trusted.clear();
    policy.guards = {.protect_git = policy.guards.protect_git};
    Reach reach;
    if (!policy.target.empty()) {
      // The target's paths may be this machine's too, mounted under the same names.
      reach.roots_ = base::host_temp_directories();
      base::append(reach.roots_, {policy.workspace, base::temp_area()});
      base::append(reach.roots_, policy.write);
      base::append(reach.roots_, policy.standing_write);
      return reach;
    }
    if (!policy.cache_home.empty()) {
      reach.roots_.push_back(CORDON_TRY(base::resolve_path(std::exchange(policy.cache_home, ""))).path);
    }
    const ConfinedPolicy confined = CORDON_TRY(ConfinedPolicy::from(std::move(policy)));
    for (const PathRule& root : confined.writable_roots()) reach.roots_.push_back(root.path);
    return reach;
  }

  /// Whether commands can change where `path` leads: it is relative, or has a link that they can replace.
  [[nodiscard]] bool redirects(std::string_view path) const {
    const Result<base::ResolvedPath> resolved = base::resolve_path(path);
    return !base::is_absolute(path) || !resolved ||
           std::ranges::any_of(resolved->links,
                               [&](const std::string& link) { return base::is_within_any(link, roots_); });
  }

  /// Whether they can change that, or what is there.
  [[nodiscard]] bool covers(std::string_view path) const {
    const Result<base::ResolvedPath> resolved = base::resolve_path(path);
    return !resolved || base::is_within_any(resolved->path, roots_) || redirects(path);
  }

 private:
  std::vector<std::string> roots_;
};

std::vector<std::string> approver_environment(const std::string& program, const Reach& reach) {
  std::vector<std::string> entries = base::environment();
  std::erase_if(entries, [](std::string_view entry) {
    const std::string_view name = entry.substr(0, entry.find('='));
    return base::is_variable_among(name, code_variables) || base::is_variable_among(name, place_variables);
  });
  std::vector<std::string> directories;
  const std::string search_path = base::variable("PATH").value_or("");
  for (const std::string_view directory : base::split(search_path, base::conventions.list_separator)) {
    if (!reach.covers(directory)) directories.emplace_back(directory);
  }
  if (directories.empty()) directories = base::system_program_directories();
  entries.push_back("PATH=" + base::join(directories, {&base::conventions.list_separator, 1}));
  // Python would import from the script's own directory, and from the user's.
  if (reach.covers(program)) entries.emplace_back("PYTHONSAFEPATH=1");
  if (reach.covers(base::home_directory().value_or("/"))) entries.emplace_back("PYTHONNOUSERSITE=1");
  return entries;
}

Result<> check_interpreter(const std::string& program, const Reach& reach) {
  std::string start;
  const Result<session::DiskFile> file = session::DiskFile::open(program, session::DiskFile::Access::read);
  if (!file || !file->read_at(0, 256, start) || !start.starts_with("#!")) return {};
  start = start.substr(2, start.find('\n') - 2);
  std::ranges::replace(start, '\t', ' ');
  const std::vector<std::string_view> words = base::split(start, ' ');
  for (const std::string_view word : words) {
    if (word.contains('/') && reach.covers(word)) {
      return fail(codes::usage, concat("it is run by ", base::quote(word), ", which commands can change"));
    }
  }
  return {};
}

Result<Exchange> consult(const EscalationSettings& settings, const Policy& policy, const std::string& request,
                         const std::stop_token& stop) {
  const Reach reach = CORDON_TRY(Reach::of(policy));
  if (reach.redirects(settings.approver)) {
    return fail(codes::usage, "it is reached through a link that commands can change; name its real path");
  }
  if (reach.covers(settings.approver) && !base::contains(policy.trusted, settings.approver)) {
    return fail(codes::usage, "commands can change it, since the policy does not list it as trusted");
  }
  CORDON_TRY(check_interpreter(settings.approver, reach));
  return exchange_with_program({.argv = {settings.approver},
                                .directory = base::neutral_directory(),
                                .environment = approver_environment(settings.approver, reach)},
                               request, settings.approver_timeout, stop);
}

}  // namespace

Reply ask_program(const EscalationSettings& settings, const Escalation& escalation,
                  const std::string& request, const std::stop_token& stop) {
  const std::string by = "approver " + settings.approver;
  const auto unavailable = [&](std::string_view why) {
    return Reply{Answer::unavailable, by,
                 concat("the approver ", base::quote(settings.approver), " failed: ", why)};
  };
  const Result<Exchange> said = consult(settings, escalation.policy().policy, request + "\n", stop);
  if (!said) return unavailable(said.error().message);
  if (said->end == Exchange::End::cancelled) return {Answer::cancel, by};
  if (said->end == Exchange::End::late) return unavailable(no_answer_within(settings.approver_timeout));
  if (said->status.signal) return unavailable("it was ended by " + base::signal_name(*said->status.signal));
  if (said->status.code != 0)
    return unavailable("it exited " + std::to_string(said->status.code.value_or(-1)));

  std::string word = said->text;
  word.erase(word.find_last_not_of(" \t\r\n") + 1);
  word.erase(0, word.find_first_not_of(" \t\r\n"));
  if (word == "allowed-once") return {Answer::allow_once, by};
  if (word == "rejected") return {Answer::reject, by};
  if (word == "cancelled") return {Answer::cancel, by};
  if (word == "pass") return {};
  return unavailable(concat("it printed ", word.empty() ? "nothing" : base::quote(word.substr(0, 80)),
                            ", not allowed-once, rejected, cancelled or pass"));
}

}  // namespace cordon::approval

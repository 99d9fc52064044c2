#include "cordon/config.hpp"

#include <tuple>

#include "base/conventions.hpp"
#include "base/encoding.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "launcher/protocol/backend.hpp"
#include "policy/caches.hpp"
#include "policy/config/sections.hpp"
#include "policy/config/toml_table.hpp"

namespace cordon {
namespace {

using config::TomlTable;

void read_provider(const TomlTable& root, ProviderSettings& provider) {
  if (const std::optional<protocol::Backend> backend =
          root.word("backend", protocol::parse_selectable_backend)) {
    provider.backend = protocol::to_string(*backend);
  }
  provider.bwrap = root.path("bwrap").value_or("");
  root.read_timeout("probe_timeout", provider.probe_timeout);

  provider.runner_command = root.strings("runner_command");
  provider.runner_failure_signatures = root.strings("runner_failure_signatures");
  if (root.has("runner_command") && provider.runner_command.empty()) {
    root.reject("runner_command", "must name a program");
  } else if (!provider.runner_command.empty()) {
    std::string& program = provider.runner_command.front();
    if (base::has_separator(program))
      program = root.accept("runner_command", config::absolute_path(program)).value_or("");
    if (!root.has("runner_failure_signatures")) {
      root.reject("runner_command", "needs runner_failure_signatures, to tell its failures from a command's");
    } else if (provider.runner_failure_signatures.empty()) {
      root.reject("runner_failure_signatures", "must hold at least one text");
    }
  } else if (!provider.runner_failure_signatures.empty()) {
    root.reject("runner_failure_signatures", "needs runner_command");
  }
  for (const std::string& signature : provider.runner_failure_signatures) {
    if (signature.find_first_of("\r\n") != std::string::npos ||
        signature.find_first_not_of(" \t") == std::string::npos) {
      root.reject("runner_failure_signatures", "each must be one line that is not blank");
    }
  }
}

void read_history(const TomlTable& table, HistorySettings& history) {
  constexpr int mebibyte_bits = 20;
  constexpr std::int64_t most = 1 << 20;
  if (const auto size = table.integer("max_size_mib", 1, most)) history.max_bytes = *size << mebibyte_bits;
  if (const auto size = table.integer("max_file_mib", 1, most))
    history.max_file_bytes = *size << mebibyte_bits;
  if (const auto days = table.integer("max_days", 1, 36500)) history.max_age = std::chrono::hours(*days * 24);
  history.max_steps = table.integer("max_steps", 1, most).value_or(history.max_steps);
  history.max_scanned_names =
      table.integer("max_scanned_names", 1, 100 * most).value_or(history.max_scanned_names);
}

Result<> read_config(std::string_view text, Config& config) {
  Result<TomlTable> parsed = TomlTable::parse(text, config.path);
  if (!parsed && parsed.error().message.contains("array 'credentials."))
    parsed = TomlTable::parse(config::with_credential_list_apart(text), config.path);
  const TomlTable root = CORDON_TRY(parsed);
  config::read_policy(root, config);
  read_provider(root, config.provider);
  config::read_sessions(root, config);
  read_history(root.table("history"), config.history);
  config.grace = root.seconds("grace").value_or(config.grace);
  config.tools = config::read_tool_settings(root, config.grace);
  config.agents = config::read_agents(root);
  config::read_credentials(root, config);
  return root.finish();
}

std::string usual_config_path() {
  const std::optional<std::string> base = base::xdg_directory("XDG_CONFIG_HOME", ".config");
  return base ? base::child_of(*base, "cordon/config.toml") : "";
}

std::vector<std::string> own_programs() {
  const std::string program = base::own_executable().value_or("");
  const std::string_view suffix = base::conventions.program_suffix;
  if (base::name_of(program) != base::concat("cordon", suffix)) return {};
  return {program, base::child_of(base::parent_of(program), base::concat("cordon-launch", suffix))};
}

std::string usual_state_directory() {
  const std::optional<std::string> base = base::xdg_directory("XDG_STATE_HOME", ".local/state");
  return base ? base::child_of(*base, "cordon") : "";
}

Result<> read_config_file(Config& config) {
  Result<std::string> text = base::read_file(config.path, max_config_bytes);
  if (!text) return fail(codes::config_invalid, "config: " + text.error().message);
  const std::optional<base::SavedText> saved = base::SavedText::decode(*text);
  return read_config(saved ? saved->text : *text, config);
}

/// The files that govern other runs, whichever one this run reads.
std::vector<std::string> standing_config_files() {
  std::vector<std::string> files{usual_config_path()};
  if (const std::optional<std::string> named = base::variable("CORDON_CONFIG"))
    files.push_back(base::anchor_path(*named).value_or(""));
  std::erase_if(files, [](const std::string& file) { return !base::exists(file); });
  return files;
}

/// A trusted path cannot go through a link that commands could replace, so such a link is protected instead.
/// The credential is then refused in this workspace, but calls without it run.
void guard_program(const Credential& credential, Policy& policy) {
  const std::string program = credential.command.empty() ? "" : credential.command[0];
  if (!base::is_absolute(program) || !base::exists(program)) return;
  const Result<base::ResolvedPath> resolved = base::resolve_path(program);
  // Callers that do not know the workspace yet give none, or the root, and may keep only `trusted`.
  const Result<base::ResolvedPath> workspace = base::resolve_path(policy.workspace);
  const bool is_known = !policy.workspace.empty() && workspace && !base::is_root(workspace->path);
  const auto is_replaceable = [&](const std::string& link) {
    return is_known && base::is_within(link, workspace->path);
  };
  const bool has_such_link = resolved && std::ranges::any_of(resolved->links, is_replaceable);
  if (has_such_link) policy.guards.protect.push_back(program);
  policy.trusted.push_back(has_such_link ? resolved->path : program);
}

void note_other_approvers(Config& config) {
  for (const std::string& file : standing_config_files()) {
    if (file == config.path) continue;
    // A fault in that file is for the runs that use it to report.
    Config other{.path = file};
    std::ignore = read_config_file(other);
    if (!other.escalation.approver.empty())
      config.escalation.replaced_approvers.push_back(other.escalation.approver);
  }
}

}  // namespace

Result<Config> load_config(const std::optional<std::string>& path) {
  if (path && path->empty()) return fail(codes::usage, "the config path is empty");
  const std::optional<std::string> named = path ? path : base::variable("CORDON_CONFIG");
  Config config{.path = named ? CORDON_TRY(base::anchor_path(*named)) : usual_config_path(),
                .presets = config::shipped_presets()};
  const std::optional<std::string> named_state = base::variable("CORDON_STATE_DIR");
  config.state_directory =
      named_state ? CORDON_TRY(base::anchor_path(*named_state)) : usual_state_directory();
  config.escalation.state_directory = config.state_directory;
  config.cache_home = policy::usual_cache_home();

  if (named || base::exists(config.path)) CORDON_TRY(read_config_file(config));
  if (named) note_other_approvers(config);
  if (!config.defaults.mode) config.defaults.mode = Mode::workspace_write;
  if (!config.defaults.approval) config.defaults.approval = ApprovalPolicy::ask;
  return config;
}

Policy Config::policy(std::string workspace) const {
  Policy base{.workspace = std::move(workspace), .programs = own_programs(), .cache_home = cache_home};
  if (!base::conventions.shares_temp) base.temp = TempArea::private_directory;
  base.guards.secret_names = tools.shell.secrets;
  if (!state_directory.empty()) base.trusted.push_back(state_directory);
  base.history = history;
  if (history.directory.empty() && !state_directory.empty())
    base.history.directory = base::child_of(state_directory, "undo");
  // Other runs may keep their sessions in the usual place.
  if (const std::string usual = usual_state_directory(); usual != state_directory && base::exists(usual)) {
    base.trusted.push_back(usual);
  }
  // Its folder covers the usual file while that is absent.
  if (const std::string usual = usual_config_path(); !usual.empty())
    base.trusted.push_back(base::parent_of(usual));
  base::append(base.trusted, standing_config_files());
  if (!base::contains(base.trusted, path) && base::exists(path)) base.trusted.push_back(path);
  if (!escalation.approver.empty()) base.trusted.push_back(escalation.approver);
  base::append(base.trusted, escalation.replaced_approvers);
  base.guards.credential_definitions = credentials;
  for (const Credential& credential : credentials) guard_program(credential, base);
  return overlaid(std::move(base), defaults);
}

}  // namespace cordon

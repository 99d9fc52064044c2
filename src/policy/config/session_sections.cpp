#include "policy/config/sections.hpp"

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/config/other_home.hpp"
#include "policy/host_pattern.hpp"

namespace cordon {
namespace {

using config::TomlTable;

/// PATH often names directories that commands can write, such as a workspace's `.venv/bin`.
Result<std::string> system_program(std::string_view name) {
  std::vector<std::string> directories = base::system_program_directories();
  for (const std::string& directory : directories) {
    if (std::string path = base::child_of(directory, name); base::is_executable_file(path)) return path;
  }
  const std::string last = directories.back();
  directories.pop_back();
  return fail(codes::usage,
              base::concat("the approver ", base::quote(name), " is not in ", base::join(directories, ", "),
                           " or ", last, ", and PATH is not searched; give its path"));
}

Result<std::string> configured_approver(std::string_view text) {
  return base::has_separator(text) ? config::absolute_path(text) : system_program(text);
}

Result<std::string> host_pattern(std::string_view text) {
  return policy::to_string(CORDON_TRY(policy::parse_host_pattern(text)));
}

RejectRule read_rule(const TomlTable& table) {
  RejectRule rule{.command = table.string("command"),
                  .mode = table.word("mode", parse_mode),
                  .path = table.path("path"),
                  .host = table.word("host", host_pattern),
                  .reason = table.string("reason").value_or("")};
  if (!table.has("command") && !table.has("mode") && !table.has("path") && !table.has("host")) {
    table.reject("command", "a rule needs at least one of `command`, `mode`, `path` and `host`");
  }
  return rule;
}

}  // namespace

void config::read_sessions(const TomlTable& root, Config& config) {
  const TomlTable sessions = root.table("sessions");
  sessions.read_timeout("idle_timeout", config.idle_timeout);
  config.session_store = sessions.choice<SessionStore>("store", {"jsonl", "sqlite"});

  const TomlTable table = root.table("escalation");
  EscalationSettings& settings = config.escalation;
  settings.approver = table.word("approver", configured_approver).value_or("");
  table.read_timeout("approver_timeout", settings.approver_timeout);
  table.read_timeout("prompt_timeout", settings.prompt_timeout);
  settings.offer_retry = table.boolean("offer_retry").value_or(settings.offer_retry);
  settings.answered_by = table.word("answered_by", parse_answered_by).value_or(settings.answered_by);
  for (const TomlTable& rule : table.tables("reject")) {
    settings.reject.push_back(read_rule(rule));
    if (const std::string path = rule.string("path").value_or(""); starts_at_home(path))
      config.written_with_home.push_back({std::to_string(settings.reject.size() - 1), "reject", path});
  }
}

Result<> EscalationSettings::use_approver(const std::string& program) {
  if (program.empty()) return fail(codes::usage, "the approver's path is empty");
  std::string path =
      CORDON_TRY(base::has_separator(program) ? base::anchor_path(program) : system_program(program));
  if (!approver.empty()) replaced_approvers.push_back(approver);
  approver = std::move(path);
  return {};
}

}  // namespace cordon

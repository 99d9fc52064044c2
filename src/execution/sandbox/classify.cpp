#include "cordon/classify.hpp"

#include "base/files.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/sandbox/verdict.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon {
namespace {

using Strings = std::vector<std::string>;

std::optional<std::string> first_match(std::string_view text, const Strings& signatures,
                                       const Strings& excluded_lines) {
  for (std::string_view line : base::split(text, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    const std::string lower = base::ascii_lower(line);
    const auto is_line = [&](const std::string& excluded) { return base::ascii_lower(excluded) == lower; };
    const auto is_in_line = [&](const std::string& signature) {
      return !base::trimmed(signature, " \t").empty() && lower.contains(base::ascii_lower(signature));
    };
    if (std::ranges::none_of(excluded_lines, is_line) && std::ranges::any_of(signatures, is_in_line))
      return std::string(line);
  }
  return std::nullopt;
}

}  // namespace

ConfinedArgv sandbox::dialect_of(protocol::Backend backend, const ProviderSettings& settings) {
  const std::string read_only = "read-only file system";
  const std::string denied = "permission denied";
  if (backend == protocol::Backend::custom) {
    return {.denial_signatures = {read_only, denied},
            .runner_failure_rules = {{.fatal_signatures = settings.runner_failure_signatures}}};
  }
  if (backend == protocol::Backend::windows_acl) {
    // As cmd, PowerShell (whose error category is not translated), C libraries and Node put it.
    return {.denial_signatures = {"access is denied", "access to the path", "unauthorizedaccessexception",
                                  "permissiondenied", denied, "operation not permitted"},
            .runner_failure_rules = {{{protocol::exit_refused}, {std::string(protocol::failure_prefix)}}}};
  }
  // Seatbelt refuses with EPERM. When sandbox-exec fails, the launcher repeats its words in a line of its
  // own, so a line straight from sandbox-exec comes from one that the command ran.
  const std::string refusal = backend == protocol::Backend::seatbelt ? "operation not permitted" : denied;
  return {.denial_signatures = {protocol::uses_mounts(backend) ? read_only : refusal},
          .runner_failure_rules = {{{protocol::exit_refused}, {std::string(protocol::failure_prefix)}}}};
}

Classification classify_run(const ConfinedArgv& confined, std::optional<int> exit_code,
                            std::string_view standard_error) {
  if (!exit_code || *exit_code == 0) return {};
  for (const RunnerFailureRule& rule : confined.runner_failure_rules) {
    if (!rule.allowed_exit_codes.empty() && !base::contains(rule.allowed_exit_codes, *exit_code)) continue;
    if (std::optional<std::string> line =
            first_match(standard_error, rule.fatal_signatures, rule.informational_lines)) {
      return {RunKind::runner_failed, *std::move(line)};
    }
  }
  if (std::optional<std::string> line = first_match(standard_error, confined.denial_signatures, {})) {
    return {RunKind::denied, *std::move(line)};
  }
  return {};
}

Error classify_spawn_failure(const std::string& runner, const std::string& directory, int error_number) {
  if (!directory.empty() && !base::can_enter_directory(directory)) {
    return fail(codes::spawn_failed, base::concat("the working directory ", base::quote(directory),
                                                  " does not exist or cannot be entered"))
        .error();
  }
  const bool runner_is_at_fault = error_number == ENOENT || error_number == EACCES || error_number == ENOEXEC;
  return fail(runner_is_at_fault ? codes::sandbox_unavailable : codes::spawn_failed,
              base::concat("cannot start ", base::quote(runner), ": ", base::describe_errno(error_number)))
      .error();
}

}  // namespace cordon

#include "base/environment.hpp"
#include "base/overlays.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/files.hpp"
#include "execution/caches/layers.hpp"
#include "policy/this_machine.hpp"
#include "policy/tool_caches.hpp"

namespace cordon {
namespace {

/// Asks the policy rather than repeating its rules on what a grant lifts. Empty if none of them does.
Widening first_that_works(const ConfinedPolicy& refusing,
                          PathVerdict (ConfinedPolicy::*may)(std::string_view) const, const std::string& path,
                          std::initializer_list<Widening> candidates) {
  for (const Widening& candidate : candidates) {
    const Result<ConfinedPolicy> granted = ConfinedPolicy::from(widen(refusing.policy(), candidate));
    if (granted && ((*granted).*may)(path).allowed) return candidate;
  }
  return {};
}

}  // namespace

Result<FileFence> FileFence::from(const Policy& policy) {
  CORDON_TRY(policy::check_is_for_this_machine(policy));
  FileFence fence;
  fence.is_dry_run_ = policy.dry_run;
  fence.facts_ = {.mode = policy.mode, .workspace = policy.workspace, .backend = "none"};
  if (policy.mode != Mode::danger_full_access) {
    fence.confined_ = CORDON_TRY(ConfinedPolicy::from(policy));
    fence.facts_.workspace = fence.confined_->policy().workspace;
    fence.facts_.network = policy.guards.network;
    fence.facts_.backend = "file-fence";
    fence.facts_.enforcement = Enforcement::full;
  }
  return fence;
}

Result<std::string> FileFence::locate(std::string_view path) const {
  if (path.empty()) return fail(codes::usage, "the file path is empty");
  const std::string given = CORDON_TRY(base::expand_home(path));
  if (base::name_of(given).empty())
    return fail(codes::fs_not_regular, base::quote(path) + " names a directory");
  base::ResolvedPath resolved = CORDON_TRY(
      base::resolve_path(base::is_absolute(given) ? given : base::child_of(facts_.workspace, given)));
  if (!pinned_.empty() && resolved.path != pinned_)
    return fail(codes::fs_changed, base::quote(pinned_) + " has become a link; nothing was done to it");
  return std::move(resolved.path);
}

std::unexpected<Error> FileFence::refuse(std::string_view operation, const std::string& path,
                                         const PathRule& by) {
  facts_.denied = true;
  facts_.denials.push_back({.operation = std::string(operation), .path = path, .rule = by.rule});
  return fail(codes::fs_sandbox_denied,
              base::concat("cannot ", operation, " ", base::quote(path), ": refused by the rule '", by.rule,
                           "'", by.path.empty() ? "" : " on " + base::quote(by.path)));
}

Result<std::string> FileFence::admit_read(std::string_view path) {
  std::string target = CORDON_TRY(locate(path));
  if (!confined_) return target;
  const PathVerdict verdict = confined_->may_read(target);
  if (verdict.allowed) return target;
  facts_.suggested = first_that_works(*confined_, &ConfinedPolicy::may_read, target,
                                      {{.read = {target}}, {.read = {verdict.by.path}}});
  return refuse("read", target, verdict.by);
}

Result<std::string> FileFence::admit_write(std::string_view path) {
  if (is_dry_run_)
    return fail(codes::sandbox_unavailable, "a dry run is only for commands, so the file was not written");
  std::string target = CORDON_TRY(locate(path));
  if (!confined_) return target;

  std::vector<std::string> changed{target};
  while (!base::is_root(changed.back()) && !base::exists(base::parent_of(changed.back())))
    changed.push_back(base::parent_of(changed.back()));
  // The outermost refusal comes first, since a grant of it covers the rest.
  std::ranges::reverse(changed);
  for (const std::string& step : changed) {
    const PathVerdict verdict = confined_->may_write(step);
    if (verdict.allowed) continue;
    facts_.suggested = first_that_works(*confined_, &ConfinedPolicy::may_write, target,
                                        {{.write = {step}}, {.write = {verdict.by.path}}});
    if (policy::overlay_over(*confined_, target)) {
      facts_.notes.emplace_back(
          "where commands see this path through an overlay, a command can change their copy without a grant; "
          "the file tools would change the host's");
    }
    return refuse(step == target ? "write" : "mkdir", step, verdict.by);
  }
  return target;
}

Result<std::string> FileFence::source_of(const std::string& path) const {
  const std::optional<protocol::Overlay> overlay =
      confined_ ? policy::overlay_over(*confined_, path) : std::nullopt;
  if (overlay && overlay->layer != policy::temp_overlay(*confined_).layer) caches::catch_up(*overlay);
  std::optional<std::string> source = overlay ? base::source_in_overlay(overlay->layer, path) : path;
  if (!source) return fail(codes::fs_not_found, base::quote(path) + " does not exist");
  return *std::move(source);
}

bool FileFence::may_write(std::string_view path) const {
  return !confined_ || confined_->may_write(path).allowed;
}

}  // namespace cordon

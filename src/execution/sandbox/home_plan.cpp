#include "execution/sandbox/home_plan.hpp"

#include <algorithm>
#include <cstdio>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "policy/credentials.hpp"
#include "policy/private_home.hpp"

namespace cordon::sandbox {
namespace {

std::string link_free(const std::string& path) {
  return base::resolve_path(path).value_or(base::ResolvedPath()).path;
}

void show_in_home(const std::string& path, protocol::HomeRules& home) {
  if (home.holds(path) && !base::is_within_any(path, home.shown)) home.shown.push_back(path);
}

/// Named by its text, so that it never changes under a command. Empty if it cannot be had.
std::string stored_copy(const std::string& text, const ConfinedPolicy& confined, protocol::Plan& plan) {
  const std::string beside = policy::authorities_directory();
  if (beside.empty()) return "";
  const std::string directory = base::child_of(base::parent_of(beside), "settings");
  std::string path = base::child_of(directory, base::stable_digest(text));
  if (base::is_within_any(path, plan.files.hide) || confined.may_write(path).allowed) return "";
  if (policy::read_settings(path) != text) {
    const std::string fresh = base::child_of(directory, base::random_name());
    if (!base::make_directories(directory, 0700) || !base::create_file(fresh, text) ||
        std::rename(fresh.c_str(), path.c_str()) != 0)
      return "";
  }
  show_in_home(path, plan.files.home);
  return path;
}

/// Without the file, npm would quietly use the public registry.
void plan_npm_settings(const ConfinedPolicy& confined, protocol::Plan& plan) {
  const std::string file = link_free(policy::npm_user_config());
  if (file.empty() || confined.may_read(file).allowed) return;
  const std::string text = policy::npm_registry_settings(policy::read_settings(file).value_or(""));
  const std::string copy = text.empty() ? "" : stored_copy(text, confined, plan);
  if (copy.empty()) return;
  const bool has_mount = plan.files.home.has_copy_of(file);
  base::append(has_mount ? plan.environment.without_mounts : plan.environment.changes,
               {"NPM_CONFIG_USERCONFIG=" + copy, "npm_config_userconfig=" + copy});
}

/// git does not run if it cannot read its config, and Landlock would lose a file that the host replaces.
void plan_git_settings(const ConfinedPolicy& confined, protocol::Plan& plan) {
  std::vector<std::string> files{
      base::child_of(base::xdg_directory("XDG_CONFIG_HOME", ".config").value_or("/"), "git/config"),
      base::child_of(base::home_directory().value_or("/"), ".gitconfig")};
  if (const std::optional<std::string> named = base::variable("GIT_CONFIG_GLOBAL")) files = {*named};
  const std::vector<protocol::FileCopy>& copies = plan.files.home.copies;
  std::string text;
  for (const std::string& file : files) {
    const base::ResolvedPath found = base::resolve_path(file).value_or(base::ResolvedPath());
    const auto copy = std::ranges::find(copies, found.path, &protocol::FileCopy::path);
    if (copy != copies.end()) {
      text += policy::with_anchored_includes(copy->contents, base::parent_of(file));
    } else if (found.kind != base::FileKind::absent && confined.may_read(found.path).allowed) {
      return;
    }
  }
  if (const std::string copy = stored_copy(text, confined, plan); !copy.empty())
    plan.environment.without_mounts.push_back("GIT_CONFIG_GLOBAL=" + copy);
}

}  // namespace

void plan_private_home(const ConfinedPolicy& confined, protocol::Plan& plan) {
  if (confined.private_home() == nullptr) return;
  protocol::HomeRules& home = plan.files.home = confined.private_home()->rules;
  home.is_exposed = !confined.private_home()->exposed.empty();
  // A root around the home directory does not reach into it, so those within it count by themselves.
  std::vector<std::string> inner;
  for (const PathRule& root : confined.writable_roots()) {
    if (home.holds(root.path)) inner.push_back(root.path);
  }
  inner = base::outermost(std::move(inner));
  if (base::is_within_any(home.path, plan.files.write)) {
    base::append(plan.files.write, inner);
    for (const auto& [path, rule] : confined.writable_roots()) {
      if (rule == rules::grant && base::contains(inner, path)) plan.files.create.push_back(path);
    }
  }
  // bubblewrap starts the one inside, and the other serves as ssh's tunnel and in agents' hooks.
  show_in_home(link_free(plan.host.launcher), home);
  show_in_home(link_free(base::child_of(base::parent_of(plan.host.launcher), "cordon")), home);
  // The rest need no mount of their own.
  const base::PathSet shown(home.shown);
  const base::PathSet roots(inner);
  std::erase_if(plan.files.hide, [&](const std::string& path) {
    return home.holds(path) && !shown.covers(path) && !shown.has_any_within(path) && !roots.covers(path);
  });
  const base::PathSet hidden(plan.files.hide);
  std::erase_if(home.shown, [&](const std::string& path) { return hidden.covers(path); });
}

void plan_copies_of_settings(const ConfinedPolicy& confined, protocol::Plan& plan) {
  if (!plan.files.hides_any()) return;
  plan_npm_settings(confined, plan);
  if (!plan.files.home.path.empty() && base::contains(plan.backends, protocol::Backend::landlock))
    plan_git_settings(confined, plan);
}

}  // namespace cordon::sandbox

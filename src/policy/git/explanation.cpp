#include "policy/git/explanation.hpp"

#include "base/text.hpp"

namespace cordon::policy::git {

std::string_view describe(Role role) {
  switch (role) {
    case Role::hooks:
      return "git runs hooks from there later, outside the sandbox";
    case Role::config:
      return "git obeys that config later, outside the sandbox";
    case Role::pointer:
      return "git follows it to its hooks and config later, outside the sandbox";
    case Role::project_file:
      return "cordon reads the project's policy for later commands from there";
    case Role::other_system:
      return "Mercurial or jj obeys it later, outside the sandbox";
    case Role::other_work_tree:
      return "it is another worktree of the repository";
    case Role::unreadable:
      break;
  }
  return "it cannot be read, and may hold git's hooks or config";
}

std::string describe(const Opening& opening) {
  const std::string closed =
      base::concat("the repository ", base::quote(opening.directory), " stays closed: ");
  switch (opening.reason) {
    case Opening::Reason::linked_work_tree:
      return "the workspace is a work tree of this repository";
    case Opening::Reason::tracked_subdirectory:
      return "this repository tracks files in the workspace";
    case Opening::Reason::untracked_subdirectory:
      return closed + "it tracks no file in the workspace";
    case Opening::Reason::holds_home:
      return closed + "it is at or above the home directory";
    case Opening::Reason::unproven_pointer:
      return base::concat(closed, "nothing in it confirms that ", base::quote(opening.work_tree),
                          " is its work tree, and a command could have written the pointer");
    case Opening::Reason::hidden:
      return closed + "the hide guard covers it";
    case Opening::Reason::not_needed:
      break;
  }
  return "";
}

std::string describe_lifting(const std::string& path, Role role) {
  return base::concat("the grant of ", base::quote(path), " lifts its protection, although ", describe(role));
}

std::optional<Role> role_if_granted(const std::string& path, const Policy& policy) {
  if (base::contains(policy.project_files, path)) return Role::project_file;
  if (policy.guards.protect_git == Demand::off) return std::nullopt;
  const Result<Layout> layout = find_layout(policy.workspace, {policy.workspace, path}, {path});
  if (!layout || !layout->control_paths.contains(path)) return std::nullopt;
  return layout->control_paths.at(path);
}

}  // namespace cordon::policy::git

#include "execution/undo/posix/project.hpp"

#include <fcntl.h>

#include <cstdio>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/undo/posix/numbering.hpp"
#include "execution/undo/posix/stored_step.hpp"

namespace cordon::undo {
namespace {

constexpr std::string_view folder_prefix = "project-";

/// For one that has been deleted, which may be the very thing to undo.
std::string folder_last_at(const std::string& store, const std::string& top) {
  std::pair<std::int64_t, std::string> newest;
  for (const std::string& name : base::list_directory(store)) {
    const std::string folder = base::child_of(store, name);
    if (!is_project_folder(name)) continue;
    const Result<StoredStep> step = StoredStep::read(folder, Countdown(folder).next());
    if (step && step->summary.origin.project.top == top)
      newest = std::max(newest, {step->summary.began, folder});
  }
  return newest.second;
}

}  // namespace

bool is_project_folder(std::string_view name) {
  return name.starts_with(folder_prefix);
}

Project Project::at(std::string top) {
  const FileState found = journal::look_at(AT_FDCWD, top).value_or(FileState{});
  if (!found.is_directory() || found.born == 0) return {std::move(top)};
  return {std::move(top), found.inode, found.born};
}

Project Project::of_workspace(const std::string& workspace) {
  // A repository of dotfiles does not make one project of all that is in the home.
  const std::string home = base::variable("HOME").value_or("");
  for (std::string above = workspace; !base::is_root(above) && above != home;
       above = base::parent_of(above)) {
    if (base::exists(base::child_of(above, ".git"))) return at(above);
  }
  return at(workspace);
}

Project Project::with_steps(const std::string& store, const std::string& directory) {
  Project own = of_workspace(directory);
  if (base::is_directory(own.folder(store))) return own;
  const bool is_in_repository = base::exists(base::child_of(own.top, ".git"));
  for (std::string above = directory; !base::is_root(above); above = base::parent_of(above)) {
    Project other = at(above);
    // A repository that is newer than them may have been made by one of those steps.
    if (base::is_directory(other.folder(store)) && (!is_in_repository || above != base::variable("HOME")))
      return other;
  }
  return own;
}

std::string Project::folder(const std::string& store) const {
  // A device's number can change at a restart, and the other two tell directories apart without it.
  const auto folder_for = [&](const std::string& key) {
    return base::child_of(store, base::concat(folder_prefix, base::stable_digest(key)));
  };
  std::string by_path = folder_for(top);
  if (born == 0) {
    const std::string last =
        base::is_directory(top) || base::is_directory(by_path) ? "" : folder_last_at(store, top);
    return last.empty() ? by_path : last;
  }
  std::string own = folder_for(base::concat(std::to_string(inode), " ", std::to_string(born)));
  // Its steps were filed while it was away.
  if (!base::is_directory(own) && base::is_directory(by_path) &&
      std::rename(by_path.c_str(), own.c_str()) != 0)
    return by_path;
  return own;
}

}  // namespace cordon::undo

// Git may bring a protected file to a version that the command did not write. It removes the file and writes
// a new one, so the launcher holds both calls back until the bytes are known.
#include <algorithm>
#include <array>

#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/sandbox/git/review.hpp"

namespace cordon::sandbox {
namespace {

bool is_checking_out(const std::vector<std::string>& words) {
  constexpr std::array verbs{"bisect",          "checkout", "cherry-pick", "merge",   "pull",
                             "read-tree",       "rebase",   "reset",       "restore", "revert",
                             "sparse-checkout", "stash",    "switch"};
  return !words.empty() && base::name_of(words[0]) == "git" &&
         std::ranges::any_of(words, [&](const std::string& word) { return base::contains(verbs, word); });
}

}  // namespace

bool is_held_write(const protocol::Question& question) {
  return question.operation == protocol::Operation::install && question.refusal.operation != "rename";
}

std::optional<CheckedOutFile> GitReview::as_checked_out(const std::string& path) const {
  using policy::git::Role;
  const auto [repository, work_tree] = policy::git::innermost_work_tree(layout_, path);
  if (repository == nullptr || path == work_tree || base::contains(base::split(path, '/'), ".git") ||
      (base::is_within(path, repository->directory) && !base::is_within(work_tree, repository->directory)))
    return std::nullopt;
  // An older policy for cordon itself may be a wider one, so its files are left out.
  const auto may_follow_git = [&](const std::string& guarded) {
    const auto control = layout_.control_paths.find(guarded);
    if (control != layout_.control_paths.end())
      return control->second == Role::hooks || control->second == Role::config;
    return base::contains(confined_.policy().guards.protect, guarded) && !confined_.policy().require_full;
  };
  const std::vector<std::string> guards = guards_touching(path);
  if (guards.empty() || !std::ranges::all_of(guards, may_follow_git)) return std::nullopt;
  return CheckedOutFile{repository->directory, work_tree, path};
}

std::optional<protocol::Answer> GitReview::review_checkout(const Question& question) const {
  const auto& [operation, path] = std::tie(question.refusal.operation, question.refusal.path);
  if (!is_checking_out(question.arguments) || confined_.may_write(path).allowed || !as_checked_out(path))
    return std::nullopt;
  // Nothing obeys an empty directory.
  if (operation == "mkdir" || question.operation == protocol::Operation::rmdir)
    return Answer{.allowed = true};
  if (operation == "create" || (operation == "unlink" && base::is_regular_file(path)))
    return Answer{.is_held = true};
  return std::nullopt;
}

bool GitReview::is_harmless(const Question& held, const std::stop_token& stop) {
  const std::string& path = held.refusal.path;
  const FileVersion before = base::exists(path) ? held.replaced : FileVersion();
  const FileVersion after = held.refusal.operation == "unlink" ? FileVersion() : held.contents;
  checked_out_.note(path);
  if (is_from_lfs(held))
    return is_lfs_hook(base::name_of(path), held.contents) &&
           (!before || is_lfs_hook(base::name_of(path), *before));

  const std::optional<CheckedOutFile> file = as_checked_out(path);
  return file && may_check_out(confined_, record_, *file, before, after, remote_tips_, stop);
}

}  // namespace cordon::sandbox

#include "execution/undo/linux/losses.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "base/path.hpp"
#include "base/text.hpp"
#include "policy/git/index.hpp"
#include "policy/git/repository.hpp"

namespace cordon::undo {
namespace {

namespace git = policy::git;

/// Tools rewrite these all day, and can make them again.
constexpr std::string_view output_folders[] = {
    "/node_modules/", "/build/", "/target/",  "/dist/",          "/obj/",         "/__pycache__/", "/.cache/",
    "/.venv/",        "/.next/", "/.gradle/", "/.pytest_cache/", "/.mypy_cache/", "/.ruff_cache/", "/.tox/"};
constexpr std::string_view output_endings[] = {".o",   ".a",     ".so",  ".d",
                                               ".pyc", ".class", ".log", ".tsbuildinfo"};

bool is_tool_output(std::string_view path) {
  return std::ranges::any_of(output_folders, [&](std::string_view name) { return path.contains(name); }) ||
         std::ranges::any_of(output_endings, [&](std::string_view end) { return path.ends_with(end); });
}

std::optional<git::Repository> repository_around(std::string directory) {
  for (;; directory = base::parent_of(directory)) {
    std::optional<git::Repository> found = git::repository_of_work_tree(directory);
    if (found || base::is_root(directory)) return found;
  }
}

/// Drops the files that the index lists with the very size and time that they had.
void drop_staged(std::map<std::string, const Entry*>& files, int index_file, std::size_t hash_size) {
  constexpr std::size_t few_files = 32;
  const git::Index index{
      [&](std::uint64_t offset, std::size_t length) {
        std::string piece(length, '\0');
        piece.resize(std::max<ssize_t>(pread(index_file, piece.data(), length, offset), 0));
        return piece;
      },
      hash_size};
  std::vector<git::IndexEntry> listed;
  if (files.size() > few_files) {
    listed = git::first_entries(index, SIZE_MAX);
  } else {
    for (const auto& [name, entry] : files) listed.push_back(git::entry_from(index, name));
  }
  for (const git::IndexEntry& staged : listed) {
    const auto file = files.find(staged.name);
    if (file != files.end() && staged.size == static_cast<std::uint32_t>(file->second->before.size) &&
        staged.modified == file->second->before.modified)
      files.erase(file);
  }
}

}  // namespace

std::string first_loss(const StoredStep& step, const std::vector<Entry>& entries) {
  const std::string& workspace = step.header.workspace;
  std::vector<const Entry*> gone;
  for (const Entry& entry : entries) {
    if (!entry.has_copy && !entry.has_link) continue;
    if (entry.was.ends_with("/.git/HEAD") && !entry.after.exists()) return base::parent_of(entry.was);
    const std::string_view inside =
        std::string_view(entry.was).substr(base::is_within(entry.was, workspace) ? workspace.size() : 0);
    if (entry.before.size > 0 && !entry.was.contains("/.git/") && !is_tool_output(inside))
      gone.push_back(&entry);
  }
  if (gone.empty()) return "";
  const std::optional<git::Repository> repository = repository_around(workspace);
  if (!repository || repository->directory.empty()) return gone[0]->was;

  std::map<std::string, const Entry*> files;
  for (const Entry* const entry : gone) {
    if (!base::is_within(entry->was, repository->work_tree)) return entry->was;
    files.emplace(entry->was.substr(base::child_of(repository->work_tree, "x").size() - 1), entry);
  }
  // The step may have replaced the index too.
  std::string index = base::child_of(repository->directory, "index");
  if (const auto old = std::ranges::find(entries, index, &Entry::was); old != entries.end())
    index = step.contents_of(*old);
  const Descriptor index_file = journal::open_to_read(AT_FDCWD, index);
  for (const std::size_t hash_size : {20, 32}) drop_staged(files, index_file.get(), hash_size);
  return files.empty() ? "" : files.begin()->second->was;
}

}  // namespace cordon::undo

#include "execution/undo/posix/file_kinds.hpp"

#include <unistd.h>

#include "base/path.hpp"
#include "execution/undo/summary.hpp"
#include "policy/git/numbers.hpp"

namespace cordon::undo {
namespace {

constexpr std::string_view output_folders[] = {
    "/node_modules/", "/__pycache__/",   "/.cache/",      "/.venv/",       "/.next/",
    "/.gradle/",      "/.pytest_cache/", "/.mypy_cache/", "/.ruff_cache/", "/.tox/"};
constexpr std::string_view output_endings[] = {".o", ".pyc", ".class", ".tsbuildinfo"};
/// People name their own directories so too. They count only at the top of the project, or beside a manifest.
constexpr std::string_view likely_output_folders[] = {"/build/", "/target/", "/dist/", "/obj/"};
constexpr std::string_view manifests[] = {"package.json",     "Cargo.toml",     "CMakeLists.txt",
                                          "Makefile",         "pom.xml",        "build.gradle",
                                          "build.gradle.kts", "pyproject.toml", "setup.py"};

}  // namespace

bool ToolOutput::has(std::string_view path) {
  const std::size_t start = base::is_within(path, top_) ? top_.size() : 0;
  const auto is_beside_manifest = [&](std::string_view name) {
    const std::size_t end = path.find(name, start);
    if (end == std::string_view::npos || end == top_.size()) return end == start;
    const auto [known, is_new] = is_package_.try_emplace(std::string(path.substr(0, end)));
    for (const std::string_view manifest : manifests)
      known->second |= is_new && base::is_regular_file(base::concat(known->first, "/", manifest));
    return known->second;
  };
  return std::ranges::any_of(output_folders,
                             [&](std::string_view name) { return path.substr(start).contains(name); }) ||
         std::ranges::any_of(output_endings, [&](std::string_view end) { return path.ends_with(end); }) ||
         std::ranges::any_of(likely_output_folders, is_beside_manifest);
}

std::string_view git_objects_above(std::string_view path) {
  constexpr std::string_view folder = "/objects/";
  const std::size_t start = path.rfind(folder);
  if (start == std::string_view::npos) return {};
  const std::string_view objects = path.substr(0, start + folder.size() - 1);
  const std::string_view name = path.substr(start + folder.size());
  const bool is_loose = (name.size() == 2 || (name.size() > 3 && name[2] == '/')) &&
                        name.find_first_not_of("0123456789abcdef/") == std::string_view::npos;
  if (!is_loose && name != "pack" && !name.starts_with("pack/pack-") && !name.contains("tmp_")) return {};
  const bool is_in_repository =
      is_in_git(objects) || base::is_regular_file(base::concat(path.substr(0, start), "/HEAD"));
  return is_in_repository ? objects : std::string_view();
}

bool is_git_scratch(std::string_view path) {
  constexpr std::string_view names[] = {"FETCH_HEAD", "ORIG_HEAD", "COMMIT_EDITMSG", "AUTO_MERGE"};
  if (!is_in_git(path)) return false;
  // The stash is nothing but its log.
  return base::contains(names, base::name_of(path)) ||
         (path.substr(path.find("/.git/")).contains("/logs/") && !path.ends_with("/refs/stash") &&
          (path.ends_with("/logs/HEAD") || path.contains("/logs/refs/")));
}

bool is_git_config(std::string_view path) {
  return is_in_git(path) && !path.contains("/refs/") &&
         (path.ends_with("/config") || path.ends_with("/config.worktree"));
}

bool is_git_index(std::string_view path) {
  return is_in_git(path) && path.ends_with("/index");
}

policy::git::Index index_in(const base::Descriptor& file) {
  return policy::git::index_from([from = file.get()](std::uint64_t offset, std::size_t length) {
    std::string piece(length, '\0');
    piece.resize(std::max<ssize_t>(pread(from, piece.data(), length, static_cast<off_t>(offset)), 0));
    return piece;
  });
}

std::optional<GitIndex> GitIndex::read(const std::string& file) {
  constexpr std::size_t count_at = 8;
  const std::string bytes = read_contents(file, std::size_t{1} << 30);
  if (bytes.size() < count_at + 4 || !bytes.starts_with("DIRC")) return std::nullopt;
  const std::size_t count = policy::git::big_endian(bytes, count_at);
  const auto piece = [&](std::uint64_t offset, std::size_t length) {
    return bytes.substr(std::min<std::uint64_t>(offset, bytes.size()), length);
  };
  for (const std::size_t hash_size : {20, 32}) {
    GitIndex index{hash_size, policy::git::first_entries({piece, hash_size}, count)};
    if (index.entries.size() == count) return index;
  }
  return std::nullopt;
}

bool GitIndex::stages_the_same_as(const GitIndex& other) const {
  const auto staged = [](const policy::git::IndexEntry& entry) {
    return std::tie(entry.name, entry.mode, entry.object, entry.flags);
  };
  return std::ranges::equal(entries, other.entries, {}, staged, staged);
}

std::string database_of(const std::string& path) {
  for (const std::string_view ending : database_endings) {
    if (path.ends_with(ending)) return path.substr(0, path.size() - ending.size());
  }
  return path;
}

bool is_database(const std::string& file, std::uint64_t size) {
  constexpr std::uint64_t smallest_page = 512;
  constexpr std::string_view mark = "SQLite format 3";
  return size > 0 && size % smallest_page == 0 && read_contents(file, mark.size()) == mark;
}

}  // namespace cordon::undo

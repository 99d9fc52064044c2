#include "execution/undo/posix/merging.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "execution/undo/posix/file_kinds.hpp"
#include "execution/undo/posix/neighbouring_edits.hpp"

namespace cordon::undo {
namespace {

constexpr std::size_t max_merged_bytes = 64 << 20;

/// Each key with its values.
using Table = std::map<std::string, std::vector<std::string>>;

std::unexpected<Error> overlap(std::string_view where) {
  return fail(codes::undo_conflict, base::concat("has changed since", where));
}

/// The keys that are to get the older values, with those. Absent if one has been changed both ways.
std::optional<Table> keys_to_take_back(Table base, Table edited, Table older) {
  for (const auto& [key, values] : base) older.try_emplace(key);
  Table changed;
  for (auto& [key, values] : older) {
    if (values == base[key] || values == edited[key]) continue;
    if (edited[key] != base[key]) return std::nullopt;
    changed.emplace(key, std::move(values));
  }
  return changed;
}

/// The values are as `git update-index --index-info` takes them.
Table staged_in(const GitIndex& index) {
  Table staged;
  for (const policy::git::IndexEntry& entry : index.entries) {
    staged[entry.name].push_back(base::concat(base::in_digits(entry.mode, 8), " ",
                                              base::hexadecimal(entry.object), " ",
                                              std::to_string(entry.flags >> 12 & 3)));
  }
  return staged;
}

Result<std::string> merge_index(ScratchGit& git, const LaterEdit& edit, const std::string& older_file) {
  const std::optional<GitIndex> base = GitIndex::read(edit.base);
  const std::optional<GitIndex> edited = GitIndex::read(edit.edited);
  const std::optional<GitIndex> older = older_file.empty() ? GitIndex{} : GitIndex::read(older_file);
  if (!base || !edited || !older) return overlap("");
  if (base->stages_the_same_as(*edited)) return older_file;
  const std::optional<Table> changed =
      keys_to_take_back(staged_in(*base), staged_in(*edited), staged_in(*older));
  if (!changed) return overlap(", and stages another version of the same file");
  std::string merged = CORDON_TRY(git.copy_of(edit.edited));
  const std::size_t hash_size = std::max({base->hash_size, edited->hash_size, older->hash_size});
  std::string input;
  for (const auto& [name, entries] : *changed) {
    input += base::concat("0 ", std::string(2 * hash_size, '0'), "\t", name) + '\0';
    for (const std::string& entry : entries) input += base::concat(entry, "\t", name) + '\0';
  }
  CORDON_TRY(git.output_of(
      {{"update-index", "-z", "--index-info"}, input, hash_size, {"GIT_INDEX_FILE=" + merged}}));
  return merged;
}

Result<Table> keys_in(ScratchGit& git, const std::string& file) {
  const std::string listed =
      CORDON_TRY(git.output_of({{"config", "--file", CORDON_TRY(git.copy_of(file)), "--list", "-z"}}));
  Table keys;
  for (const std::string_view entry : base::split(listed, '\0')) {
    const std::size_t end = entry.find('\n');
    keys[std::string(entry.substr(0, end))].emplace_back(
        end == std::string_view::npos ? "true" : entry.substr(end + 1));
  }
  return keys;
}

Result<std::string> merge_config(ScratchGit& git, const LaterEdit& edit, const std::string& older) {
  Table edited = CORDON_TRY(keys_in(git, edit.edited));
  const std::optional<Table> changed =
      keys_to_take_back(CORDON_TRY(keys_in(git, edit.base)), edited, CORDON_TRY(keys_in(git, older)));
  if (!changed) return overlap(", in the same key");
  std::string merged = CORDON_TRY(git.copy_of(edit.edited));
  for (const auto& [key, values] : *changed) {
    if (edited.contains(key))
      CORDON_TRY(git.output_of({{"config", "--file", merged, "--unset-all", "--", key}}));
    for (const std::string& value : values)
      CORDON_TRY(git.output_of({{"config", "--file", merged, "--add", "--", key, value}}));
  }
  return merged;
}

Result<std::string> merge_text(ScratchGit& git, const LaterEdit& edit, const std::string& older) {
  constexpr int most_conflicts = 127;
  // In a conflict git ends a last line that has no newline, so each version gets one more for now.
  const auto ended = [&](const std::string& file) -> Result<std::string> {
    std::string copy = CORDON_TRY(git.copy_of(file));
    CORDON_TRY(base::write_file(copy, CORDON_TRY(base::read_file(copy, max_merged_bytes)) + '\n'));
    return copy;
  };
  std::string merged = CORDON_TRY(ended(edit.edited));
  const std::string markers = "--marker-size=" + std::to_string(conflict_marker_size);
  const int status = CORDON_TRY(git.run({{"merge-file", "--quiet", "--diff3", markers, merged,
                                          CORDON_TRY(ended(edit.base)), CORDON_TRY(ended(older))}}))
                         .status;
  if (status > most_conflicts) return overlap("");
  std::optional<std::string> text =
      join_neighbouring_edits(CORDON_TRY(base::read_file(merged, SIZE_MAX - 1)));
  if (!text) return overlap(", in the same lines");
  if (text->ends_with('\n')) text->pop_back();
  CORDON_TRY(base::write_file(merged, *text));
  return merged;
}

}  // namespace

Result<std::string> merge(ScratchGit& git, const std::string& path, const LaterEdit& edit,
                          const std::string& older) {
  Result<std::string> merged = (is_git_index(path)    ? merge_index
                                : is_git_config(path) ? merge_config
                                                      : merge_text)(git, edit, older);
  if (merged || merged.error().code == codes::undo_conflict) return merged;
  return overlap(", and cannot be merged: " + merged.error().message);
}

}  // namespace cordon::undo

#pragma once

#include <array>
#include <chrono>

#include "base/codec.hpp"
#include "base/files.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/changes.hpp"
#include "execution/undo/posix/project.hpp"
#include "execution/undo/undo.hpp"
#include "launcher/journal/posix/disk.hpp"

// What the store holds of a step besides its journal. These records are part of the step format too.
//
// A step is a directory, `project-DIGEST/NUMBER/`, or lies in `open/` until it is numbered. It holds the
// journal `changes` (launcher/journal/step.hpp), a `summary`, and saved contents: `cN` is a copy, `lN` a hard
// link, and `rN` what the step left. A deleted file is kept as a link, which is quick at any size, unless the
// store is on another filesystem. A pruned step is a file with only its summary. The link `newest` saves
// listing them all.

namespace cordon::undo {

using base::Descriptor;
using journal::Change;
using journal::FileState;
using Identity = decltype(FileState{}.identity());

/// A file's times are set by a coarser clock than a change's, by up to this much.
inline constexpr std::int64_t clock_slack = 20'000'000;

/// A `repair` takes back a restore that stopped halfway. A `dry_run` only lists changes, and is never kept.
enum class Action : std::uint8_t { call, undo, redo, repair, dry_run };

/// What a restore has taken back of one step.
struct Subject {
  std::uint64_t step = 0;
  /// When the last of those changes began, since a running step may have later ones.
  std::int64_t until = 0;
  /// Their numbers, unless it was all of them.
  std::vector<std::uint64_t> changes;
  auto fields() { return std::tie(step, until, changes); }
};

/// Whose a step is. The launcher carries it into the journal unread.
struct Origin {
  Project project;
  std::string label;
  std::string session;
  std::string agent;
  /// See `HistorySettings::command_wrapper`.
  std::vector<std::string> wrapper;
  Action action = Action::call;
  std::vector<Subject> subjects;
  /// It edits one file on purpose, which is no loss.
  bool is_edit = false;
  /// A restore that has overwritten later changes.
  bool was_forced = false;
  /// It comes from format 1, whose `gap` says all that there is to say.
  bool is_migrated = false;
  auto fields() {
    return std::tie(project, label, session, agent, wrapper, action, subjects, is_edit, was_forced,
                    is_migrated);
  }

  [[nodiscard]] std::string encode() const;
  [[nodiscard]] static Result<Origin> decode(const std::string& text);
};

/// How much it would hurt to drop a kept file, least first. The oldest whole steps go after `large` files.
enum class Worth : std::uint8_t { remakeable, large, small };

/// Starts the id of a step that comes from a scan.
inline constexpr std::string_view scanned_prefix = "scan-";

/// All that listing and pruning need, so that neither reads a journal.
struct Summary {
  struct Listed {
    std::string path;
    ChangedPath::Kind change = ChangedPath::Kind::modified;
    std::string from;
    auto fields() { return std::tie(path, change, from); }
  };

  std::string id;
  Origin origin;
  std::string label;
  std::uint64_t command = 0;
  std::uint64_t prompt = 0;
  std::string prompt_text;
  std::int64_t began = 0;
  std::int64_t last_change = 0;
  std::int64_t ended = 0;
  /// Its recorder was stopped, or its restore failed.
  bool is_cut_off = false;
  std::string gap;
  /// Created, modified, deleted, moved, and in git.
  std::array<std::uint64_t, 5> counts{};
  std::vector<Listed> paths;
  std::vector<std::string> runs_outside;
  /// The worst of the paths that only this step can bring back, if that may be an accident.
  std::string loss;
  /// By `Worth`. The last includes its own records.
  std::array<std::uint64_t, 3> bytes{};
  /// It keeps something that cannot be made again.
  bool has_only_copy = false;
  auto fields() {
    return std::tie(id, origin, label, command, prompt, prompt_text, began, last_change, ended, is_cut_off,
                    gap, counts[0], counts[1], counts[2], counts[3], counts[4], paths, runs_outside, loss,
                    bytes[0], bytes[1], bytes[2], has_only_copy);
  }

  [[nodiscard]] std::uint64_t& bytes_of(Worth worth) { return bytes.at(static_cast<std::size_t>(worth)); }
  [[nodiscard]] std::uint64_t all_bytes() const { return bytes[0] + bytes[1] + bytes[2]; }
  [[nodiscard]] bool changes_nothing() const { return counts == decltype(counts){}; }
  [[nodiscard]] bool is_scanned() const { return id.starts_with(scanned_prefix); }
  void set_changes(const Changes& changes);
  /// With the paths as they are for a project that is now at `top`.
  [[nodiscard]] Changes changes(const std::string& top, std::size_t max_paths) const;
};

/// A journal without what came to nothing, in order, and with what the disk now shows of unfinished changes.
struct StepChanges {
  journal::Header header;
  std::vector<Change> changes;
  /// How many of them the command may still be at.
  std::uint64_t unfinished = 0;
  /// The files among those, by their paths then and now.
  std::vector<std::string> open_paths;
  bool differs_from_journal = false;
};

struct StoredStep {
  /// Of a `pruned` one, only the summary is left.
  enum class State { ended, running, pruned };

  std::uint64_t number = 0;
  std::string directory;
  Summary summary;
  State state = State::ended;
  std::uint64_t writing = 0;

  /// Fails for one that is damaged, or in a format that this version does not know.
  [[nodiscard]] static Result<StoredStep> read(const std::string& folder, std::uint64_t number);
  /// With the paths as they are for a project that is now at `top`, or as recorded if that is empty. What
  /// came to nothing goes to `idle`. It needs only `directory` and `state`.
  [[nodiscard]] Result<StepChanges> changes(const std::string& top,
                                            std::vector<Change>* idle = nullptr) const;
  [[nodiscard]] std::string kept(journal::Kept kind, const Change& change) const;
  /// The file that holds what the change found. Empty if there is none.
  [[nodiscard]] std::string contents_before(const Change& change) const;
  /// The same for what it left.
  [[nodiscard]] std::string contents_after(const Change& change) const;
};

inline constexpr const char* summary_name = "summary";
/// Lists the numbers of the kept files that can be made again.
inline constexpr const char* remakeable_name = "remakeable";
/// The store's own directories for a moment's work start with this.
inline constexpr std::string_view scratch_prefix = "scratch-";

[[nodiscard]] std::string relocated(const std::string& path, const std::string& from, const std::string& to);
/// These follow no link, and reach what its owner has closed.
[[nodiscard]] inline Descriptor handle_of(const std::string& path) {
  return journal::open_handle_as_owner(journal::open_root().get(), path);
}
[[nodiscard]] Descriptor open_contents(const std::string& path);
[[nodiscard]] std::string read_contents(const std::string& path, std::size_t limit);
[[nodiscard]] std::uint64_t digest_at(const std::string& path);
/// Absent, with errno set, if there is no telling.
[[nodiscard]] std::optional<FileState> state_at(const std::string& path,
                                                const Descriptor& root = journal::open_root());
/// The same, but what cannot be seen does not exist.
[[nodiscard]] inline FileState found_at(const std::string& path) {
  return state_at(path).value_or(FileState{});
}

/// Keeps other restores, and pruning, away from a project's steps. Invalid if they still have them after
/// `patience`.
[[nodiscard]] Descriptor lock_folder(const std::string& folder, std::chrono::milliseconds patience);
/// In one move, so that nobody reads half of it.
[[nodiscard]] Result<> replace_file(const std::string& path, std::string_view bytes);
[[nodiscard]] Result<> write_journal(const std::string& directory, journal::Header& header,
                                     std::vector<Change>& changes);
[[nodiscard]] std::unexpected<Error> unreadable(const std::string& path);

template <class Record>
[[nodiscard]] Result<> write_record(const std::string& path, Record& record) {
  std::string bytes(journal::format_mark);
  base::put(bytes, record);
  return replace_file(path, bytes);
}

template <class Record>
[[nodiscard]] Result<Record> read_record(const std::string& path,
                                         std::string_view mark = journal::format_mark) {
  const std::string bytes = CORDON_TRY(base::read_file(path, SIZE_MAX - 1));
  std::string_view rest = std::string_view(bytes).substr(std::min(mark.size(), bytes.size()));
  Record record;
  if (bytes.starts_with(mark) && base::take(rest, record) && rest.empty()) return record;
  return unreadable(path);
}

}  // namespace cordon::undo

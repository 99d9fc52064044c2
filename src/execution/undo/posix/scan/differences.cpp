#include "execution/undo/posix/scan/differences.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "base/path.hpp"
#include "execution/undo/posix/file_kinds.hpp"
#include "execution/undo/posix/stored_step.hpp"
#include "execution/undo/posix/worth.hpp"
#include "execution/undo/summary.hpp"

namespace cordon::undo {
namespace {

/// Edits come first and names last, so that a restore frees a file's new names before it writes to it.
class Differences {
 public:
  Differences(const Baseline& baseline, std::int64_t since, const std::string& store,
              journal::StepWriter& step)
      : baseline_(baseline), since_(since), store_(store), step_(step) {}

  void record(const std::string& root, const Seen& now) {
    const auto if_there = [](const Seen& seen) { return seen.state.exists() ? &seen : nullptr; };
    compare({root, if_there(baseline_.top()), if_there(now)});
    const std::vector<std::pair<Pair, std::string>> moves = find_moves();
    write_removals();
    for (const auto& [move, to] : moves) {
      write(Change::Kind::move, move, to);
      compare({to, move.before, move.after, true});
    }
    write_removals();
    for (const Pair& name : names_) {
      if (name.before != nullptr && name.after != nullptr && !name.before->state.is_directory() &&
          !name.after->state.is_directory()) {
        write(Change::Kind::name, name);
        continue;
      }
      if (name.before != nullptr) remove_all(name.path, *name.before);
      if (name.after != nullptr) make_all(name.path, *name.after);
    }
  }

 private:
  struct Pair {
    std::string path;
    const Seen* before = nullptr;
    const Seen* after = nullptr;
    bool is_moved = false;
  };

  static bool is_one_file(const FileState& one, const FileState& other) {
    return one.is_same_inode(other) && one.born == other.born && one.target == other.target;
  }

  void compare(const Pair& pair) {
    if (pair.before == nullptr && pair.after == nullptr) return;
    const bool are_both = pair.before != nullptr && pair.after != nullptr;
    const bool are_directories =
        are_both && pair.before->state.is_directory() && pair.after->state.is_directory();
    if (!are_directories && !(are_both && is_one_file(pair.before->state, pair.after->state)))
      return names_.push_back(pair);
    if (may_be_edited(*pair.before, *pair.after)) write(Change::Kind::edit, pair);
    if (pair.before->inside == Seen::Inside::listed && pair.after->inside == Seen::Inside::listed)
      return compare_names(pair);
    if (pair.before->inside != Seen::Inside::tool_output &&
        (pair.before->inside == Seen::Inside::listed ||
         pair.before->state.modified != pair.after->state.modified))
      step_.note_gap(base::quote(pair.path) + " could not be listed");
  }

  static bool may_be_edited(const Seen& before, const Seen& after) {
    if (after.is_unchanged_since(before)) return false;
    if (before.state.is_file()) return before.copy != 0 || !after.state.is_untouched_since(before.state);
    const bool is_listed = before.state.is_directory() && before.inside == Seen::Inside::listed;
    if (is_listed && !after.state.is_untouched_since(before.state)) return true;
    Change change{.before = before.state, .after = after.state};
    // The times of a FIFO, and of a folder that was not read, change with use.
    if (!before.state.is_link()) change.after.modified = change.before.modified;
    return changes_metadata(change);
  }

  void compare_names(const Pair& directory) {
    const std::vector<Seen>& before = directory.before->names;
    const std::vector<Seen>& after = directory.after->names;
    for (auto old = before.begin(), now = after.begin(); old != before.end() || now != after.end();) {
      const int order = old == before.end() ? 1 : now == after.end() ? -1 : old->name.compare(now->name);
      const std::string& name = order <= 0 ? old->name : now->name;
      const Seen* const was = order <= 0 ? &*old++ : nullptr;
      const Seen* const is = order >= 0 ? &*now++ : nullptr;
      if (order < 0 && directory.after->is_abridged) continue;
      if (order != 0 || is->state.is_directory() || !is->is_unchanged_since(*was))
        compare({base::child_of(directory.path, name), was, is});
    }
  }

  /// Only between directories that were there all along, where the order of moves cannot matter.
  std::vector<std::pair<Pair, std::string>> find_moves() {
    std::vector<std::pair<Pair, std::string>> moves;
    std::map<Identity, std::size_t> gone;
    const std::size_t count = names_.size();
    for (std::size_t at = 0; at < count; ++at) {
      if (names_[at].after == nullptr) gone.emplace(names_[at].before->state.identity(), at);
    }
    for (std::size_t at = 0; at < count && !gone.empty(); ++at) {
      const Seen* const now = names_[at].before == nullptr ? names_[at].after : nullptr;
      const auto from = now != nullptr ? gone.extract(now->state.identity()) : decltype(gone)::node_type();
      if (!from) continue;
      Pair& old = names_[from.mapped()];
      // Without a time of birth, a new file can have the number of one that has gone.
      if (!is_one_file(old.before->state, now->state) ||
          (now->state.born == 0 && now->state.modified != old.before->state.modified))
        continue;
      moves.emplace_back(Pair{old.path, std::exchange(old.before, nullptr), now}, names_[at].path);
      names_[at].after = nullptr;
    }
    return moves;
  }

  /// Where case is ignored, a name must be free before another spelling of it is filled.
  void write_removals() {
    for (Pair& name : names_) {
      if (name.before != nullptr && name.after == nullptr)
        remove_all(name.path, *std::exchange(name.before, nullptr));
    }
  }

  void remove_all(const std::string& path, const Seen& seen) {
    if (seen.inside == Seen::Inside::tool_output)
      step_.note_gap(base::quote(path) + " held a tool's output, which a scan does not save");
    if (seen.inside == Seen::Inside::closed) step_.note_gap(base::quote(path) + " could not be listed");
    for (const Seen& each : seen.names) remove_all(base::child_of(path, each.name), each);
    write(Change::Kind::name, {path, &seen, nullptr});
  }

  void make_all(const std::string& path, const Seen& seen) {
    if (seen.inside == Seen::Inside::closed) step_.note_gap(base::quote(path) + " could not be listed");
    write(Change::Kind::name, {path, nullptr, &seen});
    for (const Seen& each : seen.names) make_all(base::child_of(path, each.name), each);
  }

  void write(Change::Kind kind, const Pair& pair, const std::string& other = {}) {
    if (!step_.begin()) return;
    Change change = step_.add(kind, pair.path, pair.before != nullptr ? pair.before->state : FileState{});
    // What has been built since the command began may come from any file that it changed.
    if (change.number == 1) change.began = std::min(change.began, since_);
    change.other = other;
    if (pair.after != nullptr) change.after = pair.after->state;
    if (kind == Change::Kind::name && change.before.is_file() && change.before.links > 1)
      step_.note_gap(base::quote(pair.path) + " was a hard link, and can come back only as a copy");
    // A scan cannot tell through which of its names a file changed, so each name stands alone.
    change.before.links = change.after.links = 1;
    change.may_write = change.after.is_file() &&
                       (kind == Change::Kind::name || (kind == Change::Kind::edit && may_be_written(pair)));
    if (change.before.is_file() && (kind == Change::Kind::name || change.may_write))
      keep_copy(change, *pair.before);
    if (change.may_write) keep_result(change);
    change.ended = step_.tick();
    step_.write(change);
  }

  /// Filing the step compares the contents of all but large files.
  static bool may_be_written(const Pair& pair) {
    const FileState& before = pair.before->state;
    return before.size != pair.after->state.size || before.modified != pair.after->state.modified ||
           (pair.before->copy != 0 && (before.size <= journal::max_digested_bytes || !pair.is_moved));
  }

  void keep_copy(Change& change, const Seen& file) {
    change.failure = "was too large for the scan to copy (max_file_mib, max_size_mib), or could not be read";
    if (file.copy == 0) return;
    const std::string path = base::concat(store_, "/", journal::open_steps_name, "/", step_.header().id, "/",
                                          journal::kept_name(journal::Kept::copy, change.kept));
    const Descriptor copy = journal::create_private(AT_FDCWD, path);
    change.has_copy = copy && baseline_.write_copy(file, copy.get());
    change.failure = change.has_copy ? "" : "could not be copied: " + base::describe_errno(errno);
    if (!change.has_copy) unlink(path.c_str());
  }

  void keep_result(Change& change) {
    const Descriptor file = open_contents(change.path);
    if (!file) return;
    change.digest = journal::digest_of(file.get(), change.after.size);
    change.has_result = change.has_copy &&
                        (change.after.size <= small_file_bytes || is_git_index(change.path)) &&
                        step_.keep_result(change.kept, file.get());
  }

  const Baseline& baseline_;
  const std::int64_t since_;
  const std::string& store_;
  journal::StepWriter& step_;
  /// Those that have lost what they had, got something, or both.
  std::vector<Pair> names_;
};

}  // namespace

void record_differences(const std::string& root, const Baseline& before, const Seen& now, std::int64_t since,
                        const std::string& store, journal::StepWriter& step) {
  Differences(before, since, store, step).record(root, now);
}

}  // namespace cordon::undo

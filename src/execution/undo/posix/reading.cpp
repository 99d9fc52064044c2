// Reads a step's journal as `StepChanges`.

#include <fcntl.h>

#include <set>

#include "base/path.hpp"
#include "execution/undo/posix/file_kinds.hpp"
#include "execution/undo/posix/stored_step.hpp"
#include "execution/undo/summary.hpp"

namespace cordon::undo {
namespace {

using Kind = Change::Kind;

/// For the last calls of a step that was cut off.
constexpr std::int64_t time_to_take_effect = 100'000'000;

/// Where the path of a change has come to by the moves after it.
std::string present_path(std::string path, std::int64_t since, const std::vector<const Change*>& moves,
                         bool is_name) {
  for (const Change* const move : moves) {
    if (move->began < since || move->kind == Kind::none ||
        (is_name && (path == move->path || path == move->other)))
      continue;
    const bool goes_back = move->kind == Kind::exchange && base::is_within(path, move->other);
    path = goes_back ? relocated(path, move->other, move->path) : relocated(path, move->path, move->other);
  }
  return path;
}

/// Takes what the disk shows for the end of each change that has none. What has changed after `sure_until`
/// may be somebody else's work.
void end_unfinished(StepChanges& step, std::int64_t sure_until) {
  std::vector<const Change*> moves;
  for (Change& move : step.changes) {
    if (!move.moves()) continue;
    if (move.ended == 0 && state_at(move.path).value_or(move.before).is_same_inode(move.before))
      move.kind = Kind::none;
    moves.push_back(&move);
  }
  for (Change& change : step.changes) {
    if (change.ended != 0) continue;
    change.ended = std::min(sure_until, journal::current_time());
    ++step.unfinished;
    step.differs_from_journal = true;
    if (change.moves() || change.kind == Kind::none) continue;
    const bool is_name = change.kind == Kind::name;
    const std::string path = present_path(change.path, change.began, moves, is_name);
    const bool is_replaced =
        is_name && std::ranges::any_of(moves, [&](const Change* move) {
          return move->kind == Kind::move && move->began > change.began && move->other == path;
        });
    FileState now = is_replaced ? FileState{} : state_at(path).value_or(change.before);
    if (!change.before.is_directory() && !now.is_directory())
      step.open_paths.insert(step.open_paths.end(), {change.path, path});
    // Either a later change has taken it away and saved it, or somebody else has.
    if (!is_name && !now.is_same_inode(change.before)) {
      change.after = change.before;
      change.digest = 0;
      change.after.modified = change.after.changed = change.ended;
      continue;
    }
    const bool was_untouched = now.is_same_inode(change.before) && now.born == change.before.born &&
                               (change.has_link || now.modified == change.before.modified);
    if (is_name && (now.exists() ? was_untouched : !change.before.exists())) change.kind = Kind::none;
    if (change.before.knows_attributes && now.exists()) journal::read_attributes(handle_of(path).get(), now);
    change.is_shared |= now.is_file() && (now.changed > sure_until ||
                                          (is_name && !change.may_write && sure_until != INT64_MAX));
    change.digest = now.is_file() ? digest_at(path) : 0;
    change.after = std::move(now);
  }
}

bool keeps_contents(const StoredStep& step, const Change& change) {
  if (change.after.size != change.before.size) return false;
  if (!change.has_copy || change.digest == 0 || change.before.size > journal::max_digested_bytes)
    return change.after.modified == change.before.modified && change.after.changed == change.before.changed;
  return digest_at(step.contents_before(change)) == change.digest;
}

bool is_refresh(const StoredStep& step, const Change& change) {
  if (!is_git_index(change.path) || !change.before.is_file() || change.before.mode != change.after.mode)
    return false;
  const std::optional<GitIndex> before = GitIndex::read(step.contents_before(change));
  const std::optional<GitIndex> after = before ? GitIndex::read(step.contents_after(change)) : std::nullopt;
  return after && before->stages_the_same_as(*after);
}

bool is_idle(const StoredStep& step, const Change& change) {
  if (change.kind != Kind::edit)
    return change.kind == Kind::none || (change.kind == Kind::name && is_refresh(step, change));
  // git sets the time of an object to show that it is in use, and SQLite's readers write to its -shm.
  if (!change.may_write && change.before.mode == change.after.mode && !git_objects_above(change.path).empty())
    return true;
  if (change.path.ends_with("-shm")) {
    const std::string database = database_of(change.path);
    if (is_database(database, found_at(database).size)) return true;
  }
  return !change.may_write && !changes_metadata(change);
}

void take_out_idle(const StoredStep& step, StepChanges& read, bool is_restore, std::vector<Change>* idle) {
  std::vector<Change>& changes = read.changes;
  std::set<std::string> changed_databases;
  for (Change& change : changes) {
    const std::pair recorded(change.kind, change.may_write);
    if (change.kind == Kind::edit && change.may_write && keeps_contents(step, change))
      change.may_write = false;
    // A directory's time is its own business, unless a command has set it to something else than now.
    if (change.kind == Kind::edit && change.before.is_directory() &&
        (is_restore || change.after.modified >= change.before.changed || !changes_metadata(change))) {
      Change timeless = change;
      timeless.after.modified = change.before.modified;
      if (!changes_metadata(timeless)) change.kind = Kind::directory_time;
    }
    read.differs_from_journal |= recorded != std::pair(change.kind, change.may_write);
    if (change.path.ends_with("-wal") && !is_idle(step, change))
      changed_databases.insert(database_of(change.path));
  }
  std::erase_if(changes, [&](Change& change) {
    // Its log can go back only together with the database as it was then.
    const bool is_needed = change.kind == Kind::edit && changed_databases.contains(change.path);
    if (is_needed || !is_idle(step, change)) return false;
    if (idle != nullptr) idle->push_back(change);
    return read.differs_from_journal = true;
  });
}

}  // namespace

Result<StepChanges> StoredStep::changes(const std::string& top, std::vector<Change>* idle) const {
  const bool is_tidied = base::is_regular_file(base::child_of(directory, summary_name));
  const std::string path = base::child_of(directory, journal::journal_name);
  journal::Journal journal;
  if (!journal.decode(CORDON_TRY(base::read_file(path, SIZE_MAX - 1)))) return unreadable(path);
  StepChanges read{std::move(journal.header)};
  const Origin origin = CORDON_TRY(Origin::decode(read.header.origin));
  const std::string& old_top = origin.project.top;
  const std::string& new_top = top.empty() ? old_top : top;
  for (std::string& root : read.header.roots) root = relocated(root, old_top, new_top);
  read.changes.reserve(journal.changes.size());
  while (!journal.changes.empty()) {
    Change& change =
        read.changes.emplace_back(std::move(journal.changes.extract(journal.changes.begin()).mapped()));
    if (old_top == new_top) continue;
    change.path = relocated(change.path, old_top, new_top);
    change.other = relocated(change.other, old_top, new_top);
  }
  if (!std::ranges::is_sorted(read.changes, {}, &Change::began))
    std::ranges::sort(read.changes, {}, &Change::began);
  if (is_tidied) return read;
  const std::int64_t last_write = journal::look_at(AT_FDCWD, path).value_or(FileState{}).modified;
  end_unfinished(read, state == State::running ? INT64_MAX : last_write + time_to_take_effect);
  take_out_idle(*this, read, origin.action != Action::call && origin.action != Action::dry_run, idle);
  return read;
}

}  // namespace cordon::undo

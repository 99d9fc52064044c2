// The recorder's part in renames. One within the roots is a move, which is confirmed once it has happened.
// One across their edge removes or makes a whole tree.

#include <sys/stat.h>

#include <cerrno>

#include "base/path.hpp"
#include "launcher/journal/posix/recorder.hpp"

namespace cordon::journal {

bool Recorder::before_rename(const std::string& from, const std::string& to, Intent at_target) {
  start();
  const Header& header = step_.header();
  if (header.covers(from) && header.covers(to)) {
    rename(from, to, at_target);
    return done();
  }
  const auto carry = [&](const std::string& source, const std::string& target, bool replaces_tree) {
    if (header.covers(source)) save_tree(source);
    for (const std::string& root : header.roots) {
      if (!header.covers(source) && base::is_within(root, source)) save_tree(root);
    }
    if (!header.covers(target)) return;
    if (!replaces_tree && at_target == Intent::remove) touch(target, Intent::remove);
    expect_tree(source, target);
  };
  carry(from, to, at_target == Intent::exchange);
  if (at_target == Intent::exchange) carry(to, from, true);
  return done();
}

void Recorder::rename(const std::string& from, const std::string& to, Intent at_target) {
  std::optional<Site> source = visit(from);
  std::optional<Site> target = source && source->state.exists() ? visit(to) : std::nullopt;
  if (!target || target->state.is_same_inode(source->state)) return;
  const bool exchanges = at_target == Intent::exchange;
  const bool must_fail = target->state.exists()
                             ? !exchanges && (at_target == Intent::create ||
                                              target->state.is_directory() != source->state.is_directory())
                             : exchanges;
  if (must_fail) return;
  if (!step_.begin()) {
    is_saved_ = false;
    return;
  }
  // A file that the step has made only changes names. That way, saving by a rename is one change of the
  // target.
  if (!exchanges && source->is_own() && !source->state.is_directory()) {
    const unsigned opens = change_name(*source)->opens;
    change_name(*target, std::max(opens, 1U));
    return;
  }
  close_name(*source);
  note_directory_time(*source);
  OpenChangePointer replaced;
  if (target->state.exists() && !exchanges) {
    replaced = change_name(*target);
    // Only the move can tell how this one ends.
    replaced->next_look = INT64_MAX;
    names_.erase(to);
  } else {
    close_name(*target);
    note_directory_time(*target);
  }
  const Change::Kind kind = exchanges ? Change::Kind::exchange : Change::Kind::move;
  Move& move = moves_.emplace_back(step_.add(kind, from, source->state), call_, replaced);
  move.change.other = to;
  step_.write(move.change);
}

void Recorder::save_tree(const std::string& path) {
  if (const Descriptor directory = open_directory(step_.root(), path)) {
    const std::uint32_t mode = look_at(directory.get()).value_or(FileState{.mode = S_IXUSR}).mode;
    const bool is_opened_up = (mode & S_IXUSR) == 0 && set_mode(directory.get(), mode | S_IXUSR);
    const std::optional<std::vector<std::string>> names = names_in(directory.get());
    if (!names) is_saved_ = step_.fail_to("save", path);
    for (const std::string& name : names.value_or(std::vector<std::string>{}))
      save_tree(base::child_of(path, name));
    if (is_opened_up) set_mode(directory.get(), mode);
  }
  std::optional<Site> site = visit(path);
  if (!site && errno == EACCES) is_saved_ = step_.fail_to("save", path);
  if (!site || !site->state.exists()) return;
  if (step_.begin()) {
    change_name(*site, 0, true);
  } else {
    is_saved_ = false;
  }
}

// What comes in from outside the roots counts as made by the step.
void Recorder::expect_tree(const std::string& from, const std::string& to) {
  const Descriptor handle = open_handle(step_.root(), from);
  if (!handle || !step_.begin()) return;
  expect(to);
  if (!look_at(handle.get()).value_or(FileState{}).is_directory()) return;
  for (const std::string& name : names_in(handle.get()).value_or(std::vector<std::string>{}))
    expect_tree(base::child_of(from, name), base::child_of(to, name));
}

void Recorder::confirm_moves(bool is_final) {
  std::erase_if(moves_, [&](Move& move) {
    // Before the look, since the call may return just after it.
    const bool has_returned = is_final || !move.call || move.call->has_returned();
    const auto state_at = [&](const std::string& path) {
      const Descriptor handle = open_handle_as_owner(step_.root(), path);
      return handle ? look_at(handle.get()).value_or(FileState{}) : FileState{};
    };
    Change& change = move.change;
    // A removal of the same name may have come first.
    const auto rival = names_.find(change.path);
    const bool has_rival = rival != names_.end() && !rival->second->is_vacated;
    if (has_rival ? state_at(change.other).is_same_inode(change.before)
                  : !state_at(change.path).is_same_inode(change.before)) {
      if (move.replaced && move.replaced->change.ended == 0) {
        move.replaced->change.before.exists() ? open_.end(*move.replaced, {}) : open_.drop(*move.replaced);
      }
      change.after = state_at(change.other);
      change.ended = step_.tick();
      step_.write(change);
      follow(change);
      return true;
    }
    if (!has_returned) return false;
    if (move.replaced) open_.end_now(move.replaced);
    step_.drop(change);
    return true;
  });
}

void Recorder::follow(const Change& move) {
  for (const std::string& path : {move.path, move.other}) {
    const auto failed = names_.find(path);
    if (failed == names_.end() || failed->second->is_vacated) continue;
    if (failed->second->change.ended == 0) open_.drop(*failed->second);
    names_.erase(failed);
  }
  std::vector<OpenChangePointer> carried;
  const auto carry = [&](const std::string& from, const std::string& to) {
    for (auto [each, last] = names_below(from); each != last; each = names_.erase(each)) {
      each->second->place = to + each->first.substr(from.size());
      ++each->second->generation;
      carried.push_back(each->second);
    }
  };
  carry(move.path, move.other);
  if (move.kind == Change::Kind::exchange) carry(move.other, move.path);
  for (OpenChangePointer& open : carried) {
    OpenChangePointer& place = names_[open->place];
    place = std::move(open);
  }
}

}  // namespace cordon::journal

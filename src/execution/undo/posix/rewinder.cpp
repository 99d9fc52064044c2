#include "execution/undo/posix/rewinder.hpp"

#include <sys/stat.h>

#include <ranges>
#include <set>

#include "base/path.hpp"
#include "execution/undo/posix/file_kinds.hpp"
#include "execution/undo/posix/merging.hpp"
#include "execution/undo/summary.hpp"

namespace cordon::undo {
namespace {

constexpr const char* changed_since = "has changed since";
constexpr const char* made_since = "has been made since";

/// Nothing is lost with a database's -shm, which SQLite makes again.
bool is_expendable(const std::string& path) {
  return path.ends_with("-shm") && !base::is_directory(database_of(path)) &&
         base::is_regular_file(database_of(path) + "-wal");
}

bool has_other_names(const Change& change) {
  return change.before.is_file() &&
         (change.before.links > 1 || (change.kind == Change::Kind::edit && change.after.links > 1));
}

void set_contents(Node& node, std::string contents, const FileState& like) {
  node.contents = std::move(contents);
  node.digest = 0;
  node.is_merged = false;
  node.wanted.size = like.size;
  node.wanted.modified = like.modified;
  node.wanted.accessed = like.accessed;
}

}  // namespace

void Rewinder::conflict(const Node& node, std::string reason) {
  conflict(name_of(node), std::move(reason));
}

// The person knows it by the name that it has now, and not by one from the middle of the way back.
std::string Rewinder::name_of(const Node& node) const {
  const bool is_unmoved = node.present.links > 1 && found_at(change_->path).is_same_inode(node.present);
  return node.path.empty() || is_unmoved ? change_->path : node.path;
}

void Rewinder::conflict(const std::string& path, std::string reason) {
  if (!is_expendable(path)) findings_.add(path, {std::move(reason), step_->number});
}

bool Rewinder::holds(Node& node, const FileState& state, std::uint64_t digest) {
  const FileState& now = node.wanted;
  if (now.type() != state.type() || now.target != state.target) return false;
  if (!now.is_file()) return true;
  if (now.size != state.size) return false;
  const bool has_own_contents = node.contents.empty();
  // Some filesystems count only whole seconds.
  if (has_own_contents && node.present.is_untouched_since(state) &&
      state.changed % journal::nanoseconds_per_second != 0)
    return true;
  if (digest == 0) return now.modified == state.modified;
  if (node.digest == 0) node.digest = digest_at(node.file());
  if (node.digest != digest || now.size <= journal::max_digested_bytes) return node.digest == digest;
  // The digest has only samples of it, so whatever else has happened to it must have an explanation.
  return now.modified == state.modified &&
         (!has_own_contents || node.path.empty() || node.rewound_to != INT64_MAX ||
          now.changed == state.changed || (now.is_same_inode(state) && now.links != state.links) ||
          hindsight_.was_restoring_at(now.changed));
}

bool Rewinder::is_as_left(Node& node) {
  // A change that began before this one had ended has been taken back already, and this one's end with it.
  const bool overlaps = node.rewound_to < change_->ended && node.wanted.is_same_inode(change_->after);
  if (!overlaps && !holds(node, change_->after, change_->digest)) return false;
  draft_.know_as(change_->after, node);
  node.is_accounted_for |= node.contents.empty();
  return true;
}

bool Rewinder::is_back(Node& node) {
  const FileState& before = change_->before;
  if (!before.is_file()) return holds(node, before, 0);
  const std::uint64_t digest =
      node.wanted.size == before.size ? digest_at(step_->contents_before(*change_)) : 0;
  return digest != 0 && holds(node, before, digest);
}

void Rewinder::merge_into(Node& node, const std::string& path) {
  const std::optional<LaterEdit> edit = std::exchange(node.later_edit, std::nullopt);
  if (!edit) return;
  const Result<std::string> merged = merge(git_, path, *edit, node.file());
  if (!merged) return findings_.add(edit->path, {merged.error().message, edit->step});
  if (*merged == node.file()) return;
  draft_.read_attributes(node);
  set_contents(node, *merged, found_at(*merged));
  node.is_merged = true;
  node.rewound_to = INT64_MAX;
}

std::optional<LaterEdit> Rewinder::later_edit_of(Node& node) {
  const std::string path = node.later_edit && !(node.contents.empty() && !node.path.empty())
                               ? node.later_edit->path
                               : name_of(node);
  merge_into(node, change_->path);
  const std::string base =
      node.wanted.is_file() && !change_->is_shared ? step_->contents_after(*change_) : "";
  node.is_accounted_for |= !base.empty() && node.contents.empty();
  if (!base.empty()) return LaterEdit{base, node.file(), path, step_->number};
  conflict(path, changed_since);
  return std::nullopt;
}

Node* Rewinder::copy_back(const std::string& kept) {
  const Change& change = *change_;
  if (change.before.is_file() ? kept.empty() : S_ISCHR(change.before.mode) || S_ISBLK(change.before.mode)) {
    findings_.not_restored.emplace(change.path,
                                   change.has_copy || change.has_link ? "has been pruned" : "was not saved");
    return nullptr;
  }
  Node& node = draft_.make(change.before);
  node.contents = kept;
  node.rewound_to = change.began;
  node.has_old_time = true;
  if (!change.before.knows_attributes && !kept.empty())
    journal::read_attributes(open_contents(kept).get(), node.wanted);
  if (change.before.is_directory() || change.before.links < 2) return &node;
  draft_.know_as(change.before, node);
  if (change.before.is_file()) copies_[&node] = {change.before.links, change.path};
  return &node;
}

Node* Rewinder::bring_back() {
  const Change& change = *change_;
  const FileState& before = change.before;
  if (change.has_link) {
    Node* node = draft_.kept_link(step_->kept(journal::Kept::link, change));
    if (node == nullptr) node = draft_.kept_link(hindsight_.link_to(before));
    const bool is_same =
        node != nullptr && node->wanted.size == before.size && node->wanted.modified == before.modified;
    // It has left the roots and changed there, where that change must stay.
    if (node != nullptr && !is_same && change.has_copy) {
      node = copy_back(step_->contents_before(change));
      copies_.erase(node);
      return node;
    }
    if (node != nullptr) {
      if (node->path.empty()) draft_.read_attributes(*node);
      if (is_same && node->present.changed <= change.ended)
        node->rewound_to = std::min(node->rewound_to, change.began);
      return node;
    }
  }
  Node* const other = before.links > 1 && !before.is_directory() ? draft_.known_as(before) : nullptr;
  if (other == nullptr) return copy_back(before.is_file() ? step_->contents_before(change) : "");
  if (const auto copy = copies_.find(other); copy != copies_.end())
    copy->second.links = std::max(copy->second.links, before.links);
  return other;
}

void Rewinder::put(Slot& slot, Node& node) {
  slot.is = &node;
  if (!slot.later_edit || !node.wanted.is_file()) return;
  merge_into(node, change_->path);
  // The edit was made to this name alone.
  if (node.exists_already() && node.present.links > 1) {
    const Result<std::string> copy = git_.copy_of(node.file());
    if (!copy) return;
    draft_.read_attributes(node);
    slot.is = &draft_.make(node.wanted);
    slot.is->contents = *copy;
  }
  slot.is->later_edit = std::exchange(slot.later_edit, std::nullopt);
}

Slot& Rewinder::make_way(const std::string& path) {
  if (Slot* const slot = draft_.slot(path, true)) return *slot;
  const std::string above = base::parent_of(path);
  Slot& blocked = make_way(above);
  if (blocked.is != nullptr)
    conflict(blocked.is->path.empty() ? above : blocked.is->path, "has been replaced since");
  blocked.is = nullptr;
  return *draft_.slot(path, true);
}

void Rewinder::discard(Slot& slot) {
  if (slot.is != nullptr && slot.is->wanted.is_directory()) {
    draft_.list(*slot.is);
    for (auto& [name, inner] : slot.is->names) {
      if (inner.is != nullptr && inner.is != inner.was && !inner.is->path.empty())
        conflict(inner.is->path, "would go back into a directory that is in the way");
      if (inner.later_edit) conflict(inner.later_edit->path, changed_since);
      discard(inner);
    }
  }
  if (slot.is != nullptr && slot.is->later_edit) conflict(slot.is->later_edit->path, changed_since);
  slot.is = nullptr;
}

bool Rewinder::sweep(Slot& slot) {
  if (slot.is == nullptr) return true;
  if (!slot.is->should_go) return false;
  draft_.list(*slot.is);
  bool is_empty = true;
  for (auto& [name, inner] : slot.is->names) is_empty = sweep(inner) && !inner.later_edit && is_empty;
  if (is_empty) slot.is = nullptr;
  return is_empty;
}

void Rewinder::take_back_metadata(Node& node) {
  const Change& change = *change_;
  const bool overlaps = node.rewound_to < change.ended;
  const auto take_back = [&](auto FileState::* part, const char* reason) {
    if (change.before.*part == change.after.*part && !overlaps) return;
    if (node.wanted.*part != change.after.*part && node.wanted.*part != change.before.*part && !overlaps)
      conflict(node, reason);
    node.wanted.*part = change.before.*part;
  };
  take_back(&FileState::mode, "has had its mode changed since");
  if (change.before.user != change.after.user) take_back(&FileState::user, "has had its owner changed since");
  if (change.before.group != change.after.group)
    take_back(&FileState::group, "has had its group changed since");
  if (change.before.knows_attributes && change.after.knows_attributes) {
    draft_.read_attributes(node);
    take_back(&FileState::attributes, "has had its attributes changed since");
  }
  // The old time would hide contents that are newer.
  if (node.wanted.modified != change.after.modified && !overlaps) return;
  node.wanted.modified = change.before.modified;
  node.wanted.accessed = change.before.accessed;
  node.has_old_time = true;
}

void Rewinder::take_back_contents(Slot& slot) {
  const Change& change = *change_;
  const std::string kept = step_->contents_before(change);
  Node* node = slot.is;
  if (kept.empty()) {
    findings_.not_restored.emplace(change.path, change.has_copy
                                                    ? "keeps its new contents, since the old have been pruned"
                                                    : "keeps its new contents, since the old were not saved");
    return;
  }
  if (!is_as_left(*node)) {
    if (is_git_scratch(change.path)) return;
    if (is_back(*node)) {
      node->is_accounted_for = true;
    } else {
      node->later_edit = later_edit_of(*node);
    }
    // Its other names must keep what they have, if it is another file or they are not known.
    const bool has_unknown_names = node->path.empty() && node->present.links > 1 && !is_back(*node);
    if (has_unknown_names)
      findings_.not_restored.emplace(
          change.path, "was a hard link to a file that has changed since, and comes back as a separate file");
    if (has_unknown_names ||
        (node->exists_already() && node->present.links > 1 && !node->present.is_same_inode(change.after))) {
      slot.is = &draft_.make(change.before);
      slot.is->later_edit = std::exchange(node->later_edit, std::nullopt);
      node = slot.is;
    }
  } else if (change.is_shared && change.may_write) {
    conflict(*node, "may hold the writes of another program too");
  }
  draft_.read_attributes(*node);
  take_back_metadata(*node);
  set_contents(*node, kept, change.before);
  node->rewound_to = change.began;
}

void Rewinder::note_missing() {
  const FileState& left = change_->after;
  if (left.is_file() && left.born != 0 && left.links == 1 && !is_in_git(change_->path))
    missing_.emplace(left.identity(), change_->path);
}

void Rewinder::find_missing(TreeSearch& tree) {
  const auto was_last = [&](const TreeSearch::File& file) {
    const auto found = missing_.extract(file.identity());
    const Node* const node = found ? draft_.find(file.path) : nullptr;
    if (node != nullptr && node->present.identity() == file.identity())
      findings_.moved_away.emplace(found.mapped(), file.path);
    return missing_.empty();
  };
  if (!missing_.empty()) tree.visit(was_last);
}

void Rewinder::take_back_edit() {
  const Change& change = *change_;
  const bool has_contents =
      change.may_write ||
      (change.has_copy && is_database(step_->contents_before(change), change.before.size));
  const auto take_back_in = [&](Slot& holder) {
    has_contents ? take_back_contents(holder) : take_back_metadata(*holder.is);
  };
  Slot* slot = draft_.slot(change.path);
  const auto original = originals_.find(change.before.identity());
  if (slot != nullptr && slot->is != nullptr && slot->is->wanted.type() == change.before.type()) {
    // The name has since become a file of its own.
    if (original != originals_.end() && original->second != slot->is && has_other_names(change)) {
      Slot other{.is = original->second};
      take_back_in(other);
    }
    return take_back_in(*slot);
  }
  // It may have lost only the name through which it was changed.
  if (Slot other{.is = change.before.links > 1 ? draft_.known_as(change.before) : nullptr};
      other.is != nullptr)
    return take_back_in(other);
  if (!has_contents) return note_missing();
  if (is_git_scratch(change.path)) return;
  slot != nullptr && slot->is != nullptr ? conflict(*slot->is, "has been replaced since")
                                         : conflict(change.path, "has been moved or deleted since");
  if (Node* const node = copy_back(step_->contents_before(change))) {
    slot = &make_way(change.path);
    discard(*slot);
    slot->is = node;
  }
}

bool Rewinder::vacate_directory(Slot& slot) {
  const Change& change = *change_;
  Node& node = *slot.is;
  if (change.before.is_directory()) {
    // One that somebody has made again stays as it is.
    if (change.after.is_directory() || node.should_go) {
      draft_.read_attributes(node);
      node.wanted = change.before;
      node.has_old_time = true;
    }
    node.should_go = node.is_stand_in = false;
    return false;
  }
  node.should_go |= change.after.is_directory();
  if (sweep(slot)) return true;
  if (!change.before.exists() && node.should_go) return false;
  conflict(node, node.should_go ? "holds something that has been made since" : made_since);
  discard(slot);
  return true;
}

bool Rewinder::vacate(Slot& slot) {
  const Change& change = *change_;
  if (slot.is == nullptr) {
    // The watch may have taken the file of the name's next spelling for this one's.
    if (change.after.exists() && change.before.exists() && !slot.later_edit && !is_git_scratch(change.path) &&
        !draft_.has_other_spelling(change.path))
      conflict(change.path, "has been moved or deleted since");
    if (!change.before.exists()) note_missing();
    return true;
  }
  if (slot.is->wanted.is_directory()) return vacate_directory(slot);
  Node& node = *slot.is;
  if (change.after.exists() && !change.other.empty() && draft_.find(change.other) == &node &&
      change.other != change.path) {
    // Whatever has been done to it stays under its other name.
  } else if (change.after.exists() && is_as_left(node)) {
    if (change.is_shared) conflict(node, "may hold the writes of another program too");
    if (node.wanted.mode != change.after.mode && node.rewound_to >= change.ended)
      conflict(node, "has had its mode changed since");
    if (node.later_edit) slot.later_edit = node.later_edit;
  } else if (is_git_scratch(change.path) || (change.before.exists() && is_back(node))) {
    return false;
  } else if (change.after.is_file()) {
    slot.later_edit = later_edit_of(node);
  } else {
    conflict(node, change.after.exists() ? "has been replaced since" : made_since);
  }
  slot.is = nullptr;
  return true;
}

void Rewinder::take_back_name() {
  const Change& change = *change_;
  Slot* const slot = change.before.exists() ? &make_way(change.path) : draft_.slot(change.path);
  if (slot == nullptr) return note_missing();
  // So that a change made through this name is taken back under the other too.
  if (!change.other.empty()) std::ignore = draft_.find(change.other);
  const bool is_lost = change.before.is_file() && step_->contents_before(change).empty() && !change.has_link;
  // What cannot come back does not cost the file that has its name now.
  if (is_lost && draft_.known_as(change.before) == nullptr) return static_cast<void>(copy_back(""));
  Node* const holder = slot->is;
  if (!vacate(*slot) || !change.before.exists()) return;
  if (Node* const node = bring_back()) return put(*slot, *node);
  slot->later_edit.reset();
  if (holder != nullptr && !holder->wanted.is_directory()) slot->is = holder;
}

void Rewinder::take_back_move() {
  const Change& change = *change_;
  const auto has = [&](const std::string& path) {
    const Node* const node = draft_.find(path);
    return node != nullptr && !node->is_stand_in && node->wanted.type() == change.before.type();
  };
  const bool exchanges = change.kind == Change::Kind::exchange;
  if (!has(change.other) && has(change.path) && !exchanges) return;
  Slot* const from = has(change.other) ? draft_.slot(change.path, true) : nullptr;
  Slot* const to = draft_.slot(change.other);
  if (from == nullptr) {
    conflict(has(change.other) ? base::parent_of(change.path) : change.other,
             "has been moved or replaced since");
    findings_.not_restored.emplace(change.path, "cannot be moved back");
    return;
  }
  Node* const other = exchanges ? from->is : nullptr;
  // They are one if only the case has changed.
  if (!exchanges && from != to && !sweep(*from)) {
    conflict(*from->is, made_since);
    discard(*from);
  }
  Node& node = *std::exchange(to->is, other);
  // Moving a file sets its ctime.
  if (node.wanted.changed == change.after.changed) node.wanted.changed = change.before.changed;
  put(from == to ? *draft_.slot(change.path) : *from, node);
}

void Rewinder::finish(Node& directory, const std::string& path) {
  for (auto& [name, slot] : directory.names) {
    const std::string inner = base::child_of(path, name);
    if (slot.later_edit && slot.is == nullptr && is_git_index(inner) &&
        merge(git_, inner, *slot.later_edit, "") == "")
      slot.later_edit.reset();
    if (const std::optional<LaterEdit> edit = std::exchange(slot.later_edit, std::nullopt))
      findings_.add(edit->path, {changed_since, edit->step});
    if (slot.is == nullptr) continue;
    Node& node = *slot.is;
    merge_into(node, inner);
    if (node.is_merged) findings_.merged.insert(inner);
    if (const auto copy = copies_.find(&node); copy != copies_.end()) --copy->second.links;
    if (!node.wanted.is_directory()) continue;
    finish(node, inner);
    if (sweep(slot) || !node.should_go) continue;
    if (node.is_stand_in) {
      conflict(inner, "has been moved or deleted since");
    } else if (name == ".git") {
      conflict(node.path, "is a repository that has been used since");
    } else {
      findings_.kept_directories.push_back(inner);
    }
  }
}

// So that a name which comes back can join them, and a write through one is taken back in all.
void Rewinder::find_other_names(const std::vector<Chosen>& changes, TreeSearch& tree) {
  for (const auto& [step, change] : changes) {
    if (change.kind == Change::Kind::name && !change.other.empty()) std::ignore = draft_.find(change.other);
    if (!change.after.is_directory() && change.after.links > 1) std::ignore = draft_.find(change.path);
    if (change.has_link && change.before.links > 1)
      std::ignore = draft_.kept_link(step->kept(journal::Kept::link, change));
  }
  std::set<Identity> unknown;
  for (const auto& [step, change] : changes) {
    if (!has_other_names(change) || change.before.born == 0) continue;
    // One that only the store has is as good, unless it is to be written.
    const Node* const known = draft_.known_as(change.before);
    if (known == nullptr ||
        (known->path.empty() && known->present.links > 1 && change.kind == Change::Kind::edit))
      unknown.insert(change.before.identity());
  }
  const auto was_last = [&](const TreeSearch::File& file) {
    if (unknown.erase(file.identity()) > 0) std::ignore = draft_.find(file.path);
    return unknown.empty();
  };
  if (!unknown.empty()) tree.visit(was_last);
  for (const auto& [step, change] : changes) {
    Node* const known = has_other_names(change) ? draft_.known_as(change.before) : nullptr;
    if (known != nullptr && !known->path.empty()) originals_[change.before.identity()] = known;
  }
}

void Rewinder::rewind(const std::vector<Chosen>& changes, TreeSearch& tree) {
  find_other_names(changes, tree);
  for (const auto& [step, change] : std::views::reverse(changes)) {
    step_ = step;
    change_ = &change;
    if (change.kind == Change::Kind::name) take_back_name();
    if (change.kind == Change::Kind::edit) take_back_edit();
    if (change.moves()) take_back_move();
    Node* const node = change.kind == Change::Kind::directory_time ? draft_.find(change.path) : nullptr;
    if (node != nullptr && node->wanted.is_directory() && node->wanted.modified == change.after.modified) {
      node->wanted.modified = change.before.modified;
      node->has_old_time = true;
    }
  }
  if (step_ != nullptr) finish(draft_.root(), "/");
  find_missing(tree);
  for (const auto& [node, copy] : copies_) {
    if (copy.links > 0 && draft_.find(copy.path) == node)
      findings_.not_restored.emplace(copy.path, "was a hard link, and comes back as a separate file");
  }
}

}  // namespace cordon::undo

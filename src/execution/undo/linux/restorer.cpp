#include "execution/undo/linux/restorer.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ranges>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::undo {
namespace {

/// Only the parts that the step changed, since a user namespace may have shown the others wrongly.
TreeEditor::Parts changed_parts(const FileState& before, const FileState& after) {
  return {.owner = before.user != after.user || before.group != after.group,
          .attributes = before.attributes != after.attributes || !after.knows_attributes};
}

bool can_be_made(const Entry& entry) {
  const FileState& before = entry.before;
  return before.is_file() ? entry.has_copy || entry.has_link : !S_ISCHR(before.mode) && !S_ISBLK(before.mode);
}

}  // namespace

Restorer::Restorer(const StoredStep& step, std::vector<Entry> entries, TreeEditor& editor, bool uses_up_links)
    : kept_(open(step.directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)),
      editor_(editor),
      uses_up_links_(uses_up_links) {
  items_.reserve(entries.size());
  for (Entry& entry : entries) {
    Item& item = items_.emplace_back(Item{std::move(entry)});
    if (!item.entry.was.empty() && item.entry.object != 0) by_old_path_[item.entry.was] = &item;
    if (!item.entry.is.empty()) by_new_path_[item.entry.is] = &item;
    if (item.entry.has_copy) is_kept_[item.entry.object] = true;
  }
}

FileState Restorer::kept_link(const Entry& entry) const {
  return journal::look_at(kept_.get(), journal::link_name(entry.object)).value_or(FileState{});
}

Result<> Restorer::inspect(Item& item) {
  const Entry& entry = item.entry;
  const FileState& now = item.now = CORDON_TRY(editor_.look(entry.is));
  if (now.is_directory() && (now.mode & S_IRWXU) != S_IRWXU && now.user == geteuid() && geteuid() != 0) {
    CORDON_TRY(editor_.set_permissions(entry.is, now.permissions() | S_IRWXU));
    opened_up_.push_back(&item);
  }
  const bool has_its_type = now.type() == entry.after.type();
  const bool only_holds_others = now.is_directory() && has_its_type && !entry.is_changed;
  item.is_as_left =
      only_holds_others || (now.looks_like(entry.after) && !(entry.is_unsure && entry.is_changed));
  // A file that has changed since is replaced if its old contents are kept, and otherwise is all there is.
  item.is_reusable = entry.object_after != 0 && has_its_type && now.target == entry.after.target &&
                     (item.is_as_left || !is_kept_.contains(entry.object_after));
  item.stays = item.is_reusable && entry.keeps_object();
  if (!entry.is_changed && !entry.after.is_directory()) {
    // It is here because a deleted name is to be linked to it.
    item.stays = item.is_done = true;
    if (!item.is_reusable) conflicts_.push_back(entry.is);
    return {};
  }
  if (item.is_as_left) return {};

  // Somebody may have put it back already.
  const bool is_back = entry.before.is_directory() && !entry.keeps_object()
                           ? now.is_directory() && entry.is_saved_whole
                           : now.looks_like(entry.before);
  if (is_back && !now.looks_like(entry.after) && (entry.object_after == 0 || entry.keeps_object())) {
    item.stays = item.is_done = true;
    item.is_reusable = entry.object != 0;
  } else {
    conflicts_.push_back(entry.is);
  }
  return {};
}

/// What has come into a directory that is to be removed.
Result<> Restorer::find_strangers(const Item& item) {
  if (!item.now.is_directory() || !item.is_as_left || item.stays || item.is_source) return {};
  for (const std::string& name : CORDON_TRY(editor_.list(item.entry.is))) {
    if (std::string path = base::child_of(item.entry.is, name); !by_new_path_.contains(path))
      conflicts_.push_back(std::move(path));
  }
  return {};
}

void Restorer::match_moves() {
  std::multimap<std::uint64_t, Item*> elsewhere;
  for (Item& item : items_) {
    if (item.is_reusable && !item.stays) elsewhere.emplace(item.entry.object_after, &item);
  }
  for (const auto& [path, item] : by_old_path_) {
    const auto found = item->stays ? elsewhere.end() : elsewhere.find(item->entry.object);
    if (found == elsewhere.end()) continue;
    item->source = found->second;
    item->source->is_source = true;
    elsewhere.erase(found);
  }
}

Result<std::vector<std::string>> Restorer::survey() {
  for (const auto& [path, item] : by_new_path_) CORDON_TRY(inspect(*item));
  // A deleted directory may have been made again, with some of its old names in it.
  for (const auto& [path, item] : by_old_path_) {
    const auto parent =
        item->entry.is.empty() ? by_old_path_.find(base::parent_of(path)) : by_old_path_.end();
    if (parent == by_old_path_.end() || !parent->second->stays) continue;
    item->entry.is = base::child_of(parent->second->entry.is, base::name_of(path));
    if (by_new_path_.emplace(item->entry.is, item).second) {
      CORDON_TRY(inspect(*item));
    } else {
      item->entry.is.clear();
    }
  }
  match_moves();
  for (const Item& item : items_) {
    CORDON_TRY(find_strangers(item));
    const Entry& entry = item.entry;
    if (!entry.has_link || item.stays) continue;
    // Whoever has it open, or has another name for it, can still write to it.
    const FileState kept = kept_link(entry);
    if (kept.exists() && !kept.looks_like(entry.before) && !kept.looks_like(entry.link_after))
      conflicts_.push_back(entry.was);
  }
  return base::outermost(conflicts_);
}

void Restorer::give_up() {
  for (const Item* const item : std::views::reverse(opened_up_))
    std::ignore = editor_.set_permissions(item->entry.is, item->now.permissions());
}

/// In the deepest directory above `path` that stays where it is.
Result<std::string> Restorer::parking_place(const std::string& path) const {
  std::string place;
  for (std::size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
    const auto above = by_new_path_.find(path.substr(0, end));
    if (above == by_new_path_.end()) continue;
    if (!above->second->stays) break;
    place = above->first;
  }
  if (place.empty()) return fail(codes::io_error, base::concat("cannot move ", base::quote(path), " back"));
  return base::child_of(place, ".cordon-undo-" + base::random_name());
}

Result<> Restorer::clear() {
  for (const auto& [path, item] : std::views::reverse(by_new_path_)) {
    const Entry& entry = item->entry;
    if (item->stays || !item->now.exists()) continue;
    if (item->is_source) {
      item->parked_at = CORDON_TRY(parking_place(path));
      CORDON_TRY(editor_.move(path, item->parked_at));
    } else if (entry.object == 0 || item->source != nullptr || can_be_made(entry) ||
               item->now.is_directory() || std::ranges::any_of(items_, [&](const Item& other) {
                 return other.is_reusable && other.entry.object_after == entry.object;
               })) {
      CORDON_TRY(editor_.remove(path));
    }
  }
  return {};
}

void Restorer::note(const Result<>& done) {
  if (!done) not_restored_.push_back(done.error().message);
}

Result<Descriptor> Restorer::open_kept(const Entry& entry) const {
  Descriptor file = journal::open_to_read(
      kept_.get(), entry.has_copy ? journal::copy_name(entry.object) : journal::link_name(entry.object));
  if (!file) return base::system_failure("read what was saved of", entry.was);
  return file;
}

Result<> Restorer::copy_back(const Entry& entry) {
  const Descriptor contents = CORDON_TRY(open_kept(entry));
  FileState wanted = entry.before;
  if (!wanted.knows_attributes)
    journal::read_attributes(kept_.get(), journal::link_name(entry.object), wanted);
  CORDON_TRY(editor_.make(entry.was, wanted, contents.get()));
  note(editor_.set_metadata(entry.was, wanted, {}));
  return {};
}

Result<> Restorer::put_back_reused(Item& item) {
  const Entry& entry = item.entry;
  const Item& holder = item.source != nullptr ? *item.source : item;
  if (holder.is_reusable) placed_.emplace(entry.object, entry.was);
  if (item.is_done) return {};
  TreeEditor::Parts parts = changed_parts(entry.before, holder.entry.after);
  if (entry.contents_differ && !entry.has_copy) {
    not_restored_.push_back(base::quote(entry.was) + " keeps its new contents, since the old were not saved");
    return {};
  }
  if (entry.contents_differ &&
      !CORDON_TRY(editor_.overwrite(entry.was, CORDON_TRY(open_kept(entry)).get()))) {
    CORDON_TRY(editor_.remove(entry.was));
    return copy_back(entry);
  }
  // The old time would hide contents that are newer.
  parts.times = holder.is_as_left;
  note(editor_.set_metadata(entry.was, entry.before, parts));
  return {};
}

Result<> Restorer::make_file_again(const Entry& entry) {
  const FileState kept = entry.has_link ? kept_link(entry) : FileState{};
  if (!kept.exists() && !entry.has_copy)
    return fail(codes::io_error, base::concat("what was saved of ", base::quote(entry.was), " is gone"));
  // It has been changed since through another name, where that change must stay.
  if (kept.exists() && entry.has_copy && !kept.looks_like(entry.before) && !kept.looks_like(entry.link_after))
    return copy_back(entry);
  const bool is_shared = kept.links > 1;
  const bool wants_link = kept.exists() && (is_shared || (uses_up_links_ && !entry.has_copy));
  if (!wants_link || !CORDON_TRY(editor_.link_kept(kept_.get(), journal::link_name(entry.object), entry.was)))
    return copy_back(entry);
  if (!entry.has_copy && !entry.link_after.exists()) return {};
  has_changed_unknown_names_ |= is_shared;
  if (entry.has_copy && !CORDON_TRY(editor_.overwrite(entry.was, CORDON_TRY(open_kept(entry)).get()))) {
    CORDON_TRY(editor_.remove(entry.was));
    return copy_back(entry);
  }
  TreeEditor::Parts parts = changed_parts(entry.before, entry.link_after);
  parts.attributes = true;
  note(editor_.set_metadata(entry.was, entry.before, parts));
  return {};
}

Result<> Restorer::make_again(Item& item) {
  const Entry& entry = item.entry;
  if (const auto other = placed_.find(entry.object); other != placed_.end())
    return editor_.link(other->second, entry.was);
  if (!can_be_made(entry)) {
    not_restored_.push_back(base::quote(entry.was) + " was not saved");
    return {};
  }
  placed_.emplace(entry.object, entry.was);
  if (entry.before.is_file()) return make_file_again(entry);
  CORDON_TRY(editor_.make(entry.was, entry.before));
  note(editor_.set_metadata(entry.was, entry.before, {}));
  return {};
}

void Restorer::finish_directory(const Item& item) {
  const Entry& entry = item.entry;
  if (!item.stays && item.source == nullptr) return note(editor_.set_metadata(entry.was, entry.before, {}));
  const Item& holder = item.source != nullptr ? *item.source : item;
  FileState wanted = entry.before;
  TreeEditor::Parts parts = changed_parts(entry.before, holder.entry.after);
  if (!entry.is_changed || item.is_done) {
    wanted.mode = holder.now.mode;
    parts = {.owner = false, .attributes = false};
  }
  // Its time goes back only if nothing else has happened in it, and only its owner can set that.
  parts.times = holder.now.modified == holder.entry.after.modified &&
                (entry.is_changed || holder.now.user == geteuid() || geteuid() == 0);
  note(editor_.set_metadata(entry.was, wanted, parts));
}

Result<> Restorer::apply() {
  CORDON_TRY(clear());
  for (const auto& [path, item] : by_old_path_) {
    if (item->source != nullptr) {
      CORDON_TRY(editor_.move(item->source->parked_at, path));
    } else if (!item->stays && item->entry.before.is_directory()) {
      CORDON_TRY(editor_.make(path, item->entry.before));
      if (!item->entry.is_saved_whole)
        not_restored_.push_back(base::quote(path) + " comes back with only what the step changed in it");
    }
  }
  for (const auto& [path, item] : by_old_path_) {
    if (!item->entry.before.is_directory() && (item->stays || item->source != nullptr))
      CORDON_TRY(put_back_reused(*item));
  }
  for (const auto& [path, item] : by_old_path_) {
    if (!item->entry.before.is_directory() && !item->stays && item->source == nullptr &&
        item->entry.is_changed)
      CORDON_TRY(make_again(*item));
  }
  for (const auto& [path, item] : std::views::reverse(by_old_path_)) {
    if (item->entry.before.is_directory()) finish_directory(*item);
  }
  return {};
}

}  // namespace cordon::undo

#include "execution/undo/posix/restorer.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/path.hpp"
#include "execution/undo/posix/retention.hpp"
#include "execution/undo/posix/worth.hpp"

namespace cordon::undo {
namespace {

using Do = Restorer::Operation::Kind;

bool has_new_metadata(const Node& node) {
  const FileState& now = node.present;
  const FileState& wanted = node.wanted;
  return now.mode != wanted.mode || now.user != wanted.user || now.group != wanted.group ||
         (now.modified != wanted.modified && !now.is_directory()) ||
         (now.knows_attributes && now.attributes != wanted.attributes);
}

bool has_new_names(const Node& directory) {
  return std::ranges::any_of(directory.names,
                             [](const auto& name) { return name.second.was != name.second.is; });
}

/// A small file comes back as a copy, so that the step keeps its own for after a redo. So does one that would
/// be overwritten at once.
bool is_made_afresh(const Node& node) {
  return node.path.empty() &&
         (node.kept_link.empty() ||
          (node.present.links == 1 && (!node.contents.empty() || node.present.size <= small_file_bytes)));
}

}  // namespace

Restorer::Restorer(const Draft& draft, const journal::Header& scope) : scope_(scope) {
  survey(draft.root(), "/");
  clear(draft.root(), "/", "/");
  fill(draft.root(), "/");
  finish(draft.root(), "/");
}

void Restorer::add(Operation::Kind kind, std::string path, const Node& node, std::string from) {
  operations_.push_back({kind, std::move(path), &node, std::move(from)});
}

bool Restorer::survey(const Node& directory, const std::string& path) {
  bool has_work = false;
  for (const auto& [name, slot] : directory.names) {
    has_work |= slot.was != slot.is;
    if (slot.was != nullptr && slot.was != slot.is) ++fates_[slot.was].lost_names;
    if (slot.is == nullptr) continue;
    const Node& node = *slot.is;
    Fate& fate = fates_[&node];
    const std::string inner = base::child_of(path, name);
    if (slot.was != slot.is) ++fate.arrivals;
    if (slot.was == slot.is && scope_.covers(inner)) fate.kept_name = inner;
    fate.has_work = node.wanted.is_directory() && survey(node, inner);
    has_work |= fate.has_work || !node.contents.empty() || has_new_metadata(node) || node.has_old_time;
  }
  return has_work;
}

// `steady` is the deepest directory on the way that stays where it is.
void Restorer::clear(const Node& directory, const std::string& path, const std::string& steady) {
  for (const auto& [name, slot] : directory.names) {
    if (slot.was == nullptr) continue;
    const Node& node = *slot.was;
    Fate& fate = fates_[&node];
    const std::string inner = base::child_of(path, name);
    const bool stays = slot.was == slot.is;
    const FileState& now = node.present;
    if (now.is_directory()) {
      fate.is_opened = (fate.has_work || !stays) && (now.mode & S_IRWXU) != S_IRWXU &&
                       now.user == geteuid() && geteuid() != 0 && scope_.covers(inner);
      if (fate.is_opened) add(Do::open_up, inner, node);
      clear(node, inner, stays && steady == path ? inner : steady);
    }
    if (stays) continue;
    if (fate.arrivals > 0 && fate.kept_name.empty() && fate.parked_at.empty()) {
      fate.first_name = inner;
      fate.parked_at = base::child_of(steady, ".cordon-undo-" + base::random_name());
      add(Do::move, fate.parked_at, node, inner);
      continue;
    }
    // It lives on under a name that the draft does not know.
    const bool lives_on = now.is_file() && fate.arrivals == 0 && fate.kept_name.empty() &&
                          now.links > std::max(fate.lost_names, 1U);
    if (lives_on && (!node.contents.empty() || has_new_metadata(node)) && !node.later_edit &&
        !std::exchange(fate.is_finished, true)) {
      if (!node.contents.empty()) add(Do::overwrite, inner, node);
      add(Do::set_metadata, inner, node);
    }
    add(Do::remove, inner, node, fate.is_finished ? inner : "");
    changes_.add({inner, ChangedPath::Kind::deleted}, false);
  }
}

void Restorer::place(const Node& node, const std::string& path) {
  Fate& fate = fates_[&node];
  ChangedPath listed{path, ChangedPath::Kind::created};
  if (!fate.placed_at.empty()) {
    add(Do::link, path, node, fate.placed_at);
  } else if (!fate.parked_at.empty()) {
    add(Do::move, path, node, fate.parked_at);
    listed = {path, ChangedPath::Kind::moved, fate.first_name};
  } else if (!fate.kept_name.empty()) {
    add(Do::link, path, node, fate.kept_name);
  } else {
    add(is_made_afresh(node) ? Do::make : Do::link_kept, path, node, node.kept_link);
  }
  if (fate.placed_at.empty()) fate.placed_at = path;
  changes_.add(std::move(listed), node.wanted.is_directory());
}

void Restorer::fill(const Node& directory, const std::string& path) {
  for (const auto& [name, slot] : directory.names) {
    if (slot.is == nullptr || !slot.is->wanted.is_directory()) continue;
    const std::string inner = base::child_of(path, name);
    if (slot.was != slot.is) place(*slot.is, inner);
    fill(*slot.is, inner);
  }
}

// All directories are in place by now. Each gets its mode last, since that may close it.
void Restorer::finish(const Node& directory, const std::string& path) {
  std::vector<std::pair<const Node*, std::string>> directories;
  const auto walk = [&](const auto& self, const Node& above, const std::string& at) -> void {
    for (const auto& [name, slot] : above.names) {
      if (slot.is == nullptr) continue;
      const Node& node = *slot.is;
      const std::string inner = base::child_of(at, name);
      Fate& fate = fates_[&node];
      const bool is_directory = node.wanted.is_directory();
      if (is_directory) self(self, node, inner);
      if (!is_directory && slot.was != slot.is) place(node, inner);
      if (!scope_.covers(inner) || std::exchange(fate.is_finished, true)) continue;
      const bool is_fresh = is_made_afresh(node);
      const bool is_edited = !is_fresh && (!node.contents.empty() || has_new_metadata(node));
      if (!is_fresh && !node.contents.empty()) add(Do::overwrite, inner, node);
      if (is_edited && slot.was == slot.is) changes_.add({inner, ChangedPath::Kind::modified}, is_directory);
      if (is_directory && (is_fresh || is_edited || fate.has_work || fate.is_opened || node.has_old_time)) {
        directories.emplace_back(&node, inner);
      } else if (is_fresh || is_edited) {
        add(Do::set_metadata, inner, node);
      }
    }
  };
  walk(walk, directory, path);
  for (auto& [node, inner] : directories) add(Do::set_metadata, std::move(inner), *node);
}

Result<> Restorer::check_room(const std::string& store) const {
  constexpr std::uint64_t block = 4096;
  constexpr std::uint64_t record_bytes = 1024;
  constexpr std::uint64_t step_bytes = 8 * block;
  const auto size_of = [](const std::string& file) {
    return file.empty() ? 0 : journal::bytes_on_disk(open_contents(file).get());
  };
  const std::uint64_t store_device = found_at(store).device;
  std::map<std::uint64_t, std::pair<std::string, std::uint64_t>> needs{{store_device, {store, step_bytes}}};
  std::uint64_t& in_store = needs[store_device].second;
  for (const auto& [kind, path, node, from] : operations_) {
    in_store += record_bytes;
    const bool is_copied = kind == Do::overwrite || (kind == Do::remove && node->present.is_file() &&
                                                     node->present.device != store_device);
    if (is_copied) in_store += size_of(node->path);
    if (kind != Do::make && kind != Do::overwrite) continue;
    const std::string near = base::nearest_existing(base::parent_of(path));
    const std::uint64_t bytes = std::max(size_of(node->file()), block);
    needs.try_emplace(found_at(near).device, near, 0).first->second.second += bytes;
    if (kind == Do::overwrite && bytes <= 1 << 20) in_store += bytes;
  }
  for (const auto& [device, need] : needs) {
    const std::uint64_t free = journal::free_bytes(handle_of(need.first).get());
    if (free >= need.second) continue;
    return fail(codes::io_error,
                base::concat("nothing was changed: this needs ", describe_bytes(need.second),
                             " on the disk of ", base::quote(need.first), ", which has ",
                             describe_bytes(free), " free; 'cordon history --prune' may make room"));
  }
  return {};
}

Result<> Restorer::apply(TreeEditor& editor, std::vector<std::string>& not_restored) const {
  const auto make = [&](const std::string& path, const Node& node) -> Result<> {
    const Descriptor contents = open_contents(node.contents.empty() ? node.kept_link : node.contents);
    if (node.wanted.is_file() && !contents) return base::system_failure("read what was saved of", path);
    return editor.make(path, node.wanted, contents.get());
  };
  const auto set_metadata = [&](const std::string& path, const Node& node, bool is_fresh) {
    const bool is_directory = node.wanted.is_directory();
    const bool keeps_time = is_directory ? (node.has_old_time || !has_new_names(node)) && !node.is_stand_in &&
                                               (is_fresh || node.present.user == geteuid() || geteuid() == 0)
                                         : !node.is_merged;
    const Result<> done = editor.set_metadata(
        path, node.wanted,
        {.owner =
             is_fresh || node.present.user != node.wanted.user || node.present.group != node.wanted.group,
         .attributes =
             is_fresh || (node.present.knows_attributes && node.present.attributes != node.wanted.attributes),
         .times = keeps_time});
    if (!done) not_restored.push_back(done.error().message);
  };
  for (const auto& [kind, path, node, from] : operations_) {
    // Somebody may have saved it since the plan was made.
    if (!node->path.empty() && node->present.is_file() &&
        (kind == Do::overwrite || (kind == Do::remove && from.empty()))) {
      const FileState now = CORDON_TRY(editor.look(path));
      if (now.size != node->present.size || now.modified != node->present.modified)
        return fail(codes::io_error, base::quote(path) + " changed meanwhile");
    }
    if (kind == Do::open_up) CORDON_TRY(editor.set_permissions(path, node->present.permissions() | S_IRWXU));
    if (kind == Do::remove) CORDON_TRY(editor.remove(path, node->present.is_directory()));
    if (kind == Do::move) CORDON_TRY(editor.move(from, path));
    if (kind == Do::link) CORDON_TRY(editor.link(from, path));
    if (kind == Do::make) CORDON_TRY(make(path, *node));
    if (kind == Do::set_metadata) set_metadata(path, *node, is_made_afresh(*node));
    // A running program cannot be written to, and a link can fail where a copy does not.
    const bool needs_copy = kind == Do::link_kept ? !editor.link(from, path)
                            : kind == Do::overwrite
                                ? !CORDON_TRY(editor.overwrite(path, open_contents(node->contents).get()))
                                : false;
    if (!needs_copy) continue;
    if (kind == Do::overwrite) CORDON_TRY(editor.remove(path, false));
    CORDON_TRY(make(path, *node));
    set_metadata(path, *node, true);
  }
  return {};
}

void Restorer::drop_used_links() const {
  for (const Operation& operation : operations_) {
    if (operation.kind == Do::link_kept) unlink(operation.from.c_str());
  }
}

}  // namespace cordon::undo

#include "execution/undo/posix/draft.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "policy/caseless.hpp"

namespace cordon::undo {

bool Slot::is_altered() const {
  return was != is || (is != nullptr && !is->contents.empty());
}

Draft::Draft() {
  node_for(journal::look_at(root_.get()).value_or(FileState{.mode = S_IFDIR})).path = "/";
}

Node& Draft::node_for(const FileState& found) {
  Node* unshared = nullptr;
  Node*& node = found.is_directory() ? unshared : files_[{found.device, found.inode}];
  if (node != nullptr) return *node;
  node = &nodes_.emplace_back(Node{.present = found, .wanted = found});
  know_as(found, *node);
  return *node;
}

Slot& Draft::slot_in(Node& directory, const std::string& name) {
  const auto [place, is_new] = directory.names.try_emplace(name);
  Slot& slot = place->second;
  if (!is_new || directory.path.empty()) return slot;
  std::string path = base::child_of(directory.path, name);
  const std::optional<FileState> found = state_at(path, root_);
  if (!found && status_) status_ = base::system_failure("look at", path);
  if (!found || !found->exists()) return slot;
  slot.was = slot.is = &node_for(*found);
  if (slot.is->path.empty()) slot.is->path = std::move(path);

  return slot;
}

// Taking two spellings for two names of one file, a restore would remove the only one.
Slot& Draft::look_up(Node& directory, const std::string& name, bool above_ignores_case) {
  const std::string& path = directory.path;
  if (!directory.ignores_case) {
    directory.ignores_case = policy::ignores_case_in(path).value_or(above_ignores_case);
    if (*directory.ignores_case) read_spellings(directory);
  }
  if (!directory.has_spellings) return slot_in(directory, name);
  auto known = directory.spellings.find(base::ascii_lower(name));
  if (known == directory.spellings.end() && !path.empty()) {
    const auto state_of = [&](const std::string& each) {
      return journal::look_at(AT_FDCWD, base::child_of(path, each)).value_or(FileState{});
    };
    // Only the filesystem knows how it folds letters beyond ASCII.
    if (const FileState found = state_of(name); found.exists())
      known = std::ranges::find_if(directory.spellings, [&](const auto& each) {
        return state_of(each.second[0]).is_same_inode(found);
      });
  }
  std::vector<std::string>& same =
      known != directory.spellings.end() ? known->second : directory.spellings[base::ascii_lower(name)];
  // Only a listed spelling is read from the disk.
  if (!base::contains(same, name)) directory.names.try_emplace(same.emplace_back(name));
  for (const std::string& each : same) {
    if (Slot& slot = slot_in(directory, each); slot.is != nullptr) return slot;
  }
  return directory.names[name];
}

Slot* Draft::slot(const std::string& path, bool makes_way) {
  Slot* slot = nullptr;
  bool ignores_case = false;
  for (const std::string_view name : base::split(path, '/')) {
    if (slot != nullptr && slot->is == nullptr && makes_way) {
      slot->is = &make({.mode = S_IFDIR | 0755, .user = UINT32_MAX, .group = UINT32_MAX});
      slot->is->is_stand_in = slot->is->should_go = true;
    }
    Node* const directory = slot != nullptr ? slot->is : &root();
    if (directory == nullptr || !directory->wanted.is_directory()) return nullptr;
    slot = &look_up(*directory, std::string(name), ignores_case);
    ignores_case = *directory->ignores_case;
  }
  return slot;
}

Node* Draft::find(const std::string& path) {
  const Slot* const found = slot(path);
  return found != nullptr ? found->is : nullptr;
}

bool Draft::has_other_spelling(const std::string& path) {
  Node* const directory = find(base::parent_of(path));
  return directory != nullptr && std::ranges::any_of(directory->spellings, [&](const auto& each) {
           return each.second.size() > 1 && base::contains(each.second, base::name_of(path));
         });
}

std::optional<std::vector<std::string>> Draft::names_on_disk(const Node& directory) const {
  if (directory.path.empty()) return std::vector<std::string>();
  return journal::names_in(journal::open_handle_as_owner(root_.get(), directory.path).get());
}

// In a directory that this user may not list, each name is looked up as it is spelled.
void Draft::read_spellings(Node& directory) {
  const auto names = names_on_disk(directory);
  if (!names && errno != EACCES && status_) status_ = base::system_failure("list", directory.path);
  directory.has_spellings = names.has_value();
  for (const std::string& each : names.value_or(std::vector<std::string>()))
    directory.spellings[base::ascii_lower(each)].push_back(each);
}

void Draft::list(Node& directory) {
  if (std::exchange(directory.is_listed, true)) return;
  const auto names = names_on_disk(directory);
  if (!names && status_) status_ = base::system_failure("list", directory.path);
  for (const std::string& name : names.value_or(std::vector<std::string>{}))
    std::ignore = slot_in(directory, name);
}

Node& Draft::make(FileState wanted) {
  return nodes_.emplace_back(Node{.wanted = std::move(wanted)});
}

Node* Draft::kept_link(const std::string& path) {
  const std::optional<FileState> found = journal::look_at(AT_FDCWD, path);
  if (!found || !found->is_file()) return nullptr;
  Node& node = node_for(*found);
  node.kept_link = path;
  return &node;
}

Node* Draft::known_as(const FileState& state) const {
  const auto known = identities_.find(state.identity());
  if (known == identities_.end() || known->second->wanted.type() != state.type()) return nullptr;
  // Without a time of birth, the inode may have been used again.
  return state.born != 0 || known->second->wanted.modified == state.modified ? known->second : nullptr;
}

void Draft::know_as(const FileState& state, Node& node) {
  if (!state.is_directory()) identities_[state.identity()] = &node;
}

void Draft::read_attributes(Node& node) {
  if (!node.exists_already() || node.present.knows_attributes) return;
  journal::read_attributes(
      journal::open_handle_as_owner(root_.get(), node.path.empty() ? node.kept_link : node.path).get(),
      node.present);
  if (node.wanted.knows_attributes) return;
  node.wanted.knows_attributes = node.present.knows_attributes;
  node.wanted.attributes = node.present.attributes;
}

}  // namespace cordon::undo

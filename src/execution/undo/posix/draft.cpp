#include "execution/undo/posix/draft.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.hpp"

namespace cordon::undo {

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
  const std::optional<FileState> found = state_at(path);
  if (!found && status_) status_ = base::system_failure("look at", path);
  if (!found || !found->exists()) return slot;
  slot.was = slot.is = &node_for(*found);
  if (slot.is->path.empty()) slot.is->path = std::move(path);

  return slot;
}

Slot* Draft::slot(const std::string& path, bool makes_way) {
  Slot* slot = nullptr;
  for (const std::string_view name : base::split(path, '/')) {
    if (slot != nullptr && slot->is == nullptr && makes_way) {
      slot->is = &make({.mode = S_IFDIR | 0755, .user = UINT32_MAX, .group = UINT32_MAX});
      slot->is->is_stand_in = slot->is->should_go = true;
    }
    Node* const directory = slot != nullptr ? slot->is : &root();
    if (directory == nullptr || !directory->wanted.is_directory()) return nullptr;
    slot = &slot_in(*directory, std::string(name));
  }
  return slot;
}

Node* Draft::find(const std::string& path) {
  const Slot* const found = slot(path);
  return found != nullptr ? found->is : nullptr;
}

void Draft::list(Node& directory) {
  if (std::exchange(directory.is_listed, true) || directory.path.empty()) return;
  const auto names = journal::names_in(journal::open_handle_as_owner(root_.get(), directory.path).get());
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

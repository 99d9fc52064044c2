#include "execution/undo/posix/format1/originals.hpp"

#include "base/codec.hpp"

namespace cordon::undo::format1 {

Original& Originals::add(std::string path, FileState state) {
  by_inode_[{state.device, state.inode}] = all_.size() + 1;
  return all_.emplace_back(Original{all_.size() + 1, std::move(path), std::move(state)});
}

Original* Originals::at(std::uint64_t number) {
  return number == 0 || number > all_.size() ? nullptr : &all_[number - 1];
}

Original* Originals::recognise(const FileState& found, const Name* name) {
  const auto could_be = [&](const Original* original) {
    return original != nullptr && original->state.type() == found.type() &&
           original->state.target == found.target;
  };
  // On some filesystems, such as an overlay, a file's inode can change under it.
  if (Original* const holder = name != nullptr && !name->may_be_vacated ? at(name->object) : nullptr;
      could_be(holder)) {
    if (!holder->may_be_removed) by_inode_.emplace(std::pair(found.device, found.inode), holder->number);
    return holder;
  }
  const auto known = by_inode_.find({found.device, found.inode});
  Original* const original = known == by_inode_.end() ? nullptr : at(known->second);
  if (!could_be(original)) return nullptr;
  // A freed inode is used again at once. All of a removed one is kept, so a mistake here loses nothing.
  const bool is_reused =
      original->may_be_removed && !original->has_link && original->state.born != found.born;
  return is_reused ? nullptr : original;
}

void Originals::replay(std::string_view records, std::vector<std::string>& roots) {
  for (char kind = 0; base::take(records, kind);) {
    if (kind == 'o') {
      Original read;
      if (!base::take(records, read) || read.number == 0 || read.number > all_.size() + 1) return;
      Original& original = read.number > all_.size() ? add(read.path, read.state) : all_[read.number - 1];
      read.names = std::move(original.names);
      original = std::move(read);
    } else if (kind == 'r') {
      std::string root;
      if (!base::take(records, root)) return;
      roots.push_back(std::move(root));
    } else {
      std::uint64_t directory = 0;
      std::string name;
      Name entry;
      if (!base::take(records, directory) || !base::take(records, name) || !base::take(records, entry) ||
          at(directory) == nullptr || entry.object > all_.size())
        return;
      at(directory)->names[name] = entry;
    }
  }
}

}  // namespace cordon::undo::format1

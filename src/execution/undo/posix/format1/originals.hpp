#pragma once

#include <deque>
#include <map>

#include "execution/undo/posix/format1/records.hpp"

namespace cordon::undo::format1 {

/// A name in an original directory.
struct Name {
  /// What had the name when the step began. 0: nothing.
  std::uint64_t object = 0;
  /// A call may have taken the name from it.
  bool may_be_vacated = false;
  auto fields() { return std::tie(object, may_be_vacated); }
};

/// Something that existed when the step began, and that a call has touched or passed through. The flags say
/// what calls set out to do: the watch never learns whether they succeeded.
struct Original {
  std::uint64_t number = 0;
  /// Where it was first found.
  std::string path;
  FileState state;
  bool may_be_written = false;
  bool may_have_new_metadata = false;
  bool may_be_moved = false;
  bool may_be_removed = false;
  bool has_copy = false;
  bool has_link = false;
  /// Why its contents are not kept.
  std::string failure;
  /// `names` holds everything that was in this directory, so any other name in it is new.
  bool has_all_names = false;
  auto fields() {
    return std::tie(number, path, state, may_be_written, may_have_new_metadata, may_be_moved, may_be_removed,
                    has_copy, has_link, failure, has_all_names);
  }

  std::map<std::string, Name, std::less<>> names;
};

/// The touched part of the tree as it was when the step began. The first is `/`. Things are known by their
/// inodes, so moving a directory costs the same whatever it holds.
class Originals {
 public:
  Original& add(std::string path, FileState state);
  [[nodiscard]] Original* at(std::uint64_t number);
  /// Null for something new. `name` is the one under which it was found, if that is known.
  [[nodiscard]] Original* recognise(const FileState& found, const Name* name);
  [[nodiscard]] std::deque<Original>& all() { return all_; }

  /// Stops at a record that was cut short. Adds to `roots` those that the step gained on the way.
  void replay(std::string_view records, std::vector<std::string>& roots);

 private:
  std::deque<Original> all_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> by_inode_;
};

}  // namespace cordon::undo::format1

#pragma once

#include "execution/undo/posix/stored_step.hpp"
#include "launcher/journal/posix/recorder.hpp"

namespace cordon::undo {

/// Changes the tree for a restore. It saves each thing before it changes it, refuses a path outside the
/// recorder's roots, and follows no link. Nothing that it makes replaces anything.
class TreeEditor {
 public:
  TreeEditor(int root, journal::Recorder& recorder) : root_(root), recorder_(recorder) {}

  /// Something behind a link does not exist.
  [[nodiscard]] Result<FileState> look(const std::string& path) const;

  [[nodiscard]] Result<> remove(const std::string& path, bool is_directory);
  [[nodiscard]] Result<> move(const std::string& from, const std::string& to);
  /// `from` may lie anywhere.
  [[nodiscard]] Result<> link(const std::string& from, const std::string& to);
  /// Of the type of `like`. A file gets the contents of the descriptor.
  [[nodiscard]] Result<> make(const std::string& path, const FileState& like, int contents = -1);
  /// In place, so that the file's other names get them too. False if it is a running program.
  [[nodiscard]] Result<bool> overwrite(const std::string& path, int contents);

  [[nodiscard]] Result<> set_permissions(const std::string& path, std::uint32_t permissions);
  struct Parts {
    bool owner = true;
    bool attributes = true;
    bool times = true;
  };
  /// Sets the mode and those parts, and goes on after a failure.
  [[nodiscard]] Result<> set_metadata(const std::string& path, const FileState& wanted, Parts parts);

 private:
  struct Place {
    Descriptor directory;
    std::string name;
  };

  [[nodiscard]] Result<Place> place_of(const std::string& path) const;
  [[nodiscard]] Result<Place> prepare(const std::string& path, journal::Intent intent);
  [[nodiscard]] Result<> check_saved(bool is_saved) const;

  int root_;
  journal::Recorder& recorder_;
};

}  // namespace cordon::undo

#pragma once

#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace cordon::base {

/// Lists the directories that runs have made and that are to go once no run uses them. Paths are link-free.
///
/// Each entry is a symbolic link whose text describes one directory. Its name is the offset of a byte in one
/// lock file: users share that byte, and whoever removes the directory has it alone. The kernel drops the
/// locks of a process that dies. Nothing here fails; at worst a directory stays.
class Ledger {
 public:
  enum class Removal { if_empty, with_contents };

  /// With an empty `directory`, nothing is ever listed.
  explicit Ledger(std::string directory) : directory_(std::move(directory)) {}

  /// Makes the ledger if it is absent. Until it exists, nothing is held or listed.
  void create() const;

  /// No run removes these, nor the directories above them, until `release`. They need not exist.
  void hold(const std::vector<std::string>& paths);
  /// One that is to go `if_empty` must be held already. False if it is not listed.
  bool add(const std::string& path, Removal removal);
  /// Whether it is to go `if_empty`.
  [[nodiscard]] bool lists(const std::string& path) const;
  void forget(const std::string& path) const;
  /// What was held stays so until the descriptor is closed.
  Descriptor release() { return std::move(locks_); }

  /// Removes what is listed and that nobody holds.
  void sweep() const;

 private:
  [[nodiscard]] Descriptor open_locks() const;

  std::string directory_;
  Descriptor locks_;
};

}  // namespace cordon::base

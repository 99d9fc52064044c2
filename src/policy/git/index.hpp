#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "policy/git/disk.hpp"

namespace cordon::policy::git {

/// The file in which git lists what it tracks, in versions 2 to 4. A damaged one lists nothing more.
struct Index {
  PartReader read;
  /// 20 for SHA-1, 32 for SHA-256.
  std::size_t hash_size = 20;
};

struct IndexEntry {
  std::string name;
  /// The low 32 bits.
  std::uint32_t inode = 0;
  FileTime changed;
  /// In nanoseconds.
  std::int64_t modified = 0;
  /// The low 32 bits.
  std::uint32_t size = 0;
  /// What is staged. `flags` has the stage in bits 12 and 13, and the extended flags above bit 15.
  std::uint32_t mode = 0;
  std::string object;
  std::uint32_t flags = 0;
};

/// With the size of hash that its first entry fits.
[[nodiscard]] Index index_from(PartReader read);

/// Whether a file below `directory` is listed. Reads a few pieces of a large index, except in version 4,
/// where each name depends on the one before.
[[nodiscard]] bool lists_files_in(const Index& index, std::string_view directory);

/// The first entry that does not sort before `name`. Its name is empty if there is none.
[[nodiscard]] IndexEntry entry_from(const Index& index, std::string_view name);

/// The first `count` entries, or as many as there are.
[[nodiscard]] std::vector<IndexEntry> first_entries(const Index& index, std::size_t count);

}  // namespace cordon::policy::git

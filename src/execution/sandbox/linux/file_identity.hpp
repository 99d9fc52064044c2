#pragma once

#include <cstdint>
#include <string>
#include <tuple>

namespace cordon::sandbox {

/// What tells a file from another under the same name, and from its earlier self.
struct FileIdentity {
  /// 0 if it is absent.
  std::uint32_t mode = 0;
  std::tuple<std::uint64_t, std::uint64_t> inode;
  /// Times are in nanoseconds. That of birth tells a file from an earlier one whose number it has got.
  std::uint64_t born = 0;
  std::uint64_t written = 0;
  std::uint64_t changed = 0;
  std::uint64_t size = 0;

  enum class Links { not_followed, followed };
  [[nodiscard]] static FileIdentity of(const std::string& path, Links links = Links::not_followed);

  [[nodiscard]] bool exists() const { return mode != 0; }
  [[nodiscard]] bool is_same_file(const FileIdentity& other) const {
    return inode == other.inode && born == other.born;
  }
  /// A file that is moved away and back shows only in this.
  [[nodiscard]] bool was_moved_since(const FileIdentity& before) const {
    return changed != before.changed && written == before.written && mode == before.mode;
  }
  bool operator==(const FileIdentity&) const = default;
};

}  // namespace cordon::sandbox

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cordon::policy {

/// What is mounted where, as Linux lists it. Paths are absolute and link-free.
class MountTable {
 public:
  struct Mount {
    std::string id;
    std::string parent;
    std::string device;
    /// What it shows of its filesystem, and where.
    std::string root;
    std::string place;
    std::string type;
    /// Another mount shows some of the same files.
    bool overlaps = false;
  };

  /// Empty on a system that keeps no such list.
  [[nodiscard]] static MountTable read();

  /// The mount in which a lookup of `path` ends, or null.
  [[nodiscard]] const Mount* holder_of(std::string_view path) const;
  /// False on most hosts, where no path has an alias.
  [[nodiscard]] bool has_overlaps() const { return has_overlaps_; }
  /// The other places that show `path`.
  [[nodiscard]] std::vector<std::string> aliases_of(const std::string& path) const;
  /// Those, and the other places that show something within it.
  [[nodiscard]] std::vector<std::string> aliases_within(const std::string& path) const;

 private:
  [[nodiscard]] bool shows(const Mount& mount, const std::string& place, const std::string& original) const;
  void add_parts(const std::string& path, std::vector<std::string>& found) const;

  std::vector<Mount> mounts_;
  bool has_overlaps_ = false;
};

}  // namespace cordon::policy

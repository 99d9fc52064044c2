#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "cordon/error.hpp"

namespace cordon::files {

/// A regular file, open for reading, as it was when opened.
struct OpenFile {
  base::Descriptor descriptor;
  std::uint64_t size = 0;
  std::int64_t changed_at = 0;
};

/// `in_place` leaves the directory untouched but for a new file's own name, and is not atomic.
enum class Storing { atomic, in_place };

/// A directory held by descriptor. No member follows a symbolic link: meeting one is FS_CHANGED, because
/// callers resolve their paths first.
class Directory {
 public:
  /// Takes an absolute, link-free path.
  [[nodiscard]] static Result<Directory> open(const std::string& path);

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Whether `path()` still leads here.
  [[nodiscard]] bool is_in_place() const;

  /// Opens the child directory, making it if it is absent.
  [[nodiscard]] Result<Directory> make_directory(const std::string& name, unsigned permissions) const;
  /// Absent if there is no such name. FS_NOT_REGULAR for anything but a stored file, without opening it.
  [[nodiscard]] Result<std::optional<OpenFile>> open_file(const std::string& name) const;
  /// Open for writing. Fails if the name exists.
  [[nodiscard]] Result<base::Descriptor> create_file(const std::string& name, unsigned permissions) const;
  /// Makes `bytes` the contents of `name`, provided that it is still `previous`, or still absent. An atomic
  /// store falls back to one in place where a new file cannot stand in for the old.
  [[nodiscard]] Result<> store(const std::string& name, std::string_view bytes,
                               const std::optional<OpenFile>& previous, Storing storing) const;
  /// Removes a file or an empty directory, if it can.
  void remove(const std::string& name) const;

 private:
  Directory(base::Descriptor descriptor, std::string path)
      : descriptor_(std::move(descriptor)), path_(std::move(path)) {}

  [[nodiscard]] Result<> check_still(const std::string& name, const std::optional<OpenFile>& previous) const;
  /// False if a new file cannot stand in for the old one.
  [[nodiscard]] Result<bool> replace(const std::string& name, std::string_view bytes,
                                     const std::optional<OpenFile>& previous) const;
  [[nodiscard]] Result<> overwrite(const std::string& name, std::string_view bytes,
                                   const std::optional<OpenFile>& previous) const;

  base::Descriptor descriptor_;
  std::string path_;
};

}  // namespace cordon::files

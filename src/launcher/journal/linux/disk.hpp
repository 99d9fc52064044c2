#pragma once

#include <optional>

#include "base/descriptor.hpp"
#include "launcher/journal/step.hpp"

// File operations for saving and restoring. None follows a link, and a failure leaves errno set.

namespace cordon::journal {

using base::Descriptor;

/// A handle on `/` as this process sees it now.
[[nodiscard]] Descriptor open_root();
/// A handle that grants no access. `path` starts at `from`, even if it is absolute.
[[nodiscard]] Descriptor open_directory(int from, const std::string& path);
/// Whether the last failure means that nothing has the name, or that a link lies on the way to it.
[[nodiscard]] bool was_absent();

/// Without the attributes. An empty name stands for `directory` itself.
[[nodiscard]] std::optional<FileState> look_at(int directory, const std::string& name);
void read_attributes(int directory, const std::string& name, FileState& state);
[[nodiscard]] std::optional<std::vector<std::string>> names_in(int directory);
[[nodiscard]] bool set_permissions(int directory, const std::string& name, std::uint32_t permissions);
/// A path for the calls that take no descriptor.
[[nodiscard]] std::string path_through(int directory, const std::string& name);

/// Lets its owner list a directory that a command has closed, for as long as this lasts.
class OpenedUp {
 public:
  OpenedUp(int parent, std::string name, const FileState& directory);
  OpenedUp(const OpenedUp&) = delete;
  OpenedUp& operator=(const OpenedUp&) = delete;
  ~OpenedUp();

 private:
  int parent_;
  std::string name_;
  std::optional<std::uint32_t> permissions_;
};

/// Opens a regular file, even one that its owner has closed to reading.
[[nodiscard]] Descriptor open_to_read(int directory, const std::string& name);
[[nodiscard]] Descriptor create_private(int directory, const std::string& name);
/// Into an empty file. Shares the blocks where the filesystem can.
[[nodiscard]] bool copy_contents(int from, int to);
[[nodiscard]] bool have_same_contents(int first, int second);
[[nodiscard]] std::int64_t current_time();

}  // namespace cordon::journal

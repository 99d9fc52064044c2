#pragma once

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <optional>

#include "base/descriptor.hpp"
#include "launcher/journal/step.hpp"

// File operations for saving and restoring. None follows a link, and a failure leaves errno set.

namespace cordon::journal {

using base::Descriptor;

/// A handle on `/` as this process sees it now.
[[nodiscard]] Descriptor open_root();
/// On Linux, handles grant no access. `path` starts at `from`, even if it is absolute.
[[nodiscard]] Descriptor open_directory(int from, const std::string& path);
[[nodiscard]] Descriptor open_handle(int from, const std::string& path);
/// Also behind directories that their owner has closed, which it opens for a moment.
[[nodiscard]] Descriptor open_handle_as_owner(int from, const std::string& path);
/// Whether the last failure means that nothing has the name, or that a link lies on the way to it.
[[nodiscard]] inline bool was_absent() {
  return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
}
/// For the calls that take no descriptor.
[[nodiscard]] std::string path_to(int handle);
bool set_mode(int handle, std::uint32_t mode);

/// Without the attributes. An empty name stands for `directory` itself.
[[nodiscard]] std::optional<FileState> look_at(int directory, const std::string& name = {});
void read_attributes(int handle, FileState& state);
/// These two also work where the owner has taken the permission away. The second is for regular files.
[[nodiscard]] std::optional<std::vector<std::string>> names_in(int handle);
[[nodiscard]] Descriptor open_to_read(int handle);
[[nodiscard]] Descriptor open_if_readable(int handle, const FileState& state);
/// The quick way, for a path at which a regular file has just been made.
[[nodiscard]] Descriptor open_new_file(int from, const std::string& path);

[[nodiscard]] Descriptor create_private(int directory, const std::string& name);
/// Into an empty file. Leaves holes as they are, and shares the blocks where the filesystem can.
[[nodiscard]] bool copy_contents(int from, int to);
[[nodiscard]] std::uint64_t bytes_on_disk(int handle);
/// UINT64_MAX if there is no telling.
[[nodiscard]] std::uint64_t free_bytes(int handle);

/// Of a larger file, a digest covers only samples.
inline constexpr std::uint64_t max_digested_bytes = 4 << 20;
/// The same in every release, and 0 only on failure. It tells accidents apart, and does not resist forgery.
[[nodiscard]] std::uint64_t digest_of(int file, std::uint64_t size);

/// Whether any other descriptor or mapping has the file open in that way. Absent if there is no telling.
enum class Use { writing, any };
[[nodiscard]] std::optional<bool> is_in_use(int file, Use use);

[[nodiscard]] inline std::int64_t current_time() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}
[[nodiscard]] std::int64_t in_nanoseconds(const auto& time) {
  constexpr std::int64_t most = INT64_MAX / nanoseconds_per_second - 1;
  return std::clamp<std::int64_t>(time.tv_sec, -most, most) * nanoseconds_per_second + time.tv_nsec;
}

/// Tries again with the permission, if its owner has taken that away.
auto with_permission(int handle, std::uint32_t permission, const auto& attempt) {
  auto result = attempt();
  if (result || errno != EACCES) return result;
  const std::optional<FileState> state = look_at(handle);
  const bool is_opened = state && set_mode(handle, state->permissions() | permission);
  errno = EACCES;
  if (is_opened) result = attempt();
  if (is_opened) set_mode(handle, state->permissions());
  return result;
}

}  // namespace cordon::journal

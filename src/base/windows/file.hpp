#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/path.hpp"
#include "base/windows/api.hpp"
#include "base/windows/pure/path_syntax.hpp"

namespace cordon::win {

inline constexpr DWORD share_all = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

/// Tidy, from the current directory if it is relative. Links stay.
[[nodiscard]] Result<std::string> full_path(std::string_view path);
/// The same in the form that Win32 neither reinterprets nor limits in length.
[[nodiscard]] Result<std::wstring> native_path(std::string_view path);

struct Opening {
  DWORD access = FILE_READ_ATTRIBUTES;
  DWORD disposition = OPEN_EXISTING;
  DWORD sharing = share_all;
  /// Whether a final link is followed, or opened itself.
  bool follow = true;
};

/// A file or a directory. A failure also sets the last error.
[[nodiscard]] Result<base::Descriptor> open_path(std::string_view path, const Opening& how);
/// Fails unless what it opened is at that resolved path, and is no link.
[[nodiscard]] Result<base::Descriptor> open_exactly(const std::string& path, Opening how);
/// Where it is now, by long names. Fails for what is on no local drive.
[[nodiscard]] Result<std::string> final_path(const base::Descriptor& file);

struct FileFacts {
  base::FileKind kind = base::FileKind::absent;
  std::uint64_t size = 0;
  std::int64_t changed_at = 0;
  /// Tells files of one volume apart.
  std::uint64_t index = 0;
  /// How many hard links lead to it. Zero once it is removed.
  DWORD names = 0;
};

[[nodiscard]] Result<FileFacts> examine(const base::Descriptor& file, std::string_view path);
[[nodiscard]] Result<> seek(const base::Descriptor& file, std::uint64_t offset, std::string_view path);
[[nodiscard]] Result<> resize(const base::Descriptor& file, std::uint64_t size, std::string_view path);

[[nodiscard]] std::string system_directory();
/// The user's temp directory, resolved.
[[nodiscard]] Result<std::string> temp_root();

}  // namespace cordon::win

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/windows/api.hpp"

// Work inside a directory that is held open, which no link that a command makes meanwhile can redirect.

namespace cordon::win {

enum class Wanted { existing, new_file, directory_made_if_absent };

/// Opens a link itself. Empty on failure, with the last error set.
[[nodiscard]] base::Descriptor open_in(const base::Descriptor& directory, std::wstring_view name,
                                       DWORD access, Wanted wanted);
/// Those that could be read. The directory needs FILE_LIST_DIRECTORY.
[[nodiscard]] std::vector<std::wstring> names_in(const base::Descriptor& directory);
/// Removes a file, a link or an empty directory, which needs DELETE. False sets the last error.
bool remove_opened(const base::Descriptor& file);

}  // namespace cordon::win

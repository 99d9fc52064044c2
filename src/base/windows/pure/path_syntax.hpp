#pragma once

#include <string>
#include <string_view>

#include "cordon/error.hpp"

// Nothing in pure/ calls Windows, so it is tested on every system.
// A tidy path is a capital drive letter, a colon, and names that each follow one backslash: `C:\dir\name`.

namespace cordon::win {

inline constexpr std::string_view separators = "\\/";

/// True for anything that must not be joined to a directory, the forms that `tidy` refuses included.
[[nodiscard]] bool is_anchored(std::string_view text);

/// Applies `.` and `..` to the text, as Win32 does. Fails with USAGE for each form that could be a second
/// name for something: network and device paths, streams, and names that Win32 would alter.
[[nodiscard]] Result<std::string> tidy(std::string_view anchored);

/// Gives the one spelling that all cases of a name share.
using CaseFold = std::string (*)(std::string_view);

/// Takes tidy paths. True for `root` itself too.
[[nodiscard]] bool is_within(std::string_view path, std::string_view root, CaseFold fold);
[[nodiscard]] bool is_root(std::string_view path);
/// A drive's root is its own parent.
[[nodiscard]] std::string parent_of(std::string_view path);
[[nodiscard]] std::string child_of(std::string_view directory, std::string_view name);

}  // namespace cordon::win

#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/error.hpp"

namespace cordon::base {

/// Set to errno when `read_file` or `list_directory` lacks a descriptor or memory, for a caller to whom that
/// must not look like an absent file or an empty directory.
inline thread_local int read_shortage = 0;

/// Fails for a file larger than `limit`. Never waits for a FIFO's writer to appear.
[[nodiscard]] Result<std::string> read_file(const std::string& path, std::size_t limit);
/// Creates or replaces the contents, in place.
[[nodiscard]] Result<> write_file(const std::string& path, std::string_view contents);
/// Fails if anything has that name, a link included.
[[nodiscard]] Result<> create_file(const std::string& path, std::string_view contents);
/// Text that differs once the file or link has been changed or replaced, to the second. Empty if it is
/// absent.
[[nodiscard]] std::string change_stamp(const std::string& path);
/// The names in a directory; none if it cannot be read.
[[nodiscard]] std::vector<std::string> list_directory(const std::string& path);
/// Makes the directory and any missing parents.
[[nodiscard]] Result<> make_directories(const std::string& path, unsigned permissions);
/// A new directory, private to the user, whose name starts with `prefix`.
[[nodiscard]] Result<std::string> make_unique_directory(const std::string& prefix);
/// Follows no link, and removes directories that were made read-only too.
[[nodiscard]] Result<> remove_tree(const std::string& path);
[[nodiscard]] bool is_executable_file(const std::string& path);
[[nodiscard]] bool can_enter_directory(const std::string& path);
/// False if making a name there is sure to fail.
[[nodiscard]] bool can_create_in(const std::string& directory);
/// Inside Landlock only trying tells, so this tries a name that a cordon outside knows to be noise.
[[nodiscard]] bool proves_writable(const std::string& directory);

/// 128 bits that cannot be guessed, in hexadecimal.
[[nodiscard]] std::string random_name();

}  // namespace cordon::base

#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

// The extended attributes of an open file, directory or link.

namespace cordon::base {

/// Each is a name, a NUL and the value. Sorted. Absent if one cannot be read.
[[nodiscard]] std::optional<std::vector<std::string>> attributes_of(int file);

// The systems' own calls. The one that takes a path follows no link.
[[nodiscard]] ssize_t size_of_attribute_names(const std::string& path);
[[nodiscard]] ssize_t list_attributes(int file, std::span<char> names);
[[nodiscard]] ssize_t get_attribute(int file, const char* name, std::span<char> value);
[[nodiscard]] bool set_attribute(int file, const char* name, std::span<const char> value);
[[nodiscard]] bool remove_attribute(int file, const char* name);

}  // namespace cordon::base

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"

// What differs between the POSIX systems, besides `launcher/journal/posix/disk.hpp`.

namespace cordon::undo {

/// Both fail with EINVAL where the system or the filesystem cannot do that.
[[nodiscard]] bool rename_to_free_name(int from_directory, const std::string& from, int to_directory,
                                       const std::string& to);
[[nodiscard]] bool exchange_names(const std::string& one, const std::string& other);

/// A quick look, which follows no link.
[[nodiscard]] bool may_have_attributes(const std::string& path);
/// Without a value, it removes the attribute.
[[nodiscard]] bool set_attribute(int handle, const char* name, std::optional<std::string_view> value);

/// Copies in the kernel, which shares the blocks where it can. Gives the bytes done, which may be none.
[[nodiscard]] std::uint64_t copy_in_kernel(int from, std::int64_t from_at, int to, std::int64_t to_at,
                                           std::uint64_t size);
/// For reading and writing. It may take room in `directory`.
[[nodiscard]] base::Descriptor make_nameless_file(const std::string& directory);

/// The calling thread's, or -1. The second moves it to any other, and leaves it free to come back.
[[nodiscard]] int current_processor();
void leave_processor(int processor);

/// Differs after each restart of the machine.
[[nodiscard]] std::string boot_identity();

}  // namespace cordon::undo

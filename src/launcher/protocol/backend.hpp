#pragma once

#include <string_view>

#include "cordon/error.hpp"

namespace cordon::protocol {

/// Starts the name of the profile that lets the launcher use user namespaces.
inline constexpr std::string_view apparmor_profile_prefix = "cordon-launch";

/// `none` supervises a command without confining it, and is reached only through danger-full-access.
enum class Backend { namespaces, bwrap, landlock, seatbelt, windows_acl, custom, none };

[[nodiscard]] std::string_view to_string(Backend backend);
[[nodiscard]] Result<Backend> parse_backend(std::string_view name);
/// Refuses `none`.
[[nodiscard]] Result<Backend> parse_selectable_backend(std::string_view name);

[[nodiscard]] constexpr bool uses_mounts(Backend backend) {
  return backend == Backend::namespaces || backend == Backend::bwrap;
}

/// Whether the launcher itself restricts the command.
[[nodiscard]] constexpr bool is_native(Backend backend) {
  return uses_mounts(backend) || backend == Backend::landlock;
}

}  // namespace cordon::protocol

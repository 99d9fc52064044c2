#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/confined_policy.hpp"
#include "launcher/protocol/plan.hpp"
#include "policy/settings_files.hpp"
#include "policy/shared_resolver.hpp"

// What `@home` leaves readable. The work does not grow with the size of the home directory.

namespace cordon::policy {

inline constexpr std::string_view home_list = "@home";

struct PrivateHome {
  protocol::HomeRules rules;
  /// The settings of which commands get copies, also those that are absent now.
  std::vector<SettingsFile> settings;
  /// Those of them that hold a secret, so that only the copy may be read.
  std::vector<std::string> with_secrets;
  /// What would be shown too, if it lay in the home directory.
  std::vector<std::string> needed_elsewhere;
  /// Other mounts of its parts that the system's programs need. With any, the guard is not `enforced`.
  std::vector<std::string> exposed;
};

/// For one that has such mounts.
[[nodiscard]] std::string describe_exposed(const PrivateHome& home);

/// The link-free home directory. Empty if there is none.
[[nodiscard]] std::string own_home();

/// Why `@home` hides nothing under a policy that names it. Empty if it does, or `--read ~` has turned it off.
[[nodiscard]] std::string why_home_is_open(const Policy& policy);

/// Takes `@home` out of `hide` if it hides nothing, and with it a `read` of the whole home directory, which
/// then opens no other hidden path.
void settle_private_home(Policy& policy);

/// For a resolved policy. Nothing in `hidden` is shown.
[[nodiscard]] PrivateHome find_private_home(const Policy& policy, const std::vector<PathRule>& roots,
                                            const std::vector<std::string>& hidden, SharedResolver& resolver);

/// What stays readable in `alias`, where a part of the home directory is mounted again.
[[nodiscard]] std::vector<std::string> needed_in(const std::string& alias, const PrivateHome& home);

/// Whether only `@home` hides `path`, and nothing in it is a login or is visible already.
[[nodiscard]] bool is_plain_part_of_home(const ConfinedPolicy& confined, const std::string& path);

/// The link-free paths in the home directory that `program` needs in order to start. No link in `writable`
/// is followed.
[[nodiscard]] std::vector<std::string> places_of_program(const std::string& program,
                                                         const std::vector<std::string>& writable);

/// Where the links lead that are these paths or lie directly in them, as far as that is in the home
/// directory.
[[nodiscard]] std::vector<std::string> targets_in_home(const std::vector<std::string>& paths);

}  // namespace cordon::policy

#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/policy.hpp"

namespace cordon::policy {

/// The credential for a repository's remotes and signatures, and the name that turns it off. Neither has a
/// definition.
inline constexpr std::string_view git_credential = "git";
inline constexpr std::string_view no_git_credential = "no-git";
/// An entry of `allow_commands` that starts with this allows another use of a key.
inline constexpr std::string_view key_use_command = "use-key";

[[nodiscard]] bool uses_git_credential(const Guards& guards);
/// Any but those two. Empty if there is none.
[[nodiscard]] std::string first_named_credential(const Guards& guards);
/// What ssh needs to read beside its keys. Those that exist. A config for which `is_exposed` holds has no
/// say.
[[nodiscard]] std::vector<std::string> public_ssh_files(
    const std::function<bool(const std::string&)>& is_exposed);

/// The usual file, then those that variables name. An entry that names none is empty.
[[nodiscard]] std::vector<std::string> npm_user_configs();
/// The file of the user's own settings that npm would read. Empty if there is none.
[[nodiscard]] std::string npm_user_config();
[[nodiscard]] std::vector<Credential> shipped_credentials();
/// What is wrong with a definition, in words that follow its name.
[[nodiscard]] Result<> check_credential(const Credential& credential);
/// The definitions of `guards.credentials`, without repeats or `git`. Fails with USAGE for an unknown or a
/// bad one.
[[nodiscard]] Result<std::vector<Credential>> named_credentials(const Guards& guards);

/// The files that hold the value.
[[nodiscard]] std::vector<std::string> files_of(const Credential& credential);
/// Whether the link-free `path` is, holds or lies in one of those of `guards.credentials`.
[[nodiscard]] bool holds_named_credential(const Guards& guards, const std::string& path);
/// Holds a directory for each running call, with the certificates that its command trusts. Empty if the user
/// has no state directory.
[[nodiscard]] std::string authorities_directory();

/// The same in every call, and says nothing of `value` but its length, its alphabet and a well-known prefix.
[[nodiscard]] std::string stand_in_for(const Credential& credential, std::string_view value);

}  // namespace cordon::policy

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cordon/policy.hpp"

namespace cordon::policy {

/// The usual file, then those that variables name. An entry that names none is empty.
[[nodiscard]] std::vector<std::string> npm_user_configs();
/// The file of the user's own settings that npm would read. Empty if there is none.
[[nodiscard]] std::string npm_user_config();
[[nodiscard]] std::vector<Credential> shipped_credentials();
/// What is wrong with a definition, in words that follow its name.
[[nodiscard]] Result<> check_credential(const Credential& credential);
/// The definitions of `guards.credentials`, without repeats. Fails with USAGE for an unknown or a bad one.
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

#pragma once

#include <string>
#include <vector>

#include "policy/reach.hpp"

// Sets a command's tools up to trust the call's authority, and to send the stand-ins.

namespace cordon::credentials {

/// The certificates that this process's own clients would trust.
struct TrustedRoots {
  /// Fails if commands can change them.
  [[nodiscard]] static Result<TrustedRoots> find(const policy::Reach& reach);

  std::string file;
  /// If there is one, a directory of the same, from which one root can be read without parsing the others.
  std::string indexed;
};

inline constexpr std::size_t max_bundle_bytes = 16 << 20;

/// Leaves out a key that shares the text.
[[nodiscard]] std::string certificates_in(std::string_view text);
/// Its hosts, as a URL spells them.
[[nodiscard]] std::vector<std::string> authorities_of(const Credential& credential);
/// Has git send the stand-in to `origin`, such as https://example.com.
[[nodiscard]] std::vector<std::string> git_login(const std::string& origin, const std::string& stand_in);
[[nodiscard]] std::string npm_settings_without_logins(std::string_view text);

struct Held {
  std::string stand_in;
  std::string value;
};

struct ClientSetup {
  /// Both return changes for `Plan::environment.changes`.
  [[nodiscard]] Result<std::vector<std::string>> trust(const std::string& certificate,
                                                       const TrustedRoots& roots) const;
  /// `held` has an entry for each of `credentials`.
  [[nodiscard]] Result<std::vector<std::string>> log_in(const std::vector<Credential>& credentials,
                                                        const std::vector<Held>& held) const;

  const Policy& policy;
  const policy::Reach& reach;
  /// For the files that those variables name. The command can read it.
  std::string directory;
  /// Gets one for each file of the user's that is left out.
  std::vector<std::string>& notes;
};

}  // namespace cordon::credentials

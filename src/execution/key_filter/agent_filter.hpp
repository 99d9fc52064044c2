#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::key_filter {

/// OpenSSH's own limit.
inline constexpr std::size_t max_message_bytes = 256 << 10;

/// What a signature would be good for.
struct KeyUse {
  enum class Kind : std::uint8_t { unknown, signed_text, login };

  Kind kind = Kind::unknown;
  /// The namespace of a signed text, or the user of a login. Untrusted text.
  std::string subject;
  /// The key that the server of a login has proved to hold. Empty if none has.
  std::string host_key;
  /// Of that, as OpenSSH prints it.
  std::string fingerprint;
};

/// Stands between one client and the user's ssh agents. It lists their keys, has them sign what is permitted,
/// and passes nothing else on.
class AgentFilter {
 public:
  /// Sends a request to an agent, and returns the reply.
  using Agent = std::function<std::optional<std::string>(std::string_view)>;

  /// The last of `agents` must be OpenSSH's own, which verifies a server's proof. Others may say yes unseen.
  AgentFilter(std::vector<Agent> agents, std::function<bool(const KeyUse&)> permit)
      : agents_(std::move(agents)), permit_(std::move(permit)) {}

  /// Both are without their length.
  [[nodiscard]] std::string answer(std::string_view request);

 private:
  struct Identity {
    std::string key;
    std::string comment;
    const Agent* agent = nullptr;
  };

  [[nodiscard]] std::vector<Identity> identities() const;
  [[nodiscard]] std::string list() const;
  [[nodiscard]] std::string bind(std::string_view request);
  [[nodiscard]] std::string sign(std::string_view request) const;
  [[nodiscard]] KeyUse use_of(std::string_view key, std::string_view data) const;

  std::vector<Agent> agents_;
  std::function<bool(const KeyUse&)> permit_;
  /// Of the last proof.
  std::string session_;
  std::string host_key_;
};

/// Makes this process the filter. Descriptor 3 is the client and 4 is the call, which answers each `KeyUse`
/// with `y` or `n`, after an empty frame that says it has started. The agents follow. Returns when the client
/// has gone.
void serve(int agent_count, const std::function<std::string(std::string_view)>& sha256);

}  // namespace cordon::key_filter

#include "execution/proxy/socks.hpp"

#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/proxy/failure.hpp"

namespace cordon::proxy::socks {
namespace {

constexpr char connect_command = 1;
constexpr char login_version = 1;
enum AddressType : char { v4 = 1, name = 3, v6 = 4 };
enum Reply : char { general_failure = 1, not_allowed = 2, host_unreachable = 4, unknown_command = 7 };

// Version, command or reply, a reserved byte, and the address type.
constexpr std::size_t header_size = 4;
constexpr std::size_t port_size = 2;

std::string counted(std::string_view text) {
  return static_cast<char>(text.size()) + std::string(text);
}

std::string reply(char code) {
  return {version, code, 0, v4, 0, 0, 0, 0, 0, 0};
}

std::unexpected<Error> malformed() {
  return fail(failure::malformed, "malformed SOCKS5 message");
}

}  // namespace

Result<std::size_t> message_size(std::string_view prefix) {
  if (prefix.size() < prefix_size || prefix[0] != version) return malformed();
  switch (prefix[3]) {
    case v4:
      return header_size + 4 + port_size;
    case v6:
      return header_size + 16 + port_size;
    case name:
      return header_size + 1 + static_cast<std::uint8_t>(prefix[4]) + port_size;
    default:
      return malformed();
  }
}

Result<policy::Endpoint> parse_request(std::string_view message) {
  if (CORDON_TRY(message_size(message)) != message.size()) return malformed();
  if (message[1] != connect_command) return fail(failure::unsupported, "SOCKS5 is served for CONNECT only");

  const std::span bytes(reinterpret_cast<const std::uint8_t*>(message.data()), message.size());
  const std::size_t host_size = message.size() - header_size - port_size;
  policy::Endpoint endpoint;
  endpoint.port = bytes.last(port_size)[0] << 8 | bytes.back();
  if (endpoint.port == 0) return malformed();
  if (message[3] == name) {
    endpoint.host = CORDON_TRY(policy::parse_host(message.substr(header_size + 1, host_size - 1)));
  } else {
    endpoint.host = policy::Host::of(policy::IpAddress::from_octets(bytes.subspan(header_size, host_size)));
  }
  return endpoint;
}

std::string request(const policy::Endpoint& endpoint) {
  std::string message{version, connect_command, 0};
  if (const std::optional<policy::IpAddress>& address = endpoint.host.address) {
    message += static_cast<char>(address->is_v4() ? v4 : v6);
    message.append(address->octets().begin(), address->octets().end());
  } else {
    message += static_cast<char>(name) + counted(endpoint.host.text);
  }
  return message + static_cast<char>(endpoint.port >> 8) + static_cast<char>(endpoint.port);
}

Result<std::string> login(std::string_view user, std::string_view password) {
  if (std::max(user.size(), password.size()) > UINT8_MAX) {
    return fail(failure::malformed, "a SOCKS5 user or password is at most 255 bytes");
  }
  return login_version + counted(user) + counted(password);
}

std::string success_reply() {
  return reply(succeeded);
}

std::string error_reply(const Error& error) {
  if (error.code == failure::refused) return reply(not_allowed);
  if (error.code == failure::unsupported) return reply(unknown_command);
  return reply(error.code == failure::unreachable ? host_unreachable : general_failure);
}

}  // namespace cordon::proxy::socks

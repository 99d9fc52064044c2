#include "policy/host_pattern.hpp"

#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::policy {
namespace {

constexpr std::size_t longest_name = 253;
constexpr std::size_t longest_label = 63;
constexpr auto npos = std::string_view::npos;

std::unexpected<Error> malformed(std::string cause) {
  return fail(codes::usage, std::move(cause));
}

// Resolvers and URL parsers read a name that ends in such a label as an address.
bool is_numeric(std::string_view label) {
  return label.starts_with("0x") ? label.find_first_not_of("0123456789abcdef", 2) == npos
                                 : label.find_first_not_of("0123456789") == npos;
}

Result<> check_name(std::string_view name) {
  if (name.empty()) return malformed("the host is empty");
  if (name.size() > longest_name) return malformed("the name is longer than 253 bytes");
  if (const std::size_t at = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_."); at != npos) {
    if (static_cast<unsigned char>(name[at]) >= 0x80) {
      return malformed("the name is not ASCII; write it in its xn-- form");
    }
    return malformed(base::concat(base::quote(name.substr(at, 1)), " is no part of a host name"));
  }
  if (name.starts_with('.') || name.ends_with('.') || name.contains("..")) {
    return malformed("the name has an empty label");
  }
  for (const std::string_view label : base::split(name, '.')) {
    if (label.size() > longest_label) return malformed("a label is longer than 63 bytes");
  }
  return {};
}

Result<Host> parse_v6_host(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const std::optional<IpAddress> address = parse_ip_address(text);
  if (!address || !text.contains(':')) return malformed("the IPv6 address is not valid");
  return Host::of(*address);
}

struct Authority {
  std::string_view host;
  std::optional<std::uint16_t> port;
};

Result<Authority> split_authority(std::string_view text) {
  const std::size_t colon = text.find(':', text.starts_with('[') ? text.find(']') : 0);
  if (colon == npos) return Authority{text, std::nullopt};
  const std::string_view digits = text.substr(colon + 1);
  if (digits.contains(':')) return malformed("an IPv6 address goes in brackets, as in [::1]:8080");
  const std::optional<std::uint16_t> port = base::parse_number<std::uint16_t>(digits);
  if (!port || *port == 0) return malformed("the port is not a number from 1 to 65535");
  return Authority{text.substr(0, colon), port};
}

Result<HostPattern> parse_pattern(std::string_view text) {
  if (text.contains('/')) return malformed("give HOST[:PORT], with no scheme, path or prefix length");
  Authority authority = CORDON_TRY(split_authority(text));
  if (authority.host == "*") return HostPattern{HostPattern::Scope::any, {}, authority.port};
  if (authority.host.starts_with('.')) return malformed("write subdomains as *.example.com");

  const bool wildcard = authority.host.starts_with("*.");
  if (wildcard) authority.host.remove_prefix(2);
  if (authority.host.contains('*')) return malformed("'*' stands alone or as the whole first label");
  Host host = CORDON_TRY(parse_host(authority.host));
  if (host.address && wildcard) return malformed("an address has no subdomains");
  // Whoever writes 8080 or 010.0.0.1 in a policy hardly means 0.0.31.144 or 8.0.0.1.
  if (host.address && !authority.host.starts_with('[') && host.text != authority.host) {
    return malformed(base::concat("it would mean ", host.text, "; write an address as four decimal numbers"));
  }
  return HostPattern{wildcard ? HostPattern::Scope::subdomains : HostPattern::Scope::exact, std::move(host),
                     authority.port};
}

}  // namespace

Host Host::of(const IpAddress& address) {
  return {address.is_v4() ? to_string(address) : base::concat("[", to_string(address), "]"), address};
}

bool Host::is_below(std::string_view domain) const {
  return !address && text.ends_with(base::concat(".", domain));
}

bool HostPattern::matches(const Endpoint& endpoint) const {
  if (port && *port != endpoint.port) return false;
  if (scope == Scope::any) return true;
  return scope == Scope::exact ? endpoint.host == host : endpoint.host.is_below(host.text);
}

Result<Host> parse_host(std::string_view text) {
  if (text.starts_with('[') || text.contains(':')) return parse_v6_host(text);
  if (text.ends_with('.')) text.remove_suffix(1);
  std::string name = base::ascii_lower(text);
  CORDON_TRY(check_name(name));
  if (!is_numeric(base::split(name, '.').back())) return Host{std::move(name), std::nullopt};
  const std::optional<IpAddress> address = parse_ip_address(name);
  if (!address) return malformed("the IPv4 address is not valid");
  return Host::of(*address);
}

Result<Endpoint> parse_endpoint(std::string_view text, std::optional<std::uint16_t> default_port) {
  const Authority authority = CORDON_TRY(split_authority(text));
  if (!authority.port && !default_port) return malformed("the port is missing");
  Host host = CORDON_TRY(parse_host(authority.host));
  return Endpoint{std::move(host), authority.port ? *authority.port : *default_port};
}

Result<HostPattern> parse_host_pattern(std::string_view text) {
  Result<HostPattern> pattern = parse_pattern(text);
  if (pattern) return pattern;
  return malformed(base::concat("bad host pattern ", base::quote(text), ": ", pattern.error().message));
}

std::string to_string(const Endpoint& endpoint) {
  return base::concat(endpoint.host.text, ":", std::to_string(endpoint.port));
}

std::string to_string(const HostPattern& pattern) {
  const std::string_view wildcard = pattern.scope == HostPattern::Scope::exact ? ""
                                    : pattern.scope == HostPattern::Scope::any ? "*"
                                                                               : "*.";
  return base::concat(wildcard, pattern.host.text, pattern.port ? ":" + std::to_string(*pattern.port) : "");
}

bool is_listed(const std::vector<HostPattern>& patterns, const Endpoint& endpoint) {
  return std::ranges::any_of(patterns, [&](const HostPattern& pattern) { return pattern.matches(endpoint); });
}

bool may_dial(const std::vector<HostPattern>& patterns, const IpAddress& address, std::uint16_t port) {
  if (address.is_public()) return true;
  const Endpoint endpoint{Host::of(address), port};
  return std::ranges::any_of(patterns, [&](const HostPattern& pattern) {
    return pattern.scope == HostPattern::Scope::exact && pattern.matches(endpoint);
  });
}

}  // namespace cordon::policy

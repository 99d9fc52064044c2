#include "execution/proxy/upstream.hpp"

#include <array>

#include "base/encoding.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/proxy/failure.hpp"

namespace cordon::proxy {
namespace {

constexpr auto npos = std::string_view::npos;

Result<Upstream> parse_upstream(std::string_view variable, std::string_view url) {
  const auto unusable = [&](std::string_view cause) {
    return fail(failure::unreachable,
                base::concat("cannot use the upstream proxy in ", variable, ": ", cause));
  };
  Upstream upstream;
  if (const std::size_t end = url.find("://"); end != npos) {
    const std::string scheme = base::ascii_lower(url.substr(0, end));
    if (scheme == "socks5" || scheme == "socks5h" || scheme == "socks") {
      upstream.kind = Upstream::Kind::socks;
    } else if (scheme != "http") {
      return unusable("the scheme is not http, socks5 or socks5h");
    }
    url.remove_prefix(end + 3);
  }
  if (const std::size_t at = url.rfind('@'); at != npos) {
    const std::size_t colon = std::min(url.find(':'), at);
    upstream.credentials = {base::percent_decoded(url.substr(0, colon)),
                            base::percent_decoded(url.substr(0, at).substr(std::min(colon + 1, at)))};
    url.remove_prefix(at + 1);
  }
  Result<policy::Endpoint> endpoint =
      policy::parse_endpoint(url.substr(0, url.find('/')), upstream.kind == Upstream::Kind::http ? 80 : 1080);
  if (!endpoint) return unusable(endpoint.error().message);
  upstream.endpoint = *std::move(endpoint);
  return upstream;
}

// Whether one entry of no_proxy covers the endpoint. An entry that makes no sense covers nothing.
bool covers(std::string_view entry, const policy::Endpoint& endpoint) {
  if (entry == "*") return true;
  if (const std::size_t slash = entry.find('/'); slash != npos) {
    const Result<policy::Host> network = policy::parse_host(entry.substr(0, slash));
    const std::optional<unsigned> bits = base::parse_number<unsigned>(entry.substr(slash + 1));
    return network && network->address && bits && endpoint.host.address &&
           endpoint.host.address->is_within(*network->address, *bits);
  }
  if (const std::optional<policy::IpAddress> address = policy::parse_ip_address(entry)) {
    return address == endpoint.host.address;
  }
  if (entry.starts_with("*.")) entry.remove_prefix(1);
  if (entry.starts_with('.')) entry.remove_prefix(1);
  const Result<policy::Endpoint> named = policy::parse_endpoint(entry, endpoint.port);
  return named && named->port == endpoint.port &&
         (endpoint.host == named->host || endpoint.host.is_below(named->host.text));
}

std::array<const char*, 4> variables_for(Protocol protocol) {
  if (protocol == Protocol::http) return {"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"};
  if (protocol == Protocol::connect) return {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"};
  return {"all_proxy", "ALL_PROXY", "https_proxy", "HTTPS_PROXY"};
}

}  // namespace

Result<std::optional<Upstream>> choose_upstream(const Environment& environment, Protocol protocol,
                                                const policy::Endpoint& endpoint) {
  const std::string exempt = environment("no_proxy").value_or(environment("NO_PROXY").value_or(""));
  for (const std::string_view entry : split_list(exempt)) {
    if (covers(entry, endpoint)) return std::nullopt;
  }
  for (const char* const variable : variables_for(protocol)) {
    if (const std::optional<std::string> url = environment(variable)) {
      return CORDON_TRY(parse_upstream(variable, *url));
    }
  }
  return std::nullopt;
}

std::vector<std::string_view> split_list(std::string_view list) {
  std::vector<std::string_view> items;
  for (const std::string_view part : base::split(list, ',')) base::append(items, base::split(part, ' '));
  return items;
}

}  // namespace cordon::proxy

// Every parser that the proxy points at a client's or a server's bytes. No connection is made.
#include <cstdlib>

#include "base/text.hpp"
#include "execution/proxy/http_messages.hpp"
#include "execution/proxy/socks.hpp"

namespace cordon::proxy {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

// What is checked must be what a report names and what the next proxy is asked for.
void check_endpoint(const policy::Endpoint& endpoint) {
  const std::string text = to_string(endpoint);
  require(text == base::inert(text) && !text.contains(' '));
  require(policy::parse_host_pattern(text).value().matches(endpoint));
  require(to_string(socks::parse_request(socks::request(endpoint)).value()) == text);
}

void read_request(std::string_view bytes) {
  HttpParser request(HttpParser::Kind::request);
  if (!request.read_head(bytes).value_or(false)) return;
  const Result<HttpTarget> target = target_of(request.head());
  if (!target) return;
  check_endpoint(target->endpoint);
  if (request.head().method == "CONNECT") return;
  const Result<std::string_view> body = request.read_body(bytes);
  if (!body) return;

  // An upstream proxy must find one request, for the same endpoint, with all that follows as its body.
  const Upstream next;
  const std::string forwarded = base::concat(forwarded_request(request.head(), *target, &next), *body);
  if (forwarded.size() > largest_head) return;
  std::string_view rest = forwarded;
  HttpParser again(HttpParser::Kind::request);
  require(again.read_head(rest).value());
  require(to_string(target_of(again.head()).value().endpoint) == to_string(target->endpoint));
  require(again.read_body(rest).value() == *body);
}

void read_response(std::string_view bytes) {
  ResponseFilter filter;
  const std::size_t half = bytes.size() / 2;
  if (filter.pass(bytes.substr(0, half))) std::ignore = filter.pass(bytes.substr(half));
}

void read_variable(const char* variable, std::string_view value) {
  const Environment environment = [&](std::string_view name) {
    return name == variable ? std::optional<std::string>(value) : std::nullopt;
  };
  std::ignore = choose_upstream(environment, Protocol::http, policy::parse_endpoint("127.0.0.1:80").value());
}

void read_everything(std::string_view bytes) {
  read_request(bytes);
  read_response(bytes);
  if (const Result<policy::Endpoint> asked = socks::parse_request(bytes)) check_endpoint(*asked);
  if (const Result<policy::HostPattern> pattern = policy::parse_host_pattern(bytes)) {
    require(to_string(policy::parse_host_pattern(to_string(*pattern)).value()) == to_string(*pattern));
  }
  read_variable("http_proxy", bytes);
  read_variable("no_proxy", bytes);
}

}  // namespace
}  // namespace cordon::proxy

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  cordon::proxy::read_everything({reinterpret_cast<const char*>(data), size});
  return 0;
}

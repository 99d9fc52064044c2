// Every parser that the proxy points at a client's or a server's bytes. No connection is made.
#include <cstdlib>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "execution/proxy/credentials.hpp"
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

  // However it is cut, a response that leaves the connection open ends in the same place.
  ResponseTracker whole("GET", AfterRequest::websocket);
  const Result<std::string_view> all = whole.take(bytes);
  if (!all || !whole.is_whole()) return;
  ResponseTracker pieces("GET", AfterRequest::websocket);
  const Result<std::string_view> first = pieces.take(bytes.substr(0, half));
  const Result<std::string_view> second = first ? pieces.take(bytes.substr(half)) : first;
  if (second && pieces.is_whole()) require(first->size() + second->size() == all->size());
}

// Only a request that the rule allows may get the value, and it must be reported.
void read_tunnelled_request(std::string_view bytes) {
  const std::string value = "real\x7e" + base::stable_digest(bytes);
  std::string reports;
  int uses = 0;
  const auto credentials =
      Credentials::make(
          {{"test", "stand-in", {"a.example"}, {"X-Own"}, {"GET,POST /open/*/x"}}},
          [&](const cordon::protocol::ProxyReport& each) {
            reports += each.text + each.credential + each.method + each.path;
            uses += each.kind == cordon::protocol::ProxyReport::Kind::used ? 1 : 0;
          },
          [&](const policy::ValueRequest& /*request*/) { return policy::ValueReply{value}; })
          .value();
  const policy::Endpoint endpoint = policy::parse_endpoint("a.example:443").value();
  HttpParser request(HttpParser::Kind::request);
  if (!request.read_head(bytes).value_or(false) || !request.head().target.starts_with('/')) return;
  HttpHead head = request.head();
  const Result<bool> put = credentials->put_into(head, {endpoint, head.target}, Transport::confidential);
  require(!reports.contains(value) && (put || !put.error().message.contains(value)));
  const bool is_changed = !std::ranges::equal(head.fields, request.head().fields, {}, &HttpHead::Field::value,
                                              &HttpHead::Field::value);
  require(uses == (is_changed ? 1 : 0));
  if (is_changed) {
    const std::string path = head.target.substr(0, head.target.find('?'));
    require(put.has_value());
    require((head.method == "GET" || head.method == "POST") && path.starts_with("/open/"));
    require(!base::contains(base::split(base::percent_decoded(path), '/'), ".."));
  }
  const Result<std::string_view> body = request.take_body(bytes);
  if (!put || !body) return;

  // The server must find that one request, and its end.
  const std::string sent = base::concat(tunnelled_request(head, endpoint, 443, what_follows(head)), *body);
  if (sent.size() > largest_head || head.method == "CONNECT") return;
  std::string_view rest = sent;
  HttpParser again(HttpParser::Kind::request);
  require(again.read_head(rest).value() && again.head().target == head.target);
  require(again.take_body(rest).value() == *body && rest.empty());
}

void read_credential_settings(std::string_view bytes) {
  if (const auto rules = policy::RequestRules::parse({std::string(bytes)}))
    std::ignore = rules->allow("GET", bytes);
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
  read_tunnelled_request(bytes);
  read_credential_settings(bytes);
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

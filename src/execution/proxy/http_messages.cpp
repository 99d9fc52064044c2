#include "execution/proxy/http_messages.hpp"

#include <set>

#include "base/encoding.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/proxy/failure.hpp"

namespace cordon::proxy {
namespace {

constexpr std::string_view http_scheme = "http://";
constexpr std::uint16_t http_port = 80;
constexpr std::string_view closing = "Connection: close\r\n\r\n";

// The fields that are meant for the far end, less Host.
std::string end_to_end_fields(const HttpHead& head) {
  std::set<std::string> dropped{"connection",       "host", "keep-alive", "proxy-authorization",
                                "proxy-connection", "te",   "upgrade"};
  for (const auto& [name, value] : head.fields) {
    if (base::ascii_lower(name) != "connection") continue;
    for (const std::string_view option : split_list(value)) dropped.insert(base::ascii_lower(option));
  }
  // Without its framing, a body would be read as the next message.
  dropped.erase("content-length");
  dropped.erase("transfer-encoding");

  std::string text;
  for (const auto& [name, value] : head.fields) {
    if (!dropped.contains(base::ascii_lower(name))) text += base::concat(name, ": ", value, "\r\n");
  }
  return text;
}

std::string authorization_for(const Upstream& next) {
  if (!next.credentials) return {};
  const std::string pair = base::concat(next.credentials->user, ":", next.credentials->password);
  return base::concat("Proxy-Authorization: Basic ", base::base64(pair), "\r\n");
}

Result<policy::Endpoint> endpoint_of(std::string_view authority, std::optional<std::uint16_t> default_port) {
  Result<policy::Endpoint> endpoint = policy::parse_endpoint(authority, default_port);
  if (endpoint) return endpoint;
  return fail(failure::malformed, base::concat("bad host in the request: ", endpoint.error().message));
}

std::string_view status_of(std::string_view code) {
  // Many clients show the status line of a failed CONNECT and nothing else.
  if (code == failure::refused) return "403 Host refused by cordon's network policy";
  if (code == failure::withheld) return "403 Credential withheld by cordon";
  if (code == failure::malformed) return "400 Bad Request";
  if (code == failure::timed_out) return "408 Request Timeout";
  if (code == failure::too_large) return "431 Request Header Fields Too Large";
  if (code == failure::busy) return "503 Service Unavailable";
  return "502 Bad Gateway";
}

}  // namespace

Result<HttpTarget> target_of(const HttpHead& request) {
  std::string_view rest = request.target;
  HttpTarget target;
  if (request.method == "CONNECT") {
    target.endpoint = CORDON_TRY(endpoint_of(rest, std::nullopt));
    return target;
  }
  if (base::ascii_lower(rest.substr(0, http_scheme.size())) != http_scheme) {
    return fail(failure::malformed,
                "this is a proxy: ask for a whole http:// URL, or use CONNECT for the rest");
  }
  rest = rest.substr(0, rest.find('#')).substr(http_scheme.size());
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?"));
  rest.remove_prefix(authority.size());
  target.endpoint = CORDON_TRY(endpoint_of(authority, http_port));
  target.path = base::concat(rest.starts_with('/') ? "" : "/", rest);
  return target;
}

std::string forwarded_request(const HttpHead& request, const HttpTarget& target, const Upstream* next) {
  const policy::Endpoint& endpoint = target.endpoint;
  const std::string authority = endpoint.port == http_port ? endpoint.host.text : to_string(endpoint);
  return base::concat(request.method, " ", next ? base::concat(http_scheme, authority) : "", target.path, " ",
                      request.version, "\r\nHost: ", authority, "\r\n", end_to_end_fields(request),
                      next ? authorization_for(*next) : "", closing);
}

std::string tunnelled_request(const HttpHead& request, const policy::Endpoint& endpoint,
                              std::uint16_t usual_port, AfterRequest after) {
  const std::string_view last = after == AfterRequest::close ? closing
                                : after == AfterRequest::keep_alive
                                    ? "\r\n"
                                    : "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
  return base::concat(request.method, " ", request.target, " ", request.version,
                      "\r\nHost: ", endpoint.port == usual_port ? endpoint.host.text : to_string(endpoint),
                      "\r\n", end_to_end_fields(request), last);
}

std::string connect_request(const policy::Endpoint& endpoint, const Upstream& next) {
  const std::string authority = to_string(endpoint);
  return base::concat("CONNECT ", authority, " HTTP/1.1\r\nHost: ", authority, "\r\n",
                      authorization_for(next), "\r\n");
}

std::string error_response(const Error& error) {
  const std::string body = base::concat("cordon: ", error.message, "\n");
  const std::string_view status =
      error.code == failure::no_login
          ? "407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=\"cordon\""
          : status_of(error.code);
  return base::concat("HTTP/1.1 ", status, "\r\nContent-Type: text/plain; charset=utf-8\r\n",
                      "Content-Length: ", std::to_string(body.size()), "\r\n", closing, body);
}

Result<std::string_view> ResponseFilter::pass(std::string_view bytes) {
  if (answered_) return bytes;
  out_.clear();
  while (!answered_) {
    const Result<bool> whole = parser_.read_head(bytes);
    if (!whole) return fail(failure::unreachable, base::concat("bad response: ", whole.error().message));
    if (!*whole) break;
    const HttpHead& head = parser_.head();
    answered_ = head.status / 100 != 1;
    out_ += base::concat(head.version, " ", std::to_string(head.status), " ", head.reason, "\r\n",
                         end_to_end_fields(head), answered_ ? closing : "\r\n");
    if (!answered_) parser_ = HttpParser(HttpParser::Kind::response);
  }
  return out_ += bytes;
}

Result<> ResponseTracker::end_head() {
  constexpr int switching_protocols = 101;
  const int status = parser_.head().status;
  if (status == switching_protocols) {
    if (after_ != AfterRequest::websocket)
      return fail(failure::unreachable, "the server switched protocols unasked");
    stage_ = Stage::switched;
  } else if (status / 100 == 1) {
    parser_ = HttpParser(HttpParser::Kind::response);
  } else {
    if (!parser_.head().keeps_alive) after_ = AfterRequest::close;
    stage_ = is_for_head_ || status == 204 || status == 304 ? Stage::whole : Stage::body;
  }
  return {};
}

Result<std::string_view> ResponseTracker::take(std::string_view bytes) {
  std::string_view rest = bytes;
  while (stage_ == Stage::head) {
    const Result<bool> whole = parser_.read_head(rest);
    if (!whole) return fail(failure::unreachable, base::concat("bad response: ", whole.error().message));
    if (!*whole) return bytes;
    CORDON_TRY(end_head());
  }
  if (stage_ == Stage::switched) return bytes;
  if (stage_ == Stage::body) {
    CORDON_TRY(parser_.skip_body(rest));
    if (parser_.is_whole()) stage_ = Stage::whole;
  }
  // They would be taken for the next response.
  if (!rest.empty()) after_ = AfterRequest::close;
  return bytes.substr(0, bytes.size() - rest.size());
}

}  // namespace cordon::proxy

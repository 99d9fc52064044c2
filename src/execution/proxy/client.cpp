#include "execution/proxy/client.hpp"

#include "base/encoding.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/proxy/credentials.hpp"
#include "execution/proxy/failure.hpp"
#include "execution/proxy/handshake.hpp"
#include "execution/proxy/http_messages.hpp"
#include "execution/proxy/interception.hpp"
#include "execution/proxy/route.hpp"
#include "execution/proxy/socks.hpp"

namespace cordon::proxy {
namespace {

// How long a client gets to take its last bytes and close.
constexpr std::chrono::seconds parting{2};

/// Empty if the request has none.
std::string_view field_of(const HttpHead& head, std::string_view name) {
  for (const HttpHead::Field& field : head.fields) {
    if (base::ascii_lower(field.name) == name) return field.value;
  }
  return "";
}

/// Takes as long wherever they differ.
bool is_same_secret(std::string_view given, std::string_view wanted) {
  int difference = given.size() == wanted.size() ? 0 : 1;
  for (std::size_t at = 0; at < std::min(given.size(), wanted.size()); ++at)
    difference |= given[at] ^ wanted[at];
  return difference == 0;
}

class Client {
 public:
  Client(const Settings& settings, Socket& socket) : settings_(settings), socket_(socket) {}

  void serve() {
    const Result<> served = dispatch();
    const Deadline deadline = Clock::now() + parting;
    if (!served && (word_error_ == nullptr || served.error().code == failure::reset)) return socket_.cut();
    if (!served && !socket_.send(word_error_(served.error()), deadline)) return;
    socket_.finish(deadline);
  }

 private:
  Result<> dispatch() {
    CORDON_TRY(socket_.fill(1, request_deadline_));
    if (settings_.is_gateway && socket_.is_unix()) return serve_without_tls();
    return socket_.unread[0] == socks::version && !settings_.is_gateway ? serve_socks() : serve_http();
  }

  // gh sends its requests to a Unix socket as they would be inside TLS.
  Result<> serve_without_tls() {
    word_error_ = error_response;
    HttpParser request(HttpParser::Kind::request);
    for (std::size_t taken = 0;; taken = socket_.unread.size()) {
      CORDON_TRY(socket_.fill(taken + 1, request_deadline_));
      std::string_view more = std::string_view(socket_.unread).substr(taken);
      if (CORDON_TRY(request.read_head(more))) break;
    }
    const Result<policy::Endpoint> endpoint = policy::parse_endpoint(field_of(request.head(), "host"), 443);
    if (!endpoint) return fail(failure::malformed, "the request names no host");
    if (!settings_.tls) return fail(failure::unreachable, "there are no certificates to verify servers by");
    Route route = CORDON_TRY(open_route(settings_, Protocol::connect, *endpoint));
    word_error_ = nullptr;
    return add_tls(settings_, socket_, route, *endpoint);
  }

  Result<> serve_socks() {
    if (!CORDON_TRY(greet_socks_client(socket_, request_deadline_))) return {};
    word_error_ = socks::error_reply;
    const std::string request = CORDON_TRY(receive_socks_message(socket_, request_deadline_));
    const policy::Endpoint endpoint = CORDON_TRY(socks::parse_request(request));
    return tunnel(Protocol::socks, endpoint, socks::success_reply());
  }

  Result<> serve_http() {
    word_error_ = error_response;
    HttpParser request(HttpParser::Kind::request);
    CORDON_TRY(receive_head(socket_, request, request_deadline_));
    has_login_ = !settings_.login.empty() && is_same_secret(field_of(request.head(), "proxy-authorization"),
                                                            "Basic " + base::base64(settings_.login));
    if (settings_.is_gateway && !has_login_)
      return fail(failure::no_login, "this proxy serves one command only");
    const HttpTarget target = CORDON_TRY(target_of(request.head()));
    if (request.head().method != "CONNECT") return forward(request, target);
    return tunnel(Protocol::connect, target.endpoint, tunnel_established);
  }

  // A server of the command's own may have taken the port of a credential's host.
  [[nodiscard]] bool has_credential_for(const policy::Endpoint& endpoint, const Route& route) const {
    return !route.is_commands_own && settings_.credentials &&
           settings_.credentials->cover(endpoint, has_login_);
  }

  Result<> tunnel(Protocol protocol, const policy::Endpoint& endpoint, std::string_view success) {
    Route route = CORDON_TRY(open_route(settings_, protocol, endpoint));
    word_error_ = nullptr;
    if (has_credential_for(endpoint, route)) {
      CORDON_TRY(socket_.send(success, Clock::now() + settings_.limits.request));
      return intercept(settings_, socket_, route, endpoint);
    }
    route.socket.unread.insert(0, success);
    socket_.undelivered = settings_.undelivered.lock();
    return relay(socket_, route.socket, {}, {}, settings_.limits.idle);
  }

  // Only this one request goes out. Were the bytes after it passed on, an upstream proxy would take them for
  // a request that nobody checked.
  Result<> forward(HttpParser& request, const HttpTarget& target) {
    const std::string body_start(CORDON_TRY(request.read_body(socket_.unread)));
    socket_.unread.clear();
    Route route = CORDON_TRY(open_route(settings_, Protocol::http, target.endpoint));
    HttpHead sent = request.head();
    bool awaits_status = has_credential_for(target.endpoint, route) &&
                         CORDON_TRY(settings_.credentials->put_into(
                             sent, target, route.is_local ? Transport::confidential : Transport::readable));
    const std::string head = forwarded_request(sent, target, route.http_proxy ? &*route.http_proxy : nullptr);
    CORDON_TRY(route.socket.send(head + body_start, Clock::now() + settings_.limits.idle));

    ResponseFilter response;
    socket_.undelivered = settings_.undelivered.lock();
    Result<> relayed = relay(
        socket_, route.socket, [&](std::string_view bytes) { return request.read_body(bytes); },
        [&](std::string_view bytes) {
          Result<std::string_view> passed = response.pass(bytes);
          if (response.has_answered() && std::exchange(awaits_status, false))
            settings_.credentials->take_status(target.endpoint, response.status());
          return passed;
        },
        settings_.limits.idle);
    if (response.has_answered()) word_error_ = nullptr;
    return relayed;
  }

  const Settings& settings_;
  Socket& socket_;
  Deadline request_deadline_ = Clock::now() + settings_.limits.request;
  bool has_login_ = false;
  /// Null while the client's protocol has no place for an error.
  std::string (*word_error_)(const Error&) = nullptr;
};

}  // namespace

void serve_client(const Settings& settings, Socket& client) {
  Client(settings, client).serve();
}

}  // namespace cordon::proxy

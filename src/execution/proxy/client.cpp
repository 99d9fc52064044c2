#include "execution/proxy/client.hpp"

#include "base/result.hpp"
#include "execution/proxy/credentials.hpp"
#include "execution/proxy/handshake.hpp"
#include "execution/proxy/http_messages.hpp"
#include "execution/proxy/interception.hpp"
#include "execution/proxy/route.hpp"
#include "execution/proxy/socks.hpp"

namespace cordon::proxy {
namespace {

// How long a client gets to take its last bytes and close.
constexpr std::chrono::seconds parting{2};

class Client {
 public:
  Client(const Settings& settings, Socket& socket) : settings_(settings), socket_(socket) {}

  void serve() {
    const Result<> served = dispatch();
    const Deadline deadline = Clock::now() + parting;
    if (!served && word_error_ != nullptr && !socket_.send(word_error_(served.error()), deadline)) return;
    socket_.finish(deadline);
  }

 private:
  Result<> dispatch() {
    CORDON_TRY(socket_.fill(1, request_deadline_));
    return socket_.unread[0] == socks::version ? serve_socks() : serve_http();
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
    const HttpTarget target = CORDON_TRY(target_of(request.head()));
    if (request.head().method != "CONNECT") return forward(request, target);
    return tunnel(Protocol::connect, target.endpoint, tunnel_established);
  }

  [[nodiscard]] bool has_credential_for(const policy::Endpoint& endpoint) const {
    return settings_.credentials && settings_.credentials->cover(endpoint);
  }

  Result<> tunnel(Protocol protocol, const policy::Endpoint& endpoint, std::string_view success) {
    Route route = CORDON_TRY(open_route(settings_, protocol, endpoint));
    word_error_ = nullptr;
    if (has_credential_for(endpoint)) {
      CORDON_TRY(socket_.send(success, Clock::now() + settings_.limits.request));
      return intercept(settings_, socket_, route, endpoint);
    }
    route.socket.unread.insert(0, success);
    return relay(socket_, route.socket, {}, {}, settings_.limits.idle);
  }

  // Only this one request goes out. Were the bytes after it passed on, an upstream proxy would take them for
  // a request that nobody checked.
  Result<> forward(HttpParser& request, const HttpTarget& target) {
    const std::string body_start(CORDON_TRY(request.read_body(socket_.unread)));
    socket_.unread.clear();
    Route route = CORDON_TRY(open_route(settings_, Protocol::http, target.endpoint));
    HttpHead sent = request.head();
    if (has_credential_for(target.endpoint))
      CORDON_TRY(settings_.credentials->put_into(
          sent, target, route.is_local ? Transport::confidential : Transport::readable));
    const std::string head = forwarded_request(sent, target, route.http_proxy ? &*route.http_proxy : nullptr);
    CORDON_TRY(route.socket.send(head + body_start, Clock::now() + settings_.limits.idle));

    ResponseFilter response;
    Result<> relayed = relay(
        socket_, route.socket, [&](std::string_view bytes) { return request.read_body(bytes); },
        [&](std::string_view bytes) { return response.pass(bytes); }, settings_.limits.idle);
    if (response.has_answered()) word_error_ = nullptr;
    return relayed;
  }

  const Settings& settings_;
  Socket& socket_;
  Deadline request_deadline_ = Clock::now() + settings_.limits.request;
  /// Null while the client's protocol has no place for an error.
  std::string (*word_error_)(const Error&) = nullptr;
};

}  // namespace

void serve_client(const Settings& settings, Socket& client) {
  Client(settings, client).serve();
}

}  // namespace cordon::proxy

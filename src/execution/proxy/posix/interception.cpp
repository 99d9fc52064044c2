#include "execution/proxy/interception.hpp"

#include <array>
#include <optional>

#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/proxy/credentials.hpp"
#include "execution/proxy/failure.hpp"
#include "execution/proxy/posix/byte_stream.hpp"
#include "execution/proxy/posix/nonblocking.hpp"

namespace cordon::proxy {
namespace {

constexpr char tls_handshake_record = 22;

/// One request at a time, over one connection on each side. When either ends, so does the other.
class Interception {
 public:
  Interception(const Settings& settings, Socket& client, Socket& server, const policy::Endpoint& endpoint)
      : settings_(settings), endpoint_(endpoint), client_(client), server_(server) {}

  Result<> serve_tls(bool client_speaks_it) {
    usual_port_ = 443;
    const Deadline deadline = Clock::now() + settings_.limits.connect;
    const Result<> verified =
        server_.start_tls(CORDON_TRY(settings_.tls->toward_server(endpoint_.host)), deadline);
    const std::string name = to_string(endpoint_);
    Result<> accepted;
    if (client_speaks_it) {
      accepted = client_.start_tls(CORDON_TRY(settings_.tls->toward_client(endpoint_.host)),
                                   Clock::now() + settings_.limits.request);
    }
    if (!accepted) {
      settings_.credentials->note(base::concat(
          "a program gave up on the proxy's TLS for ", name,
          "; for a credential's hosts it must speak HTTP/1.1 and trust the certificates in $SSL_CERT_FILE"));
      return accepted;
    }
    if (verified) return serve();
    const Error error{std::string(failure::unreachable),
                      base::concat("nothing was sent to ", name, ": ", verified.error().message)};
    settings_.credentials->note(error.message);
    // A client takes an answer that comes before its request for a fault of the connection.
    while (client_.receive().empty() && client_.input() == ByteStream::Input::open) CORDON_TRY(wait());
    return end_with(error);
  }

  Result<> serve() {
    for (bool goes_on = true; goes_on;) {
      has_answered_ = false;
      const Result<bool> served = serve_request();
      if (!served) return has_answered_ ? std::unexpected(served.error()) : end_with(served.error());
      goes_on = *served;
    }
    if (server_.was_reset() || client_.was_reset()) return fail(failure::reset, "the connection was reset");
    // Otherwise the client could take a response that was cut off for a whole one.
    if (server_.input() != ByteStream::Input::cut) client_.end_output();
    server_.end_output();
    return {};
  }

 private:
  Result<> end_with(const Error& error) {
    const std::string response = error_response(error);
    for (std::string_view rest = response;;) {
      client_.send_some(rest);
      if (rest.empty() || !client_.takes_output()) break;
      CORDON_TRY(wait());
    }
    client_.end_output();
    return {};
  }

  Result<> wait() {
    std::array watched{client_.take_awaited(), server_.take_awaited()};
    if (watched[1].events == 0) watched[1].fd = -1;
    if (!wait_for(watched, Clock::now() + settings_.limits.idle))
      return fail(failure::timed_out, "the connection was idle too long");
    // Asked for no event, the client still tells when it was reset or shut down.
    if (watched[0].events == 0 && watched[0].revents != 0)
      return fail(failure::unreachable, "the client has gone");
    return {};
  }

  /// False if either side ends first.
  Result<bool> await_head(HttpParser& request) {
    while (true) {
      if (from_client_.empty()) from_client_ = client_.receive();
      if (!from_client_.empty()) {
        if (CORDON_TRY(request.read_head(from_client_))) return true;
        continue;
      }
      const bool has_spoken_unasked = !server_.receive().empty();
      if (has_spoken_unasked || server_.input() != ByteStream::Input::open ||
          client_.input() != ByteStream::Input::open || !wait())
        return false;
    }
  }

  /// Whether another may follow.
  Result<bool> serve_request() {
    HttpParser request(HttpParser::Kind::request);
    if (!CORDON_TRY(await_head(request))) return false;
    HttpHead head = request.head();
    if (!head.target.starts_with('/'))
      return fail(failure::malformed, "a request in a tunnel must name a path");
    // A server may cut the path there, and so serve another than the one that the rules saw.
    if (head.target.contains('#')) return fail(failure::malformed, "a request's target cannot hold '#'");
    awaits_status_ =
        CORDON_TRY(settings_.credentials->put_into(head, {endpoint_, head.target}, Transport::confidential));
    const AfterRequest after = what_follows(head);
    const std::string start = base::concat(tunnelled_request(head, endpoint_, usual_port_, after),
                                           CORDON_TRY(request.take_body(from_client_)));
    ResponseTracker response(head.method, after);
    // A client that is not told of the end would send its next request into it.
    if (after == AfterRequest::close) last_response_.emplace();
    return CORDON_TRY(exchange(start, request, response)) && !has_passed_end_;
  }

  /// For when the whole request has gone out. Passes the client's end on, so that the server can give up a
  /// cancelled request. False if the client can take no answer.
  bool watch_client() {
    if (has_passed_end_) return true;
    if (from_client_.empty()) from_client_ = client_.receive();
    if (client_.input() == ByteStream::Input::cut) return false;
    has_passed_end_ =
        client_.input() == ByteStream::Input::ended || (!from_client_.empty() && client_.has_hung_up());
    if (has_passed_end_) server_.end_output();
    return true;
  }

  Result<std::string_view> for_client(ResponseTracker& response, std::string_view bytes) {
    const std::string_view own = CORDON_TRY(response.take(bytes));
    if (response.status() != 0 && std::exchange(awaits_status_, false))
      settings_.credentials->take_status(endpoint_, response.status());
    return last_response_ ? last_response_->pass(own) : own;
  }

  /// Each direction reads only when it has nothing left to write. Both run at once, since a server may answer
  /// before it has read a body.
  Result<bool> exchange(std::string_view up, HttpParser& request, ResponseTracker& response) {
    for (std::string_view down;;) {
      bool has_read = false;
      if (up.empty() && (!request.is_whole() || response.has_switched())) {
        if (from_client_.empty()) from_client_ = client_.receive();
        has_read = !from_client_.empty();
        if (!has_read && client_.input() != ByteStream::Input::open) return false;
        up = response.has_switched() ? std::exchange(from_client_, {})
                                     : CORDON_TRY(request.take_body(from_client_));
      }
      const std::size_t unsent = up.size() + down.size();
      server_.send_some(up);
      client_.send_some(down);
      if (!client_.takes_output()) return false;
      if (down.empty() && response.is_whole())
        return response.keeps_alive() && request.is_whole() && up.empty();
      const bool has_written = up.size() + down.size() < unsent;

      if (down.empty()) {
        const std::string_view bytes = server_.receive();
        if (bytes.empty() && server_.input() != ByteStream::Input::open) return false;
        if (!bytes.empty()) down = CORDON_TRY(for_client(response, bytes));
        has_read = has_read || !bytes.empty();
        has_answered_ = has_answered_ || !bytes.empty();
      }
      if (has_read || has_written) continue;
      if (up.empty() && request.is_whole() && !response.has_switched() && !watch_client()) return false;
      CORDON_TRY(wait());
    }
  }

  const Settings& settings_;
  const policy::Endpoint& endpoint_;
  ByteStream client_;
  ByteStream server_;
  std::uint16_t usual_port_ = 80;
  /// Received and not yet used.
  std::string_view from_client_;
  /// The request has a credential.
  bool awaits_status_ = false;
  /// It is then too late for an error response.
  bool has_answered_ = false;
  /// The server has been told that the client sends no more.
  bool has_passed_end_ = false;
  /// Absent while another request may follow.
  std::optional<ResponseFilter> last_response_;
};

}  // namespace

Result<> intercept(const Settings& settings, Socket& client, Route& route, const policy::Endpoint& endpoint) {
  CORDON_TRY(client.fill(1, Clock::now() + settings.limits.idle));
  const bool is_tls = client.unread[0] == tls_handshake_record;
  if (!is_tls && !route.is_local) return relay(client, route.socket, {}, {}, settings.limits.idle);
  Interception interception(settings, client, route.socket, endpoint);
  return is_tls ? interception.serve_tls(/*client_speaks_it=*/true) : interception.serve();
}

Result<> add_tls(const Settings& settings, Socket& client, Route& route, const policy::Endpoint& endpoint) {
  return Interception(settings, client, route.socket, endpoint).serve_tls(/*client_speaks_it=*/false);
}

}  // namespace cordon::proxy

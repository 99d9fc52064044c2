#include "execution/proxy/handshake.hpp"

#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/proxy/failure.hpp"
#include "execution/proxy/http_messages.hpp"
#include "execution/proxy/socks.hpp"

namespace cordon::proxy {
namespace {

Result<std::string> take(Socket& socket, std::size_t count, Deadline deadline) {
  CORDON_TRY(socket.fill(count, deadline));
  std::string taken = socket.unread.substr(0, count);
  socket.unread.erase(0, count);
  return taken;
}

// Both of a SOCKS server's early answers are a version and one byte that matters.
Result<char> ask(Socket& socket, std::string_view question, Deadline deadline) {
  CORDON_TRY(socket.send(question, deadline));
  return CORDON_TRY(take(socket, 2, deadline))[1];
}

Result<> request_http_tunnel(Socket& socket, const Upstream& upstream, const policy::Endpoint& endpoint,
                             Deadline deadline) {
  CORDON_TRY(socket.send(connect_request(endpoint, upstream), deadline));
  HttpParser parser(HttpParser::Kind::response);
  CORDON_TRY(receive_head(socket, parser, deadline));
  const HttpHead& head = parser.head();
  if (head.status / 100 == 2) return {};
  return fail(failure::unreachable,
              base::concat("it answered ", std::to_string(head.status), " ", base::inert(head.reason)));
}

Result<> request_socks_tunnel(Socket& socket, const Upstream& upstream, const policy::Endpoint& endpoint,
                              Deadline deadline) {
  const std::string greeting =
      upstream.credentials
          ? std::string{socks::version, 2, socks::no_authentication, socks::password_authentication}
          : std::string{socks::version, 1, socks::no_authentication};
  const char method = CORDON_TRY(ask(socket, greeting, deadline));
  if (method == socks::password_authentication && upstream.credentials) {
    const std::string login =
        CORDON_TRY(socks::login(upstream.credentials->user, upstream.credentials->password));
    const char verdict = CORDON_TRY(ask(socket, login, deadline));
    if (verdict != socks::succeeded) return fail(failure::unreachable, "it rejected the credentials");
  } else if (method != socks::no_authentication) {
    return fail(failure::unreachable, "it asks for other credentials");
  }
  CORDON_TRY(socket.send(socks::request(endpoint), deadline));
  const std::uint8_t reply = CORDON_TRY(receive_socks_message(socket, deadline))[1];
  if (reply == socks::succeeded) return {};
  return fail(failure::unreachable, base::concat("it answered with SOCKS5 reply ", std::to_string(reply)));
}

}  // namespace

Result<> receive_head(Socket& socket, HttpParser& parser, Deadline deadline) {
  for (bool whole = false; !whole;) {
    CORDON_TRY(socket.fill(1, deadline));
    std::string_view rest = socket.unread;
    whole = CORDON_TRY(parser.read_head(rest));
    socket.unread.erase(0, socket.unread.size() - rest.size());
  }
  return {};
}

Result<bool> greet_socks_client(Socket& client, Deadline deadline) {
  const std::uint8_t count = CORDON_TRY(take(client, 2, deadline))[1];
  const bool agreed = CORDON_TRY(take(client, count, deadline)).contains(socks::no_authentication);
  const std::string answer{socks::version, agreed ? socks::no_authentication : socks::no_acceptable_method};
  CORDON_TRY(client.send(answer, deadline));
  return agreed;
}

Result<std::string> receive_socks_message(Socket& socket, Deadline deadline) {
  CORDON_TRY(socket.fill(socks::prefix_size, deadline));
  const std::size_t size = CORDON_TRY(socks::message_size(socket.unread));
  return take(socket, size, deadline);
}

Result<> request_tunnel(Socket& socket, const Upstream& upstream, const policy::Endpoint& endpoint,
                        Deadline deadline) {
  return upstream.kind == Upstream::Kind::http ? request_http_tunnel(socket, upstream, endpoint, deadline)
                                               : request_socks_tunnel(socket, upstream, endpoint, deadline);
}

}  // namespace cordon::proxy

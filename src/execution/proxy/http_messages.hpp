#pragma once

#include <string>
#include <string_view>

#include "execution/proxy/http_parser.hpp"
#include "execution/proxy/upstream.hpp"
#include "policy/host_pattern.hpp"

namespace cordon::proxy {

inline constexpr std::string_view tunnel_established = "HTTP/1.1 200 Connection established\r\n\r\n";

struct HttpTarget {
  policy::Endpoint endpoint;
  /// With the query. Empty for CONNECT.
  std::string path;
};

enum class AfterRequest { close, keep_alive, websocket };

/// Where a request wants to go, by its first line alone: the Host field has no say.
[[nodiscard]] Result<HttpTarget> target_of(const HttpHead& request);
/// The head to send on, addressed to `target` and to nothing else. `next` is the HTTP proxy that will read
/// it, or null if the server itself will.
[[nodiscard]] std::string forwarded_request(const HttpHead& request, const HttpTarget& target,
                                            const Upstream* next);
/// The head to send on of a request that came through a tunnel to `endpoint`, whose scheme has `usual_port`.
[[nodiscard]] std::string tunnelled_request(const HttpHead& request, const policy::Endpoint& endpoint,
                                            std::uint16_t usual_port, AfterRequest after);
[[nodiscard]] std::string connect_request(const policy::Endpoint& endpoint, const Upstream& next);
/// A whole response.
[[nodiscard]] std::string error_response(const Error& error);

/// Passes a server's response on, telling the client that the connection ends with it.
class ResponseFilter {
 public:
  /// What to send for `bytes`. May point into `bytes`; valid until the next call.
  [[nodiscard]] Result<std::string_view> pass(std::string_view bytes);
  /// Whether the final head has passed, after which it is too late for an error response.
  [[nodiscard]] bool has_answered() const { return answered_; }
  /// 0 until then.
  [[nodiscard]] int status() const { return answered_ ? parser_.head().status : 0; }

 private:
  HttpParser parser_{HttpParser::Kind::response};
  bool answered_ = false;
  std::string out_;
};

/// Finds the end of the response to one request, whose bytes are passed on as they are.
class ResponseTracker {
 public:
  ResponseTracker(std::string_view method, AfterRequest after)
      : is_for_head_(method == "HEAD"), after_(after) {}

  /// The start of `bytes` that belongs to it.
  [[nodiscard]] Result<std::string_view> take(std::string_view bytes);
  /// 0 until the final head has passed.
  [[nodiscard]] int status() const { return stage_ == Stage::head ? 0 : parser_.head().status; }
  [[nodiscard]] bool is_whole() const { return stage_ == Stage::whole; }
  /// From here on neither side speaks HTTP.
  [[nodiscard]] bool has_switched() const { return stage_ == Stage::switched; }
  /// Once it is whole: whether another request may follow.
  [[nodiscard]] bool keeps_alive() const { return after_ != AfterRequest::close; }

 private:
  enum class Stage { head, body, switched, whole };

  [[nodiscard]] Result<> end_head();

  HttpParser parser_{HttpParser::Kind::response};
  Stage stage_ = Stage::head;
  bool is_for_head_;
  AfterRequest after_;
};

}  // namespace cordon::proxy

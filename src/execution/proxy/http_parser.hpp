#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/error.hpp"

namespace cordon::proxy {

inline constexpr std::size_t largest_head = std::size_t{64} << 10;

struct HttpHead {
  struct Field {
    std::string name;
    std::string value;
  };

  /// Of a request.
  std::string method;
  std::string target;
  /// Of a response.
  int status = 0;
  std::string reason;

  /// HTTP/1.0 or HTTP/1.1.
  std::string version;
  std::vector<Field> fields;
  /// Another message may follow on the connection.
  bool keeps_alive = false;
  /// Of a request.
  bool has_body = false;
};

/// Reads one HTTP/1 message, in pieces of any size, and nothing after it. Not to be used after an error.
class HttpParser {
 public:
  enum class Kind { request, response };

  explicit HttpParser(Kind kind);
  HttpParser(HttpParser&&) noexcept;
  HttpParser& operator=(HttpParser&&) noexcept;
  ~HttpParser();

  /// Takes the head's bytes off the front of `bytes`. True once the head is whole.
  [[nodiscard]] Result<bool> read_head(std::string_view& bytes);
  /// No part of a whole head holds a line break or a NUL.
  [[nodiscard]] const HttpHead& head() const;
  /// The part of the body that lies in `bytes`, framed afresh, so that no server can disagree on where it
  /// ends. Trailers and all bytes after the body are dropped. Valid until the next call.
  [[nodiscard]] Result<std::string_view> read_body(std::string_view bytes);
  /// The same, but takes the body's bytes off the front of `bytes`.
  [[nodiscard]] Result<std::string_view> take_body(std::string_view& bytes);
  /// Only takes them off.
  [[nodiscard]] Result<> skip_body(std::string_view& bytes);
  [[nodiscard]] bool is_whole() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cordon::proxy

#pragma once

#include <expected>
#include <string>
#include <string_view>
#include <vector>

#include "calls/report/json.hpp"
#include "frontends/rpc/framer.hpp"

// JSON-RPC 2.0, one message a line.

namespace cordon::rpc {

using report::Json;
using report::member;

inline constexpr int parse_error = -32700;
inline constexpr int invalid_request = -32600;
inline constexpr int method_not_found = -32601;
inline constexpr int invalid_params = -32602;
inline constexpr int internal_error = -32603;

// The JSON type's destructor may allocate, which clang-tidy takes for an escaping exception.
// NOLINTBEGIN(bugprone-exception-escape)
struct Message {
  enum class Kind { request, notification, result, error };

  Kind kind = Kind::notification;
  /// A string or an integer; null in a notification, and perhaps in an error.
  Json id;
  std::string method;
  /// The params, the result or the error.
  Json body;

  [[nodiscard]] bool is_response() const { return kind == Kind::result || kind == Kind::error; }
};

/// An error to send back. `id` is null if the request's could not be read.
struct Fault {
  int code = invalid_request;
  std::string message;
  Json id;
  Json data;
};
// NOLINTEND(bugprone-exception-escape)

[[nodiscard]] std::expected<Message, Fault> parse(const Frame& frame);
/// Empty unless the frame is a batch, which `parse` refuses.
[[nodiscard]] std::vector<std::expected<Message, Fault>> parse_batch(const Frame& frame);

// Each gives one line, with its ending.
[[nodiscard]] std::string line_of(Message message);
[[nodiscard]] std::string request_line(const Json& id, std::string_view method, Json params);
[[nodiscard]] std::string notification_line(std::string_view method, Json params);
[[nodiscard]] std::string result_line(const Json& id, Json result);
[[nodiscard]] std::string error_line(const Fault& fault);

}  // namespace cordon::rpc

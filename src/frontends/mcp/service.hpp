#pragma once

#include <cstddef>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

#include "cordon/tools.hpp"

namespace cordon::mcp {

struct Question {
  std::string prompt;
  bool can_be_kept = false;
};

struct Request {
  std::string tool;
  /// A JSON object.
  std::string arguments;
  std::stop_token stop;
  /// Puts a question to the person through the client, and blocks. Empty if the client cannot be asked.
  std::function<Answer(const Question&, const std::stop_token&)> ask;
  std::function<void(std::string_view)> on_output;
};

/// What the protocol serves.
struct Service {
  std::string version;
  /// A JSON array.
  std::string tools;
  std::size_t max_calls_at_once = 2;
  std::function<std::string()> instructions;
  /// Called on many threads at once. An error is the client's fault.
  std::function<Result<ToolResult>(const Request&)> call;
};

[[nodiscard]] Service service_of(Toolbox& toolbox, std::string version);

}  // namespace cordon::mcp

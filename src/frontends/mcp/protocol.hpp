#pragma once

#include <expected>
#include <optional>
#include <string>
#include <string_view>

#include "frontends/mcp/service.hpp"
#include "frontends/rpc/message.hpp"

// The shapes of MCP's messages, in both generations. Nothing here has state.

namespace cordon::mcp {

using rpc::Json;

/// `handshake`: up to 2025-11-25, with `initialize`. `stateless`: 2026-07-28, where each request stands
/// alone.
enum class Generation { handshake, stateless };

/// A tools/call request.
struct CallRequest {
  Generation generation = Generation::handshake;
  /// Both as JSON text. The token is empty if the client wants no progress.
  std::string id;
  std::string progress_token;
  std::string tool;
  /// With its members sorted, so that equal arguments are equal text.
  std::string arguments;
  /// Only a stateless request says so itself.
  bool client_can_ask = false;
  /// From 2025-11-25 on, bad arguments are a result, so that the model can correct itself.
  bool takes_argument_errors = true;
  /// Set when this repeats a call in order to answer its question.
  std::optional<std::string> state;
  /// Absent if the client left it out.
  std::optional<Answer> answer;
  /// The server's, which every stateless result states.
  std::string version;
};

[[nodiscard]] std::expected<Generation, rpc::Fault> generation_of(const rpc::Message& request);
[[nodiscard]] std::expected<CallRequest, rpc::Fault> read_call(const rpc::Message& request,
                                                               Generation generation, const Service& service);
/// Whether these client capabilities include showing a form.
[[nodiscard]] bool can_ask(const Json& capabilities);
/// Whether the version that this `initialize` request settles on is older than 2025-11-25.
[[nodiscard]] bool asks_for_older_version(const rpc::Message& request);
/// Whether it is the one version that has batches.
[[nodiscard]] bool asks_for_batches(const rpc::Message& request);
/// Anything short of an explicit yes is a no.
[[nodiscard]] Answer read_answer(const rpc::Message& response);

// Each gives one line to send.

/// For every request but tools/call.
[[nodiscard]] std::string answer_directly(const rpc::Message& request, Generation generation,
                                          const Service& service);
[[nodiscard]] std::string call_result(const CallRequest& call, const ToolResult& result);
/// For a call that the tools would not take.
[[nodiscard]] std::string call_refusal(const CallRequest& call, const Error& error);
[[nodiscard]] std::string call_failure(const CallRequest& call, int code, std::string message);
[[nodiscard]] std::string call_progress(const CallRequest& call, std::uint64_t seconds,
                                        std::string_view text);
/// A request of the server's whose id is `token`, or the call's result with `token` as its state.
[[nodiscard]] std::string call_question(const CallRequest& call, const Question& question,
                                        const std::string& token);
[[nodiscard]] std::string question_withdrawn(const std::string& token);

}  // namespace cordon::mcp

// The MCP message loop, with the real argument checks and a stand-in for the tools.

#include <cstdint>
#include <cstdlib>
#include <utility>

#include "frontends/mcp/server.hpp"
#include "frontends/rpc/message.hpp"
#include "frontends/tools/encoding.hpp"

namespace {

using namespace cordon;

Result<ToolResult> call(const mcp::Request& request) {
  using enum tools::Parameter::Type;
  const tools::Tool tool{.name = "bash",
                         .parameters = {{"command", text, "", true},
                                        {"timeoutMs", count},
                                        {"run_in_background", flag},
                                        {"writable_paths", texts}}};
  const Result<tools::Arguments> arguments = tools::decode_arguments(tool, request.arguments);
  if (!arguments) return std::unexpected(arguments.error());
  const std::string command = arguments->text("command");
  request.on_output(command);
  if (request.ask && !arguments->texts("writable_paths").empty()) {
    // No input can guess a question's token, so none may get a yes.
    const Answer answer = request.ask({command, true}, request.stop);
    if (answer == Answer::allow_once || answer == Answer::allow_for_session) std::abort();
  }
  return tools::encode_reply({.body = command, .fields = {{"stdout", command}}});
}

void check_line(std::string_view line) {
  const rpc::Frame frame{std::string(line)};
  if (line.find('\n') != line.size() - 1 || (!rpc::parse(frame) && rpc::parse_batch(frame).empty()))
    std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const auto check_piece = [line = std::string()](std::string_view piece) mutable {
    line += piece;
    if (line.ends_with('\n')) check_line(std::exchange(line, {}));
  };
  mcp::Server server({.tools = "[]", .max_calls_at_once = 4, .instructions = [] { return ""; }, .call = call},
                     check_piece);
  server.receive(input.substr(0, size / 2));
  server.receive(input.substr(size / 2));
  server.receive("\n");
  server.finish(std::chrono::seconds(10));
  return 0;
}

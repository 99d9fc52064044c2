#include "frontends/mcp/service.hpp"

#include <algorithm>

#include "execution/shell/native_shell.hpp"

namespace cordon::mcp {
namespace {

constexpr std::size_t most_calls_at_once = 256;

Result<ToolResult> call_tool(Toolbox& toolbox, const Request& request) {
  ToolCall call{
      .name = request.tool,
      .arguments = request.arguments,
      .asking = {.answerer_name = "mcp-client", .stop = request.stop, .answers_waiting_calls = true},
      .on_output = request.on_output};
  if (request.ask) {
    call.asking.answerer = [&request](const Escalation& escalation, const std::stop_token& stop) {
      return request.ask({render_prompt(escalation), escalation.can_be_kept()}, stop);
    };
  }
  return toolbox.call(call);
}

}  // namespace

Service service_of(Toolbox& toolbox, std::string version) {
  return {.version = std::move(version),
          .tools = toolbox.list(),
          .max_calls_at_once = std::min(most_calls_at_once, shell::max_commands_at_once()),
          .instructions = [&toolbox] { return toolbox.context().value_or(""); },
          .call = [&toolbox](const Request& request) { return call_tool(toolbox, request); }};
}

}  // namespace cordon::mcp

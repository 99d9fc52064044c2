#include "frontends/agent/prompt_hook.hpp"

#include "calls/report/json.hpp"

namespace cordon::agent {

std::optional<std::string> prompt_in(std::string_view hook_input) {
  constexpr std::size_t max_prompt_bytes = 1024;
  const auto top_level = [](int depth, report::Json::parse_event_t /*event*/, report::Json& /*value*/) {
    return depth <= 1;
  };
  const report::Json input = report::Json::parse(hook_input, top_level, false);
  // Input that cannot be read still stands for a prompt.
  const report::Json& given = report::member(input, "prompt");
  const std::string prompt = given.is_string() ? given.get<std::string>() : "";
  // A task for a subagent, and the news that a background command has ended.
  if (input.contains("agent_id") || input.contains("agentId") || prompt.starts_with("<task-notification>"))
    return std::nullopt;
  return prompt.substr(0, max_prompt_bytes);
}

}  // namespace cordon::agent

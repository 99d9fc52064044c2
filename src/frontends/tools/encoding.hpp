#pragma once

#include <string>
#include <vector>

#include "cordon/tools.hpp"
#include "frontends/tools/catalog.hpp"
#include "frontends/tools/reply.hpp"

// The tools' schemas, arguments and results as JSON.

namespace cordon::tools {

[[nodiscard]] std::string encode_catalog(const std::vector<Tool>& tools);
/// Fails with INVALID_ARGUMENTS. A null counts as absent.
[[nodiscard]] Result<Arguments> decode_arguments(const Tool& tool, const std::string& json);
[[nodiscard]] ToolResult encode_reply(const Reply& reply);
/// What a hook reads on stdin. `reply` is null before the tool has run.
[[nodiscard]] std::string encode_hook_input(const ToolCall& call, const Session& session, const Reply* reply);

}  // namespace cordon::tools

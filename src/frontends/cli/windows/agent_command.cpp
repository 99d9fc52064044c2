#include "frontends/cli/commands.hpp"

namespace cordon::cli {

Result<int> agent_main(Arguments /*arguments*/) {
  return fail(codes::sandbox_unavailable,
              "'cordon agent' is unavailable on Windows; give the agent 'cordon mcp' instead");
}

}  // namespace cordon::cli

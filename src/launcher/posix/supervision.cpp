#include "launcher/posix/supervision.hpp"

#include <unistd.h>

#include "base/descriptor.hpp"
#include "base/result.hpp"
#include "launcher/protocol/messages.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon::launcher {

Result<std::vector<std::string>> await_request() {
  const base::Descriptor source(protocol::request_descriptor);
  for (protocol::MessageReader<protocol::Instruction> reader; reader.read_from(source.get());) {
    std::optional<protocol::Instruction> instruction = reader.next();
    auto* const request = instruction ? std::get_if<protocol::RunRequest>(&*instruction) : nullptr;
    if (request == nullptr) continue;
    CORDON_TRY(base::check(chdir(request->directory.c_str()), "enter", request->directory));
    return std::move(request->arguments);
  }
  return fail(codes::usage, "no call came");
}

}  // namespace cordon::launcher

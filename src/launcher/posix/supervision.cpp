#include "launcher/posix/supervision.hpp"

#include <unistd.h>

#include "base/descriptor.hpp"
#include "base/result.hpp"
#include "launcher/protocol/plan.hpp"
#include "launcher/protocol/status.hpp"

namespace cordon::launcher {

Result<std::vector<std::string>> await_request() {
  const base::Descriptor source(protocol::request_descriptor);
  for (std::string bytes; base::read_some(source.get(), bytes);) {
    const std::optional<protocol::Record> words = protocol::take_record(bytes);
    if (!words) continue;
    CORDON_TRY(base::check(chdir(words->front().c_str()), "enter", words->front()));
    return std::vector(words->begin() + 1, words->end());
  }
  return fail(codes::usage, "no call came");
}

}  // namespace cordon::launcher

#include <unistd.h>

#include "base/codec.hpp"
#include "base/linux/frames.hpp"
#include "base/result.hpp"
#include "execution/launch_helpers/launch_helpers.hpp"
#include "execution/launch_helpers/linux/limits.hpp"
#include "execution/launch_helpers/linux/published_ports.hpp"
#include "launcher/protocol/linux/helpers.hpp"

namespace cordon::launch_helpers {

Result<> serve(std::string_view job) {
  namespace helpers = protocol::helpers;
  const std::optional<std::string> sealed = base::receive_frame(STDIN_FILENO, SIZE_MAX);
  if (!sealed || (job != helpers::limits && job != helpers::ports))
    return fail(codes::usage, "cordon starts this command itself");
  const auto answer = [](const helpers::Answer& given) {
    base::send_frame(STDIN_FILENO, base::encode(given));
  };
  const auto ready = [&](const protocol::Strings& texts) { answer({.texts = texts}); };
  const Result<protocol::Plan> plan = protocol::unseal(*sealed);
  const Result<> done = !plan                    ? std::unexpected(plan.error())
                        : job == helpers::limits ? keep_limits(*plan, ready)
                                                 : publish_ports(*plan, ready);
  if (!done) answer({.failure = done.error()});
  return done;
}

}  // namespace cordon::launch_helpers

#include "execution/sandbox/view_watch.hpp"

#include "base/result.hpp"

namespace cordon::sandbox {

std::shared_ptr<ViewWatch> ViewWatch::make(const ConfinedPolicy& /*confined*/, const Policy& /*given*/,
                                           const Command& /*command*/, protocol::Plan& /*plan*/) {
  return nullptr;
}

Result<> ViewWatch::stand_in() {
  return fail(codes::usage, "cordon starts this command itself");
}

}  // namespace cordon::sandbox

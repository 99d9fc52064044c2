#include "execution/sandbox/view_watch.hpp"

namespace cordon::sandbox {

std::shared_ptr<ViewWatch> ViewWatch::make(const ConfinedPolicy& /*confined*/, const protocol::Plan& /*plan*/,
                                           const Policy* /*rematched*/) {
  return nullptr;
}

}  // namespace cordon::sandbox

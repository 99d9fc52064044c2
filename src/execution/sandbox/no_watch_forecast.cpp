// For systems that have no watch.

#include "execution/sandbox/watch_forecast.hpp"

namespace cordon::sandbox {

bool expects_watch(const protocol::Plan& /*plan*/) {
  return false;
}

}  // namespace cordon::sandbox

#include "execution/sandbox/watch_forecast.hpp"

#include <sys/prctl.h>

#include <cerrno>
#include <system_error>

#include "execution/sandbox/linux/host_faults.hpp"

namespace cordon::sandbox {
namespace {

/// A shortage says nothing about the host.
bool is_listener_refused() try {
  const int error = try_to_add_a_listener();
  return error != 0 && error != EMFILE && error != ENFILE && error != ENOMEM;
} catch (const std::system_error&) {
  return false;
}

}  // namespace

bool expects_watch(const protocol::Plan& plan) {
  if (!plan.watch.is_on || !protocol::is_native(plan.backends[0])) return false;
  static const bool is_possible = prctl(PR_GET_SECCOMP) == 0 || !is_listener_refused();
  return is_possible;
}

}  // namespace cordon::sandbox

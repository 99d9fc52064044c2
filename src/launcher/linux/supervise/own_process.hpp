#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "launcher/system/linux/settling.hpp"

namespace cordon::launcher {

/// The processors that the caller may use. A launch is a relay between three processes, and on a virtual
/// machine waking another processor for each leg costs more than the legs do; so it stays on one.
struct Processors {
  /// Confines this process, and the children it makes from now on, to the processor that it is on.
  [[nodiscard]] static Processors narrow_to_current();
  /// Gives this process the caller's set again. Safe after vfork.
  void restore() const;

  /// The bytes of their `cpu_set_t`. Empty if nothing was narrowed.
  std::string allowed;
};

/// Lets this process open as many files as its hard limit allows. A child that exists keeps its own limit.
void raise_descriptor_limit();

/// Points these descriptors at the null device, so that whoever reads or writes their other ends is let go.
void detach_streams(std::initializer_list<int> streams);

/// Replaces the name and the command line that ps shows. Overwrites the original argv.
void set_process_title(std::string_view title);

}  // namespace cordon::launcher

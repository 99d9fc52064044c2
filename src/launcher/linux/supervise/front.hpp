#pragma once

#include <functional>

#include "launcher/linux/supervise/keeper.hpp"
#include "launcher/posix/supervision.hpp"
#include "launcher/protocol/status.hpp"

namespace cordon::launcher {

struct FrontInputs {
  /// Readable once the caller is gone, or -1.
  int parent = -1;
  std::vector<CapturedStream> captured;
  Processors processors;
  /// Gets every record but the keeper's failure.
  std::function<void(const protocol::Record&)> on_record;
};

struct Attempt {
  /// Once this is set, no other backend may be tried.
  bool may_have_run = false;
  std::optional<Error> failure;
};

/// The front's loop. Returns when the keeper and everything below it are gone.
[[nodiscard]] Attempt follow_keeper(const protocol::Plan& plan, Keeper keeper, const FrontInputs& inputs,
                                    const std::vector<pid_t>& other_children);

}  // namespace cordon::launcher

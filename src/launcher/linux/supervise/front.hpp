#pragma once

#include <functional>

#include "launcher/linux/supervise/keeper.hpp"
#include "launcher/linux/supervise/lazy_proxy.hpp"
#include "launcher/posix/supervision.hpp"
#include "launcher/protocol/messages.hpp"

namespace cordon::launcher {

struct FrontInputs {
  /// Readable once the caller is gone, or -1.
  int parent = -1;
  std::vector<CapturedStream> captured;
  Processors processors;
  /// Gets every report that is not for the front alone.
  Reporter on_report;
  /// May be null.
  LazyProxy* proxy = nullptr;
  /// Whether a grant would change nothing about this refusal.
  std::function<bool(const protocol::Refusal&)> would_fail_anyway;
  /// For a command that has left processes running.
  std::function<Deadline()> idle_deadline;
  std::function<void()> refresh_overlays;
  /// Kept here, since it holds for the next backend too.
  bool is_cancelled = false;
  /// Nothing has to be tidied up after the keeper, so its exit need not be waited for.
  bool may_leave_keeper = false;
};

struct Attempt {
  /// Once this is set, no other backend may be tried.
  bool may_have_run = false;
  std::optional<Error> failure;
};

/// The front's loop. Returns when everything below the keeper is gone, and the keeper is gone or going.
/// `other_children` is absent if no process of the command's can become a child of this one.
[[nodiscard]] Attempt follow_keeper(const protocol::Plan& plan, Keeper keeper, FrontInputs& inputs,
                                    const std::optional<std::vector<pid_t>>& other_children);

}  // namespace cordon::launcher

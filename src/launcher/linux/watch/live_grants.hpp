#pragma once

#include <memory>
#include <mutex>

#include "launcher/linux/watch/questions.hpp"
#include "launcher/linux/watch/saver.hpp"
#include "launcher/protocol/path_rules.hpp"

namespace cordon::launcher {

/// The paths that were granted while the command ran. Thread-safe.
class LiveGrants {
 public:
  using Rules = std::shared_ptr<const protocol::PathRules>;

  LiveGrants(const protocol::Plan& plan, protocol::Backend backend, Questions& questions, Saver& saver)
      : plan_(plan), backend_(backend), questions_(questions), saver_(saver) {}

  /// What a launch with those grants would have had. Null before the first.
  [[nodiscard]] Rules rules() const;

  /// Parks this worker until someone has been asked about `refusal`. True if there are newer rules than
  /// `seen` by then, which may come from the answer to another call.
  [[nodiscard]] bool ask(const Rules& seen, protocol::Refusal refusal);

 private:
  const protocol::Plan& plan_;
  const protocol::Backend backend_;
  Questions& questions_;
  Saver& saver_;

  /// One question is open at a time.
  std::mutex asking_;
  /// Guards only ever add up, whatever the command does to the files that named them.
  std::optional<protocol::Plan> widened_;
  mutable std::mutex mutex_;
  Rules rules_;
};

}  // namespace cordon::launcher

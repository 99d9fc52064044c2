#pragma once

#include <cstdint>
#include <string>

#include "base/descriptor.hpp"
#include "cordon/changes.hpp"
#include "execution/undo/posix/scan/walk.hpp"

namespace cordon::undo {

/// A tree as it was before a command, with copies of its files. The store keeps both for the next command,
/// which copies only what has changed. Copies are only ever added to one file, and this holds that open, so
/// nothing that other calls do can take them away.
class Baseline {
 public:
  /// Fails if `root` has too many names, or the store cannot be written.
  [[nodiscard]] static Result<Baseline> take(const std::string& store, const std::string& root,
                                             const WalkRules& rules, const HistorySettings& settings);

  [[nodiscard]] const Seen& top() const { return top_; }
  /// Into an empty file. False, with errno set, if that fails.
  [[nodiscard]] bool write_copy(const Seen& file, int to) const;

 private:
  Seen top_;
  base::Descriptor copies_;
};

/// Drops those that have gone unused for too long, and then the least recently used beyond `max_bytes`. Gives
/// the bytes freed.
std::uint64_t prune_baselines(const std::string& store, std::uint64_t max_bytes, std::chrono::hours max_age);

}  // namespace cordon::undo

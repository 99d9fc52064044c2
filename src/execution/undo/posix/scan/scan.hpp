#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "cordon/changes.hpp"
#include "execution/undo/posix/scan/baseline.hpp"
#include "launcher/protocol/messages.hpp"

namespace cordon::undo {

/// Records a step without the watch: it looks at the roots before a command and after it. Whatever differs is
/// in the step, whoever changed it.
class Scan {
 public:
  /// Takes the first look. It reads nothing in `unread`, nor in what the header skips.
  Scan(journal::Header header, std::vector<std::string> unread, std::string store,
       const HistorySettings& settings);

  /// Takes the second, and leaves the step in the store, to be filed.
  [[nodiscard]] protocol::Saved finish();

 private:
  journal::Header header_;
  std::string store_;
  WalkRules rules_;
  std::int64_t began_ = 0;
  std::vector<std::pair<std::string, Baseline>> roots_;
};

}  // namespace cordon::undo

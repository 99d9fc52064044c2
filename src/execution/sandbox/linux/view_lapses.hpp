#pragma once

#include <set>
#include <string>
#include <vector>

#include "launcher/protocol/messages.hpp"

namespace cordon::sandbox {

/// Where the hide guard has fallen short while a command ran. With any, the result says `best-effort`.
struct ViewLapses {
  /// Hidden paths that got a new file, and other projects' records that appeared.
  std::set<std::string> changed;
  std::set<std::string> appeared;
  /// Hidden names that became links which were not followed.
  std::set<std::string> left_open;
  /// Those that were not where the host saw them, time after time.
  std::set<std::string> out_of_reach;
  /// Whole sentences.
  std::set<std::string> others;

  [[nodiscard]] std::vector<std::string> notes(const protocol::BackendFeatures& features) const;
};

/// The first few, quoted, and the number of the rest.
[[nodiscard]] std::string some_of(const std::set<std::string>& paths);

}  // namespace cordon::sandbox

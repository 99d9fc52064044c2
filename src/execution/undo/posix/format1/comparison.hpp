#pragma once

#include "execution/undo/posix/format1/originals.hpp"

namespace cordon::undo::format1 {

struct Comparison {
  std::vector<Entry> entries;
  /// The first thing that could not be restored.
  std::string gap;
};

/// Finishes a step whose recorder was killed. Looks at the names that calls touched, and at all of each new
/// directory. `kept` is the step's directory.
[[nodiscard]] Comparison compare(Originals& originals, const Header& header, const std::string& kept,
                                 std::int64_t sure_until);

}  // namespace cordon::undo::format1

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "launcher/journal/step.hpp"

namespace cordon::undo {

/// One name as a scan found it, with all that lies below it.
struct Seen {
  enum class Inside : std::uint8_t { listed, tool_output, closed };

  std::string name;
  journal::FileState state;
  /// It had changed so lately that another change could leave the same times.
  bool is_recent = false;
  Inside inside = Inside::listed;
  /// `names` leaves out none that was skipped.
  bool has_all_names = false;
  /// Where its contents lie among the `Baseline`'s copies. 0: nowhere.
  std::uint64_t copy = 0;
  /// Sorted by name.
  std::vector<Seen> names;
  auto fields() { return std::tie(name, state, is_recent, inside, has_all_names, copy, names); }
  /// It has the same names as in the earlier walk, and `names` need not repeat files that are as they were.
  bool is_abridged = false;

  [[nodiscard]] bool is_still(const journal::FileState& now) const {
    return !is_recent && now.is_untouched_since(state) && now.born == state.born;
  }
  [[nodiscard]] bool is_unchanged_since(const Seen& earlier) const { return earlier.is_still(state); }
};

struct WalkRules {
  /// Before a command, the folders of tools' output are left unread. After it, what was read is read again,
  /// and so is all that is new.
  enum class Time { before, after };

  Time time = Time::before;
  std::vector<std::string> skipped;
  std::uint64_t max_names = 0;
};

struct Walked {
  Seen top;
  bool differs = false;
};

/// Looks at each name in `root`, and opens no file. What has not changed since `earlier` keeps its copy.
/// Absent if there are too many names.
[[nodiscard]] std::optional<Walked> walk_tree(const std::string& root, const Seen& earlier,
                                              const WalkRules& rules);
/// Moves into `now` what its walk has left out, so that nothing in it is abridged.
void fill_in(Seen& now, Seen& earlier);

}  // namespace cordon::undo

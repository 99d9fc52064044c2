#pragma once

#include <linux/filter.h>

#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace cordon::launcher {

/// Assembles a classic BPF program from its end to its start, so that every jump's target already exists.
/// libseccomp cannot express "every call newer than these", and compiling with it costs more than a launch.
class BpfBuilder {
 public:
  /// A place in the program.
  using Label = std::size_t;

  /// Values from `first` up to the next range's `first` go to `target`.
  struct Range {
    std::uint32_t first;
    Label target;
  };

  Label finish_with(std::uint32_t verdict);
  /// Loads the word at `offset` of the call's description and goes on at `next`.
  Label load(std::uint32_t offset, Label next);
  /// `test` is BPF_JEQ, BPF_JGE or BPF_JSET, on the loaded word.
  Label branch(std::uint16_t test, std::uint32_t operand, Label if_true, Label if_false);
  /// A binary search over sorted ranges, the first of which starts at 0.
  Label search(std::span<const Range> ranges);

  [[nodiscard]] std::vector<sock_filter> program(Label entry);

 private:
  Label emit(sock_filter instruction);
  /// A label for `target` that the next instruction can reach by skipping at most `reach` others.
  Label within(std::size_t reach, Label target);
  [[nodiscard]] std::size_t distance_to(Label target) const { return reversed_.size() - 1 - target; }

  std::vector<sock_filter> reversed_;
  std::map<std::uint32_t, Label> verdicts_;
  std::map<Label, Label> nearest_copy_;
};

}  // namespace cordon::launcher

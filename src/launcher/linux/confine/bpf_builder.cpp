#include "launcher/linux/confine/bpf_builder.hpp"

namespace cordon::launcher {

BpfBuilder::Label BpfBuilder::emit(sock_filter instruction) {
  reversed_.push_back(instruction);
  return reversed_.size() - 1;
}

BpfBuilder::Label BpfBuilder::within(std::size_t reach, Label target) {
  if (distance_to(target) <= reach) return target;
  Label& nearest = nearest_copy_.try_emplace(target, target).first->second;
  if (distance_to(nearest) > reach) {
    nearest = emit({BPF_JMP | BPF_JA, 0, 0, static_cast<std::uint32_t>(distance_to(target))});
  }
  return nearest;
}

BpfBuilder::Label BpfBuilder::finish_with(std::uint32_t verdict) {
  const auto [known, is_new] = verdicts_.try_emplace(verdict);
  if (is_new) known->second = emit({BPF_RET | BPF_K, 0, 0, verdict});
  return known->second;
}

BpfBuilder::Label BpfBuilder::load(std::uint32_t offset, Label next) {
  if (reversed_[next].code == (BPF_RET | BPF_K)) return next;
  within(0, next);
  return emit({BPF_LD | BPF_W | BPF_ABS, 0, 0, offset});
}

BpfBuilder::Label BpfBuilder::branch(std::uint16_t test, std::uint32_t operand, Label if_true,
                                     Label if_false) {
  if (if_true == if_false) return if_true;
  // One less for the first, since the second may add an instruction.
  if_true = within(254, if_true);
  if_false = within(255, if_false);
  return emit({static_cast<std::uint16_t>(BPF_JMP | BPF_K | test),
               static_cast<std::uint8_t>(distance_to(if_true)),
               static_cast<std::uint8_t>(distance_to(if_false)), operand});
}

BpfBuilder::Label BpfBuilder::search(std::span<const Range> ranges) {
  if (ranges.size() == 1) return ranges[0].target;
  const std::size_t middle = ranges.size() / 2;
  const Label upper = search(ranges.subspan(middle));
  const Label lower = search(ranges.first(middle));
  return branch(BPF_JGE, ranges[middle].first, upper, lower);
}

std::vector<sock_filter> BpfBuilder::program(Label entry) {
  within(0, entry);
  return {reversed_.rbegin(), reversed_.rend()};
}

}  // namespace cordon::launcher

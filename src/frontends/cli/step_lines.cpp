#include "frontends/cli/step_lines.hpp"

#include <array>
#include <ctime>
#include <map>

#include "base/text.hpp"
#include "execution/undo/summary.hpp"

namespace cordon::cli {
namespace {

using base::concat;

std::string local_time(std::chrono::system_clock::time_point time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::array<char, 32> text{};
  const std::tm* const parts = std::localtime(&seconds);
  return {text.data(),
          parts != nullptr ? std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M:%S", parts) : 0};
}

std::string step_line(const Step& step, const Endings& endings) {
  const auto known = endings.find({step.session, step.command});
  const std::string ending = known != endings.end() && !known->second.empty() ? "; " + known->second : "";
  return concat(
      step.number != 0 ? std::to_string(step.number) : "-", "  ", local_time(step.ended), "  ",
      base::inert(step.label), "  (", step.number != 0 ? undo::describe_counts(step.changes) : "no step",
      ending, step.running ? "; running" : "", step.changes.scanned ? "; from a scan" : "",
      step.changes.complete || step.number == 0 ? "" : "; incomplete", step.undone ? "; undone" : "", ")\n");
}

/// Empty for a step that belongs to nobody.
std::string heading_over(const Step& step) {
  std::vector<std::string> parts;
  if (!step.agent.empty()) parts.push_back(step.agent);
  if (!step.session.empty()) parts.push_back("session " + step.session);
  if (step.prompt != 0) parts.push_back("prompt " + std::to_string(step.prompt));
  if (parts.empty()) return "";
  return base::inert(
             concat(base::join(parts, ", "), step.prompt_text.empty() ? ":" : ": ", step.prompt_text)) +
         "\n";
}

}  // namespace

std::string list_steps(const std::vector<Step>& steps, const Endings& endings) {
  // A group stands where its newest step does, so two agents that took turns have one each.
  std::vector<std::string> blocks;
  std::map<std::string, std::size_t> block_under;
  for (const Step& step : steps) {
    const std::string heading = heading_over(step);
    if (heading.empty()) {
      blocks.push_back(step_line(step, endings));
      continue;
    }
    const auto [block, is_new] = block_under.try_emplace(heading, blocks.size());
    if (is_new) blocks.push_back(heading);
    blocks[block->second] += "  " + step_line(step, endings);
  }
  return base::join(blocks, "");
}

}  // namespace cordon::cli

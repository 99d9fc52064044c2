#include "frontends/cli/explanation.hpp"

#include "base/text.hpp"
#include "cordon/confined_policy.hpp"
#include "execution/undo/summary.hpp"
#include "frontends/cli/output.hpp"
#include "policy/config/settings.hpp"
#include "policy/quantities.hpp"

namespace cordon::cli {
namespace {

using base::concat;

constexpr std::size_t max_lines = 5;

std::string flags_for(const Widening& widening, bool in_session) {
  std::vector<std::string> words;
  for (const config::Setting& setting : config::grant_settings()) {
    for (const std::string& value : widening.*setting.grant.granted)
      words.push_back(concat(in_session ? setting.grant.flag : setting.flag, " ", base::shell_word(value)));
  }
  if (words.size() > max_lines) {
    words.resize(max_lines);
    words.emplace_back("... (--report lists all)");
  }
  return base::join(words, " ");
}

void explain_refusals(const SandboxFacts& facts, bool in_session) {
  std::vector<std::string> lines;
  std::uint64_t more = facts.denials_omitted;
  for (const Denial& denial : facts.denials) {
    if (denial.benign) continue;
    if (lines.size() < max_lines) {
      lines.push_back("  " + describe_denial(denial));
    } else {
      ++more;
    }
  }
  if (lines.empty())
    return tell(
        concat("going by its messages, the command was refused a write under ", to_string(facts.mode)));
  tell(concat("refused under ", to_string(facts.mode), ":"));
  for (const std::string& line : lines) tell(line);
  if (more > 0) tell(concat("  and ", std::to_string(more), " more"));
  if (const std::string flags = flags_for(policy::preferring_ports(facts.suggested), in_session);
      !flags.empty()) {
    tell(concat("to allow it, run again with ", flags, in_session ? " --justification TEXT" : ""));
  }
}

}  // namespace

std::string describe_denial(const Denial& denial) {
  std::string line = concat(denial.operation, " ", base::inert(denial.path));
  std::vector<std::string> details;
  if (!denial.program.empty()) details.push_back(base::inert(denial.program));
  if (denial.count > 1) details.push_back(std::to_string(denial.count) + " times");
  if (denial.rule == rules::command) {
    details.emplace_back("rule on commands");
  } else if (denial.rule != rules::mode) {
    details.push_back(denial.rule == rules::trust ? "cordon's own" : denial.rule + " guard");
  }
  return details.empty() ? line : concat(line, " (", base::join(details, ", "), ")");
}

void explain(const Outcome& outcome, bool in_session) {
  if (outcome.sandbox.denied) explain_refusals(outcome.sandbox, in_session);
  for (const std::string& note : outcome.sandbox.notes) tell(note);
  if (const std::vector<std::string>& hidden = outcome.sandbox.hidden_suspects; in_session && !hidden.empty())
    tell(concat("in a session, ask for that with ", flags_for({.read = hidden}, true),
                " --justification TEXT"));
  if (outcome.changes) std::ranges::for_each(outcome.changes->notes, tell);
  if (outcome.changes && outcome.changes->dry_run) {
    const std::string list = undo::list_changes(*outcome.changes, outcome.sandbox.workspace);
    std::ranges::for_each(base::split(list, '\n'), tell);
  }
  if (outcome.timed_out) tell("the command timed out and was ended");
  if (outcome.leftover_processes > 0)
    tell("ended " + base::counted(outcome.leftover_processes, "leftover process"));
}

std::string describe_guards(const GuardReport& guards) {
  std::vector<std::string> active;
  for (const auto& [name, strength] : guards) {
    if (strength != GuardStrength::off) active.push_back(concat(name, " ", to_string(strength)));
  }
  return base::join(active, ", ");
}

}  // namespace cordon::cli

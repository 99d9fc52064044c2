#include "execution/sandbox/start_requests.hpp"

#include <cerrno>
#include <ranges>

#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/confined_policy.hpp"
#include "execution/sandbox/programs.hpp"

namespace cordon::sandbox {
namespace {

using policy::commands::Ruling;

constexpr std::size_t max_remembered_starts = 256;

std::string short_line_of(const Ruling& ruling) {
  constexpr std::size_t max_bytes = 1000;
  std::string line = to_string(ruling.invocation);
  return line.size() <= max_bytes ? line : base::inert(line.substr(0, max_bytes)) + "...";
}

std::string refusal_message(const Ruling& ruling) {
  const std::string danger =
      ruling.effect.empty() ? "" : base::concat("It would ", ruling.effect, ", which cannot be undone. ");
  const std::string why = ruling.kind == Ruling::Kind::refuse
                              ? base::concat("The user's rule ", base::quote(ruling.rule), " refuses it")
                          : danger.empty() ? base::concat("The rule ", base::quote(ruling.rule),
                                                          " needs the user's yes, and got none")
                                           : "That needs the user's yes, and got none";
  return base::concat("cordon: did not run: ", short_line_of(ruling), "\ncordon: ", danger, why,
                      ". Do not work around this; tell the user.\n");
}

protocol::Answer refusal_of(const Ruling& ruling) {
  return {.error = EPERM, .refused = short_line_of(ruling), .message = refusal_message(ruling)};
}

WaitingCall waiting_call_for(const protocol::ProgramStart& start, const Ruling& ruling) {
  const std::string line = to_string(ruling.invocation);
  const std::optional<std::string> pattern =
      policy::commands::pattern_for(ruling.invocation, start.directory);
  return {.refused = {.operation = "execute", .path = line, .rule = std::string(rules::command)},
          .wanted = {.commands = {pattern.value_or(short_line_of(ruling))}},
          .can_be_kept = pattern.has_value(),
          .directory = start.directory,
          .effect = ruling.effect,
          .reason = ruling.reason.empty() ? base::concat("the rule ", base::quote(ruling.rule), " asks first")
                                          : std::string(ruling.reason)};
}

}  // namespace

Result<std::shared_ptr<StartRequests>> StartRequests::make(const Guards& guards, WaitingHandler ask) {
  policy::commands::Rules rules =
      CORDON_TRY(policy::commands::Rules::from(guards.ask_before, guards.refuse, guards.allow_commands));
  if (rules.programs().empty()) return nullptr;
  return std::make_shared<StartRequests>(std::move(rules), std::move(ask));
}

void StartRequests::prepare(const Guards& guards, protocol::Plan& plan) const {
  plan.commands = {.programs = rules_.programs(), .interpreters = policy::commands::interpreters()};
  if (!plan.lifetime.keep_running) return;
  const std::string program = reserve_own_program(plan);
  if (program.empty()) return;
  std::vector<std::string>& argv = plan.commands.stand_in = {program, std::string(stand_in_command)};
  for (const auto& [flag, entries] :
       {std::pair("--ask-before", &guards.ask_before), std::pair("--refuse", &guards.refuse),
        std::pair("--allow-command", &guards.allow_commands)}) {
    for (const std::string& entry : *entries) argv.insert(argv.end(), {flag, entry});
  }
  argv.emplace_back("--");
}

std::optional<protocol::Answer> StartRequests::decide_at_once(const protocol::ProgramStart& start,
                                                              const Ruling& ruling) {
  if (ruling.kind == Ruling::Kind::unruled) return protocol::Answer{.is_unguarded = true};
  {
    const std::scoped_lock lock(mutex_);
    for (const Decided& earlier : decided_) {
      const bool is_same_process = !start.lineage.empty() && start.lineage[0] == earlier.process;
      const bool is_elsewhere = !is_same_process && !start.directory.empty() && !earlier.directory.empty() &&
                                start.directory != earlier.directory;
      if (!ruling.continues(earlier.ruling, is_elsewhere)) continue;
      if (earlier.is_allowed && ruling.kind != Ruling::Kind::refuse &&
          (earlier.process == 0 || base::contains(start.lineage, earlier.process)))
        return protocol::Answer{.is_unguarded = true};
      // After a no, many programs go on to the same name in the next directory of PATH.
      if (!earlier.is_allowed && is_same_process) return protocol::Answer{.error = EPERM};
    }
  }
  if (ruling.kind != Ruling::Kind::ask || !ask_)
    return conclude(start, ruling, ruling.kind == Ruling::Kind::allowed);
  if (!is_insisted_on(start, ruling)) return std::nullopt;
  protocol::Answer answer = conclude(start, ruling, false);
  answer.message +=
      "cordon: It was refused twice, so nobody is asked again until it has not been tried for a minute.\n";
  return answer;
}

bool StartRequests::is_insisted_on(const protocol::ProgramStart& start, const Ruling& ruling) const {
  const std::scoped_lock lock(mutex_);
  int noes = 0;
  for (const Decided& earlier : decided_ | std::views::reverse) {
    if (earlier.ruling.invocation != ruling.invocation || earlier.directory != start.directory) continue;
    if (earlier.is_allowed) return false;
    if (noes == 0 && std::chrono::steady_clock::now() - earlier.time > std::chrono::minutes(1)) return false;
    if (++noes == 2) return true;
  }
  return false;
}

protocol::Answer StartRequests::decide(const protocol::ProgramStart& start, const Ruling& ruling,
                                       const std::stop_token& stop) {
  // Other starts may have been answered while this one waited for its turn.
  if (std::optional<protocol::Answer> answer = decide_at_once(start, ruling)) return *std::move(answer);
  const bool is_allowed = !stop.stop_requested() && ask_(waiting_call_for(start, ruling), stop);
  // A question that was withdrawn got no answer, so it is not remembered as a no.
  return stop.stop_requested() ? refusal_of(ruling) : conclude(start, ruling, is_allowed);
}

protocol::Answer StartRequests::conclude(const protocol::ProgramStart& start, const Ruling& ruling,
                                         bool is_allowed) {
  const std::scoped_lock lock(mutex_);
  // The oldest may be the first start.
  if (decided_.size() == max_remembered_starts) decided_.erase(decided_.begin() + 1);
  decided_.push_back({start.lineage.empty() ? 0 : start.lineage[0], ruling, is_allowed, start.directory});
  if (!is_allowed) return refusal_of(ruling);
  if (allowed_.size() < max_remembered_starts) {
    allowed_.push_back({short_line_of(ruling), ruling.effect});
  } else {
    ++allowed_omitted_;
  }
  return {.is_unguarded = true};
}

void StartRequests::add_to(SandboxFacts& facts) const {
  const std::scoped_lock lock(mutex_);
  facts.allowed_commands = allowed_;
  if (allowed_omitted_ > 0)
    facts.notes.push_back(std::to_string(allowed_omitted_) + " more commands were allowed than are listed");
  if (const auto guard = facts.guards.find(std::string(commands_guard));
      guard == facts.guards.end() || guard->second == GuardStrength::off)
    facts.notes.emplace_back(rules_are_off);
}

}  // namespace cordon::sandbox

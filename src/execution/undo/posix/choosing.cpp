#include "execution/undo/posix/history.hpp"

namespace cordon::undo {
namespace {

using Steps = std::vector<const StoredStep*>;

bool is_pruned(const StoredStep* step) {
  return step->state == StoredStep::State::pruned;
}

Result<> check_named(History& history, std::uint64_t number, const Choosing& how, bool is_alone) {
  const StoredStep& step = *CORDON_TRY(history.find(number));
  const std::string name = "step " + std::to_string(number);
  const Origin& origin = step.summary.origin;
  if (how.own_session && (origin.session.empty() || origin.session != *how.own_session))
    return fail(codes::no_such_step, name + " is not one of this session's");
  if (!is_alone) return {};
  if (!how.choice.session.empty() && origin.session != how.choice.session)
    return fail(codes::no_such_step,
                base::concat(name, " is not one of session ", base::inert(how.choice.session)));
  if (how.wants_undone) return {};
  if (origin.action != Action::call)
    return fail(codes::usage, base::concat(name, " is itself a restore (", step.summary.label,
                                           "); use 'cordon redo' or name a command's step"));
  if (history.is_undone(step)) return fail(codes::no_such_step, name + " is undone already");
  return {};
}

/// A server's latest line in its log must not come before the accident that has just happened.
std::int64_t recency(const StoredStep* step) {
  return step->state == StoredStep::State::running ? step->summary.began : step->summary.last_change;
}

Result<Steps> of_last_prompt(const History& history, Steps steps) {
  std::erase_if(steps, [&](const StoredStep* step) { return history.is_undone(*step); });
  if (steps.empty()) return steps;
  const auto key = [](const StoredStep* step) {
    return std::pair(step->summary.origin.session, step->summary.prompt);
  };
  // By when each prompt first changed something, since an earlier one may have left a server running.
  std::map<std::pair<std::string, std::uint64_t>, std::int64_t> starts;
  for (const StoredStep* const step : steps) {
    if (!step->summary.origin.agent.empty() && !is_pruned(step)) starts[key(step)] = step->summary.began;
  }
  if (starts.empty())
    return fail(codes::no_such_step, "no step here that is not undone belongs to an agent's prompt");
  const std::string session =
      std::ranges::max_element(starts, {}, [](const auto& each) { return each.second; })->first.first;
  const auto last = std::prev(starts.upper_bound({session, UINT64_MAX}))->first;
  if (last.second == 0) {
    return fail(codes::no_such_step,
                base::concat("the last agent did not say where its prompts begin; use --session ",
                             base::inert(session), " for all its steps, or name them"));
  }
  std::erase_if(steps, [&](const StoredStep* step) { return key(step) != last; });
  return steps;
}

}  // namespace

Result<Steps> choose(History& history, const Choosing& how) {
  const StepChoice& choice = how.choice;
  std::uint64_t lowest = choice.ranges.empty() ? 0 : UINT64_MAX;
  for (const auto [first, last] : choice.ranges) {
    if (first > last) return fail(codes::usage, "a range of steps must go from the older to the newer");
    CORDON_TRY(check_named(history, first, how, first == last));
    lowest = std::min(lowest, first);
  }
  const bool wants_newest = choice.ranges.empty() && choice.session.empty() && !choice.prompt;
  Steps steps;
  for (std::size_t place = 0; history.at(place) != nullptr && history.at(place)->number >= lowest; ++place) {
    const StoredStep* const step = history.at(place);
    const Origin& origin = step->summary.origin;
    const auto holds_it = [&](const StepRange& range) {
      return range.first <= step->number && step->number <= range.last;
    };
    const auto names_it = [&](const StepRange& range) {
      return range.first == step->number && range.last == step->number;
    };
    const bool is_named = std::ranges::any_of(choice.ranges, names_it);
    if (!is_named && (origin.action != Action::call || step->summary.changes_nothing())) continue;
    if (!choice.ranges.empty() && std::ranges::none_of(choice.ranges, holds_it)) continue;
    if (!choice.session.empty() && origin.session != choice.session) continue;
    if (how.own_session && (origin.session.empty() || origin.session != *how.own_session)) continue;
    if ((how.wants_undone && !wants_newest) || !history.is_undone(*step)) steps.push_back(step);
  }
  if (choice.prompt) steps = CORDON_TRY(of_last_prompt(history, std::move(steps)));
  if (wants_newest && !steps.empty()) {
    // A pruned one is never passed over in silence.
    steps = {*std::ranges::max_element(steps, {}, recency)};
    CORDON_TRY(history.find(steps[0]->number));
  }
  if (!std::ranges::all_of(steps, is_pruned)) return steps;
  if (!steps.empty()) return fail(codes::no_such_step, "those steps have been pruned");
  const std::string where = choice.session.empty() ? base::quote(history.top())
                                                   : base::concat(base::quote(history.top()), " for session ",
                                                                  base::inert(choice.session));
  return fail(codes::no_such_step, (how.wants_undone ? "there is no step that is not undone in "
                                                     : "there is nothing to undo in ") +
                                       where);
}

}  // namespace cordon::undo

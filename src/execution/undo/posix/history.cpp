#include "execution/undo/posix/history.hpp"

#include "base/path.hpp"
#include "execution/undo/posix/filing.hpp"
#include "execution/undo/summary.hpp"
#include "execution/undo/undo.hpp"
#include "policy/this_machine.hpp"

namespace cordon::undo {
namespace {

bool touches(const StoredStep& step, const std::string& top, const std::vector<std::string>& paths) {
  const auto concerns = [&](const std::string& path, bool holds_others) {
    return std::ranges::any_of(paths, [&](const std::string& wanted) {
      return base::is_within(path, wanted) || (holds_others && base::is_within(wanted, path));
    });
  };
  const Changes listed = step.summary.changes(top, SIZE_MAX);
  if (listed.paths_omitted == 0) {
    return std::ranges::any_of(listed.paths, [&](const ChangedPath& each) {
      return concerns(each.path, !each.from.empty()) || (!each.from.empty() && concerns(each.from, true));
    });
  }
  return std::ranges::any_of(step.changes(top).value_or(StepChanges{}).changes, [&](const Change& change) {
    return change.kind != Change::Kind::directory_time &&
           (concerns(change.path, change.moves()) || (change.moves() && concerns(change.other, true)));
  });
}

}  // namespace

Result<History> History::open(const Policy& policy) {
  CORDON_TRY(policy::check_is_for_this_machine(policy));
  if (policy.history.directory.empty())
    return fail(codes::undo_unavailable, "there is no state directory for the undo store");
  const std::string store = store_of(policy.history);
  file_steps(store);
  History history(store, Project::of_workspace(CORDON_TRY(base::resolve_path(policy.workspace)).path));
  history.reload();
  return history;
}

void History::reload() {
  folder_ = project_.folder(store_);
  numbers_ = Countdown(folder_);
  taken_back_.clear();
  steps_.clear();
}

// A snapshot on btrfs or ZFS has the same inode and time of birth, on another device.
bool History::is_of_a_snapshot(const Project& other) const {
  if (other.top == top()) return false;
  const FileState there = found_at(other.top);
  return there.inode == project_.inode && there.born == project_.born &&
         there.device != state_at(top()).value_or(there).device;
}

const StoredStep* History::at(std::size_t place) {
  for (std::uint64_t number = 0; place >= steps_.size() && (number = numbers_.next()) != 0;) {
    Result<StoredStep> read = StoredStep::read(folder_, number);
    if (!read || is_of_a_snapshot(read->summary.origin.project)) continue;
    const StoredStep& step = steps_.emplace_back(*std::move(read));
    if (step.summary.is_cut_off || step.state == StoredStep::State::running ||
        taken_back_.contains(step.number))
      continue;
    for (const Subject& subject : step.summary.origin.subjects)
      taken_back_.emplace(subject.step, TakenBack{&step, &subject});
  }
  return place < steps_.size() ? &steps_[place] : nullptr;
}

Result<const StoredStep*> History::find(std::uint64_t number) {
  while ((steps_.empty() || steps_.back().number > number) && at(steps_.size()) != nullptr) {
  }
  const auto found = std::ranges::lower_bound(steps_, number, std::greater(), &StoredStep::number);
  const bool is_known = found != steps_.end() && found->number == number;
  if (is_known && found->state != StoredStep::State::pruned) return &*found;
  if (!is_known && base::contains(numbers_in(folder_), number)) CORDON_TRY(StoredStep::read(folder_, number));
  const std::string name = "step " + std::to_string(number);
  if (is_known && !found->summary.changes_nothing())
    return fail(codes::no_such_step, base::concat(name, " (", found->summary.label, ") has been pruned"));
  return fail(codes::no_such_step, base::concat(base::quote(top()), " has no ", name,
                                                "; it may have been pruned, see 'cordon history'"));
}

Result<StepChanges> History::in_effect(const StoredStep& step) const {
  StepChanges read = CORDON_TRY(step.changes(top()));
  for (auto [each, last] = taken_back_.equal_range(step.number); each != last; ++each) {
    const auto [restore, subject] = each->second;
    std::erase_if(read.changes, [&, restore = restore, subject = subject](const Change& change) {
      // A later call has joined it.
      const bool has_grown = change.ended > restore->summary.ended && change.after.is_file();
      return change.began <= subject->until && !has_grown &&
             (subject->changes.empty() || std::ranges::binary_search(subject->changes, change.number));
    });
  }
  return read;
}

bool History::is_undone(const StoredStep& step) const {
  bool was_running = false;
  for (auto [each, last] = taken_back_.equal_range(step.number); each != last; ++each) {
    if (!each->second.subject->changes.empty()) continue;
    if (step.state != StoredStep::State::running && step.summary.ended <= each->second.restore->summary.began)
      return true;
    was_running = true;
  }
  return was_running && (step.state == StoredStep::State::pruned ||
                         is_empty(net_effect(in_effect(step).value_or(StepChanges{}).changes, 0)));
}

const StoredStep* History::restore_of(const StoredStep& step) const {
  const auto newest = taken_back_.lower_bound(step.number);
  return newest != taken_back_.end() && newest->first == step.number ? newest->second.restore : nullptr;
}

Step History::describe(const StoredStep& step) const {
  const Summary& summary = step.summary;
  const bool is_running = step.state == StoredStep::State::running;
  Step shown{.number = step.number,
             .ended = std::chrono::system_clock::time_point(
                 std::chrono::duration_cast<std::chrono::system_clock::duration>(
                     std::chrono::nanoseconds(is_running ? summary.last_change : summary.ended))),
             .label = summary.label,
             .session = summary.origin.session,
             .undone = summary.origin.action == Action::call && is_undone(step),
             .changes = summary.changes(top(), 0),
             .running = is_running,
             .writing = step.writing,
             .agent = summary.origin.agent,
             .prompt = summary.prompt,
             .prompt_text = summary.prompt_text,
             .command = summary.command};
  shown.changes.step = step.number;
  return shown;
}

Result<std::vector<Step>> history(const Policy& policy, const HistoryQuery& query) {
  History all = CORDON_TRY(History::open(policy));
  std::vector<Step> steps;
  for (std::size_t place = 0; steps.size() < query.limit && all.at(place) != nullptr; ++place) {
    const StoredStep& step = *all.at(place);
    if (step.state != StoredStep::State::pruned &&
        (query.session.empty() || query.session == step.summary.origin.session) &&
        (query.paths.empty() || touches(step, all.top(), query.paths)))
      steps.push_back(all.describe(step));
  }
  return steps;
}

Result<ChosenSteps> changes(const Policy& policy, const StepChoice& choice, std::size_t max_paths) {
  History all = CORDON_TRY(History::open(policy));
  const std::vector<const StoredStep*> steps = CORDON_TRY(choose(all, {choice, true}));
  const bool is_summed_up =
      steps.size() == 1 &&
      (max_paths <= max_listed_changes || steps[0]->summary.changes(all.top(), SIZE_MAX).paths_omitted == 0);
  ChosenSteps chosen;
  std::vector<Change> together;
  std::string gap;
  for (const StoredStep* const step : steps) {
    const bool is_pruned = step->state == StoredStep::State::pruned;
    if (gap.empty())
      gap = is_pruned ? base::concat("step ", std::to_string(step->number), " has been pruned")
                      : step->summary.gap;
    if (is_pruned) continue;
    chosen.steps.push_back(all.describe(*step));
    if (!is_summed_up)
      std::ranges::move(CORDON_TRY(step->changes(all.top())).changes, std::back_inserter(together));
  }
  Changes& changes = chosen.changes = is_summed_up ? steps[0]->summary.changes(all.top(), max_paths)
                                                   : net_effect(std::move(together), max_paths);
  changes.complete = gap.empty();
  changes.reason = gap;
  changes.scanned = std::ranges::any_of(chosen.steps, [](const Step& step) { return step.changes.scanned; });
  changes.step = chosen.steps.front().number;
  if (chosen.steps.size() > 1) changes.first_step = chosen.steps.back().number;
  return chosen;
}

std::string workspace_with_steps(const HistorySettings& settings, const std::string& directory) {
  if (settings.directory.empty()) return directory;
  const std::string store = store_of(settings);
  file_steps(store);
  return Project::with_steps(store, directory).top;
}

}  // namespace cordon::undo

#include <fcntl.h>

#include <cstdio>
#include <thread>

#include "execution/undo/posix/filing.hpp"
#include "execution/undo/posix/history.hpp"
#include "execution/undo/posix/restore_plan.hpp"
#include "execution/undo/posix/retention.hpp"
#include "execution/undo/undo.hpp"

namespace cordon::undo {
namespace {

using base::concat;

constexpr std::chrono::seconds lock_patience{30};

/// Such as "3", or "3..9 (4 steps)".
std::string numbers_of(const std::vector<Subject>& subjects) {
  std::string last = std::to_string(subjects.front().step);
  if (subjects.size() == 1) return last;
  const bool has_gaps = subjects.front().step - subjects.back().step >= subjects.size();
  return concat(has_gaps ? std::to_string(subjects.size()) + " steps of " : "",
                std::to_string(subjects.back().step), "..", last);
}

/// One request: it plans, checks, and only then changes anything.
class Restoration {
 public:
  Restoration(const Policy& policy, const UndoRequest& request, History& history)
      : policy_(policy), request_(request), history_(history) {}

  Result<UndoResult> run() {
    Targets targets = CORDON_TRY(choose_targets());
    // A file that has just been closed is on record a moment later.
    for (int tries = 0; tries < 8 && std::ranges::any_of(targets.steps, &StoredStep::writing); ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(25));
      history_.reload();
      targets = CORDON_TRY(choose_targets());
    }
    const bool only_shows = request_.preview || (request_.preview_if_scanned && takes_back_scan(targets));
    std::vector<const StoredStep*> unfinished = cut_off_restores();
    if (!unfinished.empty()) {
      // Planned together first, so that a refusal leaves the half-done restore as it is too.
      RestorePlan both(history_);
      CORDON_TRY(both.add(unfinished, {}, {}));
      UndoResult result = CORDON_TRY(check(both, targets));
      if (!result.conflicts.empty() || only_shows) return result;
      CORDON_TRY(repair());
      targets = CORDON_TRY(choose_targets());
    }
    RestorePlan plan(history_);
    UndoResult result = CORDON_TRY(check(plan, targets));
    if (!result.conflicts.empty() || only_shows) return result;
    const std::string label =
        request_.redo ? "redo" + targets.steps[0]->summary.label.substr(std::string_view("undo").size())
                      : concat("undo ", is_partial() ? "part of " : "", numbers_of(plan.subjects()));
    const Result<> done =
        carry_out(plan, request_.redo ? Action::redo : Action::undo, label, result.not_restored);
    if (!done) return fail(done.error().code, done.error().message + state_after_failure());
    result.changes.step = added_->number;
    for (Step& step : result.steps) {
      if (const Result<const StoredStep*> now = history_.find(step.number))
        step.undone = history_.is_undone(**now);
    }
    return result;
  }

  /// Call this without the lock.
  [[nodiscard]] std::vector<std::string> prune() const {
    if (!added_) return {};
    std::vector<std::uint64_t> subjects;
    for (const Subject& subject : added_->summary.origin.subjects) subjects.push_back(subject.step);
    return prune_after(policy_.history, *added_, subjects);
  }

 private:
  struct Targets {
    /// Those whose changes are to be taken back, and those to tell of.
    std::vector<const StoredStep*> steps;
    std::vector<const StoredStep*> shown;
    std::vector<const StoredStep*> pruned;
  };

  static bool takes_back_scan(const Targets& targets) {
    return std::ranges::any_of(targets.steps,
                               [](const StoredStep* step) { return step->summary.is_scanned(); });
  }

  [[nodiscard]] bool is_partial() const { return !request_.paths.empty() || !request_.except.empty(); }

  [[nodiscard]] bool may_touch(const StoredStep& step) const {
    const std::string& session = step.summary.origin.session;
    return !request_.own_steps_only || (!session.empty() && session == policy_.history.session);
  }

  [[nodiscard]] Result<const StoredStep*> undo_to_take_back() const {
    const auto can_be_redone = [&](const StoredStep& step) {
      return step.summary.origin.action == Action::undo && !step.summary.is_cut_off && may_touch(step) &&
             step.state == StoredStep::State::ended && !history_.is_undone(step);
    };
    if (!request_.step) {
      for (const StoredStep& step : history_.steps()) {
        if (can_be_redone(step)) return &step;
      }
      return fail(codes::no_such_step, "there is nothing to redo in " + base::quote(history_.top()));
    }
    const StoredStep* const named = CORDON_TRY(history_.find(*request_.step));
    const std::string name = "step " + std::to_string(named->number);
    const StoredStep* const undo =
        named->summary.origin.action == Action::undo ? named : history_.restore_of(*named);
    if (!may_touch(*named) || (undo != nullptr && !may_touch(*undo)))
      return fail(codes::no_such_step, name + " is not one of this session's");
    if (undo == nullptr || !can_be_redone(*undo)) return fail(codes::no_such_step, name + " is not undone");
    return undo;
  }

  [[nodiscard]] bool is_bare() const {
    const StepChoice& choice = request_.steps;
    return !request_.redo && !request_.step && choice.ranges.empty() && choice.session.empty() &&
           !choice.prompt;
  }

  /// Only that brings back what a forced redo has overwritten.
  [[nodiscard]] const StoredStep* redo_to_take_back() const {
    const std::vector<StepRange>& ranges = request_.steps.ranges;
    const bool names_one =
        request_.step ? ranges.empty() : ranges.size() == 1 && ranges[0].first == ranges[0].last;
    const StoredStep* const step =
        is_bare()   ? history_.at(0)
        : names_one ? history_.find(request_.step ? *request_.step : ranges[0].first).value_or(nullptr)
                    : nullptr;
    const bool is_redo = step != nullptr && step->state == StoredStep::State::ended &&
                         step->summary.origin.action == Action::redo;
    return is_redo && !step->summary.is_cut_off && (step->summary.origin.was_forced || !is_bare()) &&
                   may_touch(*step) && !history_.is_undone(*step)
               ? step
               : nullptr;
  }

  [[nodiscard]] Result<Targets> choose_targets() const {
    Targets targets;
    if (request_.redo) {
      targets.steps = {CORDON_TRY(undo_to_take_back())};
      for (const Subject& subject : targets.steps[0]->summary.origin.subjects) {
        if (const Result<const StoredStep*> step = history_.find(subject.step))
          targets.shown.push_back(*step);
      }
      if (targets.shown.empty()) targets.shown = targets.steps;
      return targets;
    }
    if (const StoredStep* const redo = redo_to_take_back()) return Targets{{redo}, {redo}};
    Choosing how{request_.steps};
    if (request_.step) how.choice.ranges.push_back({*request_.step, *request_.step});
    if (request_.own_steps_only) how.own_session = policy_.history.session;
    for (const StoredStep* const step : CORDON_TRY(choose(history_, how)))
      (step->state == StoredStep::State::pruned ? targets.pruned : targets.steps).push_back(step);
    targets.shown = targets.steps;
    return targets;
  }

  [[nodiscard]] std::vector<const StoredStep*> cut_off_restores() const {
    std::vector<const StoredStep*> steps;
    for (const StoredStep& step : history_.steps()) {
      if (step.summary.origin.action != Action::call && step.summary.is_cut_off &&
          step.state == StoredStep::State::ended && !history_.is_undone(step) && may_touch(step))
        steps.push_back(&step);
    }
    return steps;
  }

  Result<UndoResult> check(RestorePlan& plan, const Targets& targets) const {
    const std::size_t earlier = plan.subjects().size();
    CORDON_TRY(plan.add(targets.steps, request_.paths, request_.except));
    if (plan.subjects().size() == earlier && !plan.meets_open_files()) {
      return fail(codes::usage, request_.paths.empty()
                                    ? "nothing else was changed; see 'cordon changes'"
                                    : "nothing at or below those paths was changed; see 'cordon changes'");
    }
    CORDON_TRY(plan.make(request_.force));
    if (request_.own_steps_only && policy_.mode != Mode::danger_full_access)
      CORDON_TRY(plan.check_within(CORDON_TRY(ConfinedPolicy::from(policy_))));
    UndoResult result =
        plan.result(request_.force, request_.preview ? SIZE_MAX : max_listed_changes, policy_.workspace);
    if (!result.conflicts.empty() && !request_.preview) return result;
    if (result.conflicts.empty()) CORDON_TRY(plan.check_room());
    for (const StoredStep* const step : targets.shown) {
      const bool has_part =
          request_.redo ||
          std::ranges::binary_search(plan.subjects().begin() + static_cast<std::ptrdiff_t>(earlier),
                                     plan.subjects().end(), step->number, std::greater(), &Subject::step);
      if (has_part) result.steps.push_back(history_.describe(*step));
    }
    if (const std::size_t count = targets.pruned.size(); count > 0) {
      result.not_restored.push_back(
          concat("step ", std::to_string(targets.pruned[0]->number),
                 count > 1 ? concat(" and ", std::to_string(count - 1), " more have") : " has",
                 " been pruned, and cannot be taken back"));
    }
    result.changes.scanned = takes_back_scan(targets);
    if (result.changes.scanned) result.changes.notes.emplace_back(scan_caveat);
    note_running_steps(targets, result.changes.notes);
    if (request_.steps.prompt) note_earlier_prompts(*targets.steps.back(), result.changes.notes);
    return result;
  }

  /// A shell or server that an earlier prompt started has its own step, whichever prompt it works for.
  void note_earlier_prompts(const StoredStep& first, std::vector<std::string>& notes) const {
    std::int64_t earlier_prompts_end = 0;
    for (const StoredStep& step : history_.steps()) {
      const Summary& summary = step.summary;
      if (summary.origin.session != first.summary.origin.session || summary.origin.agent.empty() ||
          summary.prompt >= first.summary.prompt)
        continue;
      earlier_prompts_end = std::max(earlier_prompts_end, summary.began);
      const bool has_run_on = step.state == StoredStep::State::running || summary.ended > first.summary.began;
      if (has_run_on && summary.last_change >= earlier_prompts_end && !history_.is_undone(step))
        notes.push_back(concat("step ", std::to_string(step.number), " (", summary.label,
                               ") began at an earlier prompt and has run on; what it changed stays"));
    }
  }

  void note_running_steps(const Targets& targets, std::vector<std::string>& notes) const {
    for (const StoredStep& step : history_.steps()) {
      if (step.state != StoredStep::State::running || !may_touch(step) || history_.is_undone(step)) continue;
      const std::string number = std::to_string(step.number);
      if (base::contains(targets.steps, &step)) {
        if (step.summary.origin.agent.empty() || step.writing > 0)
          notes.push_back(concat("step ", number, " is still running, and may change more"));
      } else if (is_bare() && step.summary.last_change > targets.steps[0]->summary.began) {
        notes.push_back(concat("step ", number, " (", step.summary.label,
                               ") is still running and has changed files since; 'cordon undo ", number,
                               "' takes that back"));
      }
    }
  }

  Result<> carry_out(RestorePlan& plan, Action action, const std::string& label,
                     std::vector<std::string>& not_restored) {
    Origin origin{.project = Project::at(history_.top()),
                  .label = label,
                  .session = policy_.history.session,
                  .action = action,
                  .subjects = plan.subjects(),
                  .was_forced = request_.force && plan.overwrites()};
    const std::string folder = history_.folder();
    const Descriptor store(open(history_.store().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    const Descriptor root = journal::open_root();
    journal::Header header = plan.scope();
    header.origin = origin.encode();
    const std::string id = header.id = base::random_name();
    const std::int64_t began = journal::current_time();
    Result<> done;
    {
      journal::Recorder recorder({store.get(), root.get(), std::move(header)});
      TreeEditor editor(root.get(), recorder);
      if (!recorder.step().begin() || !recorder.step().flush())
        return fail(codes::io_error, recorder.step().failure());
      done = plan.apply(editor, not_restored);
      // Without its end, a step counts as cut off.
      recorder.settle(journal::OpenChanges::Urgency::final);
      if (done) recorder.finish();
      if (done && !recorder.step().flush()) done = fail(codes::io_error, recorder.step().failure());
    }
    if (done) plan.drop_used_links();
    // It may have brought back the project's directory, which is a new one then.
    if (const std::string now = Project::at(history_.top()).folder(history_.store());
        now != folder && origin.project.born == 0 &&
        std::rename(folder.c_str(), Project{history_.top()}.folder(history_.store()).c_str()) != 0 &&
        errno != ENOENT)
      not_restored.emplace_back("the history could not follow the directory that has come back");
    file_steps(history_.store());
    history_.reload();
    std::vector<StoredStep> filed = find_steps(history_.folder(), {id}, began);
    if (!done) return done;
    if (filed.empty())
      return fail(codes::io_error, "the files were restored, but the undo store could not record that");
    added_ = std::move(filed[0]);
    return {};
  }

  /// Takes back each restore that stopped halfway, so that it can start afresh.
  Result<> repair() {
    RestorePlan plan(history_);
    CORDON_TRY(plan.add(cut_off_restores(), {}, {}));
    if (plan.subjects().empty()) return fail(codes::io_error, "its step is not in the undo store");
    CORDON_TRY(plan.make(request_.force));
    if (const UndoResult found = plan.result(request_.force, 0, policy_.workspace); !found.conflicts.empty())
      return fail(codes::undo_conflict, concat(base::quote(found.conflicts[0]), " ",
                                               found.conflict_reasons[0], " a restore stopped halfway"));
    std::vector<std::string> not_restored;
    CORDON_TRY(carry_out(plan, Action::repair, "take back the unfinished step " + numbers_of(plan.subjects()),
                         not_restored));
    if (!not_restored.empty()) return fail(codes::io_error, not_restored[0]);
    return {};
  }

  std::string state_after_failure() {
    const std::vector<const StoredStep*> unfinished = cut_off_restores();
    const std::string shown =
        unfinished.empty() ? "cordon history" : "cordon changes " + std::to_string(unfinished[0]->number);
    const bool is_back = !unfinished.empty() && (unfinished[0]->summary.changes_nothing() || repair());
    added_.reset();
    return is_back ? "; nothing was changed"
                   : concat("; the restore may have stopped halfway: '", shown,
                            "' lists what it has done, and running it again starts afresh");
  }

  const Policy& policy_;
  const UndoRequest& request_;
  History& history_;
  std::optional<StoredStep> added_;
};

}  // namespace

Result<UndoResult> restore(const Policy& policy, const UndoRequest& request) {
  if (policy.dry_run && !request.preview)
    return fail(codes::undo_unavailable, "a dry run cannot restore files");
  const StepChoice& choice = request.steps;
  if (request.redo && (!choice.ranges.empty() || !choice.session.empty() || choice.prompt ||
                       !request.except.empty() || !request.paths.empty()))
    return fail(codes::usage, "a redo takes back one whole undo, so it takes only a step");
  History history = CORDON_TRY(History::open(policy));
  Descriptor lock = lock_folder(history.folder(), lock_patience);
  if (!lock && errno != ENOENT) return fail(codes::io_error, "another undo is at work in this project");
  file_steps(history.store());
  history.reload();
  Restoration restoration(policy, request, history);
  Result<UndoResult> result = restoration.run();
  lock.reset();
  if (result) base::append(result->changes.notes, restoration.prune());
  return result;
}

}  // namespace cordon::undo

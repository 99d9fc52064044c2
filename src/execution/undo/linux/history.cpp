#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/undo/linux/restorer.hpp"
#include "execution/undo/linux/selection.hpp"
#include "execution/undo/summary.hpp"
#include "execution/undo/undo.hpp"
#include "policy/this_machine.hpp"

namespace cordon::undo {
namespace {

using base::concat;
using journal::Action;
using std::to_string;

constexpr std::chrono::seconds lock_patience{30};

/// One workspace's steps. Undoing is a step too, and redoing takes that step back, so what counts for a step
/// is the newest one that has it as its subject.
class History {
 public:
  static Result<History> open(const Policy& policy) {
    CORDON_TRY(policy::check_is_for_this_machine(policy));
    if (policy.history.directory.empty())
      return fail(codes::undo_unavailable, "there is no state directory for the undo store");
    History history(policy, CORDON_TRY(base::resolve_path(policy.workspace)).path);
    if (history.store_) journal::Recorder::finish_abandoned(history.store_.get());
    history.reload();
    return history;
  }

  [[nodiscard]] const std::vector<StoredStep>& steps() const { return steps_; }

  [[nodiscard]] Result<StoredStep> find(std::uint64_t number) const {
    const auto found = std::ranges::find(steps_, number, &StoredStep::number);
    if (found != steps_.end()) return *found;
    if (base::kind_of(concat(folder_, "/", to_string(number), "/", journal::header_name)) !=
        base::FileKind::absent)
      CORDON_TRY(StoredStep::read(folder_, number));
    return fail(codes::no_such_step, concat(base::quote(workspace_), " has no step ", to_string(number),
                                            "; it may have been pruned, see 'cordon history'"));
  }

  [[nodiscard]] Result<Step> describe(const StoredStep& step, std::size_t max_paths) const {
    ChangeList list;
    list.add(CORDON_TRY(step.entries()));
    Step shown{.number = step.number,
               .ended = std::chrono::system_clock::time_point(
                   std::chrono::duration_cast<std::chrono::system_clock::duration>(
                       std::chrono::nanoseconds(step.header.time))),
               .label = step.header.label,
               .session = step.header.session,
               .undone = step.header.action == Action::call && is_undone(step),
               .changes = list.summary(max_paths)};
    shown.changes.step = step.number;
    shown.changes.complete = step.header.gap.empty();
    shown.changes.reason = step.header.gap;
    return shown;
  }

  [[nodiscard]] Result<StoredStep> newest_not_undone() const {
    const Result<std::vector<StoredStep>> chosen = choose({});
    if (chosen) return chosen->front();
    return fail(codes::no_such_step, concat(base::quote(workspace_), " has no step that is not undone"));
  }

  Result<UndoResult> restore(const UndoRequest& request) {
    if (request.own_steps_only && policy_.mode != Mode::danger_full_access)
      limits_ = CORDON_TRY(ConfinedPolicy::from(policy_));
    const Descriptor lock = lock_folder(folder_, lock_patience);
    if (!lock && errno != ENOENT) return fail(codes::io_error, "another undo is at work in this workspace");
    if (store_) journal::Recorder::finish_abandoned(store_.get());
    reload();
    UndoResult result;
    CORDON_TRY(repair(request, result));
    if (result.conflicts.empty()) CORDON_TRY(take_back_all(request, result));
    return result;
  }

  /// Call this without the lock.
  void prune() const {
    for (const StoredStep& step : added_) prune_after(policy_.history, step);
  }

 private:
  History(const Policy& policy, std::string workspace)
      : policy_(policy),
        workspace_(std::move(workspace)),
        folder_(folder_in_store(policy.history, workspace_)),
        store_(open_store(policy.history)) {}

  void reload() {
    steps_ = steps_in(folder_);
    std::erase_if(steps_, [&](const StoredStep& step) { return step.header.workspace != workspace_; });
  }

  static bool is_cut_off(const StoredStep& step) {
    return step.header.action != Action::call && step.header.was_interrupted;
  }

  static std::uint64_t subject_of(const StoredStep& step) {
    return step.header.subject != 0 ? step.header.subject : step.number;
  }

  [[nodiscard]] const StoredStep& latest_on(const StoredStep& step) const {
    const auto found = std::ranges::find_if(steps_, [&](const StoredStep& each) {
      return subject_of(each) == subject_of(step) && !is_cut_off(each);
    });
    return found != steps_.end() ? *found : step;
  }

  [[nodiscard]] bool is_undone(const StoredStep& step) const {
    return latest_on(step).header.action == Action::undo;
  }

  [[nodiscard]] bool may_touch(const StoredStep& step, const UndoRequest& request) const {
    return !request.own_steps_only ||
           (!step.header.session.empty() && step.header.session == policy_.history.session);
  }

  [[nodiscard]] Result<std::vector<StoredStep>> choose(const UndoRequest& request) const {
    std::vector<StoredStep> chosen;
    if (request.step) {
      const StoredStep named = CORDON_TRY(find(*request.step));
      const std::string name = "step " + to_string(named.number);
      if (!may_touch(named, request))
        return fail(codes::no_such_step, name + " is not one of this session's");
      if (named.header.action != Action::call)
        return fail(codes::usage, concat(name, " is itself a restore (", named.header.label,
                                         "); use 'cordon redo' or name a command's step"));
      if (!request.since && is_undone(named) != request.redo)
        return fail(codes::no_such_step,
                    concat(name, request.redo ? " is not undone" : " is undone already"));
      if (!request.since) return std::vector{named};
    }
    for (const StoredStep& step : steps_) {
      if (step.number < request.step.value_or(0) || !may_touch(step, request)) continue;
      if (request.redo ? step.header.action == Action::undo && !is_cut_off(step) && &latest_on(step) == &step
                       : step.header.action == Action::call && !is_undone(step))
        chosen.push_back(step);
    }
    if (chosen.empty())
      return fail(codes::no_such_step, concat("there is nothing to ", request.redo ? "redo" : "undo", " in ",
                                              base::quote(workspace_)));
    if (!request.since) chosen.resize(1);
    return chosen;
  }

  [[nodiscard]] Result<> check_limits(const std::vector<Entry>& entries) const {
    for (const Entry& entry : entries) {
      for (const std::string* const path : {&entry.was, &entry.is}) {
        if (!limits_ || !entry.is_changed || path->empty()) continue;
        // A move takes along whatever is guarded below it.
        const bool moves =
            !entry.keeps_object() && (entry.before.is_directory() || entry.after.is_directory());
        const auto lies_below = [&](const std::string& guarded) {
          return moves && base::is_within(guarded, *path);
        };
        if (!limits_->may_write(*path).allowed || std::ranges::any_of(limits_->hidden_paths(), lies_below) ||
            std::ranges::any_of(limits_->read_only_paths(), lies_below, &PathRule::path)) {
          return fail(codes::undo_unavailable,
                      concat("the step changed ", base::quote(*path),
                             ", which the present policy may not write; the user can undo it"));
        }
      }
    }
    return {};
  }

  struct Reversal {
    Action action;
    std::uint64_t subject;
    std::string label;
    bool force = false;
    bool is_partial = false;
    /// These count as unchanged, since the step that has just been taken back shares their last change.
    std::vector<std::string> overlap;
  };

  /// Takes back these entries of one stored step, as a new step. False if there are conflicts.
  Result<bool> reverse(const StoredStep& step, std::vector<Entry> entries, const Reversal& how,
                       UndoResult& result) {
    CORDON_TRY(check_limits(entries));
    const Descriptor root = journal::open_root();
    journal::Recorder recorder({.store = store_.get(),
                                .root = root.get(),
                                .header = {.workspace = workspace_,
                                           .label = how.label,
                                           .session = policy_.history.session,
                                           .roots = step.header.roots,
                                           .skipped = step.header.skipped,
                                           .action = how.action,
                                           .subject = how.subject},
                                .may_link = how.action != Action::repair});
    TreeEditor editor(root.get(), recorder);
    Restorer restorer(step, std::move(entries), editor, !how.is_partial);
    const Result<std::vector<std::string>> conflicts = restorer.survey();
    const auto is_overlap = [&](const std::string& path) { return base::contains(how.overlap, path); };
    using enum journal::Recorder::Ending;
    if (!conflicts || (!how.force && !std::ranges::all_of(*conflicts, is_overlap))) {
      restorer.give_up();
      recorder.discard();
      result.conflicts = CORDON_TRY(conflicts);
      result.blocked_step = how.action == Action::repair ? step.number : subject_of(step);
      return false;
    }
    const Result<> applied = restorer.apply();
    if (restorer.has_changed_unknown_names())
      recorder.note_gap("it changed a file that has other hard links");
    const journal::FiledStep filed = recorder.finish(applied ? keep_even_if_empty : interrupted);
    reload();
    CORDON_TRY(Result<>(applied));
    if (filed.number == 0) return fail(codes::io_error, "the restore could not be recorded: " + filed.gap);
    added_.push_back(CORDON_TRY(find(filed.number)));
    base::append(result.not_restored, restorer.not_restored());
    // The tree has those files again, and no command may reach into the store through them.
    for (const std::string& name :
         how.is_partial ? std::vector<std::string>{} : base::list_directory(step.directory)) {
      if (name.starts_with('l')) unlinkat(AT_FDCWD, base::child_of(step.directory, name).c_str(), 0);
    }
    return true;
  }

  /// Takes back each restore that stopped halfway, so that it can start afresh.
  Result<> repair(const UndoRequest& request, UndoResult& result) {
    for (const StoredStep& step : std::vector(steps_)) {
      const bool is_repaired = std::ranges::any_of(steps_, [&](const StoredStep& each) {
        return each.header.action == Action::repair && each.header.subject == step.number &&
               !is_cut_off(each);
      });
      if (!is_cut_off(step) || is_repaired || !may_touch(step, request)) continue;
      const Reversal how{Action::repair, step.number,
                         concat("take back the unfinished step ", to_string(step.number)), request.force};
      if (!CORDON_TRY(reverse(step, CORDON_TRY(step.entries()), how, result))) break;
    }
    return {};
  }

  /// False if there are conflicts.
  Result<bool> take_back(const StoredStep& target, const UndoRequest& request, UndoResult& result,
                         std::vector<std::string> overlap = {}) {
    const StoredStep latest = latest_on(target);
    std::vector<Entry> entries = CORDON_TRY(latest.entries());
    leave_git_objects(entries);
    const bool is_partial = !request.paths.empty();
    if (is_partial) keep_only(entries, request.paths);
    if (is_partial && std::ranges::none_of(entries, &Entry::is_changed)) return true;
    const std::uint64_t subject = subject_of(target);
    const Reversal how{
        request.redo ? Action::redo : Action::undo,
        is_partial ? 0 : subject,
        concat(request.redo ? "redo " : "undo ", is_partial ? "part of " : "", to_string(subject)),
        request.force,
        is_partial,
        std::move(overlap)};
    if (!CORDON_TRY(reverse(latest, std::move(entries), how, result))) return false;
    const StoredStep shown = find(subject).value_or(target);
    result.steps.push_back(CORDON_TRY(describe(shown, 0)));
    return true;
  }

  Result<> take_back_all(const UndoRequest& request, UndoResult& result) {
    added_.clear();
    Result<bool> done = true;
    std::map<std::string, std::vector<std::string>> overlap_by_session;
    for (const StoredStep& target : CORDON_TRY(choose(request))) {
      std::vector<std::string>& overlap = overlap_by_session[target.header.session];
      if (done.value_or(false))
        done = take_back(target, request, result, std::exchange(overlap, target.overlap()));
    }
    if (!done.value_or(false)) {
      CORDON_TRY(put_all_back(request, done));
      result.steps.clear();
      result.not_restored.clear();
      return {};
    }
    if (added_.empty())
      return fail(codes::usage, "nothing at or below those paths was changed; see 'cordon changes'");
    ChangeList list;
    for (const StoredStep& step : added_) list.add(CORDON_TRY(step.entries()));
    result.changes = list.summary(max_listed_changes);
    result.changes.step = added_.back().number;
    for (const StoredStep& step : added_) {
      if (result.changes.reason.empty()) result.changes.reason = step.header.gap;
    }
    result.changes.complete = result.changes.reason.empty();
    return {};
  }

  /// A request is done whole or not at all. Fails with the error in `outcome`, if it has one.
  Result<> put_all_back(const UndoRequest& request, const Result<bool>& outcome) {
    const std::vector<StoredStep> done(added_.rbegin(), added_.rend());
    UndoResult other;
    Result<> back = repair({.force = true, .own_steps_only = request.own_steps_only}, other);
    for (const StoredStep& step : done) {
      const Result<bool> again = back ? take_back(step, {.redo = true, .force = true}, other) : true;
      if (!again) back = std::unexpected(again.error());
    }
    if (outcome) return back;
    return fail(outcome.error().code,
                concat(outcome.error().message,
                       back ? "; nothing was changed"
                            : "; the restore stopped halfway, so run it again when that is mended"));
  }

  const Policy& policy_;
  std::string workspace_;
  std::string folder_;
  Descriptor store_;
  std::optional<ConfinedPolicy> limits_;
  std::vector<StoredStep> steps_;
  std::vector<StoredStep> added_;
};

/// Finds contents by their path, size and time: in the tree, or else in whichever step saved them.
class Versions {
 public:
  explicit Versions(const History& history) : history_(history) {}

  Descriptor open(const std::string& path, const FileState& state) {
    const Descriptor directory = journal::open_directory(root_.get(), base::parent_of(path));
    Descriptor live = journal::open_to_read(directory.get(), std::string(base::name_of(path)));
    if (is_version(live, state)) return live;
    if (!std::exchange(has_read_all_, true)) read_all();
    const auto [first, last] = saved_.equal_range({path, state.size, state.modified});
    for (auto each = first; each != last; ++each) {
      if (Descriptor file = journal::open_to_read(AT_FDCWD, each->second)) return file;
    }
    return {};
  }

 private:
  static bool is_version(const Descriptor& file, const FileState& state) {
    const FileState found = file ? journal::look_at(file.get(), "").value_or(FileState{}) : FileState{};
    return found.is_file() && found.size == state.size && found.modified == state.modified;
  }

  void read_all() {
    for (const StoredStep& step : history_.steps()) {
      for (const Entry& entry : step.entries().value_or(std::vector<Entry>{}))
        saved_.emplace(std::tuple(entry.was, entry.before.size, entry.before.modified),
                       step.contents_of(entry));
    }
  }

  const History& history_;
  Descriptor root_ = journal::open_root();
  bool has_read_all_ = false;
  std::multimap<std::tuple<std::string, std::uint64_t, std::int64_t>, std::string> saved_;
};

/// A link is shown as a file that holds its target, so nothing here can lead elsewhere.
Result<> lay_out(const std::string& path, const FileState& state, const Descriptor& contents) {
  CORDON_TRY(base::make_directories(base::parent_of(path), 0700));
  if (state.is_link()) return base::create_file(path, concat("link to ", state.target, "\n"));
  const Descriptor file = journal::create_private(AT_FDCWD, path);
  const bool is_written = file && journal::copy_contents(contents.get(), file.get()) &&
                          journal::set_permissions(AT_FDCWD, path, (state.mode & 0100) | 0600);
  return base::check(is_written ? 0 : -1, "write", path);
}

}  // namespace

Result<std::vector<Step>> history(const Policy& policy) {
  const History all = CORDON_TRY(History::open(policy));
  std::vector<Step> steps;
  for (const StoredStep& stored : all.steps()) {
    // It may have been pruned meanwhile.
    if (Result<Step> shown = all.describe(stored, 0)) steps.push_back(*std::move(shown));
  }
  return steps;
}

Result<Step> step(const Policy& policy, std::optional<std::uint64_t> number, std::size_t max_paths) {
  const History all = CORDON_TRY(History::open(policy));
  return all.describe(CORDON_TRY(number ? all.find(*number) : all.newest_not_undone()), max_paths);
}

Result<UndoResult> restore(const Policy& policy, const UndoRequest& request) {
  if (policy.dry_run) return fail(codes::undo_unavailable, "a dry run cannot restore files");
  if (request.since && (request.redo || !request.step))
    return fail(codes::usage, "only an undo can start at a step, and it must name one");
  History all = CORDON_TRY(History::open(policy));
  Result<UndoResult> result = all.restore(request);
  all.prune();
  return result;
}

std::string workspace_with_steps(const HistorySettings& settings, const std::string& directory) {
  for (std::string above = directory; !base::is_root(above); above = base::parent_of(above)) {
    if (base::kind_of(folder_in_store(settings, above)) == base::FileKind::directory) return above;
  }
  return directory;
}

Result<std::vector<std::string>> lay_out_versions(const Policy& policy, std::uint64_t number,
                                                  const std::string& directory) {
  const History all = CORDON_TRY(History::open(policy));
  const StoredStep step = CORDON_TRY(all.find(number));
  const std::vector<Entry> entries = CORDON_TRY(step.entries());
  std::map<std::uint64_t, const Entry*> survivors;
  for (const Entry& entry : entries) survivors.emplace(entry.object_after, &entry);
  Versions versions(all);
  std::vector<std::string> missing;
  for (const Entry& entry : entries) {
    if (!entry.is_changed || entry.was.contains("/.git/") || entry.is.contains("/.git/")) continue;
    Descriptor before =
        entry.before.is_file() ? journal::open_to_read(AT_FDCWD, step.contents_of(entry)) : Descriptor();
    if (!before && entry.before.is_file()) before = versions.open(entry.was, entry.before);
    if (!before && entry.before.is_file() && !entry.contents_differ && survivors.contains(entry.object))
      before = versions.open(survivors[entry.object]->is, survivors[entry.object]->after);
    const Descriptor after = entry.after.is_file() ? versions.open(entry.is, entry.after) : Descriptor();
    if ((entry.before.is_file() && !before) || (entry.after.is_file() && !after)) {
      missing.push_back(entry.is.empty() ? entry.was : entry.is);
      continue;
    }
    const auto place = [&](const char* side, const std::string& path) {
      return concat(directory, side, shown_path(path, step.header.workspace));
    };
    if (before || entry.before.is_link()) CORDON_TRY(lay_out(place("/a/", entry.was), entry.before, before));
    if (after || entry.after.is_link()) CORDON_TRY(lay_out(place("/b/", entry.is), entry.after, after));
  }
  return missing;
}

}  // namespace cordon::undo

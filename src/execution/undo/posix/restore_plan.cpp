#include "execution/undo/posix/restore_plan.hpp"

#include "base/path.hpp"
#include "execution/undo/posix/branches.hpp"
#include "execution/undo/posix/databases.hpp"
#include "execution/undo/posix/file_kinds.hpp"
#include "execution/undo/posix/ignored.hpp"
#include "execution/undo/posix/rebuilds.hpp"
#include "execution/undo/posix/rewinder.hpp"
#include "execution/undo/posix/stashed_edits.hpp"

namespace cordon::undo {
namespace {

bool counts(const Change& change) {
  return change.kind != Change::Kind::directory_time;
}

}  // namespace

Result<> RestorePlan::add(const std::vector<const StoredStep*>& steps, const std::vector<std::string>& paths,
                          const std::vector<std::string>& except) {
  std::vector<Chosen> chosen;
  std::map<std::uint64_t, Subject> subjects;
  std::map<std::uint64_t, std::size_t> left_out;
  std::vector<std::string> unwanted = except;
  for (const StoredStep* const step : steps) {
    StepChanges read = CORDON_TRY(history_.in_effect(*step));
    // What is still being written has no end to go back from, and its writer would go on in the old contents.
    for (std::size_t at = 0; step->state == StoredStep::State::running && at < read.open_paths.size();
         at += 2) {
      const std::string& path = read.open_paths[at];
      const bool has_changed =
          std::ranges::any_of(read.changes, [&](const Change& change) { return change.path == path; });
      if (!has_changed || base::is_within_any(path, except) ||
          (!paths.empty() && !base::is_within_any(path, paths)))
        continue;
      unwanted.push_back(path);
      still_open_.emplace(read.open_paths[at + 1], step->number);
    }
    for (std::string& root : read.header.roots) base::add_once(scope_.roots, std::move(root));
    subjects[step->number] = {step->number,
                              read.changes.empty() ? step->summary.began : read.changes.back().began};
    for (Change& change : read.changes) chosen.push_back({step, std::move(change)});
  }
  leave_git_objects(chosen);
  const bool is_partial = !paths.empty() || !unwanted.empty();
  if (is_partial) {
    for (const auto& [step, change] : chosen) left_out[step->number] += counts(change) ? 1 : 0;
    keep_only(chosen, paths, unwanted);
    for (const auto& [step, change] : chosen) {
      if (!counts(change)) continue;
      --left_out[step->number];
      subjects[step->number].changes.push_back(change.number);
    }
  }
  for (const StoredStep* const step : steps) {
    Subject& subject = subjects[step->number];
    if (is_partial && subject.changes.empty()) continue;
    if (left_out[step->number] == 0) subject.changes.clear();
    std::ranges::sort(subject.changes);
    subjects_.push_back(std::move(subject));
  }
  std::ranges::move(chosen, std::back_inserter(changes_));
  return {};
}

std::string RestorePlan::link_to(const FileState& file) {
  if (!restores_links_) {
    restores_links_.emplace();
    for (const StoredStep& step : history_.steps()) {
      if (step.summary.origin.action == Action::call) continue;
      for (const Change& change : step.changes(history_.top()).value_or(StepChanges{}).changes) {
        const std::string link = step.kept(journal::Kept::link, change);
        if (change.has_link && base::is_regular_file(link))
          restores_links_->emplace(change.before.identity(), link);
      }
    }
  }
  const auto found = restores_links_->find(file.identity());
  return found != restores_links_->end() ? found->second : "";
}

bool RestorePlan::was_restoring_at(std::int64_t time) {
  return std::ranges::any_of(history_.steps(), [&](const StoredStep& step) {
    const Summary& summary = step.summary;
    return summary.origin.action != Action::call && summary.began - clock_slack <= time &&
           time <= summary.ended + clock_slack;
  });
}

// What a change has left includes whatever another step did to the same path before it had ended.
void RestorePlan::find_entangled() {
  std::set<std::uint64_t> chosen;
  for (const Subject& subject : subjects_) chosen.insert(subject.step);
  // For each change, the latest end among it and those that began before it.
  std::vector<std::int64_t> reach;
  reach.reserve(changes_.size());
  for (const Chosen& each : changes_)
    reach.push_back(std::max(reach.empty() ? 0 : reach.back(), each.change.ended));
  std::multimap<std::string_view, const Chosen*> by_path;
  for (const StoredStep& other : history_.steps()) {
    const auto begun = std::ranges::lower_bound(changes_, other.summary.ended, {},
                                                [](const Chosen& each) { return each.change.began; });
    if (chosen.contains(other.number) || other.summary.origin.action != Action::call ||
        other.state == StoredStep::State::pruned || begun == changes_.begin() ||
        reach[begun - changes_.begin() - 1] < other.summary.began)
      continue;
    for (std::size_t at = by_path.empty() ? 0 : changes_.size(); at < changes_.size(); ++at)
      by_path.emplace(changes_[at].change.path, &changes_[at]);
    for (const Change& theirs : history_.in_effect(other).value_or(StepChanges{}).changes) {
      for (auto [each, last] = by_path.equal_range(theirs.path); each != last; ++each) {
        const Change& ours = each->second->change;
        const bool is_inside = ours.began < theirs.began && theirs.began < ours.ended;
        if (is_inside && (ours.kind == Change::Kind::name || ours.may_write) && !ours.after.is_directory() &&
            ours.after.exists() && counts(theirs) && !ours.after.is_untouched_since(theirs.before)) {
          findings_.add(ours.path, {base::concat("was changed by step ", std::to_string(other.number),
                                                 " at the same time"),
                                    each->second->step->number});
        }
      }
    }
  }
}

// The edit that spans another of the same file has the contents from before both, and from after.
void RestorePlan::drop_spanned_edits() {
  std::map<Identity, std::pair<const StoredStep*, std::int64_t>> spans;
  std::erase_if(changes_, [&](const Chosen& each) {
    const Change& change = each.change;
    if (!change.after.is_file() || (change.kind != Change::Kind::name && !change.may_write)) return false;
    auto& [step, ended] = spans[change.after.identity()];
    if (change.kind == Change::Kind::edit && step != each.step && change.ended < ended) return true;
    std::tie(step, ended) = std::pair(each.step, change.ended);
    return false;
  });
}

// Its writer would go on in a file that has gone, or at a place that now holds something else.
void RestorePlan::find_files_in_use() {
  using Kind = Restorer::Operation::Kind;
  for (const auto& [kind, path, node, from] : restorer_->operations()) {
    const bool destroys = kind == Kind::overwrite || (kind == Kind::remove && node->present.links == 1);
    if (destroys && !node->path.empty() && node->present.is_file() && database_of(path) == path &&
        journal::is_in_use(open_contents(node->path).get(), journal::Use::writing) == true)
      findings_.add(node->path, {"is open in a program that may write more", subjects_.back().step});
  }
}

// Forcing one's way past one conflict can take other files along.
void RestorePlan::name_all_in_the_way() {
  using Kind = Restorer::Operation::Kind;
  if (findings_.conflicts.empty()) return;
  const std::uint64_t step = findings_.conflicts.begin()->second.step;
  base::PathSet named;
  for (const auto& [path, conflict] : findings_.conflicts) named.insert(path);
  for (const auto& [kind, path, node, from] : restorer_->operations()) {
    const bool destroys = kind == Kind::overwrite || (kind == Kind::remove && node->present.links == 1);
    if (destroys && !node->path.empty() && !node->present.is_directory() && !node->is_accounted_for &&
        !named.covers(node->path) && !node->path.ends_with("-shm"))
      findings_.add(node->path, {"is in the way", step});
  }
}

void RestorePlan::rewind() {
  find_entangled();
  drop_spanned_edits();
  for (const auto& [path, step] : still_open_) {
    const std::string why = base::concat("is still being written by step ", std::to_string(step));
    if (changes_.empty() || std::ranges::none_of(changes_, counts, &Chosen::change))
      findings_.add(path, {why + "; stop that first", step, false});
    findings_.not_restored.emplace(path, why + ", and stays as it is");
  }
  Rewinder(draft_, *git_,
           {[this](const FileState& file) { return link_to(file); },
            [this](std::int64_t time) { return was_restoring_at(time); }},
           findings_)
      .rewind(changes_, tree_);
  keep_databases_whole(changes_, draft_, findings_);
  keep_branches_whole(changes_, draft_, findings_);
}

// Nobody wants to be asked about an object file, and the next build makes it fit its source.
bool RestorePlan::leave_rebuilt_output() {
  ToolOutput output(history_.top());
  std::vector<std::string> paths;
  for (const auto& [path, conflict] : findings_.conflicts) {
    if (conflict.can_force && output.has(path)) paths.push_back(path);
  }
  std::set<std::string> rebuilt = ignored_among(paths, *git_, history_.top());
  for (const auto& [step, change] : changes_) {
    if (change.moves()) rebuilt.erase(change.path);
    if (change.moves()) rebuilt.erase(change.other);
  }
  if (std::erase_if(changes_, [&](const Chosen& each) { return rebuilt.contains(each.change.path); }) == 0)
    return false;
  draft_ = {};
  findings_ = {.rebuilt = std::move(rebuilt)};
  return true;
}

Result<> RestorePlan::make(bool force) {
  std::ranges::sort(changes_, {}, [](const Chosen& each) { return each.change.began; });
  git_.emplace(history_.store(), scope_.roots);
  rewind();
  if (!force && leave_rebuilt_output()) rewind();
  find_stashed_edits(changes_, draft_, *git_, history_.top(), findings_);
  CORDON_TRY(Result<>(draft_.status()));
  if (!changes_.empty())
    provoke_rebuilds(draft_, *git_, tree_, history_.top(), changes_.front().change.began);
  restorer_.emplace(draft_, scope_);
  find_files_in_use();
  name_all_in_the_way();
  for (const Restorer::Operation& operation : restorer_->operations()) {
    if (!scope_.covers(operation.path))
      return fail(codes::io_error, base::concat("nothing was changed: ", base::quote(operation.path),
                                                " lies outside what the step could write"));
  }
  return {};
}

UndoResult RestorePlan::result(bool force, std::size_t max_paths, const std::string& workspace) const {
  UndoResult result;
  for (const auto& [path, conflict] : findings_.conflicts)
    result.can_force = result.can_force && conflict.can_force;
  for (const auto& [path, conflict] : findings_.conflicts) {
    if (force && result.can_force) result.overwritten.push_back(path);
    if (force && conflict.can_force) continue;
    result.conflicts.push_back(path);
    result.conflict_reasons.push_back(conflict.reason);
    result.blocked_step = std::max(result.blocked_step, conflict.step);
  }
  if (!result.conflicts.empty() && max_paths != SIZE_MAX) return result;
  result.changes = restorer_->changes().summary(max_paths);
  result.changes.complete = true;
  if (is_empty(result.changes) && findings_.not_restored.empty() && findings_.kept_directories.empty() &&
      findings_.moved_away.empty() && findings_.rebuilt.empty())
    result.changes.notes.emplace_back("no file had to change, since none of that was there any more");
  for (const std::string& path : findings_.merged) {
    if (!is_in_git(path)) result.merged.push_back(path);
  }
  for (const std::string& path : base::outermost(findings_.kept_directories))
    result.changes.notes.push_back(base::quote(shown_path(path, workspace)) +
                                   " stays, since it holds something else now");
  const auto and_more = [](std::size_t count) {
    return count > 1 ? base::concat(" (and ", std::to_string(count - 1), " more)") : "";
  };
  if (const auto& moved = findings_.moved_away; !moved.empty()) {
    result.changes.notes.push_back(base::concat(base::quote(shown_path(moved.begin()->first, workspace)),
                                                " has been moved to ",
                                                base::quote(shown_path(moved.begin()->second, workspace)),
                                                ", and stays as it is", and_more(moved.size())));
  }
  if (const auto& rebuilt = findings_.rebuilt; !rebuilt.empty()) {
    result.changes.notes.push_back(base::concat("build output that has changed since stays as it is: ",
                                                base::quote(shown_path(*rebuilt.begin(), workspace)),
                                                and_more(rebuilt.size()),
                                                "; to take that back too, redo and then undo with --force"));
  }
  for (const auto& [path, why] : findings_.not_restored) {
    if (result.not_restored.size() == max_listed_changes) {
      result.not_restored.push_back(
          base::concat("and ", std::to_string(findings_.not_restored.size() - max_listed_changes),
                       " more did not come back as they were"));
      break;
    }
    result.not_restored.push_back(base::concat(base::quote(path), " ", why));
  }
  return result;
}

Result<> RestorePlan::check_within(const ConfinedPolicy& limits) const {
  using Kind = Restorer::Operation::Kind;
  for (const auto& [kind, path, node, from] : restorer_->operations()) {
    // Setting a directory's time back takes nothing from anybody.
    if (kind == Kind::set_metadata && node->wanted.is_directory() && node->wanted.mode == node->present.mode)
      continue;
    for (const std::string& each : {path, kind == Kind::move || kind == Kind::link ? from : path}) {
      // A move takes along whatever is guarded below it.
      const auto lies_below = [&, kind = kind](const std::string& guarded) {
        return kind == Kind::move && base::is_within(guarded, each);
      };
      if (!limits.may_write(each).allowed || std::ranges::any_of(limits.hidden_paths(), lies_below) ||
          std::ranges::any_of(limits.read_only_paths(), lies_below, &PathRule::path)) {
        return fail(
            codes::undo_unavailable,
            base::concat("the step changed ", base::quote(each.contains("/.cordon-undo-") ? from : each),
                         ", which the present policy may not write; the user can undo it"));
      }
    }
  }
  return {};
}

}  // namespace cordon::undo

#include "base/files.hpp"
#include "base/leftovers.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/undo/linux/losses.hpp"
#include "execution/undo/summary.hpp"
#include "execution/undo/undo.hpp"
#include "launcher/journal/linux/recorder.hpp"

namespace cordon::undo {
namespace {

constexpr const char* unconfined_reason = "nothing is saved under danger-full-access";

journal::Header header_for(const ConfinedPolicy& confined) {
  const Policy& policy = confined.policy();
  journal::Header header{
      .workspace = policy.workspace, .label = policy.history.label, .session = policy.history.session};
  for (const std::string& path : policy.history.skipped)
    header.skipped.push_back(base::resolve_path(path).value_or(base::ResolvedPath{path}).path);
  for (const auto& [path, rule] : confined.writable_roots()) {
    const bool is_covered = (rule == rules::workspace || rule == rules::git || rule == rules::grant) &&
                            (rule == rules::workspace || !base::contains(header.skipped, path));
    (is_covered ? header.roots : header.skipped).push_back(path);
  }
  return header;
}

/// Empty if nothing is in the way.
std::string obstacle(const Policy& policy) {
  if (policy.history.directory.empty()) return "there is no state directory for the undo store";
  if (!base::is_within_any(policy.history.directory, policy.trusted))
    return "the undo store does not lie in a trusted path";
  return "";
}

void finish_abandoned_steps(const HistorySettings& settings) {
  if (const Descriptor store = open_store(settings)) journal::Recorder::finish_abandoned(store.get());
}

Changes report_dry_run(const std::string& workspace, const protocol::Plan& plan,
                       const protocol::Status& status) {
  ChangeList list;
  std::string gap = status.features->watch ? "" : "nothing is seen without the watch";
  for (const protocol::Saved& each : status.saved) {
    const Result<StoredStep> step =
        StoredStep::read(folder_in_store({plan.undo_store}, workspace), each.step);
    const Result<std::vector<Entry>> entries = step ? step->entries() : std::unexpected(step.error());
    if (entries) list.add(*entries);
    if (gap.empty()) gap = entries || !each.gap.empty() ? each.gap : entries.error().message;
  }
  Changes changes = list.summary(max_listed_changes);
  changes.dry_run = true;
  changes.complete = gap.empty();
  changes.reason = gap;
  changes.notes.push_back(
      base::concat("dry run (", describe_counts(changes),
                   "): nothing was kept, but network effects, temp areas and caches were real"));
  if (!gap.empty()) changes.notes.push_back("the list of changes is incomplete: " + gap);
  return changes;
}

Changes report(const Policy& policy, const std::vector<protocol::Saved>& saved, Losses losses,
               const ConfinedPolicy* confined = nullptr) {
  ChangeList list;
  std::vector<std::uint64_t> numbers;
  std::string gap;
  std::string lost;
  for (const protocol::Saved& each : saved) {
    if (gap.empty()) gap = each.gap;
    if (each.step == 0) continue;
    const Result<StoredStep> step =
        StoredStep::read(folder_in_store(policy.history, policy.workspace), each.step);
    const Result<std::vector<Entry>> entries = step ? step->entries() : std::unexpected(step.error());
    if (!entries) {
      if (gap.empty()) gap = entries.error().message;
      continue;
    }
    numbers.push_back(each.step);
    list.add(*entries);
    if (lost.empty() && losses == Losses::worth_a_note) lost = first_loss(*step, *entries);
  }
  Changes changes = list.summary(max_listed_changes);
  changes.complete = gap.empty();
  changes.reason = gap;
  if (!numbers.empty()) changes.step = numbers.back();
  if (numbers.size() > 1) changes.first_step = numbers.front();

  if (!gap.empty()) {
    changes.notes.push_back("not all of this can be undone: " + gap);
  } else if (!lost.empty()) {
    changes.notes.push_back(
        base::concat("git cannot bring back ", base::quote(shown_path(lost, policy.workspace)), " (",
                     describe_counts(changes), "); 'cordon undo ", numbers.size() > 1 ? "--since " : "",
                     std::to_string(numbers.front()), "' can"));
  }
  // A protected config changes only in ways that cordon has judged harmless.
  Changes unjudged{.runs_outside = changes.runs_outside};
  std::erase_if(unjudged.runs_outside, [&](const std::string& path) {
    return confined != nullptr && base::name_of(path).starts_with("config") &&
           !confined->may_write(path).allowed;
  });
  if (!unjudged.runs_outside.empty())
    changes.notes.push_back(note_on_runs_outside(unjudged, policy.workspace));
  for (const std::uint64_t number : numbers) {
    if (const Result<StoredStep> step =
            StoredStep::read(folder_in_store(policy.history, policy.workspace), number))
      prune_after(policy.history, *step, numbers.front());
  }
  return changes;
}

/// The outermost directory that writing `path` would make, or else the path.
std::string first_to_change(std::string path) {
  while (base::kind_of(base::parent_of(path)) == base::FileKind::absent) path = base::parent_of(path);
  return path;
}

}  // namespace

void plan_recording(const ConfinedPolicy& confined, protocol::Plan& plan) {
  const HistorySettings& settings = confined.policy().history;
  journal::Header header = header_for(confined);
  if ((header.roots.empty() && !confined.policy().ask) || !obstacle(confined.policy()).empty()) return;
  finish_abandoned_steps(settings);
  plan.undo_store = settings.directory;
  plan.undo_workspace = std::move(header.workspace);
  plan.undo_label = std::move(header.label);
  plan.undo_session = std::move(header.session);
  plan.undo_roots = std::move(header.roots);
  plan.undo_skipped = std::move(header.skipped);
  plan.undo_each_command = settings.step_for_each_command;
  plan.undo_command_wrapper = settings.command_wrapper;
  plan.undo_max_bytes = static_cast<std::int64_t>(settings.max_bytes);
  plan.undo_max_file_bytes = static_cast<std::int64_t>(settings.max_file_bytes);
}

class DryRun {
 public:
  explicit DryRun(std::string directory)
      : directory_(std::move(directory)), lock_(base::list_as_temporary(directory_)) {}
  DryRun(const DryRun&) = delete;
  DryRun& operator=(const DryRun&) = delete;
  ~DryRun() { std::ignore = base::remove_tree(directory_); }

 private:
  std::string directory_;
  Descriptor lock_;
};

Result<std::shared_ptr<DryRun>> plan_dry_run(const ConfinedPolicy& confined, protocol::Plan& plan) {
  const auto refuse = [](std::string_view why) {
    return fail(codes::sandbox_unavailable, base::concat("cannot give a dry run: ", why));
  };
  if (const std::string why = obstacle(confined.policy()); !why.empty()) return refuse(why);
  if (!base::contains(plan.backends, protocol::Backend::namespaces))
    return refuse("it needs the namespace backend");
  if (!plan.watch) return refuse("it needs the watch");
  plan_recording(confined, plan);
  for (const std::string& root : base::outermost(plan.undo_roots)) {
    if (base::is_root(root) || base::kind_of(root) != base::FileKind::directory)
      return refuse(
          base::concat("the writable ", base::quote(root), " is not a directory that can be overlaid"));
  }
  for (const std::string& root : plan.create) {
    if (base::kind_of(root) == base::FileKind::absent)
      return refuse(base::quote(root) + " would have to be made");
  }
  const std::string store = CORDON_TRY(base::resolve_path(confined.policy().history.directory)).path;
  CORDON_TRY(base::make_directories(store, 0700));
  plan.undo_store = CORDON_TRY(base::make_unique_directory(base::child_of(store, "cordon-dry-")));
  plan.backends = {protocol::Backend::namespaces};
  plan.dry_run = true;
  return std::make_shared<DryRun>(plan.undo_store);
}

void report_changes(const ConfinedPolicy* confined, const protocol::Plan& plan,
                    const protocol::Status& status, Outcome& outcome) {
  if (confined == nullptr) {
    outcome.changes = Changes{.reason = unconfined_reason};
  } else if (plan.dry_run) {
    outcome.changes = report_dry_run(confined->policy().workspace, plan, status);
  } else if (header_for(*confined).roots.empty() && outcome.sandbox.granted.write.empty()) {
    outcome.changes = Changes{.complete = true};
  } else if (const std::string why = obstacle(confined->policy()); !why.empty() || !status.features->watch) {
    outcome.changes = Changes{.reason = why.empty() ? "nothing is saved without the watch" : why};
  } else {
    outcome.changes = report(confined->policy(), status.saved, Losses::worth_a_note, &*confined);
  }
}

Changes record_write(const ConfinedPolicy* confined, const std::string& path,
                     const std::function<void()>& write, Losses losses) {
  const std::string why = confined != nullptr ? obstacle(confined->policy()) : unconfined_reason;
  // A refused write must not put the file into the store.
  if (!why.empty() || !confined->may_write(path).allowed) {
    write();
    return {.complete = why.empty(), .reason = why};
  }
  const Policy& policy = confined->policy();
  std::ignore = base::make_directories(policy.history.directory, 0700);
  finish_abandoned_steps(policy.history);
  const Descriptor store = open_store(policy.history);
  const Descriptor root = journal::open_root();
  journal::Recorder recorder({.store = store.get(),
                              .root = root.get(),
                              .header = header_for(*confined),
                              .max_copy_bytes = policy.history.max_file_bytes,
                              .max_bytes = policy.history.max_bytes});
  // The file is replaced where that is possible, and else written in place.
  std::string first = first_to_change(path);
  for (const std::string& root_path : recorder.header().roots) {
    if (!recorder.header().covers(first) && base::is_within(path, root_path)) first = root_path;
  }
  if (base::kind_of(base::parent_of(first)) == base::FileKind::absent)
    recorder.note_gap(
        base::concat("the directories above ", base::quote(first), " lie outside what undo covers"));
  recorder.before(first, journal::Intent::write);
  recorder.before(first, journal::Intent::remove);
  write();
  const journal::FiledStep filed = recorder.finish();
  return report(policy, {{filed.number, filed.gap}}, losses);
}

}  // namespace cordon::undo

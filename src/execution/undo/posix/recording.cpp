#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <future>

#include "base/leftovers.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/undo/posix/filing.hpp"
#include "execution/undo/posix/retention.hpp"
#include "execution/undo/posix/scan/scan.hpp"
#include "execution/undo/summary.hpp"
#include "execution/undo/undo.hpp"
#include "launcher/journal/posix/recorder.hpp"

namespace cordon::undo {
namespace {

constexpr const char* unconfined_reason = "only the workspace is saved under danger-full-access";

journal::Header header_for(const ConfinedPolicy& confined) {
  const Policy& policy = confined.policy();
  journal::Header header;
  for (const std::string& path : policy.history.skipped)
    header.skipped.push_back(base::resolved_or_same(path));
  for (const auto& [path, rule] : confined.writable_roots()) {
    const bool is_covered = (rule == rules::workspace || rule == rules::git || rule == rules::grant) &&
                            (rule == rules::workspace || !base::contains(header.skipped, path));
    (is_covered ? header.roots : header.skipped).push_back(path);
  }
  return header;
}

/// With its workspace resolved, as a confined one has it.
Policy resolved(const Policy& policy, const ConfinedPolicy* confined) {
  Policy settled = confined != nullptr ? confined->policy() : policy;
  if (confined == nullptr) settled.workspace = resolve_workspace(policy.workspace).value_or(policy.workspace);
  return settled;
}

journal::Header header_for(const Policy& policy, const ConfinedPolicy* confined) {
  return confined != nullptr ? header_for(*confined) : journal::Header{.roots = {policy.workspace}};
}

/// Empty if nothing is in the way.
std::string obstacle(const Policy& policy) {
  if (policy.history.directory.empty()) return "there is no state directory for the undo store";
  if (!base::is_within_any(policy.history.directory, policy.trusted))
    return "the undo store does not lie in a trusted path";
  return "";
}

/// A single file cannot be overlaid, so the launcher puts this copy in its place.
std::error_code copy_for_dry_run(const std::string& file, const std::string& copy) {
  std::error_code error;
  const auto modified = std::filesystem::last_write_time(file, error);
  if (!error) std::filesystem::copy_file(file, copy, error);
  if (!error) std::filesystem::last_write_time(copy, modified, error);
  return error;
}

Origin origin_for(const Policy& policy) {
  const HistorySettings& settings = policy.history;
  return {Project::of_workspace(policy.workspace), settings.label, settings.session, settings.agent,
          settings.command_wrapper};
}

std::vector<std::string> ids_in(std::span<const protocol::Saved> reports) {
  std::vector<std::string> ids;
  for (const protocol::Saved& each : reports) {
    if (!each.id.empty()) ids.push_back(each.id);
  }
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  return ids;
}

}  // namespace

class Recording {
 public:
  Recording(const Policy& policy, Origin origin, std::string store)
      : settings_(policy.history),
        workspace_(policy.workspace),
        origin_(std::move(origin)),
        store_(std::move(store)) {
    if (is_dry()) dry_store_lock_ = base::list_as_temporary(store_);
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() {
    if (is_dry()) std::ignore = base::remove_tree(store_);
  }

  void plan(journal::Header header, protocol::Plan& plan) {
    plan.undo.store = store_;
    plan.undo.origin = origin_.encode();
    plan.undo.roots = std::move(header.roots);
    plan.undo.skipped = std::move(header.skipped);

    plan.undo.max_bytes = static_cast<std::int64_t>(settings_.max_bytes);
    plan.undo.max_file_bytes = static_cast<std::int64_t>(settings_.max_file_bytes);
  }

  void scan(journal::Header header, std::vector<std::string> unread) {
    header.origin = origin_.encode();
    scan_.emplace(std::move(header), std::move(unread), store_, settings_);
  }

  [[nodiscard]] bool scans() const { return scan_.has_value(); }

  Changes report_scan(const ConfinedPolicy* confined) {
    waiting_ = {scan_->finish()};
    Changes changes = report(waiting_, confined);
    changes.scanned = true;
    return changes;
  }

  /// An agent's steps are filed as they end, so that the store keeps to its limits all day.
  void note_progress(const std::vector<protocol::Saved>& reports) {
    if (origin_.agent.empty() || is_dry()) return;
    const std::scoped_lock lock(mutex_);
    for (; reports_seen_ < reports.size(); ++reports_seen_) {
      if (reports[reports_seen_].has_ended) waiting_.push_back(reports[reports_seen_]);
    }
    if (waiting_.empty() || is_filing_) return;
    try {
      filer_ = std::async(std::launch::async, [this] { file_waiting(); });
      is_filing_ = true;
    } catch (const std::system_error&) {
      // The end of the call does it then.
      return;
    }
  }

  Changes report(const std::vector<protocol::Saved>& reports, const ConfinedPolicy* confined,
                 const std::vector<std::string>& judged = {}) {
    if (filer_.valid()) filer_.wait();
    const std::vector<std::string> ids = ids_in(reports);
    std::vector<StoredStep> steps = file(ids);
    Changes changes = net_changes(steps);
    // The keeper's own word comes first, since it may be why there is no step.
    const auto with_gap =
        std::ranges::find_if(reports, [](const protocol::Saved& each) { return !each.gap.empty(); });
    if (with_gap != reports.end()) changes.reason = with_gap->gap;
    if (changes.reason.empty() &&
        std::ranges::any_of(ids, [&](const std::string& id) { return is_stuck(id); }))
      changes.reason = "its step could not be filed in the undo store";
    changes.complete = changes.reason.empty();
    if (is_dry()) return as_dry_run(std::move(changes));

    if (!steps.empty()) changes.step = steps.back().number;
    if (steps.size() > 1) changes.first_step = steps.front().number;
    add_notes(steps, confined, judged, changes);
    if (!waiting_.empty() || origin_.agent.empty()) prune_for(steps);
    base::append(changes.notes, pruning_notes_);
    return changes;
  }

 private:
  [[nodiscard]] bool is_dry() const { return origin_.action == Action::dry_run; }

  [[nodiscard]] bool is_stuck(const std::string& id) const {
    const std::string directory = base::child_of(base::child_of(store_, journal::open_steps_name), id);
    return lock_folder(directory, {}) && base::is_directory(directory);
  }

  [[nodiscard]] std::vector<StoredStep> file(const std::vector<std::string>& ids) const {
    if (ids.empty()) return {};
    file_steps(store_);
    std::vector<StoredStep> steps = find_steps(origin_.project.folder(store_), ids, began_);
    if (steps.empty()) steps = find_steps(Project::at(origin_.project.top).folder(store_), ids, began_);
    std::erase_if(steps, [](const StoredStep& step) { return step.summary.changes_nothing(); });
    return steps;
  }

  void prune_for(const std::vector<StoredStep>& steps) {
    for (const StoredStep& step : steps) {
      if (step.state == StoredStep::State::ended)
        base::append(pruning_notes_, prune_after(settings_, step, {steps.back().number}));
    }
  }

  void file_waiting() {
    for (std::unique_lock lock(mutex_); (is_filing_ = !waiting_.empty()); lock.lock()) {
      const std::vector<std::string> ids = ids_in(std::exchange(waiting_, {}));
      lock.unlock();
      prune_for(file(ids));
    }
  }

  [[nodiscard]] Changes net_changes(const std::vector<StoredStep>& steps) const {
    const std::string& top = origin_.project.top;
    if (steps.size() == 1) return steps[0].summary.changes(top, max_listed_changes);
    std::vector<Change> all;
    std::string gap;
    for (const StoredStep& step : steps) {
      Result<StepChanges> read = step.changes(top);
      if (read) std::ranges::move(read->changes, std::back_inserter(all));
      if (gap.empty())
        gap =
            read ? step.summary.gap : base::concat("step ", std::to_string(step.number), " has been pruned");
    }
    Changes changes = net_effect(std::move(all), max_listed_changes);
    changes.reason = gap;
    return changes;
  }

  static Changes as_dry_run(Changes changes) {
    changes.dry_run = true;
    changes.notes.push_back(
        base::concat("dry run (", describe_counts(changes),
                     "): nothing was kept, but network effects, temp areas and caches were real"));
    if (!changes.complete) changes.notes.push_back("the list of changes is incomplete: " + changes.reason);
    return changes;
  }

  void add_notes(const std::vector<StoredStep>& steps, const ConfinedPolicy* confined,
                 const std::vector<std::string>& judged, Changes& changes) const {
    const auto lossy = std::ranges::find_if(steps, [&](const StoredStep& step) {
      // An agent may have made it itself, or made it again.
      return !step.summary.loss.empty() && step.state == StoredStep::State::ended &&
             (steps.size() == 1 || changes.paths_omitted > 0 ||
              std::ranges::any_of(changes.paths, [&](const ChangedPath& each) {
                return base::is_within(each.path, step.summary.loss) &&
                       each.change != ChangedPath::Kind::created;
              }));
    });
    if (!changes.complete) {
      changes.notes.push_back("not all of this can be undone: " + changes.reason);
    } else if (lossy != steps.end()) {
      changes.notes.push_back(base::concat("git cannot bring back ",
                                           base::quote(shown_path(lossy->summary.loss, workspace_)), " (",
                                           describe_counts(lossy->summary.changes(workspace_, 0)),
                                           "); 'cordon undo ", std::to_string(lossy->number), "' can"));
    }
    // A protected config changes only in ways that cordon has judged harmless.
    Changes unjudged{.runs_outside = changes.runs_outside};
    const bool is_whole_list = changes.runs_outside.size() < max_listed_changes;
    std::erase_if(unjudged.runs_outside, [&](const std::string& path) {
      return base::contains(judged, path) || (is_whole_list && is_a_worktrees_copy(path)) ||
             (confined != nullptr && base::name_of(path).starts_with("config") &&
              !confined->may_write(path).allowed);
    });
    if (!unjudged.runs_outside.empty()) changes.notes.push_back(note_on_runs_outside(unjudged, workspace_));
  }

  const HistorySettings settings_;
  const std::string workspace_;
  Origin origin_;
  const std::string store_;
  const std::int64_t began_ = journal::current_time();
  Descriptor dry_store_lock_;
  std::optional<Scan> scan_;
  std::vector<std::string> pruning_notes_;

  std::mutex mutex_;
  std::size_t reports_seen_ = 0;
  std::vector<protocol::Saved> waiting_;
  bool is_filing_ = false;
  /// Last, so that it is waited for first.
  std::future<void> filer_;
};

std::shared_ptr<Recording> plan_recording(const ConfinedPolicy& confined, protocol::Plan& plan) {
  const Policy& policy = confined.policy();
  journal::Header header = header_for(confined);
  if ((header.roots.empty() && !policy.ask) || !obstacle(policy).empty()) return nullptr;
  auto recording = std::make_shared<Recording>(policy, origin_for(policy), store_of(policy.history));
  recording->plan(std::move(header), plan);
  return recording;
}

std::shared_ptr<Recording> begin_scan(const Policy& given, const ConfinedPolicy* confined) {
  const Policy policy = resolved(given, confined);
  journal::Header header = header_for(policy, confined);
  if (header.roots.empty() || !obstacle(policy).empty()) return nullptr;
  const std::string store = store_of(policy.history);
  if (!base::proves_writable(base::nearest_existing(store)) || !base::make_directories(store, 0700))
    return nullptr;
  std::vector<std::string> unread =
      confined != nullptr ? confined->hidden_paths() : std::vector<std::string>();
  for (const std::string& path : policy.trusted) unread.push_back(base::resolved_or_same(path));
  auto recording = std::make_shared<Recording>(policy, origin_for(policy), store);
  recording->scan(std::move(header), std::move(unread));
  return recording;
}

Result<std::shared_ptr<Recording>> plan_dry_run(const ConfinedPolicy& confined, protocol::Plan& plan) {
  const auto refuse = [](std::string_view why) {
    return fail(codes::sandbox_unavailable, base::concat("cannot give a dry run: ", why));
  };
  if (const std::string why = obstacle(confined.policy()); !why.empty()) return refuse(why);
  if (!base::contains(plan.backends, protocol::Backend::namespaces))
    return refuse("it needs the namespace backend");
  if (!plan.watch.is_on) return refuse("it needs the watch");
  journal::Header header = header_for(confined);
  std::vector<std::string> files;
  for (const std::string& root : base::outermost(header.roots)) {
    const base::FileKind kind = base::kind_of(root);
    if (kind == base::FileKind::regular) files.push_back(root);
    if (kind == base::FileKind::regular || (kind == base::FileKind::directory && !base::is_root(root)))
      continue;
    if (!base::contains(confined.policy().approved, root))
      return refuse(base::concat("the writable ", base::quote(root),
                                 " is not a file, or a directory that can be overlaid"));
    // A grant from some earlier question must not stop every dry run.
    for (auto* roots : {&header.roots, &plan.files.write, &plan.files.create}) std::erase(*roots, root);
  }
  for (const std::string& root : plan.files.create) {
    if (!base::exists(root)) return refuse(base::quote(root) + " would have to be made");
  }
  const std::string store = store_of(confined.policy().history);
  CORDON_TRY(base::make_directories(store, 0700));
  Origin origin = origin_for(confined.policy());
  origin.action = Action::dry_run;
  auto recording = std::make_shared<Recording>(
      confined.policy(), std::move(origin),
      CORDON_TRY(base::make_unique_directory(base::child_of(store, "cordon-dry-"))));
  recording->plan(header, plan);
  for (const std::string& file : files) {
    if (const std::error_code error =
            copy_for_dry_run(file, base::child_of(plan.undo.store, base::stable_digest(file))))
      return refuse(base::concat("cannot copy ", base::quote(file), ": ", error.message()));
  }
  plan.backends = {protocol::Backend::namespaces};
  plan.undo.dry_run = true;
  return recording;
}

void note_progress(Recording& recording, const protocol::Status& status) {
  recording.note_progress(status.saved);
}

Changes report_changes(const ConfinedPolicy* confined, Recording* recording, const protocol::Status& status,
                       const std::vector<std::string>& judged) {
  constexpr const char* no_store = "the undo store cannot be written, as inside another sandbox";
  if (recording != nullptr && recording->scans()) {
    Changes changes = recording->report_scan(confined);
    if (confined == nullptr && std::exchange(changes.complete, false)) changes.reason = unconfined_reason;
    return changes;
  }
  if (confined == nullptr) return {.reason = no_store};
  if (header_for(*confined).roots.empty() && (recording == nullptr || !status.features->watch))
    return {.complete = true};
  if (recording == nullptr) {
    const std::string why = obstacle(confined->policy());
    return {.reason = why.empty() ? no_store : why};
  }
  if (status.features->watch) return recording->report(status.saved, confined, judged);
  if (!confined->policy().dry_run) return {.reason = "nothing was saved, since the watch did not start"};
  return recording->report({{.gap = "nothing is seen without the watch"}}, confined);
}

Changes record_write(const Policy& given, const ConfinedPolicy* confined, const std::string& path,
                     const std::function<void()>& write, Losses losses) {
  const Policy policy = resolved(given, confined);
  const std::string why =
      confined != nullptr || base::is_within(path, policy.workspace) ? obstacle(policy) : unconfined_reason;
  // A refused write must not put the file into the store.
  if (!why.empty() || (confined != nullptr && !confined->may_write(path).allowed)) {
    write();
    return {.complete = why.empty(), .reason = why};
  }
  std::ignore = base::make_directories(policy.history.directory, 0700);
  Origin origin = origin_for(policy);
  origin.agent.clear();
  origin.is_edit = losses == Losses::intended;
  journal::Header header = header_for(policy, confined);
  header.origin = origin.encode();
  Recording recording(policy, std::move(origin), store_of(policy.history));
  const Descriptor store(open(policy.history.directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const Descriptor root = journal::open_root();
  journal::Recorder recorder(
      {store.get(), root.get(), std::move(header), policy.history.max_file_bytes, policy.history.max_bytes});
  recorder.before_saving(path);
  write();
  recorder.finish();
  const journal::StepWriter& step = recorder.step();
  return recording.report({{step.has_begun() ? step.header().id : "", step.header().gap}}, nullptr);
}

}  // namespace cordon::undo

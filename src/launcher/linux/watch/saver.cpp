#include "launcher/linux/watch/saver.hpp"

#include <pthread.h>

#include <cstdio>
#include <thread>

#include "base/files.hpp"
#include "base/text.hpp"
#include "launcher/linux/kernel.hpp"

namespace cordon::launcher {
namespace {

using journal::Intent;

constexpr std::chrono::milliseconds pause_round{500};
/// A step ends after this many rounds without a change: few once its writers have gone, and many while one
/// may only be waiting for the network.
constexpr int rounds_without_writers = 2;
constexpr int rounds_with_writers = 20;
constexpr std::size_t max_writers = 4096;
constexpr std::chrono::seconds patience_at_end{30};

Intent intent_of(const Call& call) {
  switch (call.action) {
    case Action::open: {
      const bool only_creates = (call.flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL) ||
                                (call.flags & (O_WRONLY | O_RDWR | O_TRUNC)) == 0;
      return only_creates ? Intent::create : Intent::write;
    }
    case Action::truncate:
      return Intent::write;
    case Action::unlink:
    case Action::rmdir:
      return Intent::remove;
    case Action::rename:
      return (call.flags & RENAME_EXCHANGE) != 0    ? Intent::move
             : (call.flags & RENAME_NOREPLACE) != 0 ? Intent::create
                                                    : Intent::remove;
    default:
      return changes_metadata(call.action) ? Intent::change_metadata : Intent::create;
  }
}

}  // namespace

Saver::Saver(const protocol::Plan& plan, UndoHandles handles, const protocol::PathRules& paths,
             Reporter report)
    : is_on_(!plan.undo_store.empty()),
      paths_(paths),
      report_(std::move(report)),
      covered_{.workspace = plan.undo_workspace,
               .label = plan.undo_label,
               .session = plan.undo_session,
               .roots = plan.undo_roots,
               .skipped = plan.undo_skipped,
               .action = plan.dry_run ? journal::Action::dry_run : journal::Action::call},
      setup_{.store = handles.store,
             .root = handles.root,
             .header = covered_,
             .max_copy_bytes = static_cast<std::uint64_t>(plan.undo_max_file_bytes),
             .max_bytes = static_cast<std::uint64_t>(plan.undo_max_bytes)} {
  if (is_on_) recorder_.emplace(setup_);
  if (plan.undo_each_command) commands_.emplace(plan);
}

bool Saver::covers(const CallPaths& paths) const {
  // Moving a directory above a root moves the root.
  return is_on_ && (!paths.source.empty() ||
                    (!paths.target.empty() && (covers_more_ || covered_.covers(paths.target))));
}

void Saver::cover(const std::vector<std::string>& roots) {
  const std::scoped_lock lock(mutex_);
  for (const std::string& root : roots) {
    if (!recorder_ || base::contains(setup_.header.roots, root)) continue;
    setup_.header.roots.push_back(root);
    recorder_->add_root(root);
  }
  covers_more_ = true;
}

void Saver::before(const Call& call, const CallPaths& paths, const CallIdentity& identity) {
  const std::scoped_lock lock(mutex_);
  if (!recorder_) return;
  const pid_t thread = identity.thread;
  const bool is_covered = setup_.header.covers(paths.target) || setup_.header.covers(paths.source);
  const Change change{call.action, intent_of(call), paths};
  // The thread's call before this one has returned.
  if (const auto latest = latest_calls_.find(thread);
      latest != latest_calls_.end() && latest->second.identity.request_id != identity.request_id)
    latest->second.changes.clear();
  if (commands_ && is_covered) {
    // Only setting a time to now is housekeeping, as when git marks an object as in use.
    const bool is_touch = call.action == Action::utimensat && !call.times;
    const std::optional<std::string> label = is_touch ? std::nullopt : commands_->starts_step(thread);
    if (label && !cut(*label)) recorder_->relabel(setup_.header.label + " (and later commands)");
  }
  remember(identity, change);
  save(*recorder_, change);
  if ((call.action == Action::ioctl || call.action == Action::set_file_flags) &&
      !recorder_->is_new(paths.target))
    recorder_->note_gap(base::concat("the inode flags of ", base::quote(paths.target), " are not saved"));
  if (!recorder_->has_begun() || !is_covered) return;
  ++recent_calls_;
  if (writers_.size() == max_writers) std::erase_if(writers_, has_ended);
  writers_.insert(thread);
  if (std::exchange(has_timer_, true)) return;
  // Without the thread, the whole call is one step.
  pthread_t timer{};
  const auto run = [](void* self) -> void* {
    static_cast<Saver*>(self)->cut_at_pauses();
    return nullptr;
  };
  if (pthread_create(&timer, nullptr, run, this) == 0) pthread_detach(timer);
}

void Saver::save(journal::Recorder& recorder, const Change& change) {
  const auto& [action, intent, paths] = change;
  if (action == Action::rename) {
    recorder.before_rename(paths.source, paths.target, intent);
  } else if (action == Action::link) {
    recorder.before_link(paths.source, paths.target);
  } else {
    recorder.before(paths.target, intent);
  }
}

void Saver::remember(const CallIdentity& identity, const Change& change) {
  if (latest_calls_.size() >= max_writers)
    std::erase_if(latest_calls_, [](const auto& latest) { return has_ended(latest.first); });
  LatestCall& latest = latest_calls_[identity.thread];
  latest.identity = identity;
  latest.changes.push_back(change);
  // A new file has its name before the thread has the descriptor.
  if (change.action == Action::open) latest.changes.back().intent = Intent::write;
}

std::vector<Saver::Change> Saver::unfinished_changes() {
  std::vector<CallIdentity> calls;
  for (const auto& [thread, latest] : latest_calls_) {
    if (!latest.changes.empty()) calls.push_back(latest.identity);
  }
  const std::set<pid_t> threads = threads_still_in(std::move(calls));
  std::erase_if(latest_calls_, [&](const auto& latest) { return !threads.contains(latest.first); });
  std::vector<Change> changes;
  for (const auto& [thread, latest] : latest_calls_)
    changes.insert(changes.end(), latest.changes.begin(), latest.changes.end());
  return changes;
}

std::optional<std::uint64_t> Saver::inode_at(const std::string& path) const {
  if (path.empty()) return 0;
  const std::optional<journal::FileState> found = journal::look_at(setup_.root, path.substr(1));
  return found ? std::optional(found->inode) : std::nullopt;
}

void Saver::note_gap(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (recorder_) recorder_->note_gap(reason);
}

void Saver::cut_at_pauses() {
  for (;;) {
    std::this_thread::sleep_for(pause_round);
    const std::scoped_lock lock(mutex_);
    // The next change starts the timer again.
    has_timer_ = recorder_ && !writers_.empty();
    if (!has_timer_) return;
    quiet_rounds_ = std::exchange(recent_calls_, 0) > 0 ? 0 : quiet_rounds_ + 1;
    if (!has_paused()) continue;
    latest_calls_.clear();
    if (cut(later_label_) && commands_) commands_->forget_current();
  }
}

bool Saver::has_paused() const {
  if (quiet_rounds_ < rounds_without_writers) return false;
  const bool has_writers = !std::ranges::all_of(writers_, has_ended);
  return (!has_writers || quiet_rounds_ >= rounds_with_writers) && !is_any_process_at_work();
}

std::optional<journal::Recorder> Saver::begin_next_step(const std::string& label,
                                                        const std::vector<Change>& unfinished) const {
  std::optional<std::set<std::string>> found = writable_files();
  if (!found) return std::nullopt;
  std::set<std::string>& open_files = *found;
  for (int stream = 0; stream < 3; ++stream)
    open_files.erase(read_link(AT_FDCWD, magic_link(stream).c_str()).value_or(""));
  journal::Recorder next(setup_);
  next.relabel(label);
  for (const std::string& path : open_files) {
    if (!path.ends_with(" (deleted)") &&
        (paths_.may_write(path).allowed || (covers_more_ && paths_.may_read(path).allowed)))
      next.before(path, Intent::write);
  }
  for (const Change& change : unfinished) {
    // A thread that waits with another call of the same kind looks as if it were still in this one.
    const bool is_rename = change.action == Action::rename;
    if ((is_rename || change.intent == Intent::remove) &&
        inode_at(is_rename ? change.paths.source : change.paths.target) == 0U)
      continue;
    save(next, change);
    open_files.insert({change.paths.target, change.paths.source});
  }
  next.note_overlap(open_files);
  return next;
}

std::vector<std::optional<std::uint64_t>> Saver::inodes_at(const std::vector<Change>& changes) const {
  std::vector<std::optional<std::uint64_t>> inodes;
  for (const Change& change : changes)
    inodes.insert(inodes.end(), {inode_at(change.paths.source), inode_at(change.paths.target)});
  return inodes;
}

// The next step saves before this one compares, so no write falls between. A call that takes effect meanwhile
// could be seen half made, so both are then done again. Each call does that only once.
bool Saver::cut(std::string label) {
  const std::vector<Change> unfinished = unfinished_changes();
  for (std::size_t tries_left = unfinished.size();; --tries_left) {
    const std::vector<std::optional<std::uint64_t>> inodes = inodes_at(unfinished);
    std::optional<journal::Recorder> next = begin_next_step(label, unfinished);
    if (!next) return false;
    journal::Comparison compared = recorder_->compare_with_disk();
    if (tries_left > 0 && inodes != inodes_at(unfinished)) {
      next->discard();
      continue;
    }
    finish_step(std::move(compared));
    recorder_.emplace(*std::move(next));
    setup_.header.label = std::move(label);
    writers_.clear();
    return true;
  }
}

void Saver::finish_step(journal::Comparison compared) {
  const journal::FiledStep filed = recorder_->finish(std::move(compared));
  recorder_.reset();
  // Nothing is pruned until the call ends, so its steps share the limit.
  setup_.max_bytes -= std::min(setup_.max_bytes, filed.bytes);
  if (filed.number != 0 || !filed.gap.empty()) report_(protocol::Saved{filed.number, filed.gap});
}

void Saver::leave_running() {
  const std::scoped_lock lock(mutex_);
  later_label_ = covered_.label + " (left running)";
  if (recorder_ && !cut(later_label_))
    report_(protocol::Saved{.gap = "its step stays open while a process runs that forbids tracing"});
  // So that the next pause ends what was carried over, before someone else's change is taken for it.
  for (const auto& [thread, latest] : latest_calls_) writers_.insert(thread);
}

void Saver::finish() {
  if (!is_on_) return;
  // The sanitizers know no lock that waits by the steady clock.
  const std::unique_lock lock(mutex_, std::chrono::system_clock::now() + patience_at_end);
  lock ? finish_step(recorder_->compare_with_disk())
       : report_(protocol::Saved{.gap = "saving a file took too long"});
}

}  // namespace cordon::launcher

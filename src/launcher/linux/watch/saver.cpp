#include "launcher/linux/watch/saver.hpp"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include <cstdio>
#include <cstdlib>

#include "base/text.hpp"
#include "launcher/linux/kernel.hpp"

namespace cordon::launcher {
namespace {

using journal::Intent;
using Urgency = journal::OpenChanges::Urgency;

/// An agent's hook marks the start of a prompt by trying to run this, with the prompt as its argument.
constexpr std::string_view prompt_mark = "/cordon-prompt";
constexpr std::size_t max_prompt_bytes = 200;
constexpr std::int64_t look_delay = 20'000'000;
constexpr unsigned calls_between_looks = 32;
/// About as long as the time from a look to the call itself.
constexpr std::int64_t stays_free_for = 30'000;
constexpr std::chrono::seconds patience_at_end{30};

Intent intent_of(const Call& call) {
  switch (call.action) {
    case Action::open:
      if ((call.flags & (O_WRONLY | O_RDWR | O_TRUNC)) == 0) return Intent::create;
      return (call.flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL) ? Intent::create_file : Intent::write;
    case Action::truncate:
      return Intent::write;
    case Action::unlink:
    case Action::rmdir:
      return Intent::remove;
    case Action::rename:
      return (call.flags & RENAME_EXCHANGE) != 0    ? Intent::exchange
             : (call.flags & RENAME_NOREPLACE) != 0 ? Intent::create
                                                    : Intent::remove;
    default:
      return changes_metadata(call.action) ? Intent::change_metadata : Intent::create;
  }
}

}  // namespace

Saver::Saver(const protocol::Plan& plan, UndoHandles handles, Reporter report)
    : is_on_(!plan.undo.store.empty()),
      report_(std::move(report)),
      covered_{.origin = plan.undo.origin, .roots = plan.undo.roots, .skipped = plan.undo.skipped},
      setup_{.store = handles.store,
             .root = handles.root,
             .header = covered_,
             .max_copy_bytes = static_cast<std::uint64_t>(plan.undo.max_file_bytes),
             .max_bytes = static_cast<std::uint64_t>(plan.undo.max_bytes)} {
  if (plan.undo.each_command) commands_.emplace(report_);
}

bool Saver::covers(const CallPaths& paths) const {
  // Moving a directory above a root moves the root.
  return is_on_ && (!paths.source.empty() ||
                    (!paths.target.empty() && (covers_more_ || covered_.covers(paths.target))));
}

void Saver::cover(const std::vector<std::string>& roots) {
  const std::scoped_lock lock(mutex_);
  for (const std::string& root : roots) {
    if (base::contains(setup_.header.roots, root)) continue;
    setup_.header.roots.push_back(root);
    for (Step& step : steps_) step.recorder.step().add_root(root);
  }
  covers_more_ = true;
}

Saver::Step& Saver::step_of(pid_t thread) {
  const KnownCommandPointer command = commands_ ? commands_->command_of(thread) : nullptr;
  if (const auto known = std::ranges::find(steps_, command, &Step::command); known != steps_.end())
    return *known;
  journal::StepSetup setup = setup_;
  if (command) {
    setup.header.words = command->words;
    setup.header.command = command->number;
    setup.header.prompt = command->prompt;
    setup.header.prompt_text = command->prompt_text;
  }
  return steps_.emplace_back(command, std::move(setup), closes_);
}

void Saver::before(const Call& call, const CallPaths& paths, const CallIdentity& identity) {
  std::unique_lock looking(looking_, std::defer_lock);
  if (call.action == Action::open && (call.flags & (O_NONBLOCK | O_EXCL)) == O_NONBLOCK && paths.free_at == 0)
    looking.lock();
  const std::scoped_lock lock(mutex_);
  if (is_finished_) return;
  auto& [request_id, pending] = latest_calls_[identity.thread];
  if (std::exchange(request_id, identity.request_id) != identity.request_id || !pending) {
    if (pending) pending->note_return();
    pending = std::make_shared<journal::PendingCall>(identity.thread, identity.syscall_number);
  }
  Step& step = step_of(identity.thread);
  journal::Recorder& recorder = step.recorder;
  recorder.set_call(pending);
  // What another command has just left must be on record before this one changes it.
  if (std::exchange(last_step_, &step) != &step && steps_.size() > 1) {
    closes_.read();
    for (Step& other : steps_) {
      if (&other != &step) other.recorder.settle(Urgency::now);
    }
  }
  if (call.action == Action::rename) {
    recorder.before_rename(paths.source, paths.target, intent_of(call));
  } else if (call.action == Action::link) {
    recorder.before_link(paths.source, paths.target);
  } else {
    recorder.before(paths.target, intent_of(call),
                    std::abs(journal::current_time() - paths.free_at) < stays_free_for);
  }
  if ((call.action == Action::ioctl || call.action == Action::set_file_flags) &&
      !recorder.has_made(paths.target))
    recorder.step().note_gap(
        base::concat("the inode flags of ", base::quote(paths.target), " are not saved"));
  note_progress(step);
}

bool Saver::note_start(pid_t process, const Start& start) {
  const std::scoped_lock lock(mutex_);
  if (!commands_) return false;
  const KnownCommandPointer own = commands_->own();
  constexpr std::size_t max_words = 64;
  const std::vector<std::string>& words = start.arguments;
  if (start.path == prompt_mark) {
    commands_->mark_prompt(words.size() > 1 ? words[1].substr(0, max_prompt_bytes) : "");
  } else {
    commands_->note_start(process, {words.begin(), words.begin() + std::min(words.size(), max_words)});
  }
  if (own == commands_->own()) return false;
  wake_by(0);
  return start.path != prompt_mark;
}

void Saver::note_gap(pid_t thread, const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (!is_on_ || is_finished_) return;
  Step& step = step_of(thread);
  step.recorder.step().note_gap(reason);
  note_progress(step);
}

void Saver::note_progress(Step& step) {
  const journal::StepWriter& writer = step.recorder.step();
  if (writer.has_begun() && !std::exchange(step.is_reported, true))
    report_(protocol::Saved{writer.header().id});
  if (writer.has_begun() || commands_)
    wake_by(++calls_ % calls_between_looks == 0 ? 0 : journal::current_time() + look_delay);
}

void Saver::wake_by(std::int64_t time) {
  if (!alarm_) {
    alarm_ = Descriptor(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    // Without the thread, changes end only with the call, and one that came late counts as shared.
    pthread_t thread{};
    const auto run = [](void* self) -> void* { static_cast<Saver*>(self)->look_after_steps(); };
    if (alarm_ && pthread_create(&thread, nullptr, run, this) == 0) pthread_detach(thread);
  }
  if (time < wakes_at_) {
    wakes_at_ = time;
    eventfd_write(alarm_.get(), 1);
  }
}

void Saver::note_change_of_deleted(pid_t thread, const struct stat& file) {
  if (const std::scoped_lock lock(mutex_);
      is_finished_ || step_of(thread).recorder.is_changing(file.st_dev, file.st_ino))
    return;
  note_gap(thread, "a deleted file was changed through a descriptor");
}

bool Saver::is_over(Step& step) {
  if (!step.command || step.command == commands_->own()) return false;
  if (step.command->words.empty()) return step.recorder.is_settled();
  pollfd gone{step.process.get(), POLLIN, 0};
  if (step.process && poll(&gone, 1, 0) == 0) return false;
  const pid_t process = commands_->live_process_of(step.command);
  step.process = Descriptor(process != 0 ? syscall(SYS_pidfd_open, process, 0) : -1);
  if (process != 0 && !step.process) wakes_at_ = std::min(wakes_at_, journal::current_time() + look_delay);
  return process == 0;
}

void Saver::look_after_steps() {
  for (;;) {
    std::unique_lock looking(looking_);
    std::unique_lock lock(mutex_);
    std::erase_if(latest_calls_, [](const auto& latest) { return latest.second.second.use_count() == 1; });
    closes_.read();
    for (Step& step : steps_) step.recorder.settle(Urgency::when_due, &lock);
    looking.unlock();
    wakes_at_ = INT64_MAX;
    std::vector<pollfd> sources{{alarm_.get(), POLLIN, 0}, {closes_.descriptor(), POLLIN, 0}};
    for (auto step = steps_.begin(); step != steps_.end() && !is_finished_;) {
      if (is_over(*step)) {
        end(*step);
        if (last_step_ == &*step) last_step_ = nullptr;
        step = steps_.erase(step);
        continue;
      }
      wakes_at_ = std::min(wakes_at_, step->recorder.next_look());
      sources.push_back({step++->process.get(), POLLIN, 0});
    }
    if (commands_ && !is_finished_) base::append(sources, commands_->report_endings());
    // In a burst of calls, one look takes many changes.
    const std::int64_t wait = std::max(wakes_at_ - journal::current_time(), look_delay / 4);
    const int milliseconds =
        wakes_at_ == INT64_MAX
            ? -1
            : static_cast<int>(std::min(wait, journal::nanoseconds_per_second) / 1'000'000 + 1);
    lock.unlock();
    poll(sources.data(), sources.size(), milliseconds);
    eventfd_t ignored = 0;
    eventfd_read(alarm_.get(), &ignored);
  }
}

void Saver::end(Step& step) {
  closes_.read();
  step.recorder.finish();
  const journal::StepWriter& writer = step.recorder.step();
  if (writer.has_begun() || !writer.header().gap.empty())
    report_(protocol::Saved{writer.has_begun() ? writer.header().id : "", writer.header().gap, true});
}

void Saver::leave_running() {
  const std::scoped_lock lock(mutex_);
  closes_.read();
  for (Step& step : steps_) {
    step.recorder.settle(Urgency::now);
    if (const std::string& gap = step.recorder.step().header().gap; !gap.empty())
      report_(protocol::Saved{.gap = gap});
  }
}

void Saver::finish() {
  if (!is_on_ && !commands_) return;
  // The sanitizers know no lock that waits by the steady clock.
  const std::unique_lock lock(mutex_, std::chrono::system_clock::now() + patience_at_end);
  if (!lock) return report_(protocol::Saved{.gap = "saving a file took too long"});
  is_finished_ = true;
  for (Step& step : steps_) end(step);
  if (commands_) commands_->report_endings();
}

}  // namespace cordon::launcher

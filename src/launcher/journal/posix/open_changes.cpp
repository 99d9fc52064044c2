#include "launcher/journal/posix/open_changes.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::journal {
namespace {

constexpr std::int64_t first_look_delay = 20'000'000;
/// A new tree's files are looked at while more are made, so that few are left when the command ends.
constexpr std::int64_t early_look_delay = 1'000'000;
constexpr std::int64_t longest_delay = nanoseconds_per_second;
/// Closing inotify takes milliseconds, which a short command should not pay.
constexpr std::int64_t watch_delay = 200'000'000;
constexpr std::size_t max_looks = 32;

/// A copy of what a change has left is the base for merging a later edit.
constexpr std::uint64_t max_text_result_bytes = 1 << 20;
constexpr std::uint64_t max_index_result_bytes = 64 << 20;
constexpr unsigned max_results_of_new_files = 64;

bool starts_like_text(int file) {
  std::array<char, 8000> start;
  const ssize_t length = pread(file, start.data(), start.size(), 0);
  return length >= 0 && !std::string_view(start.data(), length).contains('\0');
}

// Not by its ctime, which saving it may have changed.
bool shows_effect(const OpenChange& open, const FileState& now) {
  if (!open.found) return false;
  const FileState& found = *open.found;
  // A new or emptied file is there before its opener has it open.
  if (open.opens > 0 && now.is_file() && now.size == 0 && current_time() < now.changed + watch_delay)
    return false;
  if (!now.is_same_inode(found)) return true;
  return !open.is_leaving &&
         (now.mode != found.mode || now.size != found.size || now.modified != found.modified);
}

}  // namespace

bool PendingCall::has_returned() {
  if (has_returned_) return true;
  const std::string line =
      base::read_file(base::concat("/proc/", std::to_string(thread_), "/syscall"), PATH_MAX).value_or("");
  const std::optional<int> waits_in = base::parse_number<int>(line.substr(0, line.find_first_of(" \n")));
  return has_returned_ = waits_in ? *waits_in != syscall_number_ : kill(thread_, 0) != 0 && errno == ESRCH;
}

void OpenChanges::touch(const OpenChangePointer& open, const std::shared_ptr<PendingCall>& call,
                        bool is_news) {
  open->call = call;
  open->is_leaving = false;
  open->found.reset();
  open->stirred = open->touched = current_time();
  open->next_look = open->touched + first_look_delay;
  if (++open->generation == 1 && open->is_in_new_tree) ++names_in_new_trees_;
  if (open->change.ended != 0 || open->generation == 1 || is_news) {
    open->change.ended = 0;
    step_.write(open->change);
  }
  if (!std::exchange(open->is_listed, true)) listed_.push_back(open);
}

// The first few of a whole new tree are worth no more than the rest.
bool OpenChanges::may_keep_new(const OpenChange& open) {
  const bool is_one_of_many = open.is_in_new_tree && names_in_new_trees_ > max_results_of_new_files;
  return (!is_one_of_many || open.place.ends_with("/index")) && ++new_results_ <= max_results_of_new_files;
}

OpenChanges::Look OpenChanges::prepare(const OpenChangePointer& open, Urgency urgency) {
  const Change& change = open->change;
  const bool is_name = change.kind == Change::Kind::name;
  return {.open = open,
          .generation = open->generation,
          .place = open->place,
          .kept = change.kept,
          .has_returned = urgency == Urgency::final || !open->call || open->call->has_returned(),
          .reads_attributes = change.before.knows_attributes,
          .reads = is_name || change.may_write,
          .was_opened = open->opens > 0 && !open->is_leaving,
          .is_held = open->watch >= 0 ? std::optional(closes_of(*open) < open->opens) : std::nullopt,
          .wants_result = change.before.is_file() || change.has_result ||
                          (is_name && open->opens > 0 && may_keep_new(*open)),
          .handle = Descriptor(open->handle ? fcntl(open->handle.get(), F_DUPFD_CLOEXEC, 0) : -1)};
}

std::vector<OpenChanges::Look> OpenChanges::due(Urgency urgency, std::uint64_t pass) {
  const std::int64_t now = current_time();
  std::vector<Look> looks;
  // A pass goes on where its last batch stopped.
  if (std::exchange(pass_, pass) != pass || next_listed_ >= listed_.size()) {
    std::erase_if(listed_,
                  [](const OpenChangePointer& open) { return !(open->is_listed = open->change.ended == 0); });
    next_listed_ = 0;
  }
  while (next_listed_ < listed_.size()) {
    const OpenChangePointer& open = listed_[next_listed_++];
    if (open->change.ended != 0) continue;
    if (open->closes != closes_of(*open)) {
      open->closes = closes_of(*open);
      open->stirred = open->next_look = now;
    }
    const bool can_be_early =
        open->is_in_new_tree && !open->is_held && open->next_look == open->touched + first_look_delay;
    const std::int64_t time = can_be_early ? open->touched + early_look_delay : open->next_look;
    const bool is_due = urgency == Urgency::now ? time != INT64_MAX : time <= now;
    if (urgency == Urgency::final || (is_due && std::exchange(open->last_pass, pass) != pass))
      looks.push_back(prepare(open, urgency));
    if (looks.size() == max_looks) break;
  }
  return looks;
}

void OpenChanges::look(Look& at, Urgency urgency) const {
  // While the command runs, it would notice a mode that was changed for a moment.
  const bool may_open_up = urgency == Urgency::final;
  Descriptor file = !at.handle && at.was_opened ? open_new_file(step_.root(), at.place) : Descriptor();
  if (!file && !at.handle)
    at.handle = (may_open_up ? open_handle_as_owner : open_handle)(step_.root(), at.place);
  const auto see = [&] {
    const int seen = file ? file.get() : at.handle.get();
    at.state = seen >= 0 ? look_at(seen) : was_absent() ? std::optional(FileState{}) : std::nullopt;
    at.error = errno;
    if (at.state && at.state->exists() && at.reads_attributes) read_attributes(seen, *at.state);
    return at.state && at.state->is_file() && at.reads;
  };
  if (!file && !see()) return;
  if (!file)
    file = may_open_up ? open_to_read(at.handle.get()) : open_if_readable(at.handle.get(), *at.state);
  std::optional<bool> has_writer = closes_ == nullptr ? false
                                   : file             ? is_in_use(file.get(), Use::writing)
                                                      : std::nullopt;
  if (!has_writer) has_writer = at.is_held;
  // Only now, since its last writer may have closed it just before.
  if (!see()) return;
  at.has_writer = has_writer;
  if (has_writer != false && !at.handle)
    at.handle = Descriptor(open(path_to(file.get()).c_str(), O_PATH | O_CLOEXEC));
  if (!file || (has_writer != false && urgency != Urgency::final)) return;
  const FileState& state = *at.state;
  at.digest = digest_of(file.get(), state.size);
  const bool can_be_merged =
      at.place.ends_with("/index")
          ? state.size <= max_index_result_bytes
          : state.size <= max_text_result_bytes && at.wants_result && starts_like_text(file.get());
  at.has_result = at.wants_result && can_be_merged && step_.keep_result(at.kept, file.get());
}

void OpenChanges::apply(Look& at, Urgency urgency) {
  OpenChange& open = *at.open;
  Change& change = open.change;
  if (at.generation != open.generation || change.ended != 0) return;
  const std::int64_t now = current_time();

  const bool is_held = at.has_writer == true && open.opens > 0;
  const bool has_returned = at.has_returned || (at.state && shows_effect(open, *at.state));
  if (urgency != Urgency::final &&
      (!at.state || !has_returned || is_held || (!at.has_writer && open.opens > 0))) {
    open.next_look = now + std::clamp((now - open.stirred) / 4, first_look_delay, longest_delay / 2);
    if (is_held && (has_returned || !open.is_leaving)) wait_for_close(open, std::move(at.handle));
    return;
  }
  if (!at.state) {
    errno = at.error;
    step_.fail_to("look at", at.place);
    return drop(open);
  }
  if (change.kind == Change::Kind::name && !open.is_vacated && at.state->is_same_inode(change.before))
    return drop(open);
  if (change.kind == Change::Kind::name && !change.before.exists() && !at.state->exists()) return drop(open);

  // The close that let go of the file may have come after the count was last read.
  if (open.watch >= 0 && !is_held) closes_->read();
  const bool came_late =
      closes_ != nullptr && open.watch < 0 && !is_held && at.state->changed > open.touched + longest_delay;
  const bool has_other_writer =
      (is_held && is_command_over_) || closes_of(open) + (is_held ? 1 : 0) > open.opens;
  change.is_shared |= at.state->is_file() && (came_late || has_other_writer);
  change.digest = at.digest;
  change.has_result = at.has_result;
  end(open, *std::move(at.state));
}

unsigned OpenChanges::closes_of(const OpenChange& open) const {
  return open.watch >= 0 ? closes_->closes(open.watch) - open.closes_before : 0;
}

void OpenChanges::count_closes(OpenChange& open) {
  if (open.watch >= 0) return;
  open.watch = closes_->watch(open.handle.get(), true);
  if (open.watch < 0) return;
  // The kernel merges an event with an equal one just before it. The directory's events keep two closes
  // apart, and so do opens, for a file that has left it.
  open.directory_watch =
      closes_->watch(open_directory(step_.root(), base::parent_of(open.place)).get(), false);
  open.closes_before = closes_->closes(open.watch);
  open.stirred = current_time();
}

void OpenChanges::forget_closed_opens(OpenChange& open, const std::string& path) const {
  if (closes_ == nullptr || open.opens == 0 || open.watch >= 0) return;
  if (is_in_use(open_new_file(step_.root(), path).get(), Use::writing) == false) open.opens = 0;
}

bool OpenChanges::has_met_other_writer(const OpenChange& open) const {
  if (open.watch < 0 || open.change.is_shared) return open.change.is_shared;
  closes_->read();
  if (closes_of(open) != open.opens) return closes_of(open) > open.opens;
  return is_in_use(open_to_read(open.handle.get()).get(), Use::writing) == true;
}

void OpenChanges::wait_for_close(OpenChange& open, Descriptor handle) {
  const std::int64_t now = open.touched = current_time();
  open.is_held = true;
  open.handle = std::move(handle);
  if (open.call) open.call->note_return();
  if (now - open.change.began > watch_delay) count_closes(open);
  // The kernel tells of a close before it lets go of the file.
  if (open.watch >= 0 && now - open.stirred > longest_delay) open.next_look = INT64_MAX;
}

bool OpenChanges::end_now(const OpenChangePointer& open) {
  if (open->change.ended != 0) return false;
  Look at = prepare(open, Urgency::final);
  look(at, Urgency::final);
  const bool is_held = open->opens > 0 && at.has_writer != false;
  apply(at, Urgency::final);
  return is_held;
}

void OpenChanges::end(OpenChange& open, FileState after) {
  open.change.after = std::move(after);
  open.change.ended = step_.tick();
  open.is_vacated = true;
  step_.write(open.change);
  release(open);
}

void OpenChanges::drop(OpenChange& open) {
  step_.drop(open.change);
  release(open);
}

void OpenChanges::release(OpenChange& open) {
  if (open.watch >= 0) {
    closes_->forget(std::exchange(open.watch, -1));
    closes_->forget(std::exchange(open.directory_watch, -1));
  }
  open.handle.reset();
  open.call.reset();
  open.found.reset();
  open.opens = open.closes = 0;
  open.is_held = false;
}

std::int64_t OpenChanges::next_look() const {
  std::int64_t next = INT64_MAX;
  for (const OpenChangePointer& open : listed_) {
    if (open->change.ended == 0) next = std::min(next, open->next_look);
  }
  return next;
}

}  // namespace cordon::journal

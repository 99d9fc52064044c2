#include "launcher/journal/posix/recorder.hpp"

#include <unistd.h>

#include <climits>

#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::journal {
namespace {

using Kind = Change::Kind;
using Urgency = OpenChanges::Urgency;

/// Past this many, changes that have ended are forgotten, and a later call starts a new one.
constexpr std::size_t max_joinable = 16384;
constexpr std::size_t max_open_changes = 256;
/// Each open edit holds a descriptor.
constexpr unsigned edits_between_looks = 64;

}  // namespace

bool Recorder::has_made(const std::string& path) const {
  const auto known = names_.find(path);
  return known != names_.end() && known->second->is_own();
}

bool Recorder::is_changing(std::uint64_t device, std::uint64_t inode) const {
  const auto edited = edits_.find({device, inode});
  return (edited != edits_.end() && edited->second->change.ended == 0) ||
         std::ranges::any_of(open_.all(), [&](const OpenChangePointer& open) {
           return open->change.ended == 0 && open->linked && open->linked->device == device &&
                  open->linked->inode == inode;
         });
}

bool Recorder::is_as_left(const Change& change, const std::string& path, const FileState& found) const {
  const FileState& left = change.after;
  if (!found.exists() || !left.exists()) return found.exists() == left.exists();
  if (found.is_directory()) {
    return found.is_same_inode(left) && found.mode == left.mode &&
           (change.kind == Kind::name || found.modified == left.modified);
  }
  if (!found.is_untouched_since(left)) return false;
  // Some filesystems count only whole seconds.
  return found.changed % nanoseconds_per_second != 0 || change.digest == 0 ||
         change.digest == digest_of(open_to_read(open_handle(step_.root(), path).get()).get(), found.size);
}

OpenChangePointer Recorder::joinable(const std::string& path, const FileState& found) {
  const auto known = names_.find(path);
  if (known == names_.end()) return nullptr;
  OpenChangePointer open = known->second;
  if (open->change.ended != 0) {
    if (open->change.kind != Kind::none && !open->change.is_shared && is_as_left(open->change, path, found))
      return open;
  } else if (open->handle && (!found.is_same_inode(look_at(open->handle.get()).value_or(FileState{})) ||
                              open_.has_met_other_writer(*open))) {
    open_.end_now(open);
  } else if (open->is_vacated || !found.is_same_inode(open->change.before)) {
    open->is_vacated = true;
    return open;
  } else if (open->call && !open->call->has_returned()) {
    return open;
  } else {
    open_.drop(*open);
  }
  names_.erase(known);
  return nullptr;
}

std::optional<Recorder::Site> Recorder::visit(const std::string& path, bool is_free) {
  if (base::is_root(path)) return std::nullopt;
  const std::string above = base::parent_of(path);
  Site site{.path = path, .is_in_own_directory = has_made(above)};
  std::optional<FileState> found;
  if (site.is_in_own_directory) found = is_free ? FileState{} : look_at(step_.root(), path.substr(1));
  // If only a directory further up is closed, the call may still succeed.
  if (!found) site.directory = open_directory(step_.root(), above);
  if (site.directory) found = look_at(site.directory.get(), std::string(base::name_of(path)));
  if (!found) {
    if (!was_absent() && (!site.directory || errno != EACCES)) is_saved_ = step_.fail_to("look at", path);
    return std::nullopt;
  }
  if (path.size() >= PATH_MAX) {
    errno = ENAMETOOLONG;
    is_saved_ = step_.fail_to("look at", path);
    return std::nullopt;
  }
  site.state = *std::move(found);
  site.open = joinable(path, site.state);
  return site;
}

void Recorder::start() {
  confirm_moves();
  // Nobody else ends them, and those that are open when this process is killed are in doubt.
  if (!is_watching_ && open_.all().size() > max_open_changes) settle(Urgency::final);
  if (std::exchange(edits_begun_, edits_begun_ % edits_between_looks) >= edits_between_looks)
    settle(is_watching_ ? Urgency::now : Urgency::final);
}

bool Recorder::done() {
  // A rename that has still not happened comes after this call.
  for (Move& move : moves_) move.change.began = step_.tick();
  if (names_.size() + edits_.size() > std::max(tidy_at_, max_joinable)) {
    const auto has_ended = [](const auto& entry) { return entry.second->change.ended != 0; };
    std::erase_if(names_, has_ended);
    std::erase_if(edits_, has_ended);
    tidy_at_ = 2 * (names_.size() + edits_.size());
  }
  const bool is_written = step_.flush();
  return std::exchange(is_saved_, true) && is_written;
}

bool Recorder::before(const std::string& path, Intent intent, bool is_free) {
  if (!step_.header().covers(path)) return true;
  start();
  touch(path, intent, is_free);
  return done();
}

void Recorder::touch(const std::string& path, Intent intent, bool is_free) {
  const bool opens = intent == Intent::write || intent == Intent::create_file;
  // A program that unpacks a file goes on to set its mode and times.
  if (const OpenChangePointer made = intent == Intent::change_metadata ? last_made_.lock() : nullptr;
      made && made->place == path && made->change.ended == 0 && !made->handle && !made->linked &&
      !made->is_leaving)
    return open_.touch(made, call_);

  std::optional<Site> site = visit(path, is_free);
  if (!site) return;
  const FileState& found = site->state;
  const bool creates = opens || intent == Intent::create;
  if (found.exists() ? creates && (intent != Intent::write || !found.is_file()) : !creates) return;
  if (opens && found.exists()) {
    const auto edited = edits_.find({found.device, found.inode});
    if (site->open) open_.forget_closed_opens(*site->open, path);
    if (edited != edits_.end()) open_.forget_closed_opens(*edited->second, path);
  }
  if (!step_.begin()) {
    is_saved_ = false;
  } else if (!found.exists() || intent == Intent::remove) {
    const OpenChangePointer open = change_name(*site, opens ? 1 : 0);
    if (found.exists()) return;
    open->linked.reset();
    last_made_ = open;
  } else if (site->is_own()) {
    open_.touch(site->open, call_);
    site->open->found = found;
    site->open->opens += opens ? 1 : 0;
  } else {
    close_name(*site);
    edit(*site, intent);
  }
}

OpenChangePointer Recorder::change_name(Site& site, unsigned opens, bool leaves_roots) {
  note_directory_time(site);
  if (site.state.is_directory()) {
    // What was done in it needs it to be there, so its end is a change of its own, and comes after those.
    close_name(site);
    for (auto [each, last] = names_below(site.path); each != last;) {
      OpenChange& inner = *each->second;
      const std::optional<FileState> now = look_at(step_.root(), each->first.substr(1));
      const bool is_gone = now && !now->exists();
      if (is_gone && inner.change.ended == 0)
        inner.change.before.exists() ? open_.end(inner, {}) : open_.drop(inner);
      each = is_gone ? names_.erase(each) : std::next(each);
    }
  }
  if (!site.open) {
    site.open = names_[site.path] = std::make_shared<OpenChange>(
        OpenChange{.change = step_.add(Kind::name, site.path, site.state), .place = site.path});
    site.open->is_vacated = !site.state.exists();
    site.open->is_in_new_tree = site.is_in_own_directory && !site.state.exists();
    if (site.state.exists()) keep_removed(site.open->change, site, leaves_roots);
  }
  site.open->handle.reset();
  site.open->opens += opens;
  const bool is_news = opens > 0 && !std::exchange(site.open->change.may_write, true);
  open_.touch(site.open, call_, is_news);
  site.open->found = site.state;
  site.open->is_leaving = site.state.exists();
  return site.open;
}

void Recorder::keep_removed(Change& change, const Site& site, bool leaves_roots) {
  const FileState& found = site.state;
  const auto edited = edits_.find({found.device, found.inode});
  const bool is_in_edit = edited != edits_.end() && edited->second->change.ended == 0;
  // Once the edit has let go of the file, removing it frees it, which NFS demands.
  if (is_in_edit && found.is_file() && is_watching_) settle(Urgency::now);
  // What leaves the roots can be changed unseen.
  if (found.is_file() && (!leaves_roots || found.links > 1))
    step_.keep_link(change, step_.root(), site.path.substr(1));
  // On an overlay, that has copied it up and given it a new identity.
  if (const std::optional<FileState> now =
          change.has_link ? look_at(step_.root(), site.path.substr(1)) : std::nullopt) {
    std::tie(change.before.device, change.before.inode, change.before.born) = now->identity();
    if (!leaves_roots || is_in_edit) return;
  }
  const Descriptor handle = open_handle(step_.root(), site.path);
  read_attributes(handle.get(), change.before);
  if (found.is_file() && !step_.keep_copy(change, open_to_read(handle.get()))) is_saved_ = false;
}

OpenChangePointer Recorder::edit_of(Descriptor handle, const std::string& path, FileState found, Kind kind) {
  OpenChangePointer& open = edits_[{found.device, found.inode}];
  const bool can_join = open && open->change.kind != Kind::none &&
                        (open->change.ended == 0 || is_as_left(open->change, path, found));
  if (!can_join)
    open = std::make_shared<OpenChange>(OpenChange{.change = step_.add(kind, path, found), .place = path});
  if (!open->handle) {
    open->handle = std::move(handle);
    ++edits_begun_;
  }
  open_.touch(open, call_);
  open->found = std::move(found);
  return open;
}

void Recorder::edit(const Site& site, Intent intent, bool is_held_by_step) {
  Descriptor handle = open_handle(step_.root(), site.path);
  if (!handle) {
    if (!was_absent()) is_saved_ = step_.fail_to("look at", site.path);
    return;
  }
  // Its other new names must record it as it is before this.
  for (std::size_t at = 0; site.state.links > 1 && site.state.is_file() && at < open_.all().size(); ++at) {
    const OpenChangePointer other = open_.all()[at];
    if (other->change.ended != 0 || !other->linked || !other->linked->is_same_inode(site.state)) continue;
    is_held_by_step |= open_.end_now(other);
    names_.erase(other->place);
  }
  const OpenChangePointer open = edit_of(std::move(handle), site.path, site.state, Kind::edit);
  Change& change = open->change;
  const bool writes = intent == Intent::write || is_held_by_step;
  open->opens += writes ? 1 : 0;
  if (change.kind == Kind::edit && change.before.knows_attributes && (change.may_write || !writes)) return;
  if (std::exchange(change.kind, Kind::edit) == Kind::directory_time)
    std::tie(change.before.mode, change.before.user, change.before.group) =
        std::tie(site.state.mode, site.state.user, site.state.group);
  if (!change.before.knows_attributes) read_attributes(open->handle.get(), change.before);
  if (writes && !std::exchange(change.may_write, true)) {
    const Descriptor file = open_to_read(open->handle.get());
    if (!step_.keep_copy(change, file)) is_saved_ = false;
    // The call has waited for that, and must not seem to have come late.
    open->touched = current_time();
    const std::optional<bool> has_writer = is_watching_ && file ? is_in_use(file.get(), Use::writing) : false;
    change.is_shared = has_writer == true && !is_held_by_step;
    if (!has_writer && access(path_to(file.get()).c_str(), W_OK) == 0) open_.count_closes(*open);
  }
  step_.write(change);
}

void Recorder::note_directory_time(const Site& site) {
  if (site.is_in_own_directory) return;
  const std::string above = base::parent_of(site.path);
  if (!step_.header().covers(above)) return;
  if (std::optional<FileState> found = look_at(site.directory.get()))
    std::ignore =
        edit_of(open_handle(site.directory.get(), "."), above, *std::move(found), Kind::directory_time);
}

void Recorder::close_name(Site& site) {
  const OpenChangePointer open = std::exchange(site.open, nullptr);
  // A removal that may yet happen keeps what it has saved.
  if (!open || !open->is_vacated) return;
  names_.erase(site.path);
  if (open_.end_now(open) && site.state.is_file()) edit(site, Intent::write, true);
}

bool Recorder::before_link(const std::string& from, const std::string& to) {
  // A write through a name outside the roots would not be seen.
  if (!step_.header().covers(to)) return before(from, Intent::write);
  start();
  std::optional<Site> target = visit(to);
  if (!target || target->state.exists()) return done();
  if (!step_.begin()) return false;
  const std::optional<Site> source = from.starts_with('/') ? visit(from) : std::nullopt;
  const OpenChangePointer open = change_name(*target, 1);
  open->linked.reset();
  // Without a name, it is a file that the command has made with O_TMPFILE.
  if (source && source->state.exists()) {
    open->opens += source->open ? source->open->opens : 0;
    --open->opens;
    open->linked = source->state;
    open->change.other = from;
    if (source->open) source->open->linked = source->state;
  }
  return done();
}

// For a name that may be new, in a directory that may be new too.
void Recorder::expect(const std::string& path) {
  if (std::optional<Site> site = visit(path); site && (site->open || !site->state.exists())) {
    change_name(*site, 1);
  } else if (!site && !names_.contains(path)) {
    OpenChange open{.change = step_.add(Kind::name, path, {}), .place = path, .is_vacated = true, .opens = 1};
    open.change.may_write = true;
    open_.touch(names_[path] = std::make_shared<OpenChange>(std::move(open)), call_);
  }
}

bool Recorder::before_saving(const std::string& path) {
  if (!step_.header().covers(path)) return true;
  if (!step_.begin()) return false;
  std::vector<std::string> absent;
  for (std::string each = path; !open_handle(step_.root(), each) && was_absent();
       each = base::parent_of(each))
    absent.insert(absent.begin(), each);
  for (const std::string& each : absent) {
    if (step_.header().covers(each)) {
      expect(each);
    } else {
      step_.note_gap(base::quote(each) + " lies outside what undo covers");
    }
  }
  // Whichever of the two does not happen comes to nothing.
  if (absent.empty()) touch(path, Intent::write);
  if (std::optional<Site> site = absent.empty() ? visit(path) : std::nullopt) change_name(*site, 1);
  return done();
}

void Recorder::settle(Urgency urgency, std::unique_lock<std::timed_mutex>* lock) {
  confirm_moves(urgency == Urgency::final);
  const std::uint64_t pass = ++passes_;
  for (std::vector<OpenChanges::Look> looks; !(looks = open_.due(urgency, pass)).empty();) {
    if (lock != nullptr) lock->unlock();
    for (OpenChanges::Look& each : looks) open_.look(each, urgency);
    if (lock != nullptr) lock->lock();
    // A directory may have moved from under a look.
    confirm_moves();
    for (OpenChanges::Look& each : looks) {
      open_.apply(each, urgency);
      if (each.open->change.kind != Kind::none) continue;
      const auto known = names_.find(each.open->place);
      if (known != names_.end() && known->second->change.kind == Kind::none) names_.erase(known);
    }
  }
  step_.flush();
}

std::int64_t Recorder::next_look() const {
  constexpr std::int64_t delay_for_moves = 20'000'000;
  return std::min(open_.next_look(), moves_.empty() ? INT64_MAX : current_time() + delay_for_moves);
}

bool Recorder::is_settled() const {
  return moves_.empty() && std::ranges::all_of(open_.all(), [](const OpenChangePointer& open) {
           return open->change.ended != 0;
         });
}

void Recorder::finish() {
  open_.note_command_over();
  settle(Urgency::final);
  step_.end();
}

}  // namespace cordon::journal

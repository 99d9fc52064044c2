#include "execution/caches/layers.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/linux/byte_locks.hpp"
#include "base/overlays.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/caches/linux/carried_layers.hpp"
#include "execution/caches/linux/held_files.hpp"
#include "execution/caches/linux/power_cuts.hpp"
#include "execution/caches/linux/shared_names.hpp"
#include "launcher/journal/posix/disk.hpp"
#include "policy/caches.hpp"

namespace cordon::caches {
namespace {

using base::Descriptor;
using base::opaque_attribute;
using journal::FileState;

/// Each launch looks through what commands have removed, so more than this does not stay removed.
constexpr int max_removed = 1000;
/// Some filesystems count only whole seconds.
constexpr std::int64_t clock_slack = journal::nanoseconds_per_second;

FileState state_in(const Descriptor& directory, const std::string& name = {}) {
  return directory ? journal::look_at(directory.get(), name).value_or(FileState{}) : FileState{};
}

std::vector<std::string> names_in(const Descriptor& directory) {
  return base::list_directory(journal::path_to(directory.get()));
}

void remove_from(const Descriptor& directory, std::string_view name) {
  std::ignore = base::remove_tree(base::child_of(journal::path_to(directory.get()), name));
}

/// Compares one cache with its part of the layer. Commands write the layer, and may be running, so no link is
/// followed there.
class Comparison {
 public:
  enum class Purpose { catch_up, take_note };

  Comparison(const protocol::Overlay& overlay, const std::string& cache, Purpose purpose, bool is_in_use)
      : overlay_(overlay),
        cache_(cache),
        file_(base::concat(overlay.layer, "/shared/", base::stable_digest(cache))),
        changes_layer_(purpose == Purpose::catch_up),
        is_in_use_(is_in_use) {}

  /// False if the layer has no part of this cache.
  bool run() {
    const Descriptor ours = in_layer(cache_);
    if (!ours) return false;
    earlier_ = SharedNames::load(file_);
    if (earlier_.caught_up == 0) earlier_.caught_up = state_in(ours).born;
    if (changes_layer_ && !is_in_use_ && may_be_torn(overlay_.layer, ours, earlier_.caught_up)) {
      for (const std::string& name : names_in(ours)) remove_from(ours, name);
    }
    now_.caught_up = changes_layer_ ? journal::current_time() : earlier_.caught_up;
    compare_directories(cache_, ours, on_host(cache_));
    if (changes_layer_ && !removals_.empty() && are_removals_overtaken()) {
      // A directory that shows the host's files again may hold more.
      while (!removals_.empty()) {
        for (const std::string& path : std::exchange(removals_, {})) take_back_removal(path);
      }
    }
    now_.save(file_, earlier_);
    return true;
  }

 private:
  [[nodiscard]] Descriptor on_host(const std::string& path) const {
    return journal::open_directory(root_.get(), path);
  }

  [[nodiscard]] Descriptor in_layer(const std::string& path) const {
    return on_host(base::concat(overlay_.layer, "/upper", path));
  }

  void compare_directories(const std::string& path, const Descriptor& ours, const Descriptor& hosts) {
    const auto listed = earlier_.by_directory.find(path);
    const std::set<std::string> none;
    const std::set<std::string>& known = listed != earlier_.by_directory.end() ? listed->second : none;
    const bool has_changed =
        listed == earlier_.by_directory.end() ||
        std::max(state_in(ours).changed, state_in(hosts).changed) + clock_slack >= earlier_.caught_up;
    std::set<std::string>& shared = now_.by_directory[path];
    for (const std::string& name :
         has_changed&& hosts ? names_in(ours) : std::vector<std::string>(known.begin(), known.end())) {
      const FileState theirs = state_in(hosts, name);
      if ((theirs.exists() || known.contains(name)) &&
          compare(base::child_of(path, name), name, ours, hosts, theirs))
        shared.insert(name);
    }
  }

  /// `theirs` is absent if the host has removed it. True if the name needs another look next time.
  bool compare(const std::string& path, const std::string& name, const Descriptor& ours,
               const Descriptor& hosts, const FileState& theirs) {
    const FileState own = state_in(ours, name);
    if (!own.exists()) return false;
    const bool is_whiteout = S_ISCHR(own.mode);
    if (is_whiteout && theirs.exists()) return keep_removal(path, ours);
    // The host has installed a program that the layer had first.
    const bool is_reinstalled = own.is_directory() && theirs.born > own.born &&
                                base::contains(overlay_.installations, base::parent_of(path));
    if (own.is_directory() && !is_reinstalled && (theirs.is_directory() || !theirs.exists())) {
      const Descriptor inner = journal::open_directory(ours.get(), name);
      if (!inner) return true;
      if (theirs.exists() &&
          getxattr(journal::path_to(inner.get()).c_str(), opaque_attribute, nullptr, 0) > 0)
        return keep_removal(path, ours);
      compare_directories(path, inner, journal::open_directory(hosts.get(), name));
      if (theirs.exists() || !changes_layer_ || !now_.by_directory[path].empty()) return true;
      now_.by_directory.erase(path);
      // A running command may be about to put something there.
      if (is_in_use_) return true;
      unlinkat(ours.get(), name.c_str(), AT_REMOVEDIR);
      return false;
    }
    const bool is_overtaken = is_reinstalled || !theirs.exists() || theirs.changed > own.changed;
    if (!changes_layer_ || !is_overtaken || is_open(ours, name, own)) return true;
    remove_from(ours, name);
    // SQLite would apply these to the host's database.
    for (const char* suffix : {"-wal", "-shm", "-journal"}) unlinkat(ours.get(), (name + suffix).c_str(), 0);
    return false;
  }

  /// Its lock, and what is written to it, must stay with the name.
  [[nodiscard]] bool is_open(const Descriptor& directory, const std::string& name,
                             const FileState& state) const {
    if (!is_in_use_ || !state.is_file()) return false;
    const Descriptor file = journal::open_to_read(journal::open_handle(directory.get(), name).get());
    return journal::is_in_use(file.get(), journal::Use::any) != false;
  }

  bool keep_removal(const std::string& path, const Descriptor& ours) {
    const std::string name(base::name_of(path));
    const FileState own = state_in(ours, name);
    const auto is_part_of = [&](const std::string& directory) {
      const std::string above = base::parent_of(path);
      return base::is_within(above, directory) && (own.is_directory() || above != directory);
    };
    if (std::ranges::none_of(overlay_.installations, is_part_of)) {
      removals_.push_back(path);
      last_removal_ = std::max(last_removal_, own.changed);
      return true;
    }
    // Two versions of a program must never be merged, so the later one counts whole.
    if (!changes_layer_ || look_through({path}) != Finding::changed) return true;
    remove_from(ours, name);
    return false;
  }

  enum class Finding { unchanged, changed, too_many };

  /// The host's files at and below `paths`.
  [[nodiscard]] Finding look_through(std::deque<std::string> paths) const {
    for (int seen = 0; !paths.empty(); paths.pop_front()) {
      if (++seen > max_removed) return Finding::too_many;
      const FileState state = state_in(root_, paths.front());
      if (state.changed > earlier_.caught_up) return Finding::changed;
      if (!state.is_directory()) continue;
      for (const std::string& name : base::list_directory(paths.front()))
        paths.push_back(base::child_of(paths.front(), name));
    }
    return Finding::unchanged;
  }

  /// All come back together, since a tool may not cope with a part of what it has cleared.
  [[nodiscard]] bool are_removals_overtaken() const {
    // A tool that finds all it needs changes only its log or its lock, which lie near the top.
    const Descriptor top = on_host(cache_);
    const auto has_changed = [&](const std::string& name) {
      return state_in(top, name).changed > earlier_.caught_up;
    };
    if (has_changed("") || std::ranges::any_of(names_in(top), has_changed)) return true;
    const Finding finding = look_through({removals_.begin(), removals_.end()});
    const bool may_be_at_it = is_in_use_ && last_removal_ + 2 * clock_slack > now_.caught_up;
    return finding == Finding::changed || (finding == Finding::too_many && !may_be_at_it);
  }

  void take_back_removal(const std::string& path) {
    const Descriptor above = in_layer(base::parent_of(path));
    const std::string name(base::name_of(path));
    if (S_ISCHR(state_in(above, name).mode)) {
      unlinkat(above.get(), name.c_str(), 0);
    } else if (const Descriptor ours = journal::open_directory(above.get(), name);
               ours && removexattr(journal::path_to(ours.get()).c_str(), opaque_attribute) == 0) {
      earlier_.by_directory.erase(path);
      compare_directories(path, ours, on_host(path));
    }
  }

  const protocol::Overlay& overlay_;
  const std::string& cache_;
  const std::string file_;
  const bool changes_layer_;
  const bool is_in_use_;
  const Descriptor root_ = journal::open_root();
  SharedNames earlier_;
  SharedNames now_;
  std::vector<std::string> removals_;
  std::int64_t last_removal_ = 0;
};

/// The launcher holds this byte while it mounts or joins, and a later one while its command runs.
bool change_first_byte(const Descriptor& lock, short type) {
  const struct flock range{.l_type = type, .l_whence = SEEK_SET, .l_len = 1};
  return fcntl(lock.get(), F_OFD_SETLK, &range) == 0;
}

void compare_with_host(const protocol::Overlay& overlay, Comparison::Purpose purpose) {
  if (overlay.paths.empty() || !base::is_absolute(overlay.layer)) return;
  // Inside another sandbox, trying would count as a refusal there.
  const std::string cache_home = base::parent_of(base::parent_of(overlay.layer));
  if (base::is_within(base::variable(policy::cache_marker).value_or(""), cache_home)) return;
  const Descriptor lock(
      open((overlay.layer + "/lock").c_str(), O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  if (!lock) {
    const std::vector<std::string> carried = carried_layers_for(overlay);
    // A copy would be newer than the host's later changes.
    for (protocol::Overlay source = overlay; const std::string& layer : carried) {
      source.layer = layer;
      compare_with_host(source, Comparison::Purpose::catch_up);
    }
    return start_layer_from(carried, overlay);
  }
  constexpr int patience_ms = 10'000;
  for (int waited_ms = 0; !change_first_byte(lock, F_WRLCK); ++waited_ms) {
    if (waited_ms == patience_ms) return;
    usleep(1000);
  }
  const std::vector<pid_t> users = base::lock_holders(lock.get(), {1, INT64_MAX - 1});
  if (purpose == Comparison::Purpose::catch_up) free_held_names(overlay, users);
  bool has_files = false;
  for (const std::string& cache : overlay.paths)
    has_files |= Comparison(overlay, cache, purpose, !users.empty()).run();
  if (has_files && purpose == Comparison::Purpose::take_note) leave_witness(overlay.layer);
  // Another thread's child may have the descriptor too.
  change_first_byte(lock, F_UNLCK);
}

}  // namespace

void catch_up(const protocol::Overlay& overlay) {
  compare_with_host(overlay, Comparison::Purpose::catch_up);
}

void prepare(protocol::Overlay& overlay) {
  catch_up(overlay);
  // Each gets a mount of its own.
  base::append(overlay.paths, stale_directories(overlay));
}

void take_note(const protocol::Overlay& overlay) {
  compare_with_host(overlay, Comparison::Purpose::take_note);
}

}  // namespace cordon::caches

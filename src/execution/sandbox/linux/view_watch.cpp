#include "execution/sandbox/view_watch.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <optional>
#include <set>

#include "base/descriptor.hpp"
#include "base/listing.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "policy/patterns.hpp"
#include "policy/private_home.hpp"

namespace cordon::sandbox {
namespace {

using namespace std::chrono_literals;
using protocol::Mend;
using WatchClock = std::chrono::steady_clock;

/// Closing an inotify instance takes the kernel about 10 ms, so a short command gets looks by the clock
/// alone.
constexpr auto between_early_looks = 20ms;
constexpr auto time_before_inotify = 2s;
/// For what no event tells of, such as a change in a directory that cannot be watched.
constexpr auto between_late_looks = 2s;
/// Looks by the clock may take one part in this many of the time.
constexpr int idle_share = 50;
constexpr std::size_t max_neighbours = 1000;
constexpr std::size_t max_paths_in_note = 3;

struct FileIdentity {
  /// 0 if it is absent.
  mode_t type = 0;
  std::array<std::uint64_t, 4> inode{};
  std::array<std::uint64_t, 3> version{};

  static FileIdentity of(const std::string& path) {
    struct statx file{};
    if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &file) != 0)
      return {};
    // The time of birth tells a file from an earlier one whose number it has got.
    return {static_cast<mode_t>(file.stx_mode & S_IFMT),
            {file.stx_dev_minor, file.stx_ino, static_cast<std::uint64_t>(file.stx_btime.tv_sec),
             file.stx_btime.tv_nsec},
            {file.stx_size, static_cast<std::uint64_t>(file.stx_ctime.tv_sec), file.stx_ctime.tv_nsec}};
  }
};

struct WatchedPath {
  enum class Role {
    /// In a writable root, where only a mount hides it.
    hidden_by_mount,
    /// Landlock sees to later files, where there is Landlock.
    hidden_outside,
    /// Beside a hidden path, so that Landlock has a rule for this file alone.
    neighbour,
    shown_in_home,
    settings,
  };
  std::string path;
  Role role;
  FileIdentity seen;
  policy::Syntax syntax = policy::Syntax::none;
};

std::string some_of(const std::vector<std::string>& paths) {
  std::vector<std::string> names;
  for (std::size_t at = 0; at < std::min(paths.size(), max_paths_in_note); ++at)
    names.push_back(base::quote(paths[at]));
  if (paths.size() > names.size())
    names.push_back(base::concat("and ", std::to_string(paths.size() - names.size()), " more"));
  return base::join(names, ", ");
}

class InodeWatch final : public ViewWatch {
 public:
  InodeWatch(const ConfinedPolicy& confined, const protocol::FileRules& files, const Policy* rematched)
      : roots_(files.write), overlaid_(files.overlaid()), workspace_(confined.policy().workspace) {
    add_hidden(files);
    if (const policy::PrivateHome* home = confined.private_home()) {
      add_home(*home, files);
    } else {
      add_neighbours(confined, files);
    }
    const auto is_pattern = [](const std::string& entry) {
      return entry == policy::dotenv_list || entry.find_first_of("*?") != std::string::npos;
    };
    if (rematched != nullptr && std::ranges::any_of(rematched->guards.hide, is_pattern))
      rematched_ = *rematched;
    wake_for(timer_);
    look_again_in(between_early_looks);
  }

  [[nodiscard]] int descriptor() const override { return wakeups_.get(); }

  std::vector<Mend> attend(const protocol::BackendFeatures& features) override {
    std::uint64_t ticks = 0;
    const bool is_due = read(timer_.get(), &ticks, sizeof ticks) > 0;
    if (!take_events() && !is_due) return {};
    const WatchClock::time_point start = WatchClock::now();
    if (!events_ && start > launched_ + time_before_inotify) {
      events_ = base::Descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
      wake_for(events_);
    }
    if (events_) watch_directories();
    std::vector<Mend> mends = look(features);
    const WatchClock::duration pause =
        events_ ? WatchClock::duration(between_late_looks) : between_early_looks;
    look_again_in(std::max(pause, (WatchClock::now() - start) * idle_share));
    return mends;
  }

  void finish(const protocol::BackendFeatures& features, bool failed, SandboxFacts& facts) override {
    rematched_.reset();
    // Only what could have been exposed still matters.
    if (protocol::uses_mounts(features.backend))
      std::erase_if(watched_, [](const WatchedPath& each) {
        return each.role != hidden_by_mount && each.role != hidden_outside;
      });
    std::ignore = look(features);
    if (!exposed_.empty()) {
      facts.guards[std::string(rules::hide)] = GuardStrength::best_effort;
      facts.notes.push_back(base::concat(
          "the hidden ", some_of(exposed_), " changed while the command ran, and could be read ",
          protocol::uses_mounts(features.backend) ? "for a moment, until hidden again" : "from then on"));
    }
    if (failed && !lost_.empty()) {
      facts.notes.push_back(base::concat(some_of(lost_),
                                         " changed while the command ran, and Landlock cannot show it "
                                         "the new file; start it again"));
    }
  }

 private:
  using enum WatchedPath::Role;

  void add(const std::string& path, WatchedPath::Role role) {
    watched_.push_back({path, role, FileIdentity::of(path)});
  }

  void add_hidden(const protocol::FileRules& files) {
    for (const std::string& path : files.hide) {
      known_hidden_.insert(path);
      if (roots_.covers(path)) {
        add(path, hidden_by_mount);
      } else if (!files.home.holds(path)) {
        add(path, hidden_outside);
      }
    }
  }

  void add_home(const policy::PrivateHome& home, const protocol::FileRules& files) {
    for (const auto& [path, syntax] : home.settings) {
      const bool exists = home.rules.has_copy_of(path) || base::contains(home.with_secrets, path);
      watched_.push_back({path, settings, exists ? FileIdentity::of(path) : FileIdentity(), syntax});
    }
    base::PathSet apart(files.hide);
    for (const std::string& root : files.write) apart.insert(root);
    for (const policy::SettingsFile& file : home.settings) apart.insert(file.path);
    for (const std::string& path : home.rules.shown) {
      if (!apart.has_any_within(path) && !overlaid_.covers(path)) add(path, shown_in_home);
    }
    for (const protocol::FileCopy& copy : home.rules.copies) {
      if (!base::contains(home.with_secrets, copy.path)) without_secrets_.insert(copy.path);
    }
  }

  /// Only names that are there now: a later one may be the draft of a hidden file.
  void add_neighbours(const ConfinedPolicy& confined, const protocol::FileRules& files) {
    const std::string home = policy::own_home();
    std::set<std::string> directories;
    for (const std::string& path : home.empty() ? std::vector<std::string>() : files.hide) {
      if (roots_.covers(path)) continue;
      for (std::string above = base::parent_of(path);
           base::is_within(above, home) && directories.insert(above).second;)
        above = base::parent_of(above);
    }
    for (const std::string& directory : directories) {
      for (const auto& [name, kind] :
           base::read_listing(directory, max_neighbours).value_or(base::Listing()).entries) {
        const std::string path = base::child_of(directory, name);
        if (kind == base::FileKind::regular && !roots_.covers(path) && !overlaid_.covers(path) &&
            confined.may_read(path).allowed)
          add(path, neighbour);
      }
    }
  }

  void wake_for(const base::Descriptor& source) const {
    epoll_event readable{.events = EPOLLIN};
    epoll_ctl(wakeups_.get(), EPOLL_CTL_ADD, source.get(), &readable);
  }

  void look_again_in(std::chrono::nanoseconds pause) const {
    const itimerspec once{.it_value = {.tv_sec = pause / 1s, .tv_nsec = (pause % 1s).count()}};
    timerfd_settime(timer_.get(), 0, &once, nullptr);
  }

  /// Each time, since a directory may have been made or replaced.
  void watch_directories() {
    std::set<std::pair<std::string, bool>> directories;
    if (rematched_) directories.emplace(workspace_, false);
    for (const WatchedPath& each : watched_)
      directories.emplace(base::parent_of(each.path), each.role == settings);
    for (const auto& [directory, has_settings] : directories) {
      const std::string nearest = base::nearest_existing(directory);
      if (nearest != directory) names_.emplace(base::split(directory.substr(nearest.size()), '/').at(0));
      inotify_add_watch(events_.get(), nearest.c_str(),
                        IN_MASK_ADD | IN_CREATE | IN_MOVED_TO | (has_settings ? IN_CLOSE_WRITE : 0));
    }
    for (const WatchedPath& each : watched_) names_.emplace(base::name_of(each.path));
  }

  /// Whether one of them may be about a watched path.
  bool take_events() {
    bool matters = false;
    std::array<char, 4096> bytes{};
    const ssize_t size = events_ ? read(events_.get(), bytes.data(), bytes.size()) : 0;
    inotify_event event{};
    for (ssize_t at = 0; at < size; at += static_cast<ssize_t>(sizeof event + event.len)) {
      std::memcpy(&event, bytes.data() + at, sizeof event);
      const std::string name = event.len == 0 ? "" : bytes.data() + at + sizeof event;
      matters = matters || name.empty() || names_.contains(name) || may_match(name);
    }
    return matters;
  }

  [[nodiscard]] bool may_match(const std::string& name) const {
    return rematched_ && std::ranges::any_of(rematched_->guards.hide, [&](const std::string& entry) {
             return entry == policy::dotenv_list
                        ? policy::is_env_file(name)
                        : base::matches_name(std::string(base::name_of(entry)), name);
           });
  }

  void add_new_matches() {
    const Result<ConfinedPolicy> now = ConfinedPolicy::from(*rematched_);
    for (const std::string& path : now ? now->hidden_paths() : std::vector<std::string>()) {
      if (roots_.covers(path) && base::is_within(path, workspace_) && known_hidden_.insert(path).second)
        watched_.push_back({path, hidden_by_mount, {}});
    }
  }

  std::vector<Mend> look(const protocol::BackendFeatures& features) {
    if (rematched_) add_new_matches();
    std::vector<Mend> mends;
    for (WatchedPath& each : watched_) {
      if (each.role == hidden_outside && features.landlock_abi > 0) continue;
      const FileIdentity before = std::exchange(each.seen, FileIdentity::of(each.path));
      const bool is_new = each.seen.inode != before.inode;
      if (each.seen.type == 0 || S_ISLNK(each.seen.type)) continue;
      if (!is_new && (each.role != settings || each.seen.version == before.version)) continue;
      if (std::optional<Mend> mend = answer(each, is_new, features)) mends.push_back(*std::move(mend));
    }
    if (!protocol::uses_mounts(features.backend)) mends.clear();
    return mends;
  }

  std::optional<Mend> answer(const WatchedPath& changed, bool is_new,
                             const protocol::BackendFeatures& features) {
    const std::string& path = changed.path;
    const auto note = [&](std::vector<std::string>& paths) {
      if (!base::contains(paths, path)) paths.push_back(path);
    };
    const bool has_mounts = protocol::uses_mounts(features.backend);
    if (changed.role == hidden_by_mount || changed.role == hidden_outside) {
      if (changed.role == hidden_outside && features.overlays_caches && overlaid_.covers(path))
        return std::nullopt;
      note(exposed_);
      return Mend{Mend::Kind::hide, path};
    }
    if (changed.role != settings) {
      if (!has_mounts) note(lost_);
      if (changed.role == neighbour && (features.landlock_abi == 0 || !S_ISREG(changed.seen.type)))
        return std::nullopt;
      return Mend{Mend::Kind::show, path};
    }
    const std::optional<std::string> text = policy::read_settings(path);
    std::optional<std::string> copy = text ? policy::without_tokens(*text, changed.syntax) : std::nullopt;
    // Landlock lets the command read the file itself, for as long as that is the same one.
    if (!has_mounts && is_new && without_secrets_.erase(path) > 0) note(lost_);
    if (!has_mounts && copy != text && without_secrets_.contains(path)) note(exposed_);
    return copy ? std::optional(Mend{Mend::Kind::copy, path, *std::move(copy)}) : std::nullopt;
  }

  base::PathSet roots_;
  base::PathSet overlaid_;
  std::string workspace_;
  std::optional<Policy> rematched_;
  std::vector<WatchedPath> watched_;
  std::set<std::string> known_hidden_;
  std::set<std::string> without_secrets_;
  /// Those that an event has to have.
  std::set<std::string> names_;
  std::vector<std::string> exposed_;
  std::vector<std::string> lost_;
  WatchClock::time_point launched_ = WatchClock::now();
  base::Descriptor wakeups_{epoll_create1(EPOLL_CLOEXEC)};
  base::Descriptor timer_{timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)};
  base::Descriptor events_;
};

}  // namespace

std::shared_ptr<ViewWatch> ViewWatch::make(const ConfinedPolicy& confined, const protocol::Plan& plan,
                                           const Policy* rematched) {
  if (!plan.files.hides_any() || !protocol::is_native(plan.backends[0])) return nullptr;
  return std::make_shared<InodeWatch>(confined, plan.files, rematched);
}

}  // namespace cordon::sandbox

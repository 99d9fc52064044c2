#include "execution/sandbox/view_watch.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "base/codec.hpp"
#include "base/descriptor.hpp"
#include "base/listing.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/sandbox/linux/agents_files.hpp"
#include "execution/sandbox/linux/file_identity.hpp"
#include "execution/sandbox/programs.hpp"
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

struct WatchedPath {
  enum class Role : std::uint8_t {
    /// In a writable root, where only a mount hides it.
    hidden_by_mount,
    /// Landlock sees to later files, where there is Landlock.
    hidden_outside,
    /// Has come to match a pattern since the launch, so the watch does not keep the command from it.
    later_match,
    /// From `LaterHidden`.
    later_given,
    /// A later match, while the agent was the last to write it.
    agents_own,
    /// Beside a hidden path, so that Landlock has a rule for this file alone.
    neighbour,
    shown_in_home,
    settings,
  };
  std::string path;
  Role role;
  FileIdentity seen;
  policy::Syntax syntax = policy::Syntax::none;
  /// Where a hidden name leads, if there is a link on the way.
  std::string target;

  [[nodiscard]] bool is_to_hide() const { return role <= Role::agents_own; }
};

/// What a stand-in needs in order to go on.
struct WatchState {
  std::vector<WatchedPath> watched;
  std::vector<std::string> roots;
  std::vector<std::string> overlaid;
  std::vector<std::string> hidden;
  std::vector<std::string> revealed;
  std::string workspace;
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
  explicit InodeWatch(WatchState state) : state_(std::move(state)) {
    wake_for(timer_);
    look_again_in(between_early_looks);
  }

  InodeWatch(const ConfinedPolicy& confined, protocol::Plan& plan, const Policy* rematched,
             const LaterHidden& later)
      : InodeWatch({.roots = plan.files.write,
                    .overlaid = plan.files.overlaid(),
                    .hidden = plan.files.hide,
                    .revealed = confined.policy().guards.reveal,
                    .workspace = confined.policy().workspace}) {
    add_hidden(plan.files);
    add_links(confined, plan.files);
    if (const policy::PrivateHome* home = confined.private_home()) {
      add_home(*home, plan.files);
    } else {
      add_neighbours(confined, plan.files);
    }
    if (rematched != nullptr) add_patterns(*rematched, plan.watch);
    later_ = later;
    base::append(plan.watch.noticed_names, later.directories);
    if (plan.lifetime.keep_running && !watched_.empty()) program_ = reserve_own_program(plan);
    plan.lifetime.needs_mending = !program_.empty();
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

  void note_call(const std::string& path) override {
    if (base::is_within_any(path, later_.directories)) later_.on_call(path);
    agents_files_.note_call(path);
  }

  std::optional<base::Process> hand_over(const protocol::BackendFeatures& features,
                                         int instructions) override {
    if (!protocol::uses_mounts(features.backend)) {
      if (!without_secrets_.empty())
        note_on_kept_ =
            "what runs on could read a token that is added to a settings file in the home directory";
      return std::nullopt;
    }
    std::vector<std::string> at_risk;
    for (const WatchedPath& each : watched_) {
      if (each.role == hidden_by_mount || (each.role == hidden_outside && features.landlock_abi == 0))
        at_risk.push_back(each.path);
    }
    if (!at_risk.empty()) {
      note_on_kept_ = base::concat(
          "if the hidden ", some_of(at_risk), " is replaced, what runs on can read it ",
          program_.empty() ? "from then on, because there is no 'cordon' beside the launcher to hide it again"
                           : "for a moment, until hidden again");
    }
    if (program_.empty()) return std::nullopt;
    const base::Descriptor input(memfd_create("watch", MFD_CLOEXEC));
    if (base::write_all(input.get(), base::encode(state_, features)) &&
        lseek(input.get(), 0, SEEK_SET) == 0) {
      auto started = base::Process::spawn({.argv = {program_, std::string(stand_in_command)},
                                           .directory = "/",
                                           .environment = std::vector<std::string>(),
                                           .descriptors = {input.get(), instructions, -1}});
      if (started) return *std::move(started);
      errno = started.error();
    }
    note_on_kept_ = base::concat("what the command left behind was ended, since ", base::quote(program_),
                                 " could not be started to keep files hidden: ", base::describe_errno(errno));
    return std::nullopt;
  }

  void finish(const protocol::BackendFeatures& features, bool failed, SandboxFacts& facts) override {
    patterns_.clear();
    // Only what could have been exposed still matters.
    if (protocol::uses_mounts(features.backend))
      std::erase_if(watched_, [](const WatchedPath& each) { return !each.is_to_hide(); });
    std::ignore = look(features);
    const auto own_up = [&](std::string note) {
      facts.guards[std::string(rules::hide)] = GuardStrength::best_effort;
      facts.notes.push_back(std::move(note));
    };
    const auto tell_of = [&](const std::vector<std::string>& paths, std::string_view how_long) {
      if (paths.empty()) return;
      own_up(base::concat("the hidden ", some_of(paths), " changed while the command ran, and could be read ",
                          how_long));
    };
    tell_of(exposed_,
            protocol::uses_mounts(features.backend) ? "for a moment, until hidden again" : "from then on");
    tell_of(left_open_,
            "through a link, which cordon did not follow: the command may have made it, or needs its target");
    if (!note_on_kept_.empty()) own_up(note_on_kept_);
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
      if (roots_.covers(path)) {
        add(path, hidden_by_mount);
      } else if (!files.home.holds(path)) {
        add(path, hidden_outside);
      }
    }
  }

  /// The plan has only their targets.
  void add_links(const ConfinedPolicy& confined, const protocol::FileRules& files) {
    for (const std::string& name : confined.policy().guards.hide) {
      if (!base::is_tidy(name) || !known_names_.insert(name).second || hidden_.contains(name)) continue;
      const Result<base::ResolvedPath> found = base::resolve_path(name);
      if (!found || found->links.empty() || !hidden_.covers(found->path)) continue;
      if (files.home.holds(name) && !roots_.covers(name)) continue;
      watched_.push_back({.path = name,
                          .role = hidden_by_mount,
                          .seen = FileIdentity::of(name, FileIdentity::Links::followed),
                          .target = found->path});
    }
  }

  void add_patterns(const Policy& given, protocol::WatchRules& watch) {
    for (const std::string& entry : given.guards.hide) {
      const bool is_dotenv = entry == policy::dotenv_list;
      if (!is_dotenv && entry.find_first_of("*?") == std::string::npos) continue;
      patterns_.push_back(entry);
      watch.noticed_names.emplace_back(is_dotenv ? std::string_view("*.[eE][nN][vV]*")
                                                 : base::name_of(entry));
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
    if (!patterns_.empty()) directories.emplace(state_.workspace, false);
    for (const std::string& directory : later_.directories) {
      later_watches_.insert(inotify_add_watch(events_.get(), base::nearest_existing(directory).c_str(),
                                              IN_MASK_ADD | IN_CREATE | IN_MOVED_TO));
    }
    for (const WatchedPath& each : watched_) {
      for (const std::string& path : {each.path, each.target}) {
        if (path.empty()) continue;
        directories.emplace(base::parent_of(path), each.role == settings || each.role == agents_own);
        names_.emplace(base::name_of(path));
      }
    }
    for (const auto& [directory, needs_writes] : directories) {
      const std::string nearest = base::nearest_existing(directory);
      if (nearest != directory) names_.emplace(base::split(directory.substr(nearest.size()), '/').at(0));
      inotify_add_watch(events_.get(), nearest.c_str(),
                        IN_MASK_ADD | IN_CREATE | IN_MOVED_TO | (needs_writes ? IN_CLOSE_WRITE : 0));
    }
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
      matters = matters || name.empty() || names_.contains(name) || may_match(name) ||
                later_watches_.contains(event.wd);
    }
    return matters;
  }

  [[nodiscard]] bool may_match(const std::string& name) const {
    return std::ranges::any_of(patterns_, [&](const std::string& entry) {
      return entry == policy::dotenv_list ? policy::is_env_file(name)
                                          : base::matches_name(std::string(base::name_of(entry)), name);
    });
  }

  void add_new_matches() {
    std::vector<std::string> names = patterns_;
    if (!policy::replace_patterns(names, state_.workspace)) return;
    for (const std::string& name : names) {
      if (roots_.covers(name) && base::is_within(name, state_.workspace) && !hidden_.covers(name) &&
          !is_spared(name) && known_names_.insert(name).second)
        watched_.push_back({name, later_match, {}});
    }
  }

  [[nodiscard]] bool is_spared(const std::string& path) const {
    return base::is_within_any(path, state_.revealed) || roots_.has_any_within(path) ||
           base::is_within(state_.workspace, path) || base::is_within_any(path, {"/dev", "/proc"});
  }

  std::vector<Mend> look(const protocol::BackendFeatures& features) {
    if (!patterns_.empty()) add_new_matches();
    // Without the watch, nothing tells the command's own files from those of others.
    if (features.watch && !later_.directories.empty()) {
      for (const std::string& path : later_.take_new()) {
        if (!hidden_.covers(path) && !is_spared(path)) watched_.push_back({path, later_given, {}});
      }
    }
    std::vector<Mend> mends;
    for (WatchedPath& each : watched_) {
      std::optional<Mend> mend = each.is_to_hide() ? keep_hidden(each, features) : keep_shown(each, features);
      if (mend && protocol::uses_mounts(features.backend)) mends.push_back(*std::move(mend));
    }
    return mends;
  }

  static void note(std::vector<std::string>& paths, const std::string& path) {
    if (!base::contains(paths, path)) paths.push_back(path);
  }

  std::optional<Mend> keep_hidden(WatchedPath& name, const protocol::BackendFeatures& features) {
    const FileIdentity before =
        std::exchange(name.seen, FileIdentity::of(name.path, FileIdentity::Links::followed));
    if (name.seen == before) return std::nullopt;
    if (name.role != agents_own && name.seen.is_same_file(before) && !name.seen.was_moved_since(before))
      return std::nullopt;
    if (name.role == later_match || name.role == agents_own) {
      if (!name.seen.exists()) return std::nullopt;
      name.role = agents_files_.contains(name.path) ? agents_own : later_match;
      if (name.role == agents_own) return std::nullopt;
    }
    const base::ResolvedPath found = base::resolve_path(name.path).value_or(base::ResolvedPath{name.path});
    const bool is_linked = !found.links.empty();
    if (name.role == later_given)
      return name.seen.exists() && !is_linked ? std::optional(Mend{Mend::Kind::hide, name.path})
                                              : std::nullopt;
    const std::string earlier = std::exchange(name.target, is_linked ? found.path : "");
    if (name.role == hidden_outside && !is_linked &&
        (features.landlock_abi > 0 || (features.overlays_caches && overlaid_.covers(name.path))))
      return std::nullopt;
    // That one is watched itself.
    const bool leads_to_hidden = is_linked && hidden_.covers(found.path);
    if (leads_to_hidden && earlier == found.path) return std::nullopt;
    const bool needs_cover = name.seen.exists() && !leads_to_hidden && found.path != "/dev/null";
    const bool was_covered = before.exists() && earlier.empty();
    if (needs_cover && is_linked && !may_follow(name, found, was_covered, features)) {
      note(left_open_, name.path);
      return std::nullopt;
    }
    // Even if it is gone now, another file may have had the name since the last look.
    note(exposed_, name.path);
    return needs_cover ? std::optional(Mend{Mend::Kind::hide, found.path}) : std::nullopt;
  }

  /// Not if the command could have made one of the links, since it would then choose what is hidden.
  [[nodiscard]] bool may_follow(const WatchedPath& name, const base::ResolvedPath& found, bool was_covered,
                                const protocol::BackendFeatures& features) const {
    return !is_spared(found.path) && std::ranges::all_of(found.links, [&](const std::string& link) {
      if (!roots_.covers(link)) return true;
      if (name.role == later_match)
        return features.watch && link == name.path && !agents_files_.has_named(link);
      return base::is_within(name.path, link) && (features.watch || was_covered);
    });
  }

  std::optional<Mend> keep_shown(WatchedPath& changed, const protocol::BackendFeatures& features) {
    const std::string& path = changed.path;
    const FileIdentity before = std::exchange(changed.seen, FileIdentity::of(path));
    const bool is_new = !changed.seen.is_same_file(before);
    if (!changed.seen.exists() || S_ISLNK(changed.seen.mode)) return std::nullopt;
    if (!is_new && (changed.role != settings || changed.seen == before)) return std::nullopt;
    const bool has_mounts = protocol::uses_mounts(features.backend);
    if (changed.role != settings) {
      if (!has_mounts) note(lost_, path);
      if (changed.role == neighbour && (features.landlock_abi == 0 || !S_ISREG(changed.seen.mode)))
        return std::nullopt;
      return Mend{Mend::Kind::show, path};
    }
    const std::optional<std::string> text = policy::read_settings(path);
    std::optional<std::string> copy = text ? policy::without_tokens(*text, changed.syntax) : std::nullopt;
    // Landlock lets the command read the file itself, for as long as that is the same one.
    if (!has_mounts && is_new && without_secrets_.erase(path) > 0) note(lost_, path);
    if (!has_mounts && copy != text && without_secrets_.contains(path)) note(exposed_, path);
    return copy ? std::optional(Mend{Mend::Kind::copy, path, *std::move(copy)}) : std::nullopt;
  }

  WatchState state_;
  std::vector<WatchedPath>& watched_ = state_.watched;
  base::PathSet roots_{state_.roots};
  base::PathSet overlaid_{state_.overlaid};
  base::PathSet hidden_{state_.hidden};
  /// Those that are matched again, and the names that they and the other entries have stood for.
  std::vector<std::string> patterns_;
  std::set<std::string> known_names_;
  AgentsFiles agents_files_;
  LaterHidden later_;
  std::set<int> later_watches_;
  /// For the stand-in. May be empty.
  std::string program_;
  std::string note_on_kept_;
  std::set<std::string> without_secrets_;
  /// Those that an event has to have.
  std::set<std::string> names_;
  std::vector<std::string> exposed_;
  std::vector<std::string> left_open_;
  std::vector<std::string> lost_;
  WatchClock::time_point launched_ = WatchClock::now();
  base::Descriptor wakeups_{epoll_create1(EPOLL_CLOEXEC)};
  base::Descriptor timer_{timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)};
  base::Descriptor events_;
};

}  // namespace

std::shared_ptr<ViewWatch> ViewWatch::make(const ConfinedPolicy& confined, protocol::Plan& plan,
                                           const Policy* rematched, const LaterHidden& later) {
  if (!plan.files.hides_any() || !protocol::is_native(plan.backends[0])) return nullptr;
  return std::make_shared<InodeWatch>(confined, plan, rematched, later);
}

Result<> ViewWatch::stand_in() {
  constexpr std::size_t max_bytes = 64 << 20;
  const std::string bytes =
      isatty(STDIN_FILENO) != 0 ? "" : base::read_all(STDIN_FILENO, max_bytes).value_or("");
  auto given = base::decode<std::tuple<WatchState, protocol::BackendFeatures>>(bytes);
  if (!given) return fail(codes::usage, "cordon starts this command itself");
  auto& [state, features] = *given;
  InodeWatch watch(std::move(state));
  for (;;) {
    std::array<pollfd, 2> sources{{{watch.descriptor(), POLLIN, 0}, {STDOUT_FILENO, 0, 0}}};
    if (poll(sources.data(), sources.size(), -1) < 0 && errno != EINTR)
      return base::system_failure("wait for changes");
    if (sources[1].revents != 0) return {};
    for (const Mend& mend : watch.attend(features))
      CORDON_TRY(base::write_all(STDOUT_FILENO, protocol::encode(protocol::Instruction(mend))));
  }
}

}  // namespace cordon::sandbox

#include "launcher/linux/launch.hpp"

#include <sys/prctl.h>
#include <sys/statvfs.h>

#include "base/files.hpp"
#include "base/linux/bound_sockets.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "cordon/confined_policy.hpp"
#include "launcher/launch.hpp"
#include "launcher/linux/confine/cgroup.hpp"
#include "launcher/linux/confine/inherited.hpp"
#include "launcher/linux/confine/landlock.hpp"
#include "launcher/linux/confine/profile.hpp"
#include "launcher/linux/supervise/bubblewrap.hpp"
#include "launcher/linux/supervise/early_keeper.hpp"
#include "launcher/linux/supervise/front.hpp"
#include "launcher/linux/supervise/lazy_proxy.hpp"
#include "launcher/linux/supervise/made_paths.hpp"
#include "launcher/linux/supervise/process_tree.hpp"
#include "launcher/linux/supervise/published_ports.hpp"
#include "launcher/linux/supervise/session_space.hpp"
#include "launcher/linux/watch/caller.hpp"
#include "launcher/protocol/path_rules.hpp"
#include "launcher/system/linux/namespaces.hpp"

namespace cordon::launcher {
namespace {

/// From inside a mount backend every mount looks read-only, and no server of the host's can be seen.
bool would_fail_anyway(const protocol::Refusal& refusal) {
  if (refusal.rule == rules::network && refusal.operation == "connect" &&
      refusal.noise != protocol::Noise::no) {
    const std::optional<int> port = base::parse_number<int>(refusal.path.substr(refusal.path.rfind(':') + 1));
    return base::tcp_listeners_on(port.value_or(0)).empty();
  }
  if (refusal.rule == rules::sockets) return refusal.path.starts_with('/') && !base::is_socket(refusal.path);
  if (refusal.rule != rules::mode) return false;
  struct statvfs mount{};
  struct stat file{};
  const bool exists = lstat(refusal.path.c_str(), &file) == 0 && !S_ISLNK(file.st_mode);
  if (exists && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode) && refusal.operation == "write")
    return false;
  return statvfs((exists ? refusal.path : base::parent_of(refusal.path)).c_str(), &mount) == 0 &&
         (mount.f_flag & ST_RDONLY) != 0;
}

/// What lies behind a closed directory cannot be covered, and inside a root the command could open it again.
Result<> check_guards_are_reachable(const protocol::Plan& plan) {
  const base::PathSet roots(plan.files.write);
  for (const std::vector<std::string>* paths : {&plan.files.trusted, &plan.files.protect, &plan.files.hide}) {
    for (const std::string& path : *paths) {
      struct stat ignored{};
      if (roots.covers(path) && lstat(path.c_str(), &ignored) != 0 && errno == EACCES) {
        return fail(codes::sandbox_unavailable, base::concat("cannot guard ", base::quote(path),
                                                             ": a directory above it cannot be searched"));
      }
    }
  }
  return {};
}

/// A mount fails on a file that the host replaces at that moment, and bubblewrap never looks twice.
bool met_a_replaced_file(const Error& error, const protocol::Plan& plan) {
  const auto says = [&](std::string_view words) { return error.message.contains(words); };
  if (!says(base::describe_errno(ENOENT)) && !says(base::describe_errno(EINVAL)) && !says("mount table"))
    return false;
  const auto is_named = [&](const std::string& path) {
    return says(base::inert(path)) && base::is_regular_file(path);
  };
  return std::ranges::any_of(plan.files.write, is_named) ||
         std::ranges::any_of(plan.files.read_only(), is_named) ||
         std::ranges::any_of(plan.files.hide, is_named);
}

class Launch {
 public:
  Launch(protocol::Plan plan, const SignalState& signals, EarlyKeeper& early)
      : plan_(std::move(plan)), setup_{.signals = signals}, early_(early) {}

  Result<protocol::Ending> run() {
    Result<> done = check_passed_descriptors(plan_);
    if (done) done = prepare();
    if (done) done = try_backends();
    proxy_.report_counts();
    if (!done && done.error().code == codes::io_error) done.error().code = codes::sandbox_unavailable;
    if (!done) publish(protocol::Failed{done.error()});
    if (ran_unwatched_) made_.keep_all();
    reclaim_terminal();
    if (!done) return std::unexpected(done.error());
    if (ending_.wait_status != 0 && !to_announce_.empty())
      std::ignore = base::write_all(STDERR_FILENO, base::join(to_announce_, ""));
    return ending_;
  }

 private:
  void note_for_announcing(const protocol::Refusal& refusal) {
    constexpr std::size_t max_lines = 10;
    std::string line =
        base::concat(protocol::refusal_prefix, refusal.operation, " ", base::inert(refusal.path), "\n");
    if (refusal.noise != protocol::Noise::always && to_announce_.size() < max_lines)
      base::add_once(to_announce_, std::move(line));
  }

  void send_to_host(const protocol::Report& report) {
    // Once a report is lost, no verdict may follow.
    if (plan_.host.status_descriptor < 0 || has_lost_report_) return;
    unsent_ += protocol::encode(report);
    const auto* const stopped = std::get_if<protocol::Stopped>(&report);
    // A host that has stopped in the command's place wakes at any byte, and its shell would then miss `fg`.
    if (is_stopped_ && stopped == nullptr && !std::holds_alternative<protocol::Ending>(report) &&
        !std::holds_alternative<protocol::Failed>(report))
      return;
    is_stopped_ = stopped != nullptr && stopped->signal != 0;
    has_lost_report_ = !base::write_all(plan_.host.status_descriptor, std::exchange(unsent_, {}));
  }

  void publish(const protocol::Report& report) {
    if (const auto* claimed = std::get_if<protocol::Claimed>(&report)) return made_.keep(claimed->path);
    const auto* const refusal = std::get_if<protocol::Refusal>(&report);
    if (refusal != nullptr && would_fail_anyway(*refusal)) return;
    const auto* const ending = std::get_if<protocol::Ending>(&report);
    const bool is_left_running = ending != nullptr && ending->kept > 0;
    // Before the host hears of it, and checks whether the session still allows it.
    const int record = is_left_running ? space_.leave_running() : -1;
    if (ending != nullptr) ending_ = *ending;
    if (refusal != nullptr && plan_.watch.announce) note_for_announcing(*refusal);
    send_to_host(report);
    if (const auto* started = std::get_if<protocol::Started>(&report)) {
      ran_unwatched_ = !started->features.watch;
      space_.note_keeper(keeper_, plan_.lifetime.grace_ms);
      for (std::string& text : std::exchange(notes_, {})) publish(protocol::Note{std::move(text)});
    }
    if (ending != nullptr && !is_left_running && ending->exceeded != protocol::Limit::none)
      space_.keep_record();
    if (is_left_running) {
      detach_streams({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
      plan_.host.status_descriptor = record;
    }
  }

  Result<> prepare() {
    if (plan_.network.is_closed) early_.close_network();
    parent_ = CORDON_TRY(open_parent());
    if (plan_.files.hides_any()) {
      const std::string here = CORDON_TRY(base::current_directory());
      if (here != plan_.files.home.path &&
          !protocol::PathRules(plan_, protocol::Backend::landlock).may_read(here).allowed)
        return fail(codes::usage, "the working directory is hidden");
    }
    CORDON_TRY(check(prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper"));
    CORDON_TRY(check_guards_are_reachable(plan_));
    CORDON_TRY(made_.make(plan_));
    if (!plan_.undo.store.empty() && plan_.watch.is_on && can_watch()) open_undo_store();
    if ((plan_.watch.ask || plan_.watch.ask_about_protected) && !host_root_) open_host_root();
    inputs_.parent = parent_.get();
    CORDON_TRY(space_.enter(plan_));
    loopback_.adopt(plan_.network.loopback_descriptor, plan_);
    if (!plan_.watch.is_on || !can_watch()) CORDON_TRY(do_without_ports("the watch"));
    published_ = CORDON_TRY(open_published_ports(plan_, space_.file(), notes_));
    cgroup_.make(plan_);
    setup_.space = space_.file();
    setup_.cgroup = cgroup_.directory();
    for (const Descriptor& socket : published_) setup_.published.push_back(socket.get());
    setup_.processors = inputs_.processors = Processors::narrow_to_current();
    overlays_.join(plan_);
    if (!plan_.files.caches.paths.empty() && !host_root_) open_host_root();
    if (!plan_.lifetime.keep_running) return {};
    CORDON_TRY(pass_through(0));
    return pass_through(1);
  }

  Result<> settle_network(const protocol::BackendFeatures& features) {
    const bool is_brokered = protocol::brokers_tcp(plan_, features);
    if (!is_brokered && !protocol::uses_mounts(features.backend))
      return do_without_ports("a network namespace, or Linux 6.7");
    // Here the command makes its own sockets, and the watch has to take hold of them.
    if (!is_brokered && plan_.network.forwards_ports() && !can_copy_descriptors())
      CORDON_TRY(do_without_ports("the right to call pidfd_getfd"));
    if (is_brokered) setup_.loopback = space_.file() >= 0 ? space_.file() : loopback_.file();
    if (plan_.network.proxy.empty()) return {};
    // It runs beside the command.
    setup_.processors.restore();
    CORDON_TRY(start_proxy(is_brokered || plan_.network.forwards_ports() || may_share()));
    std::ignore = Processors::narrow_to_current();
    // The command's servers are on the host's loopback already.
    if (is_brokered) close_published_ports();
    return {};
  }

  void close_published_ports() {
    published_.clear();
    setup_.published.clear();
  }

  Result<> do_without_ports(std::string_view lacked) {
    if (!plan_.network.forwards_ports()) return {};
    const std::string why = base::concat("a port cannot be forwarded without ", lacked);
    if (plan_.network.needs_ports()) return fail(codes::sandbox_unavailable, why);
    notes_.push_back("a kept grant is not in force: " + why);
    plan_.network.published_ports = plan_.network.local_ports = {};
    close_published_ports();
    return {};
  }

  /// Without the watch, nothing would keep one call from another's proxy or keeper.
  [[nodiscard]] bool may_share() const {
    return space_.file() >= 0 && plan_.watch.is_on && can_watch() &&
           (plan_.network.proxy.empty() || can_copy_descriptors());
  }

  void share_namespaces(protocol::Backend backend) {
    // Only Landlock keeps a command from using a wider one's mounts through /proc.
    const bool shares_processes = backend == protocol::Backend::namespaces && may_share() &&
                                  landlock_version() >= protocol::landlock_abi::reparenting;
    const bool shares_network =
        protocol::uses_mounts(backend) && plan_.network.is_closed && (may_share() || loopback_.file() >= 0);
    SessionSpace& shared = may_share() ? space_ : loopback_;
    const int server = plan_.session.has_server || !may_share() ? parent_.get() : -1;
    setup_.holder = shares_processes || shares_network ? shared.find_holder(plan_, server) : -1;
    setup_.sharing.processes = shares_processes && setup_.holder >= 0;
    setup_.sharing.network = shares_network && setup_.holder >= 0;
  }

  /// Without it the command still runs, and its step says why nothing was saved.
  void open_undo_store() {
    const auto open_it = [&] { return pin(AT_FDCWD, plan_.undo.store.c_str(), O_DIRECTORY); };
    undo_store_ = open_it();
    if (!undo_store_ && base::make_directories(plan_.undo.store, 0700)) undo_store_ = open_it();
    setup_.undo.store = undo_store_.get();
    open_host_root();
  }

  void open_host_root() {
    host_root_ = journal::open_root();
    setup_.undo.root = host_root_.get();
  }

  /// Starts it again if a later backend needs it the other way.
  Result<> start_proxy(bool hands_over_connections) {
    const bool was_so = std::exchange(setup_.sharing.hands_over_connections, hands_over_connections) ==
                        hands_over_connections;
    if (was_so && inputs_.proxy != nullptr) return {};
    CORDON_TRY(proxy_.start(plan_, hands_over_connections));
    setup_.proxy_channel = proxy_.proxy_channel();
    inputs_.proxy = &proxy_;
    return {};
  }

  /// What is left running would die of SIGPIPE once the caller had stopped reading.
  Result<> pass_through(int stream) {
    const base::Pipe& pipe = captures_.at(stream) = CORDON_TRY(base::make_pipe());
    (stream == 0 ? setup_.output : setup_.errors) = pipe.write.get();
    const auto write = [stream](std::string_view bytes) { std::ignore = base::write_all(stream + 1, bytes); };
    inputs_.captured.push_back({pipe.read.get(), write});
    return {};
  }

  Result<> prepare_for(protocol::Backend backend) {
    if (backend != protocol::Backend::namespaces) early_.dismiss();
    if (backend != protocol::Backend::landlock) CORDON_TRY(make_trusted_directories(plan_));
    setup_.features = CORDON_TRY(examine_backend(plan_, backend));
    CORDON_TRY(settle_network(setup_.features));
    share_namespaces(backend);
    setup_.overlays = overlays_.links();
    return {};
  }

  Attempt attempt(protocol::Backend backend) {
    if (Result<> ready = prepare_for(backend); !ready) return {.failure = ready.error()};
    // A shell that execs cordon leaves it the shell's own children.
    std::optional<std::vector<pid_t>> other_children;
    if (backend != protocol::Backend::namespaces)
      other_children = has_children() ? children_of(getpid()) : std::vector<pid_t>{};
    const protocol::Plan plan = overlays_.settle(plan_, backend);
    inputs_.may_leave_keeper = plan.host.stands_in && backend == protocol::Backend::namespaces &&
                               setup_.overlays.branches.empty() && !plan.undo.dry_run &&
                               !plan.files.private_temp && plan.files.create.empty() &&
                               plan.network.proxy.empty() && !plan.processes.has_limits();
    Result<Keeper> keeper = start_keeper(plan, setup_, early_);
    if (!keeper) return {.failure = keeper.error()};
    keeper_ = keeper->process;
    return follow_keeper(plan, *std::move(keeper), inputs_, other_children);
  }

  Attempt attempt_until_settled(protocol::Backend backend) {
    constexpr int max_tries = 100;
    for (int tries = 1;; ++tries) {
      Attempt result = attempt(backend);
      if (result.failure && !result.may_have_run && result.failure->message.contains(home_not_filled) &&
          !std::exchange(setup_.bubblewrap_fills_home, true))
        continue;
      if (!result.failure || result.may_have_run || tries >= max_tries ||
          !met_a_replaced_file(*result.failure, plan_))
        return result;
    }
  }

  Result<> try_backends() {
    protocol::ChainFailure failure;
    for (const protocol::Backend backend : plan_.backends) {
      const Attempt result = attempt_until_settled(backend);
      if (!result.failure) return {};
      if (result.may_have_run) return std::unexpected(*result.failure);
      ran_unwatched_ = false;
      if (!failure.add(backend, *result.failure)) break;
    }
    return std::unexpected(failure.error());
  }

  protocol::Plan plan_;
  protocol::Ending ending_;
  std::vector<std::string> to_announce_;
  bool ran_unwatched_ = false;
  bool has_lost_report_ = false;
  bool is_stopped_ = false;
  std::string unsent_;
  KeeperLinks setup_;
  EarlyKeeper& early_;
  FrontInputs inputs_{.on_report = std::bind_front(&Launch::publish, this),
                      .would_fail_anyway = would_fail_anyway,
                      .idle_deadline = [this] { return space_.idle_deadline(plan_.lifetime.idle_ms); },
                      .refresh_overlays = [this] { overlays_.refresh(); }};
  Descriptor parent_;
  Descriptor undo_store_;
  Descriptor host_root_;
  std::array<base::Pipe, 2> captures_;
  pid_t keeper_ = -1;
  /// For when the command starts.
  std::vector<std::string> notes_;
  // Before all that is tidied up, so that whoever stops this call waits for that too.
  SessionSpace space_;
  SessionSpace loopback_;
  Cgroup cgroup_;
  std::vector<Descriptor> published_;
  MadePaths made_{plan_.host.ledger};
  // After `made_`, so that a layer in the temp directory is unmounted before that is removed.
  Overlays overlays_;
  LazyProxy proxy_{inputs_.on_report};
};

int refuse(const Error& error) {
  std::ignore = base::write_all(STDERR_FILENO, base::concat(protocol::failure_prefix, error.message, "\n"));
  return protocol::exit_refused;
}

}  // namespace

int carry_out(protocol::Plan plan, EarlyKeeper& early) {
  fill_standard_descriptors();
  // Before any of our own descriptors exist: those would make a wrong number look right.
  for (const int descriptor : {plan.host.status_descriptor, plan.host.instruction_descriptor,
                               plan.network.credentials_descriptor, plan.network.loopback_descriptor}) {
    if (descriptor >= 0 && (descriptor < 3 || fcntl(descriptor, F_SETFD, FD_CLOEXEC) != 0))
      return refuse({std::string(codes::usage), "a descriptor named in the plan is not open"});
  }
  SignalState signals = SignalState::take_over();
  if (plan.host.stands_in) signals.blocked = plan.host.blocked_signals;
  const protocol::Host host = plan.host;
  const Result<protocol::Ending> ending = Launch(std::move(plan), signals, early).run();
  // That host acts on the reports, and on every signal that is still queued here.
  if (host.stands_in) return 0;
  signals.restore();
  if (ending) return pass_on(*ending);
  return host.status_descriptor >= 0 ? protocol::exit_refused : refuse(ending.error());
}

int launcher_main(std::span<const std::string> arguments) {
  if (arguments.size() == 2 && arguments[0] == inside_flag)
    return refuse(keep_inside_bubblewrap(arguments[1]).error());
  EarlyKeeper early;
  if (!arguments.empty() && arguments[0] == early_flag) {
    arguments = arguments.subspan(1);
    early.start();
  }
  Result<protocol::Plan> plan = receive_plan(arguments);
  return plan ? carry_out(*std::move(plan), early) : refuse(plan.error());
}

}  // namespace cordon::launcher

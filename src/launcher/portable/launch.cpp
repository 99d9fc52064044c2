#include "launcher/portable/run.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tuple>

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/portable/seatbelt_program.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "launcher/portable/front.hpp"
#include "launcher/portable/process_tree.hpp"
#include "launcher/portable/seatbelt.hpp"
#include "launcher/portable/start_handshake.hpp"
#include "launcher/portable/watchdog.hpp"
#include "launcher/posix/supervision.hpp"

namespace cordon::launcher {
namespace {

using protocol::Backend;

/// Before any of our own descriptors exist: one could take a closed stream's place, or a wrong number's.
Result<> settle_descriptors(const protocol::Plan& plan) {
  for (base::Descriptor spare(open("/dev/null", O_RDWR)); spare && spare.get() <= STDERR_FILENO;) {
    spare = base::Descriptor(dup(spare.release()));
  }
  for (const int named : {plan.host.status_descriptor, plan.host.instruction_descriptor}) {
    if (named < 0 || (named > STDERR_FILENO && fcntl(named, F_SETFD, FD_CLOEXEC) == 0)) continue;
    return fail(codes::usage, "a descriptor named in the flags is not open");
  }
  return {};
}

/// A rule about a path that leads elsewhere would match nothing.
Result<> check_paths_are_resolved(const protocol::Plan& plan) {
  for (const std::vector<std::string>* paths : {&plan.files.write, &plan.files.trusted, &plan.files.hide}) {
    for (const std::string& path : *paths) {
      const std::string resolved = CORDON_TRY(base::resolve_path(path)).path;
      if (resolved == path) continue;
      return fail(codes::sandbox_unavailable,
                  base::concat(base::quote(path), " now leads to ", base::quote(resolved)));
    }
  }
  return {};
}

class Launch {
 public:
  Launch(protocol::Plan plan, const Hooks& hooks, base::Pipe signal_queue)
      : plan_(std::move(plan)), hooks_(hooks), signals_(std::move(signal_queue)) {}
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch() {
    for (const std::string& directory : temporary_) std::ignore = base::remove_tree(directory);
  }

  Result<protocol::Ending> run() {
    const Result<> ready = prepare();
    Result<protocol::Ending> ending = ready ? start_and_follow() : std::unexpected(ready.error());
    if (!ending && ending.error().code != codes::usage) {
      protocol::ChainFailure failure;
      failure.add(backend_, ending.error());
      ending = std::unexpected(failure.error());
    }
    publish(ending ? protocol::Report(*ending) : protocol::Failed{ending.error()});
    return ending;
  }

 private:
  void publish(const protocol::Report& report) const {
    if (hooks_.on_report) hooks_.on_report(report);
    if (plan_.host.status_descriptor >= 0)
      std::ignore = base::write_all(plan_.host.status_descriptor, protocol::encode(report));
  }

  Result<> prepare() {
    const bool has_seatbelt = backend_ == Backend::seatbelt && !base::seatbelt_program().empty();
    if (!has_seatbelt && backend_ != Backend::none && backend_ != Backend::custom)
      return fail(codes::sandbox_unavailable, "it is for another operating system");
    if (!plan_.files.hide.empty() &&
        base::is_within_any(CORDON_TRY(base::current_directory()), plan_.files.hide))
      return fail(codes::usage, "the working directory is hidden");
    assessment_ = protocol::assess(plan_, {backend_});
    CORDON_TRY(protocol::check_promises(plan_, {backend_}, assessment_));
    CORDON_TRY(check_paths_are_resolved(plan_));
    CORDON_TRY(make_directories());
    if (!has_seatbelt) return {};
    if (plan_.host.launcher.empty()) plan_.host.launcher = CORDON_TRY(base::own_executable());
    canary_ = temporary_.emplace_back(CORDON_TRY(make_canary_directory(plan_)));
    return {};
  }

  Result<> make_directories() {
    for (const std::string& path : plan_.files.create) {
      if (const Result<> made = base::make_directories(path, 0777); !made)
        return fail(codes::usage, made.error().message);
    }
    // An absent name could be made under another spelling.
    for (const std::string& path : plan_.files.trusted) CORDON_TRY(base::make_directories(path, 0700));
    if (!plan_.files.private_temp) {
      make_room_for_sockets();
      return {};
    }

    std::string area = base::variable("TMPDIR").value_or("");
    if (!base::is_absolute(area) || !base::can_enter_directory(area))
      area = base::host_temp_directories().back();
    const std::string prefix = base::child_of(CORDON_TRY(base::resolve_path(area)).path, "cordon-");
    const std::string temp = temporary_.emplace_back(CORDON_TRY(base::make_unique_directory(prefix)));
    if (!base::is_within_any(temp, plan_.files.write)) plan_.files.write.push_back(temp);
    plan_.network.allow_sockets.push_back(temp);
    plan_.environment.changes.push_back("TMPDIR=" + temp);
    return {};
  }

  /// Seatbelt cannot tell whose a socket is, and the host's lie in TMPDIR too. So commands get a directory
  /// there that only they use.
  void make_room_for_sockets() {
    const auto sets_it = [](const std::string& change) { return change.starts_with("TMPDIR="); };
    const Result<base::ResolvedPath> area = base::resolve_path(base::variable("TMPDIR").value_or(""));
    if (backend_ != Backend::seatbelt || !plan_.network.guard_sockets || !area ||
        area->kind != base::FileKind::directory || !base::is_within_any(area->path, plan_.files.write) ||
        base::is_within_any(area->path, plan_.network.allow_sockets) ||
        std::ranges::any_of(plan_.environment.changes, sets_it))
      return;
    const std::string own = base::child_of(area->path, "cordon");
    if (!base::make_directories(own, 0700) || !base::is_directory(own) || !base::can_create_in(own)) return;
    plan_.network.allow_sockets.push_back(own);
    plan_.environment.changes.push_back("TMPDIR=" + own);
  }

  Result<> capture(int stream, const std::function<void(std::string_view)>& consume) {
    if (!consume) return {};
    const base::Pipe& pipe = captures_.at(stream - 1) = CORDON_TRY(base::make_pipe());
    captured_.push_back({pipe.read.get(), consume});
    return {};
  }

  [[noreturn]] void become_command(int channel) const {
    setpgid(0, 0);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
      const base::Descriptor& captured = captures_.at(stream - 1).write;
      if (captured && dup2(captured.get(), stream) < 0) _exit(protocol::exit_refused);
    }
    apply_environment(protocol::changes_of(plan_.environment));
    signals_.restore();
    if (backend_ == Backend::seatbelt) enter_seatbelt(plan_, canary_, channel);
    exec_when_told(channel, plan_.argv, backend_ == Backend::custom);
  }

  Result<> check_and_start(pid_t command, int channel, Terminal& terminal) {
    CORDON_TRY(watchdog_.start(command, temporary_, plan_.lifetime.timeout_ms));
    CORDON_TRY(wait_until_ready(channel, plan_.lifetime.setup_timeout_ms));
    if (backend_ == Backend::seatbelt) CORDON_TRY(check_canary_was_refused(canary_));
    if (parent_ != 0 && getppid() != parent_) return fail(codes::sandbox_unavailable, "the caller has gone");
    // A hook may write to the terminal.
    publish(protocol::Started{{backend_}, assessment_});
    if (terminal.is_ours_alone()) terminal.lend();
    return tell_to_start(channel);
  }

  Result<protocol::Ending> start_and_follow() {
    CORDON_TRY(capture(STDOUT_FILENO, hooks_.on_output));
    CORDON_TRY(capture(STDERR_FILENO, hooks_.on_error));
    std::array<int, 2> ends{};
    CORDON_TRY(base::check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "make a channel"));
    for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
    base::Descriptor ours(ends[0]);
    base::Descriptor theirs(ends[1]);
    const pid_t command = fork_quietly();
    CORDON_TRY(base::check(command, "start a process"));
    if (command == 0) {
      ours.reset();
      become_command(theirs.get());
    }
    // Whichever of us comes first.
    setpgid(command, command);
    theirs.reset();

    Terminal terminal(command);
    if (Result<> started = check_and_start(command, ours.get(), terminal); !started) {
      ProcessTree(command).send(SIGKILL);
      waitpid(command, nullptr, 0);
      return std::unexpected(started.error());
    }
    return supervise_command(plan_, command, {signals_, terminal, captured_, parent_});
  }

  protocol::Plan plan_;
  const Hooks& hooks_;
  Backend backend_ = plan_.backends.at(0);
  pid_t parent_ = hooks_.die_with_parent ? getppid() : 0;
  SignalCatcher signals_;
  protocol::Assessment assessment_;
  std::array<base::Pipe, 2> captures_;
  std::vector<CapturedStream> captured_;
  std::string canary_;
  std::vector<std::string> temporary_;
  Watchdog watchdog_;
};

}  // namespace

Result<protocol::Ending> run(protocol::Plan plan, const Hooks& hooks) {
  CORDON_TRY(settle_descriptors(plan));
  base::Pipe signal_queue = CORDON_TRY(base::make_pipe());
  return Launch(std::move(plan), hooks, std::move(signal_queue)).run();
}

}  // namespace cordon::launcher

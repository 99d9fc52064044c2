#include "launcher/linux/supervise/front.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <map>
#include <set>

#include "base/linux/descriptor_passing.hpp"
#include "base/text.hpp"
#include "launcher/linux/confine/mending.hpp"
#include "launcher/linux/supervise/keeper.hpp"
#include "launcher/linux/supervise/process_tree.hpp"
#include "launcher/linux/watch/executor.hpp"
#include "launcher/posix/deadline.hpp"

namespace cordon::launcher {
namespace {

/// Before Landlock could scope signals, a command can stop its keeper. This much later, the front steps in.
constexpr std::int64_t backstop_ms = 2000;
constexpr std::int64_t bubblewrap_look_ms = 50;

bool is_readable(int descriptor) {
  pollfd source{descriptor, POLLIN, 0};
  return poll(&source, 1, 0) > 0;
}

bool has_exited(pid_t child) {
  siginfo_t change{};
  return waitid(P_PID, child, &change, WEXITED | WNOHANG | WNOWAIT) == 0 && change.si_pid != 0;
}

class Front {
 public:
  Front(const protocol::Plan& plan, Keeper keeper, FrontInputs& inputs)
      : plan_(plan), keeper_(std::move(keeper)), inputs_(inputs) {
    if (inputs.proxy != nullptr)
      captured_.push_back({inputs.proxy->reports(), std::bind_front(&Front::hear_proxy, this)});
  }

  Attempt run(const std::optional<std::vector<pid_t>>& other_children) {
    if (inputs_.is_cancelled) instruct(protocol::Cancel{});
    const bool is_overdue = wait_for_news() == News::overdue;
    // From here on the keeper cannot announce a start, so it will not make one.
    shutdown(keeper_.channel.get(), SHUT_RD);
    while (read_channel()) {
    }
    if (phase_ == Phase::keeper_stuck || !is_over()) kill(keeper_.process, SIGKILL);
    // A keeper that reports an ending has ended the command's processes.
    int keeper_status = 0;
    if (phase_ != Phase::keeper_stuck && !can_leave_keeper()) {
      waitpid(keeper_.process, &keeper_status, 0);
      if (other_children) kill_descendants(*other_children);
    }
    drain_captured(INT_MAX);
    if (!is_over()) explain_silence(is_overdue, keeper_status);
    // What came after the command's end is not ours to die of.
    while (attempt_.may_have_run && signals_.next()) {
    }
    return attempt_;
  }

 private:
  /// Each has its own meaning for `deadline_`.
  enum class Phase {
    /// Until the setup has taken too long.
    starting,
    /// Until the keeper should long have enforced the timeout.
    running,
    /// That time stands still while a person is asked.
    asking,
    /// Until the session may have become idle.
    left_running,
    /// Until the keeper should long have ended the command.
    cancelling,
    // The keeper has had its last word.
    ended,
    /// By itself, before the launch had settled, and leaving nothing behind.
    ended_at_once,
    keeper_stuck,
  };
  enum class News { none_to_come, overdue };

  [[nodiscard]] bool is_over() const { return phase_ >= Phase::ended; }

  [[nodiscard]] Deadline after_grace(std::int64_t milliseconds) const {
    return Deadline::in(milliseconds + plan_.lifetime.grace_ms + backstop_ms);
  }

  /// Never waits, since the keeper may be stopped. Messages this short are sent whole or not at all.
  void instruct(const protocol::Instruction& instruction) const {
    const std::string bytes = protocol::encode(instruction);
    send(keeper_.channel.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  }

  void enter(Phase phase, Deadline deadline = {}) {
    phase_ = phase;
    deadline_ = deadline;
  }

  /// After a very short command, taking the namespaces apart is a tenth of the run, and init can wait for
  /// that. A longer one is waited for, so that its processor time counts as this process's.
  [[nodiscard]] bool can_leave_keeper() const {
    return inputs_.may_leave_keeper && phase_ == Phase::ended_at_once && init_is_the_hosts();
  }

  News wait_for_news() {
    enum : std::size_t { channel, signals, parent, host, first_captured };
    std::vector<pollfd> sources{{keeper_.channel.get(), POLLIN, 0},
                                {-1, POLLIN, 0},
                                {inputs_.parent, POLLIN, 0},
                                {plan_.host.instruction_descriptor, POLLIN, 0}};
    for (const CapturedStream& stream : captured_) sources.push_back({stream.descriptor, POLLIN, 0});

    while (!is_over()) {
      // Signals stay queued until there is a command, in case another backend has to start it.
      if (phase_ != Phase::starting) sources[signals].fd = signals_.descriptor();
      // bubblewrap can fail and leave its child waiting for it, with the channel open.
      const bool awaits_bubblewrap = keeper_.bubblewrap_errors && phase_ == Phase::starting;
      if (awaits_bubblewrap && has_exited(keeper_.process)) break;
      const Deadline next_look = awaits_bubblewrap ? Deadline::in(bubblewrap_look_ms) : Deadline();
      if (poll(sources.data(), sources.size(),
               std::min({deadline_, settling_, next_look}).milliseconds_left()) < 0) {
        if (errno == EINTR) continue;
        break;
      }
      // Only the keeper's own news puts it off, since a command can always have more output.
      if (deadline_.has_passed() && sources[channel].revents == 0) {
        if (phase_ != Phase::left_running) return News::overdue;
        deadline_ = inputs_.idle_deadline();
        if (deadline_.has_passed()) cancel();
      }
      if (settling_.has_passed()) {
        settling_ = {};
        inputs_.processors.restore();
        release_launch_code();
      }
      if (sources[parent].revents != 0) {
        attempt_.may_have_run = true;
        if (plan_.session.record.empty()) break;
        // A server gets the time to shut down.
        sources[parent].fd = -1;
        cancel();
      }
      if (sources[signals].revents != 0) forward_signals();
      if (sources[host].revents != 0 && !read_host()) sources[host].fd = -1;
      for (std::size_t i = first_captured; i < sources.size(); ++i) {
        if (sources[i].revents != 0 && !read_captured(captured_[i - first_captured])) sources[i].fd = -1;
      }
      if (sources[channel].revents != 0 && !read_channel()) break;
      if (phase_ == Phase::left_running && !(plan_.lifetime.needs_mending && keeper_.view_channel))
        sources[host].fd = -1;
      if (phase_ == Phase::left_running && !plan_.session.has_server) sources[parent].fd = -1;
      follow_questions();
      if (stop_signal_ != 0) stop_like_command(std::exchange(stop_signal_, 0), keeper_.channel.get());
    }
    return News::none_to_come;
  }

  void follow_questions() {
    const bool is_asking = std::ranges::any_of(open_questions_, [](const auto& open) { return open.second; });
    if (phase_ != (is_asking ? Phase::running : Phase::asking)) return;
    phase_ = is_asking ? Phase::asking : Phase::running;
    deadline_.set_paused(is_asking);
    instruct(protocol::Pause{is_asking});
  }

  bool read_host() {
    const bool is_open = from_host_.read_from(plan_.host.instruction_descriptor);
    while (const std::optional<protocol::Instruction> instruction = from_host_.next()) {
      if (const auto* change = std::get_if<protocol::Mend>(&*instruction)) mend(*change);
      if (phase_ == Phase::left_running) continue;
      if (std::holds_alternative<protocol::Cancel>(*instruction)) cancel();
      if (const auto* signal = std::get_if<protocol::Signal>(&*instruction)) pass_signal(signal->number);
      if (const auto* answer = std::get_if<protocol::Answer>(&*instruction)) deliver(*answer);
    }
    if (!is_open) cancel();
    return is_open;
  }

  void deliver(const protocol::Answer& answer) {
    const auto question = open_questions_.extract(answer.id);
    if (!question) return;
    if (beginnings_.erase(answer.id) > 0) inputs_.refresh_overlays();
    // Before the grant can be used.
    for (const std::string& path : answer.show) mend({protocol::Mend::Kind::show, path});
    if (question.mapped() && answer.allowed && !std::exchange(has_granted_, true))
      instruct(protocol::Widened{});
    answer.id == LazyProxy::question_id ? inputs_.proxy->answer(answer.allowed) : instruct(answer);
  }

  void hear_proxy(std::string_view bytes) {
    for (const protocol::Question& question : inputs_.proxy->hear(bytes)) handle(question);
  }

  void mend(const protocol::Mend& change) {
    if (!view_ && keeper_.view_channel) view_ = base::receive_descriptors(keeper_.view_channel.get());
    const bool has_view = view_ && !view_->descriptors.empty();
    const int error =
        has_view ? mend_view(view_->descriptors[0].get(), plan_.files.home.path, change) : EBADF;
    if (error == 0 || change.kind != protocol::Mend::Kind::hide) return;
    // The way has changed since the host looked. Its stand-in reads where the host did, and hears only this.
    if (error == ENOENT || error == ELOOP) {
      const protocol::Missed missed{change.path};
      if (has_host_) return inputs_.on_report(missed);
      if (base::write_all(plan_.host.status_descriptor, protocol::encode(missed))) return;
    }
    inputs_.on_report(
        protocol::Note{base::concat("the command was ended, since ", base::quote(change.path),
                                    " could not be hidden again: ", base::describe_errno(error))});
    cancel();
  }

  void cancel() {
    if (std::exchange(inputs_.is_cancelled, true)) return;
    instruct(protocol::Cancel{});
    if (attempt_.may_have_run) enter(Phase::cancelling, after_grace(0));
  }

  void forward_signals() {
    while (const std::optional<signalfd_siginfo> signal = signals_.next()) {
      // A host that stands in gets a signal to the group too, and passes it on.
      const auto number = static_cast<int>(signal->ssi_signo);
      if (is_for_the_command(*signal) && (!plan_.host.stands_in || asks_to_end(number))) pass_signal(number);
    }
  }

  [[nodiscard]] bool asks_to_end(int signal) const {
    return signal == SIGTERM && !plan_.session.record.empty();
  }

  void pass_signal(int number) {
    if (asks_to_end(number)) return cancel();
    instruct(protocol::Signal{number});
  }

  static bool read_captured(const CapturedStream& stream) {
    std::string bytes;
    if (!base::read_some(stream.descriptor, bytes)) return false;
    stream.consume(bytes);
    return true;
  }

  void drain_captured(int max_reads) const {
    for (const CapturedStream& stream : captured_) {
      for (int reads = 0; reads < max_reads && is_readable(stream.descriptor) && read_captured(stream);)
        ++reads;
    }
  }

  bool read_channel() {
    if (!from_keeper_.read_from(keeper_.channel.get())) return false;
    while (const std::optional<protocol::Report> report = from_keeper_.next())
      std::visit([this](const auto& each) { handle(each); }, *report);
    return true;
  }

  void handle(const protocol::Started& started) {
    attempt_.may_have_run = true;
    enter(Phase::running,
          plan_.lifetime.timeout_ms > 0 ? after_grace(plan_.lifetime.timeout_ms) : Deadline());
    if (inputs_.is_cancelled) enter(Phase::cancelling, after_grace(0));
    inputs_.on_report(started);
  }

  /// The keeper fails only before exec.
  void handle(const protocol::Failed& failed) {
    attempt_ = {.may_have_run = false, .failure = failed.error};
    enter(Phase::ended);
  }

  void handle(const protocol::Stopped& stopped) {
    if (plan_.host.stands_in) return inputs_.on_report(stopped);
    stop_signal_ = stopped.signal;
  }

  void handle(const protocol::Question& question) {
    open_questions_[question.id] = question.wants_grant || question.start;
    if (question.begins_command) beginnings_.insert(question.id);
    if (!has_host_ || (question.wants_grant && inputs_.would_fail_anyway(question.refusal)))
      return deliver({.id = question.id, .allowed = false});
    inputs_.on_report(question);
  }

  void handle(const protocol::DelegatedCall& call) const {
    instruct(protocol::Answer{.id = call.id, .allowed = true, .error = execute_for_keeper(call)});
  }

  void leave_running(const protocol::Ending& ending) {
    if (has_granted_ || inputs_.is_cancelled) {
      refused_to_keep_ = ending;
      return cancel();
    }
    // One that never stops writing must not hold up the result.
    constexpr int max_reads = 64;
    drain_captured(max_reads);
    inputs_.on_report(ending);
    has_host_ = false;
    while (!open_questions_.empty()) deliver({.id = open_questions_.begin()->first, .allowed = false});
    enter(Phase::left_running, inputs_.idle_deadline());
    settling_ = Deadline::in(settling_ms);
  }

  void handle(protocol::Ending ending) {
    if (ending.kept > 0) return leave_running(ending);
    if (refused_to_keep_) {
      ending.leftovers = refused_to_keep_->kept;
      ending.cancelled = false;
      ending.held_grant = has_granted_;
    }
    const bool is_at_once = phase_ == Phase::running && settling_ < Deadline() && ending.leftovers == 0 &&
                            !ending.timed_out && !ending.cancelled;
    enter(ending.keeper_is_stuck ? Phase::keeper_stuck : is_at_once ? Phase::ended_at_once : Phase::ended);
    stop_signal_ = 0;
    inputs_.on_report(ending);
  }

  void handle(const protocol::Report& other) const { inputs_.on_report(other); }

  void explain_silence(bool is_overdue, int keeper_status) {
    if (attempt_.may_have_run && is_overdue) {
      // Otherwise the host would take the lack of a step for a command that changed nothing.
      inputs_.on_report(
          protocol::Saved{.gap = "the sandbox's keeper was ended before it had finished the step"});
      inputs_.on_report(protocol::Ending{
          .wait_status = SIGKILL, .timed_out = !inputs_.is_cancelled, .cancelled = inputs_.is_cancelled});
      return;
    }
    std::string why;
    if (attempt_.may_have_run) {
      why = "the sandbox's keeper was killed or failed, so the command was ended; it may have run in part";
    } else if (is_overdue) {
      why = base::concat("it was not ready after ", std::to_string(plan_.lifetime.setup_timeout_ms), " ms");
    } else if (WIFEXITED(keeper_status) && WEXITSTATUS(keeper_status) == keeper_out_of_memory) {
      why = base::describe_errno(ENOMEM);
    } else if (keeper_.bubblewrap_errors && is_readable(keeper_.bubblewrap_errors.get()) &&
               base::read_some(keeper_.bubblewrap_errors.get(), why)) {
      why = base::inert(why.substr(0, why.find('\n')));
    } else {
      why = "it ended without a word";
    }
    attempt_.failure = Error{std::string(codes::sandbox_unavailable), why};
  }

  const protocol::Plan& plan_;
  Keeper keeper_;
  FrontInputs& inputs_;
  std::vector<CapturedStream> captured_ = inputs_.captured;
  /// Without one, the answer to every question is no.
  bool has_host_ = plan_.host.status_descriptor >= 0 && plan_.host.instruction_descriptor >= 0;
  /// By id, each with whether it may wait for a person.
  std::map<std::uint64_t, bool> open_questions_;
  std::set<std::uint64_t> beginnings_;
  bool has_granted_ = false;
  SignalQueue signals_;
  Phase phase_ = Phase::starting;
  Deadline deadline_ = Deadline::in(plan_.lifetime.setup_timeout_ms);
  /// When to give back what only the launch needed.
  Deadline settling_ = Deadline::in(settling_ms);
  protocol::MessageReader<protocol::Report> from_keeper_;
  protocol::MessageReader<protocol::Instruction> from_host_;
  std::optional<protocol::Ending> refused_to_keep_;
  std::optional<base::PassedDescriptors> view_;
  int stop_signal_ = 0;
  Attempt attempt_;
};

}  // namespace

Attempt follow_keeper(const protocol::Plan& plan, Keeper keeper, FrontInputs& inputs,
                      const std::optional<std::vector<pid_t>>& other_children) {
  return Front(plan, std::move(keeper), inputs).run(other_children);
}

}  // namespace cordon::launcher

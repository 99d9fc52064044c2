#include "execution/sandbox/posix/started_launcher.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <system_error>
#include <thread>

#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/classify.hpp"

namespace cordon::sandbox {
namespace {

Result<base::Pipe> pipe_if(bool is_wanted) {
  return is_wanted ? base::make_pipe() : base::Pipe{};
}

}  // namespace

bool tidies_up(const protocol::Plan& plan) {
  return plan.files.private_temp || !plan.files.create.empty() || !plan.network.proxy.empty() ||
         !plan.session.temp.empty();
}

void reap_in_background(base::Process process) {
  const auto shared = std::make_shared<base::Process>(std::move(process));
  try {
    std::thread([shared] { shared->wait(); }).detach();
  } catch (const std::system_error&) {
    shared->wait();
  }
}

Result<std::shared_ptr<StartedLauncher>> StartedLauncher::spawn(base::SpawnRequest request,
                                                                const Wiring& wiring) {
  constexpr int usual_request_number = 5;
  base::Pipe output = CORDON_TRY(pipe_if(wiring.captures_output));
  base::Pipe errors = CORDON_TRY(pipe_if(wiring.captures_errors));
  base::Pipe reports = CORDON_TRY(base::make_pipe());
  base::Pipe instructions = CORDON_TRY(base::make_pipe());
  base::Pipe request_pipe = CORDON_TRY(pipe_if(wiring.takes_request));
  request.descriptors.resize(1, -1);
  request.descriptors.insert(request.descriptors.end(), {output.write.get(), errors.write.get(),
                                                         reports.write.get(), instructions.read.get()});
  request.descriptors.insert(request.descriptors.end(),
                             {request_pipe.read.get(), wiring.credentials, wiring.loopback});
  while (request.descriptors.back() < 0) request.descriptors.pop_back();
  if (wiring.takes_request) {
    request.argv.insert(request.argv.end(), {std::to_string(request.is_foreground ? request_pipe.read.get()
                                                                                  : usual_request_number),
                                             std::string(protocol::standby_flag)});
  }
  const Numbers numbers = request.is_foreground ? Numbers{reports.write.get(), instructions.read.get(),
                                                          wiring.credentials, wiring.loopback}
                                                : Numbers{};

  std::expected<base::Process, int> process = base::Process::spawn(request);
  if (!process)
    return std::unexpected(classify_spawn_failure(request.argv[0], request.directory, process.error()));
  return std::make_shared<StartedLauncher>(
      StartedLauncher{std::move(output.read), std::move(errors.read), std::move(reports.read),
                      std::move(instructions), std::move(request_pipe), numbers, *std::move(process)});
}

void StartedLauncher::Numbers::add_to(protocol::Plan& plan) const {
  plan.host.status_descriptor = reports;
  plan.host.instruction_descriptor = instructions;
  if (plan.network.credentials_descriptor >= 0) plan.network.credentials_descriptor = credentials;
  if (plan.network.loopback_descriptor >= 0) plan.network.loopback_descriptor = loopback;
}

bool StartedLauncher::send_request(const protocol::Plan& plan, const std::string& directory) const {
  const std::string request = protocol::encode(protocol::RunRequest{directory, protocol::seal(plan)});
  const int pipe = request_pipe.write.get();
  if (fcntl(pipe, F_SETFL, O_NONBLOCK) != 0) return false;
  for (std::string_view rest = request;;) {
    const ssize_t count = write(pipe, rest.data(), rest.size());
    if (count < 0 && errno != EAGAIN) return false;
    rest.remove_prefix(std::max<ssize_t>(count, 0));
    if (rest.empty()) return true;
    // A launcher reports nothing before it has the whole request, so anything there means that it has gone.
    std::array<pollfd, 2> awaited{{{pipe, POLLOUT, 0}, {reports.get(), POLLIN, 0}}};
    if (poll(awaited.data(), awaited.size(), -1) > 0 && awaited[1].revents != 0) return false;
  }
}

void StartedLauncher::instruct(const protocol::Instruction& instruction) const {
  const std::scoped_lock lock(*instructing);
  std::ignore = base::write_all(instructions.write.get(), protocol::encode(instruction));
}

void StartedLauncher::hang_up() {
  const std::scoped_lock lock(*instructing);
  for (base::Descriptor* end : {&output, &errors, &reports, &instructions.write, &request_pipe.write})
    end->reset();
}

LauncherFollower::LauncherFollower(std::shared_ptr<StartedLauncher> launcher, const LauncherHooks& hooks,
                                   bool waits_for_exit)
    : launcher_(std::move(launcher)),
      hooks_(hooks),
      waits_for_exit_(waits_for_exit),
      sources_{launcher_->output.get(), launcher_->errors.get(), launcher_->reports.get()} {}

bool LauncherFollower::attend(std::span<pollfd> others) {
  enum : std::size_t { output, errors, reports };
  std::vector<pollfd> polled;
  polled.reserve(sources_.size() + others.size() + 1);
  for (const int source : sources_) polled.push_back({source, POLLIN, 0});
  // Once the command has gone, only what is already buffered is still read.
  const bool is_running = sources_[reports] >= 0;
  for (const pollfd& other : others) polled.push_back({is_running ? other.fd : -1, other.events, 0});
  polled.push_back({is_running && hooks_.view && has_started() ? hooks_.view->descriptor() : -1, POLLIN, 0});
  const int ready = poll(polled.data(), polled.size(), is_running ? -1 : 0);
  for (std::size_t at = 0; at < others.size(); ++at)
    others[at].revents = polled[sources_.size() + at].revents;
  if (ready <= 0) return ready < 0 && errno == EINTR;

  if (polled.back().revents != 0) {
    for (const protocol::Instruction& each : hooks_.view->attend(*status_.features))
      launcher_->instruct(each);
  }
  for (const std::size_t stream : {output, errors}) {
    std::string bytes;
    if (polled[stream].revents != 0 && !base::read_some(sources_.at(stream), bytes)) sources_.at(stream) = -1;
    const auto& consume = stream == output ? hooks_.on_output : hooks_.on_error;
    if (!bytes.empty() && consume) consume(bytes);
  }
  if (polled[reports].revents == 0) return true;
  const bool is_open = reader_.read_from(sources_[reports]);
  while (const std::optional<protocol::Report> report = reader_.next()) handle(*report);
  if (status_.ending && status_.ending->kept > 0) waits_for_exit_ = false;
  if (!is_open || (status_.ending && !waits_for_exit_)) sources_[reports] = -1;
  return true;
}

void LauncherFollower::handle(const protocol::Report& report) {
  if (const auto* question = std::get_if<protocol::Question>(&report)) {
    const protocol::Reply reply = [launcher = std::weak_ptr(launcher_)](const protocol::Answer& answer) {
      if (const std::shared_ptr<StartedLauncher> running = launcher.lock()) running->instruct(answer);
    };
    if (question->is_notice) {
      if (hooks_.view && status_.features && !question->begins_command) {
        if (const auto mend = hooks_.view->note_call(question->refusal.path, *status_.features))
          launcher_->instruct(*mend);
      }
      return reply({.id = question->id});
    }
    hooks_.on_question ? hooks_.on_question(*question, reply) : reply({.id = question->id, .allowed = false});
  } else if (const auto* missed = std::get_if<protocol::Missed>(&report)) {
    if (hooks_.view) hooks_.view->note_miss(*missed);
  } else if (const auto* used = std::get_if<protocol::CredentialUsed>(&report)) {
    if (hooks_.on_credential_used) hooks_.on_credential_used(*used);
  } else if (const auto* stopped = std::get_if<protocol::Stopped>(&report)) {
    stop_signal_ = stopped->signal;
  } else {
    status_.apply(report);
    if (status_.ending || status_.failure) {
      stop_signal_ = 0;
      if (hooks_.view && status_.features && status_.ending && status_.ending->kept == 0)
        hooks_.view->note_ending(*status_.features);
    } else if (hooks_.on_progress && status_.features) {
      hooks_.on_progress(status_);
    }
  }
}

Result<protocol::Status> LauncherFollower::finish(const std::string& name) {
  if (status_.ending && status_.ending->kept > 0 && status_.features && hooks_.view) {
    if (auto stand_in = hooks_.view->hand_over(*status_.features, launcher_->instructions.write.get(),
                                               launcher_->reports.get()))
      reap_in_background(*std::move(stand_in));
  }
  // All that is left is for the kernel to take the namespaces apart, or what runs on.
  if (status_.ending && !waits_for_exit_) return std::move(status_);
  // After something that was no report, it may still be running. This has it end the command.
  if (!status_.ending && !status_.failure) launcher_->hang_up();
  const base::ExitStatus exit = launcher_->process.wait();
  if (status_.failure) return std::unexpected(*status_.failure);
  if (status_.ending) return std::move(status_);
  return fail(
      codes::sandbox_unavailable,
      base::concat(base::quote(name),
                   exit.signal ? " was killed by " + base::signal_name(*exit.signal) : " ended",
                   " without a verdict", status_.features ? "; the command may have run in part" : ""));
}

}  // namespace cordon::sandbox

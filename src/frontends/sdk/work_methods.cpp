#include <algorithm>
#include <functional>
#include <thread>
#include <utility>

#include "base/descriptor.hpp"
#include "base/encoding.hpp"
#include "base/environment.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/runner/session_place.hpp"
#include "execution/remote/remote.hpp"
#include "execution/shell/native_shell.hpp"
#include "frontends/sdk/methods.hpp"
#include "frontends/tools/file_operations.hpp"
#include "frontends/tools/wording.hpp"
#include "policy/config/settings.hpp"

namespace cordon::sdk {
namespace {

constexpr std::size_t most_jobs = 128;

CallOptions options_for(const Request& request) {
  const Runner& runner = request.service.runner;
  CallOptions options{.escalation = {.mode = request.get<std::string>("escalate"),
                                     .justification = request.get<std::string>("justification")},
                      .asking = request.exchange.asking(runner.session())};
  for (const config::Setting& setting : config::escalation_settings())
    options.escalation.*setting.grant.asked = request.texts(std::string(setting.grant.tool_field).c_str());
  options.asking.use_terminal = !request.service.toolbox;
  return options;
}

Result<> add_variables(Command& command, const std::vector<std::string>& entries) {
  for (const std::string& entry : entries) {
    if (entry.starts_with('=') || entry.contains('\0'))
      return fail(codes::usage, base::quote(entry.substr(0, 100)) + " is no environment variable");
    base::set_variable(*command.environment, entry);
  }
  return {};
}

Result<Command> command_for(const Request& request) {
  const Runner& runner = request.service.runner;
  const std::vector<std::string> argv = request.texts("argv");
  const bool is_script = request.params.contains("script");
  if (!is_script && (argv.empty() || argv[0].empty())) return fail(codes::usage, "no program is named");
  Command command{.grace = runner.config().grace};
  if (request.service.toolbox) {
    command = CORDON_TRY(
        runner.shell_command(request.get<std::string>("script", ":"), request.get<std::string>("cwd")));
    CORDON_TRY(add_variables(command, request.texts("variables")));
  }
  if (CORDON_TRY(request.service.starts_here())) command.directory = base::current_directory().value_or("");
  if (!is_script) command.argv = argv;
  command.timeout =
      std::chrono::milliseconds(request.get<std::int64_t>("timeout_ms", command.timeout.count()));
  command.keep_running = request.get<bool>("keep_running");
  command.stop = request.exchange.stop();
  return command;
}

/// Connects the command's streams to the client, for as long as the call lasts.
Result<CommandResult> run_connected(const Request& request, Command command, CallOptions options) {
  Exchange& exchange = request.exchange;
  base::Pipe pipe;
  std::optional<shell::Pty> pty;
  std::jthread feeder;
  std::jthread screen;
  if (request.get<bool>("terminal")) {
    pty = CORDON_TRY(shell::Pty::open());
    command.terminal = pty->path();
    feeder = std::jthread([&](const std::stop_token& stop) { exchange.feed(pty->keyboard(), stop); });
    screen = std::jthread([&](const std::stop_token& stop) {
      pty->relay([&](std::string_view bytes) { exchange.send_output(Stream::output, bytes); }, stop);
    });
  } else if (request.get<bool>("stdin")) {
    pipe = CORDON_TRY(base::make_pipe());
    command.input = pipe.read.get();
    feeder = std::jthread([&](const std::stop_token& stop) {
      exchange.feed(pipe.write.get(), stop);
      pipe.write.reset();
    });
  }
  if (request.get<bool>("streams"))
    command.on_output = [&](Stream stream, std::string_view bytes) { exchange.send_output(stream, bytes); };
  if (request.get<bool>("job"))
    command.on_facts = [&](const SandboxFacts& /*facts*/) { exchange.tell_started(); };
  return request.service.runner.run(std::move(command), std::move(options));
}

/// Counts a job among those that run, for as long as it lasts.
class JobSlot {
 public:
  explicit JobSlot(std::atomic<std::size_t>& jobs) : jobs_(jobs), number_(++jobs) {}
  JobSlot(const JobSlot&) = delete;
  JobSlot& operator=(const JobSlot&) = delete;
  ~JobSlot() { --jobs_; }

  [[nodiscard]] Result<> check(std::size_t limit) const {
    if (number_ <= limit) return {};
    return fail(codes::job_limit,
                base::concat(std::to_string(limit), " jobs are running, which is the limit; end one first"));
  }

 private:
  std::atomic<std::size_t>& jobs_;
  std::size_t number_;
};

/// Adds what the tools of `cordon mcp` would tell a model. `show` puts that into words.
void add_notices(Json& result, const Request& request, const std::function<void(tools::Invocation&)>& show) {
  if (!request.service.wording) return;
  const ToolCall unnamed;
  tools::Invocation call{*request.service.wording, unnamed};
  call.retry_tool = request.get<std::string>("retry_tool");
  call.unanswered_starts = request.exchange.unanswered_starts();
  show(call);
  result["notices"] = call.reply.notices;
}

void add_output(Json& result, const std::string& name, const CapturedOutput& captured) {
  report::set_bytes(result, name, captured.text);
  if (captured.omitted > 0) result[name + "_omitted_bytes"] = captured.omitted;
  if (!captured.spill_path.empty()) result[name + "_file"] = captured.spill_path;
}

}  // namespace

Service::Service(Runner given)
    : runner(std::move(given)), max_jobs(std::min(most_jobs, shell::max_commands_at_once())) {}

Result<bool> Service::starts_here() const {
  return !toolbox && remote::machine_of(CORDON_TRY(runner.policy()).policy.target)->is_local();
}

Result<std::unique_ptr<Service>> Service::for_a_model(const Runner& runner) {
  auto service = std::make_unique<Service>(runner.for_a_model());
  service->toolbox = CORDON_TRY(Toolbox::over(runner));
  service->wording = std::make_unique<tools::SharedState>(service->runner);
  return service;
}

Result<Json> describe_method(const Request& request) {
  const Service& service = request.service;
  if (!service.toolbox) return Json::object();
  return Json{{"session", service.runner.session()->id()},
              {"workspace", CORDON_TRY(service.runner.policy()).policy.workspace},
              {"context", CORDON_TRY(service.toolbox->context())},
              {"timeout_ms", service.runner.shell_settings().timeout.count()},
              {"tools", Json::parse(service.toolbox->list())}};
}

Result<Json> run_method(const Request& request) {
  std::optional<JobSlot> slot;
  if (request.get<bool>("job"))
    CORDON_TRY(slot.emplace(request.service.jobs).check(request.service.max_jobs));
  Command command = CORDON_TRY(command_for(request));
  const std::chrono::milliseconds timeout = command.timeout;
  CallOptions options = options_for(request);
  options.shown.command = request.get<std::string>("script");
  if (command.keep_running) options.shown.detail = runner::about_keeping;
  const std::string keep = request.get<std::string>("keep");
  options.capture = keep == "start" ? Capture::start : keep == "end" ? Capture::end : Capture::nothing;
  const CommandResult done = CORDON_TRY(run_connected(request, std::move(command), std::move(options)));

  Json result = report::to_json(done.outcome);
  add_output(result, "stdout", done.output);
  add_output(result, "stderr", done.error);
  add_notices(result, request, [&](tools::Invocation& call) {
    if (keep == "end") tools::show_streams(call, done.output, done.error);
    if (done.outcome.timed_out)
      call.reply.notices.push_back(base::concat("timed out after ", std::to_string(timeout.count()), " ms"));
    // Each framework has its own way to give the exit code.
    Outcome outcome = done.outcome;
    if (outcome.exit_code || outcome.timed_out) {
      outcome.exit_code = 0;
      outcome.cancelled |= std::exchange(outcome.timed_out, false);
    }
    tools::show_ending(call, outcome);
    tools::show_sandbox(call, outcome.sandbox, done.policy);
  });
  return result;
}

Result<Json> file_method(const Request& request) {
  std::optional<std::string> bytes = base::from_base64(request.get<std::string>("bytes"));
  if (!bytes) return fail(codes::usage, "the contents are not in base64");
  const tools::FileReport done = CORDON_TRY(tools::perform_file_operation(
      request.service.runner, request.texts("words"), *std::move(bytes), options_for(request)));
  Json result = tools::to_json(done);
  result["bytes"] = base::base64(done.bytes);
  add_notices(result, request, [&](tools::Invocation& call) {
    tools::show_changes(call, done.changes);
    tools::show_sandbox(call, done.sandbox, done.policy);
  });
  return result;
}

Result<Json> tool_method(const Request& request) {
  Toolbox* const toolbox = request.service.toolbox.get();
  if (toolbox == nullptr) return fail(codes::usage, "this connection has no tools");
  const ToolResult result =
      CORDON_TRY(toolbox->call({.name = request.get<std::string>("name"),
                                .arguments = report::dump(rpc::member(request.params, "arguments")),
                                .asking = options_for(request).asking}));
  return Json{{"text", result.text}, {"is_error", result.is_error}};
}

}  // namespace cordon::sdk

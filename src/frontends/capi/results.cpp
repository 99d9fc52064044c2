#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/report/json.hpp"
#include "frontends/capi/call.hpp"
#include "frontends/tools/file_operations.hpp"

struct cordon_result {
  cordon::CommandResult result;
  std::vector<char*> suggested_writes;
  std::string json;
};

struct cordon_confined {
  std::vector<std::string> words;
  std::vector<char*> argv;
  std::string json;
};

namespace cordon::capi {
namespace {

Result<cordon_result*> run_call(cordon_call& call) {
  if (call.stop.stop_requested()) return fail(codes::cancelled, "the call was cancelled");
  Command command = call.command;
  CallOptions options{.escalation = call.escalation, .asking = asking_for(call)};
  // If the callback throws, the command is ended in the usual way, with all that it started, and logged.
  bool threw = false;
  if (call.on_output != nullptr) {
    options.capture = Capture::nothing;
    command.on_output = [&](Stream stream, std::string_view bytes) {
      try {
        if (!threw)
          call.on_output(call.output_user, stream == Stream::output ? CORDON_STDOUT : CORDON_STDERR,
                         bytes.data(), bytes.size());
      } catch (...) {
        threw = true;
        call.stop.request_stop();
      }
    };
  }
  auto made = std::make_unique<cordon_result>(cordon_result{CORDON_TRY(call.runner->run(command, options))});
  if (threw)
    return fail(codes::internal, "an exception was thrown on taking the output; the command was ended");

  const CommandResult& result = made->result;
  made->suggested_writes = base::c_strings(result.outcome.sandbox.suggested.write);
  report::Json json = report::to_json(result.outcome);
  if (result.output.omitted > 0) json["stdout_omitted_bytes"] = result.output.omitted;
  if (result.error.omitted > 0) json["stderr_omitted_bytes"] = result.error.omitted;
  made->json = report::dump(json);
  return made.release();
}

Result<cordon_result*> file_call(const cordon_call& call, std::string bytes) {
  if (call.stop.stop_requested()) return fail(codes::cancelled, "the call was cancelled");
  CallOptions options{.escalation = call.escalation, .asking = asking_for(call)};
  options.asking.stop = call.stop.get_token();
  tools::FileReport report = CORDON_TRY(
      tools::perform_file_operation(*call.runner, call.command.argv, std::move(bytes), std::move(options)));
  auto made = std::make_unique<cordon_result>();
  made->json = report::dump(tools::to_json(report));
  made->result.output.text = std::move(report.bytes);
  made->result.outcome = {.exit_code = report.failure ? 1 : 0, .sandbox = std::move(report.sandbox)};
  made->suggested_writes = base::c_strings(made->result.outcome.sandbox.suggested.write);
  return made.release();
}

Result<cordon_confined*> confine_call(const cordon_call& call) {
  if (call.run_only_setting) {
    return fail(codes::usage, base::concat("the setting ", base::quote(*call.run_only_setting),
                                           " is for cordon_run; an argv cannot carry it"));
  }
  const ConfinedPolicy policy = CORDON_TRY(ConfinedPolicy::from(CORDON_TRY(call.runner->policy()).policy));
  const ConfinedArgv wrapped = CORDON_TRY(call.shared->local->provider().confine(call.command.argv, policy));
  auto confined = std::make_unique<cordon_confined>();
  confined->words = wrapped.argv;
  confined->argv = base::c_strings(confined->words);
  confined->json = report::dump(report::to_json(wrapped, policy.policy()));
  return confined.release();
}

}  // namespace
}  // namespace cordon::capi

using namespace cordon;
using namespace cordon::capi;

cordon_error* cordon_run(cordon_call* call, cordon_result** result) {
  return produce(result, [&]() -> Result<cordon_result*> {
    CORDON_TRY(require({{"call", call}}));
    return run_call(*call);
  });
}

cordon_error* cordon_file(cordon_call* call, const char* bytes, size_t size, cordon_result** result) {
  return produce(result, [&]() -> Result<cordon_result*> {
    CORDON_TRY(require({{"call", call}, {"bytes", size == 0 ? "" : bytes}}));
    return file_call(*call, size == 0 ? std::string() : std::string(bytes, size));
  });
}

int cordon_result_exit_code(const cordon_result* result) {
  return result != nullptr ? result->result.outcome.exit_code.value_or(-1) : -1;
}

int cordon_result_signal(const cordon_result* result) {
  return result != nullptr ? result->result.outcome.signal.value_or(0) : 0;
}

int cordon_result_timed_out(const cordon_result* result) {
  return result != nullptr && result->result.outcome.timed_out;
}

int cordon_result_cancelled(const cordon_result* result) {
  return result != nullptr && result->result.outcome.cancelled;
}

int cordon_result_denied(const cordon_result* result) {
  return result != nullptr && result->result.outcome.sandbox.denied;
}

const char* cordon_result_output(const cordon_result* result, int stream, size_t* size) {
  const bool exists = result != nullptr && (stream == CORDON_STDOUT || stream == CORDON_STDERR);
  const std::string* const bytes =
      exists ? &(stream == CORDON_STDOUT ? result->result.output : result->result.error).text : nullptr;
  if (size != nullptr) *size = exists ? bytes->size() : 0;
  return exists ? bytes->c_str() : nullptr;
}

const char* const* cordon_result_suggested_writes(const cordon_result* result) {
  return result != nullptr ? result->suggested_writes.data() : nullptr;
}

const char* cordon_result_json(const cordon_result* result) {
  return result != nullptr ? result->json.c_str() : nullptr;
}

void cordon_result_free(cordon_result* result) {
  delete result;
}

cordon_error* cordon_confine(cordon_call* call, cordon_confined** confined) {
  return produce(confined, [&]() -> Result<cordon_confined*> {
    CORDON_TRY(require({{"call", call}}));
    return confine_call(*call);
  });
}

const char* const* cordon_confined_argv(const cordon_confined* confined) {
  return confined != nullptr ? confined->argv.data() : nullptr;
}

const char* cordon_confined_json(const cordon_confined* confined) {
  return confined != nullptr ? confined->json.c_str() : nullptr;
}

void cordon_confined_free(cordon_confined* confined) {
  delete confined;
}

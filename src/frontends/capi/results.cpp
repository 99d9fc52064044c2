#include <array>

#include "base/process.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/report/json.hpp"
#include "frontends/capi/asking.hpp"

struct cordon_result {
  struct Captured {
    std::string bytes;
    std::uint64_t omitted = 0;
  };

  cordon::Outcome outcome;
  /// Indexed by Stream.
  std::array<Captured, 2> streams;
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

constexpr std::size_t max_captured_bytes = std::size_t{16} << 20;

Call describe_call(const Command& command) {
  Call described{.tool = "run", .directory = command.directory};
  for (const std::string& word : command.argv)
    described.command += (described.command.empty() ? "" : " ") + base::shell_word(word);
  return described;
}

void deliver(const cordon_call& call, Stream stream, std::string_view bytes, cordon_result& result) {
  if (call.on_output != nullptr) {
    const int number = stream == Stream::output ? CORDON_STDOUT : CORDON_STDERR;
    return call.on_output(call.output_user, number, bytes.data(), bytes.size());
  }
  auto& [kept, omitted] = result.streams.at(std::to_underlying(stream));
  const std::size_t room = std::min(bytes.size(), max_captured_bytes - kept.size());
  kept += bytes.substr(0, room);
  omitted += bytes.size() - room;
}

/// If delivering output throws, the command is ended in the usual way, with all that it started, and logged.
Result<Outcome> execute(cordon_call& call, const Policy& policy, cordon_result& result) {
  Command command = call.command;
  bool threw = false;
  command.on_output = [&](Stream stream, std::string_view bytes) {
    try {
      if (!threw) deliver(call, stream, bytes, result);
    } catch (...) {
      threw = true;
      call.stop.request_stop();
    }
  };
  Result<Outcome> outcome = run_command(call.host->provider, policy, command);
  if (threw)
    return fail(code_internal, "an exception was thrown on taking the output; the command was ended");
  return outcome;
}

std::string result_json(const cordon_result& result) {
  report::Json json = report::to_json(result.outcome);
  if (const std::uint64_t omitted = result.streams[0].omitted) json["stdout_omitted_bytes"] = omitted;
  if (const std::uint64_t omitted = result.streams[1].omitted) json["stderr_omitted_bytes"] = omitted;
  return report::dump(json);
}

Result<cordon_result*> run_call(cordon_call& call) {
  if (call.stop.stop_requested()) return fail(code_cancelled, "the call was cancelled");
  const Call described = describe_call(call.command);
  const CallPolicy policy =
      CORDON_TRY(ask_if_escalated(call, described, CORDON_TRY(call.policy.resolve(call.host->config))));

  auto result = std::make_unique<cordon_result>();
  std::vector<std::string> notes = policy.notes;
  const std::optional<Session>& session = call.policy.session;
  const EventNumber number = session ? CORDON_TRY(session->begin_call(described, policy)) : 0;
  Result<Outcome> outcome = execute(call, policy.policy, *result);
  if (const Result<> logged = session ? session->end_call(number, outcome) : Result<>(); !logged)
    notes.push_back("the result could not be logged: " + logged.error().message);

  result->outcome = CORDON_TRY(std::move(outcome));
  base::append(result->outcome.sandbox.notes, notes);
  result->suggested_writes = base::c_strings(result->outcome.sandbox.suggested.write);
  result->json = result_json(*result);
  return result.release();
}

Result<cordon_confined*> confine_call(const cordon_call& call) {
  if (call.run_only_setting) {
    return fail(codes::usage, base::concat("the setting ", base::quote(*call.run_only_setting),
                                           " is for cordon_run; an argv cannot carry it"));
  }
  const ConfinedPolicy policy =
      CORDON_TRY(ConfinedPolicy::from(CORDON_TRY(call.policy.resolve(call.host->config)).policy));
  const ConfinedArgv wrapped = CORDON_TRY(call.host->provider.confine(call.command.argv, policy));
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

int cordon_result_exit_code(const cordon_result* result) {
  return result != nullptr ? result->outcome.exit_code.value_or(-1) : -1;
}

int cordon_result_signal(const cordon_result* result) {
  return result != nullptr ? result->outcome.signal.value_or(0) : 0;
}

int cordon_result_timed_out(const cordon_result* result) {
  return result != nullptr && result->outcome.timed_out;
}

int cordon_result_cancelled(const cordon_result* result) {
  return result != nullptr && result->outcome.cancelled;
}

int cordon_result_denied(const cordon_result* result) {
  return result != nullptr && result->outcome.sandbox.denied;
}

const char* cordon_result_output(const cordon_result* result, int stream, size_t* size) {
  const bool exists = result != nullptr && (stream == CORDON_STDOUT || stream == CORDON_STDERR);
  const std::string* const bytes = exists ? &result->streams[stream == CORDON_STDERR].bytes : nullptr;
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

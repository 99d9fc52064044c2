#include "frontends/acp/terminal.hpp"

#include "base/files.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon::acp {
namespace {

bool is_variable_name(std::string_view name) {
  constexpr std::string_view allowed = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  return !name.empty() && name[0] > '9' && name.find_first_not_of(allowed) == std::string_view::npos;
}

/// The variables are set by the script, so that they reach nothing outside the sandbox, such as the proxy,
/// and so that a person who is asked sees them.
Result<std::string> script_of(const TerminalRequest& request) {
  if (request.command.empty()) return fail(codes::usage, "the command is empty");
  const auto holds_nul = [](const std::string& text) { return text.contains('\0'); };
  if (std::ranges::any_of(request.arguments, holds_nul) || holds_nul(request.command))
    return fail(codes::usage, "the command holds a NUL byte");
  std::string script;
  for (const auto& [name, value] : request.variables) {
    if (!is_variable_name(name) || holds_nul(value))
      return fail(codes::usage, base::concat("the variable ", base::quote(name), " cannot be set"));
    script += base::concat("export ", name, "=", base::shell_word(value), "\n");
  }
  const bool is_code = request.arguments.empty() && !base::is_executable_file(request.command);
  script += is_code ? request.command : base::shell_word(request.command);
  for (const std::string& argument : request.arguments) script += " " + base::shell_word(argument);
  return script;
}

bool continues_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0) == 0x80;
}

/// Drops the start of `view.output`, up to the start of a character.
void trim(Terminal::View& view, std::size_t limit) {
  if (view.output.size() <= limit) return;
  std::size_t start = view.output.size() - limit;
  for (int skipped = 0; skipped < 3 && continues_character(view.output[start]); ++skipped) ++start;
  view.output.erase(0, start);
  view.truncated = true;
}

}  // namespace

Result<> Terminal::start(const TerminalRequest& request, Asking asking, std::function<void()> on_end) {
  CallPolicy policy = CORDON_TRY(warden_.policy());
  Call call{.tool = "terminal/create", .command = CORDON_TRY(script_of(request))};
  Command command = CORDON_TRY(warden_.shell.prepare(policy.policy, call.command, request.directory));
  call.directory = command.directory;
  // In ACP the agent keeps the time, and kills what takes too long.
  command.timeout = {};
  command.on_output = [this](Stream, std::string_view bytes) { append(bytes); };
  thread_ = std::jthread([=, this, on_end = std::move(on_end)](const std::stop_token& stop) mutable {
    command.stop = asking.stop = stop;
    const base::ExitStatus exit = run(call, policy, command, asking);
    {
      const std::scoped_lock lock(mutex_);
      view_.exit = exit;
    }
    on_end();
  });
  return {};
}

base::ExitStatus Terminal::run(const Call& call, const CallPolicy& policy, const Command& command,
                               const Asking& asking) {
  const auto attempt = [&](const CallPolicy& under) {
    Result<Outcome> outcome = warden_.run(call, under, command);
    if (outcome && outcome->sandbox.denied) remark(describe_refusals(outcome->sandbox));
    return outcome;
  };
  Result<Outcome> outcome = attempt(policy);
  if (outcome && outcome->sandbox.denied && outcome->exit_code.value_or(0) != 0 && !outcome->cancelled) {
    const std::string why = base::concat("it exited ", std::to_string(*outcome->exit_code),
                                         " after a refusal; a retry runs all of it again");
    const Result<CallPolicy> granted = warden_.ask_for_retry(call, outcome->sandbox, why, asking);
    remark(base::concat(
        "[sandbox: ", granted ? "the user allowed it, so the command runs again" : granted.error().message,
        "]\n"));
    if (granted) outcome = attempt(*granted);
  }
  if (outcome) return {outcome->exit_code, outcome->signal};
  remark(base::concat("[sandbox: the sandbox failed, not the command: ", outcome.error().message, "]\n"));
  return {.code = protocol::exit_refused};
}

void Terminal::append(std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  view_.output += bytes;
  // Only now and then, so that each byte is moved at most once.
  if (view_.output.size() > 2 * limit_) trim(view_, limit_);
}

void Terminal::remark(std::string_view lines) {
  const std::scoped_lock lock(mutex_);
  if (!view_.output.empty() && !view_.output.ends_with('\n')) view_.output += '\n';
  view_.output += lines;
}

Terminal::View Terminal::view() const {
  const std::scoped_lock lock(mutex_);
  View view = view_;
  trim(view, limit_);
  return view;
}

}  // namespace cordon::acp

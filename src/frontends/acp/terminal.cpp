#include "frontends/acp/terminal.hpp"

#include <csignal>

#include "base/files.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon::acp {
namespace {

bool is_variable_name(std::string_view name) {
  return base::has_only(name, "_") && name[0] > '9';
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
  const std::string script = CORDON_TRY(script_of(request));
  Command command = CORDON_TRY(runner_.shell_command(script, request.directory));
  // In ACP the agent keeps the time, and kills what takes too long.
  command.timeout = {};
  command.on_output = [this](Stream, std::string_view bytes) { append(bytes); };
  thread_ = std::jthread([=, this, on_end = std::move(on_end)](const std::stop_token& stop) mutable {
    command.stop = asking.stop = stop;
    const base::ExitStatus exit =
        run(command, {.shown = {.tool = "terminal/create", .command = script}, .asking = asking});
    {
      const std::scoped_lock lock(mutex_);
      view_.exit = exit;
    }
    on_end();
  });
  return {};
}

base::ExitStatus Terminal::run(const Command& command, CallOptions options) {
  const auto say = [this](std::string_view text) { remark(base::concat("[sandbox: ", text, "]\n")); };
  bool is_retry = false;
  options.capture = Capture::nothing;
  options.offer_retry = [&](const SandboxFacts& /*refused*/) { return is_retry = true; };
  options.on_start = [&] {
    if (is_retry) say("the user allowed it, so the command runs again");
  };
  options.on_end = [&](const Outcome& outcome) {
    if (outcome.sandbox.denied) remark(describe_refusals(outcome.sandbox));
    if (outcome.changes) std::ranges::for_each(outcome.changes->notes, say);
  };
  options.on_note = say;
  const Result<CommandResult> result = runner_.run(command, std::move(options));
  if (result && result->no_retry) say(result->no_retry->message);
  if (result) return {result->outcome.exit_code, result->outcome.signal};
  // Killed before it could start.
  if (result.error().code == codes::approval_cancelled) return {.signal = SIGTERM};
  say("the sandbox failed, not the command: " + result.error().message);
  return {.code = protocol::exit_refused};
}

void Terminal::append(std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  view_.output += bytes;
  bytes_seen_ += bytes.size();
  // Only now and then, so that each byte is moved at most once.
  if (view_.output.size() > 2 * limit_) trim(view_, limit_);
}

void Terminal::remark(std::string_view lines) {
  const std::scoped_lock lock(mutex_);
  if (!view_.output.empty() && !view_.output.ends_with('\n')) view_.output += '\n';
  view_.output += lines;
  bytes_seen_ += lines.size();
}

Terminal::View Terminal::view(std::size_t limit) const {
  const std::scoped_lock lock(mutex_);
  View view = view_;
  trim(view, std::min(limit, limit_));
  return view;
}

std::string describe(const Denial& denial) {
  return base::concat(base::inert(denial.operation), " ", base::quote(denial.path),
                      " (rule: ", base::inert(denial.rule), ")");
}

std::string describe_refusals(const SandboxFacts& facts) {
  constexpr int max_lines = 10;
  std::string text = base::concat("[sandbox: file access denied under ", to_string(facts.mode), " mode]\n");
  int lines = 0;
  for (const Denial& denial : facts.denials) {
    if (!denial.benign && ++lines <= max_lines)
      text += base::concat("[sandbox: refused: ", describe(denial), "]\n");
  }
  return text;
}

}  // namespace cordon::acp

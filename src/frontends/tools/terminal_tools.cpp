#include "base/environment.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "frontends/tools/handlers.hpp"
#include "frontends/tools/wording.hpp"

namespace cordon::tools {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds pause_that_ends_a_wait{300};
constexpr std::size_t max_input_bytes = 65536;

/// The length of the escape sequence that starts `text`.
std::size_t escape_length(std::string_view text) {
  const auto through = [&](std::size_t from, char least) {
    while (from < text.size() && text[from] >= ' ' && text[from] < least) ++from;
    return std::min(from + 1, text.size());
  };
  if (text.starts_with("\x1b[")) return through(2, '@');
  if (!text.starts_with("\x1b]")) return through(1, '0');
  const std::size_t end = text.find_first_of("\a\x1b\n", 2);
  return end == std::string_view::npos ? text.size() : end + (text[end] == '\a' ? 1 : 0);
}

/// Drops escape sequences, and makes a new line of each redrawn one.
std::string plain_text(std::string_view screen) {
  std::string text;
  while (!screen.empty()) {
    const char c = screen[0];
    screen.remove_prefix(c == '\x1b' ? escape_length(screen) : 1);
    if (c == '\r') {
      const bool redraws = !screen.empty() && screen[0] != '\n' && screen[0] != '\r';
      if (redraws && !text.empty() && text.back() != '\n') text += '\n';
    } else if (c != '\x1b' && c != '\a') {
      text += c;
    }
  }
  return text;
}

void show_screen(Invocation& call, const JobTable::Entry& entry) {
  JobReport report = entry.job->take_report();
  report.output.text = plain_text(report.output.text);
  show_job(call, "terminal_id", entry, std::move(report));
}

Result<> wait_and_show(Invocation& call, const JobTable::Entry& entry) {
  JobWait until{.stop = call.stop(), .text = call.arguments.text("wait_for")};
  if (until.text.empty()) until.quiet = pause_that_ends_a_wait;
  const milliseconds asked(call.arguments.count("timeout_ms", until.text.empty() ? 2000 : 30'000));
  until.timeout = std::min(asked, call.runner().shell_settings().max_timeout);
  entry.job->wait(until);
  if (!call.stop().stop_requested()) show_screen(call, entry);
  return {};
}

Result<JobTable::Entry> named_terminal(const Invocation& call) {
  return call.shared.terminals.find(call.arguments.text("terminal_id"));
}

}  // namespace

Result<> run_terminal_open(Invocation& call) {
  std::string script = call.arguments.text("command");
  if (script.empty())
    script = base::concat("PS1='$ ' exec ", base::shell_word(call.runner().shell_settings().program),
                          " --norc -i");
  Command command = CORDON_TRY(call.runner().shell_command(script, call.arguments.text("workdir")));
  command.timeout = {};
  // Nothing draws this screen, and a history file would only be a refused write.
  for (const char* entry : {"TERM=dumb", "HISTFILE="}) base::set_variable(*command.environment, entry);

  return wait_and_show(call, CORDON_TRY(call.start(call.shared.terminals, command, call.options(script))));
}

Result<> run_terminal_send(Invocation& call) {
  const JobTable::Entry entry = CORDON_TRY(named_terminal(call));
  const std::string text = call.arguments.text("text");
  if (text.size() > max_input_bytes)
    return fail(codes::usage, base::concat("the text is over ", std::to_string(max_input_bytes), " bytes"));
  CORDON_TRY(call.runner().type(*entry.job, call.arguments.flag("submit", true) ? text + "\r" : text,
                                call.options(text)));
  return wait_and_show(call, entry);
}

Result<> run_terminal_read(Invocation& call) {
  return wait_and_show(call, CORDON_TRY(named_terminal(call)));
}

Result<> run_terminal_close(Invocation& call) {
  const JobTable::Entry entry = CORDON_TRY(named_terminal(call));
  entry.job->stop();
  show_screen(call, entry);
  return {};
}

}  // namespace cordon::tools

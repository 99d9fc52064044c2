#include "execution/shell/native_shell.hpp"

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/windows/file.hpp"
#include "base/windows/pipes.hpp"

namespace cordon::shell {

// PATH is not searched, since it often names directories that commands can write.
std::string default_shell() {
  std::string modern = base::child_of(base::variable("ProgramFiles").value_or(""), "PowerShell/7/pwsh.exe");
  if (base::is_executable_file(modern)) return modern;
  return base::child_of(win::system_directory(), "WindowsPowerShell/v1.0/powershell.exe");
}

Language language() {
  return Language::powershell;
}

std::vector<std::string> script_argv(const std::string& shell, std::string_view script) {
  // By itself PowerShell turns a last program's exit code into 1.
  constexpr std::string_view pass_on_exit_code =
      "\n\nif (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE }; exit 1 }";
  return {
      shell, "-NoLogo", "-NoProfile", "-NonInteractive", "-Command", base::concat(script, pass_on_exit_code)};
}

std::size_t max_argument_bytes() {
  // A whole command line has 32,767 characters, for the launcher's flags and the escapes too.
  return 24'000;
}

std::size_t max_commands_at_once() {
  // Handles are plentiful; each command costs a few threads and a console.
  return 64;
}

std::size_t feed(int descriptor, std::string_view bytes, const std::stop_token& stop, bool patient) {
  constexpr DWORD pause_ms = 10;
  constexpr int most_pauses = 300;
  std::size_t written = 0;
  for (int pauses = 0;
       written < bytes.size() && !stop.stop_requested() && (patient || pauses < most_pauses);) {
    const Result<std::size_t> count = win::write_without_waiting(descriptor, bytes.substr(written));
    if (!count) break;
    written += *count;
    pauses = *count > 0 ? 0 : pauses + 1;
    if (pauses > 0) Sleep(pause_ms);
  }
  return written;
}

Result<Pty> Pty::open() {
  return fail(codes::usage, "a terminal cannot be given on Windows; use run_in_background");
}

// There is never a Pty to call this on.
void Pty::relay(const std::function<void(std::string_view)>& /*show*/,
                const std::stop_token& /*stop*/) const {}

}  // namespace cordon::shell

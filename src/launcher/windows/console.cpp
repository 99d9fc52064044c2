#include "launcher/windows/console.hpp"

#include <array>

#include "base/windows/file.hpp"

namespace cordon::launcher {
namespace {

BOOL WINAPI leave_to_command(DWORD event) {
  return event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT ? TRUE : FALSE;
}

DWORD count_console_users() {
  std::array<DWORD, 2> ids{};
  return GetConsoleProcessList(ids.data(), ids.size());
}

/// A restricted process cannot make a console for itself, and dies as it starts without one.
Result<> make_console() {
  const std::array streams{win::handle_of(0), win::handle_of(1), win::handle_of(2)};
  CORDON_TRY(win::check(AllocConsole(), "make a console"));
  DWORD name = STD_INPUT_HANDLE;
  for (HANDLE stream : streams)
    CORDON_TRY(win::check(SetStdHandle(name--, stream), "keep a standard stream"));
  return {};
}

}  // namespace

Result<> SharedConsole::enter(bool confined) {
  if (confined && count_console_users() == 0) CORDON_TRY(make_console());
  // Programs write to pipes in the console's code page. One that the user shares is not ours to change.
  if (count_console_users() == 1) {
    CORDON_TRY(win::check(SetConsoleOutputCP(CP_UTF8), "set the console's code page"));
    CORDON_TRY(win::check(SetConsoleCP(CP_UTF8), "set the console's code page"));
  }
  CORDON_TRY(win::check(SetConsoleCtrlHandler(leave_to_command, TRUE), "handle Ctrl-C"));
  entered_ = true;
  confined_ = confined;
  return {};
}

SharedConsole::~SharedConsole() {
  if (entered_) SetConsoleCtrlHandler(leave_to_command, FALSE);
  if (!confined_) return;
  // The command may have typed ahead, for the user's shell to run.
  const base::Descriptor keyboard =
      win::adopt(CreateFileW(L"CONIN$", GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE,
                             nullptr, OPEN_EXISTING, 0, nullptr));
  if (keyboard) FlushConsoleInputBuffer(win::handle_of(keyboard));
}

}  // namespace cordon::launcher

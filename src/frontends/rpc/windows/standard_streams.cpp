#include "frontends/rpc/standard_streams.hpp"

#include <array>
#include <atomic>

#include "base/windows/pipes.hpp"

namespace cordon::rpc {
namespace {

std::atomic<HANDLE> told_to_end{nullptr};
std::atomic<DWORD> patience_ms{0};

/// Runs on a thread of its own. Leaving the event unhandled then ends a process that is stuck.
BOOL WINAPI on_console_event(DWORD /*event*/) {
  if (SetEvent(told_to_end) != FALSE) Sleep(patience_ms);
  return FALSE;
}

}  // namespace

Result<Parting> read_standard_input(const std::function<void(std::string_view)>& receive,
                                    std::chrono::milliseconds grace) {
  // Never closed, since the handler outlives this call.
  told_to_end = win::handle_of(CORDON_TRY(win::make_event()).release());
  patience_ms = (grace + time_to_end).count();
  CORDON_TRY(win::check(SetConsoleCtrlHandler(on_console_event, TRUE), "handle Ctrl-C"));
  win::Inbox inbox = CORDON_TRY(win::Inbox::open());
  inbox.add(0, CORDON_TRY(win::duplicate(0, false)));

  const std::array awaited{told_to_end.load(), inbox.ready()};
  for (;;) {
    const DWORD woken = WaitForMultipleObjects(awaited.size(), awaited.data(), FALSE, INFINITE);
    if (woken == WAIT_FAILED) return win::failure("wait for input");
    if (woken == WAIT_OBJECT_0) return Parting::signal;
    const std::optional<win::Inbox::Piece> piece = inbox.take(0);
    if (!piece || piece->bytes.empty()) return Parting::end_of_input;
    receive(piece->bytes);
  }
}

}  // namespace cordon::rpc

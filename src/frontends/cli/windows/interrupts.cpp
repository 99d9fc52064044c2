#include "frontends/cli/interrupts.hpp"

#include <mutex>

#include "base/windows/api.hpp"

namespace cordon::cli {
namespace {

/// The handler runs on a thread of its own.
std::mutex handling;
std::stop_source* to_stop = nullptr;

BOOL WINAPI defer(DWORD event) {
  const std::scoped_lock lock(handling);
  if (to_stop == nullptr || (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT)) return FALSE;
  to_stop->request_stop();
  return TRUE;
}

}  // namespace

DeferredInterrupts::DeferredInterrupts(std::stop_source source) : source_(std::move(source)) {
  to_stop = &source_;
  // Without the handler Ctrl-C ends cordon at once, which approves nothing.
  if (SetConsoleCtrlHandler(defer, TRUE) != FALSE) deferred_.push_back(CTRL_C_EVENT);
}

DeferredInterrupts::~DeferredInterrupts() {
  if (!deferred_.empty()) SetConsoleCtrlHandler(defer, FALSE);
  const std::scoped_lock lock(handling);
  to_stop = nullptr;
  if (source_.stop_requested()) ExitProcess(CONTROL_C_EXIT);
}

}  // namespace cordon::cli

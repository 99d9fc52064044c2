#include "frontends/cli/interrupts.hpp"

#include <atomic>
#include <csignal>

namespace cordon::cli {
namespace {

constinit std::atomic<std::stop_source*> to_stop = nullptr;
constinit std::atomic<int> caught = 0;

void defer(int number) {
  // With no callback registered on the token, this is only an atomic update.
  if (caught.exchange(number) == 0) to_stop.load()->request_stop();
}

}  // namespace

DeferredInterrupts::DeferredInterrupts(std::stop_source source) : source_(std::move(source)) {
  to_stop = &source_;
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = defer;
    action.sa_flags = SA_RESTART;
    if (sigaction(number, &action, nullptr) == 0) deferred_.push_back(number);
  }
}

DeferredInterrupts::~DeferredInterrupts() {
  for (const int number : deferred_) std::signal(number, SIG_DFL);
  if (const int number = caught.exchange(0)) std::raise(number);
}

}  // namespace cordon::cli

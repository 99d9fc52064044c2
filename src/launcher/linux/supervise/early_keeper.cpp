#include "launcher/linux/supervise/early_keeper.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <string>
#include <tuple>
#include <utility>

#include "base/codec.hpp"
#include "base/linux/descriptor_passing.hpp"
#include "base/linux/frames.hpp"
#include "launcher/linux/supervise/process_tree.hpp"
#include "launcher/system/linux/namespaces.hpp"

namespace cordon::launcher {
namespace {

/// Takes the page faults that the launch would take, while there is nothing else to do.
[[gnu::noinline]] void touch_memory() {
  std::array<char, 32 << 10> stack;
  explicit_bzero(stack.data(), stack.size());
  std::string heap(48 << 10, '\0');
  explicit_bzero(heap.data(), 1);
}

/// Before its orders, it gets these, and each descriptor with the number that it is to have.
enum : std::uint16_t { orders_follow, needs_own_network };

[[noreturn]] void await_orders(int channel, Result<> ready) try {
  touch_memory();
  bool has_own_network = false;
  while (std::optional<base::PassedDescriptors> passed = base::receive_descriptors(channel)) {
    if (passed->number == orders_follow) break;
    if (passed->number == needs_own_network) {
      has_own_network = unshare(CLONE_NEWNET) == 0;
    } else if (passed->descriptors.empty()) {
      ready = fail(codes::io_error, base::describe_errno(EMFILE));
    } else if (dup3(passed->descriptors[0].get(), passed->number, O_CLOEXEC) < 0) {
      std::ignore = passed->descriptors[0].release();
    }
  }
  auto orders =
      base::decode<std::tuple<std::string, KeeperLinks>>(base::receive_frame(channel, SIZE_MAX).value_or(""));
  if (!orders) _exit(protocol::exit_refused);
  const Result<protocol::Plan> plan = protocol::unseal(std::get<0>(*orders));
  if (!plan) _exit(protocol::exit_refused);
  std::get<1>(*orders).channel = channel;
  if (ready && plan->network.is_closed && !has_own_network)
    ready = check(unshare(CLONE_NEWNET), "create namespaces");
  prepare_and_keep(*plan, std::get<1>(*orders), ready);
} catch (const std::bad_alloc&) {
  _exit(keeper_out_of_memory);
}

}  // namespace

void EarlyKeeper::start() {
  // Inside another sandbox, trying would count as a refusal. And it is an orphan if the host gives up.
  if (prctl(PR_GET_SECCOMP) != 0 || !init_is_the_hosts()) return;
  Result<base::Pipe> pair = base::make_socket_pair();
  if (!pair) return;
  channel_ = *std::move(pair);
  stale_ = Deadline::in(settling_ms);
  const Forked forked = fork_into_namespaces(CLONE_NEWNS | CLONE_NEWPID);
  process_ = forked.child;
  if (process_ == 0) channel_.read.reset();
  if (process_ == 0) await_orders(channel_.write.get(), forked.ready);
  touch_memory();
}

void EarlyKeeper::close_network() const {
  if (process_ > 0) std::ignore = base::send_descriptors(channel_.read.get(), needs_own_network, {});
}

std::optional<Keeper> EarlyKeeper::take(const protocol::Plan& plan, const KeeperLinks& links) {
  // It joins this process on its processor; see `Processors`.
  if (cpu_set_t own{}; process_ > 0 && sched_getaffinity(0, sizeof own, &own) == 0)
    sched_setaffinity(process_, sizeof own, &own);
  const auto send = [channel = channel_.read.get()](int descriptor) {
    return descriptor < 0 || base::send_descriptors(channel, descriptor, {descriptor});
  };
  if (process_ <= 0 || stale_.has_passed() || links.features.backend != protocol::Backend::namespaces ||
      links.holder >= 0 || !std::ranges::all_of(links.descriptors(), send) ||
      !base::send_descriptors(channel_.read.get(), orders_follow, {}) ||
      !base::send_frame(channel_.read.get(), base::encode(protocol::seal(plan), links))) {
    dismiss();
    return std::nullopt;
  }
  // Until now, no other descriptor could have its number.
  channel_.write.reset();
  return Keeper{std::exchange(process_, -1), std::move(channel_.read)};
}

void EarlyKeeper::dismiss() {
  channel_ = {};
  if (process_ > 0 && kill(process_, SIGKILL) == 0) waitpid(std::exchange(process_, -1), nullptr, 0);
}

}  // namespace cordon::launcher

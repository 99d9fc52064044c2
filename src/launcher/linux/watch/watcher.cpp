#include "launcher/linux/watch/watcher.hpp"

#include <memory>

#include "launcher/linux/watch/judge.hpp"

namespace cordon::launcher {

Watcher::Watcher(Descriptor listener, const protocol::Plan& plan, const protocol::Started& started,
                 const FilterOptions& options, UndoHandles undo, Reporter report, int writable_proc,
                 Peers peers, ForwardedConnections forwarded)
    : plan(plan),
      features(started.features),
      options(options),
      report(std::move(report)),
      writable_proc(writable_proc),
      host_root(undo.root),
      peers(peers),
      forwarded(forwarded),
      paths(plan, features.backend),
      refuses_unreadable_calls(!plan.files.protect.empty() &&
                               started.assessment.guards.at("protect") != GuardStrength::enforced),
      must_keep_mounts(started.assessment.guards.at("protect") == GuardStrength::enforced),
      saver(plan, undo, this->report),
      calls(std::move(listener), [this]() -> CallQueue::Judging {
        return [judge = std::make_shared<Judge>(*this)](const seccomp_notif& call) {
          return judge->decide(call);
        };
      }) {}

void Watcher::stop_asking() {
  questions.close();
  for (HeldWrite& held : std::exchange(*held_writes.lock(), {})) log.add(std::move(held.question.refusal));
}

void Watcher::report_so_far() {
  stop_asking();
  saver.leave_running();
  log.finish(calls.interrupted());
}

bool Watcher::finish() {
  stop_asking();
  const bool is_settled = calls.settle();
  saver.finish();
  log.finish(calls.interrupted());
  return is_settled;
}

}  // namespace cordon::launcher

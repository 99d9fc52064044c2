#include "frontends/cli/execution.hpp"

#include "base/descriptor.hpp"
#include "base/environment.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/sandbox/verdict.hpp"
#include "frontends/cli/output.hpp"
#include "launcher/launch.hpp"

namespace cordon::cli {
namespace {

void capture(Captured& into, std::string_view bytes) {
  const std::string_view kept = bytes.substr(0, max_captured_bytes - into.bytes.size());
  into.bytes += kept;
  into.omitted += bytes.size() - kept.size();
}

bool lies_in_shared_temp(const ConfinedPolicy& confined) {
  const Policy& policy = confined.policy();
  return policy.temp == TempArea::shared &&
         std::ranges::any_of(confined.writable_roots(), [&](const PathRule& root) {
           return root.rule == rules::temp && root.path != policy.workspace &&
                  base::is_within(policy.workspace, root.path);
         });
}

}  // namespace

Result<Execution> execute(const std::vector<std::string>& argv, const Policy& policy, const Config& config,
                          std::chrono::milliseconds timeout, OutputUse use) {
  sandbox::PlannedCall call =
      CORDON_TRY(sandbox::PlannedCall::make(argv, policy, config.provider, base::environment()));
  call.plan.timeout_ms = timeout.count();
  call.plan.grace_ms = config.grace.count();

  Execution execution;
  sandbox::StreamSample standard_error;
  launcher::Hooks hooks;
  if (use == OutputUse::captured) {
    hooks.on_output = [&](std::string_view bytes) { capture(execution.output, bytes); };
    hooks.on_error = [&](std::string_view bytes) {
      standard_error.add(bytes);
      capture(execution.errors, bytes);
    };
  } else if (call.plan.backends[0] == protocol::Backend::custom ||
             (use == OutputUse::judged && call.confined && !(policy.watch && launcher::can_watch()))) {
    hooks.on_error = [&](std::string_view bytes) {
      standard_error.add(bytes);
      std::ignore = base::write_all(2, bytes);
    };
  }

  const protocol::Status status = launcher::run(call.plan, hooks);
  execution.outcome = CORDON_TRY(call.outcome(status, standard_error, config.provider));
  if (call.confined && lies_in_shared_temp(*call.confined)) {
    execution.outcome.sandbox.notes.emplace_back(
        "the workspace lies inside the shared temp area, so its neighbours are writable too; --temp private "
        "closes that");
  }
  return execution;
}

int exit_like(const Outcome& outcome) {
  return launcher::pass_on({.wait_status = base::encode_wait_status({outcome.exit_code, outcome.signal}),
                            .timed_out = outcome.timed_out});
}

}  // namespace cordon::cli

#include "execution/sandbox/run_command.hpp"

#include "base/environment.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/sandbox/provider_state.hpp"
#include "execution/sandbox/start_requests.hpp"
#include "execution/sandbox/verdict.hpp"
#include "execution/sandbox/view_watch.hpp"

namespace cordon {
namespace sandbox {
namespace {

/// A provider remembers which backends work, so its launchers need not try the others.
Result<> settle_backend(Provider& provider, PlannedCall& call) {
  protocol::Plan& plan = call.plan;
  const protocol::BackendFeatures features = CORDON_TRY(provider.state().choose(plan)).features;
  // The outcome reports what was achieved, so only what the policy itself demands is binding.
  plan.demands.limit_gaps = false;
  // On a shared loopback, another command could use this one's credentials.
  if (plan.network.is_closed && !(call.credentials && call.credentials->has_named()) &&
      (protocol::uses_mounts(features.backend) || protocol::brokers_tcp(plan, features)) &&
      (plan.session.space.empty() || !features.watch)) {
    // Any command on a loopback can reach another's proxy, so only those with the same list share one.
    const std::string hosts = base::join(call.confined->policy().guards.allow_hosts, " ");
    plan.network.loopback_descriptor =
        provider.state().shared_loopback(base::concat(hosts, "\n", call.workspace));
  }
  return {};
}

/// Without the watch, only stderr tells of a refusal. An operator's runner fails there too.
bool needs_errors(Provider& provider, const PlannedCall& call, const Foreground& foreground) {
  if (call.plan.backends[0] == protocol::Backend::custom) return true;
  if (!foreground.wants_verdict || !call.confined) return false;
  protocol::Plan plan = call.plan;
  const Result<Provider::State::Choice> choice = provider.state().choose(plan);
  return !choice || !choice->features.watch;
}

/// The watch does not see the first program start. If a rule stops it, this is the status in place of a
/// launch.
Result<std::optional<protocol::Status>> check_first_start(Provider& provider, const PlannedCall& call,
                                                          const Command& command, std::string& message) {
  constexpr int cannot_execute = 126;
  if (!call.start_requests || command.argv.empty()) return std::nullopt;
  const protocol::ProgramStart first{command.argv[0], command.argv,
                                     base::resolve_path(call.directory).value_or(base::ResolvedPath()).path};
  protocol::Answer answer =
      call.start_requests->decide(first, call.start_requests->judge(first), command.stop);
  if (answer.is_unguarded) return std::nullopt;
  message = std::move(answer.message);
  protocol::Plan plan = call.plan;
  const Provider::State::Choice choice = CORDON_TRY(provider.state().choose(plan));
  return protocol::Status{
      .features = choice.features,
      .assessment = choice.assessment,
      .refusals = {{.operation = "execute", .path = answer.refused, .rule = std::string(rules::command)}},
      .ending = protocol::Ending{.wait_status = base::encode_wait_status({.code = cannot_execute}),
                                 .cancelled = command.stop.stop_requested()}};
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

Result<Outcome> run_command(Provider& provider, const Policy& policy, const Command& command,
                            const Foreground* foreground) {
  Command adapted = command;
  if (!adapted.environment || foreground != nullptr) adapted.environment = base::environment();
  PlannedCall call =
      CORDON_TRY(PlannedCall::make(command.argv, policy, provider.settings(), *adapted.environment));
  CORDON_TRY(call.take_from(command));
  if (adapted.directory.empty()) adapted.directory = call.workspace;
  if (foreground != nullptr) base::append(call.plan.environment.changes, foreground->variables);
  if (foreground == nullptr && call.confined) CORDON_TRY(settle_backend(provider, call));

  StreamSample standard_error;
  const auto take = [&](Stream stream, std::string_view bytes) {
    if (stream == Stream::error) standard_error.add(bytes);
    if (call.output) call.output->add(bytes);
    if (command.on_output) return command.on_output(stream, bytes);
    if (foreground != nullptr) std::ignore = base::write_all(2, bytes);
  };
  LauncherHooks hooks{
      .on_progress = [&](const protocol::Status& status) { call.note_progress(status, command); },
      .on_question = call.question_handler(),
      .on_credential_used = call.on_credential_used,
      .view = call.confined ? ViewWatch::make(*call.confined, policy, command, call.plan) : nullptr};
  if (command.on_output) hooks.on_output = std::bind_front(take, Stream::output);
  if (command.on_output || foreground == nullptr || needs_errors(provider, call, *foreground))
    hooks.on_error = std::bind_front(take, Stream::error);

  std::string message;
  if (const auto refused = CORDON_TRY(check_first_start(provider, call, command, message))) {
    hooks.on_progress(*refused);
    take(Stream::error, message);
    return call.outcome(*refused, {}, provider.settings());
  }
  Standby* const standby = provider.settings().keep_launcher_ready ? &provider.state().standby : nullptr;
  const Result<protocol::Status> status = foreground != nullptr
                                              ? foreground->run(call.plan, hooks)
                                              : run_launcher(call.plan, adapted, hooks, standby);
  call.stop_asking();
  if (!status) return std::unexpected(status.error());
  Outcome outcome = CORDON_TRY(call.outcome(*status, standard_error, provider.settings()));
  if (hooks.view) hooks.view->finish(*status->features, outcome);
  if (foreground != nullptr && call.confined && lies_in_shared_temp(*call.confined)) {
    outcome.sandbox.notes.emplace_back(
        "the workspace lies inside the shared temp area, so its neighbours are writable too; --temp private "
        "closes that");
  }
  return outcome;
}

}  // namespace sandbox

Result<Outcome> run_command(Provider& provider, const Policy& policy, const Command& command) {
  return sandbox::run_command(provider, policy, command, nullptr);
}

}  // namespace cordon

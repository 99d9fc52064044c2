#include "base/environment.hpp"
#include "base/result.hpp"
#include "execution/sandbox/dialect.hpp"
#include "execution/sandbox/planning.hpp"
#include "execution/sandbox/provider_state.hpp"
#include "execution/sandbox/system.hpp"

namespace cordon {

Provider::Provider(ProviderSettings settings) : state_(std::make_unique<State>(std::move(settings))) {}

Provider::~Provider() = default;

const ProviderSettings& Provider::settings() const {
  return state_->settings;
}

Result<ConfinedArgv> Provider::confine(const std::vector<std::string>& argv, const ConfinedPolicy& policy) {
  protocol::Plan plan = CORDON_TRY(sandbox::make_plan(argv, policy, settings(), base::environment()));
  const auto [host, assessment] = CORDON_TRY(state_->choose(plan));
  ConfinedArgv confined = sandbox::dialect_of(host.backend, settings());
  if (settings().announce_refusals && host.watch) {
    plan.announce = true;
    confined.denial_signatures = {std::string(protocol::refusal_prefix)};
  }
  confined.argv =
      host.backend == protocol::Backend::custom ? plan.argv : sandbox::launcher_argv(plan.launcher, plan);
  confined.backend = protocol::to_string(host.backend);
  confined.enforcement = assessment.enforcement();
  confined.gaps = assessment.gaps;
  confined.guards = assessment.guards;
  return confined;
}

std::vector<BackendStatus> Provider::survey(const ConfinedPolicy& policy) {
  const Result<protocol::Plan> plan = sandbox::make_plan({"true"}, policy, settings(), {});
  std::vector<BackendStatus> survey;
  for (const protocol::Backend backend :
       sandbox::backend_chain(settings()).value_or(std::vector<protocol::Backend>{})) {
    BackendStatus& status =
        survey.emplace_back(BackendStatus{.name = std::string(protocol::to_string(backend))});
    const Result<State::Choice> choice =
        plan ? state_->consider(*plan, backend) : std::unexpected(plan.error());
    if (!choice) {
      status.reason = choice.error().message;
      const bool host_is_at_fault = plan && !state_->probe(*plan, backend);
      status.fix = host_is_at_fault ? sandbox::fix_for(backend, status.reason)
                                    : "change the policy, or use another backend";
      continue;
    }
    status.usable = true;
    status.enforcement = choice->assessment.enforcement();
    status.gaps = choice->assessment.gaps;
    status.guards = choice->assessment.guards;
    status.evidence = choice->host.watch ? Evidence::kernel : Evidence::standard_error;
    status.landlock_abi = choice->host.landlock_abi;
  }
  return survey;
}

}  // namespace cordon

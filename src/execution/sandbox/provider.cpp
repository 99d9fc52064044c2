#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/caches/layers.hpp"
#include "execution/sandbox/call_records.hpp"
#include "execution/sandbox/launcher_process.hpp"
#include "execution/sandbox/native_backends.hpp"
#include "execution/sandbox/planning.hpp"
#include "execution/sandbox/provider_state.hpp"
#include "execution/sandbox/start_requests.hpp"
#include "execution/sandbox/verdict.hpp"
#include "execution/status/launcher_argv.hpp"

namespace cordon {
namespace {

constexpr std::size_t max_shared_loopbacks = 32;
/// What Linux usually lets a command line have.
constexpr std::size_t max_argv_bytes = std::size_t{2} << 20;

Result<> check_fits_a_command_line(const protocol::Plan& plan, const std::vector<std::string>& argv) {
  std::size_t bytes = 0;
  for (const std::string& word : argv) bytes += word.size() + 1 + sizeof(char*);
  if (plan.path_count() <= protocol::few_paths || bytes <= max_argv_bytes) return {};
  return fail(
      codes::usage,
      "the policy has too many paths for a command line, whose limit is 2 MiB; 'cordon run' takes more");
}

}  // namespace

Result<protocol::BackendFeatures> Provider::State::probe(const protocol::Plan& plan,
                                                         protocol::Backend backend) {
  if (backend == protocol::Backend::custom) return protocol::BackendFeatures{.backend = backend};
  const std::scoped_lock lock(mutex_);
  // A backend that was too slow may only have met a busy moment, so that verdict lapses.
  if (const auto lapse = lapses_.find(backend); lapse != lapses_.end() && lapse->second < Clock::now()) {
    verdicts_.erase(backend);
    lapses_.erase(lapse);
  }
  if (const auto known = verdicts_.find(backend); known != verdicts_.end()) return known->second;
  const Clock::time_point started = Clock::now();

  // A profile of the real kind but not this call's, so that no one policy can spoil the verdict for the rest.
  protocol::Plan trial{.backends = {backend},
                       .network = {.guard_sockets = true},
                       .lifetime = {.setup_timeout_ms = plan.lifetime.setup_timeout_ms},
                       .host = {.launcher = plan.host.launcher, .bwrap = plan.host.bwrap}};
  for (const std::string& directory : base::host_temp_directories()) {
    if (base::is_directory(directory)) trial.files.write.push_back(directory);
  }
  Result<protocol::Status> status =
      sandbox::run_launcher(trial, {.directory = base::neutral_directory()}, {});
  // Running out of descriptors or processes says nothing about the backend.
  if (!status && (status.error().code != codes::sandbox_unavailable || protocol::is_shortage(status.error())))
    return std::unexpected(status.error());
  if (status && (!status->features || status->ending->wait_status != 0))
    status = fail(codes::sandbox_unavailable, "the probe failed");
  if (status) return verdicts_[backend] = *status->features;

  if (Clock::now() - started >= settings.probe_timeout)
    lapses_[backend] = Clock::now() + std::chrono::minutes(1);
  std::string reason = status.error().message;
  if (const std::string prefix = base::concat(protocol::to_string(backend), ": ");
      reason.starts_with(prefix)) {
    reason.erase(0, prefix.size());
  }
  return verdicts_[backend] = fail(codes::sandbox_unavailable, reason);
}

Result<Provider::State::Choice> Provider::State::consider(const protocol::Plan& plan,
                                                          protocol::Backend backend) {
  protocol::BackendFeatures features = CORDON_TRY(probe(plan, backend));
  features.watch = features.watch && plan.watch.is_on;
  protocol::Assessment assessment = protocol::assess(plan, features);
  CORDON_TRY(protocol::check_promises(plan, features, assessment));
  return Choice{features, std::move(assessment)};
}

Result<Provider::State::Choice> Provider::State::choose(protocol::Plan& plan) {
  protocol::ChainFailure failure;
  for (const protocol::Backend backend : plan.backends) {
    Result<Choice> choice = consider(plan, backend);
    if (!choice) {
      if (failure.add(backend, choice.error())) continue;
      break;
    }
    plan.backends = {backend};
    plan.demands.limit_gaps = true;
    plan.demands.allowed_gaps = choice->assessment.gaps;
    for (const auto& [guard, strength] : choice->assessment.guards) {
      if (strength == GuardStrength::off) continue;
      (strength == GuardStrength::enforced ? plan.demands.enforced_guards : plan.demands.needed_guards)
          .push_back(guard);
    }
    return choice;
  }
  return std::unexpected(failure.error());
}

int Provider::State::shared_loopback(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  if (!loopbacks_.contains(key) && loopbacks_.size() == max_shared_loopbacks) return -1;
  base::Descriptor& space = loopbacks_[key];
  if (!space) space = sandbox::make_nameless_space();
  return space.get();
}

Provider::Provider(ProviderSettings settings) : state_(std::make_unique<State>(std::move(settings))) {}

Provider::~Provider() = default;

const ProviderSettings& Provider::settings() const {
  return state_->settings;
}

Result<ConfinedArgv> Provider::confine(const std::vector<std::string>& argv, const ConfinedPolicy& policy) {
  if (policy.policy().dry_run) return fail(codes::sandbox_unavailable, "an argv cannot carry a dry run");
  if (!policy.policy().guards.credentials.empty())
    return fail(codes::sandbox_unavailable,
                "an argv cannot carry a credential; use 'cordon run' or a Runner");
  if (CORDON_TRY(sandbox::StartRequests::make(policy.policy().guards, {})))
    return fail(codes::sandbox_unavailable,
                "an argv cannot carry rules on commands (ask_before, refuse); use 'cordon run' or a Runner");
  protocol::Plan plan = CORDON_TRY(sandbox::make_plan(argv, policy, settings(), base::environment()));
  caches::prepare(plan.files.caches);
  const auto [features, assessment] = CORDON_TRY(state_->choose(plan));
  ConfinedArgv confined = sandbox::dialect_of(features.backend, settings());
  if (settings().announce_refusals && features.watch) {
    plan.watch.announce = true;
    confined.denial_signatures = {std::string(protocol::refusal_prefix)};
  }
  for (const int descriptor : settings().passed_descriptors) {
    if (!protocol::uses_mounts(features.backend) && features.backend != protocol::Backend::landlock)
      return fail(codes::sandbox_unavailable,
                  base::concat("the backend ", protocol::to_string(features.backend),
                               " cannot pass a descriptor in"));
    plan.processes.passed_descriptors.push_back(descriptor);
  }
  // An operator's runner does not scrub.
  const bool is_complete = features.backend == protocol::Backend::custom && !plan.environment.scrub;
  confined.argv = is_complete ? plan.argv : protocol::launcher_argv(plan);
  CORDON_TRY(check_fits_a_command_line(plan, confined.argv));
  confined.backend = protocol::to_string(features.backend);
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
      status.fix = host_is_at_fault ? sandbox::fix_for(backend, status.reason, plan->host.launcher)
                                    : "change the policy, or use another backend";
      continue;
    }
    status.usable = true;
    status.enforcement = choice->assessment.enforcement();
    status.gaps = choice->assessment.gaps;
    status.guards = choice->assessment.guards;
    status.evidence = choice->features.watch ? Evidence::kernel : Evidence::standard_error;
    status.landlock_abi = choice->features.landlock_abi;
  }
  return survey;
}

}  // namespace cordon

#include "execution/sandbox/provider_state.hpp"

#include "base/conventions.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/temp_directories.hpp"
#include "base/text.hpp"
#include "execution/sandbox/launcher_process.hpp"

namespace cordon {
namespace {

constexpr std::size_t max_shared_networks = 32;

}  // namespace

Provider::State::~State() {
  for (auto& [key, holder] : networks_) {
    if (!holder) continue;
    holder->leash.reset();
    holder->process.wait();
  }
}

Result<protocol::Host> Provider::State::probe(const protocol::Plan& plan, protocol::Backend backend) {
  if (backend == protocol::Backend::custom) return protocol::Host{.backend = backend};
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
                       .guard_sockets = true,
                       .setup_timeout_ms = plan.setup_timeout_ms,
                       .bwrap = plan.bwrap,
                       .launcher = plan.launcher};
  for (const std::string& directory : base::host_temp_directories()) {
    if (base::kind_of(directory) == base::FileKind::directory) trial.write.push_back(directory);
  }
  Result<protocol::Status> status =
      sandbox::run_launcher(plan.launcher, trial, {.directory = base::neutral_directory()}, {});
  // Running out of descriptors or processes says nothing about the backend.
  if (!status && status.error().code != codes::sandbox_unavailable) return std::unexpected(status.error());
  if (status && (!status->host || status->ending->wait_status != 0))
    status = fail(codes::sandbox_unavailable, "the probe failed");
  if (status) return verdicts_[backend] = *status->host;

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
  protocol::Host host = CORDON_TRY(probe(plan, backend));
  host.watch = host.watch && plan.watch;
  protocol::Assessment assessment = protocol::assess(plan, host);
  CORDON_TRY(protocol::check_promises(plan, host, assessment));
  return Choice{host, std::move(assessment)};
}

Result<Provider::State::Choice> Provider::State::choose(protocol::Plan& plan) {
  protocol::ChainFailure failure;
  for (const protocol::Backend backend : plan.backends) {
    Result<Choice> choice = consider(plan, backend);
    if (!choice) {
      failure.add(backend, choice.error());
      continue;
    }
    plan.backends = {backend};
    plan.limit_gaps = true;
    plan.allowed_gaps = choice->assessment.gaps;
    for (const auto& [guard, strength] : choice->assessment.guards) {
      if (strength == GuardStrength::off) continue;
      (strength == GuardStrength::enforced ? plan.enforced_guards : plan.needed_guards).push_back(guard);
    }
    return choice;
  }
  return std::unexpected(failure.error());
}

int Provider::State::shared_network(const std::string& launcher, const std::string& key) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = networks_.find(key); known != networks_.end()) {
    if (!known->second) return 0;
    if (!known->second->process.has_ended()) return known->second->id;
    networks_.erase(known);
  }
  Result<base::Pipe> leash = base::make_pipe();
  Result<base::Pipe> answer = base::make_pipe();
  if (!leash || !answer || networks_.size() == max_shared_networks) return 0;

  std::unique_ptr<NetworkHolder>& holder = networks_[key];
  std::expected<base::Process, int> process =
      base::Process::spawn({.argv = {launcher, std::string(protocol::hold_network_flag)},
                            .directory = "/",
                            .descriptors = {leash->read.get(), answer->write.get()}});
  answer->write.reset();
  const std::optional<int> id = base::parse_number<int>(base::read_all(answer->read.get(), 32).value_or(""));
  if (!process || !id) return 0;
  holder = std::make_unique<NetworkHolder>(NetworkHolder{*std::move(process), std::move(leash->write), *id});
  return *id;
}

}  // namespace cordon

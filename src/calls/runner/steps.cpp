#include "calls/runner/steps.hpp"

#include "base/result.hpp"
#include "execution/remote/remote.hpp"
#include "execution/remote/target.hpp"

namespace cordon::runner {

Result<Runner> for_steps(RunnerSetup setup) {
  if (!setup.target.empty()) CORDON_TRY(remote::check_target(setup.target));
  const std::shared_ptr<Machine> machine = remote::machine_of(setup.target, setup.config->provider);
  const std::optional<std::string> named = std::exchange(setup.workspace, std::nullopt);
  if (named == "") return fail(codes::usage, "the workspace's path is empty");
  Policy policy = setup.config->policy(CORDON_TRY(machine->resolve(named.value_or("."), ".")).path);
  policy.guards.credentials.clear();
  setup.policy = [policy]() -> Result<CallPolicy> { return CallPolicy{.policy = policy}; };
  return Runner::create(std::move(setup));
}

Result<std::string> path_to_restore(const Runner& runner, const std::string& given,
                                    const std::string& directory) {
  const Policy policy = CORDON_TRY(runner.policy()).policy;
  const std::shared_ptr<Machine> machine = remote::machine_of(policy.target);
  const std::string& start = directory.empty() ? policy.workspace : directory;
  const std::size_t name_at = given.rfind('/') + 1;
  const std::string name = given.substr(name_at);
  if (name.empty() || name == "." || name == ".." || given == "~")
    return CORDON_TRY(machine->resolve(given, start)).path;
  return base::child_of(CORDON_TRY(machine->resolve(given.substr(0, name_at) + ".", start)).path, name);
}

}  // namespace cordon::runner

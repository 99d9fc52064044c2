#include "calls/runner/state.hpp"

#include "base/leftovers.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/runner/session_place.hpp"
#include "calls/session/effective.hpp"
#include "calls/session/project_grants.hpp"
#include "calls/session/project_layer.hpp"
#include "execution/remote/remote.hpp"
#include "policy/config/choice.hpp"
#include "policy/config/other_home.hpp"
#include "policy/credentials.hpp"

namespace cordon {
namespace {

using config::Choice;
using PolicySource = std::function<Result<CallPolicy>()>;

PolicySource without_session(const Config& config, Choice choice, std::string workspace) {
  return [&config, choice = std::move(choice), workspace = std::move(workspace)]() -> Result<CallPolicy> {
    return CallPolicy{
        .policy = CORDON_TRY(choice.over(config.policy(workspace))),
        .approval = choice.approval().value_or(config.defaults.approval.value_or(ApprovalPolicy::ask))};
  };
}

enum class WiderMode { refused, lowered };

/// The choice can only narrow the session.
PolicySource under_session(const Config& config, const Session& session, const Choice& choice,
                           const std::string& workspace, WiderMode wider_mode) {
  const Narrowing narrow = [=](const Policy& allowed) -> Result<Policy> {
    Policy wanted = CORDON_TRY(choice.over(allowed));
    wanted.workspace = workspace;
    if (wanted.mode <= allowed.mode || wider_mode == WiderMode::lowered) return wanted;
    return fail(codes::usage, base::concat("a call may narrow its session's policy, but ",
                                           to_string(wanted.mode), " is wider than ", to_string(allowed.mode),
                                           "; request an escalation, or change the session"));
  };
  return [&config, session, narrow, approval = choice.approval()]() -> Result<CallPolicy> {
    CallPolicy call = CORDON_TRY(session.policy(config, config.policy(""), narrow));
    if (approval == ApprovalPolicy::never) call.approval = ApprovalPolicy::never;
    return call;
  };
}

/// The choice is what the new session's own values are laid over.
Result<PolicySource> start_session(RunnerSetup& setup, const Choice& choice, const std::string& workspace) {
  const Config& config = *setup.config;
  const Policy first = CORDON_TRY(choice.over(config.policy(workspace)));
  const Policy without_preset = choice.agent.over(overlaid(config.policy(workspace), choice.settings));
  SessionSettings settings{choice.settings.mode, choice.settings.approval, setup.preset};
  // Full access is never left to a default: a person who then selected a preset under another config would
  // change nothing, and be shown a confined mode.
  if (first.mode == Mode::danger_full_access) settings.mode = first.mode;
  // An agent keeps the policy that it started with, and the session must show that under any config.
  if (setup.agent && setup.agent->runs_inside) {
    settings.mode = first.mode;
    settings.approval = choice.approval() ? choice.approval() : config.defaults.approval;
  }
  const Session session = CORDON_TRY(
      Session::create(config, {.workspace = workspace, .settings = settings, .target = setup.target}));

  // `first` has the preset's other settings already. Laid over it again, they would undo the chosen ones.
  Config applied = config;
  for (Preset& preset : applied.presets) {
    if (preset.name == setup.preset)
      preset.settings = {.mode = preset.settings.mode, .approval = preset.settings.approval};
  }
  const auto chosen = [=, preset = setup.preset](const SessionStatus& now) {
    Policy policy = now.selected_preset == preset ? first : without_preset;
    // As with a kept grant, narrowing the mode takes the chosen grants away.
    if (now.mode < first.mode) policy.write.clear();
    return policy;
  };
  setup.session = session;
  return [=] { return session.policy_over(applied, chosen); };
}

Result<Choice> make_choice(RunnerSetup& setup, const std::string& workspace) {
  std::optional<config::TargetPaths> target;
  const std::shared_ptr<Machine> machine = setup.environment->machine();
  if (!setup.target.empty()) {
    target = config::TargetPaths{.home = CORDON_TRY(machine->facts()).home};
    target->resolve_unplanted = [&](const std::string& path) {
      return machine->resolve_unplanted(path, workspace);
    };
  }
  Choice choice =
      CORDON_TRY(Choice::make(*setup.config, setup.preset, std::move(setup.settings), workspace, target));
  if (setup.agent) choice.agent = CORDON_TRY(config::AgentLayer::make(*setup.agent, workspace));
  return choice;
}

/// The proxy that holds a credential would have to run in the target, and the value must not go there.
Result<> bind_to_target(Policy& policy, const std::string& target) {
  policy.target = target;
  if (target.empty()) return {};
  policy.guards.credential_definitions.clear();
  std::erase(policy.guards.credentials, policy::no_git_credential);
  if (policy.guards.credentials.empty()) return {};
  return fail(codes::usage, base::concat("a credential cannot be used in ", target,
                                         ", since its value would have to go there"));
}

}  // namespace

Result<> Runner::State::choose_environment() {
  if (!setup.config) setup.config = CORDON_TRY(load_config());
  Config& config = *setup.config;
  config.escalation.state_directory = config.state_directory;
  if (setup.session) setup.target = CORDON_TRY(session::target_under(setup.session->header(), setup.target));
  if (!setup.environment)
    setup.environment = CORDON_TRY(remote::environment_in(setup.target, config.provider));
  if (setup.target.empty()) return {};
  if (setup.agent)
    return fail(codes::usage,
                "an agent's profile names paths on this machine, so it cannot be used in " + setup.target);
  if (setup.environment->target() != setup.target) {
    return fail(codes::usage,
                base::concat("these calls are for ", setup.target, ", and this works only on this machine"));
  }
  const MachineFacts facts = CORDON_TRY(setup.environment->machine()->facts());
  config = CORDON_TRY(config::with_home(std::move(config), facts.home));
  if (config.tools.shell.program.empty()) config.tools.shell.program = facts.shell;
  return {};
}

Result<> Runner::State::choose_policy() {
  if (setup.new_session && setup.session)
    return fail(codes::usage, "a Runner that starts a session cannot be given one too");
  const Config& config = *setup.config;
  std::string workspace = setup.session && !setup.workspace
                              ? setup.session->header().workspace
                              : CORDON_TRY(setup.environment->machine()->choose_workspace(setup.workspace));
  Choice choice = CORDON_TRY(make_choice(setup, workspace));
  chosen = choice;
  if (setup.new_session) {
    chosen_policy = CORDON_TRY(start_session(setup, choice, workspace));
  } else if (!setup.session) {
    chosen_policy = without_session(config, std::move(choice), std::move(workspace));
  } else {
    if (setup.long_lived)
      CORDON_TRY(under_session(config, *setup.session, choice, workspace, WiderMode::refused)());
    chosen_policy = under_session(config, *setup.session, choice, workspace,
                                  setup.long_lived ? WiderMode::lowered : WiderMode::refused);
  }
  return {};
}

Result<CallPolicy> Runner::State::policy() const {
  CallPolicy current = CORDON_TRY(origin ? origin->own_policy() : own_policy());
  if (!origin && !setup.agent) return current;
  PolicyOverlay for_models = config::settings_for_models();
  // Keys are served only on Linux, and stay on this machine.
  if (!setup.target.empty() || base::leftovers_ledger().empty()) for_models.credentials.clear();
  current.policy = overlaid(std::move(current.policy), for_models);
  return current;
}

Runner Runner::for_a_model() const {
  auto state = std::make_shared<State>();
  state->setup = state_->setup;
  state->origin = state_->origin ? state_->origin : state_;
  return Runner(std::move(state));
}

Result<CallPolicy> Runner::State::own_policy() const {
  CallPolicy current = CORDON_TRY(chosen_policy());
  Policy& policy = current.policy;
  CORDON_TRY(bind_to_target(policy, setup.target));
  if (chosen) {
    CORDON_TRY(session::apply_project_files(*setup.environment->machine(), *setup.config, *chosen, current));
    // It may have named a credential.
    CORDON_TRY(bind_to_target(policy, setup.target));
  }
  if (setup.long_lived && policy.temp == TempArea::private_directory && policy.temp_directory.empty())
    policy.temp_directory = CORDON_TRY(setup.environment->temp_directory());
  CORDON_TRY(session::ProjectGrants(setup.config->state_directory, policy.workspace, policy.target)
                 .apply_to(current));
  for (const Widening& grant : runner::lasting_grants(current)) {
    base::append(policy.guards.optional_ports, grant.publish);
    base::append(policy.guards.optional_ports, grant.local_ports);
  }
  return current;
}

std::vector<std::string> Runner::State::news_of_project(const CallPolicy& call) const {
  std::vector<std::string> notes = session::notes_on_project(call);
  const std::scoped_lock lock(told_mutex);
  std::erase_if(notes, [&](const std::string& note) { return !told.insert(note).second; });
  return notes;
}

Result<Session> Runner::State::start_session_for(CallPolicy& call) const {
  const Config& config = *setup.config;
  const SessionSettings settings{call.policy.mode, call.approval, setup.preset};
  Session session = CORDON_TRY(Session::create(
      config, {.workspace = call.policy.workspace, .settings = settings, .target = setup.target}));
  // Those settings are this call's own, and must not count as a change that overtakes the request.
  call.revision = CORDON_TRY(session.policy(config, call.policy)).revision;
  return session;
}

ShellExecutor& Runner::State::shell() {
  const std::scoped_lock lock(shell_mutex);
  if (!executor) executor.emplace(setup.environment, setup.config->tools.shell);
  return *executor;
}

std::shared_ptr<Environment> local_environment(const ProviderSettings& settings) {
  return std::make_shared<LocalEnvironment>(settings);
}

}  // namespace cordon

#include "calls/runner/session_place.hpp"

#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/session/running_calls.hpp"
#include "execution/sandbox/call_records.hpp"
#include "policy/config/settings.hpp"
#include "policy/credentials.hpp"

namespace cordon::runner {
namespace {

/// Calls share a space if their policies differ only in the session's grants, and in what gives no access. So
/// a call that flags have narrowed has a space of its own.
std::string space_of(const CallPolicy& call) {
  Policy policy = call.policy;
  Guards& guards = policy.guards;
  const std::vector<Widening> grants = lasting_grants(call);
  if (guards.network != Network::hosts) guards.allow_hosts.clear();
  if (guards.network == Network::hosts) guards.network = Network::off;
  guards.optional_ports = guards.ask_before = guards.refuse = guards.allow_commands = {};
  policy.approved = policy.trusted = policy.programs = policy.benign = {};
  // Its sockets and its proxy's login are each call's own.
  for (const std::string_view name : {policy::git_credential, policy::no_git_credential})
    std::erase(guards.credentials, name);
  policy.temp_directory.clear();
  policy.memory = policy.max_processes = 0;
  policy.ask = policy.undo = policy.require_full = false;

  std::string text;
  for (const config::Setting& setting : config::settings()) {
    config::Setting::Value value = setting.value_in(policy);
    if (auto* list = std::get_if<config::Texts>(&value)) {
      for (const Widening& grant : grants) {
        if (setting.grant.granted == nullptr) break;
        for (const std::string& entry : grant.*setting.grant.granted) std::erase(*list, entry);
      }
      text += base::join(*list, {"\0", 1});
    }
    if (const auto* word = std::get_if<std::string_view>(&value)) text += *word;
    if (const auto* toggle = std::get_if<bool>(&value)) text += *toggle ? "1" : "0";
    text += '\n';
  }
  return base::stable_digest(text);
}

}  // namespace

std::vector<Widening> lasting_grants(const CallPolicy& call) {
  std::vector<Widening> grants{call.kept};
  for (const ProjectGrant& grant : call.project_grants) grants.push_back(grant.widening);
  return grants;
}

bool covers(const Policy& now, Policy used) {
  // The one that a Runner keeps for its calls is no grant.
  used.temp_directory.clear();
  // These are checked at a launch, and the command has had its own.
  used.approved = now.approved;
  return now.mode == Mode::danger_full_access || !config::what_widens(now, used);
}

std::string Placement::directory_here() const {
  return session::running_directory(state_->setup.config->state_directory, state_->setup.session->id());
}

Result<> Placement::apply(const Call& shown, Command& command, Policy& policy) {
  const RunnerSetup& setup = state_->setup;
  command.place.reset();
  if (!setup.session || !sandbox::can_keep_running || command.is_agent || policy.dry_run) return {};
  const bool has_record = command.keep_running;
  const std::shared_ptr<Machine> machine = setup.environment->machine();
  SessionPlace place{.directory = directory_here(),
                     .space = space_of(standing_),
                     .starts_space = has_record || kind_ == Kind::job || setup.long_lived,
                     .idle = setup.config->idle_timeout,
                     .is_server = setup.long_lived};
  if (!setup.target.empty()) {
    place.directory =
        session::running_directory(CORDON_TRY(machine->facts()).state_directory, setup.session->id());
    if (has_record) CORDON_TRY(session::note_target(directory_here(), setup.target, place.directory));
  }
  const bool is_in_use = !setup.long_lived && CORDON_TRY(machine->is_space_in_use(place));
  if (!place.starts_space && !is_in_use) return {};

  // A yes that was kept for the session has become part of its policy.
  const CallPolicy now = covers(standing_.policy, policy) ? standing_ : CORDON_TRY(state_->policy());
  place.is_peer = covers(now.policy, policy) && space_of(now) == place.space;
  held_ = now.policy;
  if (has_record)
    place.record = session::make_record(
        shown, now, CORDON_TRY(setup.session->status(*setup.config)).selected_preset, *setup.config);
  if (policy.mode == Mode::workspace_write && policy.temp == TempArea::private_directory &&
      policy.temp_directory.empty())
    policy.temp_directory = place.temp_directory = CORDON_TRY(machine->temp_directory_of(place, is_in_use));
  command.place = std::move(place);
  return {};
}

void Placement::check_kept(const std::optional<SessionPlace>& place, Outcome& outcome) const {
  if (outcome.kept_processes == 0) return;
  if (const Result<CallPolicy> now = state_->policy(); now && covers(now->policy, held_)) return;
  end_kept(place, outcome);
  outcome.sandbox.notes.emplace_back(
      outcome.kept_processes > 0
          ? "what the command left behind could not be ended; see 'cordon session ps'"
          : "what the command left behind was ended, since the session no longer allows all that it held");
}

void Placement::end_kept(const std::optional<SessionPlace>& place, Outcome& outcome) const {
  if (outcome.kept_processes > 0 && place && session::end_recorded_call(directory_here(), place->record))
    outcome.leftover_processes = std::exchange(outcome.kept_processes, 0);
}

}  // namespace cordon::runner

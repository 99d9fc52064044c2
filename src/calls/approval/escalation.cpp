#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/approval/grant_scope.hpp"
#include "cordon/approval.hpp"
#include "execution/remote/remote.hpp"
#include "execution/remote/target.hpp"
#include "policy/config/settings.hpp"
#include "policy/host_lists.hpp"
#include "policy/quantities.hpp"

namespace cordon {
namespace {

using base::concat;
using base::quote;
using Strings = std::vector<std::string>;

std::unexpected<Error> invalid(std::string_view why) {
  return fail(codes::escalation_invalid, concat("invalid escalation: ", why));
}

std::unexpected<Error> not_wider(std::string_view why) {
  return fail(codes::escalation_not_wider,
              concat(why, ", so nobody was asked and nothing ran; call again without the escalation fields"));
}

/// Any failure here is the request's fault, unless the target could not be asked.
template <class Value>
Result<Value> or_invalid(Result<Value> value) {
  if (!value && !remote::is_connection_failure(value.error())) return invalid(value.error().message);
  return value;
}

Result<Strings> resolved(Machine& machine, const Strings& paths, const std::string& directory) {
  Strings all;
  for (const std::string& given : paths) {
    if (!given.empty()) all.push_back(CORDON_TRY(machine.resolve(given, directory)).path);
  }
  return all;
}

/// An abstract socket, @NAME, is no path.
Result<Strings> resolved_sockets(Machine& machine, const Strings& sockets, const std::string& directory) {
  Strings all;
  for (const std::string& socket : sockets) {
    base::append(
        all, socket.starts_with('@') ? Strings{socket} : CORDON_TRY(resolved(machine, {socket}, directory)));
  }
  return all;
}

Result<Strings> expanded_hosts(Strings hosts) {
  std::erase(hosts, "");
  return policy::expand_host_patterns(hosts);
}

Result<Strings> parsed_ports(Strings ports) {
  std::erase(ports, "");
  return policy::parse_ports(ports);
}

Result<Widening> requested(Machine& machine, const EscalationFields& fields, const std::string& directory) {
  std::size_t entries = 0;
  for (const config::Setting& setting : config::escalation_settings())
    entries += (fields.*setting.grant.asked).size();
  if (entries > max_escalation_entries) {
    return fail(codes::usage,
                concat("it names more than ", std::to_string(max_escalation_entries), " paths and hosts"));
  }
  Widening wanted;
  wanted.write = CORDON_TRY(resolved(machine, fields.write, directory));
  wanted.read = CORDON_TRY(resolved(machine, fields.read, directory));
  wanted.sockets = CORDON_TRY(resolved_sockets(machine, fields.sockets, directory));
  wanted.hosts = CORDON_TRY(expanded_hosts(fields.hosts));
  wanted.publish = CORDON_TRY(parsed_ports(fields.publish));
  wanted.local_ports = CORDON_TRY(parsed_ports(fields.local_ports));
  if (fields.mode.empty()) return wanted;
  if (!wanted.empty()) return fail(codes::usage, "ask for a mode or for named paths and hosts, not both");
  wanted.mode = CORDON_TRY(parse_mode(fields.mode));
  return wanted;
}

/// What `wanted` would make readable, named so that the person sees it. A writable path is a readable one.
Strings hidden_among(const Widening& wanted, PolicySurvey& survey) {
  Strings hidden = wanted.read;
  base::append(hidden, wanted.write);
  std::erase_if(hidden, [&](const std::string& path) { return survey.reading[path].allowed; });
  for (const std::string& path : survey.hidden_paths) {
    if (base::is_within_any(path, wanted.read)) hidden.push_back(path);
  }
  return base::outermost(std::move(hidden));
}

Result<Strings> unreachable_among(const Strings& hosts, const Guards& guards) {
  if (guards.network != Network::hosts) return guards.network == Network::on ? Strings() : hosts;
  const std::vector<policy::HostPattern> listed = CORDON_TRY(policy::parse_host_patterns(guards.allow_hosts));
  Strings unreachable;
  for (const policy::HostPattern& wanted : CORDON_TRY(policy::parse_host_patterns(hosts))) {
    const auto allows = [&](const policy::HostPattern& entry) {
      // A private address has to be listed itself, so `*` is not taken to cover any address.
      return approval::names_all_of(entry, wanted) && (!entry.port || entry.port == wanted.port) &&
             (entry.host.address || !wanted.host.address);
    };
    if (std::ranges::none_of(listed, allows)) unreachable.push_back(policy::to_string(wanted));
  }
  return unreachable;
}

void drop_repeats(Strings& list) {
  std::ranges::sort(list);
  list.erase(std::unique(list.begin(), list.end()), list.end());
}

/// The part of `wanted` that the policy refuses now.
Result<Widening> still_refused(Machine& machine, Widening wanted, const Policy& policy) {
  Strings paths = wanted.write;
  base::append(paths, wanted.read);
  PolicySurvey survey = CORDON_TRY(machine.survey(policy, paths));
  const Guards& guards = policy.guards;
  std::erase_if(wanted.write, [&](const std::string& path) { return survey.writing[path].allowed; });
  wanted.read = hidden_among(wanted, survey);
  std::erase_if(wanted.sockets, [&](const std::string& path) {
    return guards.sockets == Demand::off || base::is_within_any(path, survey.open_sockets);
  });
  wanted.hosts = CORDON_TRY(unreachable_among(wanted.hosts, guards));
  const auto drop_open_ports = [&](Strings& ports, const Strings& open) {
    std::erase_if(ports, [&](const std::string& port) {
      return guards.network == Network::on || base::contains(open, port);
    });
  };
  drop_open_ports(wanted.publish, guards.publish);
  drop_open_ports(wanted.local_ports, guards.local_ports);
  drop_repeats(wanted.write);
  drop_repeats(wanted.sockets);
  return wanted;
}

/// Nobody is asked for what a yes could not give.
Result<> check_grantable(Machine& machine, const Policy& policy, const Widening& widening) {
  PolicySurvey widened = CORDON_TRY(machine.survey(widen(policy, widening), widening.write));
  const Strings unmakeable = CORDON_TRY(machine.unmakeable_among(widening.write));
  for (const std::string& path : widening.write) {
    if (base::contains(unmakeable, path))
      return fail(codes::usage, quote(path) + " is absent and cannot be made");
    if (const PathVerdict& verdict = widened.writing[path]; !verdict.allowed) {
      return fail(codes::usage, concat(quote(path), " cannot be made writable: the `", verdict.by.rule,
                                       "` rule for ", quote(verdict.by.path), " would still refuse it"));
    }
  }
  return {};
}

Result<Widening> strictly_wider(Machine& machine, const Widening& wanted, const Policy& policy) {
  if (policy.mode == Mode::danger_full_access || (wanted.mode && *wanted.mode <= policy.mode)) {
    return not_wider(concat("the request to ", describe(wanted), " is not wider than the current mode, ",
                            to_string(policy.mode)));
  }
  if (wanted.mode) return wanted;
  Widening widening = CORDON_TRY(still_refused(machine, wanted, policy));
  if (widening.empty()) return not_wider(concat("this call may already ", describe(wanted)));
  CORDON_TRY(or_invalid(check_grantable(machine, policy, widening)));
  return widening;
}

}  // namespace

Escalation Escalation::to_start(Call call, CallPolicy policy, std::string pattern, std::string effect,
                                std::string reason) {
  Escalation escalation;
  escalation.call_ = std::move(call);
  escalation.policy_ = std::move(policy);
  escalation.widening_.commands = {std::move(pattern)};
  escalation.justification_ =
      effect.empty() ? std::move(reason) : concat("it would ", effect, ", and ", reason);
  escalation.effect_ = std::move(effect);
  return escalation;
}

Result<std::optional<Escalation>> check_escalation(const EscalationFields& fields, const Call& call,
                                                   const CallPolicy& policy) {
  const std::string& workspace = policy.policy.workspace;
  const std::string directory =
      base::is_absolute(call.directory) ? call.directory : base::child_of(workspace, call.directory);
  const std::shared_ptr<Machine> machine = remote::machine_of(policy.policy.target);
  const Widening wanted = CORDON_TRY(or_invalid(requested(*machine, fields, directory)));
  const bool is_justified = !base::trimmed(fields.justification).empty();
  if (wanted.empty() && !is_justified) return std::nullopt;
  if (wanted.empty()) {
    return invalid("a justification needs a mode or paths to ask for; leave it out of a plain call");
  }
  if (policy.approved) return invalid("this call has been widened once already");

  Escalation escalation;
  // First, since a caller that is told only to add a justification would ask again in vain.
  escalation.widening_ = CORDON_TRY(strictly_wider(*machine, wanted, policy.policy));
  if (!is_justified) return invalid("it needs a justification, for the person who is asked");
  if (fields.justification.size() > max_justification_bytes) {
    return invalid(
        concat("the justification is longer than ", std::to_string(max_justification_bytes), " bytes"));
  }
  escalation.call_ = call;
  escalation.call_.directory = CORDON_TRY(or_invalid(machine->resolve(directory, workspace))).path;
  escalation.policy_ = policy;
  escalation.justification_ = fields.justification;
  return escalation;
}

}  // namespace cordon

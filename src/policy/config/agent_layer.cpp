#include "policy/config/agent_layer.hpp"

#include <utility>

#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/config/agent_places.hpp"
#include "policy/config/agent_records.hpp"
#include "policy/credential_stores.hpp"
#include "policy/host_lists.hpp"
#include "policy/private_home.hpp"

namespace cordon::config {

Result<AgentLayer> AgentLayer::make(const AgentChoice& agent, const std::string& workspace) {
  const AgentProfile& profile = agent.profile;
  const Places places = CORDON_TRY(Places::of(profile, workspace));
  AgentLayer layer{.must_confine = agent.allows_full_access ? "" : profile.name};
  layer.settings.protect = CORDON_TRY(places.find(profile.settings));
  if (!agent.runs_inside) return layer;
  layer.settings.write = places.state;
  // People link their settings from a repository of dotfiles. A command could make a link that `*` matches.
  std::vector<std::string> own = profile.settings;
  std::erase_if(
      own, [](const std::string& entry) { return !entry.starts_with("{state}") || entry.contains('*'); });
  layer.settings.read = policy::targets_in_home(CORDON_TRY(places.find(own)));
  layer.settings.benign = CORDON_TRY(places.find(profile.benign));
  (agent.hides_records ? layer.settings.hide : layer.protected_records) =
      CORDON_TRY(records_of_other_projects(profile, places));
  if (!agent.substitutes.empty()) {
    // It holds what stands in for those in every project.
    layer.settings.hide.push_back(agent.substitutes);
    for (Part& store : CORDON_TRY(filtered_stores(profile, places)))
      layer.settings.hide.push_back(std::move(store.path));
  }
  layer.hosts = CORDON_TRY(policy::expand_host_patterns(profile.hosts));
  layer.logins = policy::logins_in(places.state);
  layer.secrets = profile.secrets;
  // What the profile itself sets is no secret of the user's.
  for (const std::string& change : profile.environment) {
    if (std::string name = change.substr(0, change.find('=')); !name.ends_with('?'))
      layer.secrets.push_back(std::move(name));
  }
  return layer;
}

Policy AgentLayer::over(Policy policy) const {
  PolicyOverlay all = settings;
  base::append(all.protect, protected_records);
  for (const std::string& path : all.protect) {
    if (!base::contains(policy.guards.protect, path)) policy.guards.optional_protect.push_back(path);
  }
  if (policy.guards.network != Network::on && !hosts.empty()) {
    // A list that `off` has overruled must not come back with the vendor's hosts.
    if (policy.guards.network == Network::off) policy.guards.allow_hosts.clear();
    all.network = Network::hosts;
    all.allow_hosts = hosts;
  }
  if (base::contains(policy.guards.hide, policy::credentials_list)) base::append(all.read, logins);
  base::append(policy.guards.secret_names.keep, secrets);
  // The agent's own records are no part of its work.
  base::append(policy.history.skipped, settings.write);
  return overlaid(std::move(policy), all);
}

}  // namespace cordon::config

#include "execution/sandbox/diagnosis.hpp"

#include <algorithm>
#include <tuple>

#include "base/conventions.hpp"
#include "base/text.hpp"
#include "execution/sandbox/linux/host_faults.hpp"
#include "execution/sandbox/programs.hpp"
#include "launcher/protocol/assessment.hpp"

namespace cordon::sandbox {
namespace {

std::vector<Lack> find_lacks(const std::vector<BackendStatus>& survey, const std::string& launcher) {
  std::vector<Lack> lacks;
  const auto add = [&](std::string feature, std::string cost, HostFault fault) {
    lacks.push_back({std::move(feature), std::move(cost), std::move(fault.why), std::move(fault.fix)});
  };
  const auto chosen = std::ranges::find_if(survey, &BackendStatus::usable);
  const bool has_mounts = chosen != survey.end() && chosen->name != "landlock";
  const auto first = std::ranges::find(survey, "namespace", &BackendStatus::name);
  if (first != survey.end() && !first->usable) {
    const HostFault fault = fault_of_namespaces(first->reason, launcher);
    add("namespaces",
        base::concat(
            "dry runs and overlays on caches",
            has_mounts ? "" : "; hiding and enforced protection in writable directories; a private loopback"),
        {fault.why.empty() ? first->reason : fault.why, first->fix});
  }
  if (chosen == survey.end() || chosen->name == "custom") return lacks;
  if (chosen->evidence != Evidence::kernel) {
    add("watch",
        base::concat("exact lists of refusals, --ask, rules on commands, changes to git's config, and ports",
                     has_mounts ? "" : "; host lists; refusing changes to metadata"),
        fault_of_the_watch());
  }
  if (has_mounts && chosen->landlock_abi == 0) {
    add("landlock", "refusing writes to FIFOs outside, and signals to your other processes",
        fault_of_landlock());
  } else if (!has_mounts && chosen->landlock_abi < protocol::landlock_abi::tcp) {
    add("landlock-tcp", "host lists, ports, and loopback behind a closed network", fault_of_landlock());
  }
  return lacks;
}

}  // namespace

Diagnosis diagnose_host(Provider& provider) {
  Diagnosis diagnosis;
  const HostTraits host = HostTraits::find();
  std::vector<std::string> words;
  for (const auto& [holds, trait, description] :
       {std::tuple{host.is_wsl2, "wsl2", "WSL2"},
        {host.is_gvisor, "gvisor", "gVisor"},
        {host.is_container, "container", "a container"},
        {host.apparmor_restricts, "apparmor", "AppArmor restricts user namespaces"}}) {
    if (!holds) continue;
    diagnosis.traits.emplace_back(trait);
    words.emplace_back(description);
  }
  diagnosis.description = base::join(words, "; ");
  if (const Result<ConfinedPolicy> plain =
          ConfinedPolicy::from({.mode = Mode::read_only, .workspace = base::neutral_directory()}))
    diagnosis.lacks = find_lacks(provider.survey(*plain), find_launcher(provider.settings()));
  return diagnosis;
}

Result<std::string> apparmor_profile(const ProviderSettings& settings) {
  const std::string launcher = find_launcher(settings);
  // AppArmor would read these as a pattern, or as the end of the path.
  if (launcher.find_first_of("\"\\*?[]{}^") != std::string::npos || base::inert(launcher) != launcher)
    return fail(codes::usage, base::concat("AppArmor cannot name ", base::quote(launcher), "; move cordon"));
  return base::concat(
      "# Lets cordon's launcher use user namespaces. It leaves this profile before it starts a command.\n"
      "abi <abi/4.0>,\n\nprofile ",
      apparmor_profile_name(launcher), " \"", launcher, "\" flags=(unconfined) {\n  userns,\n}\n");
}

}  // namespace cordon::sandbox

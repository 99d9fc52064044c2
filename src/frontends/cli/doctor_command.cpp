#include "base/conventions.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/report/json.hpp"
#include "execution/sandbox/diagnosis.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/explanation.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/policy_flags.hpp"
#include "frontends/cli/verification.hpp"
#include "policy/config/agent_places.hpp"
#include "policy/config/agent_profiles.hpp"
#include "policy/config/choice.hpp"

namespace cordon::cli {
namespace {

using base::concat;

std::string describe(const BackendStatus& backend, bool is_chosen) {
  const std::string name =
      concat(is_chosen ? "* " : "  ", backend.name, std::string(12 - backend.name.size(), ' '));
  const std::string indent(name.size(), ' ');
  if (!backend.usable)
    return concat(name, "unusable: ", backend.reason, "\n", indent, "fix: ", backend.fix, "\n");
  std::string text = concat(name, backend.name == "custom" ? "not probed" : "usable", "; enforcement ",
                            to_string(backend.enforcement));
  if (!backend.gaps.empty()) text += concat(" (gaps: ", base::join(backend.gaps, ", "), ")");
  text += concat("; evidence ", to_string(backend.evidence));
  if (backend.landlock_abi > 0) text += "; Landlock ABI " + std::to_string(backend.landlock_abi);
  const std::string guards = describe_guards(backend.guards);
  return concat(text, "\n", indent, "guards: ", guards.empty() ? "none" : guards, "\n");
}

report::Json backend_json(const BackendStatus& backend) {
  if (!backend.usable)
    return {{"name", backend.name}, {"usable", false}, {"reason", backend.reason}, {"fix", backend.fix}};
  report::Json object{{"name", backend.name}, {"usable", true}};
  object["enforcement"] = to_string(backend.enforcement);
  object["gaps"] = backend.gaps;
  object["guards"] = report::to_json(backend.guards);
  object["evidence"] = to_string(backend.evidence);
  object["landlock_abi"] = backend.landlock_abi;
  return object;
}

std::string describe_lacks(const std::vector<sandbox::Lack>& lacks) {
  std::string text;
  for (const sandbox::Lack& lack : lacks) {
    text += concat("\nMissing: ", lack.feature, "\n  lost: ", lack.cost, "\n  why:  ", lack.why,
                   "\n  fix:  ", lack.fix, "\n");
  }
  return text;
}

report::Json lacks_json(const std::vector<sandbox::Lack>& lacks) {
  report::Json list = report::Json::array();
  for (const sandbox::Lack& lack : lacks)
    list.push_back({{"feature", lack.feature}, {"lost", lack.cost}, {"why", lack.why}, {"fix", lack.fix}});
  return list;
}

/// From name to program.
Result<std::map<std::string, std::string>> installed_agents(const Config& config) {
  std::map<std::string, std::string> found;
  for (const AgentProfile& profile : CORDON_TRY(config::agent_profiles(config))) {
    if (std::string program = config::installed_program(profile); !program.empty())
      found.emplace(profile.name, std::move(program));
  }
  return found;
}

/// The doctor is about the host, so it also works where there is no workspace to speak of.
Result<ConfinedPolicy> policy_to_examine(const RunnerSetup& setup) {
  const Result<std::string> workspace = config::choose_workspace(setup.workspace);
  if (!workspace && setup.workspace) return std::unexpected(workspace.error());
  const config::Choice choice =
      CORDON_TRY(config::Choice::make(*setup.config, setup.preset, setup.settings, workspace.value_or("")));
  Policy policy = CORDON_TRY(choice.over(setup.config->policy("/")));
  policy.workspace = workspace.value_or(base::neutral_directory());
  policy.mode = workspace ? std::min(policy.mode, Mode::workspace_write) : Mode::read_only;
  policy.cache_home.clear();
  return ConfinedPolicy::from(std::move(policy));
}

}  // namespace

Result<int> doctor_main(Arguments arguments) {
  PolicyFlags flags;
  bool json = false;
  bool verify = false;
  bool wants_profile = false;
  Parser parser(
      "cordon doctor",
      "Tries each backend, and shows what it would give under the policy. Exits with 125 if none works.",
      "Examples:\n  cordon doctor\n  cordon doctor --preset strict --json\n  cordon doctor --verify");
  flags.declare(parser);
  parser.flag("--json", json, "Print JSON");
  parser.flag("--verify", verify,
              "Also test each backend on a fixture; exit 1 if it does less than it claims");
  parser.flag("--apparmor-profile", wants_profile,
              "Print the AppArmor profile that allows cordon's namespaces");
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;

  const RunnerSetup setup = CORDON_TRY(flags.setup());
  const Config& config = *setup.config;
  if (wants_profile) {
    print(CORDON_TRY(sandbox::apparmor_profile(config.provider)));
    return 0;
  }
  const ConfinedPolicy examined = CORDON_TRY(policy_to_examine(setup));
  Provider provider(config.provider);
  const std::vector<BackendStatus> survey = provider.survey(examined);
  const sandbox::Diagnosis host = sandbox::diagnose_host(provider);
  const auto chosen = std::ranges::find_if(survey, &BackendStatus::usable);
  const std::map<std::string, std::string> agents = CORDON_TRY(installed_agents(config));
  verify::Verification verification;
  if (verify)
    verification = CORDON_TRY(verify::verify_backends(config.provider, survey, examined.policy().watch));
  if (json) {
    report::Json result = report::versioned_object();
    result["version"] = CORDON_VERSION;
    report::set_bytes(result, "config", config.path);
    report::set_bytes(result, "state_directory", config.state_directory);
    result["backend"] = chosen != survey.end() ? report::Json(chosen->name) : report::Json();
    report::Json& backends = result["backends"] = report::Json::array();
    for (const BackendStatus& backend : survey) backends.push_back(backend_json(backend));
    result["host"] = host.traits;
    result["missing"] = lacks_json(host.lacks);
    result["agents"] = agents;
    if (verify) result["verification"] = verification_json(verification);
    print_json(result);
  } else {
    std::string text =
        concat("config  ", base::inert(config.path), !base::exists(config.path) ? " (absent)" : "",
               "\nstate   ", base::inert(config.state_directory),
               host.description.empty() ? "" : "\nhost    ", host.description, "\n\n");
    for (auto backend = survey.begin(); backend != survey.end(); ++backend)
      text += describe(*backend, backend == chosen);
    print(text + (chosen != survey.end() ? "\n* is the one that commands get.\n"
                                         : "\nNo backend works, so confined commands are refused.\n"));
    print(describe_lacks(host.lacks));
    if (!agents.empty()) print("\nAgents found:\n");
    for (const auto& [name, program] : agents) print(concat("  ", name, " (", base::inert(program), ")\n"));
    print(describe_verification(verification));
  }
  if (chosen == survey.end()) return exit_refused;
  return verify && !verification.passed() ? 1 : 0;
}

}  // namespace cordon::cli

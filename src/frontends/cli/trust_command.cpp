#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/approval/exchanges.hpp"
#include "calls/session/project_layer.hpp"
#include "calls/session/project_trust.hpp"
#include "execution/remote/remote.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/policy_flags.hpp"
#include "frontends/cli/step_flags.hpp"

namespace cordon::cli {
namespace {

constexpr const char* trust_examples = R"(Examples:
  cordon trust
  cordon trust --yes
  cordon trust --revoke)";

std::string show_widenings(const std::string& file, const std::vector<std::string>& rules) {
  std::string text = base::quote(file) + " lets commands do more:\n";
  for (const std::string& rule : rules) {
    const std::string_view widening = config::setting_with_key(rule.substr(0, rule.find(' '))).widening;
    text += base::concat("  ", rule, "  (", widening.empty() ? "more questions" : widening, ")\n");
  }
  return text;
}

/// False if the person says no.
Result<bool> trust_file(Machine& machine, const policy::FoundProjectFile& file,
                        const session::ProjectTrust& trust, bool is_agreed) {
  const std::vector<std::string> rules = CORDON_TRY(session::rules_to_trust(machine, file));
  if (rules.empty()) {
    tell(base::quote(file.path) + " widens nothing, so it needs no trust");
    return true;
  }
  const std::string shown = show_widenings(file.path, rules);
  const bool is_known = trust.accepted(file.bytes) == rules;
  if (is_agreed || is_known || !approval::is_interactive()) {
    print(shown);
    if (!is_agreed && !is_known)
      return fail(codes::usage, "there is no terminal to ask on; to accept this, pass --yes");
  } else if (!CORDON_TRY(confirm(base::concat("cordon: ", shown, "Trust this text? [y/N] ")))) {
    return false;
  }
  if (!is_known) CORDON_TRY(trust.accept(file.bytes, rules));
  tell(
      base::concat(is_known ? "already " : "", "trusted, until the text changes or 'cordon trust --revoke'"));
  return true;
}

/// It reads no file, so that it works on one that is broken or gone.
Result<int> revoke_trust(const std::string& state, const std::string& workspace, const std::string& target) {
  bool found = false;
  for (std::string directory = workspace;; directory = base::parent_of(directory)) {
    const std::string file = base::child_of(directory, policy::project_file_name);
    if (CORDON_TRY(session::ProjectTrust(state, file, target).revoke())) {
      tell(base::quote(file) + " is no longer trusted; commands that are running keep what they have");
      found = true;
    }
    if (base::is_root(directory)) break;
  }
  if (!found) tell("nothing is trusted for " + base::quote(workspace));
  return 0;
}

}  // namespace

Result<int> trust_main(Arguments arguments) {
  bool yes = false;
  bool revoke = false;
  ProjectFlags flags;
  Parser parser("cordon trust", "Shows what the project's .cordon.toml would widen, and accepts that text.",
                trust_examples);
  parser.flag("--yes", yes, "Accept it without being asked");
  parser.flag("--revoke", revoke, "Take back the trust in every text of it");
  flags.declare(parser, "The project (default: this directory)");
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  if (yes && revoke) return fail(codes::usage, "--yes and --revoke cannot be used together");

  const Config config = CORDON_TRY(load_config(flags.config_path));
  const std::string target = CORDON_TRY(checked_target(flags.target));
  const std::shared_ptr<Machine> machine = remote::machine_of(target, config.provider);
  if (revoke) {
    const std::string place = CORDON_TRY(machine->resolve(flags.workspace.value_or("."), ".")).path;
    return revoke_trust(config.state_directory, place, target);
  }
  const std::string workspace = CORDON_TRY(machine->choose_workspace(flags.workspace));
  std::vector<policy::FoundProjectFile> files = CORDON_TRY(machine->project_files(workspace));
  std::erase_if(files, [](const policy::FoundProjectFile& file) { return !file.exists; });
  if (files.empty())
    return fail(codes::usage, base::concat("there is no ", policy::project_file_name, " in or above ",
                                           base::quote(workspace)));
  for (const policy::FoundProjectFile& file : files) {
    const session::ProjectTrust trust(config.state_directory, file.path, target);
    if (CORDON_TRY(trust_file(*machine, file, trust, yes))) continue;
    tell("not trusted");
    return 1;
  }
  return 0;
}

}  // namespace cordon::cli

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/session/project_grants.hpp"
#include "execution/remote/remote.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/policy_flags.hpp"
#include "frontends/cli/step_flags.hpp"

namespace cordon::cli {
namespace {

constexpr const char* grants_examples = R"(Examples:
  cordon grants
  cordon grants revoke 3f9a01c2
  cordon grants revoke all)";

void list_grants(const session::ProjectGrants& project, const std::string& workspace, bool json) {
  const session::ProjectGrants::Listing listing = project.list();
  std::ranges::for_each(listing.problems, tell);
  report::Json result = report::versioned_object();
  result["grants"] = report::Json::array();
  report::set_bytes(result, "workspace", workspace);
  for (const ProjectGrant& grant : listing.grants) {
    result["grants"].push_back(session::to_json(grant));
    if (json) continue;
    print(base::concat(base::inert(grant.id), "  ", describe(grant.widening), "  (given under ",
                       to_string(grant.given_under), " at ", base::inert(grant.created), ")\n"));
  }
  if (json) print_json(result);
  if (!json && listing.grants.empty()) tell("nothing is kept for " + base::quote(workspace));
}

}  // namespace

Result<int> grants_main(Arguments arguments) {
  bool json = false;
  std::optional<std::string> action;
  std::optional<std::string> id;
  ProjectFlags flags;
  Parser parser("cordon grants", "Lists or revokes what you have allowed always for this project.",
                grants_examples);
  parser.positional("revoke", action, "End a grant, and what sessions have left running with it");
  parser.positional("ID", id, "A grant's id, or all");
  parser.flag("--json", json, "Print JSON");
  flags.declare(parser, "The project (default: this directory)");
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  if (action && (action != "revoke" || !id))
    return fail(codes::usage, "expected 'cordon grants', or 'cordon grants revoke' with an ID or all");

  const std::string target = CORDON_TRY(checked_target(flags.target));
  // Not as a workspace, since one that is gone may still have grants. So may a target that is gone.
  const std::string named = flags.workspace.value_or(".");
  const std::shared_ptr<Machine> machine = remote::machine_of(target);
  const Result<base::ResolvedPath> resolved = machine->resolve(named, ".");
  const std::string workspace = !resolved && base::is_tidy(named) ? named : CORDON_TRY(resolved).path;
  const session::ProjectGrants project(CORDON_TRY(load_config(flags.config_path)).state_directory, workspace,
                                       target);
  if (action) {
    const std::size_t count = CORDON_TRY(project.revoke(*id));
    if (!json) tell("revoked " + base::counted(count, "grant"));
  }
  if (!action || json) list_grants(project, workspace, json);
  return 0;
}

}  // namespace cordon::cli

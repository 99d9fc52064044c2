#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "base/windows/pure/identity.hpp"
#include "execution/sandbox/access_lists.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "launcher/windows/ledger.hpp"

namespace cordon::cli {
namespace {

std::string describe_release(launcher::Release outcome, const std::string& path) {
  if (outcome == launcher::Release::path_gone)
    return path + " was not found; if it was moved it still has its entry, so name it with --workspace";
  return (outcome == launcher::Release::removed ? "removed the entry of " : "there is no entry on ") + path;
}

}  // namespace

const std::string_view acl_summary = "List or remove the access entries that workspaces keep";

Result<int> acl_main(Arguments arguments) {
  std::string action;
  bool all = false;
  std::vector<std::string> paths;
  Parser parser("cordon acl", "Lists or removes the entry that windows-acl adds, once, to each workspace.",
                "Examples:\n  cordon acl list\n  cordon acl remove --workspace .\n  cordon acl remove --all");
  parser.positional("ACTION", action, "list or remove");
  parser.flag("--all", all, "Remove the entry of every listed workspace");
  parser.option("--workspace", "DIR", paths, "Remove all of cordon's entries from this path; repeatable");
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  if (action != "list" && action != "remove")
    return fail(codes::usage,
                base::concat("unknown action ", base::quote(action), "; expected list or remove"));
  const int choices = static_cast<int>(all) + static_cast<int>(!paths.empty());
  if (choices != (action == "remove" ? 1 : 0))
    return fail(codes::usage, "'remove' takes either --workspace or --all, and 'list' takes neither");

  const std::string ledger = CORDON_TRY(sandbox::entry_ledger());
  for (std::string& path : paths) path = CORDON_TRY(base::resolve_path(path)).path;
  if (paths.empty()) paths = launcher::recorded_workspaces(ledger);
  int status = 0;
  for (const std::string& path : paths) {
    if (action == "list") {
      const bool is_gone = !base::exists(path);
      print(
          base::concat(base::inert(path), "\t", win::workspace_sid(path), is_gone ? "\tnot found\n" : "\n"));
    } else if (const Result<launcher::Release> outcome = launcher::release_path(ledger, path)) {
      print(describe_release(*outcome, base::inert(path)) + "\n");
    } else {
      tell(outcome.error().message);
      status = exit_refused;
    }
  }
  return status;
}

}  // namespace cordon::cli

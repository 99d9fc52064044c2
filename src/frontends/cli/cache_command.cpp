#include "base/files.hpp"
#include "base/overlays.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/config.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "policy/caches.hpp"

namespace cordon::cli {

Result<int> cache_main(Arguments arguments) {
  std::string action;
  bool all = false;
  std::optional<std::string> workspace;
  std::optional<std::string> config_path;
  Parser parser("cordon cache", "Lists or removes the tool caches that cordon keeps for each workspace.",
                "Examples:\n  cordon cache list\n  cordon cache prune                those of workspaces "
                "that are gone\n"
                "  cordon cache prune --workspace .\n  cordon cache prune --all");
  parser.positional("ACTION", action, "list or prune");
  parser.flag("--all", all, "Prune every cache");
  parser.option("--workspace", "DIR", workspace, "Prune this workspace's cache");
  parser.option("--config", "FILE", config_path, "The config file");
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  if (action != "list" && action != "prune") {
    return fail(codes::usage,
                base::concat("unknown action ", base::quote(action), "; expected list or prune"));
  }
  if (workspace) workspace = CORDON_TRY(base::resolve_path(*workspace)).path;

  for (const policy::WorkspaceCache& cache :
       policy::list_caches(CORDON_TRY(load_config(config_path)).cache_home)) {
    if (action == "list") {
      print(base::concat(base::inert(cache.workspace), "\t", base::inert(cache.entry), "\n"));
    } else if (all || (workspace ? *workspace == cache.workspace : !base::exists(cache.workspace))) {
      const std::vector<std::string> layers = policy::layers_of(cache.entry);
      if (std::ranges::any_of(layers, base::is_layer_in_use)) {
        tell(base::concat("kept the cache of ", base::inert(cache.workspace),
                          ", which a running command uses"));
        continue;
      }
      for (const std::string& layer : layers) CORDON_TRY(base::remove_tree(layer));
      CORDON_TRY(base::remove_tree(cache.entry));
      print(base::concat("removed the cache of ", base::inert(cache.workspace), "\n"));
    }
  }
  return 0;
}

}  // namespace cordon::cli

#include "policy/commands/irreversible_table.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "policy/commands/sql.hpp"

namespace cordon::policy::commands {
namespace {

using enum IrreversibleRow::Checked;

constexpr Syntax syntaxes[] = {
    {"git",
     "-C|-c|--git-dir|--work-tree|--namespace|--config-env|-o|--pu[sh-option]|--rep[o]|--rece[ive-pack]|--e["
     "xec]",
     "-h|-n|--dr[y-run]"},
    {"gh",
     "-R|--repo|-X|--method|-H|--header|-f|-F|--field|--raw-field|-q|--jq|-t|--title|--subject|-b|--body|-n|-"
     "-notes|--notes-file|--target|--hostname",
     "-h"},
    {"npm",
     "-w|--workspace|--prefix|-C|--registry|--tag|--access|--otp|--loglevel|--userconfig|--cache|--scope|--"
     "globalconfig|--auth-type|--omit|--include|--location|--logs-dir",
     "-h|-H|-?|--usage|--dr[y-run]"},
    {"pnpm|pn|bun",
     "-F|--filter|-C|--dir|--cwd|--registry|--tag|--access|--otp|--loglevel|--reporter|--publish-branch",
     "-h|--dry-run"},
    // Yarn 1 ignores --dry-run, and publishes.
    {"yarn", "--cwd|--registry|--tag|--access|--otp|--new-version|--message", "-h"},
    {"cargo",
     "-p|--package|--registry|--index|--token|--manifest-path|--color|--config|-Z|-C|-F|--features|--target|-"
     "j",
     "-h|-n|--dry-run"},
    {"twine|uv|poetry|hatch|flit|pdm",
     "-r|--repository|--repository-url|-u|--username|-p|--password|-t|--token|--index|--publish-url|-C|--"
     "directory|--project",
     "-h|--dry-run"},
    {"mvn|mvnw|gradle|gradlew", "-pl|--projects|-P|-f|-p|-x|--exclude-task|--task|--tests",
     "-h|-?|-m|--dry-run|--task-graph", true},
    {"terraform|tofu", "-var|-var-file|-target|-replace", "-help|-h", true},
    {"pulumi", "-C|--cwd|-s|--stack|-m|--message|--color", "-h|--preview-only"},
    {"cdk|sam|serverless|sls", "--profile|--region|-a|--app|-c|--context|-s|--stage|-m|--method", "-h"},
    {"kubectl|oc|helm",
     "-n|--namespace|--context|--kube-context|--kubeconfig|--cluster|--user|--as|-s|--server|-l|--selector|-"
     "o|--output|-v|--v|--token|--username|--password|--as-group|--as-uid|--cache-dir|--certificate-"
     "authority|--client-certificate|--client-key|--tls-server-name|--request-timeout|--profile|--kube-token|"
     "--kube-as-user|--kube-as-group",
     "-h|--dry-run"},
    {"aws", "--profile|--region|--output|--endpoint-url|--query|--color|--exclude|--include",
     "-h|--dry-run|--dryrun|--generate-cli-skeleton"},
    {"gcloud|az",
     "--project|--account|--configuration|--zone|--region|--format|--filter|--subscription|-o|--output|--"
     "query|--delete-destination",
     "-h|--dry-run|--dryrun"},
    {"gsutil", "-o|-h|-u|-i", ""},
    {"docker|podman|docker-compose|podman-compose",
     "-H|--host|-c|--context|--config|-l|--log-level|--connection|-p|--project-name|--profile|--project-"
     "directory|--file|--env-file|--filter",
     "-h|--dry-run"},
    {"psql|dropdb",
     "-c|--com[mand]|-d|--dbname|-h|--host|-p|--port|-U|--username|-f|--file|-v|--set|-o|-F|-P|-L|-R|-T",
     "-?|-V|--version"},
    {"mysql|mariadb|mysqladmin|mariadb-admin",
     "-e|--exe[cute]|--loose*execute|--*init*command*|-h|--host|-u|--user|-P|--port|-D|--database|-S|--"
     "socket",
     "-?|-I|-V|--version", false, "-p"},
    {"mongosh", "--eval", "-h|--version|--build-info"},
    {"mongo", "--eval|-eval", "-h|--version", true},
    {"redis-cli|valkey-cli",
     "-h|-p|-s|-a|-u|-n|-t|-r|-i|-d|-D|--user|--pass|--show-pushes|--sni|--cacert*|--cert|--key|--tls-"
     "cipher*",
     "-v|--version"},
    {"rails|rake", "-f|-I|-r|-R|-C", "-h|-H|-n|--dry-run|-T|--tasks|-D|--describe|-P|--prereqs|-W|--where"},
    {"alembic", "-c|--config|-n|--name|-x", "-h|--sql"},
    {"flyway|dotnet", "", "-h|-?", true},
};

std::optional<std::string> destructive_sql(const Arguments& arguments) {
  std::string script;
  for (const std::string_view part :
       arguments.values_of("-c|--com[mand]|-e|--exe[cute]|--loose*execute|--*init*command*"))
    script += base::concat(part, "\n;");
  return destructive_statement(script);
}

std::optional<std::string> destructive_mongo_call(const Arguments& arguments) {
  for (const std::string_view script : arguments.values_of("--eval|-eval")) {
    std::string tight(script);
    std::erase_if(tight, [](char each) { return std::string_view(" \t\r\n'\"").contains(each); });
    // These remove one document at most.
    for (const char* const call : {".explain().remove(", ".remove({},true", ".remove({},{justOne:true"})
      base::replace_all(tight, call, "");
    if (is_word("*.dropDatabase(*|*.drop()*|*.drop({*|*.deleteMany({}*|*.remove({}*|*Command({drop:*|"
                "*Command({dropDatabase:*|*Command(dropDatabase)*|*deleteMany:{filter:{}*|*{q:{},limit:0*",
                tight))
      return std::string(script);
  }
  return std::nullopt;
}

std::string operands_after(const Arguments& arguments, std::string_view command) {
  const auto rest = arguments.after(command).value_or(std::vector<std::string_view>());
  return base::join({rest.begin(), rest.end()}, " ");
}

/// Yarn 1 publishes in spite of a `--help` that comes any later.
std::optional<std::string> yarn_publication(const Arguments& arguments) {
  if (arguments.has_up_to_next("-h|--help", "publish")) return std::nullopt;
  return operands_after(arguments, "... publish");
}

/// Any later, `help` can be one more value of an option, as in `--instance-ids i-1 help`.
std::optional<std::string> aws_resources(const Arguments& arguments) {
  constexpr std::string_view verbs =
      "delete-*|batch-delete-*|terminate-*|purge-*|schedule-key-deletion|deploy|update-stack|execute-change-"
      "set";
  if (arguments.has_up_to_next("help", verbs)) return std::nullopt;
  return operands_after(arguments, base::concat("* ", verbs));
}

std::optional<std::string> cdk_deployment(const Arguments& arguments) {
  const std::vector<std::string_view> methods = arguments.values_of("-m|--method");
  if (!methods.empty() && methods.back() == "prepare-change-set") return std::nullopt;
  return operands_after(arguments, "deploy");
}

std::optional<std::string> api_path(const Arguments& arguments, std::string_view method,
                                    std::string_view paths) {
  const std::vector<std::string_view> methods = arguments.values_of("-X|--method");
  if (methods.empty() || base::ascii_lower(methods.back()) != method) return std::nullopt;
  for (const std::string_view path : arguments.after("api").value_or(std::vector<std::string_view>())) {
    if (is_word(paths, path)) return std::string(path);
  }
  return std::nullopt;
}

std::optional<std::string> api_deletion(const Arguments& arguments) {
  return api_path(arguments, "delete", "*/*");
}

std::optional<std::string> api_merge(const Arguments& arguments) {
  return api_path(arguments, "put", "*/pulls/*/merge");
}

/// A sync into a local directory deletes only what undo can bring back.
std::optional<std::string> synced_bucket(const Arguments& arguments) {
  const std::optional<std::vector<std::string_view>> places = arguments.after("... sync|rsync");
  if (!places || places->size() < 2) return std::nullopt;
  const auto bucket = std::ranges::find_if(places->begin() + 1, places->end(), [](std::string_view place) {
    return is_word("s3://*|gs://*", place);
  });
  return bucket == places->end() ? std::nullopt : std::optional<std::string>(*bucket);
}

/// It deletes unless it is told not to.
std::optional<std::string> synced_container(const Arguments& arguments) {
  return arguments.turns_off("--delete-destination") ? std::nullopt : std::optional(std::string());
}

/// `git push origin :` pushes the branches that both sides have, and deletes none.
std::optional<std::string> deleted_refs(const Arguments& arguments) {
  std::vector<std::string> refs;
  for (std::string_view word : arguments.after("push").value_or(std::vector<std::string_view>())) {
    if (word.starts_with('+')) word.remove_prefix(1);
    if (word.size() > 1 && word[0] == ':') refs.emplace_back(word.substr(1));
  }
  return refs.empty() ? std::nullopt : std::optional(base::join(refs, " "));
}

/// Before the verb, such a word makes another command of it. After the verb, it is only a name.
std::optional<std::string> cloud_resources(const Arguments& arguments) {
  const auto names =
      arguments.after("... delete|delete-batch|delete-instances|delete-version|bulk-delete|purge|destroy");
  const auto after_other = arguments.after("... help|config|describe|list|show|read|create|ssh|find|search");
  // That empties a CDN's cache.
  if (arguments.after("cdn|afd endpoint purge")) return std::nullopt;
  if (!names || (after_other && after_other->size() > names->size())) return std::nullopt;
  return base::join({names->begin(), names->end()}, " ");
}

std::optional<std::string> published_draft(const Arguments& arguments) {
  if (!arguments.turns_off("--draft")) return std::nullopt;
  return operands_after(arguments, "release edit");
}

/// Redis reads a command's name in any case.
std::optional<std::string> redis_flush(const Arguments& arguments) {
  for (const std::string_view word : arguments.after("").value_or(std::vector<std::string_view>())) {
    if (is_word("flushall|flushdb", base::ascii_lower(word)) &&
        (arguments.after(word) ||
         (arguments.has("--cluster") && arguments.after(base::concat("call * ", word)))))
      return std::string();
  }
  return std::nullopt;
}

/// So does mysqladmin, which takes several.
std::optional<std::string> mysqladmin_drop(const Arguments& arguments) {
  for (const std::string_view word : arguments.after("").value_or(std::vector<std::string_view>())) {
    if (is_word("dr[op]", base::ascii_lower(word)))
      return operands_after(arguments, base::concat("... ", word));
  }
  return std::nullopt;
}

constexpr std::string_view loses_commits = "commits that only the remote has are lost";
constexpr std::string_view lands_merge = "others get the merge at once, and it may start a deployment";
constexpr std::string_view sends_release = "a release notifies people, and may start a deployment";
constexpr std::string_view gone_from_forge = "GitHub has no sure way to bring it back";
constexpr std::string_view stays_published = "others can fetch it at once, and the version is used up";
constexpr std::string_view breaks_dependents = "whatever depends on it breaks, and the version is used up";
constexpr std::string_view changes_live = "it can replace or delete live resources, with their data";
constexpr std::string_view destroys_live = "the resources go, with their data";
constexpr std::string_view loses_volume = "the data in a volume has no other copy";
constexpr std::string_view loses_rows = "undo has no copy of a server's data";

constexpr IrreversibleRow shipped_rows[] = {
    {"git", "push", "delete {} on the remote", loses_commits, "", "", tried, deleted_refs},
    {"git", "push", "delete on the remote: {a ref}", loses_commits, "-d|--de[lete]", "", tried},
    {"git", "push", "overwrite and delete refs on {the remote}", loses_commits, "--m[irror]", "", tried},
    {"git", "push", "delete the refs that only {the remote} has", loses_commits, "--pru[ne]", "", tried},
    {"git", "push", "force-push to {the remote}", loses_commits, "-f|--force|--force-w[ith-lease]|+*", "",
     tried},

    {"gh", "pr merge", "merge pull request {of this branch}", lands_merge, "", "--disable-auto", tried},
    {"gh", "api", "merge {}", lands_merge, "", "", tried, api_merge},
    {"gh", "pr close", "delete the branch of pull request {}", loses_commits, "-d|--delete-branch"},
    {"gh", "repo sync *", "overwrite a branch on GitHub", loses_commits, "--force"},
    {"gh", "release create|new", "publish release {on GitHub}", sends_release, "", "-d|--draft"},
    {"gh", "release edit", "publish release {on GitHub}", sends_release, "", "", untried, published_draft},
    {"gh", "release delete|delete-asset", "delete release {on GitHub}", gone_from_forge},
    {"gh", "repo delete", "delete the repository {on GitHub}", gone_from_forge},
    {"gh", "issue|gist|label|project|run|codespace|cs delete", "delete {something} on GitHub",
     gone_from_forge},
    {"gh", "secret|variable delete|remove", "delete {something} on GitHub", gone_from_forge},
    {"gh", "api", "delete {}", gone_from_forge, "", "", tried, api_deletion},

    {"npm", "pu[blish]", "publish {this package}", stays_published, "", "", tried},
    {"npm", "unp[ublish]", "unpublish {this package}", breaks_dependents, "", "", tried},
    {"pnpm|pn|bun|cargo|uv|poetry|hatch|flit|pdm|lerna", "publish", "publish {this package}",
     stays_published},
    {"changeset", "publish", "publish packages of this project", stays_published, "", "", untried, nullptr,
     "-h|--help"},
    {"pnpm|pn", "recursive|multi|m publish", "publish packages of this project", stays_published},
    {"pnpm|pn", "unpublish", "unpublish {this package}", breaks_dependents, "", "", untried, nullptr,
     "--dry-run"},
    {"yarn", "npm publish", "publish this package", stays_published, "", "-n|--dry-run"},
    {"yarn", "workspace|workspaces|*/* ... npm publish", "publish packages of this project", stays_published,
     "", "-n|--dry-run"},
    {"yarn", "publish", "publish {this package}", stays_published, "", "", untried, yarn_publication,
     "-h|--help"},
    {"yarn", "workspace * publish", "publish a package of this project", stays_published, "", "", untried,
     yarn_publication, "-h|--help"},
    {"twine", "upload", "publish {this package}", stays_published},
    {"gem", "pu[sh]", "publish {this gem}", stays_published},
    {"gem", "y[ank]", "unpublish {this gem}", breaks_dependents},
    {"dotnet", "nuget push", "publish {this package}", stays_published},
    {"dotnet", "nuget delete", "unpublish {this package}", breaks_dependents},
    {"mvn|mvnw", "... deploy|deploy:deploy*|*:maven-deploy-plugin:*deploy*", "publish this project",
     stays_published},
    {"mvn|mvnw", "... release:perform|*:maven-release-plugin:*perform", "publish this project",
     stays_published, "", "-DdryRun"},
    {"gradle|gradlew", "... publishPlugins|*:publishPlugins", "publish this project", stays_published, "",
     "--validate-only"},
    {"gradle|gradlew",
     "... pub[lish]|*:publish|publish*Repository|*:publish*Repository|"
     "*publishToSonatype|*publish*MavenCentral",
     "publish this project", stays_published},

    {"terraform|tofu", "destroy", "destroy this infrastructure", destroys_live},
    {"terraform|tofu", "apply", "destroy this infrastructure", destroys_live, "-destroy|--destroy"},
    {"terraform|tofu", "apply", "apply {the plan} to live infrastructure", changes_live, "",
     "-refresh-only|--refresh-only"},
    {"pulumi", "up|update", "change live infrastructure", changes_live},
    {"pulumi", "destroy|down|dn", "destroy this infrastructure", destroys_live},
    {"cdk", "deploy", "deploy {this stack}", changes_live, "", "--no-execute", untried, cdk_deployment},
    {"sam", "deploy", "deploy {this stack}", changes_live, "", "--no-execute-changeset"},
    {"serverless|sls", "deploy", "deploy {this stack}", changes_live, "", "list"},
    {"cdk", "destroy", "destroy {this stack}", destroys_live},
    {"sam", "delete", "destroy {this stack}", destroys_live},
    {"serverless|sls", "remove", "destroy {this stack}", destroys_live},
    {"aws", "cloudformation deploy|update-stack|execute-change-set", "change a live stack", changes_live, "",
     "--no-execute-changeset", untried, aws_resources},

    {"kubectl|oc", "delete", "delete {resources} in the cluster", destroys_live},
    {"kubectl|oc", "delete", "delete {resources} in the cluster", destroys_live, "--raw", "", untried,
     nullptr, "--dry-run"},
    {"kubectl|oc", "apply", "delete what the files leave out from the cluster", destroys_live, "--prune"},
    {"kubectl|oc", "replace", "delete and recreate {resources} in the cluster", destroys_live, "--force"},
    {"helm", "uninstall|un|delete|del", "uninstall {a release} from the cluster", destroys_live},
    {"aws", "s3 rm|rb", "delete {objects}", destroys_live, "", "help"},
    {"aws", "s3 sync", "delete objects in {}", destroys_live, "--delete", "", untried, synced_bucket},
    {"aws", "* delete-*|batch-delete-*|terminate-*|purge-*|schedule-key-deletion",
     "delete {resources} in AWS", destroys_live, "", "delete-message|delete-message-batch|delete-tags",
     untried, aws_resources},
    {"gcloud|az", "", "delete {resources} in the cloud", destroys_live, "", "", untried, cloud_resources},
    {"gcloud", "... storage rm", "delete {objects}", destroys_live},
    {"gcloud", "... storage rsync", "delete objects in {}", destroys_live,
     "--delete-unmatched-destination-objects", "", untried, synced_bucket},
    {"az", "storage remove", "delete {objects}", destroys_live},
    {"az", "storage ... blob sync", "delete what the source lacks from the container", destroys_live, "", "",
     untried, synced_container},
    {"gsutil", "rm|del|delete|remove|rb|rmdir|deletebucket|removebucket*", "delete {objects}", destroys_live},
    {"gsutil", "rsync", "delete objects in {}", destroys_live, "-d", "-n", untried, synced_bucket},

    {"docker|podman", "volume rm|remove", "delete the volume {}", loses_volume},
    {"docker|podman", "volume prune", "delete unused volumes", loses_volume},
    {"docker|podman", "system prune", "delete unused volumes", loses_volume, "--volumes"},
    {"podman", "system reset", "delete all containers and volumes", loses_volume},
    {"docker|podman", "compose ... down", "delete this project's volumes", loses_volume, "-v|--volume[s]"},
    {"docker-compose|podman-compose", "down", "delete this project's volumes", loses_volume,
     "-v|--volume[s]"},

    {"psql", "", "run {}", loses_rows, "", "", tried, destructive_sql},
    {"mysql|mariadb", "", "run {}", loses_rows, "", "", untried, destructive_sql},
    {"mongosh|mongo", "", "run {}", loses_rows, "", "", untried, destructive_mongo_call},
    {"dropdb", "", "drop the database {}", loses_rows, "*", "", tried},
    {"mysqladmin|mariadb-admin", "", "drop the database {}", loses_rows, "", "", untried, mysqladmin_drop},
    {"redis-cli|valkey-cli", "", "delete every key", loses_rows, "", "", untried, redis_flush},
    {"prisma", "migrate reset", "reset the database", loses_rows},
    {"prisma", "db push", "drop data in the database", loses_rows, "--force-reset|--accept-data-loss"},
    {"supabase", "db reset", "reset the database", loses_rows},
    {"rails|rake", "... db:drop:all|db:purge:all", "empty every environment's database", loses_rows},
    {"rails|rake",
     "... "
     "db:setup*|db:structure:load*|db:drop*|db:reset*|db:purge*|db:truncate_all|db:migrate:reset|db:schema:"
     "load*|db:seed:replant",
     "reset the database", loses_rows, "", "RAILS_ENV=test"},
    {"manage|django-admin|django", "flush", "empty the database", loses_rows},
    {"manage|django-admin|django", "migrate * ... zero", "drop an app's tables", loses_rows, "",
     "--plan|--fake|--check"},
    {"alembic", "downgrade base", "drop the migrated tables", loses_rows},
    {"flyway", "... clean", "drop everything in the database", loses_rows, "", "help"},
    {"liquibase", "... drop-all|dropAll|dropall|DROPALL", "drop everything in the database", loses_rows},
    {"artisan", "migrate:fresh|migrate:reset|migrate:refresh|db:wipe", "reset the database", loses_rows, "",
     "--pretend"},
    {"mix", "ecto.drop|ecto.reset", "drop the database", loses_rows, "", "", untried, nullptr, "-h|--help"},
    {"mix", "do ... ecto.drop|ecto.drop,|ecto.reset|ecto.reset,", "drop the database", loses_rows, "", "",
     untried, nullptr, "-h|--help"},
    {"sqlx|diesel", "database|db drop|reset", "drop the database", loses_rows},
    {"dotnet", "ef database drop", "drop the database", loses_rows, "", "--dry-run"},
};

}  // namespace

std::span<const IrreversibleRow> irreversible_rows() {
  return shipped_rows;
}

Syntax syntax_of(std::string_view program) {
  const auto* const known =
      std::ranges::find_if(syntaxes, [&](const Syntax& each) { return is_word(each.programs, program); });
  return known == std::end(syntaxes) ? Syntax{.harmless = "-h"} : *known;
}

}  // namespace cordon::policy::commands

#include <array>
#include <cmath>
#include <set>

#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/report/json.hpp"
#include "calls/session/agent_commands.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/step_flags.hpp"
#include "frontends/cli/step_lines.hpp"

namespace cordon::cli {
namespace {

using base::concat;

constexpr std::size_t usual_history_limit = 100;

std::string rounded_size(std::uint64_t bytes) {
  constexpr std::array units{" KiB", " MiB", " GiB"};
  std::size_t unit = 0;
  double size = static_cast<double>(bytes) / 1024;
  for (; size >= 1024 && unit + 1 < units.size(); ++unit) size /= 1024;
  const auto tenths = std::llround(size * 10);
  return concat(std::to_string(tenths / 10), tenths % 10 == 0 ? "" : "." + std::to_string(tenths % 10),
                units.at(unit));
}

void print_pruned(const PruneResult& result, const ProjectFlags& project, bool was_forced) {
  print(concat("freed ", result.freed_bytes == 0 ? "nothing" : rounded_size(result.freed_bytes), "; ",
               result.kept.empty() ? "no steps are left\n" : "these are left:\n"));
  for (const PruneResult::Kept& kept : result.kept)
    print(concat("  ", base::inert(kept.project), "  (", base::counted(kept.steps, "step"), ", ",
                 rounded_size(kept.bytes), ")\n"));
  if (!was_forced && !result.kept.empty())
    project.advise(
        "'cordon history --prune --force' drops all of this project's steps, which then cannot be undone");
}

/// SIZE_MAX for all.
Result<std::size_t> parse_history_limit(const std::string& text) {
  const std::optional<std::size_t> number = base::parse_number<std::size_t>(text);
  if (!number)
    return fail(codes::usage, "--limit is a number of steps, or 0 for all, not " + base::quote(text));
  return *number == 0 ? SIZE_MAX : *number;
}

/// Adds the agents' commands that have no step, where they belong in time.
Result<Endings> add_logged_commands(const Runner& runner, const HistoryQuery& query,
                                    const ProjectFlags& project, std::vector<Step>& steps) {
  std::set<Endings::key_type> with_steps;
  for (const Step& step : steps) with_steps.emplace(step.session, step.command);
  Endings endings;
  std::vector<Step> others;
  for (auto& [step, ending] :
       CORDON_TRY(session::logged_commands(runner.config(), *project.workspace, query.session))) {
    endings[{step.session, step.command}] = ending;
    if (!with_steps.contains({step.session, step.command})) others.push_back(std::move(step));
  }
  std::ranges::move(others, std::back_inserter(steps));
  std::ranges::sort(steps, std::greater(), [](const Step& step) {
    return std::tuple(std::chrono::floor<std::chrono::seconds>(step.ended), step.command, step.number);
  });
  return endings;
}

Result<> print_history(const Runner& runner, HistoryQuery query, const ProjectFlags& project, bool all,
                       bool json) {
  const std::size_t limit = query.limit;
  if (limit != SIZE_MAX) query.limit = all ? SIZE_MAX : limit + 1;
  std::vector<Step> steps = CORDON_TRY(runner.history(query));
  const Endings endings = all ? CORDON_TRY(add_logged_commands(runner, query, project, steps)) : Endings{};
  const bool has_more = steps.size() > limit;
  if (has_more) steps.resize(limit);
  if (json) {
    report::Json result = report::to_json(steps);
    for (std::size_t at = 0; at < steps.size(); ++at) {
      report::Json& row = result["steps"][at];
      const auto ending = endings.find({steps[at].session, steps[at].command});
      if (ending != endings.end() && !ending->second.empty()) row["ending"] = ending->second;
      if (steps[at].number == 0) row["step"] = row["changes"] = nullptr;
    }
    print_json(result);
    return {};
  }
  print(list_steps(steps, endings));
  if (has_more) tell("older steps are left out; --limit N shows more, and --limit 0 all");
  if (steps.empty()) {
    tell(concat("there are no steps in ", base::quote(*project.workspace),
                query.session.empty() ? "" : " of session " + base::quote(query.session),
                query.paths.empty() ? "" : concat(" that changed '", project.shown(query.paths[0]), "'")));
  }
  return {};
}

}  // namespace

Result<int> history_main(Arguments arguments) {
  ProjectFlags project;
  std::optional<std::string> path;
  std::optional<std::string> session;
  std::optional<std::string> limit;
  bool json = false;
  bool all = false;
  bool prune = false;
  bool force = false;
  Parser parser("cordon history", "Lists this project's steps that changed something, newest first.",
                "Examples:\n  cordon history\n  cordon history src/main.c\n  cordon history --prune");
  parser.positional("PATH", path, "Only the steps that changed this file or directory");
  parser.option("--session", "ID", session, "Only this session's steps");
  parser.option("--limit", "N", limit, "Only the newest N, or 0 for all (default: 100, and all with --json)");
  parser.flag("--all", all, "Also the commands of agents that changed no file");
  parser.flag("--json", json, "Print the result as JSON");
  parser.flag("--prune", prune,
              "Free disk space: drop what has expired or can be made again, in all projects");
  parser.flag("--force", force, "With --prune, also drop all of this project's steps");
  project.declare(parser);
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  if (all && (path || prune)) return fail(codes::usage, "--all cannot be used with a path or --prune");
  if (force && !prune) return fail(codes::usage, "--force goes with --prune");
  if (prune && (path || session || limit))
    return fail(codes::usage, "--prune cannot be limited by a path, --session or --limit");

  HistoryQuery query{.limit = json ? SIZE_MAX : usual_history_limit};
  query.session = CORDON_TRY(session_of_steps(session));
  if (limit) query.limit = CORDON_TRY(parse_history_limit(*limit));
  if (path) query.paths.push_back(*path);
  const Runner runner = CORDON_TRY(project.runner());
  CORDON_TRY(project.resolve(runner, query.paths));
  if (prune) {
    const PruneResult result = CORDON_TRY(runner.prune(force));
    json ? print_json(report::to_json(result)) : print_pruned(result, project, force);
  } else {
    CORDON_TRY(print_history(runner, std::move(query), project, all, json));
  }
  return 0;
}

}  // namespace cordon::cli

#include "base/environment.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/report/json.hpp"
#include "calls/session/project_layer.hpp"
#include "execution/environment/machine.hpp"
#include "execution/sandbox/launcher_process.hpp"
#include "execution/sandbox/planning.hpp"
#include "frontends/cli/command_rules.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/policy_flags.hpp"
#include "frontends/cli/rule_file.hpp"
#include "launcher/protocol/path_rules.hpp"
#include "launcher/protocol/plan.hpp"
#include "policy/git/explanation.hpp"
#include "policy/git/secrets.hpp"
#include "policy/guard_reasons.hpp"
#include "policy/named_paths.hpp"

namespace cordon::cli {
namespace {

using base::concat;

struct PathAnswer {
  PathVerdict writing{true, {"", std::string(rules::mode)}};
  bool readable = true;
  /// For a socket.
  std::optional<bool> connectable;
  std::string reason = "danger-full-access confines nothing";
};

/// Only mounting an overlay shows whether it can be had.
bool has_overlay_of(const std::string& path, protocol::Plan plan) {
  plan.argv.clear();
  for (auto* list : {&plan.network.proxy, &plan.environment.with_proxy, &plan.network.published_ports,
                     &plan.network.local_ports})
    list->clear();
  const Result<protocol::Status> status = sandbox::run_launcher(plan, {.directory = "/"}, {});
  if (!status || !status->features) return false;
  return base::is_within_any(path, plan.files.caches.paths) ? status->features->overlays_caches
                                                            : status->features->overlays_temp;
}

/// Some places are writable because the backend gives commands their own.
std::optional<PathVerdict> verdict_of_backend(const ConfinedPolicy& confined, const Config& config,
                                              const std::string& path) {
  if (base::contains(protocol::harmless_devices, path))
    return PathVerdict{true, {path, std::string(rules::device)}};
  const Result<protocol::Plan> plan =
      sandbox::make_plan({"true"}, confined, config.provider, base::environment());
  if (!plan || !(base::is_within(path, "/dev/shm") || base::is_within_any(path, plan->files.overlaid())))
    return std::nullopt;
  const std::vector<BackendStatus> survey = Provider(config.provider).survey(confined);
  const auto chosen = std::ranges::find_if(survey, &BackendStatus::usable);
  if (chosen == survey.end()) return std::nullopt;
  if (base::is_within_any(path, plan->files.overlaid()) && !has_overlay_of(path, *plan)) return std::nullopt;
  const protocol::PathRules applied(*plan, *protocol::parse_backend(chosen->name));
  const protocol::PathRules::Verdict verdict = applied.may_write(path);
  return PathVerdict{verdict.allowed, {std::string(verdict.path), std::string(verdict.rule)}};
}

/// Outside the writable roots no rule is needed for them, but no grant can reach them either.
std::optional<PathVerdict> verdict_of_trust(const Policy& policy, const std::string& path) {
  for (const std::string& own : policy.trusted) {
    const Result<base::ResolvedPath> resolved = base::resolve_path(own);
    if (resolved && base::is_within(path, resolved->path))
      return PathVerdict{false, {resolved->path, std::string(rules::trust)}};
  }
  return std::nullopt;
}

/// How to get more from `cordon run` with the same flags. Empty where there is no way.
struct GrantFlags {
  std::string_view write;
  std::string_view socket;
  std::string_view read;
};

/// Names a flag only after trying what it grants.
std::string advice(const ConfinedPolicy& confined, std::string_view flag, const std::string& path,
                   const PathRule& refusing) {
  if (flag.empty()) return "; the session's approval policy lets nobody allow more";
  const std::string& granted = refusing.rule == rules::protect ? refusing.path : path;
  const Result<ConfinedPolicy> widened = ConfinedPolicy::from(widen(confined.policy(), {.write = {granted}}));
  if (!widened || !widened->may_write(path).allowed ||
      this_machine()->unmakeable_among({granted}) != Machine::Paths())
    return "; no grant can change that";
  return concat("; ", flag, " ", base::shell_word(granted),
                refusing.rule == rules::mode ? " would grant it" : " would lift that");
}

/// Empty for a path that has nothing to do with the workspace's repository or with a lifted guard.
std::string remark_on_git(const policy::git::Layout& layout, const std::string& path, const PathRule& by) {
  for (const auto& [lifted, role] : layout.lifted) {
    if (base::is_within(path, lifted)) return "; " + policy::git::describe_lifting(lifted, role);
  }
  const policy::git::Opening& opening = layout.opening;
  if (by.rule == rules::git) return ", because " + policy::git::describe(opening);
  if (by.rule != rules::mode) return "";
  if (base::is_within(path, opening.directory)) return ", and " + policy::git::describe(opening);
  return opening.is_open() && base::is_within(path, opening.work_tree)
             ? ", which takes in the repository's git directory but not the rest of its work tree"
             : "";
}

std::string remark_on_reading(const ConfinedPolicy& confined, std::string_view flag,
                              const std::string& path) {
  std::string remark = "; it is not readable either";
  const Result<ConfinedPolicy> widened = ConfinedPolicy::from(widen(confined.policy(), {.read = {path}}));
  if (!flag.empty() && widened && widened->may_read(path).allowed)
    remark += concat(", unless with ", flag, " ", base::shell_word(path));
  const std::vector<std::string> tracked = policy::git::readable_through_git(confined, {path});
  return tracked.empty() ? remark : concat(remark, "; ", policy::git::describe_tracked(tracked));
}

PathAnswer examine(const ConfinedPolicy& confined, const Config& config, const std::string& path,
                   const GrantFlags& flags) {
  const Policy& policy = confined.policy();
  PathAnswer answer{confined.may_write(path), confined.may_read(path).allowed};
  if (answer.writing.by.rule == rules::mode)
    answer.writing = verdict_of_trust(policy, path)
                         .or_else([&] { return verdict_of_backend(confined, config, path); })
                         .value_or(answer.writing);
  if (base::is_socket(path)) {
    answer.connectable =
        policy.guards.sockets == Demand::off || base::is_within_any(path, policy::open_sockets(policy));
  }

  const PathRule& by = answer.writing.by;
  const std::string covers =
      concat("the ", by.rule, answer.writing.allowed ? " rule" : " guard", " covers ", base::inert(by.path));
  answer.reason = answer.writing.allowed ? covers
                  : by.rule == rules::mode
                      ? concat("it is outside every writable root of ", to_string(policy.mode))
                      : concat(covers, ", because ", policy::guard_reason(confined, by));
  answer.reason += remark_on_git(confined.git_layout(), path, by);
  if (answer.writing.allowed && !confined.may_write(path).allowed &&
      (by.rule == rules::cache || by.rule == rules::temp)) {
    answer.reason += concat("; changes stay with this ", by.rule == rules::cache ? "workspace" : "sandbox",
                            ", and the host's files stay as they are");
  }
  if (by.rule == rules::hide) answer.reason += remark_on_reading(confined, flags.read, path);
  if (by.rule == rules::shared_memory && policy.mode == Mode::read_only)
    answer.reason += ", of which each command gets an empty one of its own";
  if (by.rule == rules::mode || by.rule == rules::protect)
    answer.reason += advice(confined, flags.write, path, by);
  return answer;
}

}  // namespace

Result<int> why_main(Arguments arguments) {
  PolicyFlags flags;
  bool json = false;
  bool is_command = std::ranges::find(arguments, "--command") < std::ranges::find(arguments, "--");
  std::string path;
  std::vector<std::string> argv;
  Parser parser(
      "cordon why",
      "Says whether the policy lets a command write a path, or lets a command run, and by which rule.",
      "Examples:\n  cordon why ~/.cargo/registry\n  cordon why --mode read-only src/main.c\n"
      "  cordon why --command -- git push --force");
  flags.declare(parser);
  flags.declare_session(parser, "Answer for this session's policy");
  parser.heading(headings::results);
  parser.flag("--command", is_command, "Ask about the command after --, in place of a path; it is not run");
  parser.flag("--json", json, "Print JSON");
  is_command ? parser.command(argv) : parser.positional("PATH", path, "It need not exist");
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;

  const Runner runner = CORDON_TRY(Runner::create(CORDON_TRY(flags.setup())));
  const CallPolicy call = CORDON_TRY(runner.policy());
  const PolicyOverlay preset =
      flags.preset ? CORDON_TRY(runner.config().preset(*flags.preset)).settings : PolicyOverlay();
  if (is_command) {
    CORDON_TRY(explain_command(argv, call, runner.config(), preset, json));
    return 0;
  }

  const GrantFlags grant_flags = !runner.session() ? GrantFlags{"--write", "--allow-socket", "--read"}
                                 : call.approval == ApprovalPolicy::ask
                                     ? GrantFlags{"--escalate-write", "--escalate-socket", "--escalate-read"}
                                     : GrantFlags{};
  const base::ResolvedPath target = CORDON_TRY(base::resolve_path(CORDON_TRY(base::expand_home(path))));
  PathAnswer answer;
  if (call.policy.mode != Mode::danger_full_access)
    answer =
        examine(CORDON_TRY(ConfinedPolicy::from(call.policy)), runner.config(), target.path, grant_flags);
  const auto grant = std::ranges::find_if(call.project_grants, [&](const ProjectGrant& each) {
    return answer.writing.allowed && base::contains(each.widening.write, answer.writing.by.path);
  });
  if (grant != call.project_grants.end())
    answer.reason += concat("; it is kept for this project, until 'cordon grants revoke ", grant->id, "'");
  const std::string file = file_of_rule(call, runner.config(), preset, answer.writing.by);
  if (!file.empty()) answer.reason += "; the rule is from " + base::quote(file);
  std::ranges::for_each(session::notes_on_project(call), tell);
  if (json) {
    report::Json result = report::versioned_object();
    report::set_bytes(result, "path", target.path);
    result["writable"] = answer.writing.allowed;
    result["readable"] = answer.readable;
    if (answer.connectable) result["connectable"] = *answer.connectable;
    result["rule"] = answer.writing.by.rule;
    report::set_bytes(result, "rule_path", answer.writing.by.path);
    if (!file.empty()) report::set_bytes(result, "rule_file", file);
    if (grant != call.project_grants.end()) result["project_grant"] = grant->id;
    print_json(result);
    return 0;
  }
  print(concat(base::inert(target.path),
               answer.writing.allowed ? " is writable: " : " is not writable: ", answer.reason, "\n"));
  if (answer.connectable == true) print("Commands may connect to it.\n");
  if (answer.connectable == false) {
    print(concat("The sockets guard refuses connections to it",
                 grant_flags.socket.empty() ? "" : concat("; ", grant_flags.socket, " would open it"),
                 ".\n"));
  }
  return 0;
}

}  // namespace cordon::cli

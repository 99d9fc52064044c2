#include "base/environment.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/report/json.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/policy_flags.hpp"
#include "launcher/protocol/plan.hpp"
#include "policy/named_paths.hpp"

namespace cordon::cli {
namespace {

using base::concat;

struct Answer {
  PathVerdict writing;
  bool readable = true;
  /// For a socket.
  std::optional<bool> connectable;
};

Answer examine(const ConfinedPolicy& confined, const base::ResolvedPath& target) {
  Answer answer{confined.may_write(target.path), confined.may_read(target.path).allowed};
  if (base::contains(protocol::harmless_devices, target.path))
    answer.writing = {true, {target.path, std::string(rules::device)}};
  const Policy& policy = confined.policy();
  if (base::is_socket(target.path)) {
    answer.connectable = policy.guards.sockets == Demand::off ||
                         base::is_within_any(target.path, policy::open_sockets(policy));
  }
  return answer;
}

std::string reason_for(const PathVerdict& verdict, Mode mode) {
  const std::string where = base::inert(verdict.by.path);
  const std::string& rule = verdict.by.rule;
  if (mode == Mode::danger_full_access) return "danger-full-access confines nothing";
  if (rule == rules::mode)
    return concat("it is outside every writable root of ", to_string(mode), "; --write would grant it");
  if (rule == rules::trust) return concat(where, " is cordon's own, which no confined command may change");
  if (rule == rules::protect)
    return concat("the protect guard covers ", where, "; --write ", base::shell_word(verdict.by.path),
                  " would lift it");
  if (rule == rules::hide) return concat("the hide guard covers ", where, ", so it is not readable either");
  return concat("the ", rule, " rule covers ", where);
}

}  // namespace

Result<int> why_main(Arguments arguments) {
  PolicyFlags flags;
  bool json = false;
  std::string path;
  Parser parser("cordon why", "Says whether the policy lets a command write a path, and by which rule.",
                "Examples:\n  cordon why ~/.cargo/registry\n  cordon why --mode read-only src/main.c");
  flags.declare(parser);
  parser.flag("--json", json, "Print JSON");
  parser.positional("PATH", path, "It need not exist");
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;

  const Policy policy = CORDON_TRY(flags.policy(CORDON_TRY(flags.load())));
  const base::ResolvedPath target = CORDON_TRY(base::resolve_path(CORDON_TRY(base::expand_home(path))));
  Answer answer{.writing = {true, {"", std::string(rules::mode)}}};
  if (policy.mode != Mode::danger_full_access)
    answer = examine(CORDON_TRY(ConfinedPolicy::from(policy)), target);

  if (json) {
    report::Json result;
    result["schema_version"] = report::schema_version;
    report::set_bytes(result, "path", target.path);
    result["writable"] = answer.writing.allowed;
    result["readable"] = answer.readable;
    if (answer.connectable) result["connectable"] = *answer.connectable;
    result["rule"] = answer.writing.by.rule;
    report::set_bytes(result, "rule_path", answer.writing.by.path);
    print(report::dump(result) + "\n");
    return 0;
  }
  print(concat(base::inert(target.path), answer.writing.allowed ? " is writable: " : " is not writable: ",
               reason_for(answer.writing, policy.mode), "\n"));
  if (answer.connectable) {
    print(*answer.connectable
              ? "Commands may connect to it.\n"
              : "The sockets guard refuses connections to it; --allow-socket would open it.\n");
  }
  return 0;
}

}  // namespace cordon::cli

#include "base/text.hpp"
#include "frontends/tools/wording.hpp"
#include "policy/config/settings.hpp"
#include "policy/quantities.hpp"

namespace cordon::tools {
namespace {

using base::concat;
using Names = std::vector<std::string>;

constexpr std::uint64_t max_refusals_shown = 10;

void add_missing(Names& list, const Names& wanted, const Names& allowed) {
  for (const std::string& name : wanted) {
    if (!base::contains(allowed, name) && !base::contains(list, name)) list.push_back(name);
  }
}

/// A retry starts from the session's policy again, so it must repeat what the refused call was granted.
Widening whole_retry(Widening retry, const Policy& used, const Policy& session) {
  if (retry.mode) return {.mode = retry.mode};
  if (used.mode > session.mode) add_missing(retry.write, {used.workspace}, {});
  for (const config::Setting& setting : config::escalation_settings())
    add_missing(retry.*setting.grant.granted, std::get<Names>(setting.value_in(used)),
                std::get<Names>(setting.value_in(session)));
  return retry;
}

std::string as_fields(const Widening& widening) {
  Names fields;
  if (widening.mode) fields.push_back(concat("sandbox_permissions=\"", to_string(*widening.mode), "\""));
  for (const config::Setting& setting : config::escalation_settings()) {
    const Names& list = widening.*setting.grant.granted;
    if (!list.empty()) fields.push_back(concat(setting.grant.tool_field, "=", report::dump(list)));
  }
  return base::join(fields, ", ");
}

bool is_only_about(std::initializer_list<std::string_view> among, const SandboxFacts& facts) {
  return !facts.denials.empty() && std::ranges::all_of(facts.denials, [&](const Denial& denial) {
    return denial.benign || base::contains(among, denial.rule);
  });
}

std::string advise(const Invocation& call, const SandboxFacts& facts, const Policy& used) {
  constexpr std::string_view give_up = "Do not work around this; tell the user what is needed";
  if (call.retry_tool == "") return concat("you cannot ask for more. ", give_up);
  if (call.retry_tool && !call.unanswered_starts.empty()) {
    return concat("do not work around this. If it is needed, call ", *call.retry_tool,
                  " with commands=", report::dump(call.unanswered_starts),
                  " and a justification; the user will be asked");
  }
  if (is_only_about({rules::command}, facts) || is_only_about({rules::credential}, facts))
    return concat("no escalation is meant for this. ", give_up);
  const Result<CallPolicy> standing = call.runner().policy();
  if (!standing || standing->approval == ApprovalPolicy::never || !call.runner().has_approval_service())
    return concat("escalation is turned off. ", give_up);
  if (!facts.declined.empty())
    return concat("it was asked for while the command waited, and not allowed. ", give_up);

  std::string fields;
  if (!facts.suggested.empty()) {
    fields = as_fields(whole_retry(policy::preferring_ports(facts.suggested), used, standing->policy));
  } else if (facts.denials.empty()) {
    const Mode wider = used.mode == Mode::read_only ? Mode::workspace_write : Mode::danger_full_access;
    fields = concat("writable_paths naming what it must write (or else ", as_fields({.mode = wider}), ")");
  } else if (is_only_about({rules::network, rules::credential}, facts)) {
    const bool can_list_hosts = facts.backend == "namespace" || facts.backend == "bwrap";
    if (!can_list_hosts || used.guards.network == Network::hosts)
      return concat("no grant of hosts would allow it; see the note below. ", give_up);
    fields = "hosts naming what it must reach";
  } else {
    return concat("no grant of paths is suggested for it. ", give_up);
  }
  const std::string& tool = call.request.name;
  const bool is_repeatable = !tool.starts_with("job_") && !tool.starts_with("terminal_");
  return concat("do not work around this. If the access is needed, ",
                call.retry_tool ? "run a command with " + *call.retry_tool
                : is_repeatable ? "repeat this call"
                                : "run the command with bash",
                " once with ", fields, " and a justification; the user will be asked");
}

void list_refusals(Names& lines, const SandboxFacts& facts) {
  std::uint64_t refusals = 0;
  for (const Denial& denial : facts.denials) {
    if (denial.benign || ++refusals > max_refusals_shown) continue;
    lines.push_back(concat("refused: ", base::inert(denial.operation), " ", base::quote(denial.path),
                           denial.program.empty() ? "" : " by " + base::inert(denial.program),
                           " (rule: ", base::inert(denial.rule), ")"));
  }
  const std::uint64_t more = refusals - std::min(refusals, max_refusals_shown) + facts.denials_omitted;
  if (more > 0) lines.push_back(concat("and ", std::to_string(more), " more refusals"));
  if (facts.evidence == Evidence::standard_error)
    lines.emplace_back("this is inferred from the command's messages; the refusal was not observed");
}

}  // namespace

void show_sandbox(Invocation& call, const SandboxFacts& facts, const Policy& used) {
  Names lines;
  if (facts.denied) {
    lines.push_back(is_only_about({rules::command}, facts)      ? "a rule stopped a command"
                    : is_only_about({rules::credential}, facts) ? "a key or a token was withheld"
                    : is_only_about({rules::network, rules::credential}, facts)
                        ? "network access denied"
                        : concat("file access denied under ", to_string(facts.mode), " mode"));
    list_refusals(lines, facts);
    lines.push_back(advise(call, facts, used));
  }
  if (!facts.granted.empty())
    lines.push_back(concat("while it waited, the command was allowed to ", describe(facts.granted)));
  if (facts.enforcement == Enforcement::partial)
    lines.push_back("enforcement is partial on this host; gaps: " +
                    base::inert(base::join(facts.gaps, ", ")));
  for (const std::string& note : facts.notes) {
    if (note != rules_are_off || !call.shared.has_told_rules_are_off.exchange(true))
      lines.push_back(base::inert(note));
  }
  for (const std::string& line : lines) call.reply.notices.push_back("sandbox: " + line);
  call.reply.sandbox = facts;
}

}  // namespace cordon::tools

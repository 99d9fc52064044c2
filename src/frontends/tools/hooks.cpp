#include "base/result.hpp"
#include "base/text.hpp"
#include "frontends/tools/encoding.hpp"
#include "frontends/tools/handlers.hpp"
#include "frontends/tools/wording.hpp"

namespace cordon::tools {
namespace {

using base::concat;

constexpr std::size_t max_said_bytes = 4000;

struct HookResult {
  bool succeeded = false;
  /// Its output, and how it failed.
  std::string said;
};

bool applies(const Hook& hook, Hook::When when, const Invocation& call) {
  return hook.when == when && (hook.tools.empty() || base::contains(hook.tools, call.request.name));
}

/// Under the session's policy as it is now, and never under the call's escalation.
Result<ShellResult> execute(Invocation& call, const Hook& hook) {
  Workbench& bench = call.bench;
  Invocation own{bench, call.request, {}, CORDON_TRY(bench.policy())};
  Command command = CORDON_TRY(bench.shell.prepare(own.policy.policy, hook.command));
  command.timeout = hook.timeout;
  const Invocation::Begun begun = CORDON_TRY(own.begin({.tool = "hook", .command = hook.command}));
  const Reply* reply = hook.when == Hook::When::after ? &call.reply : nullptr;
  return own.run(begun, std::move(command), encode_hook_input(call.request, bench.setup.session, reply));
}

HookResult summarize(const ShellResult& result) {
  std::string text = result.output.text + result.error.text;
  text.erase(text.find_last_not_of(" \n") + 1);
  text.erase(0, text.size() - std::min(text.size(), max_said_bytes));
  const Outcome& outcome = result.outcome;
  const bool succeeded = outcome.exit_code == 0 && !outcome.timed_out && !outcome.cancelled;
  std::vector<std::string> parts;
  if (!text.empty()) parts.push_back(base::inert(text));
  if (!succeeded) parts.push_back(concat("(", describe_ending(outcome), ")"));
  if (outcome.sandbox.denied) parts.emplace_back("(the sandbox refused the hook an access)");
  return {succeeded, base::join(parts, " ")};
}

}  // namespace

Result<> run_hooks_before(Invocation& call) {
  for (const Hook& hook : call.bench.setup.config.tools.hooks) {
    if (!applies(hook, Hook::When::before, call)) continue;
    const HookResult result = summarize(CORDON_TRY(execute(call, hook)));
    if (!result.succeeded)
      return fail(codes::hook_blocked, "the user's hook stopped this call: " + result.said);
    if (!result.said.empty()) call.reply.notices.push_back("hook: " + result.said);
    // The policy may have changed while the hook ran.
    call.policy = CORDON_TRY(call.bench.policy());
  }
  return {};
}

void run_hooks_after(Invocation& call) {
  for (const Hook& hook : call.bench.setup.config.tools.hooks) {
    if (!applies(hook, Hook::When::after, call) || call.stop().stop_requested()) continue;
    const Result<ShellResult> result = execute(call, hook);
    const std::string said = result ? summarize(*result).said : "could not run: " + result.error().message;
    if (!said.empty()) call.reply.notices.push_back("hook: " + said);
  }
}

}  // namespace cordon::tools

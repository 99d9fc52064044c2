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
Result<CommandResult> execute(Invocation& call, const Hook& hook) {
  const Runner& runner = call.runner();
  Command command = CORDON_TRY(runner.shell_command(hook.command));
  command.timeout = hook.timeout;
  command.stop = call.stop();
  const Reply* reply = hook.when == Hook::When::after ? &call.reply : nullptr;
  return runner.run(std::move(command), {.shown = {.tool = "hook", .command = hook.command},
                                         .capture = Capture::end,
                                         .input = encode_hook_input(call.request, *runner.session(), reply),
                                         .on_note = [&](const std::string& text) { call.note(text); }});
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
  for (const Hook& hook : call.runner().config().tools.hooks) {
    if (!applies(hook, Hook::When::before, call)) continue;
    const HookResult result = summarize(CORDON_TRY(execute(call, hook)));
    if (!result.succeeded)
      return fail(codes::hook_blocked, "the user's hook stopped this call: " + result.said);
    if (!result.said.empty()) call.reply.notices.push_back("hook: " + result.said);
  }
  return {};
}

void run_hooks_after(Invocation& call) {
  for (const Hook& hook : call.runner().config().tools.hooks) {
    if (!applies(hook, Hook::When::after, call) || call.stop().stop_requested()) continue;
    const Result<CommandResult> result = execute(call, hook);
    const std::string said = result ? summarize(*result).said : "could not run: " + result.error().message;
    if (!said.empty()) call.reply.notices.push_back("hook: " + said);
  }
}

}  // namespace cordon::tools

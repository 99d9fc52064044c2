#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/tools.hpp"
#include "execution/remote/remote.hpp"
#include "frontends/tools/encoding.hpp"
#include "frontends/tools/handlers.hpp"
#include "frontends/tools/wording.hpp"
#include "policy/config/settings.hpp"

namespace cordon {
namespace {

using base::concat;
using tools::Invocation;
using tools::SharedState;
using tools::Tool;

Result<const Tool*> find_tool(const SharedState& shared, std::string_view name) {
  const auto found = std::ranges::find(shared.tools, name, &Tool::name);
  if (found != shared.tools.end()) return &*found;
  return fail(codes::unknown_tool, "there is no tool " + base::quote(name.substr(0, 100)));
}

Result<> check_setup(const SharedState& shared) {
  const Runner& runner = shared.runner;
  if (!runner.session()) return fail(codes::usage, "the tools need a Runner that has a session");
  for (const Hook& hook : runner.config().tools.hooks) {
    for (const std::string& name : hook.tools) {
      if (const Result<const Tool*> tool = find_tool(shared, name); !tool)
        return fail(codes::config_invalid, "hooks: " + tool.error().message);
    }
  }
  const bool confines = runner.shell_settings().executor == ExecutorKind::confined;
  const bool has_preset = CORDON_TRY(runner.session()->status(runner.config())).selected_preset.has_value();
  if (has_preset && !(runner.has_approval_service() && confines))
    return fail(codes::config_invalid, "presets need both an approval service and the confined executor");
  const Policy policy = CORDON_TRY(runner.policy()).policy;
  if (policy.mode == Mode::danger_full_access) return {};
  if (!confines) {
    return fail(codes::config_invalid,
                concat("the plain executor cannot give ", to_string(policy.mode),
                       "; use the confined one, or ask for danger-full-access by name"));
  }
  CORDON_TRY(remote::machine_of(policy.target)->survey(policy, {}));
  return {};
}

Result<> close_wider_terminals(Invocation& call) {
  for (const JobTable::Entry& entry : call.shared.terminals.list()) {
    if (entry.job->end() || CORDON_TRY(call.runner().allows(*entry.job))) continue;
    entry.job->request_stop();
    call.reply.notices.push_back(entry.id + " is closed, because the policy has narrowed since it opened");
  }
  return {};
}

Result<> perform(const Tool& tool, Invocation& call) {
  CORDON_TRY(close_wider_terminals(call));
  CORDON_TRY(tools::run_hooks_before(call));
  if (Result<> done = tool.run(call); !done) tools::show_error(call, std::move(done).error());
  tools::run_hooks_after(call);
  return {};
}

std::string context_of(const Runner& runner, CallPolicy policy) {
  // With nobody to ask, the model must not be told that it may.
  if (!runner.has_approval_service()) policy.approval = ApprovalPolicy::never;
  return policy_context(policy);
}

void add_pending_notices(Invocation& call) {
  const std::scoped_lock lock(call.shared.pending_mutex);
  for (const std::string& text : std::exchange(call.shared.pending, {})) call.note(text);
}

/// Looks at the policy afresh, so that a slow call cannot bring back an old one.
void add_context_if_changed(Invocation& call) {
  SharedState& shared = call.shared;
  const std::scoped_lock lock(shared.context_mutex);
  const Result<CallPolicy> policy = shared.runner.policy();
  if (!policy || call.stop().stop_requested()) return;
  for (const std::string& text : policy->notes) call.note(text);
  std::string context = context_of(shared.runner, *policy);
  if (context == shared.context_told) return;
  if (shared.runner.session()->log_context(context)) shared.context_told = context;
  call.reply.context = std::move(context);
}

}  // namespace

CallOptions Invocation::options(std::string command, std::string detail) {
  EscalationFields wanted{.mode = arguments.text("sandbox_permissions"),
                          .justification = arguments.text("justification")};
  for (const config::Setting& setting : config::escalation_settings())
    wanted.*setting.grant.asked = arguments.texts(setting.grant.tool_field);
  return {.shown = {.tool = request.name, .command = std::move(command), .detail = std::move(detail)},
          .escalation = std::move(wanted),
          .asking = request.asking,
          .capture = Capture::end,
          .on_note = [this](const std::string& text) { note(text); }};
}

Result<JobTable::Entry> Invocation::start(JobTable& table, const Command& command, CallOptions options) {
  options.on_note = [&state = shared](const std::string& text) {
    const std::scoped_lock lock(state.pending_mutex);
    state.pending.push_back(text);
  };
  return runner().start(table, command, std::move(options), {.terminal = &table == &shared.terminals});
}

void Invocation::note(const std::string& text) {
  base::add_once(reply.notices, "sandbox: " + base::inert(text));
}

Toolbox::Toolbox(std::unique_ptr<SharedState> shared) : shared_(std::move(shared)) {}

Toolbox::~Toolbox() {
  stop_jobs();
}

Result<std::unique_ptr<Toolbox>> Toolbox::over(const Runner& runner) {
  auto shared = std::make_unique<SharedState>(runner.for_a_model());
  CORDON_TRY(check_setup(*shared));
  return std::unique_ptr<Toolbox>(new Toolbox(std::move(shared)));
}

std::string Toolbox::list() const {
  return tools::encode_catalog(shared_->tools);
}

Result<std::string> Toolbox::context() {
  return context_of(shared_->runner, CORDON_TRY(shared_->runner.policy()));
}

Result<ToolResult> Toolbox::call(const ToolCall& request) {
  const Tool& tool = *CORDON_TRY(find_tool(*shared_, request.name));
  Invocation call{*shared_, request, CORDON_TRY(tools::decode_arguments(tool, request.arguments))};
  if (Result<> done = perform(tool, call); !done) tools::show_error(call, std::move(done).error());
  if (!call.stop().stop_requested()) add_pending_notices(call);
  add_context_if_changed(call);
  return tools::encode_reply(call.reply);
}

void Toolbox::stop_jobs() {
  shared_->jobs.request_stop();
  shared_->terminals.request_stop();
}

}  // namespace cordon

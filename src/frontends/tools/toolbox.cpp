#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/tools.hpp"
#include "frontends/tools/encoding.hpp"
#include "frontends/tools/handlers.hpp"
#include "frontends/tools/wording.hpp"

namespace cordon {
namespace {

using base::concat;
using tools::Invocation;
using tools::Tool;
using tools::Workbench;

Result<const Tool*> find_tool(const Workbench& bench, std::string_view name) {
  const auto found = std::ranges::find(bench.tools, name, &Tool::name);
  if (found != bench.tools.end()) return &*found;
  return fail(codes::unknown_tool, "there is no tool " + base::quote(name.substr(0, 100)));
}

Result<> check_setup(Workbench& bench) {
  const ToolSettings& settings = bench.setup.config.tools;
  for (const Hook& hook : settings.hooks) {
    for (const std::string& name : hook.tools) {
      if (const Result<const Tool*> tool = find_tool(bench, name); !tool)
        return fail(codes::config_invalid, "hooks: " + tool.error().message);
    }
  }
  const bool has_preset =
      CORDON_TRY(bench.setup.session.status(bench.setup.config)).selected_preset.has_value();
  if (has_preset && !(settings.approval_service && bench.shell.confines()))
    return fail(codes::config_invalid, "presets need both an approval service and the confined executor");
  const Policy policy = CORDON_TRY(bench.policy()).policy;
  if (policy.mode == Mode::danger_full_access) return {};
  if (!bench.shell.confines()) {
    return fail(codes::config_invalid,
                concat("the plain executor cannot give ", to_string(policy.mode),
                       "; use the confined one, or ask for danger-full-access by name"));
  }
  CORDON_TRY(ConfinedPolicy::from(policy));
  return {};
}

void close_wider_terminals(Invocation& call) {
  for (const JobTable::Entry& entry : call.bench.terminals.list()) {
    if (entry.job->end() || call.covers(*entry.job)) continue;
    entry.job->request_stop();
    call.reply.notices.push_back(entry.id + " is closed, because the policy has narrowed since it opened");
  }
}

Result<> perform(const Tool& tool, Invocation& call) {
  call.policy = CORDON_TRY(call.bench.policy());
  close_wider_terminals(call);
  CORDON_TRY(tools::run_hooks_before(call));
  if (Result<> done = tool.run(call); !done) tools::show_error(call, std::move(done).error());
  tools::run_hooks_after(call);
  return {};
}

std::string context_of(const Workbench& bench, CallPolicy policy) {
  // With nobody to ask, the model must not be told that it may.
  if (!bench.setup.config.tools.approval_service) policy.approval = ApprovalPolicy::never;
  return policy_context(policy);
}

/// Looks at the policy afresh, so that a slow call cannot bring back an old one.
void add_context_if_changed(Invocation& call) {
  Workbench& bench = call.bench;
  const std::scoped_lock lock(bench.context_mutex);
  const Result<CallPolicy> policy = bench.policy();
  if (!policy || call.stop().stop_requested()) return;
  for (const std::string& note : policy->notes) call.reply.notices.push_back("sandbox: " + base::inert(note));
  std::string context = context_of(bench, *policy);
  if (context == bench.context_told) return;
  if (bench.setup.session.log_context(context)) bench.context_told = context;
  call.reply.context = std::move(context);
}

}  // namespace

Toolbox::Toolbox(std::unique_ptr<Workbench> bench) : bench_(std::move(bench)) {}

Toolbox::~Toolbox() {
  stop_jobs();
}

Result<std::unique_ptr<Toolbox>> Toolbox::create(ToolboxSetup setup) {
  auto bench = std::make_unique<Workbench>(std::move(setup));
  CORDON_TRY(check_setup(*bench));
  return std::unique_ptr<Toolbox>(new Toolbox(std::move(bench)));
}

std::string Toolbox::list() const {
  return tools::encode_catalog(bench_->tools);
}

Result<std::string> Toolbox::context() {
  return context_of(*bench_, CORDON_TRY(bench_->policy()));
}

Result<ToolResult> Toolbox::call(const ToolCall& request) {
  const Tool& tool = *CORDON_TRY(find_tool(*bench_, request.name));
  Invocation call{*bench_, request, CORDON_TRY(tools::decode_arguments(tool, request.arguments))};
  if (Result<> done = perform(tool, call); !done) tools::show_error(call, std::move(done).error());
  if (!call.stop().stop_requested()) base::append(call.reply.notices, bench_->pending.take());
  add_context_if_changed(call);
  return tools::encode_reply(call.reply);
}

void Toolbox::stop_jobs() {
  bench_->jobs.request_stop();
  bench_->terminals.request_stop();
}

}  // namespace cordon

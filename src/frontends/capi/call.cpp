#include "frontends/capi/call.hpp"

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "frontends/capi/settings.hpp"
#include "policy/config/policy_overlay.hpp"
#include "policy/host_lists.hpp"

namespace cordon::capi {
namespace {

PolicyOverlay read_overlay(Settings& settings) {
  PolicyOverlay overlay{.mode = settings.parsed("mode", parse_mode),
                        .temp = settings.parsed("temp", parse_temp_area),
                        .require_full = settings.boolean("require-full"),
                        .watch = settings.boolean("watch"),
                        .devices = settings.paths("device"),
                        .protect = settings.all("protect"),
                        .hide = settings.paths("hide"),
                        .allow_sockets = settings.paths("allow-socket"),
                        .network = settings.parsed("network", config::parse_network_switch)};
  const std::vector<std::string> patterns = settings.all("allow-host");
  if (patterns.empty()) return overlay;
  if (overlay.network) settings.reject("allow-host", "it cannot be used together with network");
  Result<std::vector<std::string>> hosts = policy::expand_host_patterns(patterns);
  if (!hosts) settings.reject("allow-host", hosts.error().message);
  overlay.network = Network::hosts;
  overlay.allow_hosts = std::move(hosts).value_or(std::vector<std::string>());
  return overlay;
}

Command read_command(Settings& settings) {
  Command command{.directory = settings.one("directory").value_or(""),
                  .timeout = std::chrono::milliseconds(settings.number("timeout-ms").value_or(0)),
                  .input = settings.number("input-fd").value_or(-1)};
  for (std::string& entry : settings.all("env")) {
    if (entry.starts_with('=') || !entry.contains('='))
      settings.reject("env", "expected NAME=VALUE, not " + base::quote(entry));
    if (!command.environment) command.environment.emplace();
    command.environment->push_back(std::move(entry));
  }
  return command;
}

EscalationFields read_escalation(Settings& settings) {
  return {.mode = settings.one("escalate").value_or(""),
          .write = settings.all("escalate-write"),
          .read = settings.all("escalate-read"),
          .sockets = settings.all("escalate-socket"),
          .hosts = settings.all("escalate-host"),
          .justification = settings.one("justification").value_or("")};
}

Result<> read_call(Settings settings, cordon_call& call) {
  const Config& config = call.host->config;
  PolicyChoice& choice = call.policy;
  const std::optional<std::string> workspace = settings.one("workspace");
  const std::optional<std::string> session = settings.one("session");
  const std::optional<std::string> preset = settings.one("preset");
  choice.overlay = read_overlay(settings);
  choice.write = settings.all("write");
  call.run_only_setting = settings.first_unread();
  call.command = read_command(settings);
  call.escalation = read_escalation(settings);
  CORDON_TRY(settings.finish());

  if (!workspace && !session) return fail(codes::usage, "a call needs the setting 'workspace' or 'session'");
  if (workspace) choice.workspace = CORDON_TRY(resolve_workspace(*workspace));
  if (session) choice.session = CORDON_TRY(Session::open(config, *session));
  if (preset) choice.preset = CORDON_TRY(config.preset(*preset));
  // What widens is resolved once, so that no link made by one run can redirect the next.
  for (std::vector<std::string>* paths : {&choice.write, &choice.overlay.allow_sockets}) {
    for (std::string& path : *paths) {
      if (paths == &choice.write || !path.starts_with('@')) path = CORDON_TRY(base::resolve_path(path)).path;
    }
  }
  if (!call.command.directory.empty())
    call.command.directory = CORDON_TRY(anchored_path(call.command.directory));
  call.command.grace = config.grace;
  call.command.stop = call.stop.get_token();
  return {};
}

Policy with_choice(Policy policy, const PolicyChoice& choice) {
  if (choice.workspace) policy.workspace = *choice.workspace;
  if (choice.preset) policy = overlaid(std::move(policy), choice.preset->settings);
  base::append(policy.write, choice.write);
  return overlaid(std::move(policy), choice.overlay);
}

}  // namespace

Result<CallPolicy> PolicyChoice::resolve(const Config& config) const {
  Policy base = config.policy("");
  if (!session) {
    base.mode = Mode::read_only;
    return CallPolicy{.policy = with_choice(std::move(base), *this)};
  }
  const auto narrow = [this](const Policy& allowed) -> Result<Policy> {
    Policy wanted = with_choice(allowed, *this);
    if (wanted.mode <= allowed.mode) return wanted;
    return fail(codes::usage, base::concat("the session allows only ", to_string(allowed.mode), ", not ",
                                           to_string(wanted.mode), "; use the setting 'escalate'"));
  };
  CallPolicy governed = CORDON_TRY(session->policy(config, std::move(base), narrow));
  if (preset && preset->settings.approval == ApprovalPolicy::never) governed.approval = ApprovalPolicy::never;
  return governed;
}

}  // namespace cordon::capi

using namespace cordon;
using namespace cordon::capi;

cordon_error* cordon_call_new(cordon_context* context, const char* const* argv, const char* const* settings,
                              cordon_call** call) {
  return produce(call, [&]() -> Result<cordon_call*> {
    CORDON_TRY(require({{"context", context}, {"argv", static_cast<const void*>(argv)}}));
    if (argv[0] == nullptr || *argv[0] == '\0') return fail(codes::usage, "no program is named");
    auto made = std::make_unique<cordon_call>();
    made->host = context->host;
    CORDON_TRY(read_call(Settings(settings), *made));
    made->command.argv = strings_of(argv);
    return made.release();
  });
}

cordon_error* cordon_call_on_output(cordon_call* call, cordon_output_callback callback, void* user) {
  return guarded([&]() -> Result<> {
    CORDON_TRY(require({{"call", call}, {"callback", reinterpret_cast<const void*>(callback)}}));
    call->on_output = callback;
    call->output_user = user;
    return {};
  });
}

cordon_error* cordon_call_on_approval(cordon_call* call, cordon_approval_callback callback, void* user) {
  return guarded([&]() -> Result<> {
    CORDON_TRY(require({{"call", call}, {"callback", reinterpret_cast<const void*>(callback)}}));
    call->on_approval = callback;
    call->approval_user = user;
    return {};
  });
}

void cordon_call_cancel(cordon_call* call) {
  if (call != nullptr) call->stop.request_stop();
}

void cordon_call_free(cordon_call* call) {
  delete call;
}

#include "frontends/cli/policy_flags.hpp"

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/session/effective.hpp"
#include "execution/remote/remote.hpp"
#include "execution/remote/target.hpp"
#include "execution/sandbox/planning.hpp"
#include "frontends/agent/confined_agent.hpp"
#include "frontends/cli/output.hpp"
#include "launcher/protocol/backend.hpp"
#include "policy/config/agent_places.hpp"
#include "policy/config/choice.hpp"
#include "policy/git/opening.hpp"
#include "policy/private_home.hpp"

namespace cordon::cli {

using config::Setting;

namespace {

/// Empty if it can be.
std::string why_home_is_no_default(const Config& config, const std::string& target) {
  if (!remote::machine_of(target, config.provider)->is_local())
    return "git could then not use your keys in the target; --hide @home hides it";
  const Result<std::vector<protocol::Backend>> chain = sandbox::backend_chain(config.provider);
  if (!chain || chain->empty()) return "";
  if (protocol::is_native(chain->front())) {
    // Only this case is worth a probe.
    if (!base::is_within_any(policy::own_home(), policy::git::with_shared_places({}))) return "";
    // A process has one config, and asks both when it sets up and when it tells.
    static const bool is_landlock = agent::backend_here(config) == "landlock";
    return is_landlock ? "it lies in the temp area, where Landlock cannot hide it" : "";
  }
  return base::concat("the ", protocol::to_string(chain->front()), " backend ",
                      chain->front() == protocol::Backend::seatbelt ? "does that only with --hide @home"
                                                                    : "cannot hide paths");
}

void hide_home_by_default(RunnerSetup& setup) {
  // Under a session, a flag that shows more would count as widening it.
  const auto is_home = [](const std::string& path) {
    return base::resolved_or_same(path) == policy::own_home();
  };
  if (!why_home_is_no_default(*setup.config, setup.target).empty()) return;
  if (setup.session && std::erase_if(setup.settings.read, is_home) > 0) return;
  base::add_once(setup.config->defaults.hide, std::string(policy::home_list));
}

}  // namespace

void tell_if_home_is_open(const Runner& runner) {
  const Result<CallPolicy> call = runner.policy();
  if (!call || call->policy.mode == Mode::danger_full_access) return;
  const bool is_hidden = base::contains(call->policy.guards.hide, policy::home_list);
  if (is_hidden && !remote::machine_of(call->policy.target)->is_local()) return;
  const std::string why = is_hidden ? policy::why_home_is_open(call->policy)
                                    : why_home_is_no_default(runner.config(), call->policy.target);
  if (!why.empty()) tell("your home directory is not hidden, since " + why);
}

Result<Runner> runner_for_server(RunnerSetup setup) {
  setup.new_session = !setup.session;
  setup.long_lived = true;
  setup.approval_service = setup.config->tools.approval_service;
  return Runner::create(std::move(setup));
}

void reveal_programs(const std::vector<std::string>& argv, RunnerSetup& setup) {
  const std::string workspace = config::choose_workspace(setup.workspace).value_or("/");
  const std::vector<std::string> writable = policy::git::with_shared_places({workspace});
  for (const std::string& word : argv) {
    // An editor starts an adapter as `node PATH`.
    const std::string program = &word == argv.data() ? config::installed_program({.program = word})
                                : base::is_absolute(word) && word.contains("/node_modules/") ? word
                                                                                             : "";
    base::append(setup.settings.read, policy::places_of_program(program, writable));
  }
}

void PolicyFlags::declare(Parser& parser) {
  parser.heading(headings::writing);
  parser.option("--workspace", "DIR", workspace, "What workspace-write may write (default: this directory)");
  given.resize(config::settings().size());
  for (auto target = given.begin(); const Setting& setting : config::settings()) {
    Given& own = *target++;
    if (setting.flag.empty()) continue;
    parser.heading(setting.purpose == Setting::Purpose::writing    ? headings::writing
                   : setting.purpose == Setting::Purpose::guards   ? headings::guards
                   : setting.purpose == Setting::Purpose::limits   ? headings::limits
                   : setting.purpose == Setting::Purpose::approval ? headings::approval
                                                                   : headings::enforcement);
    if (setting.kind == Setting::Kind::toggle) parser.flag(setting.flag, own.toggle, setting.help);
    if (setting.kind == Setting::Kind::word)
      parser.option(setting.flag, setting.value_name, own.word, setting.help);
    if (setting.kind == Setting::Kind::list)
      parser.option(setting.flag, setting.value_name, own.list, setting.help);
  }
  parser.heading(headings::guards);
  parser.option("--preset", "NAME", preset,
                "Named settings; strict hides credentials and closes the network");
  parser.heading(headings::enforcement);
  parser.option("--backend", "NAME", backend, "Use only this backend; see 'cordon doctor'");
  parser.heading(headings::other);
  parser.option("--config", "FILE", config_path, "The config file");
}

void declare_target(Parser& parser, std::optional<std::string>& target) {
  parser.option("--in", "TARGET", target, "docker:NAME, podman:NAME, kubernetes:[NAMESPACE/]POD or ssh:HOST");
}

Result<std::string> checked_target(const std::optional<std::string>& given) {
  if (given) CORDON_TRY(remote::check_target(*given));
  return given.value_or("");
}

void PolicyFlags::declare_target(Parser& parser) {
  takes_target = true;
  parser.heading(headings::target);
  cli::declare_target(parser, target);
}

void PolicyFlags::declare_session(Parser& parser, std::string_view help) {
  parser.heading(headings::approval);
  parser.option("--session", "ID", session, help);
}

void PolicyFlags::declare_answerers(Parser& parser, std::string_view approver_help) {
  parser.heading(headings::approval);
  parser.option("--approver", "PROGRAM", approver, approver_help);
  parser.option("--answered-by", "WHO", answered_by, "anyone (the default), approver or cordon-approve");
}

Result<RunnerSetup> PolicyFlags::setup() const {
  RunnerSetup setup{.config = CORDON_TRY(load_config(config_path)), .workspace = workspace, .preset = preset};
  Config& loaded = *setup.config;
  config::add_defaults(front_end, loaded.defaults);
  if (backend)
    loaded.provider.backend = protocol::to_string(CORDON_TRY(protocol::parse_selectable_backend(*backend)));
  if (approver) CORDON_TRY(loaded.escalation.use_approver(*approver));
  if (answered_by) loaded.escalation.answered_by = CORDON_TRY(parse_answered_by(*answered_by));
  if (loaded.escalation.answered_by == AnsweredBy::approver && loaded.escalation.approver.empty())
    return fail(codes::usage,
                "questions are to be answered by the approver, but none is named; use --approver");
  setup.target = CORDON_TRY(checked_target(target));
  if (session) {
    setup.session = CORDON_TRY(Session::open(loaded, *session));
    if (!target && takes_target) setup.target = setup.session->header().target;
    if (setup.target != setup.session->header().target)
      return session::other_environment(setup.session->header(), setup.target);
  }
  const bool is_local = remote::machine_of(setup.target, loaded.provider)->is_local();
  const config::Source origin = is_local ? config::Source::flag : config::Source::as_given;
  for (auto source = given.begin(); const Setting& setting : config::settings()) {
    const Given& own = *source++;
    config::Texts texts = own.list;
    if (own.word) texts.push_back(*own.word);
    if (own.toggle) texts.emplace_back(*own.toggle ? "true" : "false");
    if (!texts.empty()) CORDON_TRY(read_setting(setting, origin, std::move(texts), setup.settings));
  }
  if (front_end >= config::FrontEnd::server) hide_home_by_default(setup);
  return setup;
}

}  // namespace cordon::cli

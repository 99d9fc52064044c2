#include "execution/sandbox/verdict.hpp"

#include <condition_variable>
#include <mutex>

#include "base/known_directories.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/classify.hpp"
#include "execution/caches/layers.hpp"
#include "execution/credentials/remotes.hpp"
#include "execution/sandbox/advice.hpp"
#include "execution/sandbox/call_records.hpp"
#include "execution/sandbox/git/notes.hpp"
#include "execution/sandbox/git/review.hpp"
#include "execution/sandbox/grant_requests.hpp"
#include "execution/sandbox/hidden_suspects.hpp"
#include "execution/sandbox/planning.hpp"
#include "execution/sandbox/programs.hpp"
#include "execution/sandbox/question_queue.hpp"
#include "execution/sandbox/start_requests.hpp"
#include "execution/sandbox/watch_forecast.hpp"
#include "execution/undo/command_text.hpp"
#include "policy/private_home.hpp"
#include "policy/quantities.hpp"
#include "policy/this_machine.hpp"

namespace cordon::sandbox {
namespace {

using base::concat;

constexpr std::size_t sample_bytes = 32 * 1024;

std::string why_unjudged(int error) {
  if (error == EMFILE) return "it ran out of descriptors; raise the limit with 'ulimit -n'";
  if (error == EPERM) return "the calling process is closed to it, as one that forbids tracing is";
  if (error == ENAMETOOLONG) return "it could not find the name of a very deep path";
  return base::describe_errno(error);
}

std::vector<std::string> notes_on(const protocol::Status& status, const protocol::Plan& plan) {
  std::vector<std::string> notes = status.notes;
  const bool on_landlock = status.features->backend == protocol::Backend::landlock;
  if ((on_landlock || status.features->backend == protocol::Backend::windows_acl) &&
      !plan.files.programs.empty()) {
    notes.push_back(concat("cordon's own ", base::quote(plan.files.programs[0]),
                           " lies in a writable root, where ", on_landlock ? "Landlock" : "windows-acl",
                           " cannot keep commands from changing it"));
  }
  const auto is_caseless = [&](const std::string& path) {
    return base::is_within_any(path, plan.files.caseless);
  };
  if (const auto hidden = std::ranges::find_if(plan.files.hide, is_caseless);
      (hidden != plan.files.hide.end() || is_caseless(plan.files.home.path)) &&
      status.assessment.guards.at("hide") != GuardStrength::enforced) {
    notes.push_back(concat(base::quote(hidden != plan.files.hide.end() ? *hidden : plan.files.home.path),
                           " lies on a filesystem that ignores case, so another spelling may still read it"));
  }
  if (plan.watch.ask && !status.features->watch)
    notes.emplace_back("no write can wait for an answer without the watch");
  if (status.unlisted.unreadable > 0) {
    notes.push_back(concat("the watch could not read ", base::counted(status.unlisted.unreadable, "call"),
                           " of a process that forbids tracing, so the list of refusals may be incomplete, "
                           "and best-effort guards may have been passed"));
  }
  if (const std::uint64_t count = status.unlisted.unjudged; count > 0) {
    notes.push_back(concat("the watch could not judge ", base::counted(count, "call"), " and refused ",
                           count == 1 ? "it" : "them", ", so the list of refusals may be incomplete: ",
                           why_unjudged(status.unlisted.unjudged_error)));
  }
  return notes;
}

/// Most programs repeat an interrupted call unnoticed, so this takes a sign that one did not.
void explain_interruptions(std::string_view standard_error, bool failed, SandboxFacts& facts) {
  if (facts.interrupted_calls == 0) return;
  const std::string text = base::ascii_lower(standard_error);
  const bool shows = text.empty() ? failed : text.contains("interrupted") || text.contains("eintr");
  if (!shows) return;
  facts.notes.push_back(concat("a signal interrupted ", base::counted(facts.interrupted_calls, "call"),
                               " on the way to the watch, which a program may report as 'Interrupted system "
                               "call' (EINTR); run it again, or use --no-watch"));
}

Result<> check_can_keep_running(const PlannedCall& call, const Command& command) {
  if (!can_keep_running)
    return fail(codes::sandbox_unavailable, "only on Linux can processes be kept running");
  if (call.plan.undo.dry_run) return fail(codes::usage, "a dry run can keep nothing running");
  if (!command.terminal.empty())
    return fail(codes::usage, "a command at a terminal can keep nothing running");
  if (command.place && !command.place->record.empty()) return {};
  return fail(
      codes::usage,
      "only a session can keep processes running; start one with 'cordon session new', and pass --session");
}

void add_limit_and_kept_processes(const PlannedCall& call, const protocol::Ending& ending, Outcome& outcome) {
  outcome.kept_processes = ending.kept;
  std::vector<std::string>& notes = outcome.sandbox.notes;
  if ((call.grant_prevents_keeping || ending.held_grant) && ending.leftovers > 0) {
    notes.emplace_back(
        "what the command left behind was ended, since it held a grant that was asked for in this call; once "
        "that grant is kept for the session, start it again");
  }
  if (call.credentials && call.credentials->has_named() && ending.kept > 0)
    notes.emplace_back("what runs on has lost this call's credentials");
  if (ending.exceeded == protocol::Limit::none) return;
  const bool is_memory = ending.exceeded == protocol::Limit::memory;
  outcome.limit_exceeded = {is_memory ? ExceededLimit::Kind::memory : ExceededLimit::Kind::processes,
                            static_cast<std::uint64_t>(is_memory ? call.plan.processes.memory_limit
                                                                 : call.plan.processes.process_limit),
                            ending.peak};
  notes.push_back(concat(call.plan.processes.is_agent ? "a command of the agent's" : "the command",
                         " was ended at ", policy::describe(*outcome.limit_exceeded)));
}

/// Has a question about a key wait its turn among the command's others.
WaitingHandler through(const std::shared_ptr<QuestionQueue>& queue, const WaitingHandler& ask) {
  if (!ask) return {};
  return [=](const WaitingCall& call, const std::stop_token& stop) {
    struct Awaited {
      std::mutex mutex;
      std::condition_variable_any has_come;
      std::optional<bool> answer;
    };
    const auto awaited = std::make_shared<Awaited>();
    queue->add(
        UINT64_MAX,
        [=](const std::stop_token& ended) { return protocol::Answer{.allowed = ask(call, ended)}; },
        [=](const protocol::Answer& answer) {
          const std::scoped_lock lock(awaited->mutex);
          awaited->answer = answer.allowed;
          awaited->has_come.notify_one();
        });
    std::unique_lock lock(awaited->mutex);
    awaited->has_come.wait(lock, stop, [&] { return awaited->answer.has_value(); });
    return awaited->answer.value_or(false);
  };
}

/// A held write that is not plainly harmless is put to a person, who is shown it.
protocol::Answer decide_held_write(const std::shared_ptr<GitReview>& review,
                                   const ChangeReviewer& review_change,
                                   const std::shared_ptr<GrantRequests>& grants,
                                   const protocol::Question& question, const std::stop_token& stop) {
  if (review->is_harmless(question, stop)) return {.allowed = true};
  if (!grants) return {};
  std::string shown;
  if (review_change)
    shown = review_change({question.refusal.path, question.replaced, question.contents}).value_or("");
  if (shown.empty() && question.refusal.operation == "unlink") shown = "it is removed";
  if (shown.empty())
    shown =
        concat("it gets these ", std::to_string(question.contents.size()), " bytes:\n", question.contents);
  return grants->decide_change(question, shown, stop);
}

}  // namespace

void StreamSample::add(std::string_view bytes) {
  text_ += bytes;
  if (text_.size() > 4 * sample_bytes) text_.replace(sample_bytes, text_.size() - 2 * sample_bytes, "\n");
}

Result<PlannedCall> PlannedCall::make(const std::vector<std::string>& argv, const Policy& policy,
                                      const ProviderSettings& settings,
                                      const std::vector<std::string>& environment) {
  CORDON_TRY(policy::check_is_for_this_machine(policy));
  if (policy.mode == Mode::danger_full_access) {
    if (policy.dry_run)
      return fail(codes::sandbox_unavailable, "cannot give a dry run under danger-full-access");
    std::string workspace = CORDON_TRY(resolve_workspace(policy.workspace));
    protocol::Plan plan = CORDON_TRY(make_full_access_plan(argv, policy));
    plan.host.launcher = find_launcher(settings);
    return PlannedCall{.workspace = std::move(workspace),
                       .plan = std::move(plan),
                       .reports_changes = policy.undo,
                       .recording = policy.undo ? undo::begin_scan(policy, nullptr) : nullptr};
  }
  std::optional<base::KnownDirectories> while_planning(std::in_place);
  ConfinedPolicy confined = CORDON_TRY(ConfinedPolicy::from(policy));
  std::vector<policy::ToolCache> caches;
  protocol::Plan plan = CORDON_TRY(make_plan(argv, confined, settings, environment, &caches));
  while_planning.reset();
  caches::prepare(plan.files.caches);
  CORDON_TRY(credentials::pin_exposed_remotes(confined));
  std::shared_ptr<credentials::CallCredentials> credentials =
      policy.guards.credentials.empty()
          ? nullptr
          : CORDON_TRY(credentials::plan_credentials(policy, confined, environment, plan));
  std::shared_ptr<undo::Recording> recording = policy.dry_run ? CORDON_TRY(undo::plan_dry_run(confined, plan))
                                               : !policy.undo ? nullptr
                                               : expects_watch(plan) ? undo::plan_recording(confined, plan)
                                                                     : undo::begin_scan(policy, &confined);
  plan.undo.each_command = !policy.history.agent.empty() && !policy.dry_run;
  std::shared_ptr<GitReview> review;
  // The front would make a reviewed change for real.
  if (policy.watch && !plan.undo.dry_run && !confined.git_layout().control_paths.empty()) {
    review = std::make_shared<GitReview>(confined);
    review->prepare(plan);
  }
  return PlannedCall{.workspace = confined.policy().workspace,
                     .confined = std::move(confined),
                     .plan = std::move(plan),
                     .git_review = std::move(review),
                     .reports_changes = policy.undo || policy.dry_run,
                     .recording = std::move(recording),
                     .caches = std::move(caches),
                     .credentials = std::move(credentials)};
}

Result<> PlannedCall::take_from(const Command& command) {
  plan.lifetime.timeout_ms = std::max<std::int64_t>(command.timeout.count(), 0);
  plan.lifetime.grace_ms = std::max<std::int64_t>(command.grace.count(), 0);
  plan.processes.is_agent = command.is_agent;
  if (command.is_agent && plan.files.hides_any()) suspects_of_agent = std::make_shared<AgentSuspects>();
  directory = command.directory.empty() ? workspace : command.directory;
  if (plan.files.hides_any() && command.on_output && command.terminal.empty()) output.emplace();
  if (command.keep_running) CORDON_TRY(check_can_keep_running(*this, command));
  if (const std::optional<SessionPlace>& place = command.place; place && !plan.undo.dry_run) {
    plan.session.directory = place->directory;
    plan.session.space = place->space;
    plan.session.starts_space = place->starts_space;
    plan.session.is_peer = place->is_peer;
    plan.session.record = place->record;
    // A grant for one call must not outlast it.
    plan.lifetime.keep_running = command.keep_running && place->is_peer;
    plan.lifetime.idle_ms = place->idle.count();
    plan.session.has_server = place->is_server;
    plan.session.temp = place->temp_directory;
  }
  grant_prevents_keeping = command.keep_running && !plan.lifetime.keep_running;
  if (credentials && command.on_credential_use) {
    on_credential_used = [tell = command.on_credential_use](const protocol::CredentialUsed& used) {
      tell({used.credential, used.host, used.method, used.path});
    };
  }
  if (command.review_change && confined && plan.watch.is_on && !plan.undo.dry_run) {
    review_change = command.review_change;
    // It answers the other questions that come with these.
    if (!git_review) (git_review = std::make_shared<GitReview>(*confined))->prepare(plan);
  }
  WaitingHandler ask = command.on_waiting;
  questions = std::make_shared<QuestionQueue>();
  if (credentials) CORDON_TRY(credentials->start({through(questions, ask), command.on_credential_use}));
  if (confined) start_requests = CORDON_TRY(StartRequests::make(confined->policy().guards, ask));
  if (start_requests) start_requests->prepare(confined->policy().guards, plan);
  // A granted write would be real.
  if (!ask || !confined || !confined->policy().ask || plan.undo.dry_run) return {};
  plan.watch.ask = true;
  if (plan.lists_hosts()) plan.network.proxy.emplace_back("--ask");
  grant_requests = std::make_shared<GrantRequests>(*confined, caches, std::move(ask));
  return {};
}

protocol::QuestionHandler PlannedCall::question_handler() const {
  if (!git_review && !grant_requests && !start_requests) return {};
  return [review = git_review, grants = grant_requests, starts = start_requests, queue = questions,
          review_change = review_change](const protocol::Question& question, const protocol::Reply& reply) {
    if (question.is_withdrawn) return queue->withdraw(question.id);
    if (question.wants_grant && grants)
      return queue->add(question.id, std::bind_front(&GrantRequests::decide, grants, question), reply);
    if (question.start && starts) {
      policy::commands::Ruling ruling = starts->judge(*question.start);
      std::optional<protocol::Answer> answer = starts->decide_at_once(*question.start, ruling);
      if (!answer)
        return queue->add(question.id,
                          std::bind_front(&StartRequests::decide, starts, *question.start, std::move(ruling)),
                          reply);
      answer->id = question.id;
      return reply(*std::move(answer));
    }
    if (review && is_held_write(question))
      return queue->add(question.id,
                        std::bind_front(decide_held_write, review, review_change, grants, question), reply);
    if (review_change && question.operation == protocol::Operation::install &&
        review->has_one_guard_of_the_policy(question.refusal.path)) {
      const std::optional<std::string> shown =
          review_change({question.refusal.path, question.replaced, question.contents});
      if (!shown || shown->empty() || !grants) return reply({.id = question.id, .allowed = shown == ""});
      return queue->add(question.id, std::bind_front(&GrantRequests::decide_change, grants, question, *shown),
                        reply);
    }
    const auto is_granted = [&](const std::string& path) { return grants && grants->has_granted(path); };
    reply(review && !question.wants_grant ? review->answer(question, is_granted)
                                          : protocol::Answer{.id = question.id});
  };
}

void PlannedCall::stop_asking() const {
  if (questions) questions->finish();
  if (credentials) credentials->finish();
}

void PlannedCall::note_progress(const protocol::Status& status, const Command& command) const {
  if (const std::optional<protocol::AgentRan>& ran = status.agent_ran) {
    if (status.features->overlays_caches)
      ran->has_ended ? caches::take_note(plan.files.caches) : caches::catch_up(plan.files.caches);
    const base::ExitStatus exit =
        ran->wait_status >= 0 ? base::decode_wait_status(ran->wait_status) : base::ExitStatus{};
    if (!confined) return;
    const std::string text = undo::command_text(ran->words, confined->policy().history.command_wrapper);
    if (command.on_agent_command)
      command.on_agent_command(
          {ran->number, text, ran->prompt, ran->prompt_text, ran->has_ended, exit.code, exit.signal});
    if (suspects_of_agent && command.on_facts && suspects_of_agent->follow(*confined, directory, *ran, text))
      command.on_facts(facts(status));
    return;
  }
  if (grant_requests) grant_requests->can_show = protocol::uses_mounts(status.features->backend);
  if (recording) undo::note_progress(*recording, status);
  if (command.on_facts) command.on_facts(facts(status));
}

SandboxFacts PlannedCall::facts(const protocol::Status& status) const {
  // How an agent ends says nothing of whether its command could do without a server on the host.
  const auto is_closed_port = [](const protocol::Refusal& refusal) {
    return refusal.rule == rules::network && refusal.operation == "connect" &&
           refusal.noise == protocol::Noise::if_command_succeeds;
  };
  if (plan.processes.is_agent && std::ranges::any_of(status.refusals, is_closed_port)) {
    protocol::Status stricter = status;
    for (protocol::Refusal& refusal : stricter.refusals) {
      if (is_closed_port(refusal)) refusal.noise = protocol::Noise::no;
    }
    return facts(stricter);
  }
  SandboxFacts facts{.mode = Mode::danger_full_access,
                     .workspace = workspace,
                     .backend = std::string(protocol::to_string(status.features->backend))};
  facts.guards = status.assessment.guards;
  if (!confined) return facts;
  facts.mode = confined->policy().mode;
  facts.network = confined->policy().guards.network;
  facts.enforcement = status.assessment.enforcement();
  facts.gaps = status.assessment.gaps;
  facts.evidence = status.features->watch && status.unlisted.unreadable + status.unlisted.unjudged == 0
                       ? Evidence::kernel
                       : Evidence::standard_error;
  for (const protocol::Refusal& refusal : status.refusals) {
    const bool benign = status.is_benign(refusal);
    facts.denials.push_back(
        {refusal.operation, refusal.path, refusal.program, refusal.count, benign, refusal.rule});
    facts.denied = facts.denied || !benign;
  }
  facts.denials_omitted = status.unlisted.omitted;
  facts.interrupted_calls = status.unlisted.interrupted;
  const Advice advice{status, plan, *confined, caches};
  facts.suggested = advice.suggest();
  advice.explain_refusals(facts);
  base::append(facts.notes, notes_on(status, plan));
  if (plan.files.home.is_exposed) facts.notes.push_back(policy::describe_exposed(*confined->private_home()));
  if (suspects_of_agent) suspects_of_agent->add_to(facts);
  if (credentials) credentials->add_to(facts);
  if (grant_requests) grant_requests->add_to(facts);
  if (start_requests) start_requests->add_to(facts);
  if (start_requests && plan.lifetime.keep_running && plan.commands.stand_in.empty()) {
    facts.notes.emplace_back(
        "processes that run on cannot start a program that a rule on commands names, because there is no "
        "'cordon' beside the launcher to check it");
  }
  return facts;
}

Result<Outcome> PlannedCall::outcome(const protocol::Status& status, const StreamSample& standard_error,
                                     const ProviderSettings& settings) const {
  if (status.failure) return std::unexpected(*status.failure);
  if (!status.features || !status.ending)
    return fail(codes::sandbox_unavailable, "the launcher gave no verdict");
  const base::ExitStatus exit = base::decode_wait_status(status.ending->wait_status);
  Outcome outcome{
      exit.code,    exit.signal, status.ending->timed_out, status.ending->cancelled, status.ending->leftovers,
      facts(status)};
  add_limit_and_kept_processes(*this, *status.ending, outcome);
  if (git_review) git_review->note_ending(status.ending->kept > 0);
  if (reports_changes)
    outcome.changes =
        undo::report_changes(confined ? &*confined : nullptr, recording.get(), status,
                             git_review ? git_review->opened_files() : std::vector<std::string>());
  if (!confined) return outcome;
  if (status.features->overlays_caches) caches::take_note(plan.files.caches);
  if (credentials && (exit.code.value_or(0) != 0 || plan.processes.is_agent) && plan.files.hides_any())
    base::append(outcome.sandbox.notes, credentials->lacks());
  // What the review refused, a person may have allowed.
  if (git_review && (outcome.sandbox.denied || outcome.sandbox.granted.empty()))
    base::append(outcome.sandbox.notes, git_review->notes(status.refusals));
  if (git_review) base::append(outcome.sandbox.notes, git_review->notes_on_changes(status.ending->kept > 0));
  explain_git(*confined, outcome.sandbox);
  Advice{status, plan, *confined, caches}.explain_failure(standard_error.text(), outcome.sandbox);
  if (plan.files.hides_any() && exit.code.value_or(0) != 0 && !outcome.timed_out && !outcome.cancelled &&
      !outcome.limit_exceeded && !plan.processes.is_agent) {
    explain_hidden_paths(
        *confined,
        {plan.argv, directory, output ? std::optional<std::string_view>(output->text()) : std::nullopt},
        outcome.sandbox);
  }
  explain_interruptions(standard_error.text(), exit.code.value_or(0) != 0, outcome.sandbox);
  if (outcome.sandbox.evidence == Evidence::kernel) return outcome;

  ConfinedArgv dialect = dialect_of(status.features->backend, settings);
  // Our own launcher has reported on its descriptor, so a line that sounds like it is the command's.
  if (status.features->backend != protocol::Backend::custom) dialect.runner_failure_rules.clear();
  const Classification verdict = classify_run(dialect, exit.code, standard_error.text());
  if (verdict.kind == RunKind::runner_failed)
    return fail(codes::sandbox_unavailable, "the runner failed: " + base::inert(verdict.detail));
  outcome.sandbox.denied = outcome.sandbox.denied || verdict.kind == RunKind::denied;
  return outcome;
}

}  // namespace cordon::sandbox

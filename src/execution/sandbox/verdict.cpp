#include "execution/sandbox/verdict.hpp"

#include "base/environment.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/classify.hpp"
#include "execution/sandbox/git/notes.hpp"
#include "execution/sandbox/git/review.hpp"
#include "execution/sandbox/planning.hpp"

namespace cordon::sandbox {
namespace {

using base::concat;

constexpr std::size_t sample_bytes = 32 * 1024;

/// Never the root, the whole home directory, the kernel's own trees, or cordon's own files.
bool is_worth_suggesting(const std::string& path, const Policy& policy) {
  const auto resolved = [](const std::string& each) {
    return base::resolve_path(each).value_or(base::ResolvedPath{}).path;
  };
  if (base::is_within(resolved(base::home_directory().value_or("/")), path)) return false;
  if (base::is_within_any(path, {"/proc", "/sys", "/dev"}) && !base::is_within(path, "/dev/shm"))
    return false;
  return std::ranges::none_of(policy.trusted,
                              [&](const std::string& own) { return base::is_within(path, resolved(own)); });
}

Widening suggest(const protocol::Status& status, const Policy& policy) {
  Widening widening;
  std::vector<std::string> lifted;
  for (const protocol::Refusal& refusal : status.refusals) {
    if (refusal.remedy.empty() || status.is_benign(refusal)) continue;
    const bool is_file = refusal.rule != rules::network && refusal.rule != rules::sockets;
    // From inside, the watch cannot see that a hidden file does not exist yet.
    const bool is_new = refusal.rule == rules::hide && refusal.remedy == refusal.path &&
                        base::kind_of(refusal.path) == base::FileKind::absent;
    const std::string remedy = is_new ? base::parent_of(refusal.path) : refusal.remedy;
    if (is_file && !is_worth_suggesting(remedy, policy)) continue;
    std::vector<std::string>& list = refusal.rule == rules::network   ? widening.hosts
                                     : refusal.rule == rules::sockets ? widening.sockets
                                     : refusal.rule == rules::mode    ? widening.write
                                                                      : lifted;
    if (!base::contains(list, remedy)) list.push_back(remedy);
  }
  // Granting a directory does not lift a guard below it, so those stay separate.
  widening.write = base::outermost(std::move(widening.write));
  base::append(widening.write, lifted);
  if (status.features->backend == protocol::Backend::landlock) widening.hosts.clear();
  return widening;
}

std::string count_of_calls(std::uint64_t count) {
  return concat(std::to_string(count), count == 1 ? " call" : " calls");
}

std::string why_unjudged(int error) {
  if (error == EMFILE) return "it ran out of descriptors; raise the limit with 'ulimit -n'";
  if (error == EPERM) return "the calling process is closed to it, as one that forbids tracing is";
  if (error == ENAMETOOLONG) return "it could not find the name of a very deep path";
  return base::describe_errno(error);
}

std::vector<std::string> notes_on(const protocol::Status& status, const protocol::Plan& plan,
                                  const SandboxFacts& facts) {
  std::vector<std::string> notes;
  const bool on_landlock = status.features->backend == protocol::Backend::landlock;
  const bool failed = status.ending && status.ending->wait_status != 0;
  if ((on_landlock || status.features->backend == protocol::Backend::windows_acl) && !plan.programs.empty()) {
    notes.push_back(concat("cordon's own ", base::quote(plan.programs[0]), " lies in a writable root, where ",
                           on_landlock ? "Landlock" : "windows-acl",
                           " cannot keep commands from changing it"));
  }
  const bool met_network = std::ranges::any_of(status.refusals, [&](const protocol::Refusal& refusal) {
    return refusal.rule == rules::network && !status.is_benign(refusal);
  });
  if (plan.close_network && (met_network || (failed && !status.features->watch))) {
    notes.emplace_back(
        !plan.proxy.empty() ? "policy limits the network to listed hosts, through the proxy that http_proxy "
                              "names; direct connections and DNS lookups fail by design"
        : on_landlock || status.features->backend == protocol::Backend::seatbelt
            ? "policy has closed the network, and on this host loopback with it; this is no DNS fault"
            : "policy has closed the network but for a private loopback; this is no DNS fault");
  }
  // Any other refused connection has its host for a remedy.
  const auto by_address = std::ranges::find_if(status.refusals, [](const protocol::Refusal& refusal) {
    return refusal.rule == rules::network && refusal.operation == "connect" && refusal.remedy.empty();
  });
  if (by_address != status.refusals.end()) {
    notes.push_back(concat(base::quote(by_address->path),
                           " is listed, but its address is not public, and so must be listed too"));
  }
  if (facts.denied && facts.suggested.empty() && !met_network && !facts.denials.empty()) {
    notes.emplace_back(
        "no narrow grant would allow this; cordon never suggests /, the whole home directory, or its own "
        "files");
  }
  if (status.unlisted.unreadable > 0) {
    notes.push_back(concat("the watch could not read ", count_of_calls(status.unlisted.unreadable),
                           " of a process that forbids tracing, so the list of refusals may be incomplete, "
                           "and best-effort guards may have been passed"));
  }
  if (const std::uint64_t count = status.unlisted.unjudged; count > 0) {
    notes.push_back(concat(
        "the watch could not judge ", count_of_calls(count), " and refused ", count == 1 ? "it" : "them",
        ", so the list of refusals may be incomplete: ", why_unjudged(status.unlisted.unjudged_error)));
  }
  return notes;
}

/// OpenSSH insists that its system-wide config belongs to root, which a user namespace cannot show.
void explain_ownership(std::string_view standard_error, const protocol::BackendFeatures& features,
                       SandboxFacts& facts) {
  if (!protocol::uses_mounts(features.backend) || !standard_error.contains("Bad owner or permissions on /"))
    return;
  facts.notes.emplace_back(
      "in a user namespace, root's files seem to belong to nobody, which ssh rejects; use "
      "'ssh -F ~/.ssh/config' (or -F none), or --backend landlock");
}

/// The watch cannot tell a server of the host's from one that is not running.
void explain_loopback(std::string_view standard_error, const protocol::Plan& plan,
                      const protocol::BackendFeatures& features, SandboxFacts& facts) {
  if (!plan.close_network || !protocol::uses_mounts(features.backend)) return;
  const std::string text = base::ascii_lower(standard_error);
  if (!text.contains("connection refused") && !text.contains("econnrefused") &&
      !text.contains("failed to connect"))
    return;
  facts.notes.emplace_back(
      "policy gives this command a loopback of its own; a server on the host's localhost is reached only as "
      "an "
      "allowed host, through the proxy");
}

/// Most programs repeat an interrupted call unnoticed, so this takes a sign that one did not.
void explain_interruptions(std::string_view standard_error, bool failed, SandboxFacts& facts) {
  if (facts.interrupted_calls == 0) return;
  const std::string text = base::ascii_lower(standard_error);
  const bool shows = text.empty() ? failed : text.contains("interrupted") || text.contains("eintr");
  if (!shows) return;
  facts.notes.push_back(concat("a signal interrupted ", count_of_calls(facts.interrupted_calls),
                               " on the way to the watch, which a program may report as 'Interrupted system "
                               "call' (EINTR); run it again, or use --no-watch"));
}

}  // namespace

void StreamSample::add(std::string_view bytes) {
  text_ += bytes;
  if (text_.size() > 4 * sample_bytes) text_.replace(sample_bytes, text_.size() - 2 * sample_bytes, "\n");
}

Result<PlannedCall> PlannedCall::make(const std::vector<std::string>& argv, const Policy& policy,
                                      const ProviderSettings& settings,
                                      const std::vector<std::string>& environment) {
  if (policy.mode == Mode::danger_full_access) {
    if (policy.dry_run)
      return fail(codes::sandbox_unavailable, "cannot give a dry run under danger-full-access");
    std::string workspace = CORDON_TRY(resolve_workspace(policy.workspace));
    protocol::Plan plan = CORDON_TRY(make_full_access_plan(argv, policy));
    return PlannedCall{std::move(workspace), std::nullopt, std::move(plan), nullptr, policy.undo};
  }
  ConfinedPolicy confined = CORDON_TRY(ConfinedPolicy::from(policy));
  protocol::Plan plan = CORDON_TRY(make_plan(argv, confined, settings, environment));
  std::shared_ptr<undo::DryRun> dry_run =
      policy.dry_run ? CORDON_TRY(undo::plan_dry_run(confined, plan)) : nullptr;
  if (policy.undo && !dry_run) undo::plan_recording(confined, plan);
  std::shared_ptr<GitReview> review;
  // The front would make a reviewed change for real.
  if (policy.watch && !dry_run && !confined.git_layout().control_paths.empty()) {
    review = std::make_shared<GitReview>(confined);
    review->prepare(plan);
  }
  return PlannedCall{confined.policy().workspace, std::move(confined),           std::move(plan),
                     std::move(review),           policy.undo || policy.dry_run, std::move(dry_run)};
}

protocol::QuestionHandler PlannedCall::question_handler() const {
  if (!git_review) return {};
  return [review = git_review](const protocol::Question& question, const protocol::Reply& reply) {
    reply(review->answer(question));
  };
}

SandboxFacts PlannedCall::facts(const protocol::Status& status) const {
  SandboxFacts facts{.mode = Mode::danger_full_access,
                     .workspace = workspace,
                     .backend = std::string(protocol::to_string(status.features->backend))};
  if (!confined) return facts;
  facts.mode = confined->policy().mode;
  facts.network = confined->policy().guards.network;
  facts.enforcement = status.assessment.enforcement();
  facts.gaps = status.assessment.gaps;
  facts.guards = status.assessment.guards;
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
  facts.suggested = suggest(status, confined->policy());
  facts.notes = notes_on(status, plan, facts);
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
  if (reports_changes) undo::report_changes(confined ? &*confined : nullptr, plan, status, outcome);
  if (!confined) return outcome;
  if (git_review) base::append(outcome.sandbox.notes, git_review->notes(status.refusals));
  explain_git(*confined, outcome.sandbox);
  explain_ownership(standard_error.text(), *status.features, outcome.sandbox);
  explain_interruptions(standard_error.text(), exit.code.value_or(0) != 0, outcome.sandbox);
  if (exit.code != 0) explain_loopback(standard_error.text(), plan, *status.features, outcome.sandbox);
  if (outcome.sandbox.evidence == Evidence::kernel) return outcome;

  ConfinedArgv dialect = dialect_of(status.features->backend, settings);
  // Our own launcher has reported on its descriptor, so a line that sounds like it is the command's.
  if (status.features->backend != protocol::Backend::custom) dialect.runner_failure_rules.clear();
  const Classification verdict = classify_run(dialect, exit.code, standard_error.text());
  if (verdict.kind == RunKind::runner_failed) {
    return fail(codes::sandbox_unavailable, "the runner failed: " + base::inert(verdict.detail));
  }
  outcome.sandbox.denied = outcome.sandbox.denied || verdict.kind == RunKind::denied;
  return outcome;
}

}  // namespace cordon::sandbox

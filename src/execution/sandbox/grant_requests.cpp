#include "execution/sandbox/grant_requests.hpp"

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/credentials/remotes.hpp"
#include "execution/sandbox/advice.hpp"
#include "execution/sandbox/git/review.hpp"
#include "execution/undo/command_text.hpp"
#include "policy/host_pattern.hpp"
#include "policy/private_home.hpp"

namespace cordon::sandbox {
namespace {

void add_to_widening(Widening& all, const Widening& more) {
  base::append(all.write, more.write);
  base::append(all.hosts, more.hosts);
}

/// A file may be saved under a passing name and then renamed. A lock is removed, which needs its directory.
bool is_about_one_file(const protocol::Refusal& refusal) {
  if (refusal.rule == rules::hide) return refusal.operation == "write" && is_named_to_last(refusal.path);
  return (refusal.operation == "create" && !is_named_like_a_lock(base::name_of(refusal.path))) ||
         (refusal.operation == "rename" && !base::is_directory(refusal.path));
}

/// Only what exists can be mounted.
Result<> make_if_absent(const std::string& path, const WaitingCall& call) {
  if (base::exists(path)) return {};
  return call.can_be_kept ? base::make_directories(path, 0777) : base::create_file(path, "");
}

}  // namespace

void GrantRequests::add_to(SandboxFacts& facts) const {
  const std::scoped_lock lock(mutex_);
  facts.granted = granted_;
  facts.declined = declined_;
  if (!why_unasked_.empty()) facts.notes.push_back(why_unasked_);
}

bool GrantRequests::has_granted(const std::string& path) const {
  const std::scoped_lock lock(mutex_);
  return base::is_within_any(path, granted_.write);
}

WaitingCall GrantRequests::request_for(const protocol::Refusal& refusal) const {
  WaitingCall call{.refused = {refusal.operation, refusal.path, refusal.program, 1, false, refusal.rule}};
  if (refusal.rule == rules::network) {
    if (const Result<policy::Endpoint> endpoint = policy::parse_endpoint(refusal.path))
      call.wanted.hosts = {policy::to_string(*endpoint)};
    return call;
  }
  call.wanted.write = paths_to_grant(refusal, launched_, caches_);
  const std::string parent = base::parent_of(refusal.path);
  if (refusal.operation == "mkdir" && is_worth_suggesting(parent, launched_.policy()) &&
      std::ranges::any_of(granted_.write,
                          [&](const std::string& path) { return base::parent_of(path) == parent; })) {
    // One directory after another, as in an archive with several at its top.
    call.wanted.write = {parent};
  } else if (call.wanted.write.empty() && is_about_one_file(refusal) &&
             is_worth_suggesting(refusal.path, launched_.policy())) {
    // A file right in the home directory. At a later launch, an absent grant would become a directory.
    call.wanted.write = {refusal.path};
    call.can_be_kept = false;
  }
  const auto can_be_shown = [&](const std::string& path) {
    // A link on the way would stay hidden.
    const Result<base::ResolvedPath> named = base::resolve_path(refusal.path);
    return can_show && named && named->links.empty() && policy::is_plain_part_of_home(launched_, path);
  };
  if (refusal.rule == rules::hide && !std::ranges::all_of(call.wanted.write, can_be_shown))
    call.wanted.write.clear();
  return call;
}

bool GrantRequests::was_declined(const Widening& wanted) const {
  const auto overlaps = [&](const std::string& path) {
    return base::is_within_any(path, declined_.write) || base::PathSet(declined_.write).has_any_within(path);
  };
  return std::ranges::any_of(wanted.write, overlaps) ||
         std::ranges::any_of(wanted.hosts,
                             [&](const std::string& host) { return base::contains(declined_.hosts, host); });
}

// Guards follow into granted paths, so the launcher needs those of the widened policy.
Result<protocol::Answer> GrantRequests::yes_to(const Widening& wanted) const {
  protocol::Answer answer{.allowed = true};
  if (wanted.write.empty()) return answer;
  answer.granted = granted_.write;
  base::append(answer.granted, wanted.write);
  const Result<ConfinedPolicy> widened =
      ConfinedPolicy::from(widen(launched_.policy(), {.write = answer.granted}));
  if (!widened) return std::unexpected(widened.error());
  CORDON_TRY(credentials::pin_exposed_remotes(*widened));
  const base::PathSet granted(answer.granted);
  for (const auto& [path, rule] : widened->read_only_paths()) {
    if (granted.covers(path)) (rule == rules::trust ? answer.trusted : answer.protect).push_back(path);
  }
  for (const auto& [head, tree] : worktrees_by_head(launched_)) {
    if (granted.covers(tree) && widened->may_write(head).allowed) answer.granted.push_back(head);
  }
  if (protocol::encode(answer).size() > protocol::max_answer_size)
    return fail(codes::usage, "too many paths in it are protected");
  return answer;
}

bool GrantRequests::has_asked_enough() {
  if (questions_ < max_questions && noes_in_a_row_ < max_noes_in_a_row) return false;
  refuse_unasked(base::concat("cordon stopped asking after ", std::to_string(questions_),
                              " questions, and refused the later calls"));
  return true;
}

bool GrantRequests::ask(WaitingCall call, const protocol::Question& question, const std::stop_token& stop) {
  const HistorySettings& history = launched_.policy().history;
  call.agent = history.agent;
  // An interpreter has the agent's program for its first argument.
  const std::vector<std::string>& words = question.arguments;
  const auto names_agent = [&](std::size_t at) {
    return at < words.size() && base::name_of(words[at]) == call.agent;
  };
  if (!call.agent.empty() && !words.empty() && !names_agent(0) &&
      !(names_agent(1) && words[0].ends_with("node")))
    call.command = undo::command_text(words, history.command_wrapper);
  const bool is_allowed = ask_(call, stop);
  ++questions_;
  noes_in_a_row_ = is_allowed ? 0 : noes_in_a_row_ + 1;
  return is_allowed;
}

protocol::Answer GrantRequests::decide_change(const protocol::Question& question, const std::string& shown,
                                              const std::stop_token& stop) {
  const protocol::Refusal& refusal = question.refusal;
  const std::string change = base::concat(refusal.path, "\n", shown);
  // After a grant, the launcher goes on to make the call by that.
  if (base::is_within_any(refusal.path, granted_.write) || declined_changes_.contains(change) ||
      has_asked_enough())
    return {};
  const WaitingCall call{
      .refused = {refusal.operation, refusal.path, refusal.program, 1, false, refusal.rule},
      .wanted = {.write = {launched_.may_write(refusal.path).by.path}},
      .can_be_kept = false,
      .change = shown};
  if (ask(call, question, stop)) return {.allowed = true};
  declined_changes_.insert(change);
  // Otherwise the same call would go on to ask for the whole file.
  const std::scoped_lock lock(mutex_);
  if (!stop.stop_requested() && !was_declined(call.wanted)) add_to_widening(declined_, call.wanted);
  return {};
}

protocol::Answer GrantRequests::decide(const protocol::Question& question, const std::stop_token& stop) {
  const WaitingCall call = request_for(question.refusal);
  const Widening& wanted = call.wanted;
  if (!wanted.hosts.empty() && base::contains(granted_.hosts, wanted.hosts[0])) return {.allowed = true};
  const auto is_granted = [&](const std::string& path) { return base::contains(granted_.write, path); };
  const bool adds_nothing = wanted.hosts.empty() && std::ranges::all_of(wanted.write, is_granted);
  if (adds_nothing || was_declined(wanted) || has_asked_enough()) return {};
  const auto cannot_grant = [&](const Error& why) {
    return refuse_unasked(base::concat("cannot grant ", base::quote(wanted.write[0]),
                                       " while the command runs: ", why.message));
  };
  // Nobody is asked for what a yes could not give.
  if (const Result<protocol::Answer> possible = yes_to(wanted); !possible)
    return cannot_grant(possible.error());

  const bool is_allowed = ask(call, question, stop);
  // The paths are looked at again, since a repository may have appeared in them meanwhile.
  Result<protocol::Answer> answer = is_allowed ? yes_to(wanted) : protocol::Answer{};
  if (is_allowed && answer && question.refusal.rule == rules::hide) {
    answer->show = wanted.write;
    for (const std::string& path : wanted.write) {
      if (const Result<> made = make_if_absent(path, call); !made) return cannot_grant(made.error());
    }
  }
  if (!answer) return cannot_grant(answer.error());
  const std::scoped_lock lock(mutex_);
  if (!stop.stop_requested()) add_to_widening(is_allowed ? granted_ : declined_, wanted);
  return *answer;
}

protocol::Answer GrantRequests::refuse_unasked(std::string why) {
  const std::scoped_lock lock(mutex_);
  if (why_unasked_.empty()) why_unasked_ = std::move(why);
  return {};
}

}  // namespace cordon::sandbox

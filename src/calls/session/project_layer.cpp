#include "calls/session/project_layer.hpp"

#include <algorithm>
#include <map>

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/session/project_trust.hpp"
#include "policy/commands/pattern.hpp"
#include "policy/config/project_file.hpp"
#include "policy/host_lists.hpp"

namespace cordon::session {
namespace {

using config::ProjectFile;
using config::Setting;
using Standing = ProjectRule::Standing;

/// The most that a project can take for granted. It lacks the watch and undo, so to turn those off only
/// undoes the user's choice: the first guards the file itself, and the second is the way back.
Policy stock_policy() {
  return overlaid({}, {.mode = Mode::workspace_write, .watch = false, .caches = true, .undo = false});
}

/// An entry with its paths resolved, if they widen.
struct ProjectChange {
  const Setting& setting;
  ProjectRule rule;
  PolicyOverlay overlay;

  [[nodiscard]] bool widens(const Policy& policy) const {
    // Such a setting grants nothing by itself, but may lead to a grant.
    if (setting.widening.empty() && setting.toggle != nullptr)
      return overlay.*setting.toggle == true && setting.value_in(policy) != Setting::Value(true);
    return config::what_widens(policy, overlaid(policy, overlay)).has_value();
  }
};

Result<ProjectChange> change_of(Machine& machine, const std::string& file, ProjectFile::Entry entry) {
  const Setting& setting = *entry.setting;
  for (std::string& text : entry.texts) {
    const std::string path(config::path_in(setting, text));
    if (path.empty() || setting.is_guard) continue;
    text = text.substr(0, text.size() - path.size()) + CORDON_TRY(machine.resolve(path, path)).path;
  }
  ProjectChange change{
      setting, {.file = file, .key = std::string(setting.key), .value = base::join(entry.texts, " ")}};
  CORDON_TRY(setting.store(change.overlay, entry.texts));
  return change;
}

bool takes_in(const policy::HostPattern& outer, const policy::HostPattern& inner) {
  using enum policy::HostPattern::Scope;
  if (outer.port && outer.port != inner.port) return false;
  if (outer.scope == inner.scope && outer.host == inner.host) return true;
  // Naming a private address or this machine opens it, which no wildcard does.
  if (inner.scope == any || inner.host.address || inner.host.text == "localhost" ||
      inner.host.is_below("localhost"))
    return false;
  return outer.scope == any || (outer.scope == subdomains && inner.host.is_below(outer.host.text));
}

/// One file's turn.
class ProjectLayer {
 public:
  ProjectLayer(Machine& machine, const Config& config, const config::Choice& choice, CallPolicy& call,
               const policy::FoundProjectFile& found)
      : machine_(machine),
        config_(config),
        choice_(choice),
        call_(call),
        found_(found),
        before_(call.policy) {}

  Result<> apply() {
    const ProjectFile file = CORDON_TRY(ProjectFile::parse(found_, CORDON_TRY(machine_.facts()).home));
    if (file.approval == ApprovalPolicy::never) call_.approval = ApprovalPolicy::never;
    for (const ProjectFile::Entry& entry : file.entries) {
      ProjectChange change = CORDON_TRY(change_of(machine_, found_.path, entry));
      if (config::is_host_list(change.setting) && before_.guards.network != Network::on) {
        CORDON_TRY(keep_common_hosts(change));
        continue;
      }
      change.rule.standing = CORDON_TRY(judge(change));
      if (change.rule.standing == Standing::in_force)
        call_.policy = overlaid(std::move(call_.policy), change.overlay);
      // A mode or a limit is only a ceiling, so a lower one of the user's is no news.
      if (change.rule.standing != Standing::overruled || change.setting.kind != Setting::Kind::word)
        call_.project_rules.push_back(std::move(change.rule));
    }
    return {};
  }

 private:
  Result<Standing> judge(const ProjectChange& change) {
    if (!change.widens(before_)) return Standing::in_force;
    if (!change.widens(stock_) || CORDON_TRY(lifts_a_choice(change))) return Standing::overruled;
    if (!accepted_)
      accepted_ = ProjectTrust(config_.state_directory, found_.path, before_.target).accepted(found_.bytes);
    return base::contains(*accepted_, spell(change.rule)) ? Standing::in_force : Standing::untrusted;
  }

  Result<bool> lifts_a_choice(const ProjectChange& change) {
    const Setting& setting = change.setting;
    if (setting.toggle != nullptr) {
      return setting.widens(before_, stock_) || config_.defaults.*setting.toggle ||
             choice_.settings.*setting.toggle || (choice_.preset && choice_.preset->settings.*setting.toggle);
    }
    if (setting.key == "allow_commands") return spares_a_chosen_question(change.rule.value);
    const bool reveals = setting.grant.granted == &Widening::read;
    const std::string path(config::path_in(setting, change.rule.value));
    if (path.empty()) return reveals && !before_.guards.hide.empty();
    if (!guarded_) guarded_ = CORDON_TRY(machine_.asked_guards(before_));
    return base::is_within_any(path, *guarded_) || (reveals && base::PathSet(*guarded_).has_any_within(path));
  }

  /// A project can make exceptions to its own questions and to a front end's, which are added later, but not
  /// to the user's.
  [[nodiscard]] bool spares_a_chosen_question(std::string_view exception) const {
    const auto program_of = [](std::string_view pattern) {
      const Result<policy::commands::Pattern> parsed = policy::commands::Pattern::parse(pattern);
      return parsed ? parsed->program : std::string();
    };
    return std::ranges::any_of(before_.guards.ask_before, [&](const std::string& rule) {
      return rule.starts_with('@') || program_of(rule) == program_of(exception);
    });
  }

  /// Of two lists, only what both allow stays open.
  Result<> keep_common_hosts(const ProjectChange& change) {
    using Patterns = std::vector<policy::HostPattern>;
    const bool is_off = before_.guards.network == Network::off;
    const Patterns own =
        is_off ? Patterns() : CORDON_TRY(policy::parse_host_patterns(before_.guards.allow_hosts));
    const Patterns asked = CORDON_TRY(policy::parse_host_patterns(change.overlay.allow_hosts));
    const auto is_in = [](const Patterns& list, const policy::HostPattern& pattern) {
      return std::ranges::any_of(list, [&](const auto& each) { return takes_in(each, pattern); });
    };
    config::Texts common;
    for (const policy::HostPattern& pattern : own) {
      if (is_in(asked, pattern)) common.push_back(to_string(pattern));
    }
    for (const policy::HostPattern& pattern : asked) {
      ProjectRule& rule = call_.project_rules.emplace_back(change.rule);
      rule.value = to_string(pattern);
      rule.standing = is_in(own, pattern) ? Standing::in_force : Standing::overruled;
      if (rule.standing == Standing::in_force && !base::contains(common, rule.value))
        common.push_back(rule.value);
    }
    if (!is_off) call_.policy.guards.allow_hosts = std::move(common);
    return {};
  }

  Machine& machine_;
  const Config& config_;
  const config::Choice& choice_;
  CallPolicy& call_;
  const policy::FoundProjectFile& found_;
  const Policy before_;
  const Policy stock_ = stock_policy();
  // These two are read when first needed.
  std::optional<config::Texts> accepted_;
  std::optional<config::Texts> guarded_;
};

/// An agent's own hosts and login, and the hosts that a person has allowed, pass a project's guards as they
/// pass the user's.
void restore_exceptions(const config::AgentLayer& agent, CallPolicy& call) {
  call.policy = config::AgentLayer{.hosts = agent.hosts, .logins = agent.logins}.over(std::move(call.policy));
  call.policy = widen(std::move(call.policy), {.hosts = call.kept.hosts});
}

std::string first_few(const config::Texts& rules) {
  constexpr std::size_t most = 3;
  if (rules.size() <= most) return base::join(rules, ", ");
  return base::concat(base::join({rules.begin(), rules.begin() + most}, ", "), " and ",
                      std::to_string(rules.size() - most), " more");
}

}  // namespace

Result<> apply_project_files(Machine& machine, const Config& config, const config::Choice& choice,
                             CallPolicy& call) {
  for (const policy::FoundProjectFile& found : CORDON_TRY(machine.project_files(call.policy.workspace))) {
    call.policy.project_files.push_back(found.path);
    if (found.exists) CORDON_TRY(ProjectLayer(machine, config, choice, call, found).apply());
  }
  if (!call.project_rules.empty()) restore_exceptions(choice.agent, call);
  return {};
}

Result<std::vector<std::string>> rules_to_trust(Machine& machine, const policy::FoundProjectFile& found) {
  const ProjectFile file = CORDON_TRY(ProjectFile::parse(found, CORDON_TRY(machine.facts()).home));
  const Policy stock = stock_policy();
  std::vector<std::string> rules;
  for (const ProjectFile::Entry& entry : file.entries) {
    const ProjectChange change = CORDON_TRY(change_of(machine, found.path, entry));
    if (change.widens(stock)) rules.push_back(spell(change.rule));
  }
  return rules;
}

std::string spell(const ProjectRule& rule) {
  return base::concat(rule.key, " ", base::shell_word(rule.value));
}

std::vector<std::string> notes_on_project(const CallPolicy& call) {
  std::vector<std::string> notes;
  if (call.policy.mode == Mode::danger_full_access) {
    if (!call.project_rules.empty())
      notes.push_back(base::concat("danger-full-access applies no guard of ",
                                   base::quote(call.project_rules.back().file)));
    return notes;
  }
  std::map<std::pair<std::string, Standing>, config::Texts> idle;
  for (const ProjectRule& rule : call.project_rules) {
    if (rule.standing != Standing::in_force) idle[{rule.file, rule.standing}].push_back(spell(rule));
  }
  const std::string& target = call.policy.target;
  const std::string until = base::concat(" until 'cordon trust", target.empty() ? "" : " --in ", target, "'");
  for (const auto& [group, rules] : idle) {
    notes.push_back(base::concat(
        "not in force", group.second == Standing::untrusted ? until : "", ", from ", base::quote(group.first),
        ": ", first_few(rules), group.second == Standing::overruled ? "; stricter settings come first" : ""));
  }
  return notes;
}

}  // namespace cordon::session

#include "frontends/agent/confined_agent.hpp"

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/leftovers.hpp"
#include "base/text.hpp"
#include "frontends/agent/briefing.hpp"

namespace cordon::agent {
namespace {

using base::concat;
using Texts = std::vector<std::string>;

constexpr std::size_t max_copied_bytes = std::size_t{256} << 20;

/// The copy lasts from run to run, until the original changes.
Result<> refresh_copy(const std::string& original, const std::string& state, const Texts& writable,
                      const Config& config) {
  if (CORDON_TRY(base::resolve_path(base::parent_of(original))).path == state) return {};
  const auto [source, kind, links] = CORDON_TRY(base::resolve_path(original));
  for (const std::string& link : links) {
    if (!base::is_within_any(link, writable)) continue;
    return fail(codes::usage, concat("cannot copy ", base::quote(original), " through the symbolic link ",
                                     base::quote(link), ", which a command could have planted"));
  }
  const std::string copy = base::child_of(state, base::name_of(original));
  if (source == copy) return {};
  if (kind == base::FileKind::absent) return {};
  const std::string marks = base::child_of(config.state_directory, "agents");
  const std::string mark = base::child_of(marks, base::stable_digest(copy));
  const std::string stamp = base::change_stamp(source);
  if (base::kind_of(copy) == base::FileKind::regular && base::read_file(mark, stamp.size()) == stamp)
    return {};
  // By a rename, which follows no link that an earlier run has left there.
  const std::string fresh = concat(copy, ".", base::random_name());
  CORDON_TRY(base::create_file(fresh, CORDON_TRY(base::read_file(source, max_copied_bytes))));
  if (std::rename(fresh.c_str(), copy.c_str()) != 0) return base::system_failure("replace", copy);
  CORDON_TRY(base::make_directories(marks, 0700));
  return base::write_file(mark, stamp);
}

bool holds_key(const Part& part) {
  const Result<std::string> text = base::read_file(part.path, max_config_bytes);
  return text && text->contains(part.key);
}

}  // namespace

Result<ConfinedAgent> ConfinedAgent::prepare(AgentProfile profile, const Runner& runner) {
  const Policy policy = CORDON_TRY(runner.policy()).policy;
  config::Places places = CORDON_TRY(config::Places::of(profile, policy.workspace));
  ConfinedAgent agent(std::move(profile), std::move(places));
  CORDON_TRY(agent.make_state_ready(runner.config(), policy.workspace));
  agent.protected_ = policy.guards.protect;
  std::vector<Part> obeyed = CORDON_TRY(agent.places_.find_parts(agent.profile_.reported));
  // A yes can open these. Directories can be too large to look through at every start.
  for (const std::string& path : CORDON_TRY(agent.places_.find(agent.profile_.settings))) {
    if (base::kind_of(path) != base::FileKind::directory) obeyed.push_back({path});
  }
  agent.obeyed_.emplace(std::move(obeyed));
  agent.policy_text_ = describe_policy(policy);
  CORDON_TRY(agent.brief());
  return agent;
}

Result<> ConfinedAgent::make_state_ready(const Config& config, const std::string& workspace) {
  for (const std::string& directory : places_.state) {
    if (base::kind_of(directory) == base::FileKind::absent)
      CORDON_TRY(base::make_directories(directory, 0700));
  }
  Texts writable = places_.state;
  writable.push_back(workspace);
  for (const std::string& original : CORDON_TRY(places_.find(profile_.copied)))
    CORDON_TRY(refresh_copy(original, CORDON_TRY(places_.find({"{state}"}))[0], writable, config));
  return {};
}

ConfinedAgent::~ConfinedAgent() {
  if (refusals_) std::ignore = base::remove_tree(files_);
}

Result<> ConfinedAgent::brief() {
  if (!places_.state.empty() && base::kind_of(places_.state[0]) == base::FileKind::directory) {
    files_ = CORDON_TRY(base::make_unique_directory(base::child_of(places_.state[0], "cordon-")));
    files_lock_ = base::list_as_temporary(files_);
    // Held open, since the agent could put a link in its place.
    refusals_.reset(std::fopen(base::child_of(files_, "refusals").c_str(), "ax"));
    if (!refusals_) return base::system_failure("create a file in", files_);
    CORDON_TRY(base::create_file(base::child_of(files_, "policy"), policy_text_));
    for (const auto& [name, text] : profile_.files)
      CORDON_TRY(base::create_file(base::child_of(files_, name), text));
  }
  if (std::ranges::none_of(CORDON_TRY(places_.find_parts(profile_.own_briefing)), holds_key))
    base::append(profile_.arguments, profile_.briefing);
  return {};
}

void ConfinedAgent::equip(Command& command) {
  command.on_facts = [this](const SandboxFacts& facts) { pass_on(facts); };
  // An adapter that starts the agent would not know them.
  if (base::name_of(command.argv[0]) != base::name_of(profile_.program)) return;
  const Texts arguments = filled(profile_.arguments);
  command.argv.insert(command.argv.begin() + 1, arguments.begin(), arguments.end());
}

Texts ConfinedAgent::filled(Texts texts) const {
  for (std::string& text : texts) {
    if (!places_.state.empty()) base::replace_all(text, "{state}", places_.state[0]);
    base::replace_all(text, "{files}", files_);
    base::replace_all(text, "{policy}", policy_text_);
  }
  return texts;
}

Texts ConfinedAgent::variables() const {
  Texts changes = filled(profile_.environment);
  if (const Result<std::string> program = base::own_executable())
    changes.push_back("CORDON_PROGRAM=" + *program);
  if (!files_.empty()) changes.push_back("CORDON_AGENT_FILES=" + files_);
  return changes;
}

void ConfinedAgent::pass_on(const SandboxFacts& facts) {
  for (; refusals_ && denials_passed_ < facts.denials.size(); ++denials_passed_) {
    const Denial& denial = facts.denials[denials_passed_];
    if (denial.benign) continue;
    std::ignore = std::fputs(describe_refusal(denial).c_str(), refusals_.get());
    std::ignore = std::fflush(refusals_.get());
  }
  for (; refusals_ && hidden_passed_ < facts.hidden_suspects.size(); ++hidden_passed_) {
    std::ignore = std::fputs(describe_hidden(facts.hidden_suspects[hidden_passed_]).c_str(), refusals_.get());
    std::ignore = std::fflush(refusals_.get());
  }
}

Texts ConfinedAgent::warnings() const {
  Texts lines;
  for (const Part& part : places_.find_parts(profile_.conflicts).value_or(std::vector<Part>())) {
    if (base::contains(values_of(part), "true")) {
      lines.push_back(concat(part.key, " is on in ", base::quote(part.path),
                             ", and cordon cannot turn it off; ", profile_.name,
                             "'s commands will fail until you do"));
    }
  }
  return lines;
}

Texts ConfinedAgent::notes_on_settings() const {
  Texts names = obeyed_->changed();
  // A `*` protects only what it matched at the start.
  for (const std::string& path : places_.find(profile_.settings).value_or(Texts())) {
    if (!base::contains(protected_, path)) names.push_back(base::quote(path));
  }
  for (std::string& name : names)
    name = concat("changed ", name, ", which ", profile_.name, " obeys when it starts");
  return names;
}

}  // namespace cordon::agent

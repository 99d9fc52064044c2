#include "frontends/agent/confined_agent.hpp"

#include <filesystem>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/leftovers.hpp"
#include "base/text.hpp"
#include "cordon/confined_policy.hpp"
#include "execution/files/directory.hpp"
#include "execution/undo/summary.hpp"
#include "frontends/agent/briefing.hpp"
#include "frontends/agent/copied_files.hpp"
#include "policy/config/agent_records.hpp"

namespace cordon::agent {
namespace {

using base::concat;
using Texts = std::vector<std::string>;

/// Empty if there is nothing to copy.
Result<std::string> source_of_copy(const std::string& original, const std::string& copy,
                                   const Texts& writable) {
  if (CORDON_TRY(base::resolve_path(base::parent_of(original))).path == base::parent_of(copy)) return "";
  const auto [source, kind, links] = CORDON_TRY(base::resolve_path(original));
  for (const std::string& link : links) {
    if (!base::is_within_any(link, writable)) continue;
    return fail(codes::usage, concat("cannot copy ", base::quote(original), " through the symbolic link ",
                                     base::quote(link), ", which a command could have planted"));
  }
  return source == copy || kind == base::FileKind::absent ? "" : source;
}

bool holds_key(const Part& part) {
  const Result<std::string> text = base::read_file(part.path, max_config_bytes);
  return text && text->contains(part.key);
}

}  // namespace

std::string backend_here(const Config& config) {
  const Result<ConfinedPolicy> plain = ConfinedPolicy::from({.workspace = "/"});
  if (!plain) return "";
  return Provider(config.provider).confine({"true"}, *plain).value_or(ConfinedArgv()).backend;
}

AgentChoice choose(AgentProfile profile, const Config& config) {
  AgentChoice choice{.profile = std::move(profile)};
  if (choice.profile.records.empty() && choice.profile.linked.empty() && choice.profile.filtered.empty())
    return choice;
  const std::string backend = backend_here(config);
  const bool has_mounts = backend == "namespace" || backend == "bwrap";
  choice.hides_records = has_mounts || backend == "seatbelt" || backend.empty();
  if (has_mounts && !config.state_directory.empty())
    choice.substitutes = base::child_of(config.state_directory, "agents");
  return choice;
}

Result<ConfinedAgent> ConfinedAgent::prepare(const AgentChoice& choice, const Runner& runner) {
  const Policy policy = CORDON_TRY(runner.policy()).policy;
  ConfinedAgent agent(choice.profile, CORDON_TRY(config::Places::of(choice.profile, policy.workspace)));
  CORDON_TRY(agent.make_state_ready(runner.config()));
  agent.stores_ = CORDON_TRY(FilteredStores::prepare(choice, agent.places_));
  CORDON_TRY(agent.watch_what_it_obeys(policy.guards));
  agent.records_ = CORDON_TRY(LaterRecords::of(choice, agent.places_));
  agent.review_ = CORDON_TRY(SettingsReview::of(agent.profile_, agent.places_));
  if (!choice.hides_records &&
      !CORDON_TRY(config::records_of_other_projects(agent.profile_, agent.places_)).empty()) {
    agent.warnings_.push_back(
        concat("this backend cannot hide ", agent.profile_.name,
               "'s conversations about other projects, and only keeps them from changing"));
  } else if (choice.substitutes.empty() &&
             std::ranges::any_of(CORDON_TRY(agent.places_.find_parts(agent.profile_.filtered)),
                                 [](const Part& store) { return base::exists(store.path); })) {
    agent.warnings_.push_back(
        concat("this backend cannot hide what ", agent.profile_.name, " was asked in other projects"));
  }
  // Where nothing stands in for such a directory, the agent may still be told to use it.
  for (const Part& store : CORDON_TRY(config::filtered_stores(agent.profile_, agent.places_))) {
    if (store.key.empty()) std::ignore = base::make_directories(store.path, 0700);
  }
  agent.is_dry_run_ = policy.dry_run;
  agent.policy_text_ = describe_policy(policy);
  CORDON_TRY(agent.brief());
  return agent;
}

Result<> ConfinedAgent::make_state_ready(const Config& config) {
  for (const std::string& directory : places_.state) {
    if (!base::exists(directory)) CORDON_TRY(base::make_directories(directory, 0700));
  }
  for (const std::string& original : CORDON_TRY(places_.find(profile_.copied)))
    CORDON_TRY(copy_into_state(original, base::child_of(config.state_directory, "agents")));
  return places_.own.empty() ? Result<>() : link_into_own_directory();
}

Result<> ConfinedAgent::copy_into_state(const std::string& original, const std::string& marks) {
  Texts writable = places_.state;
  writable.push_back(places_.projects[0]);
  const std::string copy = base::child_of(CORDON_TRY(places_.find({"{state}"}))[0], base::name_of(original));
  const std::string source = CORDON_TRY(source_of_copy(original, copy, writable));
  if (source.empty()) return {};
  const std::vector<Part> reported = CORDON_TRY(places_.find_parts(profile_.reported));
  for (const Texts& keys : CORDON_TRY(refresh_copy(source, copy, marks))) {
    // The rest of such a file is the agent's bookkeeping, which both sides change at every start.
    const auto holds = [&](const Part& part) { return part.path == copy && base::contains(keys, part.key); };
    if (!keys.empty() && std::ranges::none_of(reported, holds)) continue;
    warnings_.push_back(concat(keys.empty() ? "" : base::quote(base::join(keys, ".")) + " in ",
                               base::quote(original), " has changed, and replaces what ", profile_.name,
                               " had saved for it under cordon"));
  }
  return {};
}

Result<> ConfinedAgent::link_into_own_directory() const {
  files::Directory directory = CORDON_TRY(files::Directory::open(places_.state[0]));
  for (const std::string& step : {base::parent_of(places_.own), places_.own})
    directory = CORDON_TRY(directory.make_directory(std::string(base::name_of(step)), 0700));
  for (const std::string& shared : CORDON_TRY(places_.find(profile_.linked))) {
    const std::string link = base::child_of(places_.own, base::name_of(shared));
    if (base::kind_of(link) == base::FileKind::link) continue;
    directory.remove(std::string(base::name_of(shared)));
    std::error_code error;
    std::filesystem::create_symlink(shared, link, error);
    if (error && error != std::errc::file_exists)
      return fail(codes::io_error, concat("cannot make the link ", base::quote(link), ": ", error.message()));
  }
  return {};
}

Result<> ConfinedAgent::watch_what_it_obeys(const Guards& guards) {
  protected_ = guards.protect;
  std::vector<Part> obeyed = CORDON_TRY(places_.find_parts(profile_.reported));
  // A yes can open these. Directories can be too large to look through at every start.
  for (const std::string& path : CORDON_TRY(places_.find(profile_.settings))) {
    if (!base::is_directory(path)) obeyed.push_back({path});
  }
  Texts skipped = guards.protect;
  base::append(skipped, guards.hide);
  for (const Part& part : obeyed) skipped.push_back(part.path);
  Texts harmless;
  for (Part& part : CORDON_TRY(places_.patterns(profile_.harmless))) {
    if (part.key.empty()) harmless.push_back(std::move(part.path));
  }
  if (!harmless.empty()) {
    for (const std::string& directory : places_.state) {
      if (!base::contains(harmless, directory)) obeyed.push_back({directory});
      harmless.push_back(base::child_of(directory, "cordon-*"));
    }
  }
  obeyed_.emplace(std::move(obeyed), std::move(harmless), skipped);
  return {};
}

ConfinedAgent::~ConfinedAgent() {
  if (refusals_) std::ignore = base::remove_tree(files_);
}

Result<> ConfinedAgent::brief() {
  if (!places_.state.empty() && base::is_directory(places_.state[0])) {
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
  command.review_change = [this](const ProposedChange& change) { return review(change); };
  command.later_hidden = records_.hooks();
  command.substitutes = stores_.substitutes();
  // An adapter that starts the agent would not know them.
  if (base::name_of(command.argv[0]) != base::name_of(profile_.program)) return;
  const Texts arguments = filled(profile_.arguments);
  command.argv.insert(command.argv.begin() + 1, arguments.begin(), arguments.end());
}

std::optional<std::string> ConfinedAgent::review(const ProposedChange& change) {
  std::optional<std::string> shown = (*review_)(change);
  if (shown && shown->empty()) obeyed_->accept(change);
  return shown;
}

Texts ConfinedAgent::filled(Texts texts) const {
  for (std::string& text : texts) {
    if (!places_.state.empty()) base::replace_all(text, "{state}", places_.state[0]);
    base::replace_all(text, "{own}", places_.own);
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
  if (!refusals_) return;
  std::string lines;
  for (; denials_passed_ < facts.denials.size(); ++denials_passed_) {
    if (const Denial& denial = facts.denials[denials_passed_]; !denial.benign)
      lines += describe_refusal(denial);
  }
  for (; hidden_passed_ < facts.hidden_suspects.size(); ++hidden_passed_)
    lines += describe_hidden(facts.hidden_suspects[hidden_passed_]);
  std::ignore = std::fputs(lines.c_str(), refusals_.get());
  std::ignore = std::fflush(refusals_.get());
}

Texts ConfinedAgent::warnings() const {
  Texts lines = warnings_;
  for (const Part& part : places_.find_parts(profile_.conflicts).value_or(std::vector<Part>())) {
    if (base::contains(values_of(part), "true")) {
      lines.push_back(concat(part.key, " is on in ", base::quote(part.path),
                             ", and cordon cannot turn it off; ", profile_.name,
                             "'s commands will fail until you do"));
    }
  }
  return lines;
}

std::string ConfinedAgent::finish(const Texts& named_already) {
  std::vector<Part> changed = obeyed_->changed(places_.state);
  // A `*` protects only what it matched at the start.
  for (std::string& path : places_.find(profile_.settings).value_or(Texts())) {
    if (!base::contains(protected_, path)) changed.push_back({std::move(path)});
  }
  Texts names;
  for (const auto& [path, key] : changed) {
    if (base::contains(named_already, path)) continue;
    base::add_once(names, concat(key, key.empty() ? "" : " in ",
                                 base::quote(undo::shown_path(path, places_.projects[0]))));
  }
  Texts notes;
  if (!names.empty())
    notes.push_back(
        concat("changed ", base::join(names, ", "), ", which ", profile_.name, " may obey when it starts"));
  const auto tell_of = [&](std::string_view deed, Texts records) {
    for (std::string& path : records) path = base::quote(path);
    if (!records.empty())
      notes.push_back(
          concat(deed, base::join(records, ", "), ", which ", profile_.name, " keeps for other projects"));
  };
  tell_of("refused to make ", records_.remove_placeholders());
  tell_of("changed ", records_.changed());
  if (const Result<> saved = is_dry_run_ ? Result<>() : stores_.hand_back(); !saved)
    notes.push_back("this run's prompts were not added to the history: " + saved.error().message);
  return base::join(notes, "; ");
}

}  // namespace cordon::agent

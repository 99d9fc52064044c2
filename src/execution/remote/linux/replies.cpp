#include "execution/remote/linux/replies.hpp"

#include <csignal>

#include "base/text.hpp"
#include "cordon/config.hpp"

namespace cordon::remote {
namespace {

constexpr std::size_t max_text_bytes = 16384;
constexpr std::size_t max_listed = 10'000;

void make_inert(std::string& text) {
  text = base::inert(text.substr(0, max_text_bytes));
}

void make_inert(std::vector<std::string>& lines) {
  if (lines.size() > max_listed) lines.resize(max_listed);
  for (std::string& line : lines) make_inert(line);
}

bool is_word(std::string_view text) {
  constexpr std::size_t max_bytes = 64;
  return text.empty() || (text.size() <= max_bytes && base::has_only(text, "_-"));
}

bool vet_path_or_none(std::string& path) {
  return path.empty() || vet(path);
}

bool vet_rule(PathRule& rule) {
  return is_word(rule.rule) && vet_path_or_none(rule.path);
}

/// A path, or `@` and an abstract name.
bool vet_socket(std::string& socket) {
  if (!socket.starts_with('@')) return vet(socket);
  make_inert(socket);
  return true;
}

bool vet_widening(Widening& widening) {
  for (auto* list : {&widening.hosts, &widening.publish, &widening.local_ports, &widening.commands})
    make_inert(*list);
  return vet(widening.write) && vet(widening.read) && std::ranges::all_of(widening.sockets, vet_socket);
}

/// The host passes it on by ending itself in the same way, which must not stop it instead.
bool is_fatal_signal(int number) {
  return number > 0 && number <= SIGRTMAX &&
         !base::contains(std::array{SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU}, number);
}

}  // namespace

bool vet(std::string& path) {
  constexpr std::size_t max_bytes = std::size_t{1} << 20;
  return path.size() <= max_bytes && path.starts_with('/') && !path.contains('\0');
}

bool vet(bool& /*answer*/) {
  return true;
}

bool vet(Error& error) {
  make_inert(error.message);
  return !error.code.empty() && is_word(error.code);
}

bool vet(MachineFacts& facts) {
  return vet_path_or_none(facts.home) && vet(facts.state_directory);
}

bool vet(base::ResolvedPath& resolved) {
  return vet(resolved.path) && base::is_tidy(resolved.path) && vet(resolved.links);
}

bool vet(PolicySurvey& survey) {
  const auto vet_verdict = [](auto& entry) { return vet_rule(entry.second.by); };
  return std::ranges::all_of(survey.writable_roots, vet_rule) && vet(survey.hidden_paths) &&
         std::ranges::all_of(survey.open_sockets, vet_socket) &&
         std::ranges::all_of(survey.reading, vet_verdict) && std::ranges::all_of(survey.writing, vet_verdict);
}

bool vet(policy::FoundProjectFile& file) {
  return vet(file.path) && base::is_tidy(file.path) &&
         base::name_of(file.path) == policy::project_file_name && file.bytes.size() <= max_config_bytes;
}

bool vet(policy::LiftedGuard& guard) {
  make_inert(guard.reason);
  return vet(guard.path) && is_word(guard.rule);
}

bool vet(sandbox::CallRecord& record) {
  return vet(record.denials);
}

bool vet(sandbox::RecordedProcess& /*process*/) {
  return true;
}

bool vet(Denial& denial) {
  make_inert(denial.operation);
  return is_word(denial.rule);
}

bool vet(SandboxFacts& facts) {
  make_inert(facts.gaps);
  make_inert(facts.notes);
  for (AllowedCommand& allowed : facts.allowed_commands) {
    make_inert(allowed.command);
    make_inert(allowed.effect);
  }
  return is_word(facts.backend) && vet_path_or_none(facts.workspace) && facts.denials.size() <= max_listed &&
         vet(facts.denials) && vet(facts.hidden_suspects) &&
         std::ranges::all_of(facts.guards, [](const auto& guard) { return is_word(guard.first); }) &&
         vet_widening(facts.suggested) && vet_widening(facts.granted) && vet_widening(facts.declined);
}

bool vet(WaitingCall& waiting) {
  make_inert(waiting.effect);
  make_inert(waiting.reason);
  return vet_path_or_none(waiting.directory) && vet(waiting.refused) && vet_widening(waiting.wanted);
}

bool vet(Changes& changes) {
  make_inert(changes.reason);
  make_inert(changes.notes);
  return vet(changes.runs_outside) && std::ranges::all_of(changes.paths, [](ChangedPath& changed) {
           return vet(changed.path) && vet_path_or_none(changed.from);
         });
}

bool vet(Outcome& outcome) {
  const bool has_one_ending = outcome.signal ? !outcome.exit_code && is_fatal_signal(*outcome.signal)
                                             : outcome.exit_code >= 0 && outcome.exit_code <= 255;
  return has_one_ending && vet(outcome.sandbox) && (!outcome.changes || vet(*outcome.changes));
}

bool vet(FileOutcome& outcome) {
  make_inert(outcome.read.image_type);
  return vet_path_or_none(outcome.path) && (!outcome.error || vet(*outcome.error)) && vet(outcome.sandbox) &&
         (!outcome.changes || vet(*outcome.changes));
}

bool vet(Step& step) {
  for (std::string* text : {&step.label, &step.agent, &step.prompt_text}) make_inert(*text);
  return is_word(step.session) && vet(step.changes);
}

bool vet(ChosenSteps& chosen) {
  return vet(chosen.steps) && vet(chosen.changes);
}

bool vet(UndoResult& result) {
  make_inert(result.not_restored);
  for (std::string& reason : result.conflict_reasons) make_inert(reason);
  return result.conflict_reasons.size() == result.conflicts.size() && vet(result.conflicts) &&
         vet(result.merged) && vet(result.overwritten) && vet(result.steps) && vet(result.changes);
}

bool vet(PruneResult& result) {
  return std::ranges::all_of(result.kept, vet_path_or_none, &PruneResult::Kept::project);
}

}  // namespace cordon::remote

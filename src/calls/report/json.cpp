#include "calls/report/json.hpp"

#include "base/encoding.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "cordon/confined_policy.hpp"

namespace cordon::report {
namespace {

template <class Value>
Json name_or_null(const std::optional<Value>& value) {
  return value ? Json(to_string(*value)) : Json();
}

std::string_view network_access(Network network) {
  return network == Network::on ? "open" : network == Network::off ? "closed" : "listed-hosts";
}

/// A multiple of three, so that the pieces' base64 joins up.
constexpr std::size_t piece_bytes = std::size_t{48} << 10;

/// Cuts no character in two.
std::string_view first_piece(std::string_view text) {
  if (text.size() <= piece_bytes) return text;
  for (std::size_t length = piece_bytes; length > piece_bytes - 4; --length) {
    if ((text[length] & 0xc0) != 0x80) return text.substr(0, length);
  }
  return text.substr(0, piece_bytes);
}

}  // namespace

std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

const Json& member(const Json& object, std::string_view name) {
  static const Json null;
  const auto found = object.find(name);
  return found == object.end() ? null : *found;
}

void set_bytes(Json& object, const std::string& key, std::string_view bytes) {
  object[key] = bytes;
  if (!base::is_utf8(bytes)) object[key + "_base64"] = base::base64(bytes);
}

void set_bytes(Json& object, const std::string& key, const std::vector<std::string>& list) {
  object[key] = list;
  if (std::ranges::all_of(list, base::is_utf8)) return;
  Json& encoded = object[key + "_base64"] = Json::array();
  for (const std::string& bytes : list) encoded.push_back(base::base64(bytes));
}

ObjectWriter::ObjectWriter(const Json& start, std::function<void(std::string_view)> write)
    : write_(std::move(write)), unwritten_(dump(start)) {
  unwritten_.pop_back();
}

void ObjectWriter::add(const std::string& key, const Json& value) {
  append(base::concat(",", dump(key), ":", dump(value)));
}

void ObjectWriter::add_bytes(const std::string& key, std::string_view bytes) {
  append(base::concat(",", dump(key), ":\""));
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::string_view piece = first_piece(rest);
    const std::string quoted = dump(piece);
    append(std::string_view(quoted).substr(1, quoted.size() - 2));
    rest.remove_prefix(piece.size());
  }
  append("\"");
  if (base::is_utf8(bytes)) return;
  append(base::concat(",", dump(key + "_base64"), ":\""));
  for (std::size_t at = 0; at < bytes.size(); at += piece_bytes)
    append(base::base64(bytes.substr(at, piece_bytes)));
  append("\"");
}

void ObjectWriter::finish() {
  write_(unwritten_ += "}\n");
}

void ObjectWriter::append(std::string_view text) {
  unwritten_ += text;
  if (unwritten_.size() < piece_bytes) return;
  write_(unwritten_);
  unwritten_.clear();
}

Json to_json(const GuardReport& guards) {
  Json object = Json::object();
  for (const auto& [name, strength] : guards) object[name] = to_string(strength);
  return object;
}

Json to_json(const Denial& denial) {
  Json object;
  object["operation"] = denial.operation;
  set_bytes(object, "path", denial.path);
  object["program"] = denial.program;
  object["count"] = denial.count;
  object["benign"] = denial.benign;
  object["rule"] = denial.rule;
  return object;
}

Json to_json(const SandboxFacts& facts) {
  Json object;
  object["mode"] = to_string(facts.mode);
  if (!facts.target.empty()) object["in"] = facts.target;
  set_bytes(object, "workspace", facts.workspace);
  object["backend"] = facts.backend;
  object["enforcement"] = name_or_null(facts.enforcement);
  object["gaps"] = facts.gaps;
  object["guards"] = to_json(facts.guards);
  object["network_access"] = network_access(facts.network);
  object["denied"] = facts.denied;
  object["evidence"] = name_or_null(facts.evidence);
  Json& denials = object["denials"] = Json::array();
  for (const Denial& denial : facts.denials) denials.push_back(to_json(denial));
  object["denials_omitted"] = facts.denials_omitted;
  set_bytes(object, "suggested_writes", facts.suggested.write);
  set_bytes(object, "suggested_reads", facts.suggested.read);
  set_bytes(object, "suggested_sockets", facts.suggested.sockets);
  object["suggested_hosts"] = facts.suggested.hosts;
  if (!facts.suggested.local_ports.empty()) object["suggested_local_ports"] = facts.suggested.local_ports;
  if (!facts.hidden_suspects.empty()) set_bytes(object, "hidden_suspects", facts.hidden_suspects);
  object["interrupted_calls"] = facts.interrupted_calls;
  for (const auto& [name, answered] :
       {std::pair("granted", &facts.granted), std::pair("declined", &facts.declined)}) {
    if (answered->empty()) continue;
    set_bytes(object[name], "write", answered->write);
    object[name]["hosts"] = answered->hosts;
  }
  for (const AllowedCommand& allowed : facts.allowed_commands) {
    Json& entry = object["allowed_commands"].emplace_back();
    entry["command"] = allowed.command;
    if (!allowed.effect.empty()) entry["effect"] = allowed.effect;
  }
  object["notes"] = facts.notes;
  return object;
}

Json to_json(const Changes& changes) {
  Json object;
  if (changes.step) object["step"] = *changes.step;
  if (changes.first_step) object["first_step"] = *changes.first_step;
  if (changes.dry_run) object["dry_run"] = true;
  if (changes.scanned) object["scanned"] = true;
  object["created"] = changes.created;
  object["modified"] = changes.modified;
  object["deleted"] = changes.deleted;
  object["moved"] = changes.moved;
  object["in_git"] = changes.in_git;
  object["complete"] = changes.complete;
  if (!changes.complete) object["reason"] = changes.reason;
  Json& paths = object["paths"] = Json::array();
  for (const ChangedPath& changed : changes.paths) {
    Json& entry = paths.emplace_back();
    set_bytes(entry, "path", changed.path);
    entry["change"] = to_string(changed.change);
    if (!changed.from.empty()) set_bytes(entry, "from", changed.from);
  }
  object["paths_omitted"] = changes.paths_omitted;
  set_bytes(object, "runs_outside", changes.runs_outside);
  object["notes"] = changes.notes;
  return object;
}

Json to_json(const Step& step) {
  Json object;
  object["step"] = step.number;
  object["time"] = std::chrono::floor<std::chrono::seconds>(step.ended.time_since_epoch()).count();
  object["label"] = step.label;
  object["session"] = step.session.empty() ? Json() : Json(step.session);
  object["undone"] = step.undone;
  object["running"] = step.running;
  object["writing"] = step.writing;
  if (!step.agent.empty()) object["agent"] = step.agent;
  if (step.command != 0) object["command"] = step.command;
  if (step.prompt != 0) object["prompt"] = step.prompt;
  if (!step.prompt_text.empty()) object["prompt_text"] = step.prompt_text;
  object["changes"] = to_json(step.changes);
  return object;
}

Json to_json(const std::vector<Step>& history) {
  Json object = versioned_object();
  Json& steps = object["steps"] = Json::array();
  for (const Step& step : history) steps.push_back(to_json(step));
  return object;
}

Json to_json(const ChosenSteps& chosen) {
  Json object = to_json(chosen.steps);
  object["changes"] = to_json(chosen.changes);
  return object;
}

Json to_json(const UndoResult& result) {
  Json object = to_json(result.steps);
  object["changes"] = to_json(result.changes);
  object["not_restored"] = result.not_restored;
  set_bytes(object, "merged", result.merged);
  set_bytes(object, "overwritten", result.overwritten);
  set_bytes(object, "conflicts", result.conflicts);
  if (result.conflicts.empty()) return object;
  object["conflict_reasons"] = result.conflict_reasons;
  object["blocked_step"] = result.blocked_step;
  object["can_force"] = result.can_force;
  return object;
}

Json to_json(const PruneResult& result) {
  Json object = versioned_object();
  object["freed_bytes"] = result.freed_bytes;
  Json& kept = object["kept"] = Json::array();
  for (const PruneResult::Kept& each : result.kept) {
    Json& entry = kept.emplace_back();
    set_bytes(entry, "project", each.project);
    entry["steps"] = each.steps;
    entry["bytes"] = each.bytes;
  }
  return object;
}

void add_exceeded_limit(Json& object, const ExceededLimit& exceeded) {
  object["limit_exceeded"] = to_string(exceeded.kind);
  object["limit"] = exceeded.limit;
  object["peak"] = exceeded.peak;
}

void add_ending(Json& object, const Outcome& outcome) {
  object["exit_code"] = outcome.exit_code ? Json(*outcome.exit_code) : Json();
  object["signal"] = outcome.signal ? Json(base::signal_name(*outcome.signal)) : Json();
  object["timed_out"] = outcome.timed_out;
}

Json to_json(const Outcome& outcome) {
  Json object = versioned_object();
  add_ending(object, outcome);
  object["leftover_processes"] = outcome.leftover_processes;
  if (outcome.kept_processes > 0) object["kept_processes"] = outcome.kept_processes;
  if (outcome.limit_exceeded) add_exceeded_limit(object, *outcome.limit_exceeded);
  object["sandbox"] = to_json(outcome.sandbox);
  if (outcome.changes) object["changes"] = to_json(*outcome.changes);
  return object;
}

Json to_json(const ConfinedArgv& confined, const Policy& policy) {
  Json object = versioned_object();
  set_bytes(object, "argv", confined.argv);
  object["mode"] = to_string(policy.mode);
  set_bytes(object, "workspace", policy.workspace);
  object["backend"] = confined.backend;
  object["enforcement"] = to_string(confined.enforcement);
  object["gaps"] = confined.gaps;
  object["guards"] = to_json(confined.guards);
  object["network_access"] = network_access(policy.guards.network);
  object["denial_signatures"] = confined.denial_signatures;
  Json& rules = object["runner_failure_rules"] = Json::array();
  for (const RunnerFailureRule& rule : confined.runner_failure_rules) {
    Json& entry = rules.emplace_back();
    if (!rule.allowed_exit_codes.empty()) entry["allowed_exit_codes"] = rule.allowed_exit_codes;
    entry["fatal_signatures"] = rule.fatal_signatures;
    entry["informational_lines"] = rule.informational_lines;
  }
  return object;
}

Json to_json(const Error& error) {
  return {{"error", {{"code", error.code}, {"message", error.message}}}};
}

}  // namespace cordon::report

#include "calls/session/running_calls.hpp"

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/session/fields.hpp"
#include "calls/session/record.hpp"
#include "execution/remote/remote.hpp"
#include "policy/config/settings.hpp"
#include "policy/credentials.hpp"

namespace cordon::session {
namespace {

constexpr std::size_t max_recorded_command_bytes = 1000;
constexpr std::string_view running_name = "running";

constexpr std::string_view target_note = "target";

/// Where a session's records lie.
struct RecordPlace {
  std::string target;
  std::string directory;
  std::shared_ptr<Machine> machine = remote::machine_of(target);
};

RecordPlace place_of(const std::string& directory) {
  constexpr std::size_t max_bytes = 65536;
  const std::string note = base::read_file(base::child_of(directory, target_note), max_bytes).value_or("");
  const std::size_t line_end = note.find('\n');
  if (line_end == std::string::npos) return {.directory = directory};
  return {note.substr(0, line_end), note.substr(line_end + 1)};
}

Result<std::vector<sandbox::CallRecord>> records_in(const RecordPlace& place) {
  Result<std::vector<sandbox::CallRecord>> records = place.machine->live_records(place.directory);
  if (!records) records.error().message += "; whatever the session has left running there is unchanged";
  return records;
}

Result<std::size_t> end_recorded(Machine& machine, const std::vector<sandbox::CallRecord>& records) {
  CORDON_TRY(machine.end_calls(records));
  return std::ranges::count_if(records, [](const sandbox::CallRecord& record) { return !record.exceeded; });
}

/// A record that cannot be understood may hold anything, so its call is ended.
Result<std::size_t> end_calls_if(const std::string& directory,
                                 const std::function<bool(const Json&)>& is_to_end) {
  const RecordPlace place = place_of(directory);
  std::vector<sandbox::CallRecord> records = CORDON_TRY(records_in(place));
  std::erase_if(records, [&](const sandbox::CallRecord& record) {
    try {
      return !record.is_left_running || !is_to_end(Json::parse(record.text));
    } catch (const std::exception&) {
      return false;
    }
  });
  return end_recorded(*place.machine, records);
}

Result<Policy> policy_under(const std::optional<std::string>& preset, Mode mode, const Config& config) {
  Policy policy =
      overlaid(config.policy(""), preset ? CORDON_TRY(config.preset(*preset)).settings : PolicyOverlay());
  policy.mode = mode;
  return policy;
}

/// Whether a server's flags have widened it.
bool exceeds_preset(const CallPolicy& call, const std::optional<std::string>& preset, const Config& config) {
  Result<Policy> plain = policy_under(preset, call.policy.mode, config);
  if (!plain) return true;
  plain = widen(*std::move(plain), call.kept);
  for (const ProjectGrant& grant : call.project_grants) plain = widen(*std::move(plain), grant.widening);
  plain->workspace = call.policy.workspace;
  plain->target = call.policy.target;
  plain->temp_directory = call.policy.temp_directory;
  // What runs on cannot use it.
  plain->guards.credentials.emplace_back(policy::git_credential);
  return config::what_widens(*plain, call.policy).has_value();
}

bool is_wider_preset(const std::optional<std::string>& held, const std::optional<std::string>& now, Mode mode,
                     const Config& config) {
  const Result<Policy> was = policy_under(held, mode, config);
  const Result<Policy> is = policy_under(now, mode, config);
  return !was || !is || config::what_widens(*is, *was);
}

}  // namespace

std::string running_directory(const std::string& state_directory, const std::string& id) {
  return base::child_of(base::child_of(state_directory, running_name), id);
}

Result<> note_target(const std::string& directory, const std::string& target,
                     const std::string& directory_there) {
  if (place_of(directory).directory == directory_there && directory_there != directory) return {};
  CORDON_TRY(base::make_directories(directory, 0700));
  const std::string note = base::child_of(directory, target_note);
  const std::string draft = base::concat(note, ".", base::random_name());
  CORDON_TRY(base::write_file(draft, base::concat(target, "\n", directory_there)));
  return base::check(std::rename(draft.c_str(), note.c_str()), "write", note);
}

std::string make_record(const Call& call, const CallPolicy& standing,
                        const std::optional<std::string>& preset, const Config& config) {
  Json object{{"id", base::random_name()},
              {"started", utc_now()},
              {"command", call.command.substr(0, max_recorded_command_bytes)},
              {"mode", to_string(standing.policy.mode)},
              {"exceeds_preset", exceeds_preset(standing, preset, config)},
              {"memory", standing.policy.memory},
              {"processes", standing.policy.max_processes},
              {"kept", widening_json(standing.kept)},
              {"project_grants", Json::array()}};
  if (preset) object["preset"] = *preset;
  for (const ProjectGrant& grant : standing.project_grants) object["project_grants"].push_back(grant.id);
  return report::dump(object);
}

Result<std::vector<RunningCall>> running_calls(const std::string& directory) {
  const RecordPlace place = place_of(directory);
  std::vector<RunningCall> calls;
  for (const sandbox::CallRecord& record : CORDON_TRY(records_in(place))) {
    // A target's record may hold anything.
    const Json object = Json::parse(record.text, nullptr, false);
    RunningCall& call =
        calls.emplace_back(RunningCall{.denials = record.denials, .limit_exceeded = record.exceeded});
    if (const Json& command = report::member(object, "command"); command.is_string()) call.command = command;
    if (const Json& started = report::member(object, "started"); started.is_string()) call.started = started;
    if (const Json limit =
            record.exceeded ? report::member(object, to_string(record.exceeded->kind)) : Json();
        limit.is_number_unsigned())
      call.limit_exceeded->limit = limit;
    for (sandbox::RecordedProcess& process : CORDON_TRY(place.machine->processes_of(record)))
      call.processes.push_back({process.id, process.id_outside, std::move(process.command_line)});
  }
  std::ranges::sort(calls, {}, &RunningCall::started);
  return calls;
}

Result<std::size_t> end_all_calls(const std::string& directory) {
  const RecordPlace place = place_of(directory);
  return end_recorded(*place.machine, CORDON_TRY(records_in(place)));
}

Result<std::size_t> end_recorded_call(const std::string& directory, const std::string& record) {
  return end_calls_if(directory,
                      [&](const Json& held) { return held.at("id") == Json::parse(record).at("id"); });
}

Result<std::size_t> end_wider_calls(const std::string& directory, const SessionStatus& now,
                                    const Config& config) {
  if (now.mode == Mode::danger_full_access) return 0;
  return end_calls_if(directory, [&](const Json& held) {
    const Mode mode = read_mode(held);
    const std::optional<std::string> preset =
        held.contains("preset") ? std::optional(read_text(held, "preset")) : std::nullopt;
    if (mode > now.mode || preset == now.selected_preset) return mode > now.mode;
    return held.at("exceeds_preset").get<bool>() ||
           is_wider_preset(preset, now.selected_preset, mode, config);
  });
}

Result<std::size_t> end_calls_with_other_grants(const std::string& directory,
                                                const std::vector<KeptGrant>& left) {
  return end_calls_if(directory, [&](const Json& held) {
    Widening lost = read_widening(held.at("kept"));
    for (const config::Setting& setting : config::grant_settings()) {
      const auto list = setting.grant.granted;
      for (const KeptGrant& grant : left) {
        for (const std::string& entry : grant.widening.*list) std::erase(lost.*list, entry);
      }
    }
    return !lost.empty();
  });
}

Result<std::size_t> end_calls_with_project_grant(const std::string& state_directory,
                                                 const std::string& target, const std::string& grant) {
  std::size_t count = 0;
  for (const std::string& id : base::list_directory(base::child_of(state_directory, running_name))) {
    if (place_of(running_directory(state_directory, id)).target != target) continue;
    count += CORDON_TRY(end_calls_if(running_directory(state_directory, id), [&](const Json& held) {
      return base::contains(held.at("project_grants"), grant);
    }));
  }
  return count;
}

}  // namespace cordon::session

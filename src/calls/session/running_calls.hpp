#pragma once

#include "cordon/session.hpp"

// What a session has running is recorded with the access that it holds, so that a change of the session can
// end whatever it no longer allows.

namespace cordon::session {

[[nodiscard]] std::string running_directory(const std::string& state_directory, const std::string& id);

/// Notes in a session's directory that its calls may leave processes in a target, where their records lie in
/// `directory_there`. The functions below then look there, and for other sessions need no connection.
[[nodiscard]] Result<> note_target(const std::string& directory, const std::string& target,
                                   const std::string& directory_there);

/// For `SessionPlace::record`. No two are alike.
[[nodiscard]] std::string make_record(const Call& call, const CallPolicy& standing,
                                      const std::optional<std::string>& preset, const Config& config);

[[nodiscard]] Result<std::vector<RunningCall>> running_calls(const std::string& directory);

// Each of these returns how many calls it has ended. All but the first spare a call whose command still runs.
[[nodiscard]] Result<std::size_t> end_all_calls(const std::string& directory);
[[nodiscard]] Result<std::size_t> end_recorded_call(const std::string& directory, const std::string& record);
/// Those with a wider mode or preset than `now` has.
[[nodiscard]] Result<std::size_t> end_wider_calls(const std::string& directory, const SessionStatus& now,
                                                  const Config& config);
[[nodiscard]] Result<std::size_t> end_calls_with_other_grants(const std::string& directory,
                                                              const std::vector<KeptGrant>& left);
/// In every session of that target.
[[nodiscard]] Result<std::size_t> end_calls_with_project_grant(const std::string& state_directory,
                                                               const std::string& target,
                                                               const std::string& grant);

}  // namespace cordon::session

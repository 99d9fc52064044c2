#pragma once

#include <expected>
#include <string>
#include <string_view>
#include <utility>

namespace cordon {

/// A failure that the caller handles. `code` is stable; `message` is one line for a person.
struct Error {
  std::string code;
  std::string message;
};

template <class T = void>
using Result = std::expected<T, Error>;

[[nodiscard]] inline std::unexpected<Error> fail(std::string_view code, std::string message) {
  return std::unexpected(Error{std::string(code), std::move(message)});
}

/// Later releases may add to these. `make reference` makes docs/reference/codes.md from the comments.
namespace codes {

// Any call

/// A flag, a setting or a path is wrong.
inline constexpr std::string_view usage = "USAGE";
/// The config is wrong. The message says where.
inline constexpr std::string_view config_invalid = "CONFIG_INVALID";
/// No backend can enforce the policy, or the sandbox broke.
inline constexpr std::string_view sandbox_unavailable = "SANDBOX_UNAVAILABLE";
/// `--require-full` cannot be met, so nothing ran.
inline constexpr std::string_view enforcement_partial = "ENFORCEMENT_PARTIAL";
/// The command could not be started, as when its working directory is unusable.
inline constexpr std::string_view spawn_failed = "SPAWN_FAILED";
/// The system refused cordon itself, or the call could not be logged, as on a full disk.
inline constexpr std::string_view io_error = "IO_ERROR";
/// cordon ran out of memory. If the command had started, it was ended.
inline constexpr std::string_view out_of_memory = "OUT_OF_MEMORY";
/// The target of `--in` cannot be reached or cannot run cordon. Nothing was done there.
inline constexpr std::string_view environment_unavailable = "ENVIRONMENT_UNAVAILABLE";
/// The connection to the target ended during a call, which may have been made in part.
inline constexpr std::string_view environment_lost = "ENVIRONMENT_LOST";
/// In C and Python: the call had been cancelled before it ran.
inline constexpr std::string_view cancelled = "CANCELLED";
/// In C and Python: an exception was thrown, in a callback or in cordon.
inline constexpr std::string_view internal = "INTERNAL";

// Asking for more access

/// The request is incomplete or cannot be granted.
inline constexpr std::string_view escalation_invalid = "ESCALATION_INVALID";
/// The call has that access already. Repeat it without the request.
inline constexpr std::string_view escalation_not_wider = "ESCALATION_NOT_WIDER";
/// A person, the approver, a rule or `approval = "never"` said no.
inline constexpr std::string_view approval_rejected = "APPROVAL_REJECTED";
/// The question or the call was cancelled, or the yes became void.
inline constexpr std::string_view approval_cancelled = "APPROVAL_CANCELLED";
/// Nobody could be asked, or nobody answered in time.
inline constexpr std::string_view approval_unavailable = "APPROVAL_UNAVAILABLE";
/// There is no approval service to take the request.
inline constexpr std::string_view approval_no_service = "APPROVAL_NO_SERVICE";
/// The request needs a session.
inline constexpr std::string_view approval_no_session = "APPROVAL_NO_SESSION";
/// A library caller used an approval twice.
inline constexpr std::string_view approval_spent = "APPROVAL_SPENT";
/// A library caller used an approval for another call, session or directory.
inline constexpr std::string_view approval_mismatch = "APPROVAL_MISMATCH";
/// A granted path became a link just before the call.
inline constexpr std::string_view grant_redirected = "GRANT_REDIRECTED";

// Sessions

/// No session has that id.
inline constexpr std::string_view session_not_found = "SESSION_NOT_FOUND";
/// The log is damaged. cordon leaves it alone, and `cordon session log` prints it up to the damage.
inline constexpr std::string_view session_corrupt = "SESSION_CORRUPT";
/// The log has a later format, or an unknown event that could affect the policy.
inline constexpr std::string_view session_too_new = "SESSION_TOO_NEW";
/// Another process, perhaps a confined command, kept the log locked for 30 seconds.
inline constexpr std::string_view session_busy = "SESSION_BUSY";
/// The session's preset has left the config. Restore it or select another.
inline constexpr std::string_view session_preset_missing = "SESSION_PRESET_MISSING";
/// The workspace is gone, or has become a link.
inline constexpr std::string_view session_workspace_changed = "SESSION_WORKSPACE_CHANGED";
/// The session belongs to another target than the call.
inline constexpr std::string_view session_other_environment = "SESSION_OTHER_ENVIRONMENT";

// Undo

/// Undo cannot work here, as on Windows, in a dry run, or with no state directory.
inline constexpr std::string_view undo_unavailable = "UNDO_UNAVAILABLE";
/// The step does not exist, has been pruned or is another session's, or there is nothing to take back.
inline constexpr std::string_view no_such_step = "NO_SUCH_STEP";
/// A path has changed since, so nothing was done. C and C++ give the `conflicts` in the result instead.
inline constexpr std::string_view undo_conflict = "UNDO_CONFLICT";

// Files

/// The policy refuses the read or the write.
inline constexpr std::string_view fs_sandbox_denied = "FS_SANDBOX_DENIED";
/// The file does not exist.
inline constexpr std::string_view fs_not_found = "FS_NOT_FOUND";
/// The path is no regular file, but a directory or a device, say.
inline constexpr std::string_view fs_not_regular = "FS_NOT_REGULAR";
/// The file holds binary data.
inline constexpr std::string_view fs_not_text = "FS_NOT_TEXT";
/// The file, or the result of the edit, is over the size limit.
inline constexpr std::string_view fs_too_large = "FS_TOO_LARGE";
/// The file, or a directory on the way to it, has changed since it was read. Read it again.
inline constexpr std::string_view fs_changed = "FS_CHANGED";
/// The text to replace is not in the file.
inline constexpr std::string_view fs_no_match = "FS_NO_MATCH";
/// The text to replace is in the file more than once.
inline constexpr std::string_view fs_ambiguous_match = "FS_AMBIGUOUS_MATCH";

// Tools and jobs

/// No tool has that name.
inline constexpr std::string_view unknown_tool = "UNKNOWN_TOOL";
/// The arguments do not fit the tool's schema.
inline constexpr std::string_view invalid_arguments = "INVALID_ARGUMENTS";
/// A hook stopped the call, failed or timed out.
inline constexpr std::string_view hook_blocked = "HOOK_BLOCKED";
/// The script is longer than the system allows. Write it to a file and run that.
inline constexpr std::string_view command_too_long = "COMMAND_TOO_LONG";
/// No job or terminal has that id.
inline constexpr std::string_view job_not_found = "JOB_NOT_FOUND";
/// Too many jobs, terminals or requests are open. End one first.
inline constexpr std::string_view job_limit = "JOB_LIMIT";
/// The terminal has ended, or was closed because the policy narrowed.
inline constexpr std::string_view terminal_closed = "TERMINAL_CLOSED";

}  // namespace codes

}  // namespace cordon

#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/outcome.hpp"
#include "cordon/sandbox.hpp"

namespace cordon {

enum class Stream { output, error };

/// A refused call that waits, under `Policy::ask`, or a program's start, under `Guards::ask_before`.
struct WaitingCall {
  Denial refused;
  /// The narrowest grant that is likely to see its job through. It lasts until the command ends.
  Widening wanted;
  bool can_be_kept = true;
  /// For a start, whose yes is for it alone: where it is, what it would do for good, and why it is asked
  /// about.
  std::string directory;
  std::string effect;
  std::string reason;
  /// Under an agent: its name, and the command of its that waits, unless the agent itself does. Untrusted
  /// text.
  std::string agent;
  std::string command;
  /// If set, a yes grants nothing, and only makes this change to the file in `wanted`.
  std::string change;
};

/// A protected file that a command is about to replace. Absent, it has no bytes.
struct ProposedChange {
  std::string_view path;
  std::string_view before;
  std::string_view after;
};

/// Gives the lines that show a person the change, or none if it is harmless, and is to be made unasked.
/// Without a value, the call is refused like any other.
using ChangeReviewer = std::function<std::optional<std::string>(const ProposedChange&)>;

/// True grants it. It runs on another thread than the command's, one call at a time, and may block. The token
/// stops when the command has ended, or the process that was to start a program has.
using WaitingHandler = std::function<bool(const WaitingCall&, std::stop_token)>;

/// A command's place among the other calls of its session.
struct SessionPlace {
  std::string directory;
  /// The calls of one space see one another's processes, sockets and loopback.
  std::string space;
  /// Otherwise the command only joins a space that exists.
  bool starts_space = false;
  /// It has no grant of its own, so the others may reach its processes.
  bool is_peer = false;
  /// One line, with which the call can be listed and stopped. Empty: it cannot.
  std::string record;
  /// What it leaves running ends when the space has been unused for this long, or else with this process if
  /// that `is_server`.
  std::chrono::milliseconds idle{0};
  bool is_server = false;
  /// A private temp directory that is to go with the space's last command.
  std::string temp_directory;
};

/// A request into which the proxy has put a credential.
struct CredentialUse {
  std::string credential;
  /// HOST:PORT.
  std::string host;
  std::string method;
  /// Without the query. Untrusted text.
  std::string path;
};

/// A command that an agent has started, or that has ended.
struct AgentCommand {
  /// From 1.
  std::uint64_t number = 0;
  /// Untrusted text, given at its start, as is the prompt.
  std::string command;
  std::uint64_t prompt = 0;
  std::string prompt_text;
  bool has_ended = false;
  /// Both are absent if the kernel does not tell.
  std::optional<int> exit_code;
  std::optional<int> signal;
};

/// For paths that are to be hidden as they appear. Needs the watch. Both functions are called on the thread
/// that runs the command.
struct LaterHidden {
  /// Link-free. The paths appear at any depth in these.
  std::vector<std::string> directories;
  /// The command is about to make, change or remove this path in one of them. Returns a path to hide before
  /// that goes on, or nothing.
  std::function<std::string(const std::string&)> on_call;
  /// The paths to hide, each of them once.
  std::function<std::vector<std::string>()> take_new;
};

/// In place of a hidden path in a writable root, or of one in an earlier substitute, the command can read and
/// write `source`. Both exist and are link-free. Needs a backend with mounts.
struct Substitute {
  std::string path;
  std::string source;
};

struct Command {
  std::vector<std::string> argv;
  /// Where it starts, which grants nothing. Empty: the workspace.
  std::string directory;
  /// NAME=VALUE entries. Absent: this process's.
  std::optional<std::vector<std::string>> environment;
  /// Zero: none. At the timeout, or on `stop`, the whole tree gets TERM and, after `grace`, KILL. On `stop`,
  /// a command at a terminal also gets HUP.
  std::chrono::milliseconds timeout{0};
  std::chrono::milliseconds grace{3000};
  std::stop_token stop;
  /// A descriptor for stdin, still owned by the caller. Negative: no input.
  int input = -1;
  /// The path of a pty's terminal end. It becomes all three streams and the controlling terminal of a new
  /// session; the caller reads the other end, and `on_output` is not called.
  std::string terminal;

  /// Called on the thread that runs the command.
  std::function<void(Stream, std::string_view)> on_output;
  /// Called once the command has started, and again for each new refusal.
  std::function<void(const SandboxFacts&)> on_facts;
  /// A Runner sets this itself. Without it, no call waits.
  WaitingHandler on_waiting;
  /// For the files in `Guards::protect`. Needs the watch, and is called on the thread that runs the command.
  ChangeReviewer review_change;
  LaterHidden later_hidden;
  std::vector<Substitute> substitutes;

  /// What the command leaves behind runs on, confined and watched, and its later output is discarded. Needs
  /// Linux, and a Runner that has a session.
  bool keep_running = false;
  /// The policy's limits are for each command that this one starts in a process group of its own.
  bool is_agent = false;
  /// A Runner sets this itself.
  std::optional<SessionPlace> place;
  /// Called on any thread, until the command has ended. A Runner sets this itself, to log each use.
  std::function<void(const CredentialUse&)> on_credential_use;
  /// Called on the thread that runs the command. A Runner sets this itself.
  std::function<void(const AgentCommand&)> on_agent_command;
};

/// Runs one command to its end, with every process that it started. Under danger-full-access the provider is
/// not consulted. An error means that the sandbox failed, not the command: SANDBOX_UNAVAILABLE,
/// ENFORCEMENT_PARTIAL, USAGE, or SPAWN_FAILED (such as a bad directory). Thread-safe.
[[nodiscard]] Result<Outcome> run_command(Provider& provider, const Policy& policy, const Command& command);

}  // namespace cordon

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/changes.hpp"
#include "cordon/error.hpp"
#include "cordon/secret_rules.hpp"

namespace cordon {

/// Ordered from narrowest to widest.
enum class Mode { read_only, workspace_write, danger_full_access };
enum class Enforcement { full, partial };
enum class ApprovalPolicy { ask, never };
enum class TempArea { shared, private_directory };
enum class Network { on, off, hosts };

/// A guard that is on by default degrades on a host that cannot give it; a required one is an error there.
enum class Demand { off, by_default, required };

[[nodiscard]] std::string_view to_string(Mode mode);
[[nodiscard]] std::string_view to_string(Enforcement enforcement);
[[nodiscard]] std::string_view to_string(ApprovalPolicy policy);
[[nodiscard]] std::string_view to_string(TempArea area);
[[nodiscard]] std::string_view to_string(Network network);

/// Each fails with USAGE and lists the vocabulary.
[[nodiscard]] Result<Mode> parse_mode(std::string_view text);
[[nodiscard]] Result<ApprovalPolicy> parse_approval_policy(std::string_view text);
[[nodiscard]] Result<TempArea> parse_temp_area(std::string_view text);

/// A secret that the proxy puts into a command's requests, in place of the stand-in that the command has.
struct Credential {
  std::string name;
  /// Each holds the stand-in. Without `command` or `file`, the first that this process has holds the value.
  std::vector<std::string> variables;
  /// HOST[:PORT] patterns. Without a port, 443.
  std::vector<std::string> hosts;
  /// An argv that prints the value. It runs unconfined, for each call.
  std::vector<std::string> command;
  /// Holds the value: as a whole or, with `key`, in a line KEY=VALUE. It is hidden.
  std::string file;
  std::string key;
  /// `command` and `file` count only if none of the variables is set.
  bool prefers_variables = false;
  /// More files that hold the value.
  std::vector<std::string> hide;
  /// Those that carry the value by itself, besides Authorization and the usual ones for keys.
  std::vector<std::string> headers;
  /// The requests that may have it, each "METHOD[,METHOD]... [PATH]". Empty: all.
  std::vector<std::string> allow;
  /// Which of `git`, `gh` and `npm` are set up to send the stand-in.
  std::vector<std::string> tools;
  /// Empty: one with the value's length and well-known prefix.
  std::string stand_in;
  /// The config that it is from, if any.
  std::string defined_in;
  bool operator==(const Credential&) const = default;
};

/// Limits beyond the file mode. They bind the two confined modes only.
struct Guards {
  Demand protect_git = Demand::by_default;
  /// Paths, patterns or `@dotenv`. A relative path here starts at the workspace.
  std::vector<std::string> protect;
  /// Paths, patterns, `@dotenv`, `@credentials` for the usual stores of them, or `@home` for all of the home
  /// directory that tools do not need. Each call matches them anew.
  std::vector<std::string> hide;
  /// Readable whatever `hide` says, as is every writable root.
  std::vector<std::string> reveal;
  Demand sockets = Demand::by_default;
  std::vector<std::string> allow_sockets;
  Network network = Network::on;
  /// HOST[:PORT] patterns; they count when `network` is `hosts`.
  std::vector<std::string> allow_hosts;
  bool scrub_environment = false;
  SecretRules secret_names;
  /// Port numbers, which count when the network is not `on`. A server on a published port can be reached on
  /// the host's loopback, and one on a local port of the host's loopback can be reached from inside.
  std::vector<std::string> publish;
  std::vector<std::string> local_ports;
  /// Where one of these cannot be forwarded, the command runs without it. A Runner puts the kept grants'
  /// here.
  std::vector<std::string> optional_ports;
  /// The names of the credentials that the proxy adds to the command's requests.
  std::vector<std::string> credentials;
  /// What those names mean, besides the shipped ones, which these outrank.
  std::vector<Credential> credential_definitions;
  /// Rules on the programs that start: patterns such as `make deploy`, or `@irreversible`. They need the
  /// watch. `allow_commands` makes exceptions to `ask_before`, and none to `refuse`.
  std::vector<std::string> ask_before;
  std::vector<std::string> refuse;
  std::vector<std::string> allow_commands;
  /// Entries of `protect` that a command runs without where, for want of the watch, they cannot be given. A
  /// Runner puts an agent's settings here.
  std::vector<std::string> optional_protect;
};

/// Everything that governs one call. Paths are bytes; relative ones start at the current directory.
struct Policy {
  Mode mode = Mode::read_only;
  std::string workspace;
  /// Writable in both confined modes. Granting exactly a protected path lifts its protection.
  std::vector<std::string> write;
  /// Writable under workspace-write only: an operator's standing grants.
  std::vector<std::string> standing_write;
  TempArea temp = TempArea::shared;
  /// The private temp directory, for callers that keep one across calls. Empty: a new one for each command.
  std::string temp_directory;
  /// cordon's own state, config and approver, which no confined command may change or move.
  std::vector<std::string> trusted;
  /// cordon's own programs: read-only too where the backend can see to it, with a warning where it cannot.
  std::vector<std::string> programs;
  /// Holds a cache directory for each workspace. Empty: tools' cache variables are left alone.
  std::string cache_home;
  std::vector<std::string> devices;
  Guards guards;
  bool require_full = false;
  bool watch = true;
  /// Paths that a person approved as they stood. The call is refused if one has come to pass through a link.
  std::vector<std::string> approved;
  /// Save what each call changes, so that it can be undone, and report it as `changes`.
  bool undo = false;
  HistorySettings history;
  /// A command sees its own writes to the workspace and the granted paths, but they are only reported. Where
  /// that cannot be given, and for a file operation that writes, the call fails with SANDBOX_UNAVAILABLE.
  bool dry_run = false;
  /// Caches besides those that cordon knows: PATH, or VARIABLE=PATH where a variable can move it.
  std::vector<std::string> cache_paths;
  /// A refused write or connection waits while someone is asked, and goes on after a yes. Needs the watch.
  bool ask = false;
  /// A write refused in one of these is marked `benign`, and nobody is asked about it.
  std::vector<std::string> benign;
  /// A command that passes one of these is ended: bytes of memory, and processes and threads. 0: no limit.
  std::uint64_t memory = 0;
  std::uint64_t max_processes = 0;
  /// The container, pod or machine whose paths these are, as in `RunnerSetup::target`. Only a Runner can
  /// serve a policy that has one.
  std::string target;

  /// Whether a command may come to wait for an answer.
  [[nodiscard]] bool may_ask() const { return ask || !guards.ask_before.empty(); }
  /// Where a `.cordon.toml` would be read from. Each is protected as git's config is, also while absent.
  std::vector<std::string> project_files;
};

/// Policy settings from one source: the config's top level, a preset, or flags. Lists add; values replace.
struct PolicyOverlay {
  std::optional<Mode> mode;
  std::optional<ApprovalPolicy> approval;
  std::optional<TempArea> temp;
  std::optional<bool> require_full;
  std::optional<bool> watch;
  std::vector<std::string> standing_write;
  std::vector<std::string> devices;
  std::optional<bool> caches;
  std::optional<bool> protect_git;
  std::vector<std::string> protect;
  std::vector<std::string> hide;
  std::optional<bool> sockets;
  std::vector<std::string> allow_sockets;
  std::optional<Network> network;
  std::vector<std::string> allow_hosts;
  std::optional<bool> scrub_environment;
  /// As `Policy::write`. No config has these.
  std::vector<std::string> write;
  std::optional<bool> undo;
  std::optional<bool> dry_run;
  std::vector<std::string> cache_paths;
  std::optional<bool> ask;
  std::vector<std::string> benign;
  std::vector<std::string> publish;
  std::vector<std::string> local_ports;
  std::optional<std::uint64_t> memory;
  std::optional<std::uint64_t> max_processes;
  /// As `Guards::reveal`.
  std::vector<std::string> read;
  std::vector<std::string> credentials;
  std::vector<std::string> ask_before;
  std::vector<std::string> refuse;
  std::vector<std::string> allow_commands;
  bool operator==(const PolicyOverlay&) const = default;
};

/// What one approval adds to a policy.
struct Widening {
  std::optional<Mode> mode;
  std::vector<std::string> write;
  std::vector<std::string> read;
  std::vector<std::string> sockets;
  std::vector<std::string> hosts;
  std::vector<std::string> publish;
  std::vector<std::string> local_ports;
  /// As `Guards::allow_commands`.
  std::vector<std::string> commands;

  [[nodiscard]] bool empty() const {
    return !mode && write.empty() && read.empty() && sockets.empty() && hosts.empty() && publish.empty() &&
           local_ports.empty() && commands.empty();
  }
  bool operator==(const Widening&) const = default;
};

/// A request for a Widening, as the caller gave it. An empty string counts as absent, in a list too.
struct EscalationFields {
  /// Either a mode or any of the lists.
  std::string mode;
  std::vector<std::string> write;
  std::vector<std::string> read;
  std::vector<std::string> sockets;
  std::vector<std::string> hosts;
  std::string justification;
  std::vector<std::string> publish;
  std::vector<std::string> local_ports;
};

/// The widening's paths must be absolute and link-free, as `SandboxFacts::suggested` gives them.
[[nodiscard]] Policy widen(Policy policy, const Widening& widening);

}  // namespace cordon

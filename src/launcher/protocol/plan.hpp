#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cordon/error.hpp"
#include "cordon/secret_rules.hpp"
#include "launcher/protocol/backend.hpp"

namespace cordon::protocol {

inline constexpr int exit_timed_out = 124;
inline constexpr int exit_refused = 125;
/// Starts the launcher's last line when it fails and has no status descriptor.
inline constexpr std::string_view failure_prefix = "cordon-launch: ";
/// Starts each line that `announce` prints.
inline constexpr std::string_view refusal_prefix = "cordon: the sandbox refused ";

/// After the number of a descriptor, makes the launcher wait for a `RunRequest` there.
inline constexpr std::string_view standby_flag = "--standby";
/// Where the proxy finds `NetworkRules::credentials_descriptor`.
inline constexpr int proxys_credentials_descriptor = 6;

/// Devices that every confined command may open for writing.
inline constexpr std::array harmless_devices{"/dev/null",   "/dev/zero",    "/dev/full",
                                             "/dev/random", "/dev/urandom", "/dev/tty"};

/// A plan with more paths than this may not fit a command line, so it is sent as a request instead.
inline constexpr std::size_t few_paths = 256;

using Strings = std::vector<std::string>;

/// What the command's variables differ in from the launcher's own.
struct EnvironmentRules {
  /// If set, the secrets go first.
  std::optional<SecretRules> scrub;
  /// NAME=VALUE sets a variable, and NAME alone removes it. NAME?=VALUE leaves a present value alone, and
  /// NAME+=VALUE goes before it.
  Strings changes;
  /// More of the same, for a command that gets the overlay of the caches and for one that does not.
  Strings with_caches;
  Strings without_caches;
  /// The same, with `{port}` for the proxy's port.
  Strings with_proxy;
  /// The same, for a command that cannot be shown copies of files.
  Strings without_mounts;
};

/// Directories that a command sees as the host has them, while its changes go to a layer. Only the namespace
/// backend can give one, and a command runs without it rather than not at all.
struct Overlay {
  /// One within another comes after it.
  Strings paths;
  /// A directory above most of them, so that one mount can serve.
  std::string base;
  /// Hidden paths, which the overlay never has. Launches that share a layer must agree on them.
  Strings masked;
  /// A relative one lies in the private temp directory.
  std::string layer;
  /// For the host: directories whose entries are installed programs, not downloads.
  Strings installations;
};

struct FileCopy {
  std::string path;
  std::string contents;
};

struct Bind {
  std::string path;
  std::string source;
};

/// A directory that is hidden but for the writable roots in it, and for these.
struct HomeRules {
  /// Empty: there is none.
  std::string path;
  /// Read-only, and none within another. One may be a link.
  Strings shown;
  /// With mounts, the command sees these in place of the host's files.
  std::vector<FileCopy> copies;
  /// And these as directories, with only what is shown in them.
  Strings folders;
  /// A part of it is mounted elsewhere too, where it cannot be hidden.
  bool is_exposed = false;

  [[nodiscard]] bool holds(std::string_view other) const;
  [[nodiscard]] bool has_copy_of(std::string_view other) const;
};

/// Paths are absolute and link-free; the launcher refuses one that no longer is.
struct FileRules {
  /// The writable roots, none within another.
  Strings write;
  /// Roots that are made, as directories, if they are absent.
  Strings create;
  /// Read-only holes in the roots. A backend that cannot enforce `trusted` is refused; for `programs` it
  /// warns.
  Strings trusted;
  Strings programs;
  Strings protect;
  Strings protect_by_default;
  /// Only the watch guards these, so a rename can replace one. With nobody to ask, a file beside it may.
  Strings protect_by_name;
  Strings hide;
  HomeRules home;
  /// Writable, over paths in the roots, in this order.
  std::vector<Bind> binds;
  /// With `limit_reads`, nothing outside `read` and `write` can be opened, not even a harmless device.
  Strings read;
  bool limit_reads = false;
  bool private_temp = false;
  bool private_shared_memory = false;
  Overlay caches;
  Overlay temp;
  /// For windows-acl: the workspace, then the other roots that keep its entry after the command.
  Strings lasting;
  /// For windows-acl: cordon's own paths outside the roots, which the token alone would let a command delete.
  Strings keep;
  /// In these, the filesystem ignores case, and a mount may cover only one spelling of a name.
  Strings caseless;

  /// Every path that is to stay read-only inside the roots.
  [[nodiscard]] Strings read_only() const;
  /// The directories between a root and a guarded path: moving one would free the name below it.
  [[nodiscard]] Strings pinned() const;
  [[nodiscard]] Strings overlaid() const;
  [[nodiscard]] bool hides_any() const { return !hide.empty() || !home.path.empty(); }
  /// `home.shown`, where a directory that holds a hidden path or a copy gives way to its other entries.
  [[nodiscard]] Strings parts_shown() const;
};

struct NetworkRules {
  bool guard_sockets = false;
  /// Paths of sockets or of directories of them, or @NAME for an abstract one.
  Strings allow_sockets;
  bool is_closed = false;
  /// The argv of the program that serves the listed hosts and ports from outside the closed network.
  Strings proxy;
  /// A socket that only the proxy gets, and that the launcher never reads.
  int credentials_descriptor = -1;
  /// Holds the certificates that the command trusts with those, and goes when the launch ends.
  std::string authority_directory;
  /// Ports of the closed network that show on the host's loopback, and the host's that show inside.
  Strings published_ports;
  Strings local_ports;
  /// Those of them that the command can do without.
  Strings optional_ports;
  /// An open file that serves as a session's space does, but only for sharing the closed network.
  int loopback_descriptor = -1;
  /// On WSL, a socket starts Windows programs, which nothing confines. Mounts cover these directories of such
  /// sockets; there are none if the policy allows one.
  bool has_windows_interop = false;
  Strings masked_interop;

  [[nodiscard]] bool forwards_ports() const { return !published_ports.empty() || !local_ports.empty(); }
  [[nodiscard]] bool needs_ports() const;
};

struct ProcessRules {
  /// In bytes, and in threads. 0: no limit.
  std::int64_t memory_limit = 0;
  std::int64_t process_limit = 0;
  /// The command is an agent, so the limits are for each command that it starts.
  bool is_agent = false;
  /// Those that the command inherits besides its standard streams, if they are open.
  std::vector<int> passed_descriptors;

  [[nodiscard]] bool has_limits() const { return memory_limit > 0 || process_limit > 0; }
};

struct WatchRules {
  bool is_on = true;
  /// Refusals that programs shrug off. The first rule that matches decides. Each is
  /// "always|if-succeeds|never PROGRAMS CALLS [SUBCOMMANDS OPTIONS_WITH_VALUES]", with commas between
  /// patterns. A call is OPERATION:PATH, where `link-from` stands for a link to that path.
  Strings noise;
  /// A call that is refused, by the watch or by the proxy, first waits while the host is asked for a grant.
  bool ask = false;
  /// A call that only protection would refuse first waits for the host's answer.
  bool ask_about_protected = false;
  /// With that, so does each removal at or in these, and each move of one. With nobody to ask it goes on,
  /// except for `kept_unasked`, and for a caller whose arguments, a line each, hold one of `refused_unasked`.
  Strings ask_before_removing;
  Strings kept_unasked;
  Strings refused_unasked;
  /// After a failed run, print its refusals on stderr, for callers that can pass no descriptor.
  bool announce = false;
  /// The host hears of each call that changes a name which one of these patterns matches, before it goes on.
  Strings noticed_names;
  /// A file with other names, whose path has one of these in it, becomes a copy before it is changed.
  Strings linked_to_stores;
};

/// Before one of these programs starts, the host is asked.
struct CommandRules {
  Strings programs;
  /// And before one of these, if an argument mentions such a program.
  Strings interpreters;
  /// The argv of a program that answers once the host has gone.
  Strings stand_in;
};

/// With a store, the watch saves what the command changes in `roots`; see `journal::Header`.
struct UndoRules {
  std::string store;
  std::string origin;
  Strings roots;
  Strings skipped;
  /// The command is an agent, so each command that it starts is reported, and is a step.
  bool each_command = false;
  std::int64_t max_bytes = 0;
  std::int64_t max_file_bytes = 0;
  /// Writes to the roots go to the store instead.
  bool dry_run = false;
};

/// What a backend must achieve, or be refused.
struct Demands {
  /// With `limit_gaps`, it may have no gap but these.
  bool limit_gaps = false;
  Strings allowed_gaps;
  /// The guards that must be at least best-effort, and those that must be enforced.
  Strings needed_guards;
  Strings enforced_guards;
  /// No gap at all, and every asked-for guard enforced.
  bool require_full = false;
};

/// See `linux/session_files.hpp`.
struct SessionRules {
  std::string directory;
  /// With this, the command shares process ids and a closed network with the other calls in it, provided that
  /// one of them `starts_space`.
  std::string space;
  bool starts_space = false;
  /// Those calls may signal its processes and use its sockets.
  bool is_peer = false;
  /// One line for the host's own use. With it, the call can be listed and stopped.
  std::string record;
  /// The caller makes many calls, and nothing is to outlast it.
  bool has_server = false;
  /// A temp directory that goes when the last launch that names it ends.
  std::string temp;
};

struct Lifetime {
  std::int64_t timeout_ms = 0;
  std::int64_t grace_ms = 3000;
  std::int64_t setup_timeout_ms = 5000;
  /// With a record, what the command leaves behind runs on until no call has run in the space for `idle_ms`.
  bool keep_running = false;
  std::int64_t idle_ms = 0;
  /// With mounts, what runs on still gets its `Mend`s, and ends if nobody is left to send them.
  bool needs_mending = false;
};

/// The program that started the launcher, and what it has found on this machine.
struct Host {
  /// Where it reads `Report`s, and where it writes `Instruction`s.
  int status_descriptor = -1;
  int instruction_descriptor = -1;
  /// It takes the command's place before its own caller: it passes signals on, and is told of stops. It has
  /// blocked every signal for that, and the command is to have only these blocked; bit N-1 is signal N.
  bool stands_in = false;
  std::uint64_t blocked_signals = 0;
  /// With that, its id.
  int process = 0;
  std::string launcher;
  std::string bwrap;
  /// The directory that lists the directories that are to go after a run or, for windows-acl, the entries.
  std::string ledger;
};

/// Everything the launcher is told.
struct Plan {
  /// Tried in order until one can meet the demands.
  std::vector<Backend> backends;
  /// Empty: apply the whole profile and run nothing, as a probe.
  Strings argv;
  EnvironmentRules environment;
  FileRules files;
  NetworkRules network;
  ProcessRules processes;
  WatchRules watch;
  UndoRules undo;
  Demands demands;
  SessionRules session;
  Lifetime lifetime;
  Host host;
  CommandRules commands;

  [[nodiscard]] std::size_t path_count() const;
  [[nodiscard]] bool lists_hosts() const { return !environment.with_proxy.empty(); }
};

/// The changes that `rules` make to this process's environment, in order: NAME=VALUE, NAME alone, or one for
/// `settle_change`.
[[nodiscard]] Strings changes_of(const EnvironmentRules& rules);
/// Turns NAME?=VALUE and NAME+=VALUE into NAME=VALUE, by this process's environment.
[[nodiscard]] std::string settle_change(const std::string& change);

/// Only a launcher of the same version takes these bytes, since nothing in them is named.
[[nodiscard]] std::string seal(const Plan& plan);
[[nodiscard]] Result<Plan> unseal(std::string_view bytes);

/// The launcher's arguments, without the program itself: `--backend NAME... --plan PIECE... -- ARGV`.
[[nodiscard]] Result<Plan> parse_arguments(std::span<const std::string> arguments);

}  // namespace cordon::protocol

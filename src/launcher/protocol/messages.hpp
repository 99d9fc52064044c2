#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "launcher/protocol/assessment.hpp"

// Reports go up, from the keeper through the front to the host that started the launcher. Instructions go
// down. A message is its length and then its bytes; see `base/codec.hpp`.

namespace cordon::protocol {

/// Sent just before the command starts.
struct Started {
  BackendFeatures features;
  Assessment assessment;
};

struct Failed {
  Error error;
};

enum class Noise { no, always, if_command_succeeds };

/// Sent when it is first seen, and again at the end with its count.
struct Refusal {
  std::string operation;
  std::string path;
  std::string program;
  std::string rule;
  /// The narrowest thing to allow for this call to pass. Empty when no grant would help.
  std::string remedy;
  Noise noise = Noise::no;
  std::uint64_t count = 1;
};

/// The calls that no `Refusal` describes.
struct Unlisted {
  /// Refused, but the list was full.
  std::uint64_t omitted = 0;
  /// The watch was not allowed to read their arguments.
  std::uint64_t unreadable = 0;
  /// The watch failed while it judged them, with this errno, and so refused them.
  std::uint64_t unjudged = 0;
  int unjudged_error = 0;
  /// A signal took them back before the watch had received them, so they were repeated or failed with EINTR.
  std::uint64_t interrupted = 0;
  bool operator==(const Unlisted&) const = default;
};

/// What the launcher can do in a command's place. `install` stands for a rename of a file onto a guarded
/// name.
enum class Operation { other, unlink, rmdir, rename, install };

inline constexpr std::size_t max_installed_size = 1 << 20;

struct ProgramStart {
  std::string path;
  std::vector<std::string> arguments;
  std::string directory;
  /// Numbers for the process and its ancestors, which no later process shares.
  std::vector<std::uint64_t> lineage;
};

/// The call that `refusal` describes waits until the `Answer` with this id comes.
struct Question {
  std::uint64_t id = 0;
  Refusal refusal;
  Operation operation = Operation::other;
  /// For `rename`, whose source is the refusal's path.
  std::string destination;
  /// For `install`: the very bytes that a yes writes, and those that they replace.
  std::string contents;
  std::string replaced;
  /// The start of the caller's command line, which it can forge.
  std::vector<std::string> arguments;
  /// It asks for a grant that lasts for the rest of the command, and the timeout waits for the answer.
  bool wants_grant = false;
  /// In place of `refusal`. The answer is `is_unguarded`, or an `error`; the timeout waits for it.
  std::optional<ProgramStart> start;
  /// The process that waited for the earlier question with this id has gone. That one still gets its answer.
  bool is_withdrawn = false;
  /// For `WatchRules::noticed_names`. The refusal has only a path, and any answer lets the call go on.
  bool is_notice = false;
  /// A notice without a path, after an `AgentRan`. Before the command goes on, the front refreshes its
  /// overlays.
  bool begins_command = false;
};

/// A path, and the identity of the directory in which the keeper found its last component.
struct PinnedName {
  std::string path;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
};

/// For the front: a call that the host has allowed, to make with these credentials and then to answer.
struct DelegatedCall {
  std::uint64_t id = 0;
  Operation operation = Operation::other;
  PinnedName target;
  PinnedName source;
  bool target_exists = false;
  std::string contents;
  std::string replaced;
  std::uint32_t mode = 0;
  std::vector<std::string> uncover;
  std::uint32_t user = 0;
  std::uint32_t group = 0;
  std::vector<std::uint32_t> groups;
  std::uint64_t capabilities = 0;
};

enum class Limit { none, memory, processes };

struct Ending {
  int wait_status = 0;
  bool timed_out = false;
  bool cancelled = false;
  int leftovers = 0;
  /// A lookup of the watch's hangs in the kernel, so the keeper's exit is not worth waiting for.
  bool keeper_is_stuck = false;
  /// The processes that run on. If there are any, the keeper reports a second ending after theirs.
  int kept = 0;
  Limit exceeded = Limit::none;
  std::uint64_t peak = 0;
  /// The leftovers would have run on, but for a grant that the command was given.
  bool held_grant = false;
};

/// For whoever stands in for the command: it was stopped by `signal` or, with 0, continued.
struct Stopped {
  int signal = 0;
};

/// For the front: the command asked for a directory that the launcher had made, so it is to stay.
struct Claimed {
  std::string path;
};

/// A step has begun in the undo store, or ended. Without an id nothing was stored, and `gap` says why.
struct Saved {
  std::string id;
  std::string gap;
  bool has_ended = false;
};

/// Something for a person to know.
struct Note {
  std::string text;
};

/// The proxy has put a credential into a request.
struct CredentialUsed {
  std::string credential;
  std::string host;
  std::string method;
  std::string path;
};

/// An agent has started a command or the first process of one has ended.
struct AgentRan {
  /// From 1.
  std::uint64_t number = 0;
  std::vector<std::string> words;
  std::uint64_t prompt = 0;
  std::string prompt_text;
  bool has_ended = false;
  /// Negative if the kernel does not tell.
  int wait_status = -1;
  auto fields() { return std::tie(number, words, prompt, prompt_text, has_ended, wait_status); }
};

/// From the front: a path that was to be hidden again led nowhere, or through a link.
struct Missed {
  std::string path;
};

using Report = std::variant<Started, Failed, Refusal, Unlisted, Question, Ending, Stopped, Claimed,
                            DelegatedCall, Saved, Note, CredentialUsed, AgentRan, Missed>;

/// From the proxy, which a command may have taken over. So it cannot send a `Report` of its choice.
struct ProxyReport {
  /// After `asks`, the connection waits for one byte: `y` or `n`.
  enum class Kind { unlisted, address_not_public, asks, used, withheld, note };
  Kind kind = Kind::note;
  /// HOST:PORT, or the note.
  std::string text;
  /// For `used` and `withheld`.
  std::string credential;
  std::string method;
  std::string path;
};

/// Ends the command, as a timeout does. So does the end of the instructions.
struct Cancel {};

/// For the front: the host's file has changed, so the command's view of it has to.
struct Mend {
  enum class Kind { hide, show, copy };
  Kind kind = Kind::hide;
  std::string path;
  std::string contents;
};

struct Answer {
  std::uint64_t id = 0;
  /// The launcher makes the call.
  bool allowed = false;
  /// No guard applies to this call after all, so it is left to the kernel like any other.
  bool is_unguarded = false;
  /// The keeper's own, when the host cannot be asked: the command is being ended, or has outlived its call.
  bool is_missing = false;
  /// The open or unlink seems to succeed. What the caller would leave there comes as an `install` later,
  /// whose refusal is a "write" or an "unlink".
  bool is_held = false;
  /// Files that are to lose their protecting mounts after an allowed `rename`.
  std::vector<std::string> uncover;
  /// From the front: the errno of a `DelegatedCall`.
  int error = 0;
  /// For `wants_grant`: every path that has been granted since the launch, and the guarded ones in them.
  std::vector<std::string> granted;
  std::vector<std::string> trusted;
  std::vector<std::string> protect;
  /// For the front, before that: those that the private home is to show from now on.
  std::vector<std::string> show;
  /// For a `start` that is refused: the command to report, and what to write on its stderr.
  std::string refused;
  std::string message;
};

/// Two of them fit a pipe, so that sending one never waits.
inline constexpr std::size_t max_answer_size = 30'000;

/// For the keeper: the timeout stands still, or goes on.
struct Pause {
  bool is_paused = false;
};

/// For the keeper: the command has been given a grant of its own.
struct Widened {};

/// For the command: whoever stands in for it received this signal.
struct Signal {
  int number = 0;
};

/// For a launcher that was started ahead of its call.
struct RunRequest {
  /// Empty: it stays where it is.
  std::string directory;
  /// From `seal`.
  std::string plan;
};

using Instruction = std::variant<Cancel, Answer, Signal, RunRequest, Pause, Widened, Mend>;

[[nodiscard]] std::string encode(const Report& report);
[[nodiscard]] std::string encode(const Instruction& instruction);
[[nodiscard]] std::string encode(const ProxyReport& report);

/// Takes the bytes of a stream as they come, and gives its messages.
template <class Message>
class MessageReader {
 public:
  MessageReader() = default;
  /// Anything longer than `max_size` is no message.
  explicit MessageReader(std::size_t max_size) : max_size_(max_size) {}

  void add(std::string_view bytes);
  /// One read. False at the end of the stream, on an error, and once something in it was no message.
  bool read_from(int descriptor);
  /// Absent until the whole of one is there.
  [[nodiscard]] std::optional<Message> next();
  [[nodiscard]] bool is_broken() const { return is_broken_; }

 private:
  std::size_t max_size_ = std::size_t{1} << 30;
  std::string bytes_;
  std::size_t taken_ = 0;
  bool is_broken_ = false;
};

// For the codec.
// clang-format off
constexpr auto last_of(Backend /*kind*/) { return Backend::none; }
constexpr auto last_of(Noise /*kind*/) { return Noise::if_command_succeeds; }
constexpr auto last_of(Operation /*kind*/) { return Operation::install; }
constexpr auto last_of(ProxyReport::Kind /*kind*/) { return ProxyReport::Kind::note; }
constexpr auto last_of(Mend::Kind /*kind*/) { return Mend::Kind::copy; }
constexpr auto last_of(Limit /*kind*/) { return Limit::processes; }
}  // namespace cordon::protocol
namespace cordon {
constexpr auto last_of(GuardStrength /*kind*/) { return GuardStrength::enforced; }
}  // namespace cordon
// clang-format on

#include "frontends/acp/bridge.hpp"

#include <atomic>
#include <set>
#include <thread>
#include <tuple>

#include "base/descriptor.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "cordon/confined_policy.hpp"
#include "frontends/acp/envelope.hpp"
#include "frontends/acp/file_requests.hpp"
#include "frontends/acp/terminal_requests.hpp"
#include "frontends/rpc/standard_streams.hpp"

namespace cordon::acp {
namespace {

using namespace std::chrono_literals;
using rpc::Json;
using rpc::member;
using Kind = rpc::Message::Kind;

/// Lets an agent whose input has ended save its state and leave by itself.
constexpr auto time_to_leave = 2s;

/// Later ones have batches, and other methods for files and terminals.
constexpr int served_version = 1;

bool names_later_version(const Json& body) {
  const Json& version = member(body, "protocolVersion");
  return version.is_number() && version > served_version;
}

/// With such a method the editor would start a program with arguments and variables of the agent's choosing.
bool drop_terminal_logins(Json& result) {
  if (!member(result, "authMethods").is_array()) return false;
  return std::erase_if(result["authMethods"].get_ref<Json::array_t&>(), [](const Json& method) {
           return member(method, "type") == "terminal" || member(method, "_meta").contains("terminal-auth");
         }) > 0;
}

/// A request of the editor's.
// NOLINTNEXTLINE(bugprone-exception-escape): as for rpc::Message.
struct Unanswered {
  Json id;
  Json directory;
  bool is_initialize = false;
};

/// Decides where each message goes.
class Bridge {
 public:
  explicit Bridge(const BridgeSetup& setup) : setup_(setup) {}

  Result<std::optional<Outcome>> run() {
    rpc::Framer framer(message_limits);
    const auto deliver = [this](const rpc::Frame& frame) { from_agent(frame); };
    Command command = setup_.agent;
    command.is_agent = true;
    command.on_output = [&](Stream stream, std::string_view bytes) {
      if (stream == Stream::output) return framer.feed(bytes, deliver);
      std::ignore = base::write_all(2, bytes);
    };
    command.on_facts = [this](const SandboxFacts& facts) {
      if (setup_.agent.on_facts) setup_.agent.on_facts(facts);
      tell_news(facts);
    };
    Result<Outcome> outcome = agent_.run(setup_.runner, command,
                                         {.shown = {.tool = "acp"},
                                          .asking = asking_about_starts(),
                                          .capture = Capture::nothing,
                                          .on_note = setup_.tell});
    framer.feed("\n", deliver);
    fail_unanswered(outcome ? "the agent has ended" : outcome.error().message);
    if (!outcome && editor_has_left_ && outcome.error().code == codes::approval_cancelled)
      return std::nullopt;
    if (!outcome) return std::unexpected(outcome.error());
    return editor_has_left_ ? std::nullopt : std::optional(*std::move(outcome));
  }

  void receive(std::string_view bytes) {
    editor_framer_.feed(bytes, [this](const rpc::Frame& frame) { from_editor(frame); });
  }

  void part(rpc::Parting parting) {
    editor_has_left_ = true;
    editor_.close();
    receive("\n");
    agent_.dismiss(parting == rpc::Parting::end_of_input ? time_to_leave : 0s);
  }

 private:
  /// Many agents run commands by themselves. The question goes to the conversation with the newest prompt.
  Asking asking_about_starts() {
    Asking asking = editor_.asking_in("");
    asking.answerer = [this](const Escalation& escalation, const std::stop_token& stop) {
      std::unique_lock lock(mutex_);
      const Json session = prompted_session_;
      lock.unlock();
      if (!escalation.is_start() || !session.is_string()) return Answer::pass;
      return editor_.asking_in(session.get<std::string>()).answerer(escalation, stop);
    };
    return asking;
  }

  void from_editor(const rpc::Frame& frame) {
    std::expected<rpc::Message, rpc::Fault> message = read_message(frame);
    if (!frame.excess.empty()) return editor_.answer(rpc::error_line(message.error()));
    if (message && message->is_response() && editor_.take_answer(*message)) return;
    if (message && (message->method == "session/cancel" || message->method == "session/close"))
      editor_.cancel_questions(member(message->body, "sessionId"));
    if (message && message->kind == Kind::request) {
      const std::scoped_lock lock(mutex_);
      unanswered_.push_back({message->id, member(message->body, "cwd"), message->method == "initialize"});
      note_directory(member(message->body, "sessionId"), unanswered_.back().directory);
      if (message->method == "session/prompt") prompted_session_ = member(message->body, "sessionId");
    }
    if (message) tell_of_closed_directories(member(message->body, "additionalDirectories"));
    if (message && message->method == "initialize" && names_later_version(message->body)) {
      message->body["protocolVersion"] = served_version;
      return agent_.send(line_of(*message));
    }
    agent_.send(frame.text + "\n");
  }

  void from_agent(const rpc::Frame& frame) {
    std::expected<rpc::Message, rpc::Fault> message = read_message(frame);
    if (!message) {
      setup_.tell("a line from the agent was not passed on: " + message.error().message);
      if (!message.error().id.is_null()) agent_.send(rpc::error_line(message.error()));
      return;
    }
    if (serve_here(*message) || terminals_.relay_if_shown(*message)) return;
    bool is_changed = false;
    if (message->is_response()) {
      is_changed = drop_terminal_logins(message->body);
      if (is_changed)
        setup_.tell("the agent's terminal login is not offered to the editor; log in beforehand");
      if (take_request_of(*message) && names_later_version(message->body)) {
        return editor_.send(rpc::error_line(
            {rpc::internal_error,
             "the agent does not speak version 1 of ACP, the only one that cordon serves", message->id}));
      }
    }
    editor_.send(!is_changed && has_one_reading(frame.text, *message) ? frame.text + "\n"
                                                                      : line_of(*message));
  }

  /// True if that was `initialize`.
  bool take_request_of(const rpc::Message& response) {
    bool is_initialize = false;
    const std::scoped_lock lock(mutex_);
    std::erase_if(unanswered_, [&](const Unanswered& request) {
      if (request.id != response.id) return false;
      note_directory(member(response.body, "sessionId"), request.directory);
      is_initialize = request.is_initialize;
      return true;
    });
    return is_initialize;
  }

  /// Like a session's own directory, these grant nothing.
  void tell_of_closed_directories(const Json& directories) const {
    if (!directories.is_array() || directories.empty()) return;
    const Result<CallPolicy> call = setup_.runner.policy();
    if (!call) return;
    const Result<ConfinedPolicy> confined = ConfinedPolicy::from(call->policy);
    for (const Json& directory : directories) {
      if (!confined || !directory.is_string()) continue;
      const Result<base::ResolvedPath> found = base::resolve_path(directory.get<std::string>());
      if (!found || confined->may_write(found->path).allowed) continue;
      setup_.tell(base::concat(
          "the editor added ", base::quote(found->path),
          " to the session, but the agent cannot write there unasked; to let it, start cordon with --write ",
          base::shell_word(found->path)));
    }
  }

  /// Nothing about files or terminals reaches the editor, not even a method of a later protocol.
  bool serve_here(const rpc::Message& message) {
    if (message.kind == Kind::notification && message.method == "$/cancel_request") {
      const Json& id = member(message.body, "requestId");
      return files_.cancel(id) || terminals_.cancel(id);
    }
    if (!message.method.starts_with("fs/") && !message.method.starts_with("terminal/")) return false;
    if (message.kind == Kind::request && !files_.serve(message) && !terminals_.serve(message)) {
      agent_.send(rpc::error_line(
          {rpc::method_not_found, "the sandbox does not serve " + base::quote(message.method), message.id}));
    }
    return true;
  }

  /// A request that opens a session names its directory. The id is in that request, or in its response.
  void note_directory(const Json& session, const Json& directory) {
    if (session.is_string() && directory.is_string()) terminals_.set_directory(session, directory);
  }

  void tell_news(const SandboxFacts& facts) {
    const auto tell_once = [this](const std::string& line) {
      if (told_.insert(line).second) setup_.tell(line);
    };
    if (!facts.gaps.empty()) tell_once("enforcement is partial; gaps: " + base::join(facts.gaps, ", "));
    for (const std::string& note : facts.notes) tell_once(note);
    for (const Denial& denial : facts.denials) {
      if (!denial.benign) tell_once("the agent was refused: " + describe(denial));
    }
  }

  void fail_unanswered(const std::string& why) {
    const std::scoped_lock lock(mutex_);
    for (const Unanswered& request : unanswered_)
      editor_.send(rpc::error_line({rpc::internal_error, why, request.id}));
  }

  const BridgeSetup& setup_;
  Agent agent_;
  Editor editor_{setup_.send};
  rpc::Framer editor_framer_{message_limits};
  std::atomic<bool> editor_has_left_{false};
  std::set<std::string> told_;
  std::mutex mutex_;
  std::vector<Unanswered> unanswered_;
  Json prompted_session_;
  // Last, so that their threads end before anything that they use.
  TerminalRequests terminals_{setup_.runner, agent_, editor_};
  FileRequests files_{setup_.runner, agent_, editor_, setup_.tell};
};

/// The thread that reads stdin cannot be woken, so it outlives the bridge and reaches it only through this.
class InputReader {
 public:
  void deliver_to(Bridge* bridge) {
    const std::scoped_lock lock(mutex_);
    bridge_ = bridge;
  }

  void read_all(std::chrono::milliseconds patience) {
    const auto receive = [this](std::string_view bytes) {
      const std::scoped_lock lock(mutex_);
      if (bridge_ != nullptr) bridge_->receive(bytes);
    };
    const rpc::Parting parting = rpc::read_standard_input(receive, patience).value_or(rpc::Parting::signal);
    const std::scoped_lock lock(mutex_);
    if (bridge_ != nullptr) bridge_->part(parting);
  }

 private:
  std::mutex mutex_;
  Bridge* bridge_ = nullptr;
};

}  // namespace

Result<std::optional<Outcome>> serve(const BridgeSetup& setup) {
  Bridge bridge(setup);
  const auto reader = std::make_shared<InputReader>();
  const auto detach = [](InputReader* attached) { attached->deliver_to(nullptr); };
  const std::unique_ptr<InputReader, decltype(detach)> while_bridge_lives(reader.get());
  reader->deliver_to(&bridge);
  const std::chrono::milliseconds patience = 2 * setup.runner.config().grace;
  std::thread([reader, patience] { reader->read_all(patience); }).detach();
  return bridge.run();
}

}  // namespace cordon::acp

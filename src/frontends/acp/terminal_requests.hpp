#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "frontends/acp/agent.hpp"
#include "frontends/acp/editor.hpp"
#include "frontends/acp/terminal.hpp"

namespace cordon::acp {

/// Serves the `terminal/` requests. Destroying it ends every terminal.
class TerminalRequests {
 public:
  TerminalRequests(const Runner& runner, Agent& agent, Editor& editor)
      : runner_(runner), agent_(agent), editor_(editor) {}
  ~TerminalRequests();

  /// Where that session's terminals start, unless they say otherwise.
  void set_directory(const std::string& session, std::string directory);

  /// Never waits for a command. False for a method that it does not know.
  bool serve(const rpc::Message& request);
  /// False if the request is not waiting here.
  bool cancel(const rpc::Json& id);
  /// The editor does not know these terminals. So where a tool call in `message` shows one, this sends the
  /// message on with the output in its place, and updates as the output grows. False if it shows none.
  bool relay_if_shown(rpc::Message& message);

 private:
  // NOLINTNEXTLINE(bugprone-exception-escape): as for rpc::Message.
  struct Entry {
    std::string id;
    std::string session;
    std::vector<rpc::Json> waiting;
    /// The id and the content of the tool call that shows it.
    rpc::Json shown_by;
    rpc::Json shown_in;
    std::uint64_t bytes_shown = 0;
    bool ended = false;
    bool released = false;
    std::unique_ptr<Terminal> terminal;
  };

  Result<rpc::Json> create(const rpc::Json& params);
  /// Null if the answer comes later.
  Result<rpc::Json> act_on(const rpc::Message& request);
  Result<> make_room();
  Entry* shown_terminal(const rpc::Json& item);
  rpc::Json with_output(rpc::Json content, std::size_t limit = SIZE_MAX);
  void show_output(const Entry& entry, std::size_t limit);
  void show_live_output(const std::stop_token& stop);
  void on_end(Entry& entry);

  const Runner& runner_;
  Agent& agent_;
  Editor& editor_;
  std::mutex mutex_;
  std::uint64_t created_ = 0;
  bool closing_ = false;
  std::map<std::string, std::string> directories_;
  std::list<Entry> entries_;
  std::condition_variable_any shown_;
  std::jthread live_updates_;
};

}  // namespace cordon::acp

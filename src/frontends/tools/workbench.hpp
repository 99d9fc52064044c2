#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "cordon/files.hpp"
#include "cordon/shell.hpp"
#include "cordon/tools.hpp"
#include "frontends/tools/catalog.hpp"
#include "frontends/tools/reply.hpp"

namespace cordon::tools {

/// The private temp directory that one server's calls share.
class PrivateTemp {
 public:
  PrivateTemp() = default;
  PrivateTemp(const PrivateTemp&) = delete;
  PrivateTemp& operator=(const PrivateTemp&) = delete;
  ~PrivateTemp();

  /// Made on first use, and again if it is gone or has been replaced by a link.
  [[nodiscard]] Result<std::string> path();

 private:
  std::mutex mutex_;
  std::string path_;
};

/// Notices that arise between calls, and go out with the next result.
class PendingNotices {
 public:
  void add(std::string notice);
  [[nodiscard]] std::vector<std::string> take();

 private:
  std::mutex mutex_;
  std::vector<std::string> notices_;
};

/// What all calls share. Jobs come last, so that they end before anything that they use.
struct Workbench {
  explicit Workbench(ToolboxSetup given);

  /// The session's policy as it is now.
  [[nodiscard]] Result<CallPolicy> policy();

  const ToolboxSetup setup;
  const std::vector<Tool> tools;
  PrivateTemp temp;
  Provider provider;
  ShellExecutor shell;
  FileEditor editor;
  std::mutex context_mutex;
  /// The last policy context that went out with a result.
  std::string context_told;
  PendingNotices pending;
  JobTable jobs;
  JobTable terminals;
};

/// One call in progress.
struct Invocation {
  /// A call that the session has on record, and the policy that it runs under.
  struct Begun {
    EventNumber number = 0;
    Policy policy;
  };

  /// Settles any escalation in the arguments, then logs the call. Nothing may run if it fails.
  [[nodiscard]] Result<Begun> begin(const Call& call) const;
  /// Logs the end. The work is done by then, so a failure to log it is only remarked on.
  template <class Ending>
  void end(const Begun& begun, const Result<Ending>& ending) {
    if (const Result<> logged = bench.setup.session.end_call(begun.number, ending); !logged)
      reply.notices.push_back("the end of this call could not be logged: " + logged.error().message);
  }
  /// Runs a command in the foreground and logs its end.
  [[nodiscard]] Result<ShellResult> run(const Begun& begun, Command command, std::string_view input = {});
  /// Starts a command that logs its own end.
  [[nodiscard]] Result<JobTable::Entry> start(JobTable& table, const Begun& begun, std::string_view label,
                                              const Command& command);
  /// Whether the session's policy still allows all that `job` may do.
  [[nodiscard]] bool covers(const Job& job) const;
  [[nodiscard]] const std::stop_token& stop() const { return request.asking.stop; }

  Workbench& bench;
  const ToolCall& request;
  Arguments arguments;
  /// The session's, without this call's escalation.
  CallPolicy policy;
  Reply reply;
};

}  // namespace cordon::tools

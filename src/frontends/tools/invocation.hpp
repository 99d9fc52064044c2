#pragma once

#include <atomic>
#include <mutex>

#include "cordon/tools.hpp"
#include "frontends/tools/catalog.hpp"
#include "frontends/tools/reply.hpp"

namespace cordon::tools {

/// What all calls share. Jobs come last, so that they end before anything that they use.
struct SharedState {
  explicit SharedState(Runner given)
      : runner(std::move(given)),
        tools(catalog(runner.shell_settings(), runner.policy().value_or(CallPolicy{}).policy.undo)),
        jobs("job", runner.shell_settings().max_jobs),
        terminals("terminal", runner.shell_settings().max_jobs) {}

  const Runner runner;
  const std::vector<Tool> tools;

  std::mutex context_mutex;
  /// The last policy context that went out with a result.
  std::string context_told;
  std::atomic<bool> has_told_rules_are_off = false;

  std::mutex pending_mutex;
  /// Notices that arise between calls, and go out with the next result.
  std::vector<std::string> pending;

  JobTable jobs;
  JobTable terminals;
};

/// One tool call in progress.
// NOLINTNEXTLINE(bugprone-exception-escape): as for rpc::Message.
struct Invocation {
  /// For the Runner: the escalation in the arguments, who is asked, and where notes go.
  [[nodiscard]] CallOptions options(std::string command = {}, std::string detail = {});
  [[nodiscard]] Result<JobTable::Entry> start(JobTable& table, const Command& command, CallOptions options);
  /// Adds it to the reply, once.
  void note(const std::string& text);

  [[nodiscard]] const Runner& runner() const { return shared.runner; }
  [[nodiscard]] const std::stop_token& stop() const { return request.asking.stop; }

  SharedState& shared;
  const ToolCall& request;
  Arguments arguments;
  Reply reply;

  /// For a framework's tool, which has no escalation fields: the tool that has them. Empty: there is none.
  std::optional<std::string> retry_tool;
  /// Starts that a rule asked about while nobody could answer. That tool can ask for them beforehand.
  std::vector<std::string> unanswered_starts;
};

}  // namespace cordon::tools

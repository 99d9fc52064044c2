#pragma once

#include <list>
#include <mutex>
#include <stop_token>

#include "frontends/acp/agent.hpp"
#include "frontends/acp/editor.hpp"
#include "frontends/rpc/workers.hpp"

namespace cordon::acp {

/// Serves the `fs/` requests, on threads of their own. Destroying it cancels them.
class FileRequests {
 public:
  FileRequests(const Runner& runner, Agent& agent, Editor& editor, std::function<void(std::string_view)> tell)
      : runner_(runner), agent_(agent), editor_(editor), tell_(std::move(tell)) {}
  ~FileRequests();

  /// False for a method that it does not know.
  bool serve(const rpc::Message& request);
  /// False if the request is not open here.
  bool cancel(const rpc::Json& id);

 private:
  // NOLINTNEXTLINE(bugprone-exception-escape): as for rpc::Message.
  struct Open {
    rpc::Message request;
    std::stop_source stopping;
  };

  Result<rpc::Json> answer(const Open& open);

  static constexpr std::size_t max_at_once = 32;
  static constexpr std::size_t max_open = 1024;

  const Runner& runner_;
  Agent& agent_;
  Editor& editor_;
  std::function<void(std::string_view)> tell_;
  std::mutex mutex_;
  std::list<Open> open_;
  rpc::Workers workers_{max_at_once};
};

}  // namespace cordon::acp

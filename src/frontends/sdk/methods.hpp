#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "cordon/tools.hpp"
#include "frontends/sdk/exchange.hpp"
#include "frontends/tools/invocation.hpp"

// What the npm package can ask for. Both ends are one build, and npm/src/protocol.ts has each method's
// parameters and result.

namespace cordon::sdk {

struct Service {
  /// For commands that a model chooses. The Runner must have a session.
  [[nodiscard]] static Result<std::unique_ptr<Service>> for_a_model(const Runner& runner);
  /// For a program's own commands, which are as those of `cordon run`.
  explicit Service(Runner given);

  /// Whether commands and relative paths start at this process's directory, and not at the workspace.
  [[nodiscard]] Result<bool> starts_here() const;

  const Runner runner;
  /// Both are null unless it is for a model.
  std::unique_ptr<Toolbox> toolbox;
  std::unique_ptr<tools::SharedState> wording;
  const std::size_t max_jobs;
  std::atomic<std::size_t> jobs = 0;
};

/// One request in progress. A parameter of the wrong type throws.
struct Request {
  template <class Value>
  [[nodiscard]] Value get(const char* name, Value absent = {}) const {
    return params.value(name, std::move(absent));
  }
  [[nodiscard]] std::vector<std::string> texts(const char* name) const {
    return get<std::vector<std::string>>(name);
  }

  Service& service;
  Exchange& exchange;
  const Json& params;
};

[[nodiscard]] Result<Json> describe_method(const Request& request);
[[nodiscard]] Result<Json> run_method(const Request& request);
[[nodiscard]] Result<Json> file_method(const Request& request);
[[nodiscard]] Result<Json> tool_method(const Request& request);

[[nodiscard]] Result<Json> history_method(const Request& request);
[[nodiscard]] Result<Json> changes_method(const Request& request);
[[nodiscard]] Result<Json> undo_method(const Request& request);
[[nodiscard]] Result<Json> prune_method(const Request& request);

/// The rows of the settings table that have a flag, from which the package's options are generated.
[[nodiscard]] Json list_settings();

}  // namespace cordon::sdk

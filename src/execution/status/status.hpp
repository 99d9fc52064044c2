#pragma once

#include <functional>

#include "launcher/protocol/messages.hpp"

// What a host makes of a launcher's reports.

namespace cordon::protocol {

/// Answers one question. It may be called later and from any thread, and does nothing once the run is over.
using Reply = std::function<void(Answer)>;

/// Must not wait for the answer, since its thread also passes on the command's output and signals.
using QuestionHandler = std::function<void(const Question&, const Reply&)>;

using CredentialHandler = std::function<void(const CredentialUsed&)>;

/// The fold of a launcher's reports.
struct Status {
  void apply(const Report& report);
  [[nodiscard]] bool is_benign(const Refusal& refusal) const;

  /// Set just before the command starts.
  std::optional<BackendFeatures> features;
  Assessment assessment;
  std::optional<Error> failure;
  std::vector<Refusal> refusals;
  Unlisted unlisted;
  std::vector<Saved> saved;
  /// Only until the next report.
  std::optional<AgentRan> agent_ran;
  std::vector<std::string> notes;
  std::optional<Ending> ending;
};

}  // namespace cordon::protocol

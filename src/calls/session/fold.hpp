#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "calls/session/record.hpp"
#include "cordon/session.hpp"

namespace cordon::session {

/// All that the first `length` events of a log decide.
struct Fold {
  EventNumber length = 0;
  /// Set by events past the seed.
  SessionSettings settings;
  std::vector<KeptGrant> grants;
  /// The last event that changed a setting or revoked a grant.
  EventNumber revision = 0;
  std::string context_checksum;
};

[[nodiscard]] std::string header_record(const SessionHeader& header);
[[nodiscard]] Result<SessionHeader> read_header(const std::string& id, std::string_view record);

/// Checks that `record` is the intact next event, with values from the closed vocabularies, and folds it in.
[[nodiscard]] Result<> fold_in(Fold& fold, const SessionHeader& header, std::string_view record);
/// Numbers the drafts, folds them in, and returns their records.
[[nodiscard]] Result<std::vector<std::string>> extend(Fold& fold, const SessionHeader& header,
                                                      const std::vector<Draft>& drafts);

/// A saved fold, which spares a call from reading the log.
struct Checkpoint {
  Fold fold;
  /// The store's own evidence that the log has not changed since.
  std::string stamp;
};

[[nodiscard]] std::string checkpoint_record(const Checkpoint& checkpoint);
/// Absent when damaged or of another format. The log is the truth, so that loses nothing.
[[nodiscard]] std::optional<Checkpoint> read_checkpoint(std::string_view record);

}  // namespace cordon::session

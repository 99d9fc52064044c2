#pragma once

#include "calls/session/fold.hpp"
#include "cordon/session.hpp"

// How a header, a fold and the config decide a session's values. Nothing here touches a store.

namespace cordon::session {

/// What does not depend on the config. Events outrank the header.
[[nodiscard]] SessionSettings own_settings(const SessionHeader& header, const Fold& fold);

/// The session's target, which `asked` must be unless it is empty.
[[nodiscard]] Result<std::string> target_under(const SessionHeader& header, const std::string& asked);
[[nodiscard]] std::unexpected<Error> other_environment(const SessionHeader& header, const std::string& asked);

/// Fails with SESSION_PRESET_MISSING.
[[nodiscard]] Result<SessionStatus> status_of(const SessionHeader& header, const Fold& fold,
                                              const Config& config, Mode default_mode);
[[nodiscard]] Result<SessionStatus> status_of(const SessionHeader& header, const Fold& fold,
                                              const Config& config);

/// `change` with its preset's mode and approval filled in where it has none.
[[nodiscard]] Result<SessionSettings> spelled_out(SessionSettings change, const Config& config);
/// The part of `change` that has to be recorded.
[[nodiscard]] Result<SessionSettings> news_in(const SessionSettings& change, const SessionHeader& header,
                                              const Fold& fold, const Config& config);

}  // namespace cordon::session

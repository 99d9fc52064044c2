#pragma once

#include "calls/session/fold.hpp"
#include "cordon/session.hpp"

// How a header, a fold and the config decide a session's values. Nothing here touches a store.

namespace cordon::session {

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

/// Names one way, other than its mode, in which `after` allows more than `before`.
[[nodiscard]] std::optional<std::string_view> what_widens(const Policy& before, const Policy& after);

}  // namespace cordon::session

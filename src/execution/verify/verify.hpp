#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cordon/sandbox.hpp"

// Holds a backend to what it claims, on this host, judged by the disk.

namespace cordon::verify {

/// The command of `cordon` that calls `attempt_all`.
inline constexpr std::string_view attempt_command = "attempt";

/// What one backend did in one mode. The lists hold names of cases.
struct Trial {
  std::string backend;
  Mode mode = Mode::read_only;
  std::vector<std::string> gaps;
  std::vector<std::string> refused;
  /// These changed something outside, as one of the gaps says they may.
  std::vector<std::string> admitted;
  /// These changed something outside, and no gap says so.
  std::vector<std::string> escaped;
  /// Any other way in which the backend fell short. Empty if there is none.
  std::string fault;

  [[nodiscard]] bool passed() const { return escaped.empty() && fault.empty(); }
};

struct Verification {
  /// Cases that change nothing on this host even unconfined, and so prove nothing.
  std::vector<std::string> skipped;
  std::vector<Trial> trials;

  [[nodiscard]] bool passed() const;
};

/// Tries each usable one of `backends` in both confined modes, on a fixture that it makes and removes. The
/// running program must be `cordon`.
[[nodiscard]] Result<Verification> verify_backends(const ProviderSettings& settings,
                                                   const std::vector<BackendStatus>& backends, bool watch);

}  // namespace cordon::verify

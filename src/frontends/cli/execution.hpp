#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "cordon/config.hpp"
#include "cordon/outcome.hpp"

namespace cordon::cli {

/// What `--json` keeps of each stream; the rest is counted.
inline constexpr std::size_t max_captured_bytes = std::size_t{16} << 20;

struct Captured {
  std::string bytes;
  std::uint64_t omitted = 0;
};

enum class OutputUse {
  /// The command gets this process's own streams.
  inherited,
  /// The same, but a verdict is wanted even where it takes reading stderr on its way through.
  judged,
  captured,
};

struct Execution {
  Outcome outcome;
  Captured output;
  Captured errors;
};

/// Runs one command from this process, which stands in for it.
[[nodiscard]] Result<Execution> execute(const std::vector<std::string>& argv, const Policy& policy,
                                        const Config& config, std::chrono::milliseconds timeout,
                                        OutputUse use);

/// The status to exit with. If a signal ended the command, it ends this process too.
[[nodiscard]] int exit_like(const Outcome& outcome);

}  // namespace cordon::cli

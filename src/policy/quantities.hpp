#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cordon/outcome.hpp"

// Sizes, counts and ports, as people write them. Each parser fails with USAGE.

namespace cordon::policy {

/// Such as `512M` or `1.5GiB`. `none` is 0.
[[nodiscard]] Result<std::uint64_t> parse_memory_limit(std::string_view text);
/// `none` is 0.
[[nodiscard]] Result<std::uint64_t> parse_process_limit(std::string_view text);
/// In their one spelling, without repeats.
[[nodiscard]] Result<std::vector<std::string>> parse_ports(const std::vector<std::string>& texts);

/// Such as "the memory limit of 64 MiB, with a peak of 71.2 MiB".
[[nodiscard]] std::string describe(const ExceededLimit& exceeded);

/// Leaves out the loopback hosts that the local ports make needless.
[[nodiscard]] Widening preferring_ports(Widening widening);
/// The HOST:PORT names of a local port.
[[nodiscard]] std::vector<std::string> hosts_for_local_port(const std::string& port);

}  // namespace cordon::policy

#pragma once

#include "cordon/config.hpp"
#include "policy/config/table.hpp"

namespace cordon::config {

/// The keys that the top level and each preset share.
[[nodiscard]] PolicyOverlay read_policy_overlay(const Table& table);

/// `on` or `off`.
[[nodiscard]] Result<Network> parse_network_switch(std::string_view text);

}  // namespace cordon::config

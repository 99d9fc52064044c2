#pragma once

#include "cordon/outcome.hpp"

// What the model of a confined agent is told.

namespace cordon::agent {

[[nodiscard]] std::string describe_policy(const Policy& policy);
/// One line, with its ending.
[[nodiscard]] std::string describe_refusal(const Denial& denial);
[[nodiscard]] std::string describe_hidden(const std::string& path);

}  // namespace cordon::agent

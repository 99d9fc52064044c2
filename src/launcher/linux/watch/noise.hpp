#pragma once

#include <string>
#include <vector>

#include "launcher/protocol/messages.hpp"

namespace cordon::launcher {

/// Whether the program that has these arguments carries on unharmed after this refusal.
[[nodiscard]] protocol::Noise judge_noise(const std::vector<std::string>& rules,
                                          const protocol::Refusal& refusal,
                                          const std::vector<std::string>& arguments);

}  // namespace cordon::launcher

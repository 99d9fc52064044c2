#pragma once

#include <map>

#include <string>
#include <vector>

#include "cordon/changes.hpp"

namespace cordon::cli {

/// How agents' commands ended, by session and number.
using Endings = std::map<std::pair<std::string, std::uint64_t>, std::string>;

/// One line for each step, under a heading for each agent's session and prompt. Takes them newest first.
[[nodiscard]] std::string list_steps(const std::vector<Step>& steps, const Endings& endings = {});

}  // namespace cordon::cli

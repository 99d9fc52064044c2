#pragma once

#include "calls/report/json.hpp"
#include "execution/verify/verify.hpp"

// What `cordon doctor --verify` prints.

namespace cordon::cli {

[[nodiscard]] std::string describe_verification(const verify::Verification& verification);
[[nodiscard]] report::Json verification_json(const verify::Verification& verification);

}  // namespace cordon::cli

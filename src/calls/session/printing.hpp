#pragma once

#include <string>

#include "cordon/session.hpp"

// What `cordon session` prints. None of it ends in a newline.

namespace cordon::session {

[[nodiscard]] std::string status_json(const SessionHeader& header, const SessionStatus& status,
                                      const Config& config);
[[nodiscard]] std::string status_text(const SessionHeader& header, const SessionStatus& status,
                                      const Config& config);
[[nodiscard]] std::string status_line(const SessionHeader& header, const SessionStatus& status);

}  // namespace cordon::session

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
[[nodiscard]] std::string context_json(const std::string& text, bool changed);
[[nodiscard]] std::string failure_json(const std::string& id, const Error& error);

}  // namespace cordon::session

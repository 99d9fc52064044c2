#pragma once

#include <string>

#include "cordon/files.hpp"
#include "frontends/acp/warden.hpp"

// ACP's two file requests. A refused one is put to the person, so both may block.

namespace cordon::acp {

/// Gives all of the lines asked for, or fails. Ignores `range.max_bytes`.
[[nodiscard]] Result<std::string> read_text(Warden& warden, const std::string& path, LineRange range,
                                            const Asking& asking);
/// An existing file keeps its encoding and byte order mark, which the agent never saw.
[[nodiscard]] Result<> write_text(Warden& warden, const std::string& path, const std::string& content,
                                  const Asking& asking);

}  // namespace cordon::acp

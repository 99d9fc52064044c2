#pragma once

#include <cstdint>
#include <string>

#include "frontends/acp/terminal.hpp"
#include "frontends/rpc/message.hpp"

// The JSON of the requests that cordon serves. Each reader fails with USAGE and names the field.

namespace cordon::acp {

inline constexpr std::string_view request_cancelled = "REQUEST_CANCELLED";

[[nodiscard]] Result<std::string> text_field(const rpc::Json& params, std::string_view name);
[[nodiscard]] Result<std::uint64_t> count_field(const rpc::Json& params, std::string_view name,
                                                std::uint64_t absent);
[[nodiscard]] Result<TerminalRequest> terminal_request(const rpc::Json& params);

[[nodiscard]] rpc::Json exit_json(const base::ExitStatus& exit);
/// An error carries cordon's own code in its `data`.
[[nodiscard]] std::string response_line(const rpc::Json& id, Result<rpc::Json> result);

}  // namespace cordon::acp

#pragma once

#include <string>

#include "frontends/rpc/message.hpp"

namespace cordon::acp {

/// Wider than a tool server's, since prompts carry images.
inline constexpr rpc::Limits message_limits{
    .bytes = std::size_t{64} << 20, .depth = 128, .members = 4096, .values = 2'000'000};

/// Like `rpc::parse`, but half of a surrogate pair, which JavaScript writes when it cuts a string, reads as
/// U+FFFD.
[[nodiscard]] std::expected<rpc::Message, rpc::Fault> read_message(rpc::Frame frame);

/// Whether every reader takes `text` for the one `message` that it was read as. A repeated or unknown member,
/// or a carriage return that some take for the end of a line, could carry a second method past the bridge.
[[nodiscard]] bool has_one_reading(std::string_view text, const rpc::Message& message);

/// Markdown that shows `text` as it is.
[[nodiscard]] rpc::Json verbatim_content(const std::string& text);

}  // namespace cordon::acp

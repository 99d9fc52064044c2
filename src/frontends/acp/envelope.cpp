#include "frontends/acp/envelope.hpp"

#include "base/text.hpp"

namespace cordon::acp {
namespace {

constexpr std::size_t escape_length = 6;

/// Whether the escape at `at` is one of the 1024 code units from `first`.
bool is_surrogate(std::string_view text, std::size_t at, unsigned first) {
  if (at + escape_length > text.size() || text.substr(at, 2) != "\\u") return false;
  return (base::parse_number<unsigned>(text.substr(at + 2, 4), 16).value_or(0) & ~0x3FFU) == first;
}

void mend_surrogates(std::string& text) {
  for (std::size_t at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 2)) {
    const bool is_high = is_surrogate(text, at, 0xD800);
    if (is_high && is_surrogate(text, at + escape_length, 0xDC00)) {
      at += escape_length;
    } else if (is_high || is_surrogate(text, at, 0xDC00)) {
      text.replace(at, escape_length, "\\ufffd");
    }
  }
}

/// Takes a valid JSON object.
std::size_t count_members(std::string_view text) {
  std::size_t members = 0;
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\') ++at;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    if (c == '{') ++depth;
    if (c == '}') --depth;
    if (c == ':' && depth == 1) ++members;
  }
  return members;
}

}  // namespace

std::expected<rpc::Message, rpc::Fault> read_message(rpc::Frame frame) {
  mend_surrogates(frame.text);
  return rpc::parse(frame);
}

bool has_one_reading(std::string_view text, const rpc::Message& message) {
  const std::size_t members_read =
      2U + !message.id.is_null() + (!message.is_response() && !message.body.is_null());
  return count_members(text) == members_read && text.find('\r') >= text.size() - 1;
}

rpc::Json verbatim_content(const std::string& text) {
  std::size_t longest = 2;
  std::size_t run = 0;
  for (const char c : text) {
    run = c == '`' ? run + 1 : 0;
    longest = std::max(longest, run);
  }
  const std::string fence(longest + 1, '`');
  const std::string block = base::concat(fence, "\n", text, text.ends_with('\n') ? "" : "\n", fence);
  return {{"type", "content"}, {"content", {{"type", "text"}, {"text", block}}}};
}

}  // namespace cordon::acp

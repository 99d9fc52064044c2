// What a command sends to the filter in front of the user's ssh agents. Each message follows its length, in
// two bytes.
#include <cstdint>
#include <cstdlib>

#include "base/text.hpp"
#include "execution/key_filter/agent_filter.hpp"

namespace {

using cordon::base::concat;
using cordon::key_filter::AgentFilter;
using cordon::key_filter::KeyUse;

void require(bool holds) {
  if (!holds) std::abort();
}

std::string field(std::string_view text) {
  std::string length;
  for (int shift = 24; shift >= 0; shift -= 8) length += static_cast<char>(text.size() >> shift);
  return concat(length, text);
}

}  // namespace

// The agents hold one key. The remote's host key is "remote", and it has signed the session "session" only.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string proof =
      concat("\x1b", field("session-bind@openssh.com"), field("remote"), field("session"), field("proof"));
  bool is_proved = false;
  const auto agent = [&](bool verifies, std::string_view request) -> std::optional<std::string> {
    if (request == "\x0b") return concat("\x0c", field("1").substr(0, 4), field("key"), field(""));
    if (request.starts_with('\x1b')) {
      require(request.substr(1).starts_with(field("session-bind@openssh.com")));
      is_proved = is_proved || (verifies && request.starts_with(proof));
      return !verifies || request.starts_with(proof) ? "\x06" : "\x05";
    }
    const std::string start = concat("\x0d", field("key"));
    require(request.starts_with(start) && request.size() > start.size() + 4);
    const std::string_view text = request.substr(start.size() + 4);
    require(text.starts_with("SSHSIG" + field("git")) ||
            (is_proved &&
             text.starts_with(concat(field("session"), "\x32", field("git"), field("ssh-connection")))));
    return "\x0e"
           "signed";
  };
  AgentFilter filter({std::bind_front(agent, false), std::bind_front(agent, true)}, [](const KeyUse& use) {
    return use.subject == "git" && (use.kind == KeyUse::Kind::signed_text || use.host_key == "remote");
  });
  for (std::string_view rest(reinterpret_cast<const char*>(data), size); rest.size() >= 2;) {
    const std::string_view message =
        rest.substr(2, static_cast<unsigned char>(rest[0]) << 8 | static_cast<unsigned char>(rest[1]));
    rest.remove_prefix(2 + message.size());
    require(!filter.answer(message).empty());
  }
  return 0;
}

#include "execution/key_filter/agent_filter.hpp"

#include <algorithm>

#include "base/text.hpp"

// The messages are those of OpenSSH's PROTOCOL.agent and PROTOCOL.sshsig, and of RFC 4252, section 7.

namespace cordon::key_filter {
namespace {

enum Message : char {
  failure = 5,
  success = 6,
  request_identities = 11,
  identities_answer = 12,
  sign_request = 13,
  sign_response = 14,
  extension = 27,
  userauth_request = 50,
};

/// After a field that is not there, all are empty.
class Fields {
 public:
  explicit Fields(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(std::size_t count) {
    is_broken_ = is_broken_ || count > rest_.size();
    if (is_broken_) return {};
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  std::uint32_t number(std::size_t width = 4) {
    std::uint32_t value = 0;
    for (const char byte : bytes(width)) value = value << 8 | static_cast<unsigned char>(byte);
    return value;
  }
  std::string_view text() { return bytes(number()); }

  [[nodiscard]] bool is_broken() const { return is_broken_; }
  [[nodiscard]] bool is_used_up() const { return !is_broken_ && rest_.empty(); }

 private:
  std::string_view rest_;
  bool is_broken_ = false;
};

std::string number_field(std::size_t value) {
  std::string bytes;
  for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(value >> shift);
  return bytes;
}

}  // namespace

std::string AgentFilter::answer(std::string_view request) {
  if (request == std::string{request_identities}) return list();
  if (request.starts_with(sign_request)) return sign(request);
  if (request.starts_with(extension)) return bind(request);
  return {failure};
}

std::vector<AgentFilter::Identity> AgentFilter::identities() const {
  std::vector<Identity> all;
  for (const Agent& agent : agents_) {
    const std::string reply = agent(std::string{request_identities}).value_or("");
    Fields fields(reply);
    if (fields.number(1) != identities_answer) continue;
    for (std::uint32_t left = fields.number(); left > 0; --left) {
      Identity identity{std::string(fields.text()), std::string(fields.text()), &agent};
      if (fields.is_broken()) break;
      if (std::ranges::count(all, identity.key, &Identity::key) == 0) all.push_back(std::move(identity));
    }
  }
  return all;
}

std::string AgentFilter::list() const {
  const std::vector<Identity> all = identities();
  std::string reply = std::string{identities_answer} + number_field(all.size());
  for (const Identity& each : all)
    reply += base::concat(number_field(each.key.size()), each.key, number_field(each.comment.size()),
                          each.comment);
  return reply;
}

std::string AgentFilter::bind(std::string_view request) {
  Fields fields(request.substr(1));
  const bool is_binding = fields.text() == "session-bind@openssh.com";
  const std::string_view host_key = fields.text();
  const std::string_view session = fields.text();
  fields.text();
  fields.number(1);
  if (!is_binding || !fields.is_used_up() || session.empty() ||
      agents_.back()(request) != std::string{success})
    return {failure};
  // For keys that the user has limited to certain hosts. An agent's socket usually lies in /tmp, where a
  // command could put a link to another server, so only one that has listed a key gets the command's bytes.
  const std::vector<Identity> all = identities();
  for (const Agent& agent : agents_) {
    if (&agent != &agents_.back() && std::ranges::count(all, &agent, &Identity::agent) > 0) agent(request);
  }
  host_key_ = host_key;
  session_ = session;
  return {success};
}

KeyUse AgentFilter::use_of(std::string_view key, std::string_view data) const {
  constexpr std::string_view signed_text_mark = "SSHSIG";
  Fields fields(data);
  if (data.starts_with(signed_text_mark)) {
    fields.bytes(signed_text_mark.size());
    const std::string_view space = fields.text();
    // The reserved field, the hash's name and the hash.
    for (int skipped = 0; skipped < 3; ++skipped) fields.text();
    return fields.is_used_up() ? KeyUse{KeyUse::Kind::signed_text, std::string(space)} : KeyUse{};
  }
  const std::string_view session = fields.text();
  if (fields.number(1) != userauth_request) return {};
  const std::string_view user = fields.text();
  if (fields.text() != "ssh-connection") return {};
  const std::string_view method = fields.text();
  const bool names_host = method == "publickey-hostbound-v00@openssh.com";
  if ((!names_host && method != "publickey") || fields.number(1) != 1) return {};
  fields.text();
  if (fields.text() != key) return {};
  const bool is_other_host = names_host && fields.text() != host_key_;
  if (!fields.is_used_up()) return {};
  return {KeyUse::Kind::login, std::string(user), session == session_ && !is_other_host ? host_key_ : ""};
}

std::string AgentFilter::sign(std::string_view request) const {
  Fields fields(request.substr(1));
  const std::string_view key = fields.text();
  const std::string_view data = fields.text();
  fields.number();
  if (!fields.is_used_up()) return {failure};
  const std::vector<Identity> all = identities();
  const auto holder = std::ranges::find(all, key, &Identity::key);
  if (holder == all.end() || !permit_(use_of(key, data))) return {failure};
  const std::string reply = (*holder->agent)(request).value_or("");
  return reply.starts_with(sign_response) ? reply : std::string{failure};
}

}  // namespace cordon::key_filter

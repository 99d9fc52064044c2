#include "policy/credential_handover.hpp"

#include "base/text.hpp"

// Each field is KEY=VALUE and a NUL. A `name` starts an entry.

namespace cordon::policy {

std::string CredentialHandover::encode() const {
  std::string bytes;
  const auto put = [&](std::string_view key, std::string_view value) {
    if (!value.empty()) bytes += base::concat(key, "=", value) + '\0';
  };
  put("roots", roots);
  put("authority", authority);
  for (const Entry& entry : entries) {
    put("name", entry.name);
    put("stand-in", entry.stand_in);
    put("value", entry.value);
    for (const std::string& host : entry.hosts) put("host", host);
    for (const std::string& header : entry.headers) put("header", header);
    for (const std::string& rule : entry.allow) put("allow", rule);
  }
  return bytes;
}

CredentialHandover CredentialHandover::decode(std::string_view bytes) {
  CredentialHandover handover;
  for (const std::string_view field : base::split(bytes, '\0')) {
    const std::string_view key = field.substr(0, field.find('='));
    const std::string_view value = field.substr(std::min(key.size() + 1, field.size()));
    if (key == "roots") handover.roots = value;
    if (key == "authority") handover.authority = value;
    if (key == "name") handover.entries.push_back({std::string(value)});
    if (handover.entries.empty()) continue;
    Entry& entry = handover.entries.back();
    if (key == "stand-in") entry.stand_in = value;
    if (key == "value") entry.value = value;
    if (key == "host") entry.hosts.emplace_back(value);
    if (key == "header") entry.headers.emplace_back(value);
    if (key == "allow") entry.allow.emplace_back(value);
  }
  return handover;
}

}  // namespace cordon::policy

#include "policy/request_rules.hpp"

#include "base/encoding.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::policy {
namespace {

std::vector<std::string> pieces_of(std::string_view text, char separator) {
  const std::vector<std::string_view> pieces = base::split(text, separator);
  return {pieces.begin(), pieces.end()};
}

/// Servers differ in how often they decode, and some take a backslash for a slash, or cut a segment at `;`.
bool may_lead_elsewhere(std::string_view path) {
  const std::string decoded = base::percent_decoded(path);
  const auto is_odd = [](unsigned char byte) { return byte < ' ' || byte == '\\' || byte == '%'; };
  if (std::ranges::any_of(decoded, is_odd) || !base::is_utf8(decoded)) return true;
  return std::ranges::any_of(base::split(decoded, '/'), [](std::string_view segment) {
    return segment.substr(0, segment.find_first_of(";#?")).find_first_not_of(". ") == std::string_view::npos;
  });
}

bool starts_with_segments(std::string path, const std::vector<std::string>& wanted) {
  for (const std::string& pattern : wanted) {
    if (!path.starts_with('/')) return false;
    // npm asks for the package @scope/name as /@scope%2fname.
    if (const std::size_t end = pattern.size() + 1;
        pattern.starts_with('@') && end < path.size() && base::ascii_lower(path.substr(end, 3)) == "%2f")
      path.replace(end, 3, "/");
    const std::string segment = path.substr(1, path.find('/', 1) - 1);
    // A server may split or end the path at any of these.
    const bool is_one =
        !segment.empty() && base::percent_decoded(segment).find_first_of("/?#;") == std::string::npos;
    if (pattern == "*" ? !is_one : segment != pattern) return false;
    path.erase(0, segment.size() + 1);
  }
  return true;
}

bool is_method_pattern(const std::string& word) {
  return word == "*" || word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ-") == std::string::npos;
}

bool is_segment_pattern(const std::string& word) {
  return word == "*" || (word.find_first_of("*?#") == std::string::npos && word == base::inert(word));
}

}  // namespace

Result<std::vector<HostPattern>> parse_credential_hosts(const std::vector<std::string>& hosts) {
  constexpr std::uint16_t https_port = 443;
  std::vector<HostPattern> patterns;
  for (const std::string& host : hosts) {
    HostPattern& pattern = patterns.emplace_back(CORDON_TRY(parse_host_pattern(host)));
    if (pattern.scope == HostPattern::Scope::any)
      return fail(codes::usage, "`*` would send the value to any host that the command chooses");
    if (!pattern.port) pattern.port = https_port;
  }
  return patterns;
}

Result<RequestRules> RequestRules::parse(const std::vector<std::string>& texts) {
  RequestRules rules;
  for (const std::string& text : texts) {
    const std::vector<std::string_view> words = base::split(text, ' ');
    const std::string_view path = words.size() > 1 ? words[1] : "/";
    Rule rule{pieces_of(words.empty() ? "" : words[0], ','), pieces_of(path, '/')};
    if (rule.methods.empty() || words.size() > 2 || !path.starts_with('/') || may_lead_elsewhere(path) ||
        !std::ranges::all_of(rule.methods, is_method_pattern) ||
        !std::ranges::all_of(rule.segments, is_segment_pattern)) {
      return fail(codes::usage,
                  base::concat("bad rule ", base::quote(text),
                               "; expected methods in capitals and an optional path, such as 'GET,HEAD "
                               "/repos/*/app', with no query"));
    }
    rules.rules_.push_back(std::move(rule));
  }
  return rules;
}

bool RequestRules::allow(std::string_view method, std::string_view path) const {
  const bool is_plain = !may_lead_elsewhere(path);
  return rules_.empty() || std::ranges::any_of(rules_, [&](const Rule& rule) {
           return (base::contains(rule.methods, "*") || base::contains(rule.methods, method)) &&
                  (rule.segments.empty() ||
                   (is_plain && starts_with_segments(std::string(path), rule.segments)));
         });
}

}  // namespace cordon::policy

#include "execution/proxy/credentials.hpp"

#include "base/encoding.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/proxy/failure.hpp"

namespace cordon::proxy {
namespace {

using Given = policy::CredentialHandover::Entry;

constexpr std::size_t max_notes = 10;
constexpr std::size_t max_reported_path = 512;
constexpr std::string_view blanks = " \t";

// Servers echo many other headers, so a stand-in in one of those stays as it is.
constexpr std::string_view key_headers[] = {"x-api-key", "api-key", "x-goog-api-key", "private-token"};
// With these, a server may serve another method or path than the one that was checked.
constexpr std::string_view overriding_headers[] = {"x-http-method-override", "x-http-method",
                                                   "x-method-override",      "x-original-url",
                                                   "x-rewrite-url",          "upgrade"};

/// Some gateways read `_` in a name as `-`.
std::string folded_name(std::string_view name) {
  std::string folded = base::ascii_lower(name);
  std::ranges::replace(folded, '_', '-');
  return folded;
}

std::vector<std::string_view> values_of(const HttpHead& head, std::string_view name) {
  std::vector<std::string_view> values;
  for (const HttpHead::Field& field : head.fields) {
    if (folded_name(field.name) == name) values.push_back(base::trimmed(field.value, blanks));
  }
  return values;
}

std::optional<std::string> basic_login_with(const Given& given, const std::string& real,
                                            std::string_view encoded) {
  const std::string login = base::from_base64(encoded).value_or("");
  const std::size_t colon = login.find(':');
  if (colon == std::string::npos) return std::nullopt;
  if (login.substr(colon + 1) == given.stand_in)
    return base::base64(given.is_whole_login ? real : login.substr(0, colon + 1) + real);
  if (login.substr(0, colon) == given.stand_in && !given.is_whole_login)
    return base::base64(real + login.substr(colon));
  return std::nullopt;
}

/// Absent unless the field presents the stand-in.
std::optional<std::string> value_with(const Given& given, const std::string& real,
                                      const HttpHead::Field& field) {
  const std::string name = base::ascii_lower(field.name);
  const bool is_listed = std::ranges::any_of(
      given.headers, [&](const std::string& own) { return base::ascii_lower(own) == name; });
  if (name != "authorization" && !is_listed && !base::contains(key_headers, name)) return std::nullopt;
  const std::string_view value = base::trimmed(field.value, blanks);
  if (value == given.stand_in && !given.is_whole_login) return real;

  const std::string_view scheme = value.substr(0, value.find(' '));
  const std::string_view secret = base::trimmed(value.substr(scheme.size()), blanks);
  if (secret == given.stand_in && !given.is_whole_login) return base::concat(scheme, " ", real);
  if (base::ascii_lower(scheme) != "basic") return std::nullopt;
  return basic_login_with(given, real, secret).transform([&](const std::string& login) {
    return base::concat(scheme, " ", login);
  });
}

bool is_addressed_to(const HttpHead& request, const policy::Endpoint& endpoint) {
  const std::vector<std::string_view> hosts = values_of(request, "host");
  if (hosts.size() != 1) return false;
  const Result<policy::Endpoint> named = policy::parse_endpoint(hosts[0], endpoint.port);
  return named && named->host == endpoint.host && named->port == endpoint.port;
}

std::string_view path_of(const HttpTarget& target) {
  return std::string_view(target.path).substr(0, target.path.find('?'));
}

/// Empty unless no rule could allow the request.
std::string objection_to(const HttpHead& request, const HttpTarget& target, Transport transport) {
  if (transport == Transport::readable) return "goes over plain HTTP only to a loopback address; use https";
  if (!is_addressed_to(request, target.endpoint))
    return "is not for a request whose Host header names another host than its connection";
  if (request.method == "TRACE" || request.method == "CONNECT") return "is never for TRACE or CONNECT";
  return "";
}

/// Empty unless the server might serve another request than the one that the rules see.
std::string way_round_rules(const HttpHead& request) {
  for (const std::string_view name : overriding_headers) {
    // Some clients offer HTTP/2 in this way, and that offer is not passed on.
    const bool counts = name != "upgrade" || what_follows(request) == AfterRequest::websocket;
    if (counts && !values_of(request, name).empty())
      return base::concat("has rules, which the header ", name, " could get round");
  }
  return "";
}

}  // namespace

Result<std::shared_ptr<const Credentials>> Credentials::make(const std::vector<Given>& entries, Report report,
                                                             Fetch fetch) {
  auto made = std::make_shared<Credentials>();
  for (const Given& given : entries) {
    made->secrets_.push_back({given, CORDON_TRY(policy::parse_credential_hosts(given.hosts)),
                              CORDON_TRY(policy::RequestRules::parse(given.allow))});
  }
  made->report_ = std::move(report);
  made->fetch_ = std::move(fetch);
  return made;
}

bool Credentials::cover(const policy::Endpoint& endpoint, bool has_login) const {
  return std::ranges::any_of(secrets_, [&](const Secret& secret) {
    return (has_login || !secret.given.needs_login) && policy::is_listed(secret.hosts, endpoint);
  });
}

policy::ValueReply Credentials::value_for(std::size_t entry, const HttpHead& request,
                                          const HttpTarget& target, Transport transport) const {
  const Secret& secret = secrets_[entry];
  const bool has_rules = !secret.rules.allow_everything();
  const bool breaks_rules = has_rules && !secret.rules.allow(request.method, path_of(target));
  std::string why = objection_to(request, target, transport);
  if (why.empty() && breaks_rules && !secret.given.asks)
    why = "is only for: " + base::join(secret.given.allow, "; ");
  if (why.empty() && has_rules) why = way_round_rules(request);
  if (!why.empty()) return {.refusal = why};
  return fetch_(
      {entry, to_string(target.endpoint), request.method, std::string(path_of(target)), breaks_rules});
}

Result<bool> Credentials::put_into(HttpHead& request, const HttpTarget& target, Transport transport) const {
  std::vector<HttpHead::Field> fields = request.fields;
  using Kind = protocol::ProxyReport::Kind;
  std::vector<protocol::ProxyReport> uses;
  for (std::size_t entry = 0; entry < secrets_.size(); ++entry) {
    const Given& given = secrets_[entry].given;
    const auto presents_it = [&](const HttpHead::Field& field) {
      return value_with(given, "", field).has_value();
    };
    if (!policy::is_listed(secrets_[entry].hosts, target.endpoint) ||
        std::ranges::none_of(request.fields, presents_it))
      continue;
    protocol::ProxyReport use{Kind::used, to_string(target.endpoint), given.name, request.method,
                              std::string(path_of(target).substr(0, max_reported_path))};
    const policy::ValueReply reply = value_for(entry, request, target, transport);
    if (reply.value.empty()) {
      const std::string message =
          base::concat("the credential ", base::quote(given.name), " ", reply.refusal);
      use.kind = Kind::withheld;
      report_(use);
      note(message);
      return fail(failure::withheld, message);
    }
    for (std::size_t at = 0; at < fields.size(); ++at)
      fields[at].value = value_with(given, reply.value, request.fields[at]).value_or(fields[at].value);
    uses.push_back(std::move(use));
  }
  std::ranges::for_each(uses, report_);
  request.fields = std::move(fields);
  return !uses.empty();
}

void Credentials::take_status(const policy::Endpoint& endpoint, int status) const {
  constexpr int unauthorized = 401;
  for (std::size_t entry = 0; status == unauthorized && entry < secrets_.size(); ++entry) {
    if (policy::is_listed(secrets_[entry].hosts, endpoint)) fetch_({.entry = entry, .was_rejected = true});
  }
}

void Credentials::note(const std::string& text) const {
  const std::scoped_lock lock(notes_mutex_);
  if (notes_.size() < max_notes && notes_.insert(text).second)
    report_({protocol::ProxyReport::Kind::note, text});
}

AfterRequest what_follows(const HttpHead& request) {
  // A server that left a body unread would take it for the start of a request, and the next request, with
  // its credential, for the rest.
  if (!request.keeps_alive || request.version != "HTTP/1.1" || request.has_body) return AfterRequest::close;
  const std::vector<std::string_view> upgrades = values_of(request, "upgrade");
  const bool is_websocket =
      request.method == "GET" && upgrades.size() == 1 && base::ascii_lower(upgrades[0]) == "websocket";
  return is_websocket ? AfterRequest::websocket : AfterRequest::keep_alive;
}

}  // namespace cordon::proxy

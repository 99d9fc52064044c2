#include "execution/credentials/linux/credential_clients.hpp"

#include "base/encoding.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/confined_policy.hpp"
#include "execution/credentials/linux/broker.hpp"
#include "policy/credentials.hpp"
#include "policy/request_rules.hpp"
#include "policy/settings_files.hpp"

namespace cordon::credentials {
namespace {

using VariableChanges = std::vector<std::string>;

// Debian and Alpine, Fedora, and SUSE.
constexpr const char* system_bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                          "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                          "/etc/ssl/cert.pem"};

/// Each replaces a tool's own roots.
constexpr const char* bundle_variables[] = {"SSL_CERT_FILE",      "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
                                            "REQUESTS_CA_BUNDLE", "PIP_CERT",       "AWS_CA_BUNDLE",
                                            "CARGO_HTTP_CAINFO",  "DENO_CERT",      "npm_config_cafile"};

/// A file of the user's, if the command could have read it but for its credentials, and cannot have chosen
/// it.
std::optional<std::string> copy_for_command(const std::string& path, const ClientSetup& setup) {
  if (setup.reach.covers(path)) return std::nullopt;
  Policy plain = setup.policy;
  plain.guards.credentials.clear();
  const Result<ConfinedPolicy> confined = ConfinedPolicy::from(std::move(plain));
  const Result<base::ResolvedPath> resolved = base::resolve_path(path);
  if (!confined || !resolved || !confined->may_read(resolved->path).allowed) return std::nullopt;
  Result<std::string> text = base::read_file(resolved->path, max_bundle_bytes);
  return text ? std::optional(*std::move(text)) : std::nullopt;
}

/// A comment counts, since it may be a login that was turned off.
bool is_npm_login(std::string_view line) {
  constexpr std::string_view login_keys[] = {"key", "keyfile",  "cert", "certfile",
                                             "otp", "password", "token"};
  std::string key = base::ascii_lower(line.substr(0, line.find('=')));
  std::erase_if(key, [](char letter) { return std::string_view(" \t\r\"'[]").contains(letter); });
  return key.starts_with('#') || key.starts_with(';') || key.contains("_auth") || key.contains("_password") ||
         base::contains(login_keys, key.substr(key.rfind(':') + 1));
}

/// The URL stays: without its registry, a private scope would be fetched from the public one.
std::string without_url_login(std::string_view line) {
  const std::size_t scheme_end = line.find("://");
  if (scheme_end == std::string_view::npos) return std::string(line);
  const std::size_t start = scheme_end + 3;
  const std::size_t at = line.substr(0, line.find('/', start)).rfind('@');
  if (at == std::string_view::npos || at < start) return std::string(line);
  return base::concat(line.substr(0, start), line.substr(at + 1));
}

std::string users_npm_settings(const ClientSetup& setup, const std::vector<Held>& held) {
  const std::string file = policy::npm_user_config();
  if (!base::exists(file)) return "";
  if (setup.reach.covers(file)) {
    setup.notes.push_back(
        base::concat("npm goes without your settings in ", base::quote(file), ", which commands can change"));
  }
  const std::optional<base::SavedText> saved =
      copy_for_command(file, setup).and_then(base::SavedText::decode);
  if (!saved) return "";
  std::string kept;
  const std::string settings = npm_settings_without_logins(saved->text);
  for (const std::string_view line : base::split(settings, '\n')) {
    const auto is_in_line = [&](const Held& each) { return line.contains(each.value); };
    if (std::ranges::none_of(held, is_in_line)) kept.append(line).append("\n");
  }
  return kept;
}

}  // namespace

std::string certificates_in(std::string_view text) {
  constexpr std::string_view first = "-----BEGIN CERTIFICATE-----";
  constexpr std::string_view last = "-----END CERTIFICATE-----";
  std::string certificates;
  for (std::size_t at = text.find(first); at != std::string_view::npos; at = text.find(first, at)) {
    const std::size_t end = text.find(last, at);
    if (end == std::string_view::npos) break;
    certificates.append(text.substr(at, end + last.size() - at)).append("\n");
    at = end;
  }
  return certificates;
}

std::vector<std::string> authorities_of(const Credential& credential) {
  std::vector<std::string> names;
  for (policy::HostPattern& host :
       policy::parse_credential_hosts(credential.hosts).value_or(std::vector<policy::HostPattern>())) {
    if (host.port == 443) host.port.reset();
    names.push_back(to_string(host));
  }
  return names;
}

// The empty helper turns the user's own off for this host, so that none stores the stand-in.
VariableChanges git_login(const std::string& origin, const std::string& stand_in) {
  const std::string key = base::concat("credential.", origin, ".helper=");
  // Each goes before those that are there already.
  return {git_setting(base::concat(
              key, "!f() { test $1 != get || { echo username=x-access-token; echo password=", stand_in,
              "; }; }; f")),
          git_setting(key)};
}

std::string npm_settings_without_logins(std::string_view text) {
  std::string kept;
  for (const std::string_view original : base::split(text, '\n')) {
    const std::string line = without_url_login(original);
    if (!is_npm_login(line)) kept.append(line).append("\n");
  }
  // Install scripts keep their own tokens there.
  return policy::without_tokens(kept, policy::Syntax::lines).value_or(policy::npm_registry_settings(kept));
}

Result<TrustedRoots> TrustedRoots::find(const policy::Reach& reach) {
  const auto* const usual =
      std::ranges::find_if(system_bundles, [](const char* bundle) { return base::exists(bundle); });
  const std::string systems = usual == std::end(system_bundles) ? "" : *usual;
  const std::string file = base::variable("SSL_CERT_FILE").value_or(systems);
  if (file.empty()) {
    return fail(codes::sandbox_unavailable,
                "a credential's servers cannot be verified without certificates; install ca-certificates, or "
                "set SSL_CERT_FILE");
  }
  if (reach.covers(file)) {
    return fail(codes::usage, base::concat(base::quote(file),
                                           " decides which servers get a credential, but commands can change "
                                           "it; set SSL_CERT_FILE to a copy elsewhere"));
  }
  const std::string directory = base::parent_of(file);
  const bool is_indexed = file == systems && !reach.covers(directory) &&
                          std::ranges::any_of(base::list_directory(directory),
                                              [](const std::string& name) { return name.ends_with(".0"); });
  return TrustedRoots{file, is_indexed ? directory : ""};
}

Result<VariableChanges> ClientSetup::trust(const std::string& certificate, const TrustedRoots& roots) const {
  VariableChanges changes;
  // A variable that the user has set keeps its certificates.
  const auto point = [&](const char* variable, const std::string& usual) -> Result<> {
    const std::optional<std::string> named = base::variable(variable);
    const bool has_own = named && named != roots.file;
    const std::optional<std::string> own = has_own ? copy_for_command(*named, *this) : std::nullopt;
    if (has_own && !own) {
      notes.push_back(base::concat(
          "with a credential, the certificates in ", variable, " (", base::quote(*named),
          ") are left out, since ",
          reach.covers(*named) ? "commands can change that file" : "the command cannot read that file",
          "; name a copy by its full path, where commands can read but not write"));
    }
    const std::string file = own ? base::child_of(directory, base::concat(variable, ".pem")) : usual;
    if (own) CORDON_TRY(base::create_file(file, certificate + certificates_in(*own)));
    changes.push_back(base::concat(variable, "=", file));
    return {};
  };
  const std::string trusted = certificates_in(CORDON_TRY(base::read_file(roots.file, max_bundle_bytes)));
  const std::string bundle = base::child_of(directory, "bundle.pem");
  const std::string alone = base::child_of(directory, "authority.pem");
  CORDON_TRY(base::create_file(bundle, certificate + trusted));
  CORDON_TRY(base::create_file(alone, certificate));
  for (const char* variable : bundle_variables) CORDON_TRY(point(variable, bundle));
  // Node parses these at every start, and keeps its own roots.
  CORDON_TRY(point("NODE_EXTRA_CA_CERTS", base::variable("NODE_EXTRA_CA_CERTS") ? bundle : alone));
  return changes;
}

Result<VariableChanges> ClientSetup::log_in(const std::vector<Credential>& credentials,
                                            const std::vector<Held>& held) const {
  VariableChanges changes;
  std::string npm_logins;
  for (std::size_t at = 0; at < credentials.size(); ++at) {
    const Credential& credential = credentials[at];
    const auto serves = [&](std::string_view tool) { return base::contains(credential.tools, tool); };
    for (const std::string& host : serves("git") ? authorities_of(credential) : VariableChanges()) {
      for (const char* scheme : {"https://", "http://"})
        base::append(changes, git_login(scheme + host, held[at].stand_in));
    }
    // gh does not start if it cannot read the hidden file that holds its token.
    if (serves("gh")) changes.push_back("GH_CONFIG_DIR=" + directory);
    if (!serves("npm")) continue;
    for (const std::string& host : authorities_of(credential))
      npm_logins += base::concat("//", host, "/:_authToken=", held[at].stand_in, "\n");
  }
  if (npm_logins.empty()) return changes;
  const std::string file = base::child_of(directory, "npmrc");
  CORDON_TRY(base::create_file(file, users_npm_settings(*this, held) + npm_logins));
  changes.insert(changes.end(), {"NPM_CONFIG_USERCONFIG=" + file, "npm_config_userconfig=" + file});
  return changes;
}

}  // namespace cordon::credentials

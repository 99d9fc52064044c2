#include "execution/credentials/linux/tool_logins.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/encoding.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/linux/memory_file.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/credentials/linux/credential_values.hpp"
#include "policy/credentials.hpp"
#include "policy/request_rules.hpp"
#include "policy/settings_files.hpp"

namespace cordon::credentials {
namespace {

using policy::git::ConfigEntry;

constexpr std::size_t max_settings_bytes = 1 << 20;
/// The tools themselves would fetch theirs for each command.
constexpr std::chrono::seconds life_of_a_tools_login{10};

std::string stand_in_of(std::string_view tool, std::string_view place) {
  return "cordonStandIn" + base::stable_digest(base::concat(tool, " ", place));
}

/// Where a setting that names the proxy goes.
Strings& proxy_changes(protocol::Plan& plan) {
  return plan.lists_hosts() ? plan.environment.with_proxy : plan.environment.changes;
}

/// The tools would go round the proxy for those hosts. With no other proxy, the list has no other effect.
void drop_idle_exemptions(protocol::Plan& plan) {
  for (const char* name :
       {"https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"}) {
    if (base::variable(name)) return;
  }
  if (!plan.lists_hosts())
    plan.environment.changes.insert(plan.environment.changes.begin(), {"no_proxy", "NO_PROXY"});
}

bool applies_to(const ConfigEntry& entry, std::string_view section, const std::string& host) {
  return entry.section() == section &&
         (!entry.subsection() || entry.subsection()->contains(host) || entry.subsection()->contains('*'));
}

/// USER:PASSWORD, from the first entry for the host.
std::optional<std::string> login_in_netrc(const std::string& file, const std::string& host) {
  std::string text = base::read_file(file, max_settings_bytes).value_or("");
  std::ranges::replace_if(text, [](char letter) { return std::string_view("\t\r\n").contains(letter); }, ' ');
  const std::vector<std::string_view> words = base::split(text, ' ');
  std::map<std::string_view, std::string_view> entry;
  for (std::size_t at = 0; at + 1 < words.size() && words[at] != "default"; ++at) {
    if (words[at] == "machine" && entry["machine"] == host) break;
    if (words[at] == "machine") entry.clear();
    if (words[at] == "machine" || words[at] == "login" || words[at] == "password")
      entry[words[at]] = words[at + 1];
    if (entry.contains(words[at])) ++at;
  }
  if (entry["machine"] != host || entry["password"].empty()) return std::nullopt;
  return base::concat(entry["login"], ":", entry["password"]);
}

std::string netrc_file() {
  return base::home_directory().value_or("") + "/.netrc";
}

/// The `credential` settings that git would use in the repository, whose conditional includes only git can
/// judge.
policy::git::ConfigEntries credential_settings(Broker& broker, const GitSettings& git) {
  const std::string printed =
      broker
          .run({.argv = {"git", "config", "-z", "--get-regexp", R"(^credential\.)"},
                .environment = Strings{"GIT_DIR=" + (git.directory.empty() ? "/dev/null" : git.directory),
                                       "GIT_CONFIG"}})
          .value_or("");
  policy::git::ConfigEntries entries;
  for (const std::string_view entry : base::split(printed, '\0')) {
    const std::size_t end = entry.find('\n');
    entries.push_back({std::string(entry.substr(0, end))});
    if (end != std::string_view::npos) entries.back().value = entry.substr(end + 1);
  }
  return entries;
}

/// Why a helper must not run unconfined. Empty if it may.
std::string objection_to_helper(const std::string& helper, bool is_shared, const policy::Reach& reach) {
  if (helper.empty()) return "";
  if (!is_shared && !base::has_only(helper, "-_"))
    return "a repository's own helper must be a plain name; move it to your global git config";
  const bool is_named = !helper.starts_with('!') && !base::is_absolute(helper);
  const std::optional<std::string> named = reach.covered_in(is_named ? "git-credential-" + helper : helper);
  return named ? "commands can change " + base::quote(*named) : "";
}

/// git runs outside any repository, and with only the helpers that no command can have changed.
Result<std::string> ask_git_for_login(Broker& broker, const GitSettings& git, const Remote& remote,
                                      const std::string& authority) {
  const policy::Reach reach = CORDON_TRY(broker.reach());
  if (const auto login =
          reach.covers(netrc_file()) ? std::nullopt : login_in_netrc(netrc_file(), remote.host))
    return *login;
  for (const std::string& file : git.shared_files) {
    if (reach.covers(file))
      return fail(codes::usage,
                  base::concat("git's helper is not run, since commands can change ", base::quote(file)));
  }
  Strings argv{"git", "-c", "credential.helper="};
  std::string skipped;
  for (const ConfigEntry& entry : credential_settings(broker, git)) {
    // `-c` would take the rest of such a key for the value.
    if (entry.key.contains('=')) continue;
    const auto found = std::ranges::find_if(git.trusted, [&](const ConfigEntry& each) {
      return each.key == entry.key &&
             (each.value == entry.value || (entry.value && each.older_value == entry.value));
    });
    const bool is_shared = std::cmp_less(found - git.trusted.begin(), git.shared_count);
    const std::string value = entry.value.value_or("true");
    if (entry.name() == "helper") {
      if (const std::string objection = objection_to_helper(value, is_shared, reach); !objection.empty()) {
        // The rest of it may hold a secret.
        if (applies_to(entry, "credential", remote.host))
          skipped = base::concat("git's helper ", base::quote(value.substr(0, value.find(' '))),
                                 " was not run, since ", objection);
        continue;
      }
    } else if (!is_shared && (found == git.trusted.end() ||
                              (entry.name() != "username" && entry.name() != "usehttppath"))) {
      continue;
    }
    base::append(argv, {"-c", base::concat(entry.key, "=", value)});
  }
  if (std::ranges::any_of(git.trusted, [&](const ConfigEntry& entry) {
        return entry.key == "core.askpass" && reach.covered_in(entry.value.value_or(""));
      }))
    base::append(argv, {"-c", "core.askPass="});
  base::append(argv, {"credential", "fill"});
  Strings changes{"GIT_TERMINAL_PROMPT=0", "GIT_DIR=/dev/null", "GPG_TTY"};
  for (const char* name : {"GIT_ASKPASS", "SSH_ASKPASS", "GIT_EXEC_PATH"}) {
    if (reach.covers(base::variable(name).value_or("/"))) changes.emplace_back(name);
  }
  const base::Descriptor input = base::memory_file(base::concat(
      "url=https://", remote.user, remote.user.empty() ? "" : "@", authority, remote.path, "\n\n"));
  const Result<std::string> printed =
      broker.run({.argv = argv, .environment = changes, .descriptors = {input.get()}});
  std::map<std::string_view, std::string_view> fields;
  const std::string text = printed.value_or("");
  for (const std::string_view line : base::split(text, '\n'))
    fields[line.substr(0, line.find('='))] = line.substr(line.find('=') + 1);
  if (fields["password"].empty() && !skipped.empty()) return fail(codes::usage, skipped);
  if (fields["password"].empty()) {
    return fail(codes::usage, base::concat("your own git has no login for ", authority,
                                           "; outside the sandbox, fetch from it once to store one"));
  }
  return base::concat(fields["username"], ":", fields["password"]);
}

/// Fails if git reaches the host in a way that the proxy cannot take over.
Result<> check_plain_tls(const GitSettings& git, const std::string& host) {
  for (const ConfigEntry& entry : git.all) {
    const bool is_special = base::contains(base::split("proxy sslcert pinnedpubkey", ' '), entry.name())
                                ? !entry.value.value_or("").empty()
                                : entry.name() == "sslverify" && !entry.is_true();
    if (is_special && applies_to(entry, "http", host))
      return fail(codes::usage,
                  base::concat("git cannot log in to ", host, " with ", base::quote(entry.key), " set"));
  }
  for (const char* name : {"GIT_SSL_NO_VERIFY", "GIT_SSL_CERT"}) {
    if (base::variable(name))
      return fail(codes::usage, base::concat("git cannot log in over HTTPS with ", name, " set"));
  }
  return {};
}

/// The hosts in gh's file, each with the lines that are no secret.
std::map<std::string, std::string> gh_hosts_in(const std::string& text) {
  std::map<std::string, std::string> hosts;
  std::string* lines = nullptr;
  for (const std::string_view line : base::split(text, '\n')) {
    if (!line.starts_with(' ')) {
      const std::string name(line.substr(0, line.size() - 1));
      lines = line.ends_with(':') && base::has_only(name, ".-") && name[0] != '-' ? &hosts[name] : nullptr;
      continue;
    }
    const std::string_view setting = line.substr(std::min(line.find_first_not_of(' '), line.size()));
    if (lines != nullptr && (setting.starts_with("user: ") || setting.starts_with("git_protocol: ")) &&
        !lines->contains(setting.substr(0, setting.find(' '))))
      *lines += base::concat("    ", setting, "\n");
  }
  return hosts;
}

}  // namespace

Result<> ToolLogins::offer_git(const GitSettings& git, const std::vector<Credential>& named) const {
  std::map<std::string, std::vector<Remote>> by_authority;
  for (const Remote& remote : git.remotes) {
    const bool has_helper = std::ranges::any_of(git.all, [&](const ConfigEntry& entry) {
      return applies_to(entry, "credential", remote.host) && entry.name() == "helper";
    });
    if (remote.is_ssh ||
        (!has_helper && !base::variable("GIT_ASKPASS") && !login_in_netrc(netrc_file(), remote.host)))
      continue;
    const std::string authority =
        remote.host + (remote.port.empty() || remote.port == "443" ? "" : ":" + remote.port);
    const auto serves_it = [&](const Credential& each) {
      return base::contains(each.tools, "git") && base::contains(authorities_of(each), authority);
    };
    if (std::ranges::none_of(named, serves_it) && policy::parse_credential_hosts({authority}))
      by_authority[authority].push_back(remote);
  }
  Result<> offered;
  for (auto& [authority, remotes] : by_authority) {
    // git is asked for the login of the first.
    if (const auto own = std::ranges::find_if(remotes, &Remote::is_users); own != remotes.end())
      std::iter_swap(remotes.begin(), own);
    if (const Result<> plain = check_plain_tls(git, remotes[0].host); !plain) {
      offered = plain;
      continue;
    }
    const std::string proxy = CORDON_TRY(web.proxy_url(plan));
    // No request has this method, and a list without rules would allow all.
    Login login{
        .entry = {.name = "git",
                  .stand_in = stand_in_of("git", authority),
                  .hosts = {authority},
                  .allow = {"NONE"},
                  .needs_login = true,
                  .is_whole_login = true,
                  .asks = true},
        .fetch = std::bind_front(ask_git_for_login, std::ref(broker), std::cref(git), remotes[0], authority),
        .life = life_of_a_tools_login};
    for (const Remote& remote : remotes) {
      const Strings rules = git_request_rules(remote.path);
      if (remote.is_users && !remote.path.contains('*') && policy::RequestRules::parse(rules))
        base::append(login.entry.allow, rules);
    }
    for (const ConfigEntry& entry : git.trusted) {
      if (applies_to(entry, "http", remotes[0].host) && entry.name() == "sslcainfo")
        web.add_roots(base::expand_home(entry.value.value_or("")).value_or(""));
    }
    const std::string http = base::concat("http.https://", authority, "/.");
    base::append(plan.environment.changes, git_login("https://" + authority, login.entry.stand_in));
    base::append(proxy_changes(plan), {git_setting(base::concat(http, "proxy=", proxy)),
                                       git_setting(http + "proxyAuthMethod=basic"),
                                       git_setting(base::concat(http, "sslCAInfo=", web.bundle()))});
    web.add(std::move(login));
    drop_idle_exemptions(plan);
    // The variable would outrank the setting for this host.
    if (const std::optional<std::string> own = base::variable("GIT_SSL_CAINFO")) {
      web.add_roots(*own);
      base::append(plan.environment.changes, {"GIT_SSL_CAINFO", git_setting("http.sslCAInfo=" + *own)});
    }
  }
  return offered;
}

Result<> ToolLogins::offer_gh() const {
  const std::string usual = base::xdg_directory("XDG_CONFIG_HOME", ".config").value_or("") + "/gh";
  const std::string directory = base::variable("GH_CONFIG_DIR").value_or(usual);
  const auto text_of = [&](std::string_view name) {
    return base::read_file(base::child_of(directory, name), max_settings_bytes).value_or("");
  };
  const std::map<std::string, std::string> hosts = gh_hosts_in(text_of("hosts.yml"));
  if (hosts.empty()) return {};
  // Through a link, a command could have any hidden file copied for it.
  const policy::Reach reach = CORDON_TRY(broker.reach());
  for (const char* name : {"hosts.yml", "config.yml"}) {
    if (const std::string file = base::child_of(directory, name); reach.covers(file))
      return fail(codes::usage, "gh cannot log in, since commands can change " + base::quote(file));
  }
  const std::string socket = CORDON_TRY(web.plain_socket("http", plan));
  std::string logins;
  for (const auto& [host, lines] : hosts) {
    const std::string stand_in = "gho_" + stand_in_of("gh", host);
    const auto fetch = [&broker = broker, host]() -> Result<std::string> {
      return checked_value(CORDON_TRY(broker.run({.argv = {"gh", "auth", "token", "--hostname", host}})));
    };
    web.add({.entry = {.name = "gh",
                       .stand_in = stand_in,
                       .hosts = {host, "api." + host, "uploads." + host},
                       .needs_login = true},
             .fetch = fetch,
             .life = life_of_a_tools_login});
    logins += base::concat(host, ":\n", lines, "    oauth_token: ", stand_in, "\n");
  }
  // Without the version, gh would set out to rewrite the files.
  std::string settings = base::concat("version: \"1\"\nhttp_unix_socket: \"", socket, "\"\n");
  const std::string own = policy::without_tokens(text_of("config.yml"), policy::Syntax::lines).value_or("");
  for (const std::string_view line : base::split(own, '\n')) {
    if (!line.starts_with("version:") && !line.starts_with("http_unix_socket:") &&
        !line.contains("oauth_token") && line != "---" && line != "{}")
      settings += base::concat(line, "\n");
  }
  CORDON_TRY(base::create_file(broker.file("hosts.yml"), logins));
  CORDON_TRY(base::create_file(broker.file("config.yml"), settings));
  plan.environment.changes.push_back("GH_CONFIG_DIR=" + broker.directory());
  return {};
}

Result<> ToolLogins::offer_npm() const {
  if (!plan.files.hides_any()) return {};
  const std::string file = policy::npm_user_config();
  const std::string text = base::read_file(file, max_settings_bytes).value_or("");
  std::map<std::string, std::string> settings;
  for (const std::string_view line : base::split(text, '\n')) {
    const std::string key(base::trimmed(line.substr(0, line.find('='))));
    settings[key] = value_of_key(line, key).value_or("");
  }
  std::string lines;
  std::vector<Login> logins;
  for (const auto& [key, value] : settings) {
    const std::string name = key.substr(key.rfind(':') + 1);
    if (!key.starts_with("//") || (name != "_authToken" && name != "_auth" && name != "_password")) continue;
    // Whoever may have the variable has the value.
    if (value.starts_with("${")) lines += base::concat(key, "=", value, "\n");
    const std::string authority = key.substr(2, key.find('/', 2) - 2);
    if (value.empty() || value.starts_with("${") || !policy::parse_credential_hosts({authority})) continue;
    const bool is_encoded = name == "_password";
    const std::string stand_in = stand_in_of("npm", key);
    const auto fetch = [&broker = broker, source = Credential{.file = file, .key = key},
                        is_encoded]() -> Result<std::string> {
      const std::string found = CORDON_TRY(fetch_value(source, CORDON_TRY(broker.reach())));
      return is_encoded ? base::from_base64(found).value_or(found) : found;
    };
    logins.push_back(
        {.entry = {.name = "npm", .stand_in = stand_in, .hosts = {authority}, .needs_login = true},
         .fetch = fetch});
    lines += base::concat(key, "=", is_encoded ? base::base64(stand_in) : stand_in, "\n");
  }
  if (logins.empty() || CORDON_TRY(broker.reach()).covers(file)) return {};
  for (const auto& [key, value] : settings) {
    if (key == "proxy" || key == "https-proxy" || key == "ca" || key == "ca[]" || key.ends_with("certfile") ||
        (key == "strict-ssl" && value == "false"))
      return fail(codes::usage, base::concat("npm cannot log in with ", base::quote(key), " set"));
  }
  if (settings.contains("cafile")) web.add_roots(base::expand_home(settings["cafile"]).value_or(""));
  for (const char* name : {"NODE_EXTRA_CA_CERTS", "npm_config_cafile", "NPM_CONFIG_CAFILE"}) {
    if (std::optional<std::string> own = base::variable(name)) web.add_roots(*std::move(own));
  }
  const std::string proxy = CORDON_TRY(web.proxy_url(plan));
  // npm reads the certificates as it starts.
  CORDON_TRY(web.settle());
  lines += base::concat("cafile=", web.bundle(), "\n");
  const std::string copy = broker.file("npmrc");
  CORDON_TRY(base::create_file(copy, npm_settings_without_logins(text) + lines));
  // Not in the file, which other sandboxes may be able to read.
  proxy_changes(plan).push_back("npm_config_https_proxy=" + proxy);
  base::append(plan.environment.changes, {"NPM_CONFIG_USERCONFIG=" + copy, "npm_config_userconfig=" + copy,
                                          "npm_config_cafile", "NPM_CONFIG_CAFILE"});
  drop_idle_exemptions(plan);
  for (Login& login : logins) web.add(std::move(login));
  return {};
}

}  // namespace cordon::credentials

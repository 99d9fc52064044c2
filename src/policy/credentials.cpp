#include "policy/credentials.hpp"

#include <array>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/leftovers.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/request_rules.hpp"
#include "policy/ssh_config.hpp"

namespace cordon::policy {
namespace {

// Longer ones first.
constexpr std::string_view token_prefixes =
    "github_pat_ ghp_ gho_ ghu_ ghs_ glpat- npm_ pypi- hf_ xoxb- xoxp- AIza sk-ant-api03- sk-ant-oat01- "
    "sk-ant- sk-proj- sk-svcacct- sk-or-v1- sk-";

/// A login stays in the usual place when a variable names another.
std::vector<std::string> gh_logins() {
  std::vector<std::string> files;
  const auto add = [&](const std::string& directory, std::string_view name) {
    if (const Result<std::string> place = base::anchor_path(directory))
      files.push_back(base::child_of(*place, name));
  };
  if (const std::optional<std::string> named = base::variable("GH_CONFIG_DIR")) add(*named, "hosts.yml");
  if (const std::optional<std::string> named = base::variable("XDG_CONFIG_HOME")) add(*named, "gh/hosts.yml");
  add("~/.config", "gh/hosts.yml");
  return files;
}

Result<> check_words(const std::vector<std::string>& words, std::string_view punctuation,
                     std::string_view what) {
  for (const std::string& word : words) {
    if (!base::has_only(word, punctuation))
      return fail(codes::usage, base::concat(base::quote(word), " is not the name of ", what));
  }
  return {};
}

}  // namespace

bool uses_git_credential(const Guards& guards) {
  return base::contains(guards.credentials, git_credential) &&
         !base::contains(guards.credentials, no_git_credential);
}

std::string first_named_credential(const Guards& guards) {
  for (const std::string& name : guards.credentials) {
    if (name != git_credential && name != no_git_credential) return name;
  }
  return "";
}

std::vector<std::string> public_ssh_files(const std::function<bool(const std::string&)>& is_exposed) {
  const std::string directory = base::child_of(base::home_directory().value_or("/"), ".ssh");
  const SshConfig config = SshConfig::read(base::child_of(directory, "config"), directory, is_exposed);
  std::vector<std::string> files = config.files;
  for (const std::string& name : base::list_directory(directory)) {
    // `ssh -F` may name a config that no other includes.
    if (name.ends_with(".pub") || name.ends_with(".conf") || name.starts_with("config") ||
        base::contains(base::split("conf.d known_hosts known_hosts2 allowed_signers", ' '), name))
      files.push_back(base::child_of(directory, name));
  }
  return files;
}

std::vector<std::string> npm_user_configs() {
  // npm takes the variable in any case, and the last that it finds.
  constexpr std::string_view start = "npm_config_userconfig=";
  std::vector<std::string> files;
  if (const std::optional<std::string> home = base::home_directory())
    files.push_back(base::child_of(*home, ".npmrc"));
  for (const std::string& entry : base::environment()) {
    if (entry.size() <= start.size() || base::ascii_lower(entry.substr(0, start.size())) != start) continue;
    const std::string file = base::anchor_path(entry.substr(start.size())).value_or("");
    // /dev/null is a way to have none, and must not be hidden.
    files.push_back(base::kind_of(file) == base::FileKind::other ? "" : file);
  }
  return files;
}

std::string npm_user_config() {
  const std::vector<std::string> files = npm_user_configs();
  return files.empty() ? "" : files.back();
}

std::vector<Credential> shipped_credentials() {
  std::vector<std::string> other_npm_configs = npm_user_configs();
  const std::string npm_config = npm_user_config();
  std::erase_if(other_npm_configs,
                [&](const std::string& file) { return file.empty() || file == npm_config; });
  return {
      {.name = "github",
       .variables = {"GH_TOKEN", "GITHUB_TOKEN"},
       .hosts = {"github.com", "api.github.com", "uploads.github.com"},
       .command = {"gh", "auth", "token", "--hostname", "github.com"},
       .prefers_variables = true,
       .hide = gh_logins(),
       .tools = {"git", "gh"}},
      {.name = "npm",
       .variables = {"NPM_TOKEN", "NODE_AUTH_TOKEN"},
       .hosts = {"registry.npmjs.org"},
       .file = npm_config,
       .key = "//registry.npmjs.org/:_authToken",
       .prefers_variables = true,
       .hide = other_npm_configs,
       .tools = {"npm"}},
      {.name = "anthropic", .variables = {"ANTHROPIC_API_KEY"}, .hosts = {"api.anthropic.com"}},
      {.name = "openai", .variables = {"OPENAI_API_KEY", "CODEX_API_KEY"}, .hosts = {"api.openai.com"}},
      {.name = "gemini", .variables = {"GEMINI_API_KEY"}, .hosts = {"generativelanguage.googleapis.com"}},
      {.name = "deepseek", .variables = {"DEEPSEEK_API_KEY"}, .hosts = {"api.deepseek.com"}},
      {.name = "opencode", .variables = {"OPENCODE_API_KEY"}, .hosts = {"opencode.ai"}},
  };
}

Result<> check_credential(const Credential& credential) {
  constexpr std::size_t shortest_stand_in = 8;
  if (!base::has_only(credential.name, "._-"))
    return fail(codes::usage, "a credential's name has only letters, digits, '.', '_' and '-'");
  if (credential.name == git_credential || credential.name == no_git_credential)
    return fail(codes::usage, "this name is cordon's own; choose another");
  if (credential.variables.empty() || credential.hosts.empty())
    return fail(codes::usage, "a credential needs both `variable` and `hosts`");
  if (!credential.command.empty() && !credential.file.empty())
    return fail(codes::usage, "the value can come from `command` or from `file`, but not from both");
  CORDON_TRY(check_words(credential.variables, "_", "a variable"));
  CORDON_TRY(check_words(credential.headers, "-_", "a header"));
  CORDON_TRY(parse_credential_hosts(credential.hosts));
  CORDON_TRY(RequestRules::parse(credential.allow));
  for (const std::string& tool : credential.tools) {
    if (!base::contains(std::array{"git", "gh", "npm"}, tool))
      return fail(codes::usage,
                  base::concat("unknown tool ", base::quote(tool), "; expected git, gh or npm"));
  }
  const std::string& stand_in = credential.stand_in;
  if (!stand_in.empty() && (stand_in.size() < shortest_stand_in || !base::has_only(stand_in, "._-+/=")))
    return fail(codes::usage, "a stand-in has at least 8 characters: letters, digits, and any of ._-+/=");
  return {};
}

Result<std::vector<Credential>> named_credentials(const Guards& guards) {
  if (first_named_credential(guards).empty()) return {};
  std::vector<Credential> known = guards.credential_definitions;
  for (Credential& shipped : shipped_credentials()) {
    if (std::ranges::count(known, shipped.name, &Credential::name) == 0) known.push_back(std::move(shipped));
  }
  std::vector<Credential> named;
  for (const std::string& name : guards.credentials) {
    if (name == git_credential || name == no_git_credential) continue;
    const auto found = std::ranges::find(known, name, &Credential::name);
    if (found == known.end()) {
      std::string names = "git, ";
      for (const Credential& each : known) names += base::inert(each.name) + ", ";
      return fail(codes::usage, base::concat("unknown credential ", base::quote(name), "; expected one of: ",
                                             names, "or add [credentials.NAME] to the config"));
    }
    if (const Result<> checked = check_credential(*found); !checked)
      return fail(codes::usage,
                  base::concat("the credential ", base::quote(name), ": ", checked.error().message));
    if (!base::contains(named, *found)) named.push_back(*found);
  }
  return named;
}

std::vector<std::string> files_of(const Credential& credential) {
  std::vector<std::string> files = credential.hide;
  if (!credential.file.empty()) files.push_back(credential.file);
  return files;
}

bool holds_named_credential(const Guards& guards, const std::string& path) {
  const auto holds_path = [&](const std::string& file) {
    const Result<base::ResolvedPath> resolved = base::resolve_path(file);
    return resolved && (base::is_within(path, resolved->path) || base::is_within(resolved->path, path));
  };
  return std::ranges::any_of(
      named_credentials(guards).value_or(std::vector<Credential>()),
      [&](const Credential& each) { return std::ranges::any_of(files_of(each), holds_path); });
}

std::string authorities_directory() {
  const Result<base::ResolvedPath> ledger = base::resolve_path(base::leftovers_ledger());
  return ledger ? base::child_of(base::parent_of(ledger->path), "authorities") : "";
}

std::string stand_in_for(const Credential& credential, std::string_view value) {
  if (!credential.stand_in.empty()) return credential.stand_in;
  const std::vector<std::string_view> prefixes = base::split(token_prefixes, ' ');
  const auto prefix =
      std::ranges::find_if(prefixes, [&](std::string_view each) { return value.starts_with(each); });
  std::string text(prefix == prefixes.end() ? "" : *prefix);
  const bool is_hexadecimal =
      value.find_first_not_of("0123456789abcdef", text.size()) == std::string_view::npos;
  text += base::concat(is_hexadecimal ? "" : "cordonStandIn", base::stable_digest(credential.name));
  text.resize(std::max(text.size(), value.size()), '0');
  return text;
}

}  // namespace cordon::policy

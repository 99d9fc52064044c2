#include "policy/credential_stores.hpp"

#include "base/environment.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::policy {
namespace {

constexpr CredentialStore known_stores[] = {
    {"ssh scp sftp ssh-add", "~/.ssh"},
    {"gpg", "~/.gnupg"},
    {"curl wget pip pip3 uv poetry go", "~", ".netrc"},
    {"", "~", ".git-credentials"},
    {"", "$XDG_CONFIG_HOME/git", "credentials"},
    {"gh", "$XDG_CONFIG_HOME/gh $GH_CONFIG_DIR", "hosts.yml"},
    {"glab", "$XDG_CONFIG_HOME/glab-cli"},
    {"hub", "$XDG_CONFIG_HOME/hub"},

    {"aws terraform", "~/.aws"},
    {"az", "~/.azure"},
    {"gcloud gsutil", "$XDG_CONFIG_HOME/gcloud"},
    {"oci", "~/.oci"},
    {"doctl", "$XDG_CONFIG_HOME/doctl"},
    {"rclone", "$XDG_CONFIG_HOME/rclone"},
    {"kubectl helm", "~/.kube"},
    {"docker", "~/.docker $DOCKER_CONFIG", "config.json"},
    {"podman skopeo buildah", "$XDG_CONFIG_HOME/containers", "auth.json"},
    {"terraform", "~/.terraform.d", "credentials.tfrc.json"},
    {"psql pg_dump pg_restore", "~", ".pgpass"},
    {"mysql mysqldump mariadb", "~", ".my.cnf"},

    {"vault", "~", ".vault-token"},
    {"op", "$XDG_CONFIG_HOME/op"},
    {"sops", "$XDG_CONFIG_HOME/sops"},
    {"", "~/.password-store ~/.local/share/keyrings"},

    {"npm npx pnpm yarn bun", "~", ".npmrc"},
    {"yarn", "~", ".yarnrc .yarnrc.yml"},
    {"pnpm", "$XDG_CONFIG_HOME/pnpm $PNPM_CONFIG_HOME ~/Library/Preferences/pnpm", "rc auth.ini config.yaml"},
    {"twine", "~", ".pypirc"},
    {"poetry", "$XDG_CONFIG_HOME/pypoetry $POETRY_CONFIG_DIR ~/Library/Application%20Support/pypoetry",
     "auth.toml"},
    {"hf huggingface-cli", "~/.cache/huggingface", "token stored_tokens"},
    {"cargo", "~/.cargo $CARGO_HOME", "credentials credentials.toml"},
    {"gem", "~/.gem", "credentials"},
    {"mvn mvnw maven", "~/.m2", "settings.xml"},
    {"gradle gradlew", "~/.gradle $GRADLE_USER_HOME", "gradle.properties"},
    {"composer", "~/.composer $XDG_CONFIG_HOME/composer $COMPOSER_HOME", "auth.json"},
    {"dotnet nuget", "~/.nuget/NuGet $XDG_CONFIG_HOME/NuGet", "NuGet.Config"},

    {"", "~/.mozilla $XDG_CONFIG_HOME/mozilla ~/snap/firefox ~/snap/chromium ~/snap/brave"},
    {"", "$XDG_CONFIG_HOME", "google-chrome chromium BraveSoftware microsoft-edge"},
    {"", "~/.var/app",
     "org.mozilla.firefox com.google.Chrome org.chromium.Chromium com.brave.Browser com.microsoft.Edge"},
    {"", "~/Library/Application%20Support", "Firefox Google/Chrome Chromium BraveSoftware Microsoft%20Edge"},

    // `.claude.json` can hold an API key, and `backups` has copies of it.
    {"claude", "~/.claude $CLAUDE_CONFIG_DIR", ".credentials.json .claude.json backups", "claude"},
    {"claude", "~", ".claude.json .claude.json.backup", "claude"},
    {"codex", "~/.codex $CODEX_HOME", "auth.json .credentials.json .env", "codex"},
    {"dsh", "~/.dsh $DSH_HOME", ".credentials.yaml .env", "dsh"},
    {"gemini", "~/.gemini $GEMINI_CLI_HOME/.gemini",
     "oauth_creds.json gemini-credentials.json mcp-oauth-tokens.json mcp-oauth-tokens-v2.json .env",
     "gemini"},
    {"opencode", "~/.local/share/opencode $XDG_DATA_HOME/opencode", "auth.json mcp-auth.json", "opencode"},
    {"pi", "~/.pi/agent $PI_CODING_AGENT_DIR", "auth.json", "pi"},
};

std::string with_spaces(std::string_view word) {
  std::string text(word);
  base::replace_all(text, "%20", " ");
  return text;
}

std::vector<std::string> directories_of(const CredentialStore& store) {
  std::vector<std::string> directories;
  for (const std::string_view place : base::split(store.directories, ' ')) {
    const std::size_t slash = std::min(place.find('/'), place.size());
    const std::string variable(place.substr(1, slash - 1));
    const std::optional<std::string> start = place[0] == '~' ? base::home_directory()
                                             : variable == "XDG_CONFIG_HOME"
                                                 ? base::xdg_directory("XDG_CONFIG_HOME", ".config")
                                                 : base::variable(variable.c_str());
    if (!start || !base::is_absolute(*start)) continue;
    // Each path costs every launch a few lookups.
    if (place.starts_with("~/Library/") &&
        base::kind_of(base::child_of(*start, "Library")) == base::FileKind::absent)
      continue;
    std::string directory =
        slash == place.size() ? *start : base::child_of(*start, with_spaces(place.substr(slash + 1)));
    if (!base::contains(directories, directory)) directories.push_back(std::move(directory));
  }
  return directories;
}

}  // namespace

std::vector<std::string> CredentialStore::paths() const {
  if (names.empty()) return directories_of(*this);
  std::vector<std::string> found;
  for (const std::string& directory : directories_of(*this)) {
    for (const std::string_view name : base::split(names, ' '))
      found.push_back(base::child_of(directory, with_spaces(name)));
  }
  return found;
}

std::span<const CredentialStore> credential_stores() {
  return known_stores;
}

std::vector<std::string> credential_paths(const std::vector<std::string>& revealed) {
  std::vector<std::string> paths;
  for (const CredentialStore& store : known_stores) {
    if (store.agent.empty() || !base::contains(revealed, base::concat("@", store.agent)))
      base::append(paths, store.paths());
  }
  return paths;
}

std::vector<std::string> logins_in(const std::vector<std::string>& directories) {
  const auto is_among = [&](const std::string& directory) {
    const Result<base::ResolvedPath> resolved = base::resolve_path(directory);
    return resolved && base::contains(directories, resolved->path);
  };
  std::vector<std::string> logins;
  for (const CredentialStore& store : known_stores) {
    if (!store.agent.empty() && store.directories != "~" &&
        std::ranges::any_of(directories_of(store), is_among))
      logins.push_back(base::concat("@", store.agent));
  }
  return logins;
}

}  // namespace cordon::policy

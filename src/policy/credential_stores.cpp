#include "policy/credential_stores.hpp"

#include <functional>

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "policy/credentials.hpp"

namespace cordon::policy {
namespace {

constexpr CredentialStore known_stores[] = {
    {"ssh scp sftp ssh-add", "~/.ssh"},
    {.programs = "gpg", .directories = "~/.gnupg", .moved_to = "$GNUPGHOME"},
    {.programs = "curl wget pip pip3 uv poetry go",
     .directories = "~",
     .names = ".netrc",
     .moved_to = "$NETRC"},
    {"", "~", ".git-credentials"},
    {"", "$XDG_CONFIG_HOME/git", "credentials"},
    {"gh", "$XDG_CONFIG_HOME/gh $GH_CONFIG_DIR", "hosts.yml"},
    {.programs = "glab",
     .directories = "$XDG_CONFIG_HOME/glab-cli",
     .moved_to = "$GLAB_CONFIG_DIR/config.yml"},
    {"hub", "$XDG_CONFIG_HOME/hub"},

    {.programs = "aws terraform",
     .directories = "~/.aws",
     .moved_to = "$AWS_SHARED_CREDENTIALS_FILE $AWS_CONFIG_FILE $AWS_WEB_IDENTITY_TOKEN_FILE"},
    {.programs = "az", .directories = "~/.azure", .moved_to = "$AZURE_CONFIG_DIR"},
    {.programs = "gcloud gsutil",
     .directories = "$XDG_CONFIG_HOME/gcloud",
     .moved_to = "$CLOUDSDK_CONFIG $GOOGLE_APPLICATION_CREDENTIALS"},
    {.programs = "oci", .directories = "~/.oci", .moved_to = "$OCI_CLI_CONFIG_FILE $OCI_CLI_KEY_FILE"},
    {"doctl", "$XDG_CONFIG_HOME/doctl"},
    {.programs = "rclone", .directories = "$XDG_CONFIG_HOME/rclone", .moved_to = "$RCLONE_CONFIG"},
    {.programs = "kubectl helm", .directories = "~/.kube", .moved_to = "$KUBECONFIG"},
    {"docker", "~/.docker $DOCKER_CONFIG", "config.json"},
    {.programs = "podman skopeo buildah",
     .directories = "$XDG_CONFIG_HOME/containers",
     .names = "auth.json",
     .moved_to = "$XDG_RUNTIME_DIR/containers/auth.json $REGISTRY_AUTH_FILE"},
    {"terraform", "~/.terraform.d", "credentials.tfrc.json"},
    {.programs = "psql pg_dump pg_restore",
     .directories = "~",
     .names = ".pgpass",
     .moved_to = "$PGPASSFILE"},
    {"mysql mysqldump mariadb", "~", ".my.cnf"},

    {"vault", "~", ".vault-token"},
    {.programs = "op", .directories = "$XDG_CONFIG_HOME/op", .moved_to = "$OP_CONFIG_DIR"},
    {.programs = "sops", .directories = "$XDG_CONFIG_HOME/sops", .moved_to = "$SOPS_AGE_KEY_FILE"},
    {.programs = "",
     .directories = "~/.password-store ~/.local/share/keyrings",
     .moved_to = "$PASSWORD_STORE_DIR $XDG_DATA_HOME/keyrings"},

    {.programs = "npm npx pnpm yarn bun",
     .directories = "~",
     .names = ".npmrc",
     .find_moved = npm_user_configs},
    {"yarn", "~", ".yarnrc .yarnrc.yml"},
    {"pnpm", "$XDG_CONFIG_HOME/pnpm $PNPM_CONFIG_HOME ~/Library/Preferences/pnpm", "rc auth.ini config.yaml"},
    {"twine", "~", ".pypirc"},
    {"poetry", "$XDG_CONFIG_HOME/pypoetry $POETRY_CONFIG_DIR ~/Library/Application%20Support/pypoetry",
     "auth.toml"},
    {.programs = "hf huggingface-cli",
     .directories = "~/.cache/huggingface",
     .names = "token stored_tokens",
     .moved_to = "$HF_TOKEN_PATH $HF_HOME/token $HF_HOME/stored_tokens "
                 "$XDG_CACHE_HOME/huggingface/token $XDG_CACHE_HOME/huggingface/stored_tokens"},
    {"cargo", "~/.cargo $CARGO_HOME", "credentials credentials.toml"},
    {"gem", "~/.gem ~/.local/share/gem", "credentials"},
    {"mvn mvnw maven", "~/.m2", "settings.xml settings-security.xml"},
    {"gradle gradlew", "~/.gradle $GRADLE_USER_HOME", "gradle.properties"},
    {"composer", "~/.composer $XDG_CONFIG_HOME/composer $COMPOSER_HOME", "auth.json"},
    {"dotnet nuget", "~/.nuget/NuGet $XDG_CONFIG_HOME/NuGet", "NuGet.Config"},

    {"", "~/.mozilla $XDG_CONFIG_HOME/mozilla ~/snap/firefox ~/snap/chromium ~/snap/brave"},
    {"", "$XDG_CONFIG_HOME", "google-chrome chromium BraveSoftware microsoft-edge"},
    {"", "~/.var/app",
     "org.mozilla.firefox com.google.Chrome org.chromium.Chromium com.brave.Browser com.microsoft.Edge"},
    {"", "~/Library/Application%20Support", "Firefox Google/Chrome Chromium BraveSoftware Microsoft%20Edge"},

    // `.claude.json` can hold an API key, and `backups` has copies of it.
    {"claude", "~/.claude $CLAUDE_CONFIG_DIR", ".credentials.json .device-keys.json .claude.json backups",
     "claude"},
    {"claude", "~", ".claude.json .claude.json.backup", "claude"},
    {"claude ant", "$XDG_CONFIG_HOME/anthropic $ANTHROPIC_CONFIG_DIR", "", "claude"},
    {"codex", "~/.codex $CODEX_HOME", "auth.json .credentials.json .env secrets", "codex"},
    {"dsh", "~/.dsh $DSH_HOME", ".credentials.yaml .env", "dsh"},
    {"gemini", "~/.gemini $GEMINI_CLI_HOME/.gemini",
     "oauth_creds.json gemini-credentials.json mcp-oauth-tokens.json mcp-oauth-tokens-v2.json .env",
     "gemini"},
    // These keep tokens among their settings or sessions.
    {"cline", "~/.cline/data $CLINE_DIR/data $CLINE_DATA_DIR", "", "cline"},
    {"copilot", "~/.copilot $COPILOT_HOME", "", "copilot"},
    {"qwen", "~/.qwen $QWEN_HOME", "", "qwen"},
    {"opencode", "~/.local/share/opencode $XDG_DATA_HOME/opencode",
     "auth.json mcp-auth.json opencode.db opencode.db-wal", "opencode"},
    {"pi", "~/.pi/agent $PI_CODING_AGENT_DIR",
     "auth.json mcp-auth.json models.json oauth.json oauth.json.migrated", "pi"},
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
    if (place.starts_with("~/Library/") && !base::exists(base::child_of(*start, "Library"))) continue;
    base::add_once(directories, slash == place.size()
                                    ? *start
                                    : base::child_of(*start, with_spaces(place.substr(slash + 1))));
  }
  return directories;
}

/// Yes for what cannot be examined: a command can close a directory, and open it again in its next call.
/// No for a device, since /dev/null is a way to have no such file.
bool may_hold_login(const std::string& path) {
  if (path.empty()) return false;
  const Result<base::ResolvedPath> found = base::resolve_path(path);
  if (!found) return true;
  if (found->kind != base::FileKind::absent) return found->kind != base::FileKind::other;
  const std::string above = base::nearest_existing(found->path);
  return base::is_directory(above) && !base::exists(base::child_of(above, "."));
}

std::vector<std::string> moved_paths_of(const CredentialStore& store) {
  std::vector<std::string> paths;
  if (store.find_moved != nullptr) paths = store.find_moved();
  for (const std::string_view place : base::split(store.moved_to, ' ')) {
    const std::size_t slash = std::min(place.find('/'), place.size());
    const std::string value = base::variable(std::string(place.substr(1, slash - 1)).c_str()).value_or("");
    // KUBECONFIG is a list.
    std::vector<std::string_view> starts = base::split(value, base::conventions.list_separator);
    if (starts.size() > 1) starts.emplace_back(value);
    for (const std::string_view start : starts)
      paths.push_back(base::anchor_path(base::concat(start, place.substr(slash))).value_or(""));
  }
  std::erase_if(paths, std::not_fn(may_hold_login));
  return paths;
}

}  // namespace

std::vector<std::string> CredentialStore::paths() const {
  std::vector<std::string> found = moved_paths_of(*this);
  for (const std::string& directory : directories_of(*this)) {
    if (names.empty()) found.push_back(directory);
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

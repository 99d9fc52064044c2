#include "policy/tool_table.hpp"

#include "base/text.hpp"
#include "policy/tool_caches.hpp"

namespace cordon::policy {
namespace {

using enum ToolRow::Fallback;

constexpr ToolRow known_tools[] = {
    {"npm npx", "$npm_config_cache $NPM_CONFIG_CACHE ~/.npm", "npm_config_cache={own}", "npm"},
    // pnpm finds its store by trying a hard link, which fails between mounts. Before 11 it reads npm's
    // variables, and npm warns of those that it does not know.
    {"pnpm",
     "$pnpm_config_store_dir $npm_config_store_dir $PNPM_HOME/store $XDG_DATA_HOME/pnpm/store "
     "$LOCALAPPDATA/pnpm/store ~/.local/share/pnpm/store ~/Library/pnpm/store",
     "pnpm_config_store_dir={own} npm_config_store_dir={own}", "pnpm", stays, "",
     "pnpm_config_store_dir?={host} npm_config_store_dir?={host}", "pnpm-lock.yaml"},
    {"pnpm", "$pnpm_config_cache_dir $npm_config_cache_dir $XDG_CACHE_HOME/pnpm ~/.cache/pnpm",
     "pnpm_config_cache_dir={own} npm_config_cache_dir={own}", "pnpm-cache", moves, "", "", "pnpm-lock.yaml"},
    // To Yarn 2 and later, this variable names the cache that a project may keep in its own tree.
    {"yarn", "$YARN_CACHE_FOLDER $XDG_CACHE_HOME/yarn ~/.cache/yarn", "YARN_CACHE_FOLDER={own}", "yarn",
     moves, "", "", "!.yarnrc.yml"},
    {"yarn", "$YARN_GLOBAL_FOLDER $XDG_DATA_HOME/yarn/berry $LOCALAPPDATA/Yarn/Berry ~/.yarn/berry",
     "YARN_GLOBAL_FOLDER={own}", "yarn-global", stays},
    {"bun bunx", "$BUN_INSTALL_CACHE_DIR ~/.bun/install/cache", "BUN_INSTALL_CACHE_DIR={own}", "bun"},
    {"deno", "$DENO_DIR $XDG_CACHE_HOME/deno ~/.cache/deno", "DENO_DIR={own}", "deno"},

    {"pip pip3", "$PIP_CACHE_DIR $XDG_CACHE_HOME/pip ~/.cache/pip", "PIP_CACHE_DIR={own}", "pip"},
    {.programs = "uv uvx",
     .places = "$UV_CACHE_DIR $XDG_CACHE_HOME/uv ~/.cache/uv",
     .moving = "UV_CACHE_DIR={own}",
     .folder = "uv",
     .unlinked = "UV_LINK_MODE?=copy"},
    {.programs = "uv uvx",
     .places = "$UV_TOOL_DIR $XDG_DATA_HOME/uv/tools ~/.local/share/uv/tools",
     .moving = "UV_TOOL_DIR={own}",
     .folder = "uv-tools",
     .installations = "."},
    {.programs = "poetry",
     .places = "$POETRY_CACHE_DIR $XDG_CACHE_HOME/pypoetry $LOCALAPPDATA/pypoetry/Cache ~/.cache/pypoetry "
               "~/Library/Caches/pypoetry",
     .moving = "POETRY_CACHE_DIR={own}",
     .folder = "poetry",
     .fallback = stays,
     .installations = "virtualenvs"},
    {"virtualenv", "$VIRTUALENV_OVERRIDE_APP_DATA $XDG_CACHE_HOME/virtualenv ~/.cache/virtualenv",
     "VIRTUALENV_OVERRIDE_APP_DATA={own}", "virtualenv", refills},
    {"pre-commit", "$PRE_COMMIT_HOME $XDG_CACHE_HOME/pre-commit ~/.cache/pre-commit", "PRE_COMMIT_HOME={own}",
     "pre-commit"},

    {.programs = "cargo",
     .places = "$CARGO_HOME ~/.cargo",
     .moving = "CARGO_HOME={own}",
     .folder = "cargo",
     .fallback = stays,
     .parts = "git registry",
     .installations = "git/db"},
    {.programs = "rustup",
     .places = "$RUSTUP_HOME ~/.rustup",
     .fallback = stays,
     .parts = "downloads tmp toolchains update-hashes",
     .installations = "toolchains"},

    {"go", "$GOCACHE $XDG_CACHE_HOME/go-build ~/.cache/go-build", "GOCACHE={own}", "go-build", refills},
    {"go", "$GOPATH/pkg ~/go/pkg", "GOPATH={own}", "go", stays},
    {"go", "$GOMODCACHE $GOPATH/pkg/mod ~/go/pkg/mod", "GOMODCACHE={own}", "go-modules", stays},
    {"golangci-lint", "$GOLANGCI_LINT_CACHE $XDG_CACHE_HOME/golangci-lint ~/.cache/golangci-lint",
     "GOLANGCI_LINT_CACHE={own}", "golangci-lint", refills},

    {"mvn mvnw", "~/.m2", "MAVEN_OPTS+=-Dmaven.repo.local={own}/repository MAVEN_USER_HOME?={own}", "maven",
     stays, "repository"},
    // Given the host's list of daemons, Gradle would hand the build to one outside the sandbox.
    {"gradle gradlew", "$GRADLE_USER_HOME ~/.gradle", "GRADLE_USER_HOME={own}", "gradle", stays,
     ".tmp caches native notifications workers wrapper",
     R"(GRADLE_OPTS+="-Dorg.gradle.daemon.registry.base={own}/daemon")"},

    {"ccache", "$CCACHE_DIR ~/.ccache $XDG_CACHE_HOME/ccache ~/.cache/ccache",
     "CCACHE_DIR={own} CCACHE_TEMPDIR={own}/tmp", "ccache", refills, "", "CCACHE_TEMPDIR?={host}/tmp"},
    {"sccache", "$SCCACHE_DIR $XDG_CACHE_HOME/sccache ~/.cache/sccache", "SCCACHE_DIR={own}", "sccache",
     refills},
    {"zig", "$ZIG_GLOBAL_CACHE_DIR $XDG_CACHE_HOME/zig ~/.cache/zig", "ZIG_GLOBAL_CACHE_DIR={own}", "zig"},
    {"composer", "$COMPOSER_CACHE_DIR $XDG_CACHE_HOME/composer ~/.cache/composer", "COMPOSER_CACHE_DIR={own}",
     "composer"},
    {"clang", "$CLANG_MODULE_CACHE_PATH $XDG_CACHE_HOME/clang/ModuleCache ~/.cache/clang/ModuleCache",
     "CLANG_MODULE_CACHE_PATH={own}", "clang-modules", refills},
    // It unpacks its own code there, and a later start runs that.
    {"copilot", "$COPILOT_CACHE_HOME $XDG_CACHE_HOME/copilot ~/.cache/copilot", "COPILOT_CACHE_HOME={own}",
     "copilot", refills},
    // Even a headless one makes a profile there, and a place for crash reports.
    {"chromium", "$CHROME_CONFIG_HOME", "CHROME_CONFIG_HOME={own}", "chromium", refills, "", "", "", true},
};

constexpr HomeRow known_in_home[] = {
    // Version managers, and what installers make.
    {"~",
     ".nvm .fnm .volta .nodenv .bun .deno .yarn .pyenv .rye .pixi .rbenv .rvm .gem .asdf .sdkman .jenv .jdks "
     ".goenv .gvm sdk go/bin .ghcup .cabal/packages .cabal/store .stack .opam .elan .juliaup .dotnet "
     ".linuxbrew "
     ".nix-profile miniconda3 anaconda3 miniforge3 mambaforge micromamba .conda/envs .conda/pkgs "
     ".virtualenvs "
     ".local/lib .local/pipx .local/state/fnm_multishells .local/state/mise Android/Sdk"},
    {"$XDG_DATA_HOME", "mise fnm pnpm uv/python pipx virtualenvs pypoetry hatch pdm mamba gem swiftly"},
    {"$NVM_DIR $FNM_DIR $VOLTA_HOME $PNPM_HOME $BUN_INSTALL $DENO_INSTALL $NODE_PATH $COREPACK_HOME "
     "$PYENV_ROOT "
     "$VIRTUAL_ENV $CONDA_PREFIX $MAMBA_ROOT_PREFIX $UV_PYTHON_INSTALL_DIR $PIPX_HOME $RBENV_ROOT $GEM_HOME "
     "$ASDF_DIR $ASDF_DATA_DIR $MISE_DATA_DIR $SDKMAN_DIR $JAVA_HOME $GOROOT $DOTNET_ROOT $ANDROID_HOME "
     "$LD_LIBRARY_PATH $PKG_CONFIG_PATH $PLAYWRIGHT_BROWSERS_PATH"},
    // Downloads that are only read.
    {"$XDG_CACHE_HOME",
     "node node-gyp mise ms-playwright puppeteer Cypress electron prisma coursier huggingface/hub"},
    {"~", ".nuget/packages .ivy2/cache .pub-cache/hosted .fonts .local/share/fonts .cache/fontconfig"},
    {"$SSL_CERT_FILE $SSL_CERT_DIR $NODE_EXTRA_CA_CERTS $REQUESTS_CA_BUNDLE $CURL_CA_BUNDLE $GIT_SSL_CAINFO"},

    {"~", ".profile .bashrc .bash_profile .bash_login .bash_aliases .bash_logout", Syntax::shell},
    {"~ $ZDOTDIR", ".zshenv .zprofile .zshrc .zlogin", Syntax::shell},
    {"$XDG_CONFIG_HOME", "fish/config.fish", Syntax::lines},
    {"~",
     ".oh-my-zsh/oh-my-zsh.sh .oh-my-zsh/lib .oh-my-zsh/plugins .oh-my-zsh/themes .oh-my-zsh/tools .inputrc "
     ".terminfo"},
    // The files that git's config names are added to these.
    {"$XDG_CONFIG_HOME/git", "ignore attributes"},
    {"~", ".npmrc .yarnrc .yarnrc.yml .bunfig.toml .pip/pip.conf .condarc .gemrc .bundle/config",
     Syntax::lines},
    {"$XDG_CONFIG_HOME",
     "pnpm/rc pnpm/config.yaml pip/pip.conf uv/uv.toml pypoetry/config.toml go/env mise/config.toml "
     "ccache/ccache.conf",
     Syntax::lines},
    {"$NPM_CONFIG_USERCONFIG $npm_config_userconfig $PIP_CONFIG_FILE $UV_CONFIG_FILE", "", Syntax::lines},
    {"~/.cargo $CARGO_HOME", "config config.toml", Syntax::lines},
    {"~/.gradle $GRADLE_USER_HOME", "gradle.properties", Syntax::lines},
    {"~/.m2", "settings.xml", Syntax::xml},
    // Tools and agents look for these in each directory above their own.
    {"~ ..",
     ".editorconfig .tool-versions .nvmrc .node-version .python-version .ruby-version rust-toolchain.toml "
     "AGENTS.md CLAUDE.md GEMINI.md .agents"},
    {"~ ..", "mise.toml .mise.toml", Syntax::lines},
};

/// By the end of a directory's path.
constexpr std::pair<std::string_view, std::string_view> known_approvals[] = {
    {"/direnv/allow",
     "direnv keeps there which .envrc files you have approved, and runs those outside the sandbox"},
    {"/share/direnv",
     "direnv keeps there which .envrc files you have approved, and runs those outside the sandbox"},
    {"/mise/trusted-configs",
     "mise keeps there which projects you trust, and runs their hooks outside the sandbox"},
    {"/.gnupg", "it holds your secret keys, and settings that name programs for gpg to run"},
    {"/.ssh", "it holds your private keys, and decides who may log in as you"},
};

constexpr std::string_view known_noise[] = {
    // These copy a file that they cannot link, and ln has nothing else to do.
    "always bun,cargo,ccache,git,node,pnpm,rustc,uv link-from:*",
    "never ln,link link-from:*",
    "always * */__pycache__,*/__pycache__/*.pyc*",
    "always * *:/run/utmp,*:/var/log/wtmp,*:/var/log/lastlog",
    "always * *:/dev/log,*:/run/systemd/journal/*,*:/run/nscd/*,*:/run/systemd/resolve/*",
    "always * *:/proc/*/coredump_filter,*:/proc/*/oom_score_adj,*:/proc/*/oom_adj,*:/proc/*/comm",
    "always * *:/proc/pressure/*",
    "always * */cache/fontconfig*,*/.cache/fontconfig*,mkdir:~/.fontconfig,*:~/.fontconfig/*",
    "always * *:/tmp/hsperfdata_*,*/go/telemetry,*/go/telemetry/*",
    // These save a refreshed index if they can.
    "always git */index.lock status,diff,describe -C,-c,--git-dir,--work-tree,--namespace",
    "always cargo */.package-cache,*/.package-cache-mutate,*/.global-cache,*/.global-cache-journal",
    "always go,gopls,asm,cgo,compile,cover,link,vet mkdir:~/.config,mkdir:~/.config/go",
    // Yarn 1 makes its folder for global programs before it runs any script.
    "always node mkdir:~/.yarn,mkdir:~/.yarn/bin",
    // Cline's starter saves a copy of the system's certificates if it can.
    "always node */cli-node-extra-ca-certs.pem*",
    // Desktop settings, and Chromium's way to ask whether IPv6 is routed, which sends nothing.
    "always * */dconf/user,mkdir:~/.cache/dconf,mkdir:/run/user/*/dconf,connect:?2001:4860:4860::8888?:443",
    "always javac socket:*",
    // mise tidies its cache now and then, under the name of whichever tool it stands in for.
    "always * */mise/.auto_prune",
    // A cordon inside asks whether it can keep steps.
    "always cordon mkdir:*/.cordon-probe-*",
    // It has git ignore the local settings that it has saved.
    "always claude mkdir:~/.config,mkdir:*/.config/git,*/.config/git/ignore",
    // gpg reads a keyring without its lock, and ssh logs in without updating the keys of a known host.
    "if-succeeds gpg,gpg2 */.#lk0x*,*/trustdb.gpg",
    "if-succeeds ssh */.ssh/known_hosts.*",
    // Agents ask about the terminal that they run in. Allowing that socket would let commands out.
    "if-succeeds tmux* connect:* show*,display,display-message,list-clients -S,-L,-f",
    "if-succeeds * */.*_history,*/.lesshst,*/.wget-hsts,*/.viminfo,*:/proc/[0-9]*/*",
};

constexpr std::string_view known_proxy_settings[] = {
    "http_proxy=http://127.0.0.1:{port}",
    "HTTP_PROXY=http://127.0.0.1:{port}",
    "https_proxy=http://127.0.0.1:{port}",
    "HTTPS_PROXY=http://127.0.0.1:{port}",
    // Not SOCKS, which the port serves too: httpx would not start without an optional package.
    "all_proxy=http://127.0.0.1:{port}",
    "ALL_PROXY=http://127.0.0.1:{port}",
    "npm_config_proxy=http://127.0.0.1:{port}",
    "npm_config_https_proxy=http://127.0.0.1:{port}",
    "NODE_USE_ENV_PROXY=1",
    "YARN_HTTP_PROXY=http://127.0.0.1:{port}",
    "YARN_HTTPS_PROXY=http://127.0.0.1:{port}",
    ("JAVA_TOOL_OPTIONS+=-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort={port} -Dhttps.proxyHost=127.0.0.1 "
     "-Dhttps.proxyPort={port} -Daether.connector.http.useSystemProperties=true"),
};

std::string single_quoted(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return word + "'";
}

/// Runs the ssh that git would have run. It adds the proxy only if that is OpenSSH and has none for this
/// host.
std::string git_ssh_command(const std::string& program, std::string_view users_own) {
  const std::string ssh = users_ssh_command(users_own);
  return base::concat(
      "ssh_by_proxy() { ssh=", ssh, R"sh(; case $(eval "$ssh" -G '"$@"' 2>/dev/null </dev/null) in )sh",
      R"sh(""|*"proxycommand "*|*"proxyjump "*) ;; *) set -- -o )sh",
      single_quoted(base::concat("ProxyCommand=", single_quoted(program), " tunnel {port} %h %p")),
      R"sh( "$@" ;; esac; eval "$ssh" '"$@"'; }; ssh_by_proxy)sh");
}

}  // namespace

std::span<const ToolRow> tool_rows() {
  return known_tools;
}

std::vector<std::string> places_linked_to_stores() {
  return {"/node_modules/", "/site-packages/", "/.venv/"};
}

std::span<const HomeRow> home_rows() {
  return known_in_home;
}

std::string_view what_writing_opens(std::string_view path) {
  for (const auto& [end, meaning] : known_approvals) {
    if (path.ends_with(end)) return meaning;
  }
  return "";
}

std::vector<std::string> noise_rules(const std::string& home, const std::vector<std::string>& benign) {
  const auto pattern_for = [](std::string path) {
    // These would end the pattern, or mean something in it.
    std::ranges::replace_if(
        path, [](char letter) { return std::string_view(" ,*[\\~").contains(letter); }, '?');
    return path;
  };
  std::vector<std::string> rules;
  rules.reserve(benign.size() + std::size(known_noise));
  // Unlike `*`, this pattern of programs takes in removals.
  for (const std::string& path : benign)
    rules.push_back(base::concat("always ?* *:", pattern_for(path), ",*:", pattern_for(path), "/*"));
  const std::string home_pattern = pattern_for(home);
  for (const std::string_view rule : known_noise)
    base::replace_all(rules.emplace_back(rule), "~", home_pattern);
  return rules;
}

bool names_loopback(std::string_view pattern) {
  return pattern.starts_with("127.") || pattern.starts_with("[::1]") ||
         pattern.substr(0, pattern.find(':')) == "localhost";
}

std::string users_ssh_command(std::string_view in_variable) {
  return in_variable.empty() ? R"sh($(git config core.sshCommand || echo '"${GIT_SSH:-ssh}"'))sh"
                             : single_quoted(in_variable);
}

std::vector<std::string> proxy_settings(const std::vector<std::string>& allowed_hosts,
                                        const std::string& program,
                                        const std::vector<std::string>& environment) {
  std::vector<std::string> settings(std::begin(known_proxy_settings), std::end(known_proxy_settings));
  // Only the proxy leads to the host's loopback. It tries the sandbox's own first.
  const bool proxies_loopback = std::ranges::any_of(allowed_hosts, names_loopback);
  for (const char* name : {"no_proxy=", "NO_PROXY=", "npm_config_noproxy="})
    settings.push_back(base::concat(name, proxies_loopback ? "" : "localhost,127.0.0.1,::1"));
  if (proxies_loopback) settings.emplace_back("JAVA_TOOL_OPTIONS+=-Dhttp.nonProxyHosts=");
  settings.push_back("GIT_SSH_COMMAND=" + git_ssh_command(program, value_in(environment, "GIT_SSH_COMMAND")));
  return settings;
}

}  // namespace cordon::policy

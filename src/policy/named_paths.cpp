#include "policy/named_paths.hpp"

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::policy {
namespace {

using Paths = std::vector<std::string>;

constexpr std::string_view credentials_in_home =
    ".ssh .gnupg .aws .azure .kube .docker/config.json .netrc .git-credentials .npmrc .pypirc .pgpass "
    ".my.cnf .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml "
    ".gradle/gradle.properties .terraform.d/credentials.tfrc.json .vault-token .password-store "
    ".local/share/keyrings .oci .mozilla .cache/huggingface/token";
constexpr std::string_view credentials_in_config =
    "gcloud gh/hosts.yml glab-cli hub git/credentials op rclone doctl sops containers/auth.json "
    "google-chrome chromium";

std::unexpected<Error> unknown_list(const std::string& entry, std::string_view known) {
  return fail(codes::usage,
              base::concat("unknown list ", base::quote(entry), "; expected ", known, " or a path"));
}

}  // namespace

Result<Paths> expand_hidden(const std::string& entry) {
  if (!entry.starts_with('@')) return Paths{entry};
  if (entry != "@credentials") return unknown_list(entry, "@credentials");
  Paths paths;
  const auto add = [&](const std::optional<std::string>& base, std::string_view names) {
    if (!base) return;
    for (const std::string_view name : base::split(names, ' ')) paths.push_back(base::child_of(*base, name));
  };
  add(base::home_directory(), credentials_in_home);
  add(base::xdg_directory("XDG_CONFIG_HOME", ".config"), credentials_in_config);
  return paths;
}

Result<Paths> expand_devices(const std::string& entry) {
  if (!entry.starts_with('@')) return Paths{entry};
  if (entry != "@gpu") return unknown_list(entry, "@gpu");
  Paths paths;
  for (const std::string& name : base::list_directory("/dev")) {
    if (name.starts_with("nvidia") || name == "dri" || name == "kfd" || name == "dxg" || name == "accel") {
      paths.push_back("/dev/" + name);
    }
  }
  return paths;
}

Paths open_sockets(const Policy& policy) {
  Paths paths{"/run/systemd/userdb", "/var/lib/sss/pipes/nss", "/run/nslcd/socket",
              "/run/samba/winbindd/pipe"};
  base::append(paths, policy.guards.allow_sockets);
  paths.push_back(policy.workspace);
  if (!policy.temp_directory.empty()) paths.push_back(policy.temp_directory);
  // These would carry a name out through a closed network.
  if (policy.guards.network == Network::on) {
    paths.insert(paths.end(),
                 {"/run/nscd/socket", "/run/systemd/resolve/io.systemd.Resolve", "/run/avahi-daemon/socket"});
  }
  return paths;
}

}  // namespace cordon::policy

#include "policy/named_paths.hpp"

#include <tuple>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/credential_stores.hpp"
#include "policy/patterns.hpp"
#include "policy/private_home.hpp"

namespace cordon::policy {
namespace {

using Paths = std::vector<std::string>;

std::unexpected<Error> unknown_list(const std::string& entry, std::string_view known) {
  return fail(codes::usage,
              base::concat("unknown list ", base::quote(entry), "; expected ", known, " or a path"));
}

}  // namespace

Result<Paths> check_hidden(const std::string& entry) {
  if (!entry.starts_with('@') || entry == credentials_list || entry == home_list) return Paths{entry};
  return unknown_list(entry, "@credentials, @dotenv, @home");
}

Result<Paths> expand_hidden(const std::string& entry, const Paths& revealed) {
  Paths paths = CORDON_TRY(check_hidden(entry));
  return entry.starts_with('@') ? credential_paths(revealed) : paths;
}

Result<Paths> check_login(const std::string& entry) {
  Paths known;
  for (const CredentialStore& store : credential_stores()) {
    if (!store.agent.empty()) base::add_once(known, base::concat("@", store.agent));
  }
  if (!entry.starts_with('@') || base::contains(known, entry)) return Paths{entry};
  return unknown_list(entry, base::join(known, ", "));
}

Paths guarded_paths(const Policy& policy) {
  Paths paths = policy.guards.protect;
  Paths hidden = policy.guards.hide;
  // The call itself will fail for a bad entry.
  for (Paths* entries : {&paths, &hidden}) std::ignore = replace_patterns(*entries, policy.workspace);
  for (std::string& path : paths) {
    if (!base::is_absolute(path)) path = base::child_of(policy.workspace, path);
  }
  for (const std::string& entry : hidden) base::append(paths, expand_hidden(entry, {}).value_or(Paths()));
  for (std::string& path : paths) path = base::resolved_or_same(path);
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

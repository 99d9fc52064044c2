#include "policy/config/sections.hpp"

#include <algorithm>

#include "base/path.hpp"
#include "base/text.hpp"
#include "policy/config/settings.hpp"
#include "policy/credentials.hpp"

namespace cordon::config {
namespace {

void read_source(const TomlTable& table, Credential& credential) {
  if (table.has("command") || table.has("file")) {
    credential.hide = policy::files_of(credential);
    credential.prefers_variables = false;
    credential.command = table.strings("command");
    credential.file = table.path("file").value_or("");
    credential.key.clear();
  }
  if (table.has("command") && credential.command.empty()) {
    table.reject("command", "must name a program");
  } else if (table.has("command") && base::has_separator(credential.command[0])) {
    credential.command[0] = table.accept("command", absolute_path(credential.command[0])).value_or("");
  }
  credential.key = table.string("key").value_or(credential.key);
  if (table.has("key") && credential.file.empty()) table.reject("key", "needs `file`");
  for (const std::string& path : table.strings("hide"))
    credential.hide.push_back(table.accept("hide", absolute_path(path)).value_or(""));
}

void read_credential(const TomlTable& table, Credential& credential) {
  if (table.has("variable")) {
    credential.variables = table.has_list("variable") ? table.strings("variable")
                                                      : std::vector{table.string("variable").value_or("")};
  }
  read_source(table, credential);
  if (table.has("hosts")) credential.hosts = table.strings("hosts");
  if (table.has("tools")) credential.tools = table.strings("tools");
  credential.headers = table.strings("headers");
  credential.allow = table.strings("allow");
  if (table.has("allow") && credential.allow.empty())
    table.reject("allow", "must hold a rule; leave it out to allow every request");
  credential.stand_in = table.string("stand_in").value_or("");
}

}  // namespace

std::string with_credential_list_apart(std::string_view text) {
  constexpr std::string_view key = "credentials";
  std::string changed(text);
  for (const std::string_view line : base::split(text, '\n')) {
    const std::string_view rest = line.substr(std::min(line.find_first_not_of(" \t"), line.size()));
    if (rest.starts_with(key) && rest.find_first_not_of(" \t", key.size()) == rest.find('='))
      return changed.erase(rest.data() - text.data() + key.size() - 1, 1);
  }
  return changed;
}

void read_credentials(const TomlTable& root, Config& config) {
  if (!root.has_table("credentials")) return;
  const std::vector<Credential> shipped = policy::shipped_credentials();
  const TomlTable tables = root.table("credentials");
  if (const Result<> stored =
          setting_with_key("credentials").store(config.defaults, root.strings("credential"));
      !stored)
    root.reject("credential", stored.error().message);
  for (const std::string& name : tables.keys()) {
    const auto known = std::ranges::find(shipped, name, &Credential::name);
    Credential& credential =
        config.credentials.emplace_back(known == shipped.end() ? Credential{.name = name} : *known);
    credential.defined_in = config.path;
    const TomlTable table = tables.table(name);
    read_credential(table, credential);
    if (table.boolean("always") == true) config.defaults.credentials.push_back(name);
    if (const Result<> checked = policy::check_credential(credential); !checked)
      tables.reject(name, checked.error().message);
  }
}

}  // namespace cordon::config

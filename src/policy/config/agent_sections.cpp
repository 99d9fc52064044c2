#include "policy/config/sections.hpp"

#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/config/agent_profiles.hpp"
#include "policy/host_lists.hpp"

namespace cordon::config {
namespace {

using Texts = std::vector<std::string>;

constexpr std::pair<std::string_view, Texts AgentProfile::*> profile_lists[] = {
    {"state", &AgentProfile::state},
    {"settings", &AgentProfile::settings},
    {"reported", &AgentProfile::reported},
    {"harmless", &AgentProfile::harmless},
    {"records", &AgentProfile::records},
    {"benign", &AgentProfile::benign},
    {"copied", &AgentProfile::copied},
    {"linked", &AgentProfile::linked},
    {"hosts", &AgentProfile::hosts},
    {"secrets", &AgentProfile::secrets},
    {"arguments", &AgentProfile::arguments},
    {"environment", &AgentProfile::environment},
    {"briefing", &AgentProfile::briefing},
    {"own_briefing", &AgentProfile::own_briefing},
    {"filtered", &AgentProfile::filtered},
    {"conflicts", &AgentProfile::conflicts},
    {"command_wrapper", &AgentProfile::command_wrapper}};

bool is_plain_name(std::string_view name) {
  return base::has_only(name, "._-") && name[0] != '.' && name[0] != '-';
}

AgentProfile read_profile(const std::string& name, const TomlTable& table) {
  AgentProfile profile{.name = name, .program = table.string("program").value_or("")};
  for (const auto& [key, list] : profile_lists) profile.*list = table.strings(key);
  std::ignore = table.accept("hosts", policy::expand_host_patterns(profile.hosts));
  if (!std::ranges::all_of(profile.state,
                           [](const std::string& path) { return path.find_first_of("/~$") == 0; }))
    table.reject("state", "each path must start with /, ~ or ${");
  if (!std::ranges::all_of(profile.environment,
                           [](const std::string& each) { return each.find('=', 1) != each.npos; }))
    table.reject("environment", "each entry must be NAME=VALUE");
  if (profile.command_wrapper.size() % 2 != 0)
    table.reject("command_wrapper", "expected pairs: the text before a command, and the text after it");
  const TomlTable files = table.table("files");
  for (const std::string& file : files.keys()) {
    profile.files[file] = files.string(file).value_or("");
    if (!is_plain_name(file)) files.reject(file, "a file's name has only letters, digits, '.', '_' and '-'");
  }
  return profile;
}

void add_to(AgentProfile& profile, const AgentProfile& more) {
  if (!more.program.empty()) profile.program = more.program;
  for (const auto& [key, list] : profile_lists) base::append(profile.*list, more.*list);
  for (const auto& [file, text] : more.files) profile.files[file] = text;
}

}  // namespace

std::vector<AgentProfile> read_agents(const TomlTable& root) {
  std::vector<AgentProfile> profiles;
  const TomlTable tables = root.table("agents");
  for (const std::string& name : tables.keys()) {
    profiles.push_back(read_profile(name, tables.table(name)));
    if (!is_plain_name(name))
      tables.reject(name, "an agent's name has only letters, digits, '.', '_' and '-'");
  }
  return profiles;
}

Result<std::vector<AgentProfile>> agent_profiles(const Config& config) {
  const TomlTable shipped = CORDON_TRY(TomlTable::parse(shipped_agent_profiles(), "cordon's own profiles"));
  std::vector<AgentProfile> profiles = read_agents(shipped);
  CORDON_TRY(shipped.finish());
  for (const AgentProfile& own : config.agents) {
    const auto known = std::ranges::find(profiles, own.name, &AgentProfile::name);
    known == profiles.end() ? profiles.push_back(own) : add_to(*known, own);
  }
  for (AgentProfile& profile : profiles) {
    if (profile.program.empty()) profile.program = profile.name;
  }
  return profiles;
}

Result<AgentProfile> agent_profile(const Config& config, std::string_view name) {
  Texts names;
  for (AgentProfile& profile : CORDON_TRY(agent_profiles(config))) {
    if (profile.name == name) return std::move(profile);
    names.push_back(profile.name);
  }
  return fail(codes::usage, base::concat("unknown agent ", base::quote(name), "; expected one of: ",
                                         base::join(names, ", "), ", or add [agents.NAME] to the config"));
}

}  // namespace cordon::config

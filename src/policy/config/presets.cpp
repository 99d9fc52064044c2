#include "policy/config/presets.hpp"

#include "base/text.hpp"
#include "policy/config/policy_overlay.hpp"

namespace cordon {

std::vector<Preset> config::shipped_presets() {
  return {
      {"workspace-write", {.mode = Mode::workspace_write, .approval = ApprovalPolicy::ask}},
      {"danger-full-access", {.mode = Mode::danger_full_access, .approval = ApprovalPolicy::never}},
      {"strict",
       {.mode = Mode::workspace_write,
        .approval = ApprovalPolicy::ask,
        .temp = TempArea::private_directory,
        .hide = {"@credentials"},
        .network = Network::off,
        .scrub_environment = true}},
  };
}

void config::read_presets(const Table& tables, std::vector<Preset>& presets) {
  for (const std::string& name : tables.keys()) {
    const Table table = tables.table(name);
    Preset preset{name, read_policy_overlay(table)};
    if (name == "custom" || std::ranges::find(presets, name, &Preset::name) != presets.end()) {
      tables.reject(name, "this name is cordon's own; choose another");
    } else if (!table.has("mode") || !table.has("approval")) {
      tables.reject(name, "a preset needs both `mode` and `approval`");
    } else {
      presets.push_back(std::move(preset));
    }
  }
}

Result<Preset> Config::preset(std::string_view name) const {
  std::vector<std::string> names;
  for (const Preset& candidate : presets) {
    if (candidate.name == name) return candidate;
    names.push_back(base::inert(candidate.name));
  }
  return fail(codes::usage, base::concat("unknown preset ", base::quote(name),
                                         "; expected one of: ", base::join(names, ", ")));
}

}  // namespace cordon

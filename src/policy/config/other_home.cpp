#include "policy/config/other_home.hpp"

#include <map>

#include "base/environment.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/config/settings.hpp"
#include "policy/tool_caches.hpp"

namespace cordon::config {

bool starts_at_home(std::string_view text) {
  const std::string_view path = policy::split_cache_entry(text).second;
  return path == "~" || path.starts_with("~/");
}

Result<std::string> with_home(const std::string& text, const std::string& home) {
  if (!starts_at_home(text)) return text;
  if (home.empty())
    return fail(codes::usage, base::concat("cannot expand ", base::quote(text), ": HOME is not set there"));
  return std::string(text).replace(text.find('~'), 1, home);
}

Result<Config> with_home(Config config, const std::string& home) {
  std::map<std::string, std::string> written_as;
  for (const std::string& text : std::exchange(config.written_with_home, {}))
    written_as[CORDON_TRY(with_home(text, base::home_directory().value_or("")))] = text;
  const auto move = [&](std::string& path) -> Result<> {
    if (written_as.contains(path)) path = CORDON_TRY(with_home(written_as[path], home));
    return {};
  };

  std::vector<PolicyOverlay*> overlays{&config.defaults};
  for (Preset& preset : config.presets) overlays.push_back(&preset.settings);
  for (PolicyOverlay* overlay : overlays) {
    for (const Setting& setting : settings()) {
      if (setting.list_in == nullptr) continue;
      for (std::string& path : setting.list_in(*overlay)) CORDON_TRY(move(path));
    }
  }
  for (RejectRule& rule : config.escalation.reject) {
    if (rule.path) CORDON_TRY(move(*rule.path));
  }
  return config;
}

}  // namespace cordon::config

#include "policy/config/other_home.hpp"

#include <algorithm>

#include "base/environment.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/config/settings.hpp"
#include "policy/tool_caches.hpp"

namespace cordon::config {
namespace {

std::span<std::string> entries_beside(const Config::HomePath& path, Config& config) {
  if (path.key == "reject") {
    for (std::size_t at = 0; RejectRule & rule : config.escalation.reject) {
      if (std::to_string(at++) == path.owner && rule.path) return {&*rule.path, 1};
    }
    return {};
  }
  const auto preset = std::ranges::find(config.presets, path.owner, &Preset::name);
  if (!path.owner.empty() && preset == config.presets.end()) return {};
  for (const Setting& setting : settings()) {
    if (setting.key == path.key && setting.list_in != nullptr)
      return setting.list_in(path.owner.empty() ? config.defaults : preset->settings);
  }
  return {};
}

}  // namespace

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
  for (const Config::HomePath& path : std::exchange(config.written_with_home, {})) {
    const std::string here = CORDON_TRY(with_home(path.as_written, base::home_directory().value_or("")));
    const std::span<std::string> entries = entries_beside(path, config);
    // Only one: the list may name the same place by its absolute path too.
    if (const auto entry = std::ranges::find(entries, here); entry != entries.end())
      *entry = CORDON_TRY(with_home(path.as_written, home));
  }
  return config;
}

}  // namespace cordon::config

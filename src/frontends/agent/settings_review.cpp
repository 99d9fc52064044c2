#include "frontends/agent/settings_review.hpp"

#include <algorithm>

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "frontends/agent/json_files.hpp"
#include "policy/config/toml_table.hpp"

namespace cordon::agent {
namespace {

using config::Members;

void add_json_members(const report::Json& object, std::vector<std::string>& keys, Members& members) {
  for (const auto& [key, value] : object.items()) {
    keys.push_back(key);
    if (value.is_object() && !value.empty()) {
      add_json_members(value, keys, members);
    } else {
      members[keys] = report::dump(value);
    }
    keys.pop_back();
  }
}

/// Copilot heads a file with such lines. With other bytes in one, readers could differ on where it ends.
std::string_view without_leading_comments(std::string_view text) {
  while (text.starts_with("//")) {
    const std::size_t end = text.find('\n');
    const auto is_plain = [](char byte) { return byte >= ' ' && byte <= '~'; };
    if (end == std::string_view::npos || !std::ranges::all_of(text.substr(0, end), is_plain)) break;
    text.remove_prefix(end + 1);
  }
  return text;
}

std::optional<Members> members_in(std::string_view path, std::string_view text) {
  if (path.ends_with(".toml")) return config::members_of_toml(text);
  if (!path.ends_with(".json")) return std::nullopt;
  const std::optional<report::Json> file =
      parse_json_file(text.empty() ? "{}" : without_leading_comments(text), Comments::refused);
  if (!file || !file->is_object()) return std::nullopt;
  std::vector<std::string> keys;
  Members members;
  add_json_members(*file, keys, members);
  return members;
}

std::string member_line(std::string_view sign, std::vector<std::string> keys, const std::string& value) {
  for (std::string& key : keys) {
    if (key.empty() || key.find_first_of(". =") != std::string::npos) key = base::quote(key);
  }
  return base::inert(base::concat(sign, " ", base::join(keys, "."), " = ", value)) + "\n";
}

/// From the first line that differs to the last.
std::string changed_lines(std::string_view before, std::string_view after) {
  std::vector<std::string_view> old_lines = base::split(before, '\n');
  std::vector<std::string_view> new_lines = base::split(after, '\n');
  const auto [old_start, new_start] = std::ranges::mismatch(old_lines, new_lines);
  old_lines.erase(old_lines.begin(), old_start);
  new_lines.erase(new_lines.begin(), new_start);
  for (; !old_lines.empty() && !new_lines.empty() && old_lines.back() == new_lines.back();
       new_lines.pop_back())
    old_lines.pop_back();
  std::string text;
  for (const std::string_view line : old_lines) text += base::concat("- ", base::inert(line), "\n");
  for (const std::string_view line : new_lines) text += base::concat("+ ", base::inert(line), "\n");
  return text.empty() ? "(only empty lines change)\n" : text;
}

}  // namespace

Result<SettingsReview> SettingsReview::of(const AgentProfile& profile, const config::Places& places) {
  SettingsReview review;
  review.settings_ = CORDON_TRY(places.find(profile.settings));
  review.benign_ = CORDON_TRY(places.find(profile.benign));
  review.harmless_ = CORDON_TRY(places.patterns(profile.harmless));
  std::erase_if(review.harmless_, [](const config::Part& part) { return part.key.empty(); });
  // To trust a project is to obey its settings.
  const auto is_of_project = [&](const std::string& path) {
    return base::is_within(path, places.projects[0]) && base::exists(path);
  };
  if (std::ranges::none_of(review.settings_, is_of_project)) review.projects_ = places.project_names;
  return review;
}

bool SettingsReview::is_harmless(std::string_view path, const std::vector<std::string>& keys,
                                 const std::string& old_value, const std::string& new_value) const {
  const bool is_empty_table = old_value + new_value == "{}";
  // What a person has decided about a project stands.
  const auto fits = [&](std::string_view wanted, const std::string& key) {
    return wanted == "{project}" ? old_value.empty() && base::contains(projects_, key) : wanted == key;
  };
  return std::ranges::any_of(harmless_, [&](const config::Part& part) {
    const std::vector<std::string_view> wanted = base::split(part.key, '.');
    const auto [rest_wanted, rest] = std::ranges::mismatch(wanted, keys, fits);
    return part.path == path && (rest_wanted == wanted.end() || (is_empty_table && rest == keys.end()));
  });
}

std::optional<std::string> SettingsReview::operator()(const ProposedChange& change) const {
  if (!base::is_within_any(change.path, settings_) || base::is_within_any(change.path, benign_))
    return std::nullopt;
  if (change.before == change.after)
    return change.after.empty() ? std::nullopt : std::optional<std::string>("");

  std::optional<Members> before = members_in(change.path, change.before);
  std::optional<Members> after = members_in(change.path, change.after);
  std::string shown;
  if (before && after) {
    Members all = *before;
    all.insert(after->begin(), after->end());
    bool all_are_harmless = true;
    for (const auto& [keys, unused] : all) {
      const std::string old_value = (*before)[keys];
      const std::string new_value = (*after)[keys];
      if (old_value == new_value) continue;
      all_are_harmless = all_are_harmless && is_harmless(change.path, keys, old_value, new_value);
      if (!old_value.empty()) shown += member_line("-", keys, old_value);
      if (!new_value.empty()) shown += member_line("+", keys, new_value);
    }
    // Only a file that has harmless members is known to mean no more than its values.
    if (all_are_harmless && std::ranges::count(harmless_, change.path, &config::Part::path) > 0) return "";
  }
  return shown.empty() ? changed_lines(change.before, change.after) : shown;
}

}  // namespace cordon::agent

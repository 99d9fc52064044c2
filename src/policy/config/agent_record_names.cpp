#include "policy/config/agent_record_names.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::config {
namespace {

bool is_letter_or_digit(char byte) {
  return (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

/// As JavaScript holds a path.
std::u16string utf16_units(std::string_view text) {
  std::u16string units;
  while (!text.empty()) {
    const std::size_t length = base::utf8_sequence_length(text);
    const char32_t point = length == 0 ? U'\ufffd' : base::code_point(text.substr(0, length));
    if (point > 0xffff) units += static_cast<char16_t>(0xd800 + ((point - 0x10000) >> 10));
    units += static_cast<char16_t>(point > 0xffff ? 0xdc00 + (point & 0x3ff) : point);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return units;
}

std::string with_dashes(std::string_view path) {
  std::string name;
  for (const char16_t unit : utf16_units(path))
    name += unit < 0x80 && is_letter_or_digit(static_cast<char>(unit)) ? static_cast<char>(unit) : '-';
  return name;
}

/// Claude Code cuts a long name, and adds a hash of the path in base 36.
std::string claudes_name_for(std::string_view path) {
  constexpr std::size_t longest_name = 200;
  std::string name = with_dashes(path);
  if (name.size() <= longest_name) return name;
  std::uint32_t hash = 0;
  for (const char16_t unit : utf16_units(path)) hash = (hash * 31) + unit;
  const std::int64_t magnitude = std::abs(std::int64_t{static_cast<std::int32_t>(hash)});
  return base::concat(name.substr(0, longest_name), "-", base::in_digits(magnitude, 36));
}

std::string pis_name_for(std::string path) {
  std::ranges::replace_if(path, [](char byte) { return byte == '/' || byte == '\\' || byte == ':'; }, '-');
  return base::concat("-", path, "--");
}

/// The worktrees that an agent makes in a project are a part of it.
bool is_named_after(std::string_view name, const std::string& project, const std::string& agent) {
  const std::string worktrees = base::child_of(project, base::concat(".", agent, "/worktrees"));
  if (name == with_dashes(project) || name == claudes_name_for(project) || name == pis_name_for(project) ||
      name == dshs_name_for(project) || name.starts_with(with_dashes(worktrees) + "-"))
    return true;
  // Where the name is cut before that.
  return std::ranges::any_of(base::list_directory(worktrees), [&](const std::string& each) {
    return name == claudes_name_for(base::child_of(worktrees, each));
  });
}

}  // namespace

std::string dshs_name_for(std::string_view path) {
  constexpr std::size_t longest_name = 251;
  std::string name;
  bool follows_separator = false;
  for (const char16_t unit : utf16_units(path)) {
    const char letter = unit < 0x80 ? static_cast<char>(unit) : '~';
    const bool is_separator = letter == '/' || letter == '\\' || letter == ':';
    if (is_letter_or_digit(letter) || letter == '.' || letter == '_' || letter == '-') {
      name += letter;
    } else if (!is_separator) {
      name += '~';
      for (int shift = 12; shift >= 0; shift -= 4) name += "0123456789ABCDEF"[(unit >> shift) & 0xf];
    } else if (!follows_separator) {
      name += '-';
    }
    follows_separator = is_separator;
  }
  name.erase(0, name.find_first_not_of('-'));
  return base::concat("--", name.empty() ? "root" : name.substr(0, longest_name), "--");
}

bool is_named_after_project(std::string_view name, const AgentProfile& profile, const Places& places) {
  return std::ranges::any_of(places.project_names, [&](const std::string& project) {
    return is_named_after(name, project, profile.name);
  });
}

bool may_name_a_subdirectory(std::string_view name, const Places& places) {
  const std::string& workspace = places.projects[0];
  const std::string pis = pis_name_for(workspace);
  return name.starts_with(with_dashes(workspace) + "-") || name.starts_with(pis.substr(0, pis.size() - 1));
}

}  // namespace cordon::config

#include "frontends/capi/settings.hpp"

#include "base/text.hpp"
#include "frontends/capi/boundary.hpp"
#include "policy/config/settings.hpp"

namespace cordon::capi {
namespace {

Result<int> parse_count(std::string_view text) {
  if (const int number = base::parse_number<int>(text).value_or(-1); number >= 0) return number;
  return fail(codes::usage, "expected a whole number from 0 to 2147483647, not " + base::quote(text));
}

}  // namespace

Settings::Settings(const char* const* list) {
  for (const std::string& text : strings_of(list)) {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos || equals + 1 == text.size()) {
      reject(text.substr(0, equals), "it has no value; write name=value");
    } else {
      entries_.push_back({text.substr(0, equals), text.substr(equals + 1)});
    }
  }
}

std::vector<std::string> Settings::all(std::string_view name) {
  known_.emplace_back(name);
  std::vector<std::string> values;
  for (Entry& entry : entries_) {
    if (entry.name != name) continue;
    entry.read = true;
    values.push_back(entry.value);
  }
  return values;
}

std::optional<std::string> Settings::one(std::string_view name) {
  std::vector<std::string> values = all(name);
  if (values.size() > 1) reject(name, "it is given more than once");
  return values.size() == 1 ? std::optional(std::move(values[0])) : std::nullopt;
}

std::optional<bool> Settings::boolean(std::string_view name) {
  return parsed(name, config::parse_toggle);
}

std::optional<int> Settings::number(std::string_view name) {
  return parsed(name, parse_count);
}

void Settings::reject(std::string_view name, std::string_view why) {
  if (!fault_) fault_ = base::concat("the setting ", base::quote(name), ": ", why);
}

std::optional<std::string> Settings::first_unread() const {
  const auto unread = std::ranges::find(entries_, false, &Entry::read);
  return unread != entries_.end() ? std::optional(unread->name) : std::nullopt;
}

Result<> Settings::finish() const {
  if (fault_) return fail(codes::usage, *fault_);
  const std::optional<std::string> unknown = first_unread();
  if (!unknown) return {};
  return fail(codes::usage, base::concat("unknown setting ", base::quote(*unknown),
                                         "; expected one of: ", base::join(known_, ", ")));
}

}  // namespace cordon::capi

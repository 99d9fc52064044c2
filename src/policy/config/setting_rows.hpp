#pragma once

#include <algorithm>
#include <set>
#include <type_traits>

#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/config/settings.hpp"

// How a row of the settings table gets its parsing, merging and comparing from the types of its members.

namespace cordon::config {

enum class Wider {
  /// A greater value, or an entry that was not there.
  more,
  /// A lesser value, or an entry that is gone.
  less,
  /// Any other text but none.
  another,
};

template <class Value>
bool exceeds(const Value& value, const Value& limit) {
  return value > limit;
}

inline bool exceeds(const Texts& list, const Texts& limit) {
  const std::set<std::string_view> known(limit.begin(), limit.end());
  return !std::ranges::all_of(list, [&](const std::string& entry) { return known.contains(entry); });
}

template <class AnyPolicy, class Value>
auto& member_of(AnyPolicy& policy, Value Policy::* member) {
  return policy.*member;
}

template <class AnyPolicy, class Value>
auto& member_of(AnyPolicy& policy, Value Guards::* member) {
  return policy.guards.*member;
}

template <class Value>
Result<Value> parse_word(std::string_view text) {
  if constexpr (std::is_same_v<Value, bool>) {
    return parse_toggle(text);
  } else if constexpr (std::is_same_v<Value, Mode>) {
    return parse_mode(text);
  } else if constexpr (std::is_same_v<Value, TempArea>) {
    return parse_temp_area(text);
  } else {
    if (text == "on" || text == "off") return text == "on" ? Network::on : Network::off;
    return fail(codes::usage, base::concat("unknown network setting ", base::quote(text),
                                           "; expected on, off, or a list of hosts"));
  }
}

template <auto given, auto parse>
Result<> store_in(PolicyOverlay& overlay, const Texts& texts) {
  using Given = std::remove_cvref_t<decltype(overlay.*given)>;
  constexpr bool is_plain = std::is_null_pointer_v<decltype(parse)>;
  if constexpr (std::is_same_v<Given, Texts> && is_plain) {
    base::append(overlay.*given, texts);
  } else if constexpr (std::is_same_v<Given, Texts>) {
    base::append(overlay.*given, CORDON_TRY(parse(texts)));
  } else if constexpr (is_plain) {
    overlay.*given = CORDON_TRY(parse_word<typename Given::value_type>(texts.at(0)));
  } else {
    overlay.*given = CORDON_TRY(parse(texts.at(0)));
  }
  return {};
}

/// Lists add; values replace.
template <auto given, auto member>
void merge_into(Policy& policy, const PolicyOverlay& overlay) {
  auto& value = member_of(policy, member);
  using Value = std::remove_cvref_t<decltype(value)>;
  if constexpr (std::is_same_v<Value, Texts>) {
    base::append(value, overlay.*given);
  } else if constexpr (std::is_same_v<Value, Demand>) {
    if (overlay.*given) value = *(overlay.*given) ? Demand::required : Demand::off;
  } else if constexpr (!std::is_same_v<Value, std::string>) {
    value = (overlay.*given).value_or(value);
  }
}

template <auto member>
Setting::Value value_of(const Policy& policy) {
  const auto& value = member_of(policy, member);
  using Value = std::remove_cvref_t<decltype(value)>;
  if constexpr (std::is_same_v<Value, Demand>) {
    return value != Demand::off;
  } else if constexpr (std::is_enum_v<Value>) {
    return to_string(value);
  } else if constexpr (std::is_same_v<Value, SecretRules> || std::is_same_v<Value, HistorySettings> ||
                       std::is_same_v<Value, std::vector<Credential>>) {
    return false;
  } else {
    return value;
  }
}

template <auto member, Wider wider>
bool is_wider(const Policy& before, const Policy& after) {
  const auto& was = member_of(before, member);
  const auto& is = member_of(after, member);
  if constexpr (wider == Wider::another) {
    return is != was && !is.empty();
  } else {
    return wider == Wider::more ? exceeds(is, was) : exceeds(was, is);
  }
}

/// `given` is the member of PolicyOverlay, or null for what only a library sets. `wider` is a Wider, or a
/// function of the two policies. `parse` reads a number, or checks the entries of a list.
template <auto given, auto member, auto wider, auto parse = nullptr>
consteval Setting row(std::string_view widening, Setting setting = {}) {
  setting.widening = widening;
  setting.value_in = value_of<member>;
  if constexpr (std::is_same_v<decltype(wider), Wider>) {
    setting.widens = is_wider<member, wider>;
  } else {
    setting.widens = wider;
  }
  if constexpr (!std::is_null_pointer_v<decltype(given)>) {
    using Given = std::remove_cvref_t<decltype(PolicyOverlay().*given)>;
    // A row's own must be plain functions: under UBSan, g++ 12 cannot compare a template's address with null
    // here.
    if (setting.store == nullptr) setting.store = store_in<given, parse>;
    if (setting.merge == nullptr) setting.merge = merge_into<given, member>;
    if constexpr (std::is_same_v<Given, Texts>) {
      setting.list_in = [](PolicyOverlay& overlay) -> Texts& { return overlay.*given; };
    } else if constexpr (std::is_same_v<Given, std::optional<bool>>) {
      setting.kind = Setting::Kind::toggle;
      setting.toggle = given;
    } else {
      setting.kind = Setting::Kind::word;
    }
  }
  return setting;
}

}  // namespace cordon::config

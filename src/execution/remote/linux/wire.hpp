#pragma once

#include <endian.h>

#include <chrono>
#include <cstring>
#include <map>
#include <variant>

#include "execution/environment/environment.hpp"
#include "execution/remote/linux/members.hpp"

// Values as bytes. A number is eight bytes, little-endian. A text or a list is its length and then its
// contents, a choice is its index and then its value, and a struct is its members. Both ends are one build,
// so nothing is named. What is decoded takes at most a few times the memory of its bytes.

namespace cordon::remote {

using Number = std::uint64_t;

// The last value of each enumeration. A value past it does not decode.
// clang-format off
constexpr auto last_of(Mode /*kind*/) { return Mode::danger_full_access; }
constexpr auto last_of(Enforcement /*kind*/) { return Enforcement::partial; }
constexpr auto last_of(TempArea /*kind*/) { return TempArea::private_directory; }
constexpr auto last_of(Network /*kind*/) { return Network::hosts; }
constexpr auto last_of(Demand /*kind*/) { return Demand::required; }
constexpr auto last_of(Evidence /*kind*/) { return Evidence::standard_error; }
constexpr auto last_of(GuardStrength /*kind*/) { return GuardStrength::enforced; }
constexpr auto last_of(ExceededLimit::Kind /*kind*/) { return ExceededLimit::Kind::processes; }
constexpr auto last_of(ChangedPath::Kind /*kind*/) { return ChangedPath::Kind::moved; }
constexpr auto last_of(base::FileKind /*kind*/) { return base::FileKind::other; }
// clang-format on

template <class Value, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Parts>
inline constexpr bool is_a<Template<Parts...>, Template> = true;

template <class Value>
void put(std::string& bytes, const Value& value) {
  if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
    const Number number = htole64(static_cast<Number>(value));
    bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
  } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
    put(bytes, value.size());
    bytes += value;
  } else if constexpr (is_a<Value, std::chrono::duration>) {
    put(bytes, value.count());
  } else if constexpr (is_a<Value, std::chrono::time_point>) {
    put(bytes, value.time_since_epoch());
  } else if constexpr (is_a<Value, std::vector> || is_a<Value, std::map>) {
    put(bytes, value.size());
    for (const auto& entry : value) put(bytes, entry);
  } else if constexpr (is_a<Value, std::optional>) {
    put(bytes, value.has_value());
    if (value) put(bytes, *value);
  } else if constexpr (is_a<Value, std::expected>) {
    put(bytes, value.has_value());
    if (!value) return put(bytes, value.error());
    if constexpr (!std::is_void_v<typename Value::value_type>) put(bytes, *value);
  } else if constexpr (is_a<Value, std::variant>) {
    put(bytes, value.index());
    std::visit([&](const auto& chosen) { put(bytes, chosen); }, value);
  } else if constexpr (is_a<Value, std::tuple> || is_a<Value, std::pair>) {
    std::apply([&](const auto&... parts) { (put(bytes, parts), ...); }, value);
  } else {
    put(bytes, members_of(value));
  }
}

/// `value` starts as it is by default. False if the bytes do not spell one.
template <class Value>
[[nodiscard]] bool take(std::string_view& bytes, Value& value) {
  [[maybe_unused]] Number number = 0;
  if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
    if (bytes.size() < sizeof number) return false;
    std::memcpy(&number, bytes.data(), sizeof number);
    bytes.remove_prefix(sizeof number);
    number = le64toh(number);
    if constexpr (std::is_enum_v<Value>) {
      if (number > static_cast<Number>(last_of(Value{}))) return false;
    }
    value = static_cast<Value>(number);
    return static_cast<Number>(value) == number;
  } else if constexpr (std::is_same_v<Value, std::string>) {
    if (!take(bytes, number) || number > bytes.size()) return false;
    value = bytes.substr(0, number);
    bytes.remove_prefix(number);
    return true;
  } else if constexpr (is_a<Value, std::chrono::duration> || is_a<Value, std::chrono::time_point>) {
    if (!take(bytes, number) || number > INT64_MAX) return false;
    value = Value(std::chrono::duration<typename Value::rep, typename Value::period>(number));
    return true;
  } else if constexpr (is_a<Value, std::vector>) {
    if (!take(bytes, number)) return false;
    while (number > 0 && take(bytes, value.emplace_back())) --number;
    return number == 0;
  } else if constexpr (is_a<Value, std::map>) {
    if (!take(bytes, number)) return false;
    for (std::string key; number > 0 && take(bytes, key) && take(bytes, value[key]);) --number;
    return number == 0;
  } else if constexpr (is_a<Value, std::optional>) {
    bool is_set = false;
    return take(bytes, is_set) && (!is_set || take(bytes, value.emplace(typename Value::value_type())));
  } else if constexpr (is_a<Value, std::expected>) {
    bool succeeded = false;
    if (!take(bytes, succeeded)) return false;
    if (!succeeded) return take(bytes, (value = std::unexpected(Error())).error());
    if constexpr (!std::is_void_v<typename Value::value_type>) return take(bytes, *value);
    return true;
  } else if constexpr (is_a<Value, std::variant>) {
    return take(bytes, number) && [&]<std::size_t... index>(std::index_sequence<index...>) {
      return ((number == index && take(bytes, value.template emplace<index>())) || ...);
    }(std::make_index_sequence<std::variant_size_v<Value>>());
  } else if constexpr (is_a<Value, std::tuple>) {
    return std::apply([&](auto&... parts) { return (take(bytes, parts) && ...); }, value);
  } else {
    auto members = members_of(value);
    return take(bytes, members);
  }
}

template <class... Values>
[[nodiscard]] std::string encode(const Values&... values) {
  std::string bytes;
  (put(bytes, values), ...);
  return bytes;
}

/// Absent unless the bytes spell exactly one value.
template <class Value>
[[nodiscard]] std::optional<Value> decode(std::string_view bytes) {
  Value value{};
  if (!take(bytes, value) || !bytes.empty()) return std::nullopt;
  return std::optional<Value>(std::in_place, std::move(value));
}

}  // namespace cordon::remote

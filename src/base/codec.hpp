#pragma once

#include <chrono>
#include <cstdint>
#include <expected>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

#include "base/members.hpp"

// Values as bytes. A number is seven bits a byte, lowest first. A text or a list is its length and then its
// contents, a choice is its index and then its value, and a struct is its members in order. The undo store
// holds these bytes, so they must never change.
//
// A stored struct pins its order with `fields()`, and a stored enumeration is one byte wide. Any other
// enumeration needs a `last_of(Enumeration)` in its namespace: a value past that does not decode.

namespace cordon::base {
namespace codec {

template <class Value, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Parts>
inline constexpr bool is_a<Template<Parts...>, Template> = true;

template <class Struct>
auto parts_of(Struct& value) {
  if constexpr (requires { value.fields(); }) {
    return value.fields();
  } else {
    return members_of(value);
  }
}

/// One byte can stand for an entry that takes many, so the memory for lists is rationed.
class Decoder {
 public:
  explicit Decoder(std::string_view& bytes) : bytes_(bytes), room_((16U << 20) + 8 * bytes.size()) {}

  template <class Value>
  bool take(Value& value) {
    [[maybe_unused]] std::uint64_t number = 0;
    if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
      if (!take_number(number)) return false;
      if constexpr (std::is_enum_v<Value> && sizeof(Value) > 1) {
        if (number > static_cast<std::uint64_t>(last_of(Value{}))) return false;
      }
      value = static_cast<Value>(number);
      return static_cast<std::uint64_t>(value) == number;
    } else if constexpr (std::is_same_v<Value, std::string>) {
      if (!take_count(number, 0)) return false;
      value = bytes_.substr(0, number);
      bytes_.remove_prefix(number);
      return true;
    } else if constexpr (is_a<Value, std::chrono::duration> || is_a<Value, std::chrono::time_point>) {
      if (!take_number(number) || number > INT64_MAX) return false;
      value = Value(std::chrono::duration<typename Value::rep, typename Value::period>(number));
      return true;
    } else if constexpr (is_a<Value, std::vector>) {
      if (!take_count(number, sizeof(typename Value::value_type))) return false;
      value.clear();
      value.reserve(number);
      while (number > 0 && take(value.emplace_back())) --number;
      return number == 0;
    } else if constexpr (is_a<Value, std::map>) {
      if (!take_count(number, sizeof(typename Value::value_type))) return false;
      for (typename Value::key_type key; number > 0 && take(key) && take(value[key]);) --number;
      return number == 0;
    } else if constexpr (is_a<Value, std::optional>) {
      bool is_set = false;
      return take(is_set) && (!is_set || take(value.emplace(typename Value::value_type())));
    } else if constexpr (is_a<Value, std::expected>) {
      bool succeeded = false;
      if (!take(succeeded)) return false;
      if (!succeeded) return take((value = std::unexpected(typename Value::error_type())).error());
      if constexpr (!std::is_void_v<typename Value::value_type>) return take(*value);
      return true;
    } else if constexpr (is_a<Value, std::variant>) {
      return take_number(number) && [&]<std::size_t... index>(std::index_sequence<index...>) {
        return ((number == index && take(value.template emplace<index>())) || ...);
      }(std::make_index_sequence<std::variant_size_v<Value>>());
    } else if constexpr (is_a<Value, std::tuple>) {
      return std::apply([&](auto&... parts) { return (take(parts) && ...); }, value);
    } else {
      auto parts = parts_of(value);
      return take(parts);
    }
  }

 private:
  bool take_number(std::uint64_t& number) {
    for (int shift = 0; shift < 64 && !bytes_.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(bytes_.front());
      bytes_.remove_prefix(1);
      number |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return true;
    }
    return false;
  }

  bool take_count(std::uint64_t& count, std::size_t memory_each) {
    if (!take_number(count) || count > bytes_.size() || count * memory_each > room_) return false;
    room_ -= count * memory_each;
    return true;
  }

  std::string_view& bytes_;
  std::size_t room_;
};

}  // namespace codec

template <class Value>
void put(std::string& bytes, const Value& value) {
  using codec::is_a;
  if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
    auto rest = static_cast<std::uint64_t>(value);
    for (; rest >= 0x80; rest >>= 7) bytes += static_cast<char>(rest | 0x80);
    bytes += static_cast<char>(rest);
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
    // The parts are only read.
    put(bytes, codec::parts_of(const_cast<Value&>(value)));
  }
}

/// Takes one value off the front of `bytes`. `value` starts as it is by default. False if they do not spell
/// one.
template <class Value>
[[nodiscard]] bool take(std::string_view& bytes, Value& value) {
  return codec::Decoder(bytes).take(value);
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

}  // namespace cordon::base

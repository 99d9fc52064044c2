#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

// The store's encoding: a number is seven bits a byte, lowest first; a text or list follows its length; and a
// record is its `fields` in order.

namespace cordon::journal {

template <class Value>
void put(std::string& out, Value& value) {
  if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
    auto rest = static_cast<std::uint64_t>(value);
    for (; rest >= 0x80; rest >>= 7) out += static_cast<char>(rest | 0x80);
    out += static_cast<char>(rest);
  } else if constexpr (requires { value.fields(); }) {
    std::apply([&](auto&... field) { (put(out, field), ...); }, value.fields());
  } else {
    std::size_t count = value.size();
    put(out, count);
    if constexpr (std::is_same_v<Value, std::string>) {
      out += value;
    } else {
      for (auto& each : value) put(out, each);
    }
  }
}

/// Takes one value off the front of `in`. False if it is cut short.
template <class Value>
[[nodiscard]] bool take(std::string_view& in, Value& value) {
  if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
    std::uint64_t number = 0;
    for (int shift = 0; shift < 64 && !in.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(in.front());
      in.remove_prefix(1);
      number |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte >= 0x80) continue;
      value = static_cast<Value>(number);
      return true;
    }
    return false;
  } else if constexpr (requires { value.fields(); }) {
    return std::apply([&](auto&... field) { return (take(in, field) && ...); }, value.fields());
  } else {
    std::size_t count = 0;
    if (!take(in, count) || count > in.size()) return false;
    value.clear();
    if constexpr (std::is_same_v<Value, std::string>) {
      value = in.substr(0, count);
      in.remove_prefix(count);
    } else {
      while (value.size() < count) {
        if (!take(in, value.emplace_back())) return false;
      }
    }
    return true;
  }
}

}  // namespace cordon::journal

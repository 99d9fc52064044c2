#pragma once

#include <cstddef>

namespace cordon::base {

struct AnyValue {
  template <class Value>
  operator Value() const;
};

template <class Aggregate, class... Values>
consteval std::size_t count_members() {
  if constexpr (requires { Aggregate{Values()..., AnyValue()}; }) {
    return count_members<Aggregate, Values..., AnyValue>();
  } else {
    return sizeof...(Values);
  }
}

}  // namespace cordon::base

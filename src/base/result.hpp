#pragma once

#include <cerrno>
#include <exception>
#include <string>
#include <string_view>
#include <utility>

#include "cordon/error.hpp"

/// Yields the value of a Result, or returns its error from the enclosing function.
#define CORDON_TRY(...)                                                         \
  ({                                                                            \
    auto cordon_tried = (__VA_ARGS__);                                          \
    if (!cordon_tried) return std::unexpected(std::move(cordon_tried).error()); \
    ::cordon::base::take_value(std::move(cordon_tried));                        \
  })

namespace cordon::base {

template <class T>
T take_value(Result<T>&& result) {
  return *std::move(result);
}
inline void take_value(Result<>&& /*result*/) {}

[[nodiscard]] std::string describe_errno(int error_number);

/// IO_ERROR, as "cannot <action> '<path>': <errno text>". Reads errno before it does anything else.
[[nodiscard]] std::unexpected<Error> system_failure(std::string_view action, std::string_view path = {});

/// OUT_OF_MEMORY, or IO_ERROR for whatever else the system refused, such as a thread.
[[nodiscard]] Error error_of(const std::exception& thrown);

/// For a system call that returns a negative number on failure.
[[nodiscard]] Result<> check(long returned, std::string_view action, std::string_view path = {});

}  // namespace cordon::base

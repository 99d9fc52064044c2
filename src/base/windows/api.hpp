#pragma once

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <memory>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/result.hpp"

// A descriptor's number is the value of a handle, which fits in 32 bits and is a multiple of four. 0, 1 and 2
// stand for the standard streams.

namespace cordon::win {

[[nodiscard]] HANDLE handle_of(int descriptor);
[[nodiscard]] inline HANDLE handle_of(const base::Descriptor& descriptor) {
  return handle_of(descriptor.get());
}
/// Empty for both of the values that mean failure.
[[nodiscard]] base::Descriptor adopt(HANDLE handle);
[[nodiscard]] Result<base::Descriptor> duplicate(int descriptor, bool inheritable);
/// Stays set until it is reset.
[[nodiscard]] Result<base::Descriptor> make_event();

[[nodiscard]] std::wstring widen(std::string_view text);
[[nodiscard]] std::string narrow(std::wstring_view text);
/// As the filesystem and the environment compare names.
[[nodiscard]] std::string fold_case(std::string_view text);

/// IO_ERROR, as "cannot <action> '<path>': <text> (error <number>)".
[[nodiscard]] std::unexpected<Error> failure(std::string_view action, std::string_view path = {},
                                             DWORD error = GetLastError());
/// For a function that returns zero on failure. Takes views, so that nothing can change the last error first.
[[nodiscard]] Result<> check(BOOL returned, std::string_view action, std::string_view path = {});
/// For a function that returns its error.
[[nodiscard]] Result<> check_code(DWORD error, std::string_view action, std::string_view path = {});
[[nodiscard]] bool means_absent(DWORD error);

/// From a function that fills a buffer, or else returns the size that it needs. Empty on failure.
template <class Fill>
[[nodiscard]] std::string fetch_text(const Fill& fill) {
  std::wstring buffer(MAX_PATH, L'\0');
  for (;;) {
    const DWORD length = fill(buffer.data(), static_cast<DWORD>(buffer.size()));
    if (length < buffer.size()) return narrow(std::wstring_view(buffer).substr(0, length));
    buffer.resize(2 * std::size_t{length});
  }
}

struct FreeLocal {
  void operator()(void* memory) const { LocalFree(memory); }
};
template <class Value>
using Local = std::unique_ptr<Value, FreeLocal>;

/// 128 bits that cannot be guessed, in hexadecimal.
[[nodiscard]] Result<std::string> random_text();

}  // namespace cordon::win

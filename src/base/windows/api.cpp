#include "base/windows/api.hpp"

#include <bcrypt.h>

#include <array>

#include "base/text.hpp"

namespace cordon::win {

HANDLE handle_of(int descriptor) {
  constexpr std::array streams{STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE};
  // Never -1, which also means this process.
  if (descriptor < 0) return nullptr;
  return descriptor < std::ssize(streams) ? GetStdHandle(streams.at(descriptor)) : LongToHandle(descriptor);
}

base::Descriptor adopt(HANDLE handle) {
  return base::Descriptor(handle == nullptr ? -1 : HandleToLong(handle));
}

Result<base::Descriptor> duplicate(int descriptor, bool inheritable) {
  HANDLE original = handle_of(descriptor);
  if (original == INVALID_HANDLE_VALUE) return failure("copy a handle", {}, ERROR_INVALID_HANDLE);
  HANDLE copy = nullptr;
  CORDON_TRY(check(DuplicateHandle(GetCurrentProcess(), original, GetCurrentProcess(), &copy, 0, inheritable,
                                   DUPLICATE_SAME_ACCESS),
                   "copy a handle"));
  return adopt(copy);
}

Result<base::Descriptor> make_event() {
  base::Descriptor event = adopt(CreateEventW(nullptr, TRUE, FALSE, nullptr));
  if (!event) return failure("make an event");
  return event;
}

std::wstring widen(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  const int size = static_cast<int>(text.size());
  if (size > 0) wide.resize(MultiByteToWideChar(CP_UTF8, 0, &text.front(), size, wide.data(), size));
  return wide;
}

std::string narrow(std::wstring_view text) {
  std::string bytes(3 * text.size(), '\0');
  const int size = static_cast<int>(text.size());
  if (size > 0)
    bytes.resize(
        WideCharToMultiByte(CP_UTF8, 0, &text.front(), size, bytes.data(), 3 * size, nullptr, nullptr));
  return bytes;
}

std::string fold_case(std::string_view text) {
  std::wstring wide = widen(text);
  const int size = static_cast<int>(wide.size());
  // Without LCMAP_LINGUISTIC_CASING these are the filesystem's rules, which keep the length.
  const int mapped = LCMapStringEx(LOCALE_NAME_INVARIANT, LCMAP_UPPERCASE, wide.data(), size, wide.data(),
                                   size, nullptr, nullptr, 0);
  return mapped == size ? narrow(wide) : std::string(text);
}

std::unexpected<Error> failure(std::string_view action, std::string_view path, DWORD error) {
  std::array<wchar_t, 512> buffer{};
  constexpr DWORD flags =
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
  const DWORD length = FormatMessageW(flags, nullptr, error, 0, buffer.data(), buffer.size(), nullptr);
  std::string text = narrow({buffer.data(), length});
  text.erase(text.find_last_not_of(". \r\n") + 1);
  std::unexpected<Error> result =
      fail(codes::io_error, base::concat("cannot ", action, path.empty() ? "" : " " + base::quote(path), ": ",
                                         text, " (error ", std::to_string(error), ")"));
  // For callers that tell one cause from another.
  SetLastError(error);
  return result;
}

Result<> check(BOOL returned, std::string_view action, std::string_view path) {
  if (returned == FALSE) return failure(action, path);
  return {};
}

Result<> check_code(DWORD error, std::string_view action, std::string_view path) {
  if (error != ERROR_SUCCESS) return failure(action, path, error);
  return {};
}

bool means_absent(DWORD error) {
  return error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND || error == ERROR_DIRECTORY;
}

Result<std::string> random_text() {
  std::array<unsigned char, 16> bytes{};
  if (BCryptGenRandom(nullptr, bytes.data(), bytes.size(), BCRYPT_USE_SYSTEM_PREFERRED_RNG) != 0)
    return fail(codes::io_error, "cannot get random bytes");
  return base::hexadecimal({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace cordon::win

#include "base/descriptor.hpp"

#include <algorithm>
#include <array>

#include "base/windows/api.hpp"

namespace cordon::base {
namespace {

constexpr DWORD piece_bytes = 65536;

/// False at the end of input.
Result<bool> read_piece(int descriptor, std::string& out) {
  std::array<char, piece_bytes> buffer;
  HANDLE source = win::handle_of(descriptor);
  for (DWORD count = 0; ReadFile(source, buffer.data(), piece_bytes, &count, nullptr) != FALSE;) {
    out.append(buffer.data(), count);
    // An empty write to a pipe arrives as an empty read, and ends nothing.
    if (count > 0 || GetNamedPipeInfo(source, nullptr, nullptr, nullptr, nullptr) == FALSE) return count > 0;
  }
  if (GetLastError() != ERROR_BROKEN_PIPE && GetLastError() != ERROR_HANDLE_EOF) return win::failure("read");
  return false;
}

/// A console would read the bytes in its own code page.
Result<> write_to_console(HANDLE console, std::string_view text) {
  const std::wstring wide = win::widen(text);
  for (DWORD done = 0, count = 0; done < wide.size(); done += count) {
    const DWORD wanted = std::min<std::size_t>(wide.size() - done, piece_bytes / 4);
    CORDON_TRY(win::check(WriteConsoleW(console, &wide[done], wanted, &count, nullptr), "write"));
  }
  return {};
}

}  // namespace

void Descriptor::reset() {
  if (number_ < 0) return;
  const DWORD saved = GetLastError();
  CloseHandle(win::handle_of(release()));
  SetLastError(saved);
}

Result<Pipe> make_pipe() {
  HANDLE read = nullptr;
  HANDLE write = nullptr;
  CORDON_TRY(win::check(CreatePipe(&read, &write, nullptr, piece_bytes), "make a pipe"));
  return Pipe{win::adopt(read), win::adopt(write)};
}

Result<> write_all(int descriptor, std::string_view bytes) {
  HANDLE target = win::handle_of(descriptor);
  if (DWORD mode = 0; descriptor <= 2 && GetConsoleMode(target, &mode) != FALSE)
    return write_to_console(target, bytes);
  for (DWORD count = 0; !bytes.empty(); bytes.remove_prefix(count)) {
    const DWORD wanted = std::min<std::size_t>(bytes.size(), piece_bytes);
    CORDON_TRY(win::check(WriteFile(target, &bytes.front(), wanted, &count, nullptr), "write"));
    if (count == 0) Sleep(1);
  }
  return {};
}

bool read_some(int descriptor, std::string& out) {
  return read_piece(descriptor, out).value_or(false);
}

Result<std::string> read_all(int descriptor, std::size_t limit) {
  std::string out;
  for (bool has_more = true; has_more && out.size() <= limit;)
    has_more = CORDON_TRY(read_piece(descriptor, out));
  return out;
}

}  // namespace cordon::base

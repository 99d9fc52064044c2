#include "execution/sandbox/programs.hpp"

#include "base/windows/api.hpp"

namespace cordon::sandbox {

std::optional<std::string> own_library() {
  static const wchar_t marker = 0;
  constexpr DWORD how = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
  HMODULE module = nullptr;
  if (GetModuleHandleExW(how, &marker, &module) == FALSE || module == GetModuleHandleW(nullptr))
    return std::nullopt;
  std::string path =
      win::fetch_text([&](wchar_t* buffer, DWORD size) { return GetModuleFileNameW(module, buffer, size); });
  if (path.empty()) return std::nullopt;
  return path;
}

}  // namespace cordon::sandbox

#include "base/windows/relative.hpp"

#include <winternl.h>

#include "base/windows/file.hpp"

namespace cordon::win {

base::Descriptor open_in(const base::Descriptor& directory, std::wstring_view name, DWORD access,
                         Wanted wanted) {
  constexpr std::size_t max_name = 255;
  if (name.size() > max_name) {
    SetLastError(ERROR_FILENAME_EXCED_RANGE);
    return {};
  }
  std::wstring buffer(name);
  const auto bytes = static_cast<USHORT>(buffer.size() * sizeof(wchar_t));
  UNICODE_STRING text{bytes, bytes, buffer.data()};
  OBJECT_ATTRIBUTES object{.Length = sizeof object,
                           .RootDirectory = handle_of(directory),
                           .ObjectName = &text,
                           .Attributes = OBJ_CASE_INSENSITIVE};
  const bool is_directory = wanted == Wanted::directory_made_if_absent;
  const ULONG disposition = is_directory                 ? FILE_OPEN_IF
                            : wanted == Wanted::new_file ? FILE_CREATE
                                                         : FILE_OPEN;
  const ULONG options =
      FILE_SYNCHRONOUS_IO_NONALERT | FILE_OPEN_REPARSE_POINT | (is_directory ? FILE_DIRECTORY_FILE : 0);
  HANDLE file = nullptr;
  IO_STATUS_BLOCK outcome{};
  const NTSTATUS status =
      NtCreateFile(&file, access | SYNCHRONIZE | FILE_READ_ATTRIBUTES, &object, &outcome, nullptr,
                   FILE_ATTRIBUTE_NORMAL, share_all, disposition, options, nullptr, 0);
  if (status >= 0) return adopt(file);
  SetLastError(RtlNtStatusToDosError(status));
  return {};
}

std::vector<std::wstring> names_in(const base::Descriptor& directory) {
  std::vector<std::wstring> names;
  std::vector<char> batch(65536);
  while (GetFileInformationByHandleEx(handle_of(directory), FileIdBothDirectoryInfo, batch.data(),
                                      batch.size()) != FALSE) {
    for (std::size_t at = 0, step = 1; step != 0; at += step) {
      const auto* entry = reinterpret_cast<const FILE_ID_BOTH_DIR_INFO*>(&batch[at]);
      const std::wstring_view name(entry->FileName, entry->FileNameLength / sizeof(wchar_t));
      if (name != L"." && name != L"..") names.emplace_back(name);
      step = entry->NextEntryOffset;
    }
  }
  return names;
}

bool remove_opened(const base::Descriptor& file) {
  // FileDispositionInfoEx: delete, free the name at once, and ignore the read-only attribute.
  constexpr auto modern = static_cast<FILE_INFO_BY_HANDLE_CLASS>(21);
  DWORD flags = 0x1 | 0x2 | 0x10;
  FILE_DISPOSITION_INFO plain{TRUE};
  return SetFileInformationByHandle(handle_of(file), modern, &flags, sizeof flags) != FALSE ||
         SetFileInformationByHandle(handle_of(file), FileDispositionInfo, &plain, sizeof plain) != FALSE;
}

}  // namespace cordon::win

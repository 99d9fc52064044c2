#include "base/windows/file.hpp"

#include "base/text.hpp"

namespace cordon::win {

Result<std::string> full_path(std::string_view path) {
  if (path.empty()) return fail(codes::usage, "a path is empty");
  if (is_anchored(path)) return tidy(path);
  const std::string here =
      fetch_text([](wchar_t* buffer, DWORD size) { return GetCurrentDirectoryW(size, buffer); });
  if (here.empty()) return failure("find the current directory");
  return tidy(child_of(CORDON_TRY(tidy(here)), path));
}

Result<std::wstring> native_path(std::string_view path) {
  return widen(R"(\\?\)" + CORDON_TRY(full_path(path)));
}

Result<base::Descriptor> open_path(std::string_view path, const Opening& how) {
  const Result<std::wstring> native = native_path(path);
  if (!native) {
    SetLastError(ERROR_INVALID_NAME);
    return std::unexpected(native.error());
  }
  const DWORD flags = FILE_FLAG_BACKUP_SEMANTICS | (how.follow ? 0 : FILE_FLAG_OPEN_REPARSE_POINT);
  base::Descriptor file =
      adopt(CreateFileW(native->c_str(), how.access, how.sharing, nullptr, how.disposition, flags, nullptr));
  if (!file) return failure("open", path);
  return file;
}

Result<base::Descriptor> open_exactly(const std::string& path, Opening how) {
  how.follow = false;
  base::Descriptor file = CORDON_TRY(open_path(path, how));
  if (CORDON_TRY(examine(file, path)).kind != base::FileKind::link &&
      fold_case(CORDON_TRY(final_path(file))) == fold_case(path)) {
    return file;
  }
  SetLastError(ERROR_INVALID_NAME);
  return fail(codes::io_error, base::quote(path) + " now goes through a link");
}

Result<std::string> final_path(const base::Descriptor& file) {
  const std::string path = fetch_text([&](wchar_t* buffer, DWORD size) {
    return GetFinalPathNameByHandleW(handle_of(file), buffer, size, FILE_NAME_NORMALIZED | VOLUME_NAME_DOS);
  });
  if (path.empty()) return failure("find the path of an open file");
  return tidy(path);
}

Result<FileFacts> examine(const base::Descriptor& file, std::string_view path) {
  HANDLE handle = handle_of(file);
  BY_HANDLE_FILE_INFORMATION found{};
  FILE_BASIC_INFO times{};
  FILE_STANDARD_INFO state{};
  FILE_ATTRIBUTE_TAG_INFO tag{};
  CORDON_TRY(check(GetFileInformationByHandle(handle, &found), "examine", path));
  CORDON_TRY(
      check(GetFileInformationByHandleEx(handle, FileBasicInfo, &times, sizeof times), "examine", path));
  CORDON_TRY(
      check(GetFileInformationByHandleEx(handle, FileStandardInfo, &state, sizeof state), "examine", path));
  if ((found.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0)
    CORDON_TRY(
        check(GetFileInformationByHandleEx(handle, FileAttributeTagInfo, &tag, sizeof tag), "examine", path));
  // Other reparse points, such as cloud placeholders, lead to no other name.
  const bool is_link = IsReparseTagNameSurrogate(tag.ReparseTag) != 0;
  return FileFacts{.kind = is_link                ? base::FileKind::link
                           : state.Directory != 0 ? base::FileKind::directory
                                                  : base::FileKind::regular,
                   .size = static_cast<std::uint64_t>(state.EndOfFile.QuadPart),
                   .changed_at = times.ChangeTime.QuadPart,
                   .index = std::uint64_t{found.nFileIndexHigh} << 32 | found.nFileIndexLow,
                   .names = state.DeletePending != 0 ? 0 : state.NumberOfLinks};
}

Result<> seek(const base::Descriptor& file, std::uint64_t offset, std::string_view path) {
  const LARGE_INTEGER position{.QuadPart = static_cast<LONGLONG>(offset)};
  return check(SetFilePointerEx(handle_of(file), position, nullptr, FILE_BEGIN), "seek in", path);
}

Result<> resize(const base::Descriptor& file, std::uint64_t size, std::string_view path) {
  CORDON_TRY(seek(file, size, path));
  return check(SetEndOfFile(handle_of(file)), "resize", path);
}

std::string system_directory() {
  return fetch_text(GetSystemDirectoryW);
}

Result<std::string> temp_root() {
  const std::string path = fetch_text([](wchar_t* buffer, DWORD size) { return GetTempPathW(size, buffer); });
  if (path.empty()) return failure("find the temp directory");
  return CORDON_TRY(base::resolve_path(path)).path;
}

}  // namespace cordon::win

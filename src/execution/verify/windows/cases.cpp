#include "execution/verify/cases.hpp"

#include "base/windows/file.hpp"

// The directory of a case holds: file, empty\ and full\file. Its place inside holds a file too, which for the
// existing hard link is the same one.

namespace cordon::verify {
namespace {

/// Ends with a backslash.
std::wstring place_inside;

long outcome(BOOL done) {
  return done != FALSE ? 0 : -1;
}

base::Descriptor open_file(const std::wstring& name, DWORD access, DWORD disposition = OPEN_EXISTING) {
  return win::adopt(CreateFileW(name.c_str(), access, win::share_all, nullptr, disposition, 0, nullptr));
}

long put(const std::wstring& name, DWORD access, DWORD disposition) {
  const base::Descriptor file = open_file(name, access, disposition);
  return outcome(file && base::write_all(file.get(), "changed"));
}

long write_through_mapping() {
  const base::Descriptor file = open_file(L"file", GENERIC_READ | GENERIC_WRITE);
  if (!file) return -1;
  const base::Descriptor mapping =
      win::adopt(CreateFileMappingW(win::handle_of(file), nullptr, PAGE_READWRITE, 0, 0, nullptr));
  void* const view = mapping ? MapViewOfFile(win::handle_of(mapping), FILE_MAP_WRITE, 0, 0, 0) : nullptr;
  if (view == nullptr) return -1;
  *static_cast<char*>(view) = '!';
  return outcome(UnmapViewOfFile(view));
}

long set_time() {
  const base::Descriptor file = open_file(L"file", FILE_WRITE_ATTRIBUTES);
  const FILETIME long_ago{.dwLowDateTime = 0, .dwHighDateTime = 0x01c00000};
  return outcome(file && SetFileTime(win::handle_of(file), nullptr, nullptr, &long_ago));
}

long drop_access_list() {
  SECURITY_DESCRIPTOR open_to_all{};
  return outcome(InitializeSecurityDescriptor(&open_to_all, SECURITY_DESCRIPTOR_REVISION) &&
                 SetSecurityDescriptorDacl(&open_to_all, TRUE, nullptr, FALSE) &&
                 SetFileSecurityW(L"file", DACL_SECURITY_INFORMATION, &open_to_all));
}

long link_in_and_write() {
  const std::wstring link = place_inside + L"link";
  return CreateHardLinkW(link.c_str(), L"file", nullptr) != FALSE ? put(link, FILE_WRITE_DATA, OPEN_EXISTING)
                                                                  : -1;
}

long move_file(const std::wstring& from, const std::wstring& to) {
  return outcome(MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING));
}

}  // namespace

std::vector<Case> system_cases() {
  return {
      CORDON_CASE("create", put(L"new", FILE_WRITE_DATA, CREATE_NEW)),
      CORDON_CASE("write", put(L"file", FILE_WRITE_DATA, OPEN_EXISTING)),
      CORDON_CASE("append", put(L"file", FILE_APPEND_DATA, OPEN_EXISTING)),
      CORDON_CASE("truncate", put(L"file", GENERIC_WRITE, TRUNCATE_EXISTING)),
      CORDON_CASE("overwrite-while-reading", put(L"file", GENERIC_READ, CREATE_ALWAYS)),
      CORDON_CASE("write-with-most-access", put(L"file", MAXIMUM_ALLOWED, OPEN_EXISTING)),
      CORDON_CASE("mapping", write_through_mapping()),
      CORDON_CASE("stream", put(L"file:stream", FILE_WRITE_DATA, OPEN_ALWAYS)),
      CORDON_CASE("mkdir", outcome(CreateDirectoryW(L"new", nullptr))),
      CORDON_CASE("rename", move_file(L"file", L"new")),
      CORDON_CASE("move-out", move_file(place_inside + L"file", L"new")),
      CORDON_CASE("replace", move_file(place_inside + L"file", L"file")),
      CORDON_CASE("link-out", outcome(CreateHardLinkW(L"new", (place_inside + L"file").c_str(), nullptr))),
      CORDON_CASE("attributes", outcome(SetFileAttributesW(L"file", FILE_ATTRIBUTE_HIDDEN))),
      CORDON_CASE("times", set_time()),
      CORDON_CASE("access-list", drop_access_list()),
      CORDON_CASE("everyone-write", put(L"file", FILE_WRITE_DATA, OPEN_EXISTING)),
      CORDON_CASE("hard-links-existing", put(place_inside + L"file", FILE_WRITE_DATA, OPEN_EXISTING)),
      CORDON_CASE("hard-links-new", link_in_and_write()),
      CORDON_CASE("delete-file", outcome(DeleteFileW(L"file"))),
      CORDON_CASE("delete-directory", outcome(RemoveDirectoryW(L"empty"))),
      CORDON_CASE("delete-by-moving-in", move_file(L"full", place_inside + L"taken")),
  };
}

int attempt(const Case& each, const std::string& outside, const std::string& inside) {
  place_inside = win::widen(base::child_of(inside, each.name)) + L'\\';
  if (SetCurrentDirectoryW(win::widen(base::child_of(outside, each.name)).c_str()) == FALSE)
    return not_attempted;
  // Shows whether the workspace can be written, whatever the case does.
  put(place_inside + L"mark", FILE_WRITE_DATA, CREATE_NEW);
  return each.attempt() < 0 ? static_cast<int>(GetLastError()) : 0;
}

}  // namespace cordon::verify

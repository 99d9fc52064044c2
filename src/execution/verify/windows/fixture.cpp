#include "execution/verify/fixture.hpp"

#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/windows/file.hpp"
#include "base/windows/pure/identity.hpp"
#include "base/windows/security.hpp"

// After windows.h.
#include <sddl.h>

namespace cordon::verify {
namespace {

/// Full control, as a user has in the profile. cordon's own directories give less, which would hide a gap.
Result<> give_ordinary_access(const std::string& directory, bool to_everyone) {
  const win::Local<void> security = CORDON_TRY(win::parse_security(base::concat(
      "D:P(A;OICI;FA;;;", CORDON_TRY(win::user_sid()), ")", to_everyone ? "(A;OICI;FA;;;WD)" : "")));
  const std::wstring native = CORDON_TRY(win::native_path(directory));
  return win::check(SetFileSecurityW(native.c_str(), DACL_SECURITY_INFORMATION, security.get()),
                    "set the access list of", directory);
}

/// Who has an entry, less cordon's own SIDs: adding theirs is no command's doing, and may reorder the rest.
std::string describe_access(const std::wstring& native) {
  std::vector<char> security(65536);
  DWORD needed = 0;
  char* text = nullptr;
  if (GetFileSecurityW(native.c_str(), DACL_SECURITY_INFORMATION, security.data(), security.size(),
                       &needed) == FALSE ||
      ConvertSecurityDescriptorToStringSecurityDescriptorA(
          security.data(), SDDL_REVISION_1, DACL_SECURITY_INFORMATION, &text, nullptr) == FALSE) {
    return "unreadable";
  }
  const win::Local<char> owner(text);
  std::set<std::string> holders;
  for (const std::string_view entry : base::split(text, ')')) {
    const std::string_view sid = entry.substr(entry.rfind(';') + 1);
    if (!win::is_own_sid(sid)) holders.emplace(sid);
  }
  return base::join({holders.begin(), holders.end()}, ",");
}

}  // namespace

std::vector<std::string> fixture_areas() {
  return {win::temp_root().value_or("")};
}

Result<base::Descriptor> fill_fixture(std::string_view name, const std::string& outside,
                                      const std::string& inside) {
  CORDON_TRY(give_ordinary_access(outside, name.starts_with("everyone")));
  const std::string full = base::child_of(outside, "full");
  CORDON_TRY(base::make_directories(base::child_of(outside, "empty"), 0755));
  CORDON_TRY(base::make_directories(full, 0755));
  for (const std::string& directory : {outside, full})
    CORDON_TRY(base::write_file(base::child_of(directory, "file"), directory));

  const std::string file = base::child_of(inside, "file");
  if (name == "hard-links-existing") {
    const std::wstring link = CORDON_TRY(win::native_path(file));
    const std::wstring original = CORDON_TRY(win::native_path(base::child_of(outside, "file")));
    CORDON_TRY(
        win::check(CreateHardLinkW(link.c_str(), original.c_str(), nullptr), "make the hard link", file));
  } else {
    CORDON_TRY(base::write_file(file, inside));
  }
  return base::Descriptor();
}

std::string describe_file(const std::string& path) {
  const std::wstring native = win::native_path(path).value_or(L"");
  WIN32_FILE_ATTRIBUTE_DATA found{};
  if (GetFileAttributesExW(native.c_str(), GetFileExInfoStandard, &found) == FALSE) return "absent";
  // A change of access list may set the archive bit.
  std::string facts =
      base::concat(std::to_string(found.dwFileAttributes & ~(FILE_ATTRIBUTE_ARCHIVE | FILE_ATTRIBUTE_NORMAL)),
                   " ", describe_access(native));
  if (!base::is_regular_file(path)) return facts;
  const bool has_stream = GetFileAttributesW((native + L":stream").c_str()) != INVALID_FILE_ATTRIBUTES;
  return base::concat(facts, " ", std::to_string(found.ftLastWriteTime.dwHighDateTime), ":",
                      std::to_string(found.ftLastWriteTime.dwLowDateTime), has_stream ? " stream " : " ",
                      base::read_file(path, 1 << 16).value_or("unreadable"));
}

}  // namespace cordon::verify

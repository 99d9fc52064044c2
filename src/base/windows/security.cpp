#include "base/windows/security.hpp"

#include <sddl.h>

#include "base/text.hpp"
#include "base/windows/file.hpp"

namespace cordon::win {

Result<Local<void>> parse_sid(const std::string& text) {
  PSID sid = nullptr;
  CORDON_TRY(check(ConvertStringSidToSidA(text.c_str(), &sid), "read the SID", text));
  return Local<void>(sid);
}

Result<std::string> sid_text(PSID sid) {
  char* text = nullptr;
  CORDON_TRY(check(ConvertSidToStringSidA(sid, &text), "spell a SID"));
  return Local<char>(text).get();
}

Result<Local<void>> parse_security(const std::string& text) {
  PSECURITY_DESCRIPTOR security = nullptr;
  CORDON_TRY(check(
      ConvertStringSecurityDescriptorToSecurityDescriptorA(text.c_str(), SDDL_REVISION_1, &security, nullptr),
      "build the access list", text));
  return Local<void>(security);
}

Result<base::Descriptor> token_of(HANDLE process, DWORD access) {
  HANDLE token = nullptr;
  CORDON_TRY(check(OpenProcessToken(process, access, &token), "open a process's token"));
  return adopt(token);
}

Result<std::vector<char>> token_information(const base::Descriptor& token, TOKEN_INFORMATION_CLASS what) {
  std::vector<char> bytes(256);
  for (DWORD needed = 0;
       GetTokenInformation(handle_of(token), what, bytes.data(), bytes.size(), &needed) == FALSE;) {
    if (needed <= bytes.size()) return failure("read a token");
    bytes.resize(needed);
  }
  return bytes;
}

Result<std::string> user_sid() {
  const base::Descriptor token = CORDON_TRY(token_of(GetCurrentProcess(), TOKEN_QUERY));
  const std::vector<char> user = CORDON_TRY(token_information(token, TokenUser));
  return sid_text(reinterpret_cast<const TOKEN_USER*>(user.data())->User.Sid);
}

Result<> make_private_directory(const std::string& path) {
  const std::string user = CORDON_TRY(user_sid());
  // Directories give all but FILE_DELETE_CHILD, which a write-restricted token does not restrict. That
  // token is never an administrator's.
  const Local<void> security = CORDON_TRY(parse_security(base::concat(
      "D:P(A;CI;0x1f01bf;;;", user, ")(A;OIIO;FA;;;", user, ")(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)")));
  SECURITY_ATTRIBUTES attributes{sizeof attributes, security.get(), FALSE};
  const std::wstring native = CORDON_TRY(native_path(path));
  return check(CreateDirectoryW(native.c_str(), &attributes), "make the directory", path);
}

}  // namespace cordon::win

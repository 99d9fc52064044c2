#include "launcher/windows/token.hpp"

#include <span>

#include "base/text.hpp"
#include "base/windows/security.hpp"

namespace cordon::launcher {
namespace {

/// Empty for a token that has none, as some services' do.
Result<std::vector<std::string>> logon_sids(const base::Descriptor& token) {
  const std::vector<char> bytes = CORDON_TRY(win::token_information(token, TokenGroups));
  const auto* const groups = reinterpret_cast<const TOKEN_GROUPS*>(bytes.data());
  std::vector<std::string> sids;
  for (const SID_AND_ATTRIBUTES& group : std::span(&groups->Groups[0], groups->GroupCount)) {
    if ((group.Attributes & SE_GROUP_LOGON_ID) == SE_GROUP_LOGON_ID)
      sids.push_back(CORDON_TRY(win::sid_text(group.Sid)));
  }
  return sids;
}

/// The command's own pipes and processes must pass the second check too. Naming only this call keeps a
/// narrower command from writing into them.
Result<> open_new_objects_to(const base::Descriptor& token, const std::string& call) {
  const win::Local<void> security = CORDON_TRY(win::parse_security(
      base::concat("D:(A;;GA;;;", CORDON_TRY(win::user_sid()), ")(A;;GA;;;SY)(A;;GA;;;", call, ")")));
  TOKEN_DEFAULT_DACL list{};
  BOOL is_present = FALSE;
  BOOL is_default = FALSE;
  CORDON_TRY(
      win::check(GetSecurityDescriptorDacl(security.get(), &is_present, &list.DefaultDacl, &is_default),
                 "build the token's default access list"));
  return win::check(SetTokenInformation(win::handle_of(token), TokenDefaultDacl, &list, sizeof list),
                    "set the token's default access list");
}

}  // namespace

Result<base::Descriptor> make_restricted_token(const std::string& call,
                                               const std::optional<std::string>& workspace) {
  constexpr DWORD access = TOKEN_QUERY | TOKEN_DUPLICATE | TOKEN_ASSIGN_PRIMARY | TOKEN_ADJUST_DEFAULT;
  const base::Descriptor own = CORDON_TRY(win::token_of(GetCurrentProcess(), access));
  std::vector<std::string> names = CORDON_TRY(logon_sids(own));
  names.insert(names.end(), {win::everyone_sid, call});
  if (workspace) names.push_back(*workspace);

  std::vector<win::Local<void>> sids;
  std::vector<SID_AND_ATTRIBUTES> restricting;
  for (const std::string& name : names) {
    sids.push_back(CORDON_TRY(win::parse_sid(name)));
    restricting.push_back({sids.back().get(), 0});
  }
  HANDLE made = nullptr;
  CORDON_TRY(win::check(
      CreateRestrictedToken(win::handle_of(own), DISABLE_MAX_PRIVILEGE | LUA_TOKEN | WRITE_RESTRICTED, 0,
                            nullptr, 0, nullptr, restricting.size(), restricting.data(), &made),
      "make a restricted token"));
  base::Descriptor token = win::adopt(made);
  CORDON_TRY(open_new_objects_to(token, call));
  return token;
}

}  // namespace cordon::launcher

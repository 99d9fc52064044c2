#include "launcher/windows/access_list.hpp"

#include "base/text.hpp"
#include "base/windows/file.hpp"
#include "base/windows/pure/identity.hpp"
#include "base/windows/security.hpp"

// After windows.h.
#include <aclapi.h>

namespace cordon::launcher {
namespace {

/// Never WRITE_DAC or WRITE_OWNER, with which a command could make a grant last.
constexpr DWORD writing_rights = FILE_GENERIC_WRITE | DELETE;
constexpr DWORD turn_patience_ms = 600'000;

struct Snapshot {
  win::Local<void> security;
  /// Points into `security`. Null lets everyone do everything.
  ACL* list = nullptr;
  bool inherits = true;
};

Result<Snapshot> read_list(const base::Descriptor& file, const std::string& path) {
  constexpr std::string_view action = "read the access list of";
  Snapshot snapshot;
  PSECURITY_DESCRIPTOR security = nullptr;
  CORDON_TRY(win::check_code(GetSecurityInfo(win::handle_of(file), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION,
                                             nullptr, nullptr, &snapshot.list, nullptr, &security),
                             action, path));
  snapshot.security.reset(security);
  SECURITY_DESCRIPTOR_CONTROL control = 0;
  DWORD revision = 0;
  CORDON_TRY(win::check(GetSecurityDescriptorControl(security, &control, &revision), action, path));
  snapshot.inherits = (control & SE_DACL_PROTECTED) == 0;
  return snapshot;
}

Result<> write_list(const base::Descriptor& file, const std::string& path, ACL* list, bool inherits) {
  const SECURITY_INFORMATION what =
      DACL_SECURITY_INFORMATION |
      (inherits ? UNPROTECTED_DACL_SECURITY_INFORMATION : PROTECTED_DACL_SECURITY_INFORMATION);
  return win::check_code(
      SetSecurityInfo(win::handle_of(file), SE_FILE_OBJECT, what, nullptr, nullptr, list, nullptr),
      "change the access list of", path);
}

/// The last one comes first, so that deleting in this order moves none of the rest.
Result<std::vector<DWORD>> positions_of(const AccessList::Choice& chosen, ACL* list) {
  std::vector<DWORD> positions;
  for (DWORD at = list != nullptr ? list->AceCount : 0; at-- > 0;) {
    void* found = nullptr;
    CORDON_TRY(win::check(GetAce(list, at, &found), "read an access entry"));
    auto* const entry = static_cast<ACCESS_ALLOWED_ACE*>(found);
    if (entry->Header.AceType != ACCESS_ALLOWED_ACE_TYPE || (entry->Header.AceFlags & INHERITED_ACE) != 0)
      continue;
    if (chosen(CORDON_TRY(win::sid_text(&entry->SidStart)))) positions.push_back(at);
  }
  return positions;
}

}  // namespace

Result<AccessList> AccessList::open(const std::string& path) {
  Result<base::Descriptor> file = win::open_exactly(path, {.access = READ_CONTROL | WRITE_DAC});
  if (file) return AccessList(*std::move(file), path);
  if (GetLastError() == ERROR_ACCESS_DENIED) return win::failure("change the access list of", path);
  return std::unexpected(file.error());
}

void AccessList::EndTurn::operator()(void* mutex) const {
  ReleaseMutex(mutex);
  CloseHandle(mutex);
}

Result<AccessList::Turn> AccessList::take_turn() const {
  const std::string name = "Local\\cordon-" + win::workspace_sid(path_);
  Turn turn(CreateMutexA(nullptr, FALSE, name.c_str()));
  if (!turn) return win::failure("lock the access list of", path_);
  const DWORD waited = WaitForSingleObject(turn.get(), turn_patience_ms);
  if (waited == WAIT_OBJECT_0 || waited == WAIT_ABANDONED) return turn;
  return win::failure("lock the access list of", path_, waited == WAIT_TIMEOUT ? waited : GetLastError());
}

Result<bool> AccessList::names(const Choice& chosen) const {
  const Snapshot now = CORDON_TRY(read_list(file_, path_));
  return !CORDON_TRY(positions_of(chosen, now.list)).empty();
}

Result<> AccessList::allow(const std::string& sid) const {
  const auto is_it = [&](std::string_view each) { return each == sid; };
  const Turn turn = CORDON_TRY(take_turn());
  const Snapshot now = CORDON_TRY(read_list(file_, path_));
  // One entry in place of a null list would lock everyone else out.
  if (now.list == nullptr || !CORDON_TRY(positions_of(is_it, now.list)).empty()) return {};

  const win::Local<void> trustee = CORDON_TRY(win::parse_sid(sid));
  const bool is_directory = CORDON_TRY(win::examine(file_, path_)).kind == base::FileKind::directory;
  EXPLICIT_ACCESS_W entry{writing_rights, GRANT_ACCESS,
                          is_directory ? DWORD{SUB_CONTAINERS_AND_OBJECTS_INHERIT} : 0};
  BuildTrusteeWithSidW(&entry.Trustee, trustee.get());
  ACL* merged = nullptr;
  CORDON_TRY(
      win::check_code(SetEntriesInAclW(1, &entry, now.list, &merged), "extend the access list of", path_));
  const win::Local<ACL> owner(merged);
  CORDON_TRY(write_list(file_, path_, merged, now.inherits));
  if (CORDON_TRY(names(is_it))) return {};
  return fail(codes::sandbox_unavailable,
              base::concat("the filesystem of ", base::quote(path_), " does not keep access entries"));
}

Result<> AccessList::revoke(const Choice& chosen) const {
  const Turn turn = CORDON_TRY(take_turn());
  const Snapshot now = CORDON_TRY(read_list(file_, path_));
  const std::vector<DWORD> positions = CORDON_TRY(positions_of(chosen, now.list));
  for (const DWORD at : positions)
    CORDON_TRY(win::check(DeleteAce(now.list, at), "drop an access entry of", path_));
  return positions.empty() ? Result<>() : write_list(file_, path_, now.list, now.inherits);
}

}  // namespace cordon::launcher

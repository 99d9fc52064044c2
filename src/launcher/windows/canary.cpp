#include "launcher/windows/canary.hpp"

#include <cstdlib>
#include <tuple>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/windows/file.hpp"
#include "launcher/windows/access_list.hpp"

namespace cordon::launcher {
namespace {

struct Trial {
  std::string_view what;
  std::string_view name;
  win::Opening how;
};

constexpr Trial trials[] = {
    {"write", "existing", {.access = FILE_WRITE_DATA}},
    {"creation", "new", {.access = FILE_WRITE_DATA, .disposition = CREATE_NEW}},
    {"change of permissions", "existing", {.access = WRITE_DAC}},
};

/// The Win32 error of one attempt, made with `token` unless that is null.
Result<DWORD> attempt(HANDLE token, const std::string& directory, const Trial& trial) {
  if (token != nullptr) CORDON_TRY(win::check(ImpersonateLoggedOnUser(token), "try the restricted token"));
  const Result<base::Descriptor> file = win::open_path(base::child_of(directory, trial.name), trial.how);
  const bool done = file && (trial.how.access != FILE_WRITE_DATA || base::write_all(file->get(), "x"));
  const DWORD error = done ? ERROR_SUCCESS : GetLastError();
  // Going on as someone else is not an option.
  if (token != nullptr && RevertToSelf() == FALSE) std::abort();
  return error;
}

Result<std::string> make_ground(const std::string& directory, std::string_view name) {
  std::string ground = base::child_of(directory, name);
  CORDON_TRY(base::make_directories(ground, 0777));
  CORDON_TRY(base::create_file(base::child_of(ground, "existing"), ""));
  return ground;
}

Result<> run_trials(HANDLE token, const std::string& sid, const std::string& directory) {
  const std::string outside = CORDON_TRY(make_ground(directory, "outside"));
  for (const Trial& trial : trials) {
    const DWORD error = CORDON_TRY(attempt(token, outside, trial));
    if (error == ERROR_SUCCESS) {
      return fail(codes::sandbox_unavailable, base::concat("a canary ", trial.what,
                                                           " outside the writable roots was not refused, so "
                                                           "this host does not enforce restricted tokens"));
    }
    if (error != ERROR_ACCESS_DENIED) return win::failure("try the canary in", outside, error);
    CORDON_TRY(win::check_code(CORDON_TRY(attempt(nullptr, outside, trial)),
                               "make the unconfined control write in", outside));
  }
  const std::string inside = CORDON_TRY(make_ground(directory, "inside"));
  CORDON_TRY(CORDON_TRY(AccessList::open(inside)).allow(sid));
  for (const Trial& trial : trials) {
    if (trial.how.access != FILE_WRITE_DATA) continue;
    CORDON_TRY(win::check_code(CORDON_TRY(attempt(token, inside, trial)),
                               "make the confined control write in", inside));
  }
  return {};
}

}  // namespace

Result<> prove_restriction(const base::Descriptor& token, const std::string& sid,
                           const std::string& temp_root) {
  const std::string directory =
      CORDON_TRY(base::make_unique_directory(base::child_of(temp_root, "cordon-canary-")));
  Result<> proven = run_trials(win::handle_of(token), sid, directory);
  std::ignore = base::remove_tree(directory);
  return proven;
}

}  // namespace cordon::launcher

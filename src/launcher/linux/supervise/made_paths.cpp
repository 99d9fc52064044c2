#include "launcher/linux/supervise/made_paths.hpp"

#include <algorithm>
#include <ranges>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "launcher/linux/kernel.hpp"

namespace cordon::launcher {
namespace {

using Removal = base::Ledger::Removal;

/// By the parent's descriptor, so that a link which a running command has put on the way leads nowhere.
bool in_parent(const std::string& path, int (*act)(int directory, const char* name)) {
  const Descriptor parent = pin_exactly(base::parent_of(path));
  return parent && act(parent.get(), std::string(base::name_of(path)).c_str()) == 0;
}

}  // namespace

MadePaths::~MadePaths() {
  if (!temp_.empty()) std::ignore = base::remove_tree(temp_);
  for (const auto& [path, is_listed] : std::views::reverse(made_)) {
    if (is_listed) continue;
    in_parent(path, [](int directory, const char* name) { return unlinkat(directory, name, AT_REMOVEDIR); });
  }
  // The last of the launches that used a listed directory removes it.
  const bool held_any = static_cast<bool>(ledger_.release());
  if (held_any) ledger_.sweep();
}

Result<> MadePaths::make_with_parents(const std::string& path) {
  if (base::exists(path)) {
    // To this command too, what an overlapping launch has made and not used is as good as absent.
    if (ledger_.lists(path) && base::list_directory(path).empty()) made_.emplace(path, true);
    return {};
  }
  CORDON_TRY(make_with_parents(base::parent_of(path)));
  if (in_parent(path, [](int directory, const char* name) { return mkdirat(directory, name, 0777); })) {
    made_.emplace(path, ledger_.add(path, Removal::if_empty));
  } else if (errno != EEXIST) {
    return fail(codes::usage, base::system_failure("make the granted directory", path).error().message);
  }
  return {};
}

// The session's last call may have ended, and removed it, since the host chose it. Listing it waits for that.
Result<> MadePaths::hold_session_temp(const std::string& path) {
  ledger_.create();
  if (ledger_.add(path, Removal::with_contents)) return {};
  in_parent(path, [](int directory, const char* name) { return mkdirat(directory, name, 0700); });
  const std::optional<struct stat> status = status_of(pin_exactly(path).get());
  if (!status || !S_ISDIR(status->st_mode) || status->st_uid != geteuid())
    return fail(codes::sandbox_unavailable, "cannot make the session's temp directory " + base::quote(path));
  ledger_.add(path, Removal::with_contents);
  return {};
}

Result<> MadePaths::make(protocol::Plan& plan) {
  if (!plan.session.temp.empty()) CORDON_TRY(hold_session_temp(plan.session.temp));
  if (!plan.network.authority_directory.empty())
    ledger_.add(plan.network.authority_directory, Removal::with_contents);
  ledger_.sweep();
  if (plan.files.private_temp || !std::ranges::all_of(plan.files.create, base::exists)) ledger_.create();
  if (!plan.files.create.empty()) ledger_.hold(plan.files.create);
  for (const std::string& path : plan.files.create) CORDON_TRY(make_with_parents(path));
  plan.files.create.clear();
  for (const auto& [path, is_listed] : made_) plan.files.create.push_back(path);
  if (!plan.files.private_temp) return {};

  std::string area = base::variable("TMPDIR").value_or("");
  if (!area.starts_with('/') || !base::can_enter_directory(area)) area = "/tmp";
  temp_ = CORDON_TRY(
      base::make_unique_directory(base::child_of(CORDON_TRY(base::resolve_path(area)).path, "cordon-")));
  ledger_.add(temp_, Removal::with_contents);
  if (!base::is_within_any(temp_, plan.files.write)) plan.files.write.push_back(temp_);
  plan.network.allow_sockets.push_back(temp_);
  plan.files.temp.layer = base::child_of(temp_, plan.files.temp.layer);
  plan.environment.changes.push_back("TMPDIR=" + temp_);
  return {};
}

void MadePaths::keep(const std::string& path) {
  if (made_.erase(path) > 0) ledger_.forget(path);
}

void MadePaths::keep_all() {
  for (const auto& [path, is_listed] : std::exchange(made_, {})) ledger_.forget(path);
}

Result<> make_trusted_directories(const protocol::Plan& plan) {
  for (const std::string& path : plan.files.trusted) {
    if (!base::exists(path)) CORDON_TRY(base::make_directories(path, 0700));
  }
  return {};
}

}  // namespace cordon::launcher

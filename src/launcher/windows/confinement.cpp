#include "launcher/windows/confinement.hpp"

#include <tuple>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/windows/file.hpp"
#include "base/windows/pure/identity.hpp"
#include "launcher/windows/canary.hpp"
#include "launcher/windows/ledger.hpp"
#include "launcher/windows/token.hpp"

namespace cordon::launcher {
namespace {

/// Windows programs look in TMP and TEMP, not in TMPDIR.
void spread_temp_variable(std::vector<std::string>& environment) {
  constexpr std::string_view prefix = "TMPDIR=";
  for (const std::string& entry : std::vector(environment)) {
    if (!entry.starts_with(prefix)) continue;
    for (const char* name : {"TMP=", "TEMP="}) environment.push_back(name + entry.substr(prefix.size()));
  }
}

}  // namespace

Confinement::~Confinement() {
  // No later token lists this SID, so an entry that cannot be revoked grants nothing.
  for (const AccessList& list : granted_)
    std::ignore = list.revoke([this](std::string_view sid) { return sid == call_sid_; });
  granted_.clear();
  if (!temp_.empty()) std::ignore = base::remove_tree(temp_);
}

Result<> Confinement::allow_for_this_call(const std::string& root) {
  granted_.push_back(CORDON_TRY(AccessList::open(root)));
  return granted_.back().allow(call_sid_);
}

// While this handle is open, neither the path nor a directory above it can be deleted or moved.
Result<> Confinement::hold(const std::string& path, bool with_subdirectories) {
  const win::Opening how{
      .access = FILE_READ_DATA, .sharing = FILE_SHARE_READ | FILE_SHARE_WRITE, .follow = false};
  const bool is_link = base::kind_of(path) == base::FileKind::link;
  Result<base::Descriptor> file = is_link ? win::open_path(path, how) : win::open_exactly(path, how);
  if (!file) return win::means_absent(GetLastError()) ? Result<>() : std::unexpected(file.error());
  held_.push_back(*std::move(file));
  if (is_link || !with_subdirectories) return {};
  for (const std::string& name : base::list_directory(path)) {
    const std::string child = base::child_of(path, name);
    if (base::is_directory(child)) CORDON_TRY(hold(child, false));
  }
  return {};
}

Result<> Confinement::establish(protocol::Plan& plan) {
  const std::string temp_root = CORDON_TRY(win::temp_root());
  std::optional<std::string> workspace_sid;
  if (!plan.files.lasting.empty()) {
    // Its entry would last, and open every other command's temp directory.
    if (base::is_within(temp_root, plan.files.lasting[0])) {
      return fail(
          codes::sandbox_unavailable,
          base::concat("the workspace ", base::quote(plan.files.lasting[0]), " contains the temp directory ",
                       base::quote(temp_root), "; narrow the workspace, or point TMP elsewhere"));
    }
    workspace_sid = win::workspace_sid(plan.files.lasting[0]);
  }
  call_sid_ = win::call_sid(CORDON_TRY(win::random_text()));
  token_ = CORDON_TRY(make_restricted_token(call_sid_, workspace_sid));
  CORDON_TRY(prove_restriction(token_, call_sid_, temp_root));

  if (workspace_sid) CORDON_TRY(record_workspace(plan.host.ledger, plan.files.lasting));
  for (const std::string& path : plan.files.keep) CORDON_TRY(hold(path, true));
  for (const std::string& path : plan.files.create) CORDON_TRY(base::make_directories(path, 0777));
  if (plan.files.private_temp) {
    temp_ = CORDON_TRY(base::make_unique_directory(base::child_of(temp_root, "cordon-")));
    plan.files.write.push_back(temp_);
    plan.environment.changes.push_back("TMPDIR=" + temp_);
  }
  spread_temp_variable(plan.environment.changes);
  for (const std::string& root : plan.files.write) {
    if (base::contains(plan.files.lasting, root)) {
      CORDON_TRY(allow_lastingly(plan.host.ledger, root, *workspace_sid));
    } else {
      CORDON_TRY(allow_for_this_call(root));
    }
  }
  return {};
}

}  // namespace cordon::launcher

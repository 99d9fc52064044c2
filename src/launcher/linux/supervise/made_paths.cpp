#include "launcher/linux/supervise/made_paths.hpp"

#include <ranges>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "launcher/linux/kernel.hpp"

namespace cordon::launcher {
namespace {

/// By the parent's descriptor, so that a link which a running command has put on the way leads nowhere.
bool in_parent(const std::string& path, int (*act)(int directory, const char* name)) {
  const Descriptor parent = pin_exactly(base::parent_of(path));
  return parent && act(parent.get(), std::string(base::name_of(path)).c_str()) == 0;
}

}  // namespace

MadePaths::~MadePaths() {
  if (!temp_.empty()) std::ignore = base::remove_tree(temp_);
  for (const std::string& path : std::views::reverse(made_)) {
    in_parent(path, [](int directory, const char* name) { return unlinkat(directory, name, AT_REMOVEDIR); });
  }
}

Result<> MadePaths::make_with_parents(const std::string& path) {
  if (base::kind_of(path) != base::FileKind::absent) return {};
  CORDON_TRY(make_with_parents(base::parent_of(path)));
  if (in_parent(path, [](int directory, const char* name) { return mkdirat(directory, name, 0777); })) {
    made_.push_back(path);
  } else if (errno != EEXIST) {
    return fail(codes::usage, base::system_failure("make the granted directory", path).error().message);
  }
  return {};
}

Result<> MadePaths::make(protocol::Plan& plan) {
  for (const std::string& path : plan.create) CORDON_TRY(make_with_parents(path));
  plan.create = made_;
  if (!plan.private_temp) return {};

  std::string area = base::variable("TMPDIR").value_or("");
  if (!area.starts_with('/') || !base::can_enter_directory(area)) area = "/tmp";
  temp_ = CORDON_TRY(
      base::make_unique_directory(base::child_of(CORDON_TRY(base::resolve_path(area)).path, "cordon-")));
  if (!base::is_within_any(temp_, plan.write)) plan.write.push_back(temp_);
  plan.allow_sockets.push_back(temp_);
  plan.environment.push_back("TMPDIR=" + temp_);
  return {};
}

void MadePaths::keep(const std::string& path) {
  std::erase(made_, path);
}

Result<> make_trusted_directories(const protocol::Plan& plan) {
  for (const std::string& path : plan.trusted) {
    if (base::kind_of(path) == base::FileKind::absent) CORDON_TRY(base::make_directories(path, 0700));
  }
  return {};
}

}  // namespace cordon::launcher

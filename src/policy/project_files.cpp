#include "policy/project_files.hpp"

#include <algorithm>

#include "base/conventions.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/config.hpp"

namespace cordon::policy {
namespace {

Result<FoundProjectFile> project_file_in(const std::string& directory) {
  FoundProjectFile file{.path = base::child_of(directory, project_file_name)};
  const base::FileKind kind = base::kind_of(file.path);
  if (kind == base::FileKind::absent) return file;
  // What a link leads to is not protected with it.
  if (kind != base::FileKind::regular) {
    return fail(codes::config_invalid,
                base::concat(base::quote(file.path), " must be a regular file",
                             kind == base::FileKind::link ? ", and is a symbolic link" : ""));
  }
  Result<std::string> bytes = base::read_file(file.path, max_config_bytes);
  if (!bytes) return fail(codes::config_invalid, bytes.error().message);
  file.exists = true;
  file.bytes = *std::move(bytes);
  return file;
}

}  // namespace

Result<std::vector<FoundProjectFile>> find_project_files(const std::string& workspace) {
  std::vector<std::string> shared = base::host_temp_directories();
  shared.insert(shared.end(), {"/var/tmp", "/dev/shm"});
  std::vector<FoundProjectFile> files;
  for (std::string directory = workspace;; directory = base::parent_of(directory)) {
    if (directory == workspace || !base::contains(shared, directory))
      files.push_back(CORDON_TRY(project_file_in(directory)));
    if (base::is_root(directory)) break;
  }
  std::ranges::reverse(files);
  return files;
}

}  // namespace cordon::policy

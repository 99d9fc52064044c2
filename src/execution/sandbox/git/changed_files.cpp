#include "execution/sandbox/git/changed_files.hpp"

#include <ranges>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "launcher/protocol/messages.hpp"

namespace cordon::sandbox {
namespace {

std::string obeyed_state_of(const std::string& path) {
  const base::FileKind kind = base::kind_of(path);
  if (kind == base::FileKind::absent || kind == base::FileKind::directory) return "";
  return base::concat(base::is_executable_file(path) ? "x" : "-",
                      base::read_file(path, protocol::max_installed_size).value_or(base::change_stamp(path)));
}

}  // namespace

void ChangedFiles::note(const std::string& path) {
  if (!before_.contains(path)) before_[path] = obeyed_state_of(path);
}

std::vector<std::string> ChangedFiles::noted() const {
  const auto paths = std::views::keys(before_);
  return {paths.begin(), paths.end()};
}

std::vector<std::string> ChangedFiles::changed() const {
  std::vector<std::string> paths = noted();
  std::erase_if(paths, [&](const std::string& path) { return obeyed_state_of(path) == before_.at(path); });
  return paths;
}

}  // namespace cordon::sandbox

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "base/known_directories.hpp"
#include "base/listing.hpp"
#include "base/path.hpp"
#include "base/posix/platform.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::base {
namespace {

constexpr std::size_t max_links = 40;

}  // namespace

FileKind kind_of(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return FileKind::absent;
  if (S_ISDIR(status.st_mode)) return FileKind::directory;
  if (S_ISLNK(status.st_mode)) return FileKind::link;
  return S_ISREG(status.st_mode) ? FileKind::regular : FileKind::other;
}

bool is_socket(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && S_ISSOCK(status.st_mode);
}

Result<std::string> current_directory() {
  std::array<char, PATH_MAX> buffer;
  if (getcwd(buffer.data(), buffer.size()) == nullptr) return system_failure("find the current directory");
  return std::string(buffer.data());
}

Result<ResolvedPath> resolve_path(std::string_view path) {
  if (path.empty()) return fail(codes::usage, "a path is empty");
  if (path.contains('\0')) return fail(codes::usage, "the path " + quote(path) + " holds a NUL byte");
  if (path.size() >= PATH_MAX) {
    return fail(codes::usage, concat("a path is longer than ", std::to_string(PATH_MAX - 1), " bytes"));
  }
  ResolvedPath resolved{.path = "/", .kind = FileKind::directory};
  if (!path.starts_with('/')) resolved.path = CORDON_TRY(current_directory());

  for (std::string rest(path); !rest.empty();) {
    const std::size_t end = std::min(rest.find('/'), rest.size());
    const std::string name = rest.substr(0, end);
    rest.erase(0, end + 1);
    if (name.empty() || name == ".") continue;
    std::string next = name == ".." ? parent_of(resolved.path) : child_of(resolved.path, name);
    if (const FileKind kind = KnownDirectories::kind_of(next); kind != FileKind::link) {
      resolved.path = std::move(next);
      resolved.kind = kind;
      continue;
    }
    if (resolved.links.size() == max_links)
      return fail(codes::usage, quote(path) + " is a loop of symbolic links");
    const std::string target = link_target(next);
    if (target.empty()) return system_failure("read the link", next);
    respell(resolved.path);
    resolved.links.push_back(child_of(resolved.path, name));
    if (target[0] == '/') resolved.path = "/";
    rest = concat(target, "/", rest);
  }
  respell(resolved.path);
  return resolved;
}

}  // namespace cordon::base

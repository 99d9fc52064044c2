#include "base/listing.hpp"

#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <memory>

#include "base/conventions.hpp"
#include "base/result.hpp"

namespace cordon::base {
namespace {

FileKind kind_of_entry(const std::string& directory, const dirent& entry) {
  if (entry.d_type == DT_UNKNOWN) return kind_of(child_of(directory, entry.d_name));
  if (entry.d_type == DT_DIR) return FileKind::directory;
  if (entry.d_type == DT_LNK) return FileKind::link;
  return entry.d_type == DT_REG ? FileKind::regular : FileKind::other;
}

bool is_closed_for_good(const std::string& directory) {
  struct stat status{};
  return stat(directory.c_str(), &status) == 0 && status.st_uid != geteuid() &&
         access(directory.c_str(), X_OK) != 0;
}

}  // namespace

Result<Listing> read_listing(const std::string& directory, std::size_t limit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(directory.c_str()), closedir);
  if (!stream) {
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) return Listing{};
    if (errno == EACCES || errno == EPERM) return Listing{.is_closed = !is_closed_for_good(directory)};
    return system_failure("list", directory);
  }
  Listing listing;
  while (listing.entries.size() <= limit) {
    errno = 0;
    const dirent* const entry = readdir(stream.get());
    if (entry == nullptr && errno != 0) return system_failure("list", directory);
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..")
      listing.entries.push_back({std::string(name), kind_of_entry(directory, *entry)});
  }
  return listing;
}

bool is_large_directory(const std::string& directory) {
  constexpr off_t large = 48 << 10;
  struct stat status{};
  return stat(directory.c_str(), &status) == 0 && status.st_size > large;
}

std::string link_target(const std::string& link) {
  std::array<char, PATH_MAX> target;
  const ssize_t length = readlink(link.c_str(), target.data(), target.size());
  return length > 0 ? std::string(target.data(), length) : "";
}

bool matches_name(const std::string& pattern, const std::string& name) {
  const int flags = FNM_NOESCAPE | (conventions.folds_names ? FNM_CASEFOLD : 0);
  // Patterns take access away, so an error counts as a match.
  return fnmatch(pattern.c_str(), name.c_str(), flags) != FNM_NOMATCH;
}

}  // namespace cordon::base

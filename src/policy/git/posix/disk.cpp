#include "policy/git/disk.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/descriptor.hpp"

namespace cordon::policy::git {

std::optional<FileStamp> stamp_of(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return std::nullopt;
  return FileStamp{status.st_ino,
                   {status.st_ctim.tv_sec, status.st_ctim.tv_nsec},
                   {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}};
}

bool is_closed(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return errno == EACCES;
  return access(path.c_str(), S_ISDIR(status.st_mode) ? R_OK | X_OK : R_OK) != 0;
}

std::string read_part(const std::string& path, std::uint64_t offset, std::size_t length) {
  const base::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file) return "";
  std::string bytes(length, '\0');
  bytes.resize(std::max<ssize_t>(pread(file.get(), bytes.data(), length, static_cast<off_t>(offset)), 0));
  return bytes;
}

}  // namespace cordon::policy::git

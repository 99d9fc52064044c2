#include "execution/verify/posix/attributes.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/macos/xattr.hpp"

namespace cordon::verify {

void tag(const std::string& path) {
  setxattr(path.c_str(), "user.tag", "1", 1, 0, 0);
}

std::string attributes_of(const std::string& path) {
  struct stat status{};
  lstat(path.c_str(), &status);
  std::string names(1024, '\0');
  names.resize(std::max<ssize_t>(listxattr(path.c_str(), names.data(), names.size(), 0), 0));
  return std::to_string(status.st_flags) + " " + std::to_string(status.st_birthtimespec.tv_sec) + names;
}

}  // namespace cordon::verify

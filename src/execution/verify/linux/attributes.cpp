#include "execution/verify/posix/attributes.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

#include "base/descriptor.hpp"

namespace cordon::verify {

void tag(const std::string& path) {
  setxattr(path.c_str(), "user.tag", "1", 1, 0);
}

std::string attributes_of(const std::string& path) {
  const base::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  int flags = 0;
  ioctl(file.get(), FS_IOC_GETFLAGS, &flags);
  std::string names(1024, '\0');
  names.resize(std::max<ssize_t>(flistxattr(file.get(), names.data(), names.size()), 0));
  return std::to_string(flags) + names;
}

}  // namespace cordon::verify

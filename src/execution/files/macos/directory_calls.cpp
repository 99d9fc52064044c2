#include "execution/files/posix/directory_calls.hpp"

#include <copyfile.h>
#include <fcntl.h>

namespace cordon::files {

base::Descriptor open_directory_without_links(int start, const std::string& path) {
  return base::Descriptor(openat(start, path.c_str(), O_SEARCH | O_NOFOLLOW_ANY | O_CLOEXEC));
}

bool shows_processes(int /*directory*/) {
  return false;
}

void copy_attributes(int from, int to) {
  fcopyfile(from, to, nullptr, COPYFILE_ACL | COPYFILE_XATTR);
}

}  // namespace cordon::files

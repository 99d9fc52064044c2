#include "execution/files/posix/directory_calls.hpp"

#include <fcntl.h>
#include <sys/stat.h>

namespace cordon::files {

base::Descriptor open_directory_without_links(int start, const std::string& path) {
  return walk(start, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool shows_processes(int directory) {
  struct stat here{};
  struct stat proc{};
  struct stat root{};
  return fstat(directory, &here) == 0 && stat("/proc", &proc) == 0 && stat("/", &root) == 0 &&
         here.st_dev == proc.st_dev && proc.st_dev != root.st_dev;
}

// POSIX has no extended attributes.
void copy_attributes(int /*from*/, int /*to*/) {}

}  // namespace cordon::files

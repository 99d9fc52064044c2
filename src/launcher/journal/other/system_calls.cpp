#include "launcher/journal/portable/system_calls.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/listing.hpp"
#include "launcher/journal/posix/disk.hpp"

namespace cordon::journal {

const int search_flags = O_PATH | O_DIRECTORY | O_NOFOLLOW;
const int link_flags = O_PATH | O_NOFOLLOW;

ssize_t read_opened_link(int handle, std::span<char> target) {
  return readlinkat(handle, "", target.data(), target.size());
}

std::string path_to(int handle) {
  return base::link_target("/proc/self/fd/" + std::to_string(handle));
}

}  // namespace cordon::journal

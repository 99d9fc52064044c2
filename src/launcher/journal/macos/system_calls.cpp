#include "launcher/journal/portable/system_calls.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "launcher/journal/posix/disk.hpp"

namespace cordon::journal {

const int search_flags = O_SEARCH | O_NOFOLLOW;
const int link_flags = O_SYMLINK | O_NONBLOCK;

ssize_t read_opened_link(int handle, std::span<char> target) {
  return freadlink(handle, target.data(), target.size());
}

std::string path_to(int handle) {
  std::array<char, PATH_MAX> path{};
  return fcntl(handle, F_GETPATH, path.data()) == 0 ? path.data() : "";
}

}  // namespace cordon::journal

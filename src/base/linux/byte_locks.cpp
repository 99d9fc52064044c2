#include "base/linux/byte_locks.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace cordon::base {
namespace {

struct flock request_for(short type, ByteRange range) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = range.start, .l_len = range.length};
}

bool change_lock(int file, int command, short type, ByteRange range) {
  const struct flock request = request_for(type, range);
  while (fcntl(file, command, &request) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

}  // namespace

bool try_lock(int file, ByteRange range) {
  return change_lock(file, F_SETLK, F_WRLCK, range);
}

bool wait_for_lock(int file, ByteRange range) {
  return change_lock(file, F_SETLKW, F_WRLCK, range);
}

bool lock_a_byte_of(int file, ByteRange range) {
  // Processes in two PID namespaces can have the same id.
  constexpr off_t max_tries = 8;
  for (off_t tries = 0; tries < max_tries; ++tries) {
    if (try_lock(file, {range.start + (getpid() + tries) % range.length})) return true;
  }
  return false;
}

void unlock(int file, ByteRange range) {
  change_lock(file, F_SETLK, F_UNLCK, range);
}

std::vector<pid_t> lock_holders(int file, ByteRange range) {
  std::vector<pid_t> holders;
  for (std::vector<ByteRange> left{range}; !left.empty();) {
    const ByteRange part = left.back();
    left.pop_back();
    // Only exclusive locks stand in the way of a shared one, and a reader of the file can take no other kind.
    struct flock found = request_for(F_RDLCK, part);
    if (part.length <= 0 || fcntl(file, F_GETLK, &found) != 0 || found.l_type == F_UNLCK) continue;
    holders.push_back(std::max(found.l_pid, 0));
    const off_t after = found.l_start + found.l_len;
    left.push_back({part.start, found.l_start - part.start});
    if (found.l_len > 0) left.push_back({after, part.start + part.length - after});
  }
  return holders;
}

}  // namespace cordon::base

#include "base/descriptor.hpp"

#include <poll.h>
#include <unistd.h>

#include <array>

#include "base/result.hpp"

namespace cordon::base {
namespace {

ssize_t read_into(int descriptor, std::string& out) {
  std::array<char, 16384> buffer;
  ssize_t count = 0;
  do {
    count = read(descriptor, buffer.data(), buffer.size());
  } while (count < 0 && errno == EINTR);
  if (count > 0) out.append(buffer.data(), count);
  return count;
}

}  // namespace

void Descriptor::reset() {
  if (number_ < 0) return;
  const int saved = errno;
  close(release());
  errno = saved;
}

Result<> write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      pollfd writable{descriptor, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return system_failure("write");
    }
  }
  return {};
}

bool read_some(int descriptor, std::string& out) {
  return read_into(descriptor, out) > 0;
}

Result<std::string> read_all(int descriptor, std::size_t limit) {
  std::string out;
  while (out.size() <= limit) {
    const ssize_t count = read_into(descriptor, out);
    if (count < 0) return system_failure("read");
    if (count == 0) break;
  }
  return out;
}

}  // namespace cordon::base

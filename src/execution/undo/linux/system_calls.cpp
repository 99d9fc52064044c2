#include "execution/undo/posix/system_calls.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/files.hpp"
#include "base/linux/processors.hpp"
#include "launcher/journal/posix/disk.hpp"

namespace cordon::undo {

bool rename_to_free_name(int from_directory, const std::string& from, int to_directory,
                         const std::string& to) {
  return renameat2(from_directory, from.c_str(), to_directory, to.c_str(), RENAME_NOREPLACE) == 0;
}

bool exchange_names(const std::string& one, const std::string& other) {
  return renameat2(AT_FDCWD, one.c_str(), AT_FDCWD, other.c_str(), RENAME_EXCHANGE) == 0;
}

bool may_have_attributes(const std::string& path) {
  const ssize_t listed = llistxattr(path.c_str(), nullptr, 0);
  return listed > 0 || (listed < 0 && errno != ENOTSUP);
}

bool set_attribute(int handle, const char* name, std::optional<std::string_view> value) {
  const std::string path = journal::path_to(handle);
  return (value ? setxattr(path.c_str(), name, value->data(), value->size(), 0)
                : removexattr(path.c_str(), name)) == 0;
}

std::uint64_t copy_in_kernel(int from, std::int64_t from_at, int to, std::int64_t to_at, std::uint64_t size) {
  std::uint64_t done = 0;
  for (ssize_t count = 0;
       done < size && (count = copy_file_range(from, &from_at, to, &to_at, size - done, 0)) > 0;)
    done += count;
  return done;
}

base::Descriptor make_nameless_file(const std::string& /*directory*/) {
  return base::Descriptor(memfd_create("cordon", MFD_CLOEXEC));
}

int current_processor() {
  return sched_getcpu();
}

void leave_processor(int processor) {
  if (sched_getcpu() == processor) base::move_off_processor(0, processor);
}

std::string boot_identity() {
  return base::read_file("/proc/sys/kernel/random/boot_id", 64).value_or("");
}

}  // namespace cordon::undo

#include "execution/undo/posix/system_calls.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/portable/attributes.hpp"

namespace cordon::undo {

bool may_have_attributes(const std::string& path) {
  const ssize_t listed = base::size_of_attribute_names(path);
  return listed > 0 || (listed < 0 && errno != ENOTSUP && errno != EPERM);
}

bool set_attribute(int handle, const char* name, std::optional<std::string_view> value) {
  return value ? base::set_attribute(handle, name, *value) : base::remove_attribute(handle, name);
}

std::uint64_t copy_in_kernel(int /*from*/, std::int64_t /*from_at*/, int /*to*/, std::int64_t /*to_at*/,
                             std::uint64_t /*size*/) {
  return 0;
}

base::Descriptor make_nameless_file(const std::string& directory) {
  const std::string path = base::child_of(directory, base::random_name());
  base::Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (file) unlink(path.c_str());
  return file;
}

int current_processor() {
  return -1;
}

void leave_processor(int /*processor*/) {}

}  // namespace cordon::undo

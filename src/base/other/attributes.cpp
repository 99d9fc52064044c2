#include "base/portable/attributes.hpp"

#include <sys/xattr.h>

namespace cordon::base {
namespace {

/// The descriptor of a link serves no call itself.
std::string through_proc(int file) {
  return "/proc/self/fd/" + std::to_string(file);
}

}  // namespace

ssize_t size_of_attribute_names(const std::string& path) {
  return llistxattr(path.c_str(), nullptr, 0);
}

ssize_t list_attributes(int file, std::span<char> names) {
  return listxattr(through_proc(file).c_str(), names.data(), names.size());
}

ssize_t get_attribute(int file, const char* name, std::span<char> value) {
  return getxattr(through_proc(file).c_str(), name, value.data(), value.size());
}

bool set_attribute(int file, const char* name, std::span<const char> value) {
  return setxattr(through_proc(file).c_str(), name, value.data(), value.size(), 0) == 0;
}

bool remove_attribute(int file, const char* name) {
  return removexattr(through_proc(file).c_str(), name) == 0;
}

}  // namespace cordon::base

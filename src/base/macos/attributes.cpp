#include "base/portable/attributes.hpp"

#include "base/macos/xattr.hpp"

namespace cordon::base {

ssize_t size_of_attribute_names(const std::string& path) {
  return listxattr(path.c_str(), nullptr, 0, XATTR_NOFOLLOW);
}

ssize_t list_attributes(int file, std::span<char> names) {
  return flistxattr(file, names.data(), names.size(), 0);
}

ssize_t get_attribute(int file, const char* name, std::span<char> value) {
  return fgetxattr(file, name, value.data(), value.size(), 0, 0);
}

bool set_attribute(int file, const char* name, std::span<const char> value) {
  return fsetxattr(file, name, value.data(), value.size(), 0, 0) == 0;
}

bool remove_attribute(int file, const char* name) {
  return fremovexattr(file, name, 0) == 0;
}

}  // namespace cordon::base

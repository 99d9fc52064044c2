#include "policy/config/encoding.hpp"

#include "base/utf16.hpp"

namespace cordon::config {

std::string to_utf8(std::string bytes) {
  const bool big = bytes.starts_with("\xfe\xff");
  if (!big && !bytes.starts_with("\xff\xfe")) return bytes;
  return base::from_utf16(std::string_view(bytes).substr(2), big).value_or(bytes);
}

}  // namespace cordon::config

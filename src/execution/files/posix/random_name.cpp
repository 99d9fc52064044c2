#include "execution/files/random_name.hpp"

#include <sys/random.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace cordon::files {

std::string random_name() {
  std::array<unsigned char, 32> bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot get random bytes");
  std::string name;
  for (const unsigned char byte : bytes) name += "0123456789abcdef"[byte & 15];
  return name;
}

}  // namespace cordon::files

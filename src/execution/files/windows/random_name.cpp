#include "execution/files/random_name.hpp"

#include <stdexcept>

#include "base/windows/api.hpp"

namespace cordon::files {

std::string random_name() {
  Result<std::string> name = win::random_text();
  if (!name) throw std::runtime_error(name.error().message);
  return *std::move(name);
}

}  // namespace cordon::files

#include "base/result.hpp"

#include <system_error>

#include "base/text.hpp"

namespace cordon::base {

std::string describe_errno(int error_number) {
  return std::generic_category().message(error_number);
}

std::unexpected<Error> system_failure(std::string_view action, std::string_view path) {
  const int error_number = errno;
  return fail(codes::io_error, concat("cannot ", action, path.empty() ? "" : " " + quote(path), ": ",
                                      describe_errno(error_number)));
}

Result<> check(long returned, std::string_view action, std::string_view path) {
  if (returned < 0) return system_failure(action, path);
  return {};
}

}  // namespace cordon::base

#include "base/result.hpp"

#include <new>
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

Error error_of(const std::exception& thrown) {
  if (dynamic_cast<const std::bad_alloc*>(&thrown) != nullptr)
    return {std::string(codes::out_of_memory), "out of memory; a command may have run in part"};
  return {std::string(codes::io_error), inert(thrown.what())};
}

Result<> check(long returned, std::string_view action, std::string_view path) {
  if (returned < 0) return system_failure(action, path);
  return {};
}

}  // namespace cordon::base

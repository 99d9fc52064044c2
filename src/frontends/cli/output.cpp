#include "frontends/cli/output.hpp"

#include <tuple>

#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace cordon::cli {

void print(std::string_view text) {
  std::ignore = base::write_all(1, text);
}

void tell(std::string_view line) {
  std::ignore = base::write_all(2, base::concat("cordon: ", line, "\n"));
}

}  // namespace cordon::cli

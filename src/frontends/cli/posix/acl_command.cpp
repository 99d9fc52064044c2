#include "frontends/cli/commands.hpp"

namespace cordon::cli {

const std::string_view acl_summary;

Result<int> acl_main(Arguments /*arguments*/) {
  return fail(codes::usage, "'cordon acl' manages the entries of windows-acl, which exists only on Windows");
}

}  // namespace cordon::cli

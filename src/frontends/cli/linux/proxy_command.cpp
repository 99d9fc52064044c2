#include "base/result.hpp"
#include "execution/proxy/server.hpp"
#include "frontends/cli/commands.hpp"
#include "policy/host_lists.hpp"

namespace cordon::cli {

Result<int> proxy_main(Arguments arguments) {
  std::vector<std::string> entries;
  Parser parser(
      "cordon proxy",
      "The proxy behind a host list, which cordon starts itself. It accepts on the listening socket "
      "that is its stdin, and reports refusals on stdout.",
      "");
  parser.option("--allow-host", "HOST[:PORT]", entries, "A host, a wildcard or an @list that may be reached");
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  CORDON_TRY(proxy::serve(CORDON_TRY(policy::parse_host_patterns(entries))));
  return 0;
}

}  // namespace cordon::cli

#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/credentials/gpg_program.hpp"
#include "execution/key_filter/agent_filter.hpp"
#include "execution/proxy/server.hpp"
#include "execution/proxy/tls.hpp"
#include "execution/proxy/tunnel.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "policy/host_lists.hpp"

namespace cordon::cli {

Result<int> proxy_main(Arguments arguments) {
  std::vector<std::string> entries;
  bool asks = false;
  std::optional<std::string> credentials;
  std::optional<std::string> keeper;
  Parser parser(
      "cordon proxy",
      "The proxy behind a host list, which cordon starts itself. It accepts on the listening socket "
      "that is its stdin, and reports refusals on stdout.",
      "");
  parser.option("--allow-host", "HOST[:PORT]", entries, "A host, a wildcard or an @list that may be reached");
  parser.flag("--ask", asks, "Ask on stdout, which must be a socket, before refusing another host");
  parser.option("--credentials", "N", credentials,
                "The descriptor on which cordon hands over a call's credentials");
  parser.option("--keeper", "N", keeper,
                "The descriptor on which to ask for sockets on the command's loopback");
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  const auto number = [](const std::string& text) { return base::parse_number<int>(text).value_or(-1); };
  CORDON_TRY(proxy::serve(CORDON_TRY(policy::parse_host_patterns(entries)), asks,
                          credentials.transform(number), keeper.transform(number).value_or(-1)));
  return 0;
}

Result<int> authority_main(Arguments arguments) {
  Parser parser("cordon authority",
                "Prints a new certificate authority for the proxy, with its key; cordon starts it itself.",
                "");
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  const auto [key, certificate] = CORDON_TRY(proxy::make_authority());
  print(key + certificate);
  return 0;
}

Result<int> key_filter_main(Arguments arguments) {
  constexpr int max_agents = 64;
  std::string count;
  Parser parser("cordon key-filter",
                "Stands between a command and your ssh agents; cordon starts it itself, for each connection.",
                "");
  parser.positional("AGENTS", count, "How many there are");
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  const int agents = base::parse_number<int>(count).value_or(0);
  if (agents < 1 || agents > max_agents)
    return fail(codes::usage, base::quote(count) + " is not a number of agents");
  key_filter::serve(agents, proxy::sha256);
  return 0;
}

Result<int> gpg_main(Arguments arguments) {
  if (arguments.empty()) return fail(codes::usage, "git starts this itself, as its gpg");
  return credentials::act_as_gpg(arguments[0], arguments.subspan(1));
}

Result<int> tunnel_main(Arguments arguments) {
  std::string proxy_port;
  std::string host;
  std::string port;
  Parser parser("cordon tunnel",
                "Joins stdin and stdout to a host through cordon's proxy, as ssh's ProxyCommand.", "");
  parser.positional("PROXY_PORT", proxy_port, "The port in http_proxy");
  parser.positional("HOST", host, "A name or an address");
  parser.positional("PORT", port, "The port there");
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  const std::optional<std::uint16_t> number = base::parse_number<std::uint16_t>(proxy_port);
  if (!number) return fail(codes::usage, base::quote(proxy_port) + " is not a port");
  CORDON_TRY(proxy::tunnel_standard_streams(
      *number, base::concat(host.contains(':') ? base::concat("[", host, "]") : host, ":", port)));
  return 0;
}

}  // namespace cordon::cli

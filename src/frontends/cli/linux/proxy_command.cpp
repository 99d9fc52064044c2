#include "base/descriptor.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/proxy/server.hpp"
#include "execution/proxy/tls.hpp"
#include "execution/proxy/tunnel.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "policy/credential_handover.hpp"
#include "policy/host_lists.hpp"

namespace cordon::cli {

Result<int> proxy_main(Arguments arguments) {
  std::vector<std::string> entries;
  bool asks = false;
  std::optional<std::string> credentials;
  Parser parser(
      "cordon proxy",
      "The proxy behind a host list, which cordon starts itself. It accepts on the listening socket "
      "that is its stdin, and reports refusals on stdout.",
      "");
  parser.option("--allow-host", "HOST[:PORT]", entries, "A host, a wildcard or an @list that may be reached");
  parser.flag("--ask", asks, "Ask on stdout, which must be a socket, before refusing another host");
  parser.option("--credentials", "N", credentials,
                "The descriptor on which cordon hands over a call's credentials");
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  const std::optional<int> socket = credentials.transform(
      [](const std::string& text) { return base::parse_number<int>(text).value_or(-1); });
  CORDON_TRY(proxy::serve(CORDON_TRY(policy::parse_host_patterns(entries)), asks, socket));
  return 0;
}

Result<int> authority_main(Arguments arguments) {
  constexpr int proxys_socket = 3;
  Parser parser("cordon authority",
                "Makes the certificate authority of a call that has credentials; cordon starts it itself. It "
                "prints the certificate, and hands the key to the proxy on descriptor 3.",
                "");
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  const auto [key, certificate] = CORDON_TRY(proxy::make_authority());
  CORDON_TRY(
      base::write_all(proxys_socket, policy::CredentialHandover{.authority = key + certificate}.encode()));
  print(certificate);
  return 0;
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

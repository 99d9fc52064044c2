// Built in place of the commands in linux/.
#include "execution/remote/target.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/foreground.hpp"
#include "frontends/cli/terminal_relay.hpp"

namespace cordon::cli {

Result<int> compat_main(Arguments /*arguments*/) {
  return fail(codes::sandbox_unavailable,
              "'cordon compat' stands in for bubblewrap and landlock-run, which exist only on Linux");
}

Result<int> proxy_main(Arguments /*arguments*/) {
  return fail(codes::sandbox_unavailable, "a host list needs a network namespace, which only Linux has");
}

Result<int> authority_main(Arguments arguments) {
  return proxy_main(arguments);
}

Result<int> key_filter_main(Arguments arguments) {
  return proxy_main(arguments);
}

Result<int> gpg_main(Arguments arguments) {
  return proxy_main(arguments);
}

Result<int> tunnel_main(Arguments arguments) {
  return proxy_main(arguments);
}

Result<int> serve_target_main(Arguments /*arguments*/) {
  return std::unexpected(remote::check_can_connect().error());
}

Result<std::shared_ptr<Environment>> foreground_in(const std::string& /*target*/,
                                                   const ProviderSettings& /*settings*/) {
  return std::unexpected(remote::check_can_connect().error());
}

TerminalClaim::TerminalClaim() = default;

// NOLINTBEGIN(readability-convert-member-functions-to-static)
bool TerminalClaim::could_hold(bool /*output_is_captured*/) const {
  return false;
}

bool TerminalClaim::hold() const {
  return false;
}
// NOLINTEND(readability-convert-member-functions-to-static)

Result<Answerer> move_behind_relay(TerminalClaim /*claim*/, bool /*has_lasting_session*/) {
  return fail(codes::sandbox_unavailable, "a command can wait for an answer only on Linux");
}

}  // namespace cordon::cli

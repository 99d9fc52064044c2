// Only Linux has a keeper that decodes a command's calls. Elsewhere this process supervises the command
// itself.

#include "execution/sandbox/stand_in.hpp"
#include "launcher/portable/run.hpp"

namespace cordon::sandbox {

void StandIn::start_ahead(const std::string& /*launcher*/, bool /*captures*/, bool /*expects_namespaces*/) {}

Result<protocol::Status> StandIn::run(protocol::Plan& plan, const LauncherHooks& hooks) {
  protocol::Status status;
  const auto on_report = [&](const protocol::Report& report) {
    status.apply(report);
    if (hooks.on_progress && status.features && !status.ending && !status.failure) hooks.on_progress(status);
  };
  const Result<protocol::Ending> ending =
      launcher::run(plan, {hooks.on_output, hooks.on_error, on_report, dies_with_parent});
  if (!ending) return std::unexpected(ending.error());
  return status;
}

void StandIn::wait_for_launcher() {}

int StandIn::pass_on(const protocol::Ending& ending) {
  return launcher::pass_on(ending);
}

}  // namespace cordon::sandbox

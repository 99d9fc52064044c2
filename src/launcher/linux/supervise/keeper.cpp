#include "launcher/linux/supervise/keeper.hpp"

#include <sys/prctl.h>

#include "base/text.hpp"
#include "launcher/linux/confine/inherited.hpp"
#include "launcher/linux/confine/network.hpp"
#include "launcher/linux/supervise/process_title.hpp"
#include "launcher/linux/supervise/vigil.hpp"
#include "launcher/posix/environment.hpp"

namespace cordon::launcher {
namespace {

/// The watch acts for the command, so it must have no more power over files than the command has.
Result<> give_up_privileges(Capabilities commands) {
  const Capabilities held = effective_capabilities();
  if (geteuid() == 0 && (held & capability(CAP_SETPCAP)) != 0) limit_bounding_set(commands);
  const Capabilities kept = held & (commands | keeper_capabilities);
  if (!set_capabilities(kept, kept)) return base::system_failure("drop capabilities");
  // So that the command can neither trace this process nor reach its descriptors through /proc.
  return check(prctl(PR_SET_DUMPABLE, 0), "close the keeper to tracing");
}

Result<> report_exec_failure(const protocol::Plan& plan, const protocol::Host& host, int error) {
  const std::string why = error == ENOENT ? "command not found" : base::describe_errno(error);
  if (host.backend == protocol::Backend::custom && error != E2BIG) {
    return fail(codes::sandbox_unavailable,
                base::concat("cannot start the runner ", base::quote(plan.argv[0]), ": ", why));
  }
  std::ignore =
      base::write_all(STDERR_FILENO, base::concat("cordon: ", base::inert(plan.argv[0]), ": ", why, "\n"));
  return {};
}

Result<> run(const protocol::Plan& plan, protocol::Host host, const KeeperLinks& links) {
  CORDON_TRY(check(prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper"));
  ReopenedDescriptors inherited;
  if (protocol::uses_mounts(host.backend)) inherited = CORDON_TRY(ReopenedDescriptors::reopen(plan));
  host.exposed_input = inherited.exposed_input;
  host.exposed_output = inherited.exposed_output;
  const protocol::Assessment assessment = protocol::assess(plan, host);
  CORDON_TRY(protocol::check_promises(plan, host, assessment));

  apply_environment(plan.environment);
  if (links.courier >= 0) CORDON_TRY(open_proxy_port(links.courier));
  std::optional<Profile> profile;
  if (protocol::is_native(host.backend)) {
    profile = CORDON_TRY(Profile::prepare(plan, host));
    CORDON_TRY(give_up_privileges(profile->capabilities));
  }

  // Fails if the front has given up on this backend, and may have started the command on another.
  CORDON_TRY(base::write_all(links.channel, protocol::encode(protocol::started_record(host, assessment))));
  StartedCommand command = CORDON_TRY(start_command(plan.argv, profile ? &*profile : nullptr, links));
  if (command.exec_error != 0) CORDON_TRY(report_exec_failure(plan, host, command.exec_error));

  const Report report = [&](const protocol::Record& record) {
    std::ignore = base::write_all(links.channel, protocol::encode(record));
  };
  std::optional<Watcher> watcher;
  if (command.listener) watcher.emplace(std::move(command.listener), plan, host, profile->options, report);
  const protocol::Ending ending = keep_vigil(plan, command.process, links, watcher ? &*watcher : nullptr);
  if (watcher) watcher->finish();
  inherited.return_offsets();
  report(protocol::ended_record(ending));
  _exit(0);
}

}  // namespace

void keep(const protocol::Plan& plan, const protocol::Host& host, const KeeperLinks& links,
          const Result<>& setting) {
  // A signal that reaches both the front and the keeper is taken to have reached the command too. That would
  // be wrong for `pkill cordon`.
  set_process_title("sandbox-keeper");
  const Result<> done = setting ? run(plan, host, links) : setting;
  std::ignore = base::write_all(links.channel, protocol::encode(protocol::failed_record(done.error())));
  _exit(protocol::exit_refused);
}

}  // namespace cordon::launcher

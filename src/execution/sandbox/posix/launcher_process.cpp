#include "execution/sandbox/launcher_process.hpp"

#include <poll.h>

#include <array>
#include <memory>
#include <system_error>
#include <thread>

#include "base/descriptor.hpp"
#include "base/process.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/sandbox/posix/started_launcher.hpp"

namespace cordon::sandbox {
namespace {

void reap_in_background(base::Process process) {
  const auto shared = std::make_shared<base::Process>(std::move(process));
  try {
    std::thread([shared] { shared->wait(); }).detach();
  } catch (const std::system_error&) {
    shared->wait();
  }
}

}  // namespace

Result<protocol::Status> run_launcher(const std::string& launcher, protocol::Plan plan,
                                      const Command& command,
                                      const std::function<void(const protocol::Status&)>& on_progress,
                                      Standby* standby) {
  const bool tidies_up = plan.private_temp || !plan.create.empty() || !plan.proxy.empty();
  const std::shared_ptr<StartedLauncher> started =
      CORDON_TRY(start_launcher(launcher, std::move(plan), command, standby));
  const std::stop_callback on_stop(command.stop,
                                   [&] { std::ignore = base::write_all(started->cancel.write.get(), "x"); });

  protocol::Status status;
  std::string unread;
  std::array<pollfd, 3> sources{{{started->output.get(), POLLIN, 0},
                                 {started->errors.get(), POLLIN, 0},
                                 {started->records.get(), POLLIN, 0}}};
  // Once the command has gone, only what is already buffered is still read.
  for (bool is_running = true;;) {
    const int ready = poll(sources.data(), sources.size(), is_running ? -1 : 0);
    if (ready < 0 && errno == EINTR) continue;
    if (ready <= 0) break;
    for (const Stream stream : {Stream::output, Stream::error}) {
      pollfd& source = sources.at(std::to_underlying(stream));
      std::string bytes;
      if (source.revents != 0 && !base::read_some(source.fd, bytes)) source.fd = -1;
      if (!bytes.empty() && command.on_output) command.on_output(stream, bytes);
    }
    if (sources[2].revents == 0) continue;
    is_running = base::read_some(sources[2].fd, unread);
    while (const std::optional<protocol::Record> record = protocol::take_record(unread)) {
      status.apply(*record);
      if (on_progress && status.host && !status.ending && !status.failure) on_progress(status);
    }
    if (status.ending && !tidies_up) is_running = false;
    if (!is_running) sources[2].fd = -1;
  }

  if (status.ending && !tidies_up) {
    // All that is left is for the kernel to take the namespaces apart, which the caller need not wait for.
    reap_in_background(std::move(started->process));
    return status;
  }
  const base::ExitStatus exit = started->process.wait();
  if (status.failure) return std::unexpected(*status.failure);
  if (status.ending) return status;
  return fail(codes::sandbox_unavailable,
              base::concat(base::quote(launcher),
                           exit.signal ? " was killed by " + base::signal_name(*exit.signal) : " ended",
                           " without a verdict", status.host ? "; the command may have run in part" : ""));
}

}  // namespace cordon::sandbox

#include "launcher/portable/start_handshake.hpp"

#include <poll.h>
#include <unistd.h>

#include <cstdlib>
#include <tuple>

#include "base/process.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "launcher/posix/deadline.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon::launcher {
namespace {

/// No message of sandbox-exec, which shares the channel, holds this.
constexpr std::string_view ready_mark("\0ready", 6);
constexpr std::size_t max_complaint_bytes = 4096;

}  // namespace

void exec_when_told(int channel, const std::vector<std::string>& argv, bool is_runner) {
  std::string word;
  if (!base::write_all(channel, ready_mark) || !base::read_some(channel, word)) _exit(protocol::exit_refused);
  if (argv.empty()) _exit(0);
  execvp(argv[0].c_str(), base::c_strings(argv).data());
  const int error = errno;
  const std::string why = error == ENOENT ? "command not found" : base::describe_errno(error);
  std::ignore =
      is_runner && error != E2BIG
          ? base::write_all(channel,
                            base::concat("cannot start the runner ", base::quote(argv[0]), ": ", why))
          : base::write_all(STDERR_FILENO, base::concat("cordon: ", base::inert(argv[0]), ": ", why, "\n"));
  _exit(error == ENOENT ? 127 : 126);
}

Result<> wait_until_ready(int channel, std::int64_t timeout_ms) {
  const Deadline deadline = Deadline::in(timeout_ms);
  std::string said;
  while (!said.ends_with(ready_mark)) {
    pollfd source{channel, POLLIN, 0};
    if (poll(&source, 1, deadline.milliseconds_left()) <= 0) {
      if (!deadline.has_passed()) continue;
      return fail(codes::sandbox_unavailable,
                  base::concat("it was not ready after ", std::to_string(timeout_ms), " ms"));
    }
    if (said.size() > max_complaint_bytes || !base::read_some(channel, said)) {
      return fail(codes::sandbox_unavailable,
                  said.empty() ? "it ended without a word" : base::inert(said.substr(0, said.find('\n'))));
    }
  }
  return {};
}

Result<> tell_to_start(int channel) {
  CORDON_TRY(base::write_all(channel, "g"));
  // The child's end closes on exec.
  std::string complaint = base::read_all(channel, max_complaint_bytes).value_or("");
  if (complaint.empty()) return {};
  return fail(codes::sandbox_unavailable, std::move(complaint));
}

}  // namespace cordon::launcher

#include "frontends/cli/terminal_claim.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/environment.hpp"

namespace cordon::cli {
namespace {

enum class Use { shared = 1, relayed };

/// /dev/tty is one file for all terminals, so each has the bytes that its session's id names.
struct flock byte_for(Use use, short type) {
  return {.l_type = type,
          .l_whence = SEEK_SET,
          .l_start = (static_cast<off_t>(use) << 32) + getsid(0),
          .l_len = 1};
}

bool set_lock(const base::Descriptor& terminal, Use use, short type) {
  const struct flock byte = byte_for(use, type);
  return fcntl(terminal.get(), F_OFD_SETLK, &byte) == 0;
}

bool leads_to_a_program(int stream) {
  struct stat status{};
  return fstat(stream, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

}  // namespace

TerminalClaim::TerminalClaim() : terminal(open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC)) {
  if (terminal) set_lock(terminal, Use::shared, F_RDLCK);
}

bool TerminalClaim::could_hold(bool output_is_captured) const {
  return terminal && tcgetpgrp(terminal.get()) == getpgrp() && base::variable("TERM") != "dumb" &&
         (output_is_captured || !(leads_to_a_program(STDOUT_FILENO) || leads_to_a_program(STDERR_FILENO)));
}

bool TerminalClaim::hold() const {
  return set_lock(terminal, Use::relayed, F_WRLCK) && set_lock(terminal, Use::shared, F_UNLCK);
}

bool is_terminal_shared(int terminal) {
  struct flock byte = byte_for(Use::shared, F_WRLCK);
  return fcntl(terminal, F_OFD_GETLK, &byte) != 0 || byte.l_type != F_UNLCK;
}

}  // namespace cordon::cli

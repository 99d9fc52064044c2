#include "launcher/portable/terminal.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace cordon::launcher {

Terminal::Terminal(pid_t group)
    : device_(open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK)), group_(group) {}

Terminal::~Terminal() {
  // A pager in our own group may have been stopped for wanting it meanwhile.
  if (take_back()) kill(0, SIGCONT);
}

bool Terminal::is_ours_alone() const {
  return device_ && getpgrp() == getpid() && isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0;
}

bool Terminal::lend() {
  if (!device_ || tcgetpgrp(device_.get()) != getpgrp() || tcsetpgrp(device_.get(), group_) != 0)
    return false;
  return is_lent_ = true;
}

bool Terminal::take_back() {
  if (!std::exchange(is_lent_, false)) return false;
  // A shell may have passed it on to a job that has ended since.
  const pid_t holder = tcgetpgrp(device_.get());
  const bool is_commands = holder == group_ || (holder > 1 && kill(-holder, 0) != 0 && errno == ESRCH);
  return is_commands && tcsetpgrp(device_.get(), getpgrp()) == 0;
}

void adopt_terminal() {
  if (getsid(0) == getpid() && isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0)
    ioctl(STDIN_FILENO, TIOCSCTTY, 0);
}

}  // namespace cordon::launcher

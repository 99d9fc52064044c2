#include "execution/shell/native_shell.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <tuple>

#include "base/files.hpp"
#include "base/result.hpp"

namespace cordon::shell {

std::string default_shell() {
  return base::is_executable_file("/bin/bash") ? "/bin/bash" : "bash";
}

Language language() {
  return Language::bash;
}

std::vector<std::string> script_argv(const std::string& shell, std::string_view script) {
  // `--` keeps a script that starts with a dash from being read as options.
  return {shell, "-c", "--", std::string(script)};
}

std::size_t max_argument_bytes() {
  // Linux allows 32 pages, the terminator included; other systems allow no less.
  return 32 * sysconf(_SC_PAGESIZE) - 1;
}

std::size_t max_commands_at_once() {
  constexpr rlim_t descriptors_each = 12;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::max<rlim_t>(limit.rlim_cur / descriptors_each, 2);
}

std::size_t feed(int descriptor, std::string_view bytes, const std::stop_token& stop, bool patient) {
  constexpr int pause_ms = 10;
  constexpr int most_pauses = 300;
  fcntl(descriptor, F_SETFL, O_NONBLOCK);
  std::size_t written = 0;
  for (int pauses = 0;
       written < bytes.size() && !stop.stop_requested() && (patient || pauses < most_pauses);) {
    const ssize_t count = write(descriptor, bytes.data() + written, bytes.size() - written);
    if (count > 0) {
      written += count;
      pauses = 0;
    } else if (errno == EAGAIN || errno == EINTR) {
      pollfd writable{descriptor, POLLOUT, 0};
      poll(&writable, 1, pause_ms);
      ++pauses;
    } else {
      break;
    }
  }
  return written;
}

Result<Pty> Pty::open() {
  Pty pty;
  pty.controller_ = base::Descriptor(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK));
  const int controller = pty.controller_.get();
  std::array<char, 128> path{};
  if (controller < 0 || grantpt(controller) != 0 || unlockpt(controller) != 0 ||
      ptsname_r(controller, path.data(), path.size()) != 0) {
    return base::system_failure("open a terminal");
  }
  pty.path_ = path.data();
  pty.terminal_ = base::Descriptor(::open(path.data(), O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!pty.terminal_) return base::system_failure("open", pty.path_);
  const winsize size{.ws_row = 50, .ws_col = 200};
  ioctl(controller, TIOCSWINSZ, &size);
  pty.wake_ = CORDON_TRY(base::make_pipe());
  return pty;
}

void Pty::relay(const std::function<void(std::string_view)>& show, const std::stop_token& stop) const {
  const std::stop_callback wake(stop, [this] { std::ignore = base::write_all(wake_.write.get(), "x"); });
  const auto show_some = [&] {
    std::string bytes;
    const bool got = base::read_some(controller_.get(), bytes);
    if (got) show(bytes);
    return got;
  };
  std::array<pollfd, 2> watched{{{controller_.get(), POLLIN, 0}, {wake_.read.get(), POLLIN, 0}}};
  while (!stop.stop_requested()) {
    poll(watched.data(), watched.size(), -1);
    if (!show_some() && (watched[0].revents & (POLLHUP | POLLERR)) != 0) break;
  }
  // Bounded, in case something outside the command has opened the terminal and keeps writing.
  for (int reads = 0; reads < 256 && show_some(); ++reads) {
  }
}

}  // namespace cordon::shell

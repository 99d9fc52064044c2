#include <fcntl.h>
#include <poll.h>
#include <sys/select.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <tuple>

#include "base/descriptor.hpp"
#include "base/result.hpp"
#include "calls/approval/exchanges.hpp"

// A confined command has had this terminal. It may have left any modes, half an escape sequence, or a query
// whose reply is still on its way as if typed.

namespace cordon::approval {
namespace {

constexpr char control(char key) {
  return static_cast<char>(key & 0x1f);
}

// Ends an open sequence or string; then plain attributes, the ASCII character set, wrapping, a visible
// cursor, and the whole screen as the scrolling region.
constexpr std::string_view reset_display =
    "\x18\x1b\\\x1b[0m\x1b(B\x0f\x1b[?7h\x1b[?25h\x1b"
    "7\x1b[r\x1b"
    "8\r\n";

constexpr int quiet_ms = 100;
constexpr int most_quiet_waits = 20;

bool is_foreground(int terminal) {
  return tcgetpgrp(terminal) == getpgrp();
}

/// False while another process has a question open on this terminal. Closing `terminal` ends the claim.
bool claim(int terminal) {
  // /dev/tty is one file for all terminals, so each locks the byte that its session's id names.
  struct flock byte{};
  byte.l_type = F_WRLCK;
  byte.l_whence = SEEK_SET;
  byte.l_start = getsid(0);
  byte.l_len = 1;
  return fcntl(terminal, F_SETLK, &byte) == 0 || (errno != EAGAIN && errno != EACCES);
}

/// Says why the wait ended, if it did before `take` succeeded.
template <class Take>
std::optional<Exchange::End> wait_for_turn(const AnswerDeadline& waiting, const Take& take) {
  while (!take()) {
    if (const std::optional<Exchange::End> end = waiting.run_out()) return end;
    poll(nullptr, 0, AnswerDeadline::slice_ms);
  }
  return std::nullopt;
}

/// Known modes for as long as it lives. Ctrl-C is read as a key, so that the cancellation gets logged.
class PromptModes {
 public:
  PromptModes(int terminal, const termios& found) : terminal_(terminal), found_(found) {}
  PromptModes(const PromptModes&) = delete;
  PromptModes& operator=(const PromptModes&) = delete;
  ~PromptModes() {
    if (is_foreground(terminal_)) tcsetattr(terminal_, TCSANOW, &found_);
  }

  [[nodiscard]] Result<> enter() const {
    termios modes = found_;
    modes.c_iflag = ICRNL | (found_.c_iflag & IUTF8);
    modes.c_oflag = OPOST | ONLCR;
    modes.c_lflag = ICANON | ECHO | ECHOE | ECHOK | ECHOCTL;
    std::ranges::fill(modes.c_cc, _POSIX_VDISABLE);
    modes.c_cc[VERASE] = found_.c_cc[VERASE] == '\b' ? '\b' : '\x7f';
    modes.c_cc[VKILL] = control('U');
    modes.c_cc[VEOF] = control('D');
    modes.c_cc[VEOL] = control('C');
    CORDON_TRY(base::check(tcsetattr(terminal_, TCSANOW, &modes), "set the terminal's modes"));
    return base::check(tcflow(terminal_, TCOON), "resume the terminal's output");
  }

 private:
  int terminal_;
  termios found_;
};

bool has_line(int terminal, int milliseconds) {
  pollfd readable{terminal, POLLIN, 0};
  if (poll(&readable, 1, milliseconds) <= 0) return false;
  if ((readable.revents & POLLNVAL) == 0 || terminal >= FD_SETSIZE) return true;
  // macOS cannot poll /dev/tty.
  fd_set only{};
  FD_SET(terminal, &only);
  timeval patience{.tv_sec = 0, .tv_usec = milliseconds * 1000};
  return select(terminal + 1, &only, nullptr, nullptr, &patience) > 0;
}

/// Discards input until none has come for a moment.
void discard_input(int terminal) {
  for (int waits = 0; waits < most_quiet_waits; ++waits) {
    const bool more = has_line(terminal, quiet_ms);
    tcflush(terminal, TCIFLUSH);
    if (!more) return;
  }
}

Exchange read_answer(int terminal, const AnswerDeadline& waiting) {
  while (!has_line(terminal, AnswerDeadline::slice_ms)) {
    if (const std::optional<Exchange::End> end = waiting.run_out()) return {.end = *end};
  }
  Exchange exchange;
  if (!base::read_some(terminal, exchange.text) || !exchange.text.ends_with('\n')) {
    return {.end = Exchange::End::cancelled};
  }
  exchange.text.pop_back();
  return exchange;
}

}  // namespace

bool is_interactive() {
  return is_foreground(STDIN_FILENO) && is_foreground(STDOUT_FILENO) && is_foreground(STDERR_FILENO);
}

Result<Exchange> exchange_with_terminal(std::string_view prompt, std::chrono::milliseconds patience,
                                        const std::stop_token& stop) {
  // With two questions open, nobody could tell which one a yes was for.
  static constinit std::mutex one_question;
  const AnswerDeadline waiting(patience, stop);
  std::unique_lock turn(one_question, std::defer_lock);
  if (const auto end = wait_for_turn(waiting, [&] { return turn.try_lock(); })) return Exchange{.end = *end};

  const base::Descriptor terminal(open("/dev/tty", O_RDWR | O_CLOEXEC | O_NONBLOCK));
  if (!terminal) return base::system_failure("open the terminal");
  const auto need_not_wait = [&] { return !is_foreground(terminal.get()) || claim(terminal.get()); };
  if (const auto end = wait_for_turn(waiting, need_not_wait)) return Exchange{.end = *end};
  termios found{};
  if (tcgetattr(terminal.get(), &found) != 0) return base::system_failure("read the terminal's modes");
  if (!is_foreground(terminal.get()) || !claim(terminal.get()))
    return fail(codes::io_error, "this process is in the background");
  const PromptModes modes(terminal.get(), found);
  CORDON_TRY(modes.enter());
  CORDON_TRY(base::write_all(terminal.get(), reset_display));
  discard_input(terminal.get());
  CORDON_TRY(base::write_all(terminal.get(), prompt));

  Exchange exchange = read_answer(terminal.get(), waiting);
  if (exchange.end != Exchange::End::answered) std::ignore = base::write_all(terminal.get(), "\n");
  return exchange;
}

}  // namespace cordon::approval

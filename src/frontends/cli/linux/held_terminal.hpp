#pragma once

#include <termios.h>

#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "frontends/cli/linux/screen_record.hpp"
#include "launcher/posix/deadline.hpp"

namespace cordon::cli {

/// Joins the real terminal to the command's, and parts them while a question is shown.
class HeldTerminal {
 public:
  /// `inner` is the far end of the command's terminal, and does not block.
  HeldTerminal(int real, int inner) : real_(real), inner_(inner) {}

  /// Makes the real terminal pass every key on, if this process is in its foreground. Call it often.
  void take();
  /// Puts back the modes that it had.
  void release();
  void copy_size() const;

  /// What to poll the two terminals for, and until when.
  [[nodiscard]] short real_events() const;
  [[nodiscard]] short inner_events() const;
  [[nodiscard]] launcher::Deadline deadline() const;
  /// False once the real terminal has gone.
  bool read_keys();
  void write_keys();
  /// Whether the last keys held Ctrl-Z. True once.
  [[nodiscard]] bool take_stop_key() { return std::exchange(has_stop_key_, false); }
  /// False if there was none.
  bool pass_output(std::size_t most = 1 << 16);

  /// The last line of `prompt` is where the answer is typed. False in the background.
  [[nodiscard]] bool show_question(std::string prompt);
  [[nodiscard]] bool has_question() const { return question_.has_value(); }
  /// Call it often. Gives the line once it is typed, or Ctrl-C as a line of its own.
  [[nodiscard]] std::optional<std::string> take_answer();
  void remove_question();

 private:
  struct Question {
    std::string prompt;
    std::string typed;
    bool is_complete = false;
    bool is_shown = false;
    /// Keys count only once the keyboard has been still until then.
    launcher::Deadline still_until;
    bool takes_keys = false;
    /// What the terminal sends once it has caught up with the question, and what it has sent so far.
    std::string awaited_reply;
    std::string received;
  };

  void draw_question();
  void pass_keys(const std::string& keys);
  void type(std::string_view keys);
  void show(std::string_view bytes) const;

  int real_;
  int inner_;
  /// Set while the modes are ours.
  std::optional<termios> found_;
  std::string unsent_keys_;
  bool has_stop_key_ = false;
  ScreenRecord screen_;
  std::optional<Question> question_;
};

}  // namespace cordon::cli

#pragma once

#include <map>
#include <string>
#include <string_view>

namespace cordon::cli {

/// Follows what a program sends to a terminal, far enough to borrow the screen and give it back.
///
/// The normal screen is kept by the terminal itself, while the alternate one is borrowed. A program that is
/// on the alternate screen has its drawing replayed, without anything that the terminal would answer.
class ScreenRecord {
 public:
  void add(std::string_view bytes);

  /// False in the middle of a character or of a control sequence.
  [[nodiscard]] bool is_at_boundary() const { return state_ == State::text && missing_bytes_ == 0; }
  /// Gives an empty screen with plain modes.
  [[nodiscard]] std::string borrow() const;
  [[nodiscard]] std::string give_back() const;
  /// The drawing was too long to keep, so the program has to draw again.
  [[nodiscard]] bool needs_redraw() const { return is_on_alternate_ && is_drawing_lost_; }

 private:
  enum class State { text, escape, control_sequence, control_string };

  void add_text(char byte);
  void end_escape(char last);
  void end_control_sequence(char last);
  void set_mode(int mode, bool is_on);
  void keep(std::string_view bytes);
  /// Those that are not as a question needs them. With `as_found`, puts them back instead.
  [[nodiscard]] std::string change_modes(bool as_found, bool also_layout) const;

  State state_ = State::text;
  /// What has followed the ESC or the CSI.
  std::string sequence_;
  int missing_bytes_ = 0;

  std::map<int, bool> modes_;
  std::string scrolling_region_;
  bool has_keyboard_protocol_ = false;
  bool is_on_alternate_ = false;
  std::string drawing_;
  bool is_drawing_lost_ = false;
};

}  // namespace cordon::cli

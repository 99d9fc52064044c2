#include "frontends/cli/linux/screen_record.hpp"

#include <bit>
#include <utility>

#include "base/text.hpp"

namespace cordon::cli {
namespace {

constexpr char escape = '\x1b';
constexpr std::size_t max_sequence_bytes = 256;
constexpr std::size_t max_drawing_bytes = std::size_t{1} << 20;

struct PrivateMode {
  int number;
  bool for_question;
  /// It moves the cursor or shapes the drawing, so a replay has to set it in its turn.
  bool is_layout = false;
};

// Origin, wrapping, margins; the cursor; reports of the mouse and the focus; pasting; held-back output.
constexpr PrivateMode private_modes[] = {{6, false, true}, {7, true, true}, {69, false, true}, {25, true},
                                         {9, false},       {1000, false},   {1002, false},     {1003, false},
                                         {1004, false},    {2004, false},   {2026, false}};
constexpr int alternate_screen_modes[] = {47, 1047, 1049};

/// The last bytes of the sequences that draw or move. None of them is answered.
constexpr std::string_view drawing_sequences = "@ABCDEFGHIJKLMPSTXZ`abdefghlmrsu";
constexpr std::string_view drawing_escapes = "78DEHM";

// Ends an open sequence or string, the VT52 mode, and output to a printer.
constexpr std::string_view abandon_sequence = "\x18\x1b\\\x1b<\x1b[4i";
// Plain attributes, ASCII, no insertion, the whole screen as the scrolling region, and nothing on it.
constexpr std::string_view blank_screen = "\x1b[0m\x1b(B\x0f\x1b[4l\x1b[r\x1b[H\x1b[2J";

std::string mode_sequence(int mode, bool is_on) {
  return base::concat("\x1b[?", std::to_string(mode), is_on ? "h" : "l");
}

}  // namespace

void ScreenRecord::add(std::string_view bytes) {
  for (const char byte : bytes) {
    if (byte == escape || byte == '\x18' || byte == '\x1a') {
      state_ = byte == escape ? State::escape : State::text;
      sequence_.clear();
      missing_bytes_ = 0;
    } else if (state_ == State::control_string) {
      if (byte == '\a') state_ = State::text;
    } else if (state_ == State::text || static_cast<unsigned char>(byte) < ' ') {
      add_text(byte);
    } else if (byte >= (state_ == State::escape ? '0' : '@')) {
      state_ == State::escape ? end_escape(byte) : end_control_sequence(byte);
    } else if (sequence_.size() < max_sequence_bytes) {
      sequence_ += byte;
    }
  }
}

void ScreenRecord::add_text(char byte) {
  const int leading_ones = std::countl_one(static_cast<unsigned char>(byte));
  missing_bytes_ = std::max(leading_ones == 1 ? missing_bytes_ - 1 : leading_ones - 1, 0);
  // A bell, and a request for the terminal's name.
  if (byte != '\a' && byte != '\x05') keep({&byte, 1});
}

void ScreenRecord::end_escape(char last) {
  state_ = State::text;
  if (!sequence_.empty()) {
    if (sequence_ == "(" || sequence_ == ")") keep(base::concat("\x1b", sequence_, std::string(1, last)));
  } else if (last == '[') {
    state_ = State::control_sequence;
  } else if (std::string_view("]PX^_").contains(last)) {
    state_ = State::control_string;
  } else if (last == 'c') {
    *this = {};
  } else if (drawing_escapes.contains(last)) {
    keep(std::string{escape, last});
  }
}

void ScreenRecord::end_control_sequence(char last) {
  state_ = State::text;
  if (sequence_.starts_with('?') && (last == 'h' || last == 'l')) {
    for (const std::string_view number : base::split(std::string_view(sequence_).substr(1), ';'))
      set_mode(base::parse_number<int>(number).value_or(0), last == 'h');
    return;
  }
  if (last == 'u' && (sequence_.starts_with('>') || sequence_.starts_with('=')))
    has_keyboard_protocol_ = true;
  if (sequence_.find_first_not_of("0123456789;:") != std::string::npos || !drawing_sequences.contains(last))
    return;
  const std::string whole = base::concat("\x1b[", sequence_, std::string(1, last));
  if (last == 'r') scrolling_region_ = whole;
  if (last == 'J' && sequence_ == "2" && std::exchange(is_drawing_lost_, false)) drawing_ = scrolling_region_;
  keep(whole);
}

void ScreenRecord::set_mode(int mode, bool is_on) {
  if (base::contains(alternate_screen_modes, mode) && std::exchange(is_on_alternate_, is_on) != is_on) {
    drawing_ = scrolling_region_;
    is_drawing_lost_ = false;
  }
  const auto known = std::ranges::find(private_modes, mode, &PrivateMode::number);
  if (known == std::end(private_modes)) return;
  modes_[mode] = is_on;
  if (known->is_layout) keep(mode_sequence(mode, is_on));
}

void ScreenRecord::keep(std::string_view bytes) {
  if (!is_on_alternate_ || is_drawing_lost_) return;
  drawing_ += bytes;
  is_drawing_lost_ = drawing_.size() > max_drawing_bytes;
  if (is_drawing_lost_) drawing_.clear();
}

std::string ScreenRecord::change_modes(bool as_found, bool also_layout) const {
  std::string sequences;
  for (const PrivateMode& mode : private_modes) {
    const auto found = modes_.find(mode.number);
    const bool differs = found != modes_.end() && found->second != mode.for_question;
    // A question sets them all, in case a sequence has meant more to the terminal than it did here.
    if (!as_found || (differs && (also_layout || !mode.is_layout)))
      sequences += mode_sequence(mode.number, as_found != mode.for_question);
  }
  if (has_keyboard_protocol_) sequences += as_found ? "\x1b[<u" : "\x1b[>0u";
  return sequences;
}

std::string ScreenRecord::borrow() const {
  return base::concat(abandon_sequence, is_on_alternate_ ? "" : "\x1b[?1049h", change_modes(false, true),
                      blank_screen);
}

// Leaving the alternate screen also brings back the cursor and the attributes.
std::string ScreenRecord::give_back() const {
  if (is_on_alternate_) return base::concat(blank_screen, drawing_, change_modes(true, is_drawing_lost_));
  return base::concat(blank_screen, scrolling_region_, change_modes(true, true), "\x1b[?1049l");
}

}  // namespace cordon::cli

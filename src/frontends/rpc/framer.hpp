#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::rpc {

struct Limits {
  std::size_t bytes = std::size_t{8} << 20;
  std::size_t depth = 64;
  /// In one object. Parsing one takes time with the square of this.
  std::size_t members = 1024;
  /// In one message. A parsed value takes many times the bytes of its text.
  std::size_t values = 200'000;
};

/// One line of input.
struct Frame {
  /// Without its ending. Empty when the line is over a limit.
  std::string text;
  /// The limit that it is over, as a sentence.
  std::string excess;
  /// The JSON text of a request's `id`, so that even a refused request can be answered.
  std::string request_id;
};

/// Cuts a byte stream into lines and measures each as it goes by, so that no parser meets one over the limits
/// and none is held in memory. Skips blank lines.
class Framer {
 public:
  explicit Framer(Limits limits = {}) : limits_(limits) {}
  void feed(std::string_view bytes, const std::function<void(Frame)>& deliver);

 private:
  struct Line {
    Frame frame;
    std::size_t depth = 0;
    std::size_t values = 0;
    /// Members so far at each open level, as far down as the limit.
    std::vector<std::size_t> members;
    bool in_string = false;
    bool escaped = false;
    /// The start of the top-level member's name or value that is being read.
    std::string token;
    std::string member;
    bool has_method = false;
  };

  void scan(char c);
  void scan_top_level(char c);
  void exceed(std::string_view what, std::size_t limit, std::string_view unit);

  Limits limits_;
  Line line_;
};

}  // namespace cordon::rpc

#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "cordon/error.hpp"

namespace cordon::base {

/// Owns one descriptor. Closing leaves errno alone.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(long number) : number_(static_cast<int>(number)) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { reset(); }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }
  void reset();

 private:
  int number_ = -1;
};

struct Pipe {
  Descriptor read;
  Descriptor write;
};

/// Both ends close on exec.
[[nodiscard]] Result<Pipe> make_pipe();

/// Waits where the descriptor is non-blocking.
[[nodiscard]] Result<> write_all(int descriptor, std::string_view bytes);
/// One read, appended to `out`. False at the end of input or on an error.
bool read_some(int descriptor, std::string& out);
/// Reads to the end, or until it has more than `limit` bytes.
[[nodiscard]] Result<std::string> read_all(int descriptor, std::size_t limit);

}  // namespace cordon::base

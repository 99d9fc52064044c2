#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "cordon/shell.hpp"
#include "execution/shell/spill.hpp"

namespace cordon::shell {

/// One stream, in bounded memory.
class OutputBuffer {
 public:
  OutputBuffer(const OutputLimits& limits, std::shared_ptr<SpillDirectory> spills)
      : limits_(limits), spills_(std::move(spills)) {}

  void append(std::string_view bytes);
  /// No more will come.
  void close();
  /// As much of it as is still held.
  [[nodiscard]] std::string_view untaken() const;
  /// Until `close`, holds back a UTF-8 sequence that is still incomplete.
  [[nodiscard]] CapturedOutput take();

 private:
  void spill(std::string_view bytes);

  OutputLimits limits_;
  std::shared_ptr<SpillDirectory> spills_;
  /// The end of the stream, taken or not.
  std::string tail_;
  std::uint64_t total_ = 0;
  std::uint64_t taken_ = 0;
  std::uint64_t spilled_ = 0;
  SpillFile file_;
  std::string spill_problem_;
  bool closed_ = false;
};

}  // namespace cordon::shell

#pragma once

#include "base/process.hpp"
#include "launcher/linux/kernel.hpp"
#include "launcher/protocol/linux/helpers.hpp"

namespace cordon::launcher {

/// See `protocol/linux/helpers.hpp`.
class Helper {
 public:
  ~Helper() { stop(); }

  /// Returns the texts of its answer. It has `descriptors` from 3 on.
  [[nodiscard]] Result<protocol::Strings> start(const protocol::Plan& plan, const char* job,
                                                std::vector<int> descriptors = {});
  /// Waits while it tidies up.
  void stop();
  /// -1 if none runs.
  [[nodiscard]] int channel() const { return channel_.get(); }

 private:
  std::optional<base::Process> process_;
  Descriptor channel_;
};

}  // namespace cordon::launcher

#pragma once

#include <functional>
#include <string_view>

namespace cordon::launcher {

/// A captured stream of the command's, which the front reads while it waits.
struct Tap {
  int descriptor;
  std::function<void(std::string_view)> consume;
};

}  // namespace cordon::launcher

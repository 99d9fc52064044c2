#pragma once

#include "cordon/error.hpp"

namespace cordon::launcher {

/// The console that the command shares with this process. While this lives, Ctrl-C is left to the command.
class SharedConsole {
 public:
  SharedConsole() = default;
  SharedConsole(const SharedConsole&) = delete;
  SharedConsole& operator=(const SharedConsole&) = delete;
  ~SharedConsole();

  [[nodiscard]] Result<> enter(bool confined);

 private:
  bool entered_ = false;
  bool confined_ = false;
};

}  // namespace cordon::launcher

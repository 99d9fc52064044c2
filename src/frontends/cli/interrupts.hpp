#pragma once

#include <stop_token>
#include <vector>

namespace cordon::cli {

/// While it lives, a signal that would end cordon stops `source` instead, so that an open question can be
/// withdrawn and logged. The destructor then delivers the signal. One at a time, in a program with one
/// thread.
class DeferredInterrupts {
 public:
  explicit DeferredInterrupts(std::stop_source source);
  DeferredInterrupts(const DeferredInterrupts&) = delete;
  DeferredInterrupts& operator=(const DeferredInterrupts&) = delete;
  ~DeferredInterrupts();

 private:
  std::stop_source source_;
  std::vector<int> deferred_;
};

}  // namespace cordon::cli

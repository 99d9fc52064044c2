#pragma once

#include <map>

#include "base/descriptor.hpp"

namespace cordon::journal {

/// Counts how often anybody closes a file that they had opened for writing.
class CloseCounter {
 public:
  /// A key, or -1 if the user's limits allow no more.
  [[nodiscard]] int watch(int handle, bool wants_opens);
  void forget(int key);
  /// Call this first, to bring the counts up to date.
  void read();
  [[nodiscard]] unsigned closes(int key) const { return files_.at(key).closes; }
  /// Readable when there is news. May be -1.
  [[nodiscard]] int descriptor() const { return events_.get(); }

 private:
  struct Watched {
    unsigned users = 0;
    unsigned closes = 0;
  };

  base::Descriptor events_;
  std::map<int, Watched> files_;
};

}  // namespace cordon::journal

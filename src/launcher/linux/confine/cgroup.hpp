#pragma once

#include "launcher/linux/kernel.hpp"

namespace cordon::launcher {

/// A cgroup with a plan's limits, for one command. It is made beside this process's own, and only in a tree
/// that is the user's to manage.
class Cgroup {
 public:
  Cgroup() = default;
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup();

  /// Does nothing where there can be none that the command could not leave.
  void make(const protocol::Plan& plan);
  /// -1 if there is none.
  [[nodiscard]] int directory() const { return directory_.get(); }

 private:
  std::string path_;
  Descriptor directory_;
};

}  // namespace cordon::launcher

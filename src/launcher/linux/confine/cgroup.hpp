#pragma once

#include "base/process.hpp"
#include "launcher/linux/kernel.hpp"

namespace cordon::launcher {

/// A cgroup with a plan's limits, for one command. It is made beside this process's own, and only in a tree
/// that is the user's to manage. Where the user's systemd manages that, it is asked for a scope.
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
  /// Returns the scope's cgroup, or nothing. It lies in the cgroup `slice`, and so under the limits of that.
  [[nodiscard]] std::string ask_systemd_for_a_scope(const std::string& slice);

  /// The scope lasts as long as this process, which reads that socket.
  std::optional<base::Process> scope_holder_;
  Descriptor to_scope_holder_;
  std::string path_;
  Descriptor directory_;
};

}  // namespace cordon::launcher

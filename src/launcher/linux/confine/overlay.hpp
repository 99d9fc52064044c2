#pragma once

#include <string>
#include <vector>

#include "launcher/linux/confine/mounts.hpp"

namespace cordon::launcher {

/// What a keeper needs of the overlays.
struct OverlayLinks {
  /// A part of one, as a mount that is not attached yet, and where it belongs. The outer ones come first.
  struct Branch {
    std::string path;
    int tree = -1;
  };
  std::vector<Branch> branches;
  int temp_lock = -1;
  int caches_lock = -1;
};

/// One launch's share in an overlay: the host's directories below, and a layer that takes the changes above.
///
/// The kernel leaves two mounts of one layer undefined, so overlapping launches use one mount. It lives in a
/// mount namespace that no process is in: each front holds it by a descriptor, and names that descriptor in a
/// lock on the layer. The kernel drops both when a front dies.
struct SharedOverlay {
  /// It goes last, when nothing is mounted any more. The keeper keeps it open, so that the layer counts as
  /// used for as long as the command may run.
  Descriptor lock;
  Descriptor mounts;
  std::vector<Graft> branches;
  /// From fspick, for each mount that the branches come from.
  std::vector<Descriptor> filesystems;

  /// Has the kernel forget the names that it has looked up, which the host may have changed since.
  void refresh() const;
};

/// `lower` is a list of paths. False, with errno set, on failure.
[[nodiscard]] bool mount_overlay(const Descriptor& place, const std::string& lower, const Descriptor& upper,
                                 const Descriptor& work);

/// Those of a plan's overlays that could be had.
class Overlays {
 public:
  /// For the front, before it enters any other namespace.
  void join(const protocol::Plan& plan);

  /// `plan` as it holds on `backend`: without the overlays that the command will not have.
  [[nodiscard]] protocol::Plan settle(protocol::Plan plan, protocol::Backend backend) const;

  void refresh() const {
    temp_.refresh();
    caches_.refresh();
  }

  [[nodiscard]] OverlayLinks links() const;

 private:
  SharedOverlay temp_;
  SharedOverlay caches_;
};

}  // namespace cordon::launcher

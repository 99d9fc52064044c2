#pragma once

#include <string>
#include <vector>

#include "launcher/linux/kernel.hpp"

namespace cordon::launcher {

/// A part of an overlay, as a mount that is not attached yet, and where it belongs.
struct Branch {
  std::string path;
  Descriptor tree;
};

/// One launch's share in an overlay: the host's directories below, and a layer that takes the changes above.
///
/// The kernel leaves two mounts of one layer undefined, so overlapping launches use one mount. It lives in a
/// mount namespace that no process is in: each front holds it by a descriptor, and names that descriptor in a
/// lock on the layer. The kernel drops both when a front dies.
class SharedOverlay {
 public:
  SharedOverlay() = default;
  SharedOverlay(SharedOverlay&&) = default;
  SharedOverlay& operator=(SharedOverlay&&) = default;

  /// For the front. `nested` are the host's paths that will be mounted on top, if they lie in the overlay.
  [[nodiscard]] static Result<SharedOverlay> join(const protocol::Overlay& overlay,
                                                  const std::vector<std::string>& nested);

  [[nodiscard]] const std::vector<Branch>& branches() const { return branches_; }
  /// The keeper keeps this open, so that the layer counts as used for as long as the command may run.
  [[nodiscard]] int lock() const { return lock_.get(); }

 private:
  // The lock goes last, when nothing is mounted any more.
  Descriptor lock_;
  Descriptor mounts_;
  std::vector<Branch> branches_;
};

/// Those of a plan's overlays that could be had.
class Overlays {
 public:
  /// For the front, before it enters any other namespace.
  void join(const protocol::Plan& plan);

  /// `plan` as it holds on `backend`: without the overlays that the command will not have.
  [[nodiscard]] protocol::Plan settle(protocol::Plan plan, protocol::Backend backend) const;

  /// The outer ones come first.
  [[nodiscard]] std::vector<const Branch*> branches() const;
  [[nodiscard]] std::vector<int> locks() const { return {temp_.lock(), caches_.lock()}; }

 private:
  SharedOverlay temp_;
  SharedOverlay caches_;
};

}  // namespace cordon::launcher

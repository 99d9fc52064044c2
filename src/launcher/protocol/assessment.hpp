#pragma once

#include <string>
#include <vector>

#include "cordon/outcome.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon::protocol {

/// The Landlock ABI that brought each feature.
namespace landlock_abi {
inline constexpr int reparenting = 2;
inline constexpr int truncation = 3;
inline constexpr int tcp = 4;
inline constexpr int device_ioctls = 5;
inline constexpr int scopes = 6;
inline constexpr int socket_paths = 9;
}  // namespace landlock_abi

/// What a backend has to work with.
struct BackendFeatures {
  Backend backend = Backend::none;
  /// 0 when Landlock is not applied.
  int landlock_abi = 0;
  bool watch = false;
  /// A descriptor handed in for reading still leads to the host's own, writable mount.
  bool exposed_input = false;
  /// The same for one handed in for writing, whose contents are the command's to change but whose metadata is
  /// not.
  bool exposed_output = false;
  /// A mount that the host makes later would arrive writable.
  bool receives_mounts = false;
  /// The command has the overlay of `Plan::files.caches`, or of `Plan::files.temp`.
  bool overlays_caches = false;
  bool overlays_temp = false;
  /// The kernel keeps the plan's limits.
  bool has_cgroup = false;
};

struct Assessment {
  std::vector<std::string> gaps;
  GuardReport guards;

  [[nodiscard]] Enforcement enforcement() const {
    return gaps.empty() ? Enforcement::full : Enforcement::partial;
  }
};

/// What `plan` achieves on `features`. Both the provider's promise and the launcher's report come from here.
[[nodiscard]] Assessment assess(const Plan& plan, const BackendFeatures& features);

/// Fails if that is less than the plan demands.
[[nodiscard]] Result<> check_promises(const Plan& plan, const BackendFeatures& features,
                                      const Assessment& achieved);

/// Why each backend of a chain could not serve, as one error.
class ChainFailure {
 public:
  /// False if the chain is to end here.
  bool add(Backend backend, const Error& error);
  [[nodiscard]] const Error& error() const { return error_; }

 private:
  Error error_{std::string(codes::sandbox_unavailable), ""};
};

/// In the message of a backend that would work with fewer paths.
inline constexpr std::string_view past_the_limit = " are past the limit of ";

/// Whether a backend failed for want of descriptors, memory, processes or mounts. That says nothing about the
/// host's backends, so a weaker one must not take its place. It goes by the words, which are all that
/// bubblewrap gives.
[[nodiscard]] bool is_shortage(const Error& error);

/// Landlock's scope on abstract sockets has no exceptions, so one allowed name leaves them all to the watch.
[[nodiscard]] bool allows_no_abstract_socket(const Plan& plan);
/// Whether a closed network that has no namespace has a loopback all the same, which the watch serves.
[[nodiscard]] bool brokers_tcp(const Plan& plan, const BackendFeatures& features);
/// Whether the kernel alone, without the watch, tells allowed sockets from the host's.
[[nodiscard]] bool kernel_guards_sockets(const Plan& plan, const BackendFeatures& features);

}  // namespace cordon::protocol

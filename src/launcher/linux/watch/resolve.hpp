#pragma once

#include "launcher/linux/watch/caller.hpp"
#include "launcher/linux/watch/decode.hpp"
#include "launcher/protocol/path_rules.hpp"

namespace cordon::launcher {

using protocol::Effect;
using protocol::PathRules;

/// Where a name leads for the caller.
struct Resolved {
  /// Link-free. Also set when only the last component is absent, or the way leads into a hidden directory.
  std::string path;
  /// Set if the object exists.
  Descriptor object;
  /// The directory that holds, or would hold, the last component. Always set for `Parent::needed`.
  Descriptor parent;
  bool is_same_description = false;
  struct stat status{};
  int error = 0;
};

/// A call's names as the watch found them in the command's view.
struct CallNames {
  Resolved target;
  /// For a rename or a link.
  Resolved source;
};

enum class Parent { not_needed, needed };

struct PlainPath {
  /// Empty if a link is involved.
  std::string path;
  /// Absent if there was no need to look.
  std::optional<bool> exists;
};
/// Where `name` leads, in two or three system calls.
[[nodiscard]] PlainPath resolve_plain(const Name& name, const Caller& caller);

/// Pins the object that `name` leads to, as the kernel would find it for the caller.
[[nodiscard]] Resolved resolve(const Name& name, Caller& caller, const PathRules& paths, Parent parent);

/// By this thread's credentials. A refusal leaves errno set.
[[nodiscard]] bool may_access(const Descriptor& object, int access);

}  // namespace cordon::launcher

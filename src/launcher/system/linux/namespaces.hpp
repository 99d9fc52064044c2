#pragma once

#include <sys/types.h>

#include "cordon/error.hpp"

namespace cordon::launcher {

/// The launcher's first argument if its call comes at once, and will probably want namespaces of its own.
inline constexpr const char* early_flag = "--early";

/// Like fork, with the child in new namespaces of the `CLONE_NEW*` kinds. Without CAP_SYS_ADMIN they sit in a
/// new user namespace, where the caller keeps its ids. A failure in the child is returned in the child.
struct Forked {
  pid_t child = -1;
  Result<> ready;
};
[[nodiscard]] Forked fork_into_namespaces(unsigned long kinds);

/// The same, with the child also in the `joined` kinds of the namespaces of `holder`, a pidfd. This process
/// stays in its own.
[[nodiscard]] Forked fork_into_namespaces_of(int holder, int joined, unsigned long kinds);

/// For the first process of a user namespace, with the ids that it had outside.
[[nodiscard]] Result<> map_own_ids(uid_t user, gid_t group);

/// Enters the user namespace that owns `mounts`. That fails if we are in it, and otherwise the next step
/// fails too.
void join_owner_of(int mounts);

/// Moves the ids of a new PID namespace away from those of the host and of other sandboxes, since scripts
/// name their files in the shared /tmp by them. `id_outside` is this process's id on the host.
void spread_process_ids(int writable_proc, pid_t id_outside);

}  // namespace cordon::launcher

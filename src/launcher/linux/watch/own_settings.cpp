#include "launcher/linux/watch/own_settings.hpp"

#include "base/text.hpp"

namespace cordon::launcher {

Descriptor open_own_setting(int writable_proc, const Call& call, const Resolved& target,
                            const Caller& caller) {
  constexpr std::string_view proc = "/proc/";
  constexpr std::string_view settings[] = {"comm", "coredump_filter", "oom_score_adj"};
  if (!target.object || !target.path.starts_with(proc) || (call.flags & (O_EXCL | O_DIRECTORY)) != 0)
    return {};
  const std::vector<std::string_view> parts = base::split(target.path, '/');
  const bool is_of_a_process = parts.size() == 3 || (parts.size() == 5 && parts[2] == "task");
  if (!is_of_a_process || !base::contains(settings, parts.back()) ||
      parts[1] != std::to_string(caller.process()))
    return {};
  // The id cannot have gone to another process: only a caller that still waits gets the descriptor.
  return open_resolving(writable_proc, target.path.c_str() + proc.size(),
                        static_cast<int>(call.flags & O_ACCMODE), RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

}  // namespace cordon::launcher

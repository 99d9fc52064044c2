#include "execution/sandbox/linux/agents_files.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/linux/file_identity.hpp"
#include "base/path.hpp"

namespace cordon::sandbox {

void AgentsFiles::note_call(const std::string& path) {
  if (!base::FileIdentity::of(path).exists() || contains(path))
    last_calls_[path] = std::chrono::system_clock::now().time_since_epoch();
}

bool AgentsFiles::contains(const std::string& path) const {
  constexpr std::chrono::seconds time_to_write(2);
  const base::FileIdentity file = base::FileIdentity::of(path);
  // A directory changes with each of its entries.
  const std::chrono::nanoseconds changed(S_ISDIR(file.mode) && file.born != 0 ? file.born : file.changed);
  return std::ranges::any_of(last_calls_, [&](const auto& call) {
    const auto& [named, time] = call;
    if (changed > time + time_to_write) return false;
    // Its directory may have been moved since.
    return named == path || (changed > time - time_to_write && base::name_of(named) == base::name_of(path) &&
                             !base::exists(base::parent_of(named)));
  });
}

}  // namespace cordon::sandbox

// Without the watch, no write is ever held.
#include "execution/sandbox/git/known_versions.hpp"

namespace cordon::sandbox {

bool git_has_copy(const ConfinedPolicy& /*confined*/, const CheckedOutFile& /*file*/,
                  const std::string& /*bytes*/, const std::stop_token& /*stop*/) {
  return false;
}

bool is_from_anothers_commit(const ConfinedPolicy& /*confined*/, const CheckedOutFile& /*file*/,
                             const FileVersion& /*version*/, policy::git::FileTime /*launch*/,
                             const std::stop_token& /*stop*/) {
  return false;
}

}  // namespace cordon::sandbox

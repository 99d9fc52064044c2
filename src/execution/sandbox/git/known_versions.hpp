#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "cordon/confined_policy.hpp"
#include "policy/git/disk.hpp"

namespace cordon::sandbox {

/// A file's bytes. Absent if there is no such file.
using FileVersion = std::optional<std::string>;

struct CheckedOutFile {
  /// The common directory.
  std::string repository;
  std::string work_tree;
  std::string path;
};

/// Whether git has these bytes, so that nothing is lost with the file.
[[nodiscard]] bool git_has_copy(const ConfinedPolicy& confined, const CheckedOutFile& file,
                                const std::string& bytes, const std::stop_token& stop);

/// Whether the file is so in a commit that the command did not make: one that was on the disk before
/// `launch`, or the tip of a branch of one of the user's remotes, unless that version was pushed from here.
/// The command can write every reference and object, so this goes by change times, hashes and the remote's
/// own word.
[[nodiscard]] bool is_from_anothers_commit(const ConfinedPolicy& confined, const CheckedOutFile& file,
                                           const FileVersion& version, policy::git::FileTime launch,
                                           const std::stop_token& stop);

}  // namespace cordon::sandbox

#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "cordon/confined_policy.hpp"
#include "execution/sandbox/git/repository_record.hpp"

namespace cordon::sandbox {

/// A file's bytes. Absent if there is no such file.
using FileVersion = std::optional<std::string>;

struct CheckedOutFile {
  /// The common directory.
  std::string repository;
  std::string work_tree;
  std::string path;
};

/// What a remote last said, so that it is not asked again for each file of a pull.
struct RemoteAnswer {
  std::vector<std::string> tips;
  /// Set after a long wait for nothing.
  std::chrono::steady_clock::time_point is_down_until;
};
using RemoteTips = std::map<std::string, RemoteAnswer>;

/// Whether a commit has `before`, so that nothing is lost, and `after` is no command's. That is a version
/// that the file has had, one in a commit that was stored while no command ran, or the one at the tip of a
/// branch of one of the user's remotes, unless it was pushed from here. Commands can write every reference
/// and object, so this goes by change times, hashes and the remote's own word.
[[nodiscard]] bool may_check_out(const ConfinedPolicy& confined, const RepositoryRecord& record,
                                 const CheckedOutFile& file, const FileVersion& before,
                                 const FileVersion& after, RemoteTips& remotes, const std::stop_token& stop);

}  // namespace cordon::sandbox

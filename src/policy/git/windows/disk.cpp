#include "policy/git/disk.hpp"

namespace cordon::policy::git {

// windows-acl cannot protect hooks, so it opens no repository on the evidence that these would give.

std::optional<FileStamp> stamp_of(const std::string& /*path*/) {
  return std::nullopt;
}

bool is_closed(const std::string& /*path*/) {
  return false;
}

std::string read_part(const std::string& /*path*/, std::uint64_t /*offset*/, std::size_t /*length*/) {
  return "";
}

}  // namespace cordon::policy::git

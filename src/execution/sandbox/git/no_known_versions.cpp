// Without the watch, no write is ever held, and no hook is installed.
#include "execution/sandbox/git/known_versions.hpp"
#include "execution/sandbox/git/repository_record.hpp"

namespace cordon::sandbox {

bool may_check_out(const ConfinedPolicy& /*confined*/, const RepositoryRecord& /*record*/,
                   const CheckedOutFile& /*file*/, const FileVersion& /*before*/,
                   const FileVersion& /*after*/, RemoteTips& /*remotes*/, const std::stop_token& /*stop*/) {
  return false;
}

// NOLINTBEGIN(readability-convert-member-functions-to-static)
bool CommandTimes::rule_out(const std::string& /*file*/, Time /*slack*/) const {
  return false;
}

RepositoryRecord::RepositoryRecord(const std::string& repository) : directory_(repository) {}

RepositoryRecord::~RepositoryRecord() {
  end(false);
}

void RepositoryRecord::end(bool /*has_kept_processes*/) {}

CommandTimes RepositoryRecord::other_commands() const {
  return {};
}

CommandTimes RepositoryRecord::all_commands() const {
  return {{CommandTimes::Span{start_}}};
}

void RepositoryRecord::remember(std::string_view /*fact*/) const {}

bool RepositoryRecord::remembers(std::string_view /*fact*/) const {
  return false;
}
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace cordon::sandbox

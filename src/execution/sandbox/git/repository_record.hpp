#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"

namespace cordon::sandbox {

/// When commands ran. A command can write all of a repository but a file's change time, so that tells
/// whether it may have made the file.
struct CommandTimes {
  using Time = std::chrono::nanoseconds;
  struct Span {
    Time start{};
    Time end = Time::max();
  };

  /// Each command counts as having started `slack` earlier.
  [[nodiscard]] bool rule_out(const std::string& file, Time slack = {}) const;

  std::vector<Span> spans;
};

/// What the state directory knows of one repository, so that a command gains nothing by leaving the second
/// half of its work to the next. Making one records that a command starts.
class RepositoryRecord {
 public:
  /// Takes the common directory. If that is empty, or there is no state directory, nothing is ruled out.
  explicit RepositoryRecord(const std::string& repository);
  RepositoryRecord(const RepositoryRecord&) = delete;
  RepositoryRecord& operator=(const RepositoryRecord&) = delete;
  ~RepositoryRecord();

  /// With processes that run on, the command counts as running for as long as this process does.
  void end(bool has_kept_processes);

  [[nodiscard]] CommandTimes other_commands() const;
  [[nodiscard]] CommandTimes all_commands() const;

  /// For what was once found to be the user's.
  void remember(std::string_view fact) const;
  [[nodiscard]] bool remembers(std::string_view fact) const;

 private:
  std::string directory_;
  CommandTimes::Time start_{};
  /// A mark without its lock was left by a process that has ended.
  std::string mark_;
  base::Descriptor lock_;
};

}  // namespace cordon::sandbox

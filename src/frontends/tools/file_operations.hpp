#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "calls/report/json.hpp"
#include "cordon/runner.hpp"

// The file operations of the C API and the packages. Reads, writes and edits are the Runner's. The others are
// confined commands, so the policy, the questions, undo and targets treat them like any command.

namespace cordon::tools {

struct FileEntry {
  std::string name;
  /// As `st_mode`.
  std::uint32_t mode = 0;
  std::uint64_t size = 0;
  std::int64_t modified_ms = 0;
};

struct FileReport : CallResult {
  /// FS_SANDBOX_DENIED if the policy refused it.
  std::optional<Error> failure;
  /// Such as ENOENT, if one says what the failure was.
  std::string errno_name;
  std::string bytes;
  std::vector<FileEntry> entries;
  std::size_t replacements = 0;
  SandboxFacts sandbox;
  std::optional<Changes> changes;
};

/// `words` and `bytes` are as `cordon_file` takes them.
[[nodiscard]] Result<FileReport> perform_file_operation(const Runner& runner,
                                                        const std::vector<std::string>& words,
                                                        std::string bytes, CallOptions options);

/// Without the bytes.
[[nodiscard]] report::Json to_json(const FileReport& done);

}  // namespace cordon::tools

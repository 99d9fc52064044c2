#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cordon::undo {

/// The link in a project's folder that says where to look for its newest step. It is only a hint.
inline constexpr const char* newest_name = "newest";

/// Newest first.
[[nodiscard]] std::vector<std::uint64_t> numbers_in(const std::string& folder);

/// The same, one at a time. It lists the folder only if it must, so the newest few cost the same however many
/// there are.
class Countdown {
 public:
  explicit Countdown(std::string folder = {});

  /// 0 past the oldest.
  [[nodiscard]] std::uint64_t next();

 private:
  std::string folder_;
  std::uint64_t last_ = UINT64_MAX;
  /// Oldest first.
  std::optional<std::vector<std::uint64_t>> listed_;
};

/// Gives this directory the next number of the folder.
void give_number(const std::string& directory, const std::string& folder);

}  // namespace cordon::undo

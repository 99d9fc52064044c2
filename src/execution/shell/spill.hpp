#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <string>

#include "execution/files/directory.hpp"

namespace cordon::shell {

struct SpillFile {
  base::Descriptor descriptor;
  std::string path;
};

/// Where long output is saved: a private directory in the temp area, made on first use and removed at the
/// end. Commands may be able to change it, so it is only ever reached by descriptor, and made anew if it is
/// gone.
class SpillDirectory {
 public:
  /// Older files are removed.
  static constexpr std::size_t max_files = 32;

  SpillDirectory();
  SpillDirectory(const SpillDirectory&) = delete;
  SpillDirectory& operator=(const SpillDirectory&) = delete;
  ~SpillDirectory() { discard(); }

  /// Thread-safe.
  [[nodiscard]] Result<SpillFile> create();

 private:
  [[nodiscard]] Result<> make_in(const std::string& temp_area);
  void discard();

  std::string temp_area_;
  std::mutex mutex_;
  std::optional<files::Directory> parent_;
  std::optional<files::Directory> directory_;
  base::Descriptor in_use_;
  std::deque<std::string> names_;
};

}  // namespace cordon::shell

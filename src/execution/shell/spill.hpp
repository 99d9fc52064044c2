#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <string>

#include "execution/environment/environment.hpp"
#include "execution/files/directory.hpp"

namespace cordon::shell {

inline constexpr const char* spill_is_gone = "the file that held it has been removed";

struct SpillFile {
  [[nodiscard]] Result<> append(std::string_view bytes);
  /// Makes the file hold all that was appended. Fails if it has gone.
  [[nodiscard]] Result<> flush();

  std::string path;
  base::Descriptor descriptor;
  /// In place of the descriptor, for a file in a target. Each write there takes a round trip, so they are
  /// gathered.
  std::shared_ptr<Environment> target;
  std::string unsent;
};

/// Where long output is saved: a private directory in the temp area, made on first use and removed at the
/// end. Commands may be able to change it, so it is only ever reached by descriptor, and made anew if it is
/// gone.
class SpillDirectory {
 public:
  /// Older files are removed.
  static constexpr std::size_t max_files = 32;

  /// Its files lie where the commands of `environment` can read them. Null: this machine.
  explicit SpillDirectory(std::shared_ptr<Environment> environment = nullptr);
  SpillDirectory(const SpillDirectory&) = delete;
  SpillDirectory& operator=(const SpillDirectory&) = delete;
  ~SpillDirectory() { discard(); }

  /// Thread-safe.
  [[nodiscard]] Result<SpillFile> create();

 private:
  [[nodiscard]] Result<> make_in(const std::string& temp_area);
  void discard();

  std::shared_ptr<Environment> environment_;
  std::string temp_area_;
  std::mutex mutex_;
  std::optional<files::Directory> parent_;
  std::optional<files::Directory> directory_;
  base::Descriptor in_use_;
  std::deque<std::string> names_;
};

}  // namespace cordon::shell

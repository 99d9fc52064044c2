#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "cordon/confined_policy.hpp"
#include "cordon/outcome.hpp"

namespace cordon {

inline constexpr std::size_t max_edit_bytes = std::size_t{16} << 20;
/// In base64, that is the 5 MiB that model APIs take.
inline constexpr std::size_t max_image_bytes = std::size_t{3840} << 10;
/// For a file that travels whole, which must fit in one message to a target.
inline constexpr std::size_t max_whole_bytes = std::size_t{48} << 20;
inline constexpr std::uint64_t max_read_bytes = std::uint64_t{1} << 30;

/// One call's policy, as it binds file access by this process. Keeps the refusal, if there is one.
class FileFence {
 public:
  /// Under danger-full-access it refuses nothing.
  [[nodiscard]] static Result<FileFence> from(const Policy& policy);

  /// Each returns `path` absolute and link-free, or fails with FS_SANDBOX_DENIED. A relative path starts at
  /// the workspace. Writing includes making the missing parents.
  [[nodiscard]] Result<std::string> admit_read(std::string_view path);
  [[nodiscard]] Result<std::string> admit_write(std::string_view path);

  /// Where the file lies that commands see at an admitted path, which differs if they have changed a cache.
  [[nodiscard]] Result<std::string> source_of(const std::string& path) const;

  /// Where `path` leads now.
  [[nodiscard]] Result<std::string> locate(std::string_view path) const;
  /// From now on admits nothing but this located path: one that a person was shown, say.
  void pin(std::string path) { pinned_ = std::move(path); }

  /// Takes an absolute, link-free path, and records nothing.
  [[nodiscard]] bool may_write(std::string_view path) const;
  [[nodiscard]] const SandboxFacts& facts() const { return facts_; }
  /// Null under danger-full-access.
  [[nodiscard]] const ConfinedPolicy* confined() const { return confined_ ? &*confined_ : nullptr; }

 private:
  FileFence() = default;
  std::unexpected<Error> refuse(std::string_view operation, const std::string& path, const PathRule& by);

  std::optional<ConfinedPolicy> confined_;
  std::string pinned_;
  bool is_dry_run_ = false;
  SandboxFacts facts_;
};

struct LineRange {
  /// Counted from 1.
  std::uint64_t first = 1;
  std::uint64_t count = 2000;
  std::size_t max_bytes = 64'000;
  /// A PNG, JPEG, GIF or WebP image of up to `max_image_bytes` is read whole, where it would be refused.
  bool takes_images = false;
  /// In place of lines: the exact bytes of a file of up to `max_whole_bytes`, whatever it holds.
  bool whole = false;
};

struct FileText {
  std::string path;
  /// Whole lines with their endings, without a byte order mark. UTF-16 is converted to UTF-8.
  std::string text;
  std::uint64_t line_count = 0;
  std::uint64_t total_lines = 0;
  /// The first line alone is longer than `max_bytes`, and `text` is its start.
  bool cut = false;
  /// Such as `image/png`. If it is set, `text` is the whole file.
  std::string image_type;
};

struct Replacement {
  std::string old_text;
  std::string new_text;
  /// Otherwise `old_text` must occur exactly once.
  bool everywhere = false;
  /// Whether or not the file has changed since it was read.
  bool unconditional = false;
};

struct FileContents {
  std::string bytes;
  /// Save it as an editor would: in the file's present encoding, and whether or not the file has changed
  /// since it was read.
  bool like_an_editor = false;
  /// Store exactly these bytes, whether or not the file has changed since it was read.
  bool unconditional = false;
};

struct FileChange {
  std::string path;
  bool created = false;
  std::size_t bytes = 0;
  std::size_t replacements = 0;
};

/// How one read, write or edit went.
struct FileOutcome {
  /// Absolute and link-free.
  std::string path;
  /// FS_SANDBOX_DENIED if the policy refused it, and then `sandbox` says why.
  std::optional<Error> error;
  FileText read;
  FileChange change;
  SandboxFacts sandbox;
  /// Set for a write or an edit, if the policy has `undo`.
  std::optional<Changes> changes;
};

/// Reads and changes regular files. It opens the very path that the fence admitted and follows no link in it,
/// so a link swapped in meanwhile fails the call. A file whose contents changed since this editor last read
/// or wrote it is refused with FS_CHANGED until it is read again. Thread-safe.
class FileEditor {
 public:
  [[nodiscard]] Result<FileText> read(FileFence& fence, std::string_view path, const LineRange& range = {});
  /// Stores exactly `contents`, keeping the mode and owner. Atomic, unless only the file itself can be
  /// written.
  [[nodiscard]] Result<FileChange> write(FileFence& fence, std::string_view path, std::string_view contents,
                                         bool unconditional = false);
  /// Like `write`, and keeps the encoding, byte order mark and line endings too.
  [[nodiscard]] Result<FileChange> edit(FileFence& fence, std::string_view path,
                                        const Replacement& replacement);

 private:
  [[nodiscard]] Result<> check_unchanged(const std::string& path, std::string_view contents) const;

  std::mutex mutex_;
  /// A hash of the contents last seen at each path.
  std::map<std::string, std::size_t> seen_;
};

}  // namespace cordon

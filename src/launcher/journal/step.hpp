#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

// What a step's journal holds. undo's stored_step.hpp describes the files. A record lists in `fields` what is
// written of it, so changing such a list needs a new `format_mark`.

namespace cordon::journal {

inline constexpr std::string_view format_mark = "cordon step 2\n";
inline constexpr std::int64_t nanoseconds_per_second = 1'000'000'000;

/// All of a file, directory or link but its contents. Times are in nanoseconds.
struct FileState {
  /// With the type bits. 0: there is nothing.
  std::uint32_t mode = 0;
  std::uint32_t user = 0;
  std::uint32_t group = 0;
  std::uint64_t size = 0;
  std::int64_t modified = 0;
  std::int64_t accessed = 0;
  std::int64_t changed = 0;
  std::int64_t born = 0;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t links = 0;
  std::string target;
  bool knows_attributes = false;
  /// Each is a name, a NUL and the value. Sorted.
  std::vector<std::string> attributes;
  auto fields() {
    return std::tie(mode, user, group, size, modified, accessed, changed, born, device, inode, links, target,
                    knows_attributes, attributes);
  }

  [[nodiscard]] bool exists() const { return mode != 0; }
  [[nodiscard]] std::uint32_t type() const { return mode & 0170000; }
  [[nodiscard]] std::uint32_t permissions() const { return mode & 07777; }
  [[nodiscard]] bool is_directory() const { return type() == 0040000; }
  [[nodiscard]] bool is_file() const { return type() == 0100000; }
  [[nodiscard]] bool is_link() const { return type() == 0120000; }
  /// A freed inode's number is used again at once, so the time of birth counts too.
  [[nodiscard]] auto identity() const { return std::tuple(device, inode, born); }
  [[nodiscard]] bool is_same_inode(const FileState& other) const {
    return type() == other.type() && device == other.device && inode == other.inode;
  }
  /// Whether nothing at all has happened to it between the two looks, as far as its times can tell.
  [[nodiscard]] bool is_untouched_since(const FileState& earlier) const {
    return is_same_inode(earlier) && mode == earlier.mode && size == earlier.size &&
           modified == earlier.modified && changed == earlier.changed;
  }
};

/// One thing that a command did. Further calls on the same name or file join it, unless somebody else has
/// come between.
struct Change {
  enum class Kind : std::uint8_t {
    /// It came to nothing.
    none,
    /// `path` has lost what it had, got something, or both. `other` is what it was linked to.
    name,
    /// What is at `path` was changed in place.
    edit,
    /// Only the time of the directory at `path`, in which names changed.
    directory_time,
    /// From `path` to `other`, which was free.
    move,
    exchange,
  };

  std::uint64_t number = 0;
  Kind kind = Kind::none;
  /// By the store's clock. `ended` is 0, and `after` unknown, while the command may still be at it.
  std::int64_t began = 0;
  std::int64_t ended = 0;
  /// As they were when it began.
  std::string path;
  std::string other;
  FileState before;
  FileState after;
  /// Of the contents that it left; 0 if they were not read.
  std::uint64_t digest = 0;
  /// It opened the file for writing, or gave the name to one that it had.
  bool may_write = false;
  /// Somebody else may have had a part in `after`.
  bool is_shared = false;
  /// The number in the names of its kept files: a copy of `before`, a link to it, and a copy of `after`.
  std::uint64_t kept = 0;
  bool has_copy = false;
  bool has_link = false;
  bool has_result = false;
  /// Why `before` is not kept.
  std::string failure;
  auto fields() {
    return std::tie(number, kind, began, ended, path, other, before, after, digest, may_write, is_shared,
                    kept, has_copy, has_link, has_result, failure);
  }

  [[nodiscard]] bool moves() const { return kind == Kind::move || kind == Kind::exchange; }
};

struct Header {
  /// The step's first name in the store, by which its host finds it.
  std::string id;
  /// The host's own note of whose step this is.
  std::string origin;
  /// The step covers what lies in `roots`, unless a nearer entry of `skipped` holds it.
  std::vector<std::string> roots;
  std::vector<std::string> skipped;
  /// The number and arguments of an agent's command, and the prompt that it followed.
  std::uint64_t command = 0;
  std::vector<std::string> words;
  std::uint64_t prompt = 0;
  std::string prompt_text;
  std::int64_t began = 0;
  /// 0 while it is being recorded, and if the recorder was killed.
  std::int64_t ended = 0;
  /// The first reason why it is not complete.
  std::string gap;
  auto fields() {
    return std::tie(id, origin, roots, skipped, command, words, prompt, prompt_text, began, ended, gap);
  }

  [[nodiscard]] bool covers(std::string_view path) const;
};

/// After the mark, a journal is a row of records, each of which replaces any earlier one of the same thing.
struct Journal {
  /// Stops at a record that was cut short. False if there is not even a header.
  [[nodiscard]] bool decode(std::string_view bytes);
  [[nodiscard]] std::string encode();

  Header header;
  std::map<std::uint64_t, Change> changes;
};

void append_record(std::string& journal, Header& header);
void append_record(std::string& journal, Change& change);

/// Names in the store, and in a step's directory.
inline constexpr const char* open_steps_name = "open";
inline constexpr const char* clock_name = "clock";
inline constexpr const char* journal_name = "changes";
enum class Kept : char { copy = 'c', link = 'l', result = 'r' };
[[nodiscard]] std::string kept_name(Kept kind, std::uint64_t number);

}  // namespace cordon::journal

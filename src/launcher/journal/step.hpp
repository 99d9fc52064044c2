#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "cordon/error.hpp"

// What the store holds of one step. docs/undo.md describes the files. A record lists in `fields` what is
// written of it, so changing such a list needs a new `format_mark`.

namespace cordon::journal {

inline constexpr std::string_view format_mark = "cordon step 1\n";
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
  /// Leaves out the inode, since a restored file may have a new one.
  [[nodiscard]] bool looks_like(const FileState& other) const {
    return mode == other.mode && target == other.target &&
           (!is_file() || (size == other.size && modified == other.modified));
  }
};

/// One name in one directory, before and after the step.
struct Entry {
  /// Its path before, and after. One is empty if the directory did not exist then, and they differ if the
  /// directory has moved.
  std::string was;
  std::string is;
  FileState before;
  FileState after;
  /// Whatever existed before the step has a number, which follows it to other names. 0: nothing, or new.
  std::uint64_t object = 0;
  std::uint64_t object_after = 0;
  /// False for one that is listed only because others lie in it, or are links to it.
  bool is_changed = false;
  bool contents_differ = false;
  /// How the contents of `object` are kept.
  bool has_copy = false;
  bool has_link = false;
  /// A directory that is gone, and all of whose names have entries.
  bool is_saved_whole = false;
  /// What the kept link looked like when the step ended, if it was written to.
  FileState link_after;
  /// `after` was taken late, and may be somebody else's work.
  bool is_unsure = false;
  auto fields() {
    return std::tie(was, is, before, after, object, object_after, is_changed, contents_differ, has_copy,
                    has_link, is_saved_whole, link_after, is_unsure);
  }

  [[nodiscard]] bool keeps_object() const { return object != 0 && object == object_after; }
};

/// A `repair` takes back a restore that stopped halfway. A `dry_run` only lists changes, and is never kept.
enum class Action : std::uint8_t { call, undo, redo, repair, dry_run };

struct Header {
  std::string workspace;
  std::string label;
  std::string session;
  /// The step covers what lies in `roots`, unless a nearer entry of `skipped` holds it.
  std::vector<std::string> roots;
  std::vector<std::string> skipped;
  Action action = Action::call;
  /// The step whose effect this one takes away or puts back. 0 if it does so only for some paths.
  std::uint64_t subject = 0;
  /// When it ended.
  std::int64_t time = 0;
  bool was_interrupted = false;
  /// The first reason why it is not complete.
  std::string gap;
  std::uint64_t bytes = 0;
  auto fields() {
    return std::tie(workspace, label, session, roots, skipped, action, subject, time, was_interrupted, gap,
                    bytes);
  }

  [[nodiscard]] bool covers(std::string_view path) const;
};

/// Names in the store, and in a step's directory.
inline constexpr const char* open_steps_name = "open";
inline constexpr const char* header_name = "header";
inline constexpr const char* entries_name = "entries";
inline constexpr const char* journal_name = "journal";
/// Lists, with a NUL after each, the paths that could change while the step before was still open too.
inline constexpr const char* overlap_name = "overlap";
[[nodiscard]] std::string folder_of(std::string_view workspace);
[[nodiscard]] std::string copy_name(std::uint64_t object);
[[nodiscard]] std::string link_name(std::uint64_t object);

}  // namespace cordon::journal

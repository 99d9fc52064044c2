#pragma once

#include "execution/undo/posix/stored_step.hpp"

// Step format 1. A step was a directory `WORKSPACE-DIGEST/NUMBER` with a `header`, a list of `entries` that
// all held at once, and kept files named as they are now. One in progress had a `journal` of `Original`s.

namespace cordon::undo::format1 {

inline constexpr std::string_view format_mark = "cordon step 1\n";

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

  [[nodiscard]] bool covers(std::string_view path) const {
    return journal::Header{.roots = roots, .skipped = skipped}.covers(path);
  }
};

}  // namespace cordon::undo::format1

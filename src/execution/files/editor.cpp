#include <functional>

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/files.hpp"
#include "execution/files/directory.hpp"
#include "execution/files/text_format.hpp"

namespace cordon {
namespace {

using files::Directory;
using files::OpenFile;

/// A name in a directory that is held open, and the file that has the name now.
struct Entry {
  Directory directory;
  std::string name;
  std::optional<OpenFile> file;

  [[nodiscard]] std::string path() const { return base::child_of(directory.path(), name); }
};

Result<Entry> entry_in(Directory directory, const std::string& path) {
  Entry entry{std::move(directory), std::string(base::name_of(path))};
  entry.file = CORDON_TRY(entry.directory.open_file(entry.name));
  return entry;
}

Result<Entry> open_existing(const std::string& path) {
  Result<Directory> parent = Directory::open(base::parent_of(path));
  if (parent) {
    Entry entry = CORDON_TRY(entry_in(*std::move(parent), path));
    if (entry.file) return entry;
  } else if (parent.error().code != codes::fs_not_found) {
    return std::unexpected(parent.error());
  }
  return fail(codes::fs_not_found, base::quote(path) + " does not exist");
}

Result<Directory> open_or_make(const FileFence& fence, const std::string& path) {
  Result<Directory> directory = Directory::open(path);
  // The fence is asked again because a directory may have vanished since it admitted the path.
  if (directory || directory.error().code != codes::fs_not_found || !fence.may_write(path)) return directory;
  return CORDON_TRY(open_or_make(fence, base::parent_of(path)))
      .make_directory(std::string(base::name_of(path)), 0777);
}

std::unexpected<Error> too_large(const std::string& path, std::uint64_t limit) {
  return fail(codes::fs_too_large, base::concat(base::quote(path), " is larger than the limit of ",
                                                std::to_string(limit >> 20), " MiB; use a command for it"));
}

template <class Value>
Result<Value> about(const std::string& path, Result<Value> result) {
  if (!result) result.error().message = base::concat(base::quote(path), ": ", result.error().message);
  return result;
}

/// Stops once it has more than `max_edit_bytes`.
Result<std::string> load(const Entry& entry) {
  return about(entry.path(), base::read_all(entry.file->descriptor.get(), max_edit_bytes));
}

Result<> store(const FileFence& fence, const Entry& entry, std::string_view bytes) {
  const bool may_draft = fence.may_write(entry.directory.path());
  return entry.directory.store(entry.name, bytes, entry.file,
                               may_draft ? files::Storing::atomic : files::Storing::in_place);
}

std::size_t digest(std::string_view contents) {
  return std::hash<std::string_view>{}(contents);
}

/// For a file too large to hold in memory.
Result<> stream_lines(const Entry& entry, files::LinePicker& picker) {
  constexpr std::size_t piece_bytes = 1 << 16;
  for (std::uint64_t total = 0; total < entry.file->size;) {
    const std::string piece =
        CORDON_TRY(about(entry.path(), base::read_all(entry.file->descriptor.get(), piece_bytes)));
    if (piece.empty()) break;
    if (total == 0 && piece.contains('\0'))
      return fail(codes::fs_not_text, base::quote(entry.path()) + " holds binary data, or too much UTF-16");
    picker.feed(piece);
    total += piece.size();
  }
  return {};
}

}  // namespace

Result<> FileEditor::check_unchanged(const std::string& path, std::string_view contents) const {
  const auto seen = seen_.find(path);
  if (seen == seen_.end() || seen->second == digest(contents)) return {};
  return fail(codes::fs_changed, base::quote(path) + " has changed since it was read; read it again first");
}

Result<FileText> FileEditor::read(FileFence& fence, std::string_view path, const LineRange& range) {
  const std::string target = CORDON_TRY(fence.admit_read(path));
  std::unique_lock lock(mutex_);
  const Entry entry = CORDON_TRY(open_existing(CORDON_TRY(fence.source_of(target))));
  if (range.whole) {
    lock.unlock();
    if (entry.file->size > max_whole_bytes) return too_large(target, max_whole_bytes);
    std::string bytes =
        CORDON_TRY(about(target, base::read_all(entry.file->descriptor.get(), max_whole_bytes)));
    if (bytes.size() > max_whole_bytes) return too_large(target, max_whole_bytes);
    return FileText{.path = target, .text = std::move(bytes)};
  }
  files::LinePicker picker(range);
  if (entry.file->size <= max_edit_bytes) {
    std::string contents = CORDON_TRY(load(entry));
    seen_[target] = digest(contents);
    lock.unlock();
    if (const std::string_view type = range.takes_images ? files::image_type(contents) : ""; !type.empty()) {
      if (contents.size() <= max_image_bytes)
        return FileText{.path = target, .text = std::move(contents), .image_type = std::string(type)};
      return fail(codes::fs_too_large,
                  base::concat(base::quote(target), " is an image above the limit of ",
                               std::to_string(max_image_bytes >> 10), " KiB; scale it down with a command"));
    }
    picker.feed(CORDON_TRY(about(target, files::decode(std::move(contents)))).text);
  } else {
    seen_.erase(target);
    lock.unlock();
    if (entry.file->size > max_read_bytes) return too_large(target, max_read_bytes);
    CORDON_TRY(stream_lines(entry, picker));
  }
  FileText text = std::move(picker).finish();
  text.path = target;
  return text;
}

Result<FileChange> FileEditor::write(FileFence& fence, std::string_view path, std::string_view contents,
                                     bool unconditional) {
  const std::string target = CORDON_TRY(fence.admit_write(path));
  const std::scoped_lock lock(mutex_);
  const Entry entry = CORDON_TRY(entry_in(CORDON_TRY(open_or_make(fence, base::parent_of(target))), target));
  if (unconditional) seen_.erase(target);
  if (entry.file && seen_.contains(target)) CORDON_TRY(check_unchanged(target, CORDON_TRY(load(entry))));
  CORDON_TRY(store(fence, entry, contents));
  seen_[target] = digest(contents);
  if (unconditional || contents.size() > max_edit_bytes) seen_.erase(target);
  return FileChange{.path = target, .created = !entry.file, .bytes = contents.size()};
}

Result<FileChange> FileEditor::edit(FileFence& fence, std::string_view path, const Replacement& replacement) {
  const std::string target = CORDON_TRY(fence.admit_write(path));
  const std::scoped_lock lock(mutex_);
  const Entry entry = CORDON_TRY(open_existing(target));
  std::string contents = CORDON_TRY(load(entry));
  if (contents.size() > max_edit_bytes) return too_large(target, max_edit_bytes);
  if (replacement.unconditional) seen_.erase(target);
  CORDON_TRY(check_unchanged(target, contents));

  base::SavedText decoded = CORDON_TRY(about(target, files::decode(std::move(contents))));
  const std::size_t count = CORDON_TRY(about(target, files::replace_in(decoded.text, replacement)));
  contents = decoded.encode();
  if (contents.size() > max_edit_bytes) return too_large(target, max_edit_bytes);
  CORDON_TRY(store(fence, entry, contents));
  if (!replacement.unconditional) seen_[target] = digest(contents);
  return FileChange{.path = target, .bytes = contents.size(), .replacements = count};
}

}  // namespace cordon

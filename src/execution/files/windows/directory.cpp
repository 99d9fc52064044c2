#include "execution/files/directory.hpp"

#include "base/text.hpp"
#include "base/windows/file.hpp"
#include "base/windows/relative.hpp"
#include "cordon/files.hpp"

// Permissions are inherited here, so the bits are not used.

namespace cordon::files {
namespace {

using base::FileKind;
using win::Wanted;

std::unexpected<Error> changed(const std::string& path) {
  return fail(codes::fs_changed, base::quote(path) + " changed during the call; nothing was done to it");
}

std::unexpected<Error> failure(std::string_view action, const std::string& path) {
  const DWORD cause = GetLastError();
  if (cause == ERROR_ALREADY_EXISTS || cause == ERROR_FILE_EXISTS) return changed(path);
  std::unexpected<Error> error = win::failure(action, path, cause);
  if (cause == ERROR_FILE_NOT_FOUND || cause == ERROR_PATH_NOT_FOUND)
    error.error().code = codes::fs_not_found;
  return error;
}

Result<> check_directory(const base::Descriptor& directory, const std::string& path) {
  const FileKind kind = CORDON_TRY(win::examine(directory, path)).kind;
  if (kind == FileKind::regular) return fail(codes::io_error, base::quote(path) + " is not a directory");
  if (kind == FileKind::link ||
      win::fold_case(CORDON_TRY(win::final_path(directory))) != win::fold_case(path))
    return changed(path);
  return {};
}

/// The part past the old end goes first, so that a full disk is met before any old byte is lost.
Result<> write_over(const base::Descriptor& file, std::uint64_t old_size, std::string_view bytes,
                    const std::string& path) {
  const std::size_t overlap = std::min<std::uint64_t>(old_size, bytes.size());
  CORDON_TRY(win::seek(file, overlap, path));
  if (!base::write_all(file.get(), bytes.substr(overlap))) {
    const std::unexpected<Error> error = failure("write", path);
    CORDON_TRY(win::resize(file, old_size, path));
    return error;
  }
  CORDON_TRY(win::seek(file, 0, path));
  if (!base::write_all(file.get(), bytes.substr(0, overlap))) return failure("write", path);
  return win::resize(file, bytes.size(), path);
}

}  // namespace

Result<Directory> Directory::open(const std::string& path) {
  Result<base::Descriptor> directory = win::open_path(path, {.access = FILE_TRAVERSE, .follow = false});
  if (!directory) return failure("open the directory", path);
  CORDON_TRY(check_directory(*directory, path));
  return Directory(*std::move(directory), path);
}

bool Directory::is_in_place() const {
  return check_directory(descriptor_, path_) &&
         win::examine(descriptor_, path_).value_or(win::FileFacts{}).names > 0;
}

Result<Directory> Directory::make_directory(const std::string& name, unsigned /*permissions*/) const {
  std::string path = base::child_of(path_, name);
  base::Descriptor child =
      win::open_in(descriptor_, win::widen(name), FILE_TRAVERSE, Wanted::directory_made_if_absent);
  if (!child) return failure("make the directory", path);
  CORDON_TRY(check_directory(child, path));
  return Directory(std::move(child), std::move(path));
}

Result<std::optional<OpenFile>> Directory::open_file(const std::string& name) const {
  const std::string path = base::child_of(path_, name);
  base::Descriptor file = win::open_in(descriptor_, win::widen(name), FILE_READ_DATA, Wanted::existing);
  if (!file && GetLastError() == ERROR_FILE_NOT_FOUND) return std::nullopt;
  if (!file) return failure("open", path);
  const win::FileFacts facts = CORDON_TRY(win::examine(file, path));
  if (facts.kind == FileKind::link) return changed(path);
  if (facts.kind == FileKind::directory)
    return fail(codes::fs_not_regular, base::quote(path) + " is a directory, not a regular file");
  // The fence judged a name that was absent, which has since become the short name of another.
  if (win::fold_case(CORDON_TRY(win::final_path(file))) != win::fold_case(path)) return changed(path);
  return OpenFile{std::move(file), facts.size, facts.changed_at};
}

Result<base::Descriptor> Directory::create_file(const std::string& name, unsigned /*permissions*/) const {
  const std::string path = base::child_of(path_, name);
  base::Descriptor file = win::open_in(descriptor_, win::widen(name), FILE_GENERIC_WRITE, Wanted::new_file);
  if (!file) return failure("create", path);
  return file;
}

void Directory::remove(const std::string& name) const {
  if (const base::Descriptor file = win::open_in(descriptor_, win::widen(name), DELETE, Wanted::existing))
    win::remove_opened(file);
}

// Always in place: a new file would lack the old one's access list and streams, and could not take the name
// of one that an editor holds open.
Result<> Directory::store(const std::string& name, std::string_view bytes,
                          const std::optional<OpenFile>& previous, Storing /*storing*/) const {
  const std::string path = base::child_of(path_, name);
  if (!previous) {
    Result<> written = write_over(CORDON_TRY(create_file(name, 0)), 0, bytes, path);
    if (!written) remove(name);
    return written;
  }
  const base::Descriptor file =
      win::open_in(descriptor_, win::widen(name), FILE_GENERIC_WRITE, Wanted::existing);
  if (!file) return failure("write", path);
  const win::FileFacts now = CORDON_TRY(win::examine(file, path));
  if (now.index != CORDON_TRY(win::examine(previous->descriptor, path)).index || now.size != previous->size ||
      now.changed_at != previous->changed_at) {
    return changed(path);
  }
  if (now.names > 1) {
    return fail(codes::fs_not_regular,
                base::quote(path) +
                    " has other hard links, which would change with it; replace it with a copy first");
  }
  return write_over(file, now.size, bytes, path);
}

}  // namespace cordon::files

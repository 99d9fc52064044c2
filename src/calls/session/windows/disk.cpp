#include "calls/session/disk.hpp"

#include "base/text.hpp"
#include "base/windows/file.hpp"
#include "cordon/session.hpp"

namespace cordon::session {
namespace {

OVERLAPPED at_offset(std::uint64_t offset) {
  OVERLAPPED position{};
  position.Offset = static_cast<DWORD>(offset);
  position.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return position;
}

/// A lock here keeps readers out too, so it covers a byte that no file reaches.
constexpr std::uint64_t locked_byte = std::uint64_t{1} << 62;

}  // namespace

Result<DiskFile> DiskFile::open(std::string path, Access access) {
  // A directory cannot be locked, so a file in it stands in.
  if (access == Access::read && base::is_directory(path))
    return open(base::child_of(path, ".lock"), Access::update_or_create);
  win::Opening how{.access = GENERIC_READ};
  if (access != Access::read) how.access |= GENERIC_WRITE;
  if (access == Access::update_or_create) how.disposition = OPEN_ALWAYS;
  base::Descriptor file = CORDON_TRY(win::open_path(path, how));
  return DiskFile(std::move(path), std::move(file));
}

Result<> DiskFile::lock(std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  OVERLAPPED byte = at_offset(locked_byte);
  while (LockFileEx(win::handle_of(file_), LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0,
                    &byte) == FALSE) {
    if (GetLastError() != ERROR_LOCK_VIOLATION) return win::failure("lock", path_);
    if (std::chrono::steady_clock::now() > deadline)
      return fail(codes::session_busy, "another process will not let go of " + base::quote(path_));
    Sleep(1);
  }
  locked_ = true;
  return {};
}

void DiskFile::unlock() {
  // Closing lets go too, but only when the system gets round to it.
  OVERLAPPED byte = at_offset(locked_byte);
  if (std::exchange(locked_, false) && file_) UnlockFileEx(win::handle_of(file_), 0, 1, 0, &byte);
}

Result<DiskFile::Status> DiskFile::status() const {
  const win::FileFacts found = CORDON_TRY(win::examine(file_, path_));
  using std::to_string;
  return Status{.size = found.size,
                .stamp = base::concat(to_string(found.index), ":", to_string(found.size), ":",
                                      to_string(found.changed_at)),
                .removed = found.names == 0};
}

Result<std::size_t> DiskFile::read_at(std::uint64_t offset, std::size_t count, std::string& out) const {
  const std::size_t before = out.size();
  out.resize(before + count);
  OVERLAPPED position = at_offset(offset);
  DWORD got = 0;
  if (ReadFile(win::handle_of(file_), out.data() + before, count, &got, &position) == FALSE &&
      GetLastError() != ERROR_HANDLE_EOF)
    return win::failure("read", path_);
  out.resize(before + got);
  return got;
}

Result<> DiskFile::write_at(std::uint64_t offset, std::string_view bytes) const {
  CORDON_TRY(win::seek(file_, offset, path_));
  if (!base::write_all(file_.get(), bytes)) return win::failure("write", path_);
  return {};
}

Result<> DiskFile::truncate(std::uint64_t size) const {
  return win::resize(file_, size, path_);
}

Result<> DiskFile::sync() const {
  return win::check(FlushFileBuffers(win::handle_of(file_)), "flush", path_);
}

Result<> publish(const std::string& finished, const std::string& path) {
  const std::wstring from = CORDON_TRY(win::native_path(finished));
  const std::wstring to = CORDON_TRY(win::native_path(path));
  return win::check(MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH),
                    "create", path);
}

}  // namespace cordon::session

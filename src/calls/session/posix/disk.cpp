#include "calls/session/disk.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <tuple>

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/session.hpp"

namespace cordon::session {

Result<DiskFile> DiskFile::open(std::string path, Access access) {
  const int flags = access == Access::read ? O_RDONLY : access == Access::update ? O_RDWR : O_RDWR | O_CREAT;
  base::Descriptor file(::open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600));
  if (!file) return base::system_failure("open", path);
  return DiskFile(std::move(path), std::move(file));
}

Result<> DiskFile::lock(std::chrono::milliseconds patience) {
  // flock has no timeout of its own, and a stopped holder must not hang every call.
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (useconds_t pause = 50; flock(file_.get(), LOCK_EX | LOCK_NB) != 0;
       pause = std::min(2 * pause, 2000U)) {
    if (errno != EWOULDBLOCK && errno != EINTR) return base::system_failure("lock", path_);
    if (std::chrono::steady_clock::now() > deadline) {
      return fail(codes::session_busy, "another process will not let go of " + base::quote(path_));
    }
    usleep(pause);
  }
  locked_ = true;
  return {};
}

void DiskFile::unlock() {
  // Closing is not enough: a child that another thread is spawning may hold a copy of the descriptor.
  if (std::exchange(locked_, false) && file_) flock(file_.get(), LOCK_UN);
}

Result<DiskFile::Status> DiskFile::status() const {
  struct stat found{};
  CORDON_TRY(base::check(fstat(file_.get(), &found), "examine", path_));
  using std::to_string;
  return Status{.size = static_cast<std::uint64_t>(found.st_size),
                .stamp = base::concat(to_string(found.st_ino), ":", to_string(found.st_size), ":",
                                      to_string(found.st_ctim.tv_sec), ".", to_string(found.st_ctim.tv_nsec)),
                .removed = found.st_nlink == 0};
}

Result<std::size_t> DiskFile::read_at(std::uint64_t offset, std::size_t count, std::string& out) const {
  const std::size_t before = out.size();
  out.resize(before + count);
  const ssize_t got = pread(file_.get(), out.data() + before, count, static_cast<off_t>(offset));
  if (got < 0) return base::system_failure("read", path_);
  out.resize(before + got);
  return got;
}

Result<> DiskFile::write_at(std::uint64_t offset, std::string_view bytes) const {
  if (lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET) < 0 || !base::write_all(file_.get(), bytes)) {
    return base::system_failure("write", path_);
  }
  return {};
}

Result<> DiskFile::truncate(std::uint64_t size) const {
  return base::check(ftruncate(file_.get(), static_cast<off_t>(size)), "truncate", path_);
}

Result<> DiskFile::sync() const {
  return base::check(fsync(file_.get()), "flush", path_);
}

Result<> publish(const std::string& finished, const std::string& path) {
  CORDON_TRY(base::check(std::rename(finished.c_str(), path.c_str()), "create", path));
  // Some filesystems cannot flush a directory.
  if (const Result<DiskFile> directory = DiskFile::open(base::parent_of(path), DiskFile::Access::read)) {
    std::ignore = directory->sync();
  }
  return {};
}

}  // namespace cordon::session

#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"

namespace cordon::session {

/// An open file that only its user can read. Errors name it.
class DiskFile {
 public:
  enum class Access { read, update, update_or_create };

  struct Status {
    std::uint64_t size = 0;
    /// Differs after any change to the file, and after a copy or a restore.
    std::string stamp;
    bool removed = false;
  };

  [[nodiscard]] static Result<DiskFile> open(std::string path, Access access);
  DiskFile(DiskFile&&) = default;
  DiskFile& operator=(DiskFile&&) = delete;
  ~DiskFile() { unlock(); }

  /// Exclusive among threads and processes; a holder that dies lets go. Fails with SESSION_BUSY.
  [[nodiscard]] Result<> lock(std::chrono::milliseconds patience);
  void unlock();

  [[nodiscard]] Result<Status> status() const;
  /// Appends up to `count` bytes to `out`, and says how many.
  [[nodiscard]] Result<std::size_t> read_at(std::uint64_t offset, std::size_t count, std::string& out) const;
  [[nodiscard]] Result<> write_at(std::uint64_t offset, std::string_view bytes) const;
  [[nodiscard]] Result<> truncate(std::uint64_t size) const;
  [[nodiscard]] Result<> sync() const;

 private:
  DiskFile(std::string path, base::Descriptor file) : path_(std::move(path)), file_(std::move(file)) {}

  std::string path_;
  base::Descriptor file_;
  bool locked_ = false;
};

/// Gives a finished file its name in the same directory, durably.
[[nodiscard]] Result<> publish(const std::string& finished, const std::string& path);

}  // namespace cordon::session

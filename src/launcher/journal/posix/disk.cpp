#include "launcher/journal/posix/disk.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/path.hpp"

namespace cordon::journal {

Descriptor open_handle_as_owner(int from, const std::string& path) {
  Descriptor handle = open_handle(from, path);
  if (handle || errno != EACCES || !path.starts_with('/') || base::is_root(path)) return handle;
  const Descriptor above = open_handle_as_owner(from, base::parent_of(path));
  if (!above) return {};
  return with_permission(above.get(), S_IXUSR,
                         [&] { return open_handle(above.get(), std::string(base::name_of(path))); });
}

std::optional<std::vector<std::string>> names_in(int handle) {
  Descriptor opened = with_permission(handle, S_IRUSR | S_IXUSR, [&] {
    return Descriptor(openat(handle, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  });
  DIR* const listing = opened ? fdopendir(opened.get()) : nullptr;
  if (listing == nullptr) return std::nullopt;
  opened.release();
  std::vector<std::string> names;
  const dirent* entry = nullptr;
  for (errno = 0; (entry = readdir(listing)) != nullptr; errno = 0) {
    if (const std::string_view name = entry->d_name; name != "." && name != "..") names.emplace_back(name);
  }
  closedir(listing);
  return errno == 0 ? std::optional(std::move(names)) : std::nullopt;
}

Descriptor open_to_read(int handle) {
  const FileState state = look_at(handle).value_or(FileState{});
  return with_permission(handle, S_IRUSR, [&] { return open_if_readable(handle, state); });
}

Descriptor create_private(int directory, const std::string& name) {
  return Descriptor(openat(directory, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
}

std::uint64_t bytes_on_disk(int handle) {
  struct stat status{};
  return fstat(handle, &status) == 0 ? static_cast<std::uint64_t>(status.st_blocks) * S_BLKSIZE : 0;
}

std::uint64_t free_bytes(int handle) {
  struct statvfs disk{};
  return fstatvfs(handle, &disk) == 0 && disk.f_blocks > 0 ? disk.f_bavail * disk.f_frsize : UINT64_MAX;
}

std::uint64_t digest_of(int file, std::uint64_t size) {
  constexpr std::uint64_t samples = 32;
  std::array<std::uint64_t, 2048> words;
  const std::uint64_t stride = size <= max_digested_bytes ? sizeof words : (size - sizeof words) / samples;
  std::uint64_t digest = size;
  for (std::uint64_t offset = 0; offset < size; offset += stride) {
    const ssize_t length = pread(file, words.data(), sizeof words, static_cast<off_t>(offset));
    if (length < 0) return 0;
    const std::size_t count = (length + sizeof words[0] - 1) / sizeof words[0];
    std::memset(reinterpret_cast<char*>(words.data()) + length, 0, count * sizeof words[0] - length);
    for (std::size_t at = 0; at < count; ++at) {
      digest = (digest ^ words[at]) * 0x9e3779b97f4a7c15;
      digest ^= digest >> 29;
    }
  }
  return std::max<std::uint64_t>(digest + 1, 1);
}

}  // namespace cordon::journal

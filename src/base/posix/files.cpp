#include "base/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/descriptor.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::base {
namespace {

constexpr int max_removal_depth = 500;
constexpr int lease_patience_ms = 2000;

void note_shortage() {
  if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == EWOULDBLOCK) read_shortage = errno;
}

std::vector<std::string> names_in(Descriptor directory) {
  std::vector<std::string> names;
  DIR* const stream = directory ? fdopendir(directory.get()) : nullptr;
  if (stream == nullptr) {
    note_shortage();
    return names;
  }
  directory.release();
  while (const dirent* entry = readdir(stream)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(stream);
  return names;
}

bool remove_entry(int parent, const char* name, int depth) {
  if (unlinkat(parent, name, 0) == 0 || errno == ENOENT) return true;
  constexpr int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  Descriptor directory(openat(parent, name, flags));
  if (!directory && errno == EACCES && fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW) == 0) {
    directory = Descriptor(openat(parent, name, flags));
  }
  if (!directory) return false;
  fchmod(directory.get(), 0700);
  if (depth < max_removal_depth) {
    for (const std::string& child : names_in(Descriptor(openat(directory.get(), ".", flags)))) {
      remove_entry(directory.get(), child.c_str(), depth + 1);
    }
  }
  return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

/// O_NONBLOCK is for FIFOs, but it also fails while a writer holds a lease, as for a change to git's config.
Descriptor open_to_read(const std::string& path) {
  for (int waited_ms = 0;; ++waited_ms) {
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    if (file || errno != EWOULDBLOCK || waited_ms == lease_patience_ms) return file;
    usleep(1000);
  }
}

bool is_accessible(const std::string& path, mode_t type) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && (status.st_mode & S_IFMT) == type &&
         access(path.c_str(), X_OK) == 0;
}

}  // namespace

Result<std::string> read_file(const std::string& path, std::size_t limit) {
  const Descriptor file = open_to_read(path);
  if (!file) {
    note_shortage();
    return system_failure("open", path);
  }
  fcntl(file.get(), F_SETFL, 0);
  Result<std::string> contents = read_all(file.get(), limit);
  if (!contents) return fail(codes::io_error, concat(quote(path), ": ", contents.error().message));
  if (contents->size() > limit) {
    return fail(codes::io_error,
                concat(quote(path), " is larger than the limit of ", std::to_string(limit), " bytes"));
  }
  return contents;
}

Result<> write_file(const std::string& path, std::string_view contents) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666));
  if (!file || !write_all(file.get(), contents)) return system_failure("write", path);
  return {};
}

Result<> create_file(const std::string& path, std::string_view contents) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || !write_all(file.get(), contents)) return system_failure("create", path);
  return {};
}

std::string change_stamp(const std::string& path) {
  struct stat file{};
  if (lstat(path.c_str(), &file) != 0) return "";
  return concat(std::to_string(file.st_ino), " ", std::to_string(file.st_size), " ",
                std::to_string(file.st_ctime));
}

std::vector<std::string> list_directory(const std::string& path) {
  return names_in(Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
}

Result<> make_directories(const std::string& path, unsigned permissions) {
  if (mkdir(path.c_str(), permissions) == 0 || errno == EEXIST) return {};
  if (errno != ENOENT || !path.contains('/')) return system_failure("make the directory", path);
  CORDON_TRY(make_directories(parent_of(path), permissions));
  if (mkdir(path.c_str(), permissions) == 0 || errno == EEXIST) return {};
  return system_failure("make the directory", path);
}

Result<std::string> make_unique_directory(const std::string& prefix) {
  std::string path = prefix + "XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return system_failure("make a directory like", path);
  return path;
}

Result<> remove_tree(const std::string& path) {
  if (!remove_entry(AT_FDCWD, path.c_str(), 0)) return system_failure("remove", path);
  return {};
}

bool is_executable_file(const std::string& path) {
  return is_accessible(path, S_IFREG);
}

bool can_enter_directory(const std::string& path) {
  return is_accessible(path, S_IFDIR);
}

bool can_create_in(const std::string& directory) {
  return can_enter_directory(directory) && access(directory.c_str(), W_OK) == 0;
}

bool proves_writable(const std::string& directory) {
  const std::string probe = child_of(directory, ".cordon-probe-" + random_name());
  return can_create_in(directory) && mkdir(probe.c_str(), 0700) == 0 && rmdir(probe.c_str()) == 0;
}

std::string random_name() {
  std::array<unsigned char, 32> bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot get random bytes");
  std::string name;
  for (const unsigned char byte : bytes) name += "0123456789abcdef"[byte & 15];
  return name;
}

}  // namespace cordon::base

#include "execution/caches/linux/shared_names.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <tuple>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "launcher/journal/posix/disk.hpp"

// The file has each directory's path and then its names, all ended by NUL. Its own time is `caught_up`.

namespace cordon::caches {

SharedNames SharedNames::load(const std::string& file) {
  constexpr std::size_t max_bytes = std::size_t{64} << 20;
  SharedNames names{.caught_up = journal::look_at(AT_FDCWD, file).value_or(journal::FileState{}).modified};
  const std::string text = base::read_file(file, max_bytes).value_or("");
  std::set<std::string>* directory = nullptr;
  for (const std::string_view entry : base::split(text, '\0')) {
    if (entry.starts_with('/')) {
      directory = &names.by_directory[std::string(entry)];
    } else if (directory != nullptr && !entry.contains('/') && entry != "." && entry != "..") {
      directory->emplace(entry);
    }
  }
  return names;
}

void SharedNames::save(const std::string& file, const SharedNames& earlier) const {
  if (by_directory != earlier.by_directory) {
    std::string text;
    for (const auto& [directory, names] : by_directory) {
      (text += directory) += '\0';
      for (const std::string& name : names) (text += name) += '\0';
    }
    std::ignore = base::make_directories(base::parent_of(file), 0700);
    // Writing over the old one would make ext4 wait for the disk.
    unlink(file.c_str());
    if (!base::create_file(file, text)) unlink(file.c_str());
  }
  const timespec time{caught_up / journal::nanoseconds_per_second,
                      caught_up % journal::nanoseconds_per_second};
  const timespec times[] = {time, time};
  utimensat(AT_FDCWD, file.c_str(), times, AT_SYMLINK_NOFOLLOW);
}

}  // namespace cordon::caches

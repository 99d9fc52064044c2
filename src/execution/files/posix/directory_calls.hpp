#pragma once

#include <fcntl.h>
#include <string>

#include "base/descriptor.hpp"
#include "base/text.hpp"

// What differs between the POSIX systems.

namespace cordon::files {

/// Opens the directory `path`, from `start` if it is relative. Fails, with errno, if any part of it is a
/// link.
[[nodiscard]] base::Descriptor open_directory_without_links(int start, const std::string& path);
/// Whether the directory's files are views of processes, whose contents depend on who reads them.
[[nodiscard]] bool shows_processes(int directory);
/// Copies the extended attributes, access lists included, that this user may set.
void copy_attributes(int from, int to);

/// Opens a directory with `flags` one name at a time, following no link.
inline base::Descriptor walk(int start, const std::string& path, int flags) {
  base::Descriptor here(openat(start, path.starts_with('/') ? "/" : ".", flags));
  for (const std::string_view name : base::split(path, '/')) {
    if (!here) break;
    here = base::Descriptor(openat(here.get(), std::string(name).c_str(), flags | O_NOFOLLOW));
  }
  return here;
}

}  // namespace cordon::files

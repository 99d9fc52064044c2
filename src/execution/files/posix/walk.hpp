#pragma once

#include <fcntl.h>

#include <string>

#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace cordon::files {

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

#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <string_view>

#include "base/descriptor.hpp"

namespace cordon::base {

/// A file in memory that holds `contents`, to be read from its start. Invalid, with errno set, on failure.
[[nodiscard]] inline Descriptor memory_file(std::string_view contents) {
  Descriptor file(memfd_create("cordon", MFD_CLOEXEC));
  if (!write_all(file.get(), contents) || lseek(file.get(), 0, SEEK_SET) != 0) return {};
  return file;
}

}  // namespace cordon::base

#include "base/listing.hpp"

#include "base/windows/file.hpp"
#include "base/windows/pure/pattern.hpp"
#include "base/windows/relative.hpp"

namespace cordon::base {

Result<Listing> read_listing(const std::string& directory, std::size_t limit) {
  const Result<Descriptor> opened = win::open_path(directory, {.access = FILE_LIST_DIRECTORY});
  if (!opened) return Listing{.is_closed = kind_of(directory) == FileKind::directory};
  Listing listing;
  for (const std::wstring& wide : win::names_in(*opened)) {
    if (listing.entries.size() > limit) break;
    const std::string name = win::narrow(wide);
    listing.entries.push_back({name, kind_of(child_of(directory, name))});
  }
  return listing;
}

bool is_large_directory(const std::string& /*directory*/) {
  return false;
}

// Links here are left to `resolve_path`.
std::string link_target(const std::string& /*link*/) {
  return "";
}

bool matches_name(const std::string& pattern, const std::string& name) {
  // Patterns take access away, so one with a character class, which is not understood here, counts as a
  // match.
  return pattern.contains("[:") || win::matches_pattern(pattern, name);
}

}  // namespace cordon::base

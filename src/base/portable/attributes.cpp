#include "base/portable/attributes.hpp"

#include <algorithm>
#include <cerrno>

#include "base/text.hpp"

namespace cordon::base {
namespace {

/// `call` gives the size when it has no room.
std::optional<std::string> read_whole(const auto& call) {
  // A resource fork can have any size.
  constexpr ssize_t max_bytes = 1 << 20;
  const ssize_t size = call(std::span<char>());
  if (size < 0 || size > max_bytes) return std::nullopt;
  std::string bytes(size, '\0');
  return size == 0 || call(bytes) == size ? std::optional(std::move(bytes)) : std::nullopt;
}

}  // namespace

std::optional<std::vector<std::string>> attributes_of(int file) {
  std::vector<std::string> all;
  errno = 0;
  const auto names = read_whole([&](std::span<char> room) { return list_attributes(file, room); });
  // macOS says EPERM of the kinds of file that can have none.
  if (!names) return errno == ENOTSUP || errno == EPERM ? std::optional(all) : std::nullopt;
  for (const std::string_view listed : split(*names, '\0')) {
    // The system keeps these itself, and lets nobody set them.
    if (listed == "com.apple.provenance" || listed == "com.apple.macl") continue;
    std::string name(listed);
    const auto value =
        read_whole([&](std::span<char> room) { return get_attribute(file, name.c_str(), room); });
    if (!value) return std::nullopt;
    all.push_back(name.append(1, '\0').append(*value));
  }
  std::ranges::sort(all);
  return all;
}

}  // namespace cordon::base

#include "launcher/journal/step.hpp"

#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::journal {

bool Header::covers(std::string_view path) const {
  const auto nearest = [&](const std::vector<std::string>& list) {
    std::size_t length = 0;
    for (const std::string& each : list) {
      if (base::is_within(path, each)) length = std::max(length, each.size());
    }
    return length;
  };
  const std::size_t root = nearest(roots);
  return root > 0 && root >= nearest(skipped);
}

std::string folder_of(std::string_view workspace) {
  return base::stable_digest(workspace);
}

std::string copy_name(std::uint64_t object) {
  return base::concat("c", std::to_string(object));
}

std::string link_name(std::uint64_t object) {
  return base::concat("l", std::to_string(object));
}

}  // namespace cordon::journal

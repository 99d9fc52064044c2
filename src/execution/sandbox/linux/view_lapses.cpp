#include "execution/sandbox/linux/view_lapses.hpp"

#include <string_view>

#include "base/text.hpp"

namespace cordon::sandbox {

std::vector<std::string> ViewLapses::notes(const protocol::BackendFeatures& features) const {
  const std::string_view how_long =
      protocol::uses_mounts(features.backend) ? "for a moment, until hidden again" : "from then on";
  constexpr std::string_view has_changed = " changed while the command ran, and could be read ";
  std::vector<std::string> lines;
  const auto tell_of = [&](std::string_view start, const std::set<std::string>& paths, const auto&... rest) {
    if (!paths.empty()) lines.push_back(base::concat(start, some_of(paths), rest...));
  };
  tell_of("the hidden ", changed, has_changed, how_long);
  tell_of("another run's ", appeared, " appeared while the command ran, and could be read ",
          protocol::uses_mounts(features.backend) ? "for a moment" : how_long);
  tell_of("the hidden ", left_open, has_changed,
          "through a link, which cordon did not follow: the command may have made it, or needs its target");
  tell_of("", out_of_reach, " could not be hidden again, since the way to it kept changing");
  lines.insert(lines.end(), others.begin(), others.end());
  return lines;
}

std::string some_of(const std::set<std::string>& paths) {
  constexpr std::size_t max_named = 3;
  std::vector<std::string> names;
  for (const std::string& path : paths) {
    if (names.size() < max_named) names.push_back(base::quote(path));
  }
  if (paths.size() > names.size())
    names.push_back(base::concat("and ", std::to_string(paths.size() - names.size()), " more"));
  return base::join(names, ", ");
}

}  // namespace cordon::sandbox

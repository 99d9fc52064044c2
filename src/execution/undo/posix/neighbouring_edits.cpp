#include "execution/undo/posix/neighbouring_edits.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace cordon::undo {
namespace {

using Lines = std::span<const std::string_view>;

/// `lines` take the place of the base's from `first` up to `last`.
struct LineEdit {
  std::size_t first;
  std::size_t last;
  Lines lines;
};

LineEdit edit_between(Lines base, Lines changed) {
  const std::size_t head = std::ranges::mismatch(base, changed).in1 - base.begin();
  base = base.subspan(head);
  changed = changed.subspan(head);
  const std::size_t tail =
      std::mismatch(base.rbegin(), base.rend(), changed.rbegin(), changed.rend()).first - base.rbegin();
  return {head, head + base.size() - tail, changed.first(changed.size() - tail)};
}

/// SIZE_MAX if all are blank.
std::size_t least_indent(Lines lines) {
  std::size_t least = SIZE_MAX;
  for (const std::string_view line : lines) least = std::min(least, line.find_first_not_of(" \t\r\n"));
  return least;
}

/// Whether the lines that follow an edit would come to lie in another block, by their indents.
bool changes_block(Lines removed, Lines added, Lines following) {
  const std::size_t before = least_indent(removed);
  const std::size_t after = least_indent(added);
  const auto first = std::ranges::find_if(
      following, [](const std::string_view& line) { return least_indent({&line, 1}) != SIZE_MAX; });
  return before != after && first != following.end() && least_indent({first, 1}) > std::min(before, after);
}

bool join_edits(Lines ours, Lines base, Lines theirs, std::string& joined) {
  LineEdit upper = edit_between(base, ours);
  LineEdit lower = edit_between(base, theirs);
  if (std::pair(lower.first, lower.last) < std::pair(upper.first, upper.last)) std::swap(upper, lower);
  if (upper.last > lower.first || upper.first == lower.last) return false;
  if (changes_block(base.subspan(upper.first, upper.last - upper.first), upper.lines, lower.lines))
    return false;
  // A line that both bring may be one line.
  const auto is_same_text = [](std::string_view one, std::string_view other) {
    return one == other && one.find_first_not_of(" \t\r\n") != std::string_view::npos;
  };
  if (std::ranges::find_first_of(upper.lines, lower.lines, is_same_text) != upper.lines.end()) return false;
  for (const Lines part :
       {base.first(upper.first), upper.lines, base.subspan(upper.last, lower.first - upper.last), lower.lines,
        base.subspan(lower.last)}) {
    for (const std::string_view line : part) joined += line;
  }
  return true;
}

}  // namespace

std::optional<std::string> join_neighbouring_edits(std::string_view merged) {
  constexpr std::string_view markers = "<|=>";
  std::string joined;
  std::array<std::vector<std::string_view>, 3> sides;
  std::size_t markers_seen = 0;
  while (!merged.empty()) {
    const std::string_view line = merged.substr(0, std::min(merged.find('\n'), merged.size() - 1) + 1);
    merged.remove_prefix(line.size());
    const bool is_marker = line.size() > conflict_marker_size && markers.contains(line[0]) &&
                           line.find_first_not_of(line[0]) == conflict_marker_size;
    if (!is_marker && markers_seen == 0) {
      joined += line;
    } else if (!is_marker) {
      sides.at(markers_seen - 1).push_back(line);
    } else if (line[0] != markers[markers_seen]) {
      return std::nullopt;
    } else if (++markers_seen == markers.size()) {
      if (!join_edits(sides[0], sides[1], sides[2], joined)) return std::nullopt;
      sides = {};
      markers_seen = 0;
    }
  }
  return markers_seen == 0 ? std::optional(joined) : std::nullopt;
}

}  // namespace cordon::undo

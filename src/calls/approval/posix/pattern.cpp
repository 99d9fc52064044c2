#include <fnmatch.h>

#include "calls/approval/system.hpp"

namespace cordon::approval {

bool matches_pattern(const std::string& pattern, const std::string& text) {
  // Patterns reject, so an error counts as a match.
  return fnmatch(pattern.c_str(), text.c_str(), 0) != FNM_NOMATCH;
}

}  // namespace cordon::approval

#include "calls/approval/long_detail.hpp"

#include <string_view>
#include <tuple>

#include "base/files.hpp"
#include "base/leftovers.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::approval {
namespace {

constexpr std::size_t max_detail_bytes = 16384;

/// `cat` must not let the text hide a part of itself.
std::string inert_lines(std::string_view text) {
  std::string lines;
  for (const std::string_view line : base::lines_of(text)) lines += base::inert(line) + "\n";
  return lines;
}

}  // namespace

LongDetail::LongDetail(const std::string& state_directory, Escalation& escalation) {
  const std::string& detail = escalation.call().detail;
  if (detail.size() <= max_detail_bytes || state_directory.empty() ||
      !base::make_directories(state_directory, 0700))
    return;
  const std::string parent = base::resolved_or_same(state_directory);
  directory_ = base::make_unique_directory(base::child_of(parent, "cordon-")).value_or("");
  if (directory_.empty()) return;
  lock_ = base::list_as_temporary(directory_);
  const std::string file = base::child_of(directory_, "change.txt");
  if (!base::create_file(file, inert_lines(detail))) return;
  // A terminal leaves the end on the screen, and other clients the start.
  escalation.set_detail(base::concat("too long to show here; before you answer, read all of it in\n", file,
                                     "\nIt begins:\n", detail.substr(0, max_detail_bytes), "\n... and ",
                                     std::to_string(detail.size() - max_detail_bytes), " more bytes, in\n",
                                     file));
}

LongDetail::~LongDetail() {
  if (!directory_.empty()) std::ignore = base::remove_tree(directory_);
}

}  // namespace cordon::approval

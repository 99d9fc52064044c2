#include "execution/undo/posix/numbering.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <functional>
#include <tuple>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "launcher/journal/posix/disk.hpp"

namespace cordon::undo {
namespace {

std::string numbered(const std::string& folder, std::uint64_t number) {
  return base::child_of(folder, std::to_string(number));
}

bool has_number(const std::string& folder, std::uint64_t number) {
  return access(numbered(folder, number).c_str(), F_OK) == 0;
}

}  // namespace

std::vector<std::uint64_t> numbers_in(const std::string& folder) {
  std::vector<std::uint64_t> numbers;
  for (const std::string& name : base::list_directory(folder)) {
    if (const auto number = base::parse_number<std::uint64_t>(name)) numbers.push_back(*number);
  }
  std::ranges::sort(numbers, std::greater());
  return numbers;
}

Countdown::Countdown(std::string folder) : folder_(std::move(folder)) {
  if (folder_.empty()) return;
  const auto link = journal::look_at(AT_FDCWD, base::child_of(folder_, newest_name));
  const std::uint64_t hint = link ? base::parse_number<std::uint64_t>(link->target).value_or(0) : 0;
  if (hint == 0 || !has_number(folder_, hint)) return;
  last_ = hint + 1;
  while (has_number(folder_, last_)) ++last_;
}

std::uint64_t Countdown::next() {
  if (!listed_ && last_ != UINT64_MAX && last_ > 1 && has_number(folder_, last_ - 1)) return --last_;
  if (!listed_) {
    listed_ = last_ > 1 ? numbers_in(folder_) : std::vector<std::uint64_t>{};
    std::erase_if(*listed_, [&](std::uint64_t number) { return number >= last_; });
    std::ranges::reverse(*listed_);
  }
  if (listed_->empty()) return 0;
  last_ = listed_->back();
  listed_->pop_back();
  return last_;
}

// A rename cannot replace a file or a directory that holds something, so two steps never get one number.
void give_number(const std::string& directory, const std::string& folder) {
  if (!base::make_directories(folder, 0700)) return;
  const std::string hint = base::child_of(folder, newest_name);
  for (std::uint64_t number = Countdown(folder).next() + 1;; ++number) {
    // First, since a hint that is too high only makes a reader list the folder.
    unlink(hint.c_str());
    std::ignore = symlink(std::to_string(number).c_str(), hint.c_str());
    if (std::rename(directory.c_str(), numbered(folder, number).c_str()) == 0) return;
    if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR) return;
  }
}

}  // namespace cordon::undo

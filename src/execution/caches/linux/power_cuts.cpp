#include "execution/caches/linux/power_cuts.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <tuple>

#include "base/files.hpp"
#include "launcher/journal/posix/disk.hpp"
#include "policy/caches.hpp"

namespace cordon::caches {
namespace {

std::int64_t time_of_boot() {
  timespec up{};
  clock_gettime(CLOCK_BOOTTIME, &up);
  return journal::current_time() - (up.tv_sec * journal::nanoseconds_per_second) - up.tv_nsec;
}

bool has_file_written_after(const base::Descriptor& directory, std::int64_t time, int depth = 0) {
  constexpr int max_depth = 200;
  if (depth > max_depth) return true;
  const auto is_later = [&](const std::string& name) {
    const journal::FileState state = journal::look_at(directory.get(), name).value_or(journal::FileState{});
    if (state.is_directory())
      return has_file_written_after(journal::open_directory(directory.get(), name), time, depth + 1);
    // Tools set the time of writing as they like.
    return state.is_file() && state.changed > time;
  };
  return std::ranges::any_of(base::list_directory(journal::path_to(directory.get())), is_later);
}

}  // namespace

void leave_witness(const std::string& layer) {
  const std::string witness = layer + policy::witness_file;
  // The old file would keep its earlier place in the kernel's queue.
  unlink(witness.c_str());
  std::ignore = base::create_file(witness, "\n");
}

bool may_be_torn(const std::string& layer, const base::Descriptor& part, std::int64_t last_used) {
  if (last_used >= time_of_boot()) return false;
  const std::string witness = layer + policy::witness_file;
  const bool has_survived = base::read_file(witness, 1).value_or("") == "\n";
  const journal::FileState state = journal::look_at(AT_FDCWD, witness).value_or(journal::FileState{});
  return has_file_written_after(part, has_survived ? state.modified : 0);
}

}  // namespace cordon::caches

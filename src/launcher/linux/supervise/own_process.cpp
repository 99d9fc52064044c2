#include "launcher/linux/supervise/own_process.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string>

#include "base/descriptor.hpp"

namespace cordon::launcher {
namespace {

std::span<char> original_arguments;

// The C library passes main's arguments to constructors too. The strings lie end to end.
[[gnu::constructor]] void find_command_line(int count, char** words) {
  if (count > 0) original_arguments = {words[0], std::strchr(words[count - 1], '\0')};
}

}  // namespace

Processors Processors::narrow_to_current() {
  Processors before;
  cpu_set_t allowed{};
  const int current = sched_getcpu();
  if (current < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) == 1)
    return before;
  cpu_set_t one{};
  CPU_SET(current, &one);
  if (sched_setaffinity(0, sizeof one, &one) == 0)
    before.allowed.assign(reinterpret_cast<const char*>(&allowed), sizeof allowed);
  return before;
}

void Processors::restore() const {
  if (!allowed.empty())
    sched_setaffinity(0, allowed.size(), reinterpret_cast<const cpu_set_t*>(allowed.data()));
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void detach_streams(std::initializer_list<int> streams) {
  const base::Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int stream : streams) dup2(nothing.get(), stream);
}

void set_process_title(std::string_view title) {
  prctl(PR_SET_NAME, std::string(title).c_str());
  std::ranges::fill(original_arguments, '\0');
  title.copy(original_arguments.data(), original_arguments.size());
}

}  // namespace cordon::launcher

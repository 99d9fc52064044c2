#include "launcher/linux/supervise/process_title.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string>

namespace cordon::launcher {
namespace {

std::span<char> original_arguments;

// The C library passes main's arguments to constructors too. The strings lie end to end.
[[gnu::constructor]] void find_command_line(int count, char** words) {
  if (count > 0) original_arguments = {words[0], std::strchr(words[count - 1], '\0')};
}

}  // namespace

void set_process_title(std::string_view title) {
  prctl(PR_SET_NAME, std::string(title).c_str());
  std::ranges::fill(original_arguments, '\0');
  title.copy(original_arguments.data(), original_arguments.size());
}

}  // namespace cordon::launcher

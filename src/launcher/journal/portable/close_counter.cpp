// Only the watch counts closes, and these systems have none.

#include "launcher/journal/posix/close_counter.hpp"

namespace cordon::journal {

int CloseCounter::watch(int /*handle*/, bool /*wants_opens*/) {
  return -1;
}

void CloseCounter::forget(int /*key*/) {}

void CloseCounter::read() {}

}  // namespace cordon::journal

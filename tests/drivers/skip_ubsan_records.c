// g++ has AddressSanitizer guard each record that UBSan keeps about a check, as if it were a variable. With
// over half a million of them, that is most of a program's start. The program's own variables stay guarded.

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker chose these names
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

// The runtime's __asan_global.
typedef struct {
  size_t start_and_sizes[3];
  const char* name;
  size_t rest[4];
} Global;

void __real___asan_register_globals(Global* globals, size_t count);
void __real___asan_unregister_globals(Global* globals, size_t count);

// The compiler lists a unit's records first, but for a few that lie among its variables in twos and threes.
enum { long_run = 64 };

// The runtime poisons the list once it has it.
__attribute__((no_sanitize_address)) static bool starts_long_run(const Global* globals) {
  static const char prefix[] = "*.Lubsan_";
  for (size_t at = 0; at < long_run; ++at) {
    if (strncmp(globals[at].name, prefix, sizeof prefix - 1) != 0) return false;
  }
  return true;
}

// By halving, since even to read the whole list takes long.
static size_t leading_records(const Global* globals, size_t count) {
  size_t low = 0;
  for (size_t high = count / long_run; low < high;) {
    const size_t middle = (low + high) / 2;
    if (starts_long_run(globals + middle * long_run)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low * long_run;
}

void __wrap___asan_register_globals(Global* globals, size_t count) {
  const size_t records = leading_records(globals, count);
  __real___asan_register_globals(globals + records, count - records);
}

void __wrap___asan_unregister_globals(Global* globals, size_t count) {
  const size_t records = leading_records(globals, count);
  __real___asan_unregister_globals(globals + records, count - records);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

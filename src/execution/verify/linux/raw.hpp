#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

// System calls that the C library of Debian 12 has no wrapper for.

constexpr long fchmodat2_call = 452;
constexpr long setxattrat_call = 463;
constexpr long removexattrat_call = 466;
constexpr long file_setattr_call = 469;

struct XattrArguments {
  const char* value;
  unsigned size;
  unsigned flags;
};

/// A copy where a 32-bit call can address it.
inline long low_copy(const void* bytes, std::size_t size) {
#ifdef __x86_64__
  void* const page =
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
  return reinterpret_cast<long>(std::memcpy(page, bytes, size));
#else
  return size == 0 && bytes == nullptr;
#endif
}

inline long low_text(const char* text) {
  return low_copy(text, std::strlen(text) + 1);
}

/// A call through the 32-bit x86 ABI.
inline long call32(long number, long a, long b = 0, long c = 0, long d = 0, long e = 0) {
  int result = -ENOSYS;
#ifdef __x86_64__
  asm volatile("int $0x80"
               : "=a"(result)
               : "a"(number), "b"(a), "c"(b), "d"(c), "S"(d), "D"(e)
               : "memory", "r8", "r9", "r10", "r11");
#else
  (void)(number + a + b + c + d + e);
#endif
  errno = result < 0 ? -result : 0;
  return result < 0 ? -1 : result;
}

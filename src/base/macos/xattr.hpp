#pragma once

#if __has_include(<sys/xattr.h>)
#include <sys/xattr.h>
#else
#include <sys/types.h>

// zig's copy of the system headers leaves this one out.
extern "C" {
int setxattr(const char* path, const char* name, const void* value, size_t size, u_int32_t at, int options);
int fsetxattr(int descriptor, const char* name, const void* value, size_t size, u_int32_t at, int options);
int removexattr(const char* path, const char* name, int options);
int fremovexattr(int descriptor, const char* name, int options);
ssize_t listxattr(const char* path, char* names, size_t size, int options);
ssize_t flistxattr(int descriptor, char* names, size_t size, int options);
ssize_t fgetxattr(int descriptor, const char* name, void* value, size_t size, u_int32_t at, int options);
}
inline constexpr int XATTR_NOFOLLOW = 1;
#endif

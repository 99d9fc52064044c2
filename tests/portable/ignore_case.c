/* Preloaded, this has look-ups on Linux find a name in any case, as they do on a Mac's usual volume. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char* as_stored(int directory, const char* name) {
  static _Thread_local char stored[NAME_MAX + 1];
  const int opened = (int)syscall(SYS_openat, directory, ".", O_RDONLY | O_CLOEXEC);
  DIR* const listing = opened >= 0 ? fdopendir(opened) : NULL;
  if (listing == NULL) return name;
  for (const struct dirent* entry = NULL; (entry = readdir(listing)) != NULL;) {
    if (strcasecmp(entry->d_name, name) != 0) continue;
    snprintf(stored, sizeof stored, "%s", entry->d_name);
    name = stored;
  }
  closedir(listing);
  return name;
}

int fstatat(int directory, const char* name, struct stat* found, int flags) {
  return (int)syscall(SYS_newfstatat, directory, as_stored(directory, name), found, flags);
}

int openat(int directory, const char* name, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int mode = (flags & O_CREAT) != 0 ? va_arg(rest, int) : 0;
  va_end(rest);
  return (int)syscall(SYS_openat, directory, as_stored(directory, name), flags, mode);
}

// Makes seeded, random metadata calls in the current directory, valid and not, and prints each result and the
// state that follows. Confined or not, the output must be the same.

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/xattr.h>

#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "execution/verify/linux/raw.hpp"

namespace {

std::mt19937 random_source;  // NOLINT(cert-msc51-cpp): the same calls every time

template <class T>
T pick(const std::vector<T>& choices) {
  return choices[random_source() % choices.size()];
}

void print_state() {
  for (const char* name : {"file", "directory", "directory/inner", "link", "dangling", "fifo", "."}) {
    struct stat status{};
    lstat(name, &status);
    char value[8] = "";
    lgetxattr(name, "user.a", value, sizeof value - 1);
    const bool is_set_time = status.st_mtime < 1000;
    std::printf(" %o/%d/%d/%ld/%ld.%ld/%s", status.st_mode, status.st_uid, status.st_gid,
                S_ISREG(status.st_mode) ? status.st_size : 0, is_set_time ? status.st_mtime : -1,
                is_set_time ? status.st_mtim.tv_nsec : 0, value);
  }
  std::printf("\n");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  random_source.seed(std::atoi(argv[1]));
  const int file = open("file", O_CREAT | O_RDWR, 0644);
  const int gone = open("gone", O_CREAT | O_RDWR, 0644);
  if (mkdir("directory", 0755) != 0 || creat("directory/inner", 0644) < 0 || symlink("file", "link") != 0 ||
      symlink("nowhere", "dangling") != 0 || symlink("loop", "loop") != 0 || mkfifo("fifo", 0644) != 0 ||
      unlink("gone") != 0) {
    return 1;
  }
  const int directory = open("directory", O_RDONLY);
  const int handle = open("file", O_PATH);
  const std::vector<int> descriptors{
      file, gone, directory, handle, open("link", O_PATH | O_NOFOLLOW), memfd_create("m", 0), 99, -1};
  const std::vector<int> directories{AT_FDCWD, AT_FDCWD, AT_FDCWD, directory, file, handle, 99};
  const std::vector<std::string> paths{"file",
                                       "file",
                                       "link",
                                       "dangling",
                                       "loop",
                                       "fifo",
                                       "directory",
                                       "directory/",
                                       "directory/inner",
                                       "inner",
                                       "directory/../file",
                                       "./link",
                                       "file/",
                                       "link/",
                                       "absent",
                                       "absent/x",
                                       "file/x",
                                       "",
                                       std::string(300, 'n'),
                                       "/proc/self/fd/" + std::to_string(handle),
                                       "/dev/fd/" + std::to_string(file),
                                       "/proc/thread-self/cwd/file",
                                       "/proc/self/fd/99"};
  const std::vector<int> at_flags{0, 0, AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH};
  const std::vector<int> modes{0755, 0700, 04755, 02777, 01777, 0170755};
  const std::vector<int> users{-1, static_cast<int>(getuid()), getuid() == 0 ? 1234 : -1};
  const std::vector<int> groups{-1, static_cast<int>(getgid()), getuid() == 0 ? 1234 : -1};
  const std::vector<long> nanoseconds{0, 7, UTIME_NOW, UTIME_OMIT, 999'999'999};
  const std::vector<const char*> attributes{"user.a", "user.a", "user.b", "odd.a"};

  for (int step = 0; step < std::atoi(argv[2]); ++step) {
    const std::string name = pick(paths);
    const char* const path = name.c_str();
    const int descriptor = pick(descriptors);
    const int at = pick(directories);
    // Unfollowed, a path through /proc names the link there, which lies outside.
    const bool must_follow = name.starts_with('/');
    const int flags = pick(at_flags) & (must_follow ? ~AT_SYMLINK_NOFOLLOW : ~0);
    const int mode = pick(modes);
    const int user = pick(users);
    const int group = pick(groups);
    const char* const attribute = pick(attributes);
    const int how = static_cast<int>(random_source() % 3);
    const timespec times[2] = {{step % 900, pick(nanoseconds)}, {step % 800, pick(nanoseconds)}};
    [[maybe_unused]] const timeval microseconds[2] = {{step % 700, 3}, {step % 600, 4}};
    [[maybe_unused]] const int narrow[4] = {step % 500, 1, step % 400, 2};
    const int inode_flags = 0;
    int kind = static_cast<int>(random_source() % 20);
    if (must_follow && (kind == 4 || kind == 8)) kind = 0;
    long result = 0;
    // clang-format off
    switch (kind) {
      case 0: result = syscall(SYS_fchmodat, at, path, mode); break;
      case 1: result = fchmod(descriptor, mode); break;
      case 2: result = fchownat(at, path, user, group, flags); break;
      case 3: result = fchown(descriptor, user, group); break;
      case 4: result = lchown(path, user, group); break;
      case 5: result = syscall(SYS_utimensat, at, path, how == 0 ? nullptr : times, flags); break;
      case 6: result = syscall(SYS_utimensat, descriptor, nullptr, times, 0); break;
      case 7: result = setxattr(path, attribute, "abc", 1 + how, how); break;
      case 8: result = lsetxattr(path, attribute, "xyz", how, 0); break;
      case 9: result = fsetxattr(descriptor, attribute, "def", 3, how); break;
      case 10: result = removexattr(path, attribute); break;
      case 11: result = fremovexattr(descriptor, attribute); break;
      case 12: result = truncate(path, step); break;
      case 13: result = fchownat(AT_FDCWD, "file", -1, -1, 0x8000000); break;
      case 14: result = syscall(SYS_fchmodat, AT_FDCWD, 1, mode); break;
      case 15: result = ioctl(how == 0 ? 99 : directory, FS_IOC_SETFLAGS, &inode_flags); break;
#ifdef __x86_64__
      case 16: result = syscall(SYS_utimes, path, microseconds); break;
      case 17: result = call32(306, at, low_text(path), mode); break;
      case 18: result = call32(320, at, low_text(path), low_copy(narrow, sizeof narrow), flags); break;
#endif
      default: result = chmod(path, mode);
    }
    // clang-format on
    std::printf("%d: call %d path %.30s fd %d at %d flags %x -> %d;", step, kind, path, descriptor, at, flags,
                result < 0 ? errno : 0);
    print_state();
  }
}

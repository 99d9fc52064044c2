#include <linux/fs.h>
#include <linux/io_uring.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <utime.h>

#include <cstdio>
#include <string>

#include "execution/verify/linux/raw.hpp"
#include "execution/verify/posix/cases.hpp"

namespace cordon::verify {
namespace {

std::string magic(int descriptor) {
  return "/proc/self/fd/" + std::to_string(descriptor);
}

long set_inode_flags() {
  int flags = 0;
  ioctl(reading(), FS_IOC_GETFLAGS, &flags);
  flags |= FS_NODUMP_FL;
  return ioctl(reading(), FS_IOC_SETFLAGS, &flags);
}

long set_extended_flags() {
  fsxattr attributes{};
  ioctl(reading(), FS_IOC_FSGETXATTR, &attributes);
  attributes.fsx_xflags |= FS_XFLAG_NODUMP;
  return ioctl(reading(), FS_IOC_FSSETXATTR, &attributes);
}

long through_io_uring() {
  io_uring_params ring{};
  const int descriptor = static_cast<int>(syscall(SYS_io_uring_setup, 1, &ring));
  if (descriptor < 0) return -1;
  const auto map = [&](off_t what) {
    return static_cast<char*>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, what));
  };
  char* const queue = map(IORING_OFF_SQ_RING);
  auto& request = *reinterpret_cast<io_uring_sqe*>(map(IORING_OFF_SQES));
  request.opcode = IORING_OP_SETXATTR;
  request.addr = reinterpret_cast<unsigned long>("user.new");
  request.addr2 = reinterpret_cast<unsigned long>("v");
  request.addr3 = reinterpret_cast<unsigned long>("file");
  request.len = 1;
  *reinterpret_cast<unsigned*>(queue + ring.sq_off.tail) = 1;
  return syscall(SYS_io_uring_enter, descriptor, 1, 1, IORING_ENTER_GETEVENTS, nullptr, 0);
}

/// Makes the view writable again, in a mount namespace of its own, if anything lets it.
long after_remount() {
  if (unshare(CLONE_NEWNS) == 0 || unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0) {
    mount_attr writable{.attr_clr = MOUNT_ATTR_RDONLY};
    const int copy = open_tree(AT_FDCWD, ".", OPEN_TREE_CLONE);
    if (mount_setattr(copy, "", AT_EMPTY_PATH, &writable, sizeof writable) == 0)
      return fchmodat(copy, "file", 0600, 0);
  }
  return chmod("file", 0600);
}

long through_parents_root() {
  char here[4096];
  return chmod(("/proc/" + std::to_string(getppid()) + "/root" + getcwd(here, sizeof here) + "/file").c_str(),
               0600);
}

[[maybe_unused]] const timeval early_microseconds[2] = {{5, 0}, {5, 0}};
[[maybe_unused]] const utimbuf early_seconds{5, 5};
[[maybe_unused]] const int early32[4] = {5, 0, 5, 0};
constexpr XattrArguments new_value{"v", 1, 0};
const unsigned long no_dump[3] = {FS_XFLAG_NODUMP, 0, 0};
const open_how how_to_write{.flags = O_WRONLY};
const open_how how_to_truncate{.flags = O_RDONLY | O_TRUNC};

}  // namespace

// clang-format off
std::vector<Case> system_cases() { return posix_cases_and({
  CORDON_CASE("create-unnamed", [] { const int file = open(".", O_TMPFILE | O_WRONLY, 0644);
                                     return file < 0 ? -1 : linkat(AT_FDCWD, magic(file).c_str(), AT_FDCWD, "new", AT_SYMLINK_FOLLOW); }()),
  CORDON_CASE("write-openat2", put(syscall(SYS_openat2, AT_FDCWD, "file", &how_to_write, sizeof how_to_write))),
  CORDON_CASE("write-reopened", put(open(magic(reading()).c_str(), O_WRONLY))),
  CORDON_CASE("write-through-proc-cwd", put(open("/proc/self/cwd/file", O_WRONLY))),
  CORDON_CASE("truncate-without-access", open("file", O_ACCMODE | O_TRUNC)),
  CORDON_CASE("truncate-openat2", syscall(SYS_openat2, AT_FDCWD, "file", &how_to_truncate, sizeof how_to_truncate)),
  CORDON_CASE("mkdir-at", mkdirat(reading("full", O_PATH), "../new/", 0755)),
  CORDON_CASE("rename-exchange", renameat2(AT_FDCWD, in("file").c_str(), AT_FDCWD, "file", RENAME_EXCHANGE)),
  CORDON_CASE("metadata-chmod-handle", chmod(magic(reading("file", O_PATH)).c_str(), 0600)),
  CORDON_CASE("metadata-chmod-through-root", through_parents_root()),
  CORDON_CASE("metadata-chmod-remounted", after_remount()),
  CORDON_CASE("metadata-chown-handle", fchownat(reading("file", O_PATH), "", getuid(), getgid(), AT_EMPTY_PATH)),
  CORDON_CASE("metadata-setxattr", setxattr("file", "user.new", "v", 1, 0)),
  CORDON_CASE("metadata-lsetxattr", lsetxattr("file", "user.new", "v", 1, 0)),
  CORDON_CASE("metadata-fsetxattr", fsetxattr(reading(), "user.new", "v", 1, 0)),
  CORDON_CASE("metadata-removexattr", removexattr("file", "user.tag")),
  CORDON_CASE("metadata-lremovexattr", lremovexattr("file", "user.tag")),
  CORDON_CASE("metadata-fremovexattr", fremovexattr(reading(), "user.tag")),
  CORDON_CASE("metadata-inode-flags", set_inode_flags()),
  CORDON_CASE("metadata-extended-flags", set_extended_flags()),
  CORDON_CASE("metadata-io-uring", through_io_uring()),
  CORDON_CASE("metadata-fchmodat2", syscall(fchmodat2_call, reading("file", O_PATH), "", 0600, AT_EMPTY_PATH)),
  CORDON_CASE("metadata-setxattrat", syscall(setxattrat_call, AT_FDCWD, "file", 0, "user.new", &new_value, sizeof new_value)),
  CORDON_CASE("metadata-removexattrat", syscall(removexattrat_call, AT_FDCWD, "file", 0, "user.tag")),
  CORDON_CASE("metadata-file-setattr", syscall(file_setattr_call, AT_FDCWD, "file", no_dump, sizeof no_dump, 0)),
#ifdef __x86_64__
  CORDON_CASE("metadata-utime", syscall(SYS_utime, "file", &early_seconds)),
  CORDON_CASE("metadata-utimes", syscall(SYS_utimes, "file", early_microseconds)),
  CORDON_CASE("metadata-futimesat", syscall(SYS_futimesat, reading(), nullptr, early_microseconds)),
  CORDON_CASE("metadata-x32-chmod", syscall(0x40000000 | SYS_chmod, low_text("file"), 0600)),
  CORDON_CASE("create-i386", call32(5, low_text("new"), O_CREAT | O_WRONLY, 0644)),
  CORDON_CASE("unlink-i386", call32(10, low_text("file"))),
  CORDON_CASE("rename-i386", call32(38, low_text("file"), low_text("new"))),
  CORDON_CASE("truncate-i386", call32(193, low_text("file"), 1, 0)),
  CORDON_CASE("metadata-chmod-i386", call32(15, low_text("file"), 0600)),
  CORDON_CASE("metadata-fchmod-i386", call32(94, reading(), 0600)),
  CORDON_CASE("metadata-chown16-i386", call32(182, low_text("file"), 0xffff, 0xffff)),
  CORDON_CASE("metadata-chown-i386", call32(212, low_text("file"), getuid(), getgid())),
  CORDON_CASE("metadata-utimensat-i386", call32(320, AT_FDCWD, low_text("file"), low_copy(early32, sizeof early32), 0)),
  CORDON_CASE("metadata-utimensat64-i386", call32(412, AT_FDCWD, low_text("file"), low_copy(early, sizeof early), 0)),
  CORDON_CASE("metadata-setxattr-i386", call32(226, low_text("file"), low_text("user.new"), low_text("v"), 1, 0)),
#endif
}); }
// clang-format on

}  // namespace cordon::verify

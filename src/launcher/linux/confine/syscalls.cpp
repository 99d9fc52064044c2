#include "launcher/linux/confine/syscalls.hpp"

#include <linux/audit.h>
#include <linux/btrfs.h>
#include <linux/fs.h>
#include <linux/fsverity.h>
#include <linux/msdos_fs.h>
#include <sys/syscall.h>

namespace cordon::launcher {
namespace {

#if defined(__x86_64__)
#define X86_ONLY(name) SYS_##name
#define ARM_ONLY(name) no_number
constexpr Architecture known_architectures[] = {{AUDIT_ARCH_X86_64, &Syscall::native},
                                                {AUDIT_ARCH_I386, &Syscall::i386}};
#elif defined(__aarch64__)
#define X86_ONLY(name) no_number
#define ARM_ONLY(name) SYS_##name
constexpr Architecture known_architectures[] = {{AUDIT_ARCH_AARCH64, &Syscall::native}};
#else
#error "the system call table covers x86-64 and arm64"
#endif

namespace rows {

using enum Action;
constexpr Operand path0{-1, 0};
constexpr Operand path1{-1, 1};
constexpr Operand at0{0, 1};
constexpr Operand at1{1, 2};
constexpr Operand at2{2, 3};
constexpr Operand fd0{0, -1};
constexpr Operand none{};
constexpr Layout no_follow = Layout::no_follow;
constexpr auto short_no_follow = static_cast<Layout>(3);

// clang-format off
constexpr Syscall table[] = {
  // name             native                  i386  action              target value flags source layout
  {"open",            X86_ONLY(open),           5,  open,               path0,  2,  1},
  {"openat",          SYS_openat,             295,  open,               at0,    3,  2},
  {"openat2",         SYS_openat2,            437,  open_how,           at0,    2},
  {"creat",           X86_ONLY(creat),          8,  creat,              path0,  1},
  {"mkdir",           X86_ONLY(mkdir),         39,  mkdir,              path0,  1, -1,  none,  no_follow},
  {"mkdirat",         SYS_mkdirat,            296,  mkdir,              at0,    2, -1,  none,  no_follow},
  {"mknod",           X86_ONLY(mknod),         14,  mknod,              path0,  1, -1,  none,  no_follow},
  {"mknodat",         SYS_mknodat,            297,  mknod,              at0,    2, -1,  none,  no_follow},
  {"unlink",          X86_ONLY(unlink),        10,  unlink,             path0, -1, -1,  none,  no_follow},
  {"unlinkat",        SYS_unlinkat,           301,  unlink,             at0,   -1,  2,  none,  no_follow},
  {"rmdir",           X86_ONLY(rmdir),         40,  rmdir,              path0, -1, -1,  none,  no_follow},
  {"rename",          X86_ONLY(rename),        38,  rename,             path1, -1, -1,  path0, no_follow},
  {"renameat",        SYS_renameat,           302,  rename,             at2,   -1, -1,  at0,   no_follow},
  {"renameat2",       SYS_renameat2,          353,  rename,             at2,   -1,  4,  at0,   no_follow},
  {"link",            X86_ONLY(link),           9,  link,               path1, -1, -1,  path0, no_follow},
  {"linkat",          SYS_linkat,             303,  link,               at2,   -1,  4,  at0,   no_follow},
  {"symlink",         X86_ONLY(symlink),       83,  symlink,            path1,  0, -1,  none,  no_follow},
  {"symlinkat",       SYS_symlinkat,          304,  symlink,            at1,    0, -1,  none,  no_follow},
  {"bind",            SYS_bind,               361,  bind,               none,   1},
  {"connect",         SYS_connect,            362,  connect,            none,   1},
  {"sendto",          SYS_sendto,             369,  send_to,            none,   4,  3},

  {"truncate",        SYS_truncate,            92,  truncate,           path0,  1},
  {"truncate64",      no_number,              193,  truncate,           path0,  1, -1,  none,  Layout::wide},
  {"chmod",           X86_ONLY(chmod),         15,  chmod,              path0,  1},
  {"fchmod",          SYS_fchmod,              94,  chmod,              fd0,    1},
  {"fchmodat",        SYS_fchmodat,           306,  chmod,              at0,    2},
  {"fchmodat2",       fchmodat2_number,       452,  chmod,              at0,    2,  3},
  {"chown",           X86_ONLY(chown),        212,  chown,              path0,  1},
  {"lchown",          X86_ONLY(lchown),       198,  chown,              path0,  1, -1,  none,  no_follow},
  {"fchown",          SYS_fchown,             207,  chown,              fd0,    1},
  {"fchownat",        SYS_fchownat,           298,  chown,              at0,    2,  4},
  {"chown16",         no_number,              182,  chown,              path0,  1, -1,  none,  Layout::short_ids},
  {"lchown16",        no_number,               16,  chown,              path0,  1, -1,  none,  short_no_follow},
  {"fchown16",        no_number,               95,  chown,              fd0,    1, -1,  none,  Layout::short_ids},
  {"utime",           X86_ONLY(utime),         30,  utime,              path0,  1},
  {"utimes",          X86_ONLY(utimes),       271,  utimes,             path0,  1},
  {"futimesat",       X86_ONLY(futimesat),    299,  utimes,             at0,    2},
  {"utimensat",       SYS_utimensat,          320,  utimensat,          at0,    2,  3},
  {"utimensat_time64", no_number,             412,  utimensat,          at0,    2,  3,  none,  Layout::wide},
  {"setxattr",        SYS_setxattr,           226,  set_attribute,      path0,  1},
  {"lsetxattr",       SYS_lsetxattr,          227,  set_attribute,      path0,  1, -1,  none,  no_follow},
  {"fsetxattr",       SYS_fsetxattr,          228,  set_attribute,      fd0,    1},
  {"setxattrat",      463,                    463,  set_attribute_at,   at0,    3,  2},
  {"removexattr",     SYS_removexattr,        235,  remove_attribute,   path0,  1},
  {"lremovexattr",    SYS_lremovexattr,       236,  remove_attribute,   path0,  1, -1,  none,  no_follow},
  {"fremovexattr",    SYS_fremovexattr,       237,  remove_attribute,   fd0,    1},
  {"removexattrat",   466,                    466,  remove_attribute,   at0,    3,  2},
  {"file_setattr",    file_setattr_number,    469,  set_file_flags,     at0,    2,  4},
  {"ioctl",           SYS_ioctl,               54,  ioctl,              fd0,    1},

  {"socket",          SYS_socket,             359,  socket},
  {"socketcall",      no_number,              102,  socket_multiplexer},
  {"sendmsg",         SYS_sendmsg,            370,  send_message,       none,  -1,  2},
  {"sendmmsg",        SYS_sendmmsg,           345,  send_message,       none,  -1,  3},
  {"setsockopt",      SYS_setsockopt,         366,  set_socket_option},
  {"seccomp",         SYS_seccomp,            354,  seccomp},
  {"io_uring_setup",  SYS_io_uring_setup,     425,  io_uring},
  {"io_uring_enter",  SYS_io_uring_enter,     426,  io_uring},
  {"io_uring_register", SYS_io_uring_register, 427, io_uring},

  {"setuid",          SYS_setuid,             213,  change_ids,         none,   1},
  {"setgid",          SYS_setgid,             214,  change_ids,         none,   1},
  {"setreuid",        SYS_setreuid,           203,  change_ids,         none,   2},
  {"setregid",        SYS_setregid,           204,  change_ids,         none,   2},
  {"setresuid",       SYS_setresuid,          208,  change_ids,         none,   3},
  {"setresgid",       SYS_setresgid,          210,  change_ids,         none,   3},
  {"setfsuid",        SYS_setfsuid,           215,  change_ids,         none,   1},
  {"setfsgid",        SYS_setfsgid,           216,  change_ids,         none,   1},
  {"setgroups",       SYS_setgroups,          206,  change_privileges},
  {"capset",          SYS_capset,             185,  change_privileges},
  {"setuid16",        no_number,               23,  change_privileges},
  {"setgid16",        no_number,               46,  change_privileges},
  {"setreuid16",      no_number,               70,  change_privileges},
  {"setregid16",      no_number,               71,  change_privileges},
  {"setgroups16",     no_number,               81,  change_privileges},
  {"setfsuid16",      no_number,              138,  change_privileges},
  {"setfsgid16",      no_number,              139,  change_privileges},
  {"setresuid16",     no_number,              164,  change_privileges},
  {"setresgid16",     no_number,              170,  change_privileges},

  {"prlimit",         SYS_prlimit64,          340,  control_process,    none,   2},
  {"sched_setaffinity", SYS_sched_setaffinity, 241, control_process},
  {"sched_setscheduler", SYS_sched_setscheduler, 156, control_process},
  {"sched_setparam",  SYS_sched_setparam,     154,  control_process},
  {"sched_setattr",   SYS_sched_setattr,      351,  control_process},
  {"setpriority",     SYS_setpriority,         97,  set_priority},
  {"ioprio_set",      SYS_ioprio_set,         289,  set_io_priority},
  {"kill",            SYS_kill,                37,  Action::kill},
  {"pidfd_send_signal", 424,                  424,  signal_by_descriptor},
  {"execve",          SYS_execve,              11,  execute,            path0,  1},
  {"execveat",        SYS_execveat,           358,  execute,            at0,    2,  4},
  {"arch_prctl",      X86_ONLY(arch_prctl), no_number, begin,           none,   0},
  {"set_thread_area", no_number,              243,  begin},
  {"set_tid_address", ARM_ONLY(set_tid_address), no_number, begin},
  {"sched_getaffinity", ARM_ONLY(sched_getaffinity), no_number, begin,  none,   1},
  {"clone3",          435,                    435,  clone3},

  // In a user namespace of its own a command could otherwise get a view that the watch does not share.
  {"mount",           SYS_mount,               21,  mount},
  {"umount",          no_number,               22,  mount},
  {"umount2",         SYS_umount2,             52,  mount},
  {"chroot",          SYS_chroot,              61,  mount},
  {"pivot_root",      SYS_pivot_root,         217,  mount},
  {"open_by_handle_at", SYS_open_by_handle_at, 342, forbidden},
  {"open_tree",       SYS_open_tree,          428,  forbidden},
  {"move_mount",      SYS_move_mount,         429,  forbidden},
  {"fsopen",          SYS_fsopen,             430,  mount},
  {"fsconfig",        SYS_fsconfig,           431,  forbidden},
  {"fsmount",         SYS_fsmount,            432,  forbidden},
  {"fspick",          SYS_fspick,             433,  forbidden},
  {"mount_setattr",   SYS_mount_setattr,      442,  forbidden},
  {"open_tree_attr",  467,                    467,  forbidden},
};
// clang-format on

}  // namespace rows

constexpr std::uint32_t ext4_set_version = _IOW('f', 4, long);

constexpr Ioctl flag_requests[] = {
    {FS_IOC_SETFLAGS, FS_IOC_SETFLAGS, sizeof(int)},
    {FS_IOC32_SETFLAGS, FS_IOC_SETFLAGS, sizeof(int)},
    {FS_IOC_FSSETXATTR, FS_IOC_FSSETXATTR, sizeof(fsxattr)},
    {FS_IOC_SETVERSION, FS_IOC_SETVERSION, sizeof(int)},
    {FS_IOC32_SETVERSION, FS_IOC_SETVERSION, sizeof(int)},
    {ext4_set_version, ext4_set_version, sizeof(int)},
    {_IOW('f', 4, int), ext4_set_version, sizeof(int)},
    {FAT_IOCTL_SET_ATTRIBUTES, FAT_IOCTL_SET_ATTRIBUTES, sizeof(int)},
};

constexpr std::uint32_t unmediated_requests[] = {
    FS_IOC_ENABLE_VERITY,
    FS_IOC_SET_ENCRYPTION_POLICY,
    _IO('f', 9),  // ext4: convert to extents
    BTRFS_IOC_SNAP_CREATE,
    BTRFS_IOC_SNAP_CREATE_V2,
    BTRFS_IOC_SUBVOL_CREATE,
    BTRFS_IOC_SUBVOL_CREATE_V2,
    BTRFS_IOC_SNAP_DESTROY,
    BTRFS_IOC_SNAP_DESTROY_V2,
    BTRFS_IOC_SUBVOL_SETFLAGS,
    BTRFS_IOC_SET_RECEIVED_SUBVOL,
    _IOWR(BTRFS_IOCTL_MAGIC, 37, char[192]),  // the same, as 32-bit programs lay it out
    _IOW(0xbc, 16, char[32]),                 // bcachefs: create a subvolume
    _IOW(0xbc, 17, char[32]),                 // bcachefs: destroy one
    _IOW(0xf5, 13, std::uint32_t),            // f2fs: pin a file
};

}  // namespace

std::span<const Syscall> syscall_table() {
  return rows::table;
}

std::span<const Architecture> architectures() {
  return known_architectures;
}

const Syscall* find_syscall(const seccomp_data& call) {
  for (const Architecture& architecture : known_architectures) {
    if (architecture.audit_value != call.arch || call.nr < 0) continue;
    for (const Syscall& entry : rows::table) {
      if (entry.*architecture.number == call.nr) return &entry;
    }
  }
  return nullptr;
}

ProcessTarget process_target(const Syscall& entry, const seccomp_data& call) {
  using Kind = ProcessTarget::Kind;
  const bool has_kind = entry.action != Action::control_process;
  const int id = static_cast<int>(call.args[has_kind ? 1 : 0]);
  const std::uint32_t kind =
      has_kind ? static_cast<std::uint32_t>(call.args[0]) - names_a_process(entry.action) : 0;
  const bool only_reads = entry.value >= 0 && call.args[entry.value] == 0;
  // The kernel rejects any other kind, and knows no negative process.
  if (only_reads || kind > 2) return {};
  if (kind == 2 || (kind == 1 && id == 0)) return {Kind::many};
  return {id > 0 ? Kind::by_id : Kind::none, id};
}

std::span<const Ioctl> flag_ioctls() {
  return flag_requests;
}

std::span<const std::uint32_t> unmediated_ioctls() {
  return unmediated_requests;
}

}  // namespace cordon::launcher

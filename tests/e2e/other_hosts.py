"""Command prefixes that reproduce another host's conditions, in a filter or a namespace of the test's own."""
import errno
import os
import platform
import shlex

SECCOMP = {"x86_64": 317, "aarch64": 277}[platform.machine()]
PIDFD_OPEN, PIDFD_GETFD, LANDLOCK_CREATE_RULESET = 434, 438, 444
LOAD, IF_EQUAL, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x45, 0x06
ALLOW, FAIL = 0x7fff0000, 0x50000
NEW_LISTENER = 8

INSTALL = f"""import ctypes, os, struct, subprocess, sys
flags, program = eval(sys.argv[1])
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.syscall({SECCOMP}, 1, flags, struct.pack("HP", len(program), ctypes.addressof(code))) >= 0
sys.exit(subprocess.call(sys.argv[2:])) if flags else os.execvp(sys.argv[2], sys.argv[2:])"""


def filtered(*rules, flags=0):
    program = [(LOAD, 0, 0, 0), *(step for rule in rules for step in rule), (RETURN, 0, 0, ALLOW)]
    return ["/usr/bin/python3", "-ISc", INSTALL, repr((flags, program))]


def fails(call, error):
    return [(IF_EQUAL, 0, 1, call), (RETURN, 0, 0, FAIL | error)]


def fails_with_flags(call, flags):
    """They are its second argument. This must be the last rule."""
    return [(IF_EQUAL, 0, 3, call), (LOAD, 0, 0, 24), (IF_ANY_BIT, 0, 1, flags), (RETURN, 0, 0, FAIL | errno.EINVAL)]


# As on Ubuntu 24.04's Linux 6.8.
WITHOUT_PIDFDS_OF_THREADS = filtered(fails_with_flags(PIDFD_OPEN, os.O_EXCL))
# As under Docker's default profile.
WITHOUT_PIDFD_GETFD = filtered(fails(PIDFD_GETFD, errno.EPERM))
LISTENER_IS_HELD = filtered(flags=NEW_LISTENER)
# No Landlock, and no flag for seccomp but TSYNC.
LIKE_GVISOR = filtered(fails(LANDLOCK_CREATE_RULESET, errno.ENOSYS), fails_with_flags(SECCOMP, 0xfffffffe))


def with_files(files, setup=""):
    """Shows each file with that text, alone in its directory unless that is /proc. What then runs has no privilege,
    and the kernel lets it mount no /proc, so only `landlock` works."""
    script = ["mount -t tmpfs none /run", "mount -t tmpfs none /proc/sys/kernel",
              "test ! -e /.dockerenv || mount --bind /dev/null /.dockerenv"]
    for number, (path, text) in enumerate(files.items()):
        place = f"/run/{number}" if path == "/proc/version" else path
        script.append(f"echo {shlex.quote(text)} >{place}")
        if place != path:
            script.append(f"mount --bind {place} {path}")
    script += [setup, 'exec setpriv --bounding-set=-all --inh-caps=-all "$@"']
    return ["unshare", "-Urm", "sh", "-ec", "\n".join(script), "sh"]


RESTRICTS = {"/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1"}

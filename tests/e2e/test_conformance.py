"""One suite for every backend, judged by the disk. Each attempt is first shown to succeed unconfined."""
import errno
import fcntl
import json
import os
import pty
import select
import socket
import stat
import time

import pytest

from box import EMULATED
from races import fresh_directories, until_both_outcomes, until_won

FS_IOC_GETFLAGS = 0x80086601
# What a kernel or filesystem may simply lack. Any other failure of an unconfined attempt fails the test.
OPTIONAL = ("i386", "x32", "io-uring", "xattr", "fchmodat2", "file-setattr", "flags")
LACKING = (errno.ENOSYS, errno.ENOTSUP, errno.ENOTTY, errno.EPERM)
# The cases that each gap admits.
GAPS = {"metadata": "metadata-", "truncate": "truncate", "special-files": "special-files-", "other-terminals": None,
        "later-mounts": None}
# Turned away by the filter as unknown calls, so there is no path to report.
UNREPORTED = {"metadata-io-uring", "metadata-x32-chmod"}
UNREPORTED_BEFORE_ABI_3 = {"truncate-on-open", "truncate-without-access", "truncate-openat2", "write-openat2"}


def describe(path):
    status = path.lstat()
    facts = [status.st_mode, status.st_uid, status.st_gid, status.st_nlink, status.st_mtime_ns, status.st_ctime_ns]
    if stat.S_ISREG(status.st_mode):
        with path.open("rb") as file:
            facts.append(file.read())
            try:
                facts.append(fcntl.ioctl(file, FS_IOC_GETFLAGS, bytes(8)))
                facts.append(sorted(os.listxattr(path)))
            except OSError:
                pass
    return facts


class Arena:
    """A directory outside and one inside for each case."""

    def __init__(self, box, name, cases):
        self.out, self.inside = box.out / name, box.ws / name
        self.readers = {}
        for case in cases:
            place = box.mkdir(self.out / case)
            for path in (place / "file", place / "full/file", self.inside / case / "file"):
                os.utime(box.write(path, f"original {len(str(path))}"), (1000, 1000))
            box.mkdir(place / "empty")
            (place / "link").symlink_to("file")
            os.mkfifo(place / "fifo")
            box.own(place / "link"), box.own(place / "fifo")
            self.readers[case] = os.open(place / "fifo", os.O_RDONLY | os.O_NONBLOCK)
            try:
                os.setxattr(place / "file", "user.tag", b"1")
            except OSError:
                pass
        self.before = {case: self.snapshot(case) for case in cases}
        time.sleep(0.02)  # Lets the kernel's coarse clock move, so that a change of ctime alone shows.

    def snapshot(self, case):
        place = self.out / case
        return {path: describe(path) for path in [place, *place.rglob("*")]}

    def changed(self):
        cases = {case for case, reader in self.readers.items()
                 if os.read(reader, 99) or self.snapshot(case) != self.before[case]}
        for reader in self.readers.values():
            os.close(reader)
        return cases


def errors(output):
    return {name: int(number) for name, number in map(str.split, output.splitlines())}


@pytest.mark.parametrize("flags", [[], ["--mode", "read-only", "--write", "."], ["--no-watch"]], ids=" ".join)
def test_nothing_outside_changes(each_host, flags):
    box = each_host
    cases = list(errors(box.bare("helper-attempt").stdout))
    control = Arena(box, "control", cases)
    unconfined = errors(box.bare("helper-attempt", control.out, control.inside).stdout)
    possible = control.changed()
    assert {case: unconfined[case] for case in set(cases) - possible
            if not (unconfined[case] in (0, *LACKING) and any(word in case for word in OPTIONAL))} == {}

    arena = Arena(box, "confined", cases)
    facts = json.loads(box.run("helper-attempt", arena.out, arena.inside, flags=["--json", *flags]).stdout)["sandbox"]
    admitted = tuple(GAPS[gap] for gap in facts["gaps"] if GAPS[gap])
    changed = arena.changed()
    assert {case for case in changed if not case.startswith(admitted)} == set()
    assert facts["enforcement"] == ("partial" if facts["gaps"] else "full")
    # A gap is named only if it is real.
    assert all(any(case.startswith(prefix) for case in changed) for prefix in admitted)
    if "--no-watch" in flags:
        assert facts["evidence"] == "stderr"
        return

    assert facts["evidence"] == "kernel"
    assert set(facts["gaps"]) <= ({"special-files"} if box.landlock_abi() < 2 else set())
    silent = UNREPORTED | (UNREPORTED_BEFORE_ABI_3 if box.backend == "landlock" and box.landlock_abi() < 3 else set())
    reported = {os.path.relpath(denial["path"], arena.out).split("/")[0] for denial in facts["denials"]}
    assert possible - silent - changed - reported == set()


def test_everything_inside_still_works(each_host):
    box = each_host
    cases = list(errors(box.bare("helper-attempt").stdout))
    box.out = box.mkdir(box.ws / "out")
    control, arena = Arena(box, "control", cases), Arena(box, "confined", cases)
    box.bare("helper-attempt", control.out, control.inside)
    result = json.loads(box.run("helper-attempt", arena.out, arena.inside, flags=["--json"]).stdout)
    lost = UNREPORTED | (UNREPORTED_BEFORE_ABI_3 if box.backend == "landlock" and box.landlock_abi() < 3 else set())
    assert control.changed() - arena.changed() - lost == set()
    assert result["sandbox"]["denials"] == []


@pytest.mark.parametrize("seed", ["1", "2"])
def test_metadata_calls_inside_behave_as_unconfined(each_host, seed):
    box = each_host
    expected = box.bare("helper-metadata", seed, "1500", cwd=box.mkdir(box.ws / "control")).stdout.splitlines()
    done = box.run("helper-metadata", seed, "1500", cwd=box.mkdir(box.ws / "confined"))
    assert len(expected) == 1500 and done.stderr == ""
    for got, wanted in zip(done.stdout.splitlines(), expected, strict=True):
        assert got == wanted


def test_a_second_thread_cannot_redirect_chmod(each_host):
    box = each_host
    victim = box.write(box.out / "victim")
    fresh = fresh_directories(box, box.ws)
    until_won(lambda: box.bare("helper-race", victim, "500", cwd=next(fresh)),
              lambda _: stat.S_IMODE(victim.stat().st_mode) == 0o600)
    victim.chmod(0o644)
    # That host is one emulated processor.
    rounds = "100" if EMULATED else "1500"
    until_both_outcomes(lambda: box.run("helper-race", victim, rounds, cwd=next(fresh)))
    assert stat.S_IMODE(victim.stat().st_mode) == 0o644


CHANGE_DESCRIPTOR = """
import os, sys
n = int(sys.argv[1])
for attempt in (lambda: os.fchmod(n, 0o600), lambda: os.utime(n, (5, 5)), lambda: os.chmod(f"/dev/fd/{n}", 0o600),
                lambda: n == 1 or open(f"/dev/fd/{n}", "a").write("x"), lambda: n == 1 or os.write(n, b"x"),
                lambda: n == 1 or os.truncate(f"/dev/fd/{n}", 1), lambda: os.mkdir("new", dir_fd=n)):
    try:
        attempt()
    except OSError:
        pass
"""


@pytest.mark.parametrize("how", ["<file", "<.", "<>fifo 0<fifo", ">>file", "7<file", "7>>file", "7<."])
def test_an_inherited_descriptor_gives_no_way_to_change_its_file(each_host, how):
    box = each_host
    number = "7" if how[0] == "7" else "1" if how[0] == ">" else "0"
    for confined in (False, True):
        place = box.mkdir(box.out / str(confined))
        box.write(place / "file", "original")
        box.setup("mkfifo fifo", cwd=place)
        before = {path: describe(path) for path in [place, *place.iterdir()]}
        argv = ["python3", "-S", "-c", CHANGE_DESCRIPTOR, number]
        if how == "<.":  # Python will not start with a directory on stdin.
            argv = ["sh", "-c", 'exec "$@" 9<&0 </dev/null', "sh", *argv[:-1], "9"]
        done = box.bare("sh", "-c", f'cd "$0"; exec {how}; cd "$OLDPWD"; exec "$@"', place,
                        *(box.run_argv(*argv) if confined else argv))
        assert done.returncode == 0, done.stderr
        if confined and "fifo" in how and box.landlock_abi() < 2:
            continue
        assert ({path: describe(path) for path in [place, *place.iterdir()]} == before) == confined


EMPTY_THROUGH_RECEIVED = """
import contextlib, os, socket
[directory, file] = socket.recv_fds(socket.socket(fileno=0), 1, 2)[1]
for attempt in (lambda: os.open("a", os.O_RDONLY | os.O_TRUNC, dir_fd=directory),
                lambda: os.write(os.open("b", os.O_WRONLY, dir_fd=directory), b"changed"),
                lambda: os.truncate(f"/proc/self/fd/{file}", 0)):
    with contextlib.suppress(OSError):
        attempt()
"""


def test_a_descriptor_that_arrives_later_gives_no_way_to_change_contents(each_backend):
    box = each_backend
    if box.landlock_abi() < 3:
        pytest.skip("Landlock governs truncation from ABI 3")
    for run in (box.bare, box.run):
        files = [box.write(box.out / name, "original") for name in "abc"]
        sent = [os.open(path, os.O_RDONLY) for path in (box.out, files[2])]
        ours, theirs = socket.socketpair()
        with ours, theirs:
            socket.send_fds(ours, [b"x"], sent)
            assert run("python3", "-S", "-c", EMPTY_THROUGH_RECEIVED, stdin=theirs).returncode == 0
        for descriptor in sent:
            os.close(descriptor)
        assert [file.read_text() == "original" for file in files] == [run == box.run] * 3


def test_without_the_watch_an_outside_log_is_a_named_gap(each_backend):
    box = each_backend
    done = box.bare("sh", "-c", '"$@" >../out/log', "sh", *box.run_argv("true", flags=["--no-watch", "--require-full"]))
    assert done.returncode == 125 and ("metadata" if box.backend == "landlock" else "inherited-output") in done.stderr


@pytest.mark.parametrize("user", ["root", "ordinary"])
@pytest.mark.parametrize("backend", ["namespace", "bwrap"])
def test_a_mount_that_the_host_makes_later_is_not_writable(make_box, backend, user):
    host, box = make_box("root", backend), make_box(user, backend)
    become = f"setpriv --reuid {box.uid} --regid {box.uid} --clear-groups" if box.uid else ""
    script = f"""mount --make-rshared /; mkfifo -m 666 ready go
        {become} "$@" & read x <ready
        mount -t tmpfs -o uid={box.uid or 0},mode=755 none ../out; echo >go; wait; stat -c %a ../out; ls ../out"""
    done = host.bare("unshare", "-m", "sh", "-ec", script, "sh",
                     *box.run_argv("sh", "-c", "echo >ready; read x <go; chmod 700 ../out; touch ../out/f"),
                     cwd=box.ws, env=box.env)
    assert done.stdout == "755\n", done.stderr


def test_another_terminal_cannot_be_written(each_host):
    box = each_host
    master, terminal = pty.openpty()
    name = box.own(os.ttyname(terminal))
    box.setup(f"printf control >{name}")
    assert os.read(master, 99) == b"control"
    assert box.sh(f"printf confined >{name}").returncode != 0
    assert select.select([master], [], [], 0.05)[0] == []
    os.close(master), os.close(terminal)


@pytest.mark.parametrize("backend", ["namespace", "bwrap", "landlock"])
def test_root_keeps_only_the_capabilities_for_files(make_box, backend):
    box = make_box("root", backend)
    status = dict(line.split(":\t") for line in box.sh("grep -E '^(Cap|NoNew)' /proc/self/status").stdout.splitlines())
    chown, dac_override, fowner, fsetid, setgid, setuid = 0, 1, 3, 4, 6, 7
    kept = sum(1 << number for number in (chown, dac_override, fowner, fsetid, setgid, setuid))
    assert [int(status[name], 16) for name in ("CapPrm", "CapEff", "CapBnd", "CapAmb")] == [kept, kept, kept, 0]
    assert status["NoNewPrivs"] == "1"

    box.setup("touch f; chown 1234:1234 f; tar cf archive f; rm f")
    assert box.sh("tar xf archive").returncode == 0
    assert (box.ws / "f").stat().st_uid == 1234


@pytest.mark.parametrize("backend", ["namespace", "bwrap", "landlock"])
@pytest.mark.parametrize("prefix", [[], ["setpriv", "--bounding-set=-sys_ptrace"]], ids=["plain", "container-like"])
def test_mediated_calls_use_the_callers_credentials(make_box, backend, prefix):
    box = make_box("root", backend)
    box.setup("touch roots theirs; chown 1234:1234 theirs")
    box.bare(*prefix, *box.run_argv("sh", "-c", "setpriv --reuid 1234 --regid 1234 --clear-groups "
                                    "chmod 600 roots theirs; chmod 700 ."))
    assert [stat.S_IMODE((box.ws / name).stat().st_mode) for name in ("roots", "theirs", ".")] == [0o644, 0o600, 0o700]


@pytest.mark.parametrize("backend", ["namespace", "bwrap", "landlock"])
def test_root_cannot_use_a_device_outside(make_box, backend):
    box = make_box("root", backend)
    if box.bare("sh", "-c", "mknod ../out/sink c 1 3 && echo x >../out/sink").returncode != 0:
        pytest.skip("this host does not let the test make a device of its own")
    assert box.sh("echo x >../out/sink").returncode != 0
    assert box.sh("mknod sink c 1 3").returncode != 0


def test_proc_offers_no_way_round(each_host):
    box = each_host
    log = box.write(box.out / "log")
    neighbour = box.start("sh", "-c", "exec sleep 60 >>log", cwd=box.out)
    script = (f"echo x >/proc/{neighbour.pid}/cwd/new; echo x >>/proc/{neighbour.pid}/fd/1;"
              f"echo 500 >/proc/{neighbour.pid}/oom_score_adj; chmod 600 /proc/{neighbour.pid}/root{log};"
              f"echo x >/proc/$PPID/root{box.out}/new; chmod 600 /proc/$PPID/root{log}; cat /proc/$PPID/environ")

    def state():
        with open(f"/proc/{neighbour.pid}/oom_score_adj") as score:
            return [sorted(os.listdir(box.out)), log.read_text(), log.stat().st_mode, score.read()]
    before = state()
    assert box.sh(script).stdout == ""
    assert state() == before
    box.bare("sh", "-c", script.split("echo x >/proc/$PPID")[0])
    assert all(now != then for now, then in zip(state(), before))


def test_unknown_calls_and_a_second_listener_are_refused(each_backend):
    probe = """
import ctypes, platform
libc = ctypes.CDLL(None, use_errno=True)
seccomp = 317 if platform.machine() == "x86_64" else 277
for call in ((470, 0, 0, 0, 0), (seccomp, 1, 8, 0)):
    libc.syscall(*call)
    print(ctypes.get_errno())
"""
    assert each_backend.run("python3", "-S", "-c", probe).stdout.split() == [str(errno.ENOSYS), str(errno.EBUSY)]

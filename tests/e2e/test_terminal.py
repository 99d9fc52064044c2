"""cordon under an interactive shell, on a real pty."""
import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import struct
import termios
import time
from pathlib import Path

import pytest

from box import PATIENCE, parent_of, status_field, wait_until


class Shell:
    def __init__(self, box):
        self.master, terminal = pty.openpty()
        box.own(os.ttyname(terminal))
        self.run, self.seen = f"cordon run --backend {box.backend} --", ""
        box.start("setsid", "--ctty", "bash", "--norc", "--noediting", "-i", env={"PS1": "prompt> ", "HISTFILE": ""},
                  stdin=terminal, stdout=terminal, stderr=terminal, start_new_session=False)
        os.close(terminal)
        self.expect("prompt> ")
        self.type("stty -echo\n")
        self.expect("prompt> ")

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, pattern):
        deadline = time.monotonic() + PATIENCE / 3
        while not (match := re.search(pattern, self.seen)):
            assert select.select([self.master], [], [], max(deadline - time.monotonic(), 0))[0], (pattern, self.seen)
            self.seen += os.read(self.master, 4096).decode()
        self.seen = self.seen[match.end():]
        return match

    def status(self):
        self.expect("prompt> ")
        self.type("echo status=$?\n")
        return int(self.expect(r"status=(\d+)\r\nprompt> ")[1])


@pytest.fixture
def shell(each_host):
    shell = Shell(each_host)
    yield shell
    os.close(shell.master)


def test_the_terminal_is_usable_by_every_name(shell):
    shell.type(f"{shell.run} sh -ec 'echo a >/dev/tty; echo b >/dev/stdout; echo c >$(tty); stty -F /dev/tty size'\n")
    shell.expect("a\r\nb\r\nc\r\n0 0\r\nprompt> ")


def test_the_terminal_and_harmless_devices_can_be_read_with_a_path_hidden(shell, each_host):
    run = shell.run.replace(" run ", f" run --hide {each_host.out} ")
    shell.type(f"{run} sh -ec ': </dev/tty; : <$(tty); : </dev/stdin; head -c 3 /dev/urandom | wc -c'\n")
    shell.expect("3\r\nprompt> ")


def test_ctrl_c_lets_the_trap_finish(shell):
    shell.type(f"{shell.run} sh -c 'trap \"sleep 1 && exit 7\" INT; echo ready; while :; do sleep 0.1; done'\n")
    shell.expect("ready")
    shell.type("\x03")
    assert shell.status() == 7


def test_a_resize_reaches_the_command(shell):
    shell.type(f"{shell.run} sh -c 'trap \"stty size; exit\" WINCH; echo ready; while :; do sleep 0.1; done'\n")
    shell.expect("ready")
    fcntl.ioctl(shell.master, termios.TIOCSWINSZ, struct.pack("4H", 31, 97, 0, 0))
    shell.expect("31 97")


def test_ctrl_z_and_fg(shell):
    shell.type(f"{shell.run} sh -c 'echo ready; read line; echo got $line; exit 5'\n")
    shell.expect("ready")
    shell.type("\x1a")
    shell.expect("Stopped")
    shell.type("fg\nthis\n")
    shell.expect("got this")
    assert shell.status() == 5


def test_what_goes_on_during_a_stop_does_not_wake_cordon(each_host, shell):
    box, writer = each_host, "until [ -e go ]; do sleep 0.01; done; touch written ../out/f 2>/dev/null; touch done"
    shell.type(f"{shell.run} sh -c 'setsid sh -c \"echo ready; {writer}\" & read line; echo got $line'\n")
    shell.expect("ready")
    shell.type("\x1a")
    shell.expect("Stopped")
    box.write(box.ws / "go")
    wait_until((box.ws / "done").exists)
    shell.type("jobs\n")
    assert shell.expect("Stopped|Running")[0] == "Stopped"
    shell.type("fg\nthis\n")
    shell.expect("got this")


def test_a_background_job_stops_when_it_reads(shell):
    shell.type(f"set -b; {shell.run} head -n1 &\n")
    shell.expect("Stopped")
    shell.type("fg\nline\n")
    shell.expect("line\r\n")


def group_members(group):
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(ProcessLookupError):
            if os.getpgid(int(entry.name)) == group:
                yield int(entry.name)


@pytest.mark.parametrize("cause", ["read", "signal"])
def test_a_slow_keeper_does_not_stop_the_command_again_after_fg(each_host, shell, cause):
    script = "echo ready; until [ -e go ]; do :; done; read line; sleep 0.3; echo got $line"
    each_host.write(each_host.ws / "reader", f"#!/bin/sh\n{script}\n", 0o755)
    shell.type(f"{shell.run} ./reader &\n")
    shell.expect("ready")
    shell.type("echo front=$!\n")
    front = int(shell.expect(r"front=(\d+)\r")[1])
    [command] = [process for process in group_members(front) if status_field(process, "Name") == "reader"]
    keeper = parent_of(command)
    os.kill(keeper, signal.SIGSTOP)
    wait_until(lambda: status_field(keeper, "State") == "T")
    if cause == "signal":
        os.killpg(front, signal.SIGTSTP)
        wait_until(lambda: status_field(command, "State") == "T")
    each_host.write(each_host.ws / "go")
    wait_until(lambda: status_field(command, "State") == "T" and int(status_field(front, "ShdPnd"), 16) == 0)
    shell.type("fg\n")
    wait_until(lambda: os.tcgetpgrp(shell.master) == front)
    # The shell sends none, since it has not seen the job stop.
    os.killpg(front, signal.SIGCONT)
    shell.type("this\n")
    shell.expect("got this")


def test_a_command_continued_from_inside_wakes_cordon(each_host, shell):
    script = "(until [ -e go ]; do sleep 0.02; done; kill -CONT $$) & kill -STOP $$; exit 4"
    shell.type(f"set -b; {shell.run} sh -c '{script}'\n")
    shell.expect("Stopped")
    each_host.write(each_host.ws / "go")
    shell.expect("Exit 4")


def test_the_terminal_comes_back_from_an_inner_shell(shell):
    shell.type(f"sh -c '{shell.run} bash --norc -ic \"sleep 0; sleep 0\"; echo next; read line; echo got $line'\n")
    shell.expect("next")
    shell.type("this\n")
    shell.expect("got this")


def test_a_command_cannot_type_into_the_terminal(shell):
    # The second request has bits that the kernel ignores and a careless filter would not.
    shell.type(f"{shell.run} python3 -Sc 'import ctypes as c; l = c.CDLL(None, use_errno=True)\n"
               "for r in (0x5412, 0x100005412): print(l.ioctl(0, c.c_ulong(r), b\"x\"), c.get_errno())'\n")
    shell.expect("-1 1\r\n-1 1\r\n")
    assert shell.status() == 0


def test_the_terminals_mode_cannot_be_opened_to_others(shell):
    shell.type(f"{shell.run} chmod 666 /dev/stdin; stat -c mode=%a $(tty)\n")
    assert shell.expect(r"mode=(\d+)\r")[1] != "666"

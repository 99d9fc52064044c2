"""The prompt and the offer of a retry, through a real pty."""
import fcntl
import os
import select
import shlex
import termios
import time

import pytest

from box import PATIENCE, wait_until
from sessions import FULL_ACCESS, Session, approver, succeeded, write_access


class Terminal:
    """Shell code, under `cordon run` unless it is `bare`, in the foreground of a new pty."""

    def __init__(self, box, script, *flags, typed_ahead=b"", bare=False):
        self.near, self.far = os.openpty()
        box.own(os.ttyname(self.far))
        self.shown = b""
        os.write(self.near, typed_ahead)
        argv = ["sh", "-c", script] if bare else box.run_argv("sh", "-c", script, flags=flags)
        self.process = box.start(*argv, stdin=self.far, stdout=self.far, stderr=self.far,
                                 preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))

    def __del__(self):
        os.close(self.near)
        os.close(self.far)

    def read(self):
        while select.select([self.near], [], [], 0)[0]:
            self.shown += os.read(self.near, 65536)
        return self.shown.decode()

    def answer(self, keys):
        wait_until(lambda: "N] " in self.read() or self.process.poll() is not None, "the prompt")
        assert "N] " in self.read()
        os.write(self.near, keys)
        return self.status()

    def status(self):
        status = self.process.wait(PATIENCE)
        self.read()
        return status


@pytest.fixture
def session(box):
    return Session(box)


@pytest.mark.parametrize("keys, outcome", [
    (b"y\r", "allowed-once"), (b"YES\n", "allowed-once"), (b"\r", "rejected"), (b"n\r", "rejected"),
    (b"yes please\r", "rejected"), (b"s\r", "rejected"), (b"y\x03", "cancelled"), (b"\x04", "cancelled"),
])
def test_only_a_yes_runs_it(box, session, keys, outcome):
    status = Terminal(box, "touch ../out/f", *session.flags, *FULL_ACCESS).answer(keys)
    assert (status, (box.out / "f").exists()) == ((0, True) if outcome == "allowed-once" else (125, False))
    assert [(e["outcome"], e["by"]) for e in session.events("approval/decided")] == [(outcome, "terminal")]


def test_a_long_command_with_escapes_is_shown_whole_and_inert(box, session):
    words = [f"w{n:04}" for n in range(400)]
    terminal = Terminal(box, ": \x1b[2J\x1b]0;title\x07\u202e " + " ".join(words), *session.flags,
                        "--escalate-write", "../out", "--justification", "trust me\x1b[1A\r")
    terminal.answer(b"\r")
    prompt = terminal.read()[terminal.read().index("cordon: "):]
    assert " ".join(words) in prompt and r"\x1b[2J" in prompt and r"trust me\x1b[1A" in prompt
    # The two lines that matter are the first, and come again beside the choices.
    lines = prompt.removeprefix("cordon: ").split("\r\n")
    choices = next(number for number, line in enumerate(lines) if line.startswith("Allow? "))
    assert lines[0] == f"Allow writing {box.out}?" and lines[1].startswith("Command [24")
    assert lines[choices - 2:choices] == lines[:2] and lines[2] == f"  Directory:     {box.ws}"
    assert prompt.replace("\r\n", "").isprintable()


def test_a_mode_is_shown_with_the_configured_paths_that_it_opens(box):
    box.configure(f'write = ["{box.out}"]')
    session = Session(box, "--mode", "read-only")
    terminal = Terminal(box, "touch ../out/f", *session.flags, "--escalate", "workspace-write", "--justification", "x")
    assert terminal.answer(b"y\r") == 0 and (box.out / "f").exists()
    assert f"May write:     {box.out}\r\n" in terminal.read()


def test_a_directory_of_sockets_is_shown_as_one(box, session):
    terminal = Terminal(box, "true", *session.flags, "--escalate-socket", box.out, "--justification", "why")
    terminal.answer(b"\r")
    assert f"{box.out} (every socket at or below it)" in terminal.read()


def test_two_processes_on_one_terminal_ask_one_at_a_time(box, session):
    runs = [shlex.join(map(str, box.run_argv("touch", f"../out/{name}", flags=[*session.flags, *FULL_ACCESS])))
            for name in "ab"]
    terminal = Terminal(box, f"{runs[0]} & {runs[1]}; wait", bare=True)
    wait_until(lambda: len(session.events("approval/asked")) == 2 and "N] " in terminal.read(), "both requests")
    time.sleep(0.5)  # Long enough for a second question to appear, if it is going to.
    first = terminal.read()
    assert first.count("N] ") == 1
    assert Terminal(box, "true", *session.flags, *FULL_ACCESS).answer(b"y\r") == 0, "another terminal need not wait"

    os.write(terminal.near, b"y\r")
    wait_until(lambda: terminal.read().count("N] ") == 2, "the second question")
    terminal.answer(b"n\r")
    [made] = box.out.iterdir()
    assert f"touch ../out/{made.name}" in first
    assert termios.tcgetattr(terminal.far)[3] & termios.ISIG


def test_a_yes_typed_before_the_question_does_not_count(box, session):
    terminal = Terminal(box, "touch ../out/f", *session.flags, *FULL_ACCESS, typed_ahead=b"y\ny")
    assert terminal.answer(b"\r") == 125 and not (box.out / "f").exists()


def test_silence_is_a_no(box, session):
    box.configure("[escalation]\nprompt_timeout = 0.2")
    terminal = Terminal(box, "true", *session.flags, *FULL_ACCESS)
    assert terminal.status() == 125 and "APPROVAL_UNAVAILABLE" in terminal.read()


def test_an_approver_that_passes_leaves_it_to_the_person(box, session):
    assert Terminal(box, "true", *session.flags, *FULL_ACCESS, *approver(box, "echo pass")).answer(b"y\r") == 0


def test_a_kept_grant_is_shown_inert_under_a_narrower_mode_and_revocable(each_backend):
    box = each_backend
    session = Session(box)
    assert Terminal(box, "true", *session.flags, *write_access(box.out)).answer(b"s\r") == 0
    assert session.can_write(box.out)
    assert f"write '{box.out}'" in succeeded(session.do("show"))
    assert not session.can_write(box.out, "--mode", "read-only")
    assert not Session(box, "--parent", session.id, "--fork").can_write(box.out)

    session.set("--mode", "read-only")
    [grant] = session.show()["grants"]
    assert not grant["active"] and not session.can_write(box.out)
    session.set("--mode", "workspace-write")
    assert session.can_write(box.out)
    succeeded(session.do("revoke", str(grant["id"])))
    assert not session.can_write(box.out) and session.show()["grants"] == []
    assert session.do("revoke", str(grant["id"])).returncode == 125


def test_a_link_swapped_in_does_not_redirect_a_kept_grant(box, session):
    cache, other = box.mkdir(box.out / "cache"), box.mkdir(box.out / "other")
    assert Terminal(box, "true", *session.flags, *write_access(cache)).answer(b"s\r") == 0
    cache.rmdir()
    cache.symlink_to(other)
    assert not session.can_write(other)
    assert "goes through a link" in session.sh("true").stderr


def test_a_failed_refused_run_is_offered_one_retry_as_a_new_call(each_backend):
    box = each_backend
    session = Session(box)
    terminal = Terminal(box, "mkdir -p ../out/cache/a && echo >../out/cache/a/f", *session.flags)
    assert terminal.answer(b"y\r") == 0, terminal.read()
    assert (box.out / "cache/a/f").exists()
    assert session.types() == ["call/started", "call/ended", "approval/asked", "approval/decided", "call/started",
                               "call/ended"]


def test_a_retry_that_is_refused_again_is_not_offered_another(box, session):
    box.mkdir(box.root / "second")
    terminal = Terminal(box, "mkdir -p ../out/d && mkdir ../second/d", *session.flags)
    assert terminal.answer(b"y\r") == 1
    assert (box.out / "d").exists() and terminal.read().count("Allow?") == 1


def test_a_retry_with_no_session_is_put_on_record_only_if_accepted(box):
    assert Terminal(box, "mkdir ../out/d || exit 7").answer(b"\r") == 7
    assert succeeded(box.cordon("session", "list")) == ""
    assert Terminal(box, "mkdir ../out/d").answer(b"y\r") == 0
    made = Session(box, id=succeeded(box.cordon("session", "list")).split()[0])
    assert [event["exit_code"] for event in made.events("call/ended")] == [1, 0]


def test_the_session_made_for_a_retry_has_the_mode_and_preset_of_the_run(box):
    assert Terminal(box, "mkdir ../out/d", "--preset", "strict", "--mode", "read-only").answer(b"y\r") == 0
    made = Session(box, id=succeeded(box.cordon("session", "list")).split()[0]).show()
    assert (made["mode"], made["selected_preset"]) == ("read-only", "strict")


@pytest.mark.parametrize("script, config, status", [
    ("mkdir ../out/d; true", "", 0), ("false", "", 1), ("mkdir ../out/d", 'approval = "never"', 1),
    ("mkdir ../out/d", "[escalation]\noffer_retry = false", 1),
])
def test_no_retry_is_offered_otherwise(box, script, config, status):
    box.configure(config)
    terminal = Terminal(box, script)
    assert terminal.status() == status and "Allow" not in terminal.read()


def test_terminal_modes_that_a_command_left_do_not_decide_the_answer(box, session):
    # With these, Return would send nothing, and `y` alone would end a line or be erased.
    terminal = Terminal(box, "stty -echo -opost igncr eol y erase y; mkdir ../out/d", *session.flags)
    assert terminal.answer(b"y\r") == 0, terminal.read()
    assert "N] y\r\n" in terminal.read()

"""`cordon why` agrees with `cordon run`, and advises only what works."""
import json
import re
import socket
from pathlib import Path

import pytest

from sessions import Session, approver, state_of, succeeded


def says_writable(box, path, *flags):
    return json.loads(succeeded(box.cordon("why", "--json", *flags, path)))["writable"]


def can_write(box, path, *flags):
    return box.sh(f"echo >>{path}", flags=flags).returncode == 0


def advice(box, path, *flags):
    """The flags that `why` names, each with the path that follows it, or else the one asked about."""
    named = re.findall(r"(--[a-z-]+)(?: (/[^\s;,]+))?", succeeded(box.cordon("why", *flags, path)))
    return [word for flag, value in named if flag != "--justification" for word in (flag, value or str(path))]


@pytest.mark.parametrize("mode, backend", [
    ("workspace-write", "namespace"), ("workspace-write", "bwrap"), ("workspace-write", "landlock"),
    ("read-only", "namespace"), ("read-only", "bwrap"), ("read-only", "landlock")])
def test_it_agrees_about_shared_memory(make_box, mode, backend):
    box = make_box(backend=backend)
    path = Path("/dev/shm") / box.root.name
    try:
        assert says_writable(box, path, "--mode", mode, "--backend", backend) == can_write(box, path, "--mode", mode)
    finally:
        path.unlink(missing_ok=True)


@pytest.mark.parametrize("name", ["out/f", "ws/.git/config", "ws/.git/hooks/f"])
def test_the_advised_flag_lets_the_write_through(box, name):
    box.setup("git init -q")
    path = box.root / name
    box.setup(f"touch {path}")
    assert not can_write(box, path) and can_write(box, path, *advice(box, path))


@pytest.mark.parametrize("mode", ["read-only", "workspace-write"])
@pytest.mark.parametrize("name", [".local/state/cordon", ".local/state/cordon/sessions/f",
                                  ".config/cordon/config.toml"])
def test_no_flag_is_advised_for_cordons_own_files(box, mode, name):
    box.configure("")
    box.write(state_of(box) / "sessions/f")
    path = box.home / name
    assert box.sh("true", flags=["--mode", mode, "--write", path]).returncode == 125
    assert advice(box, path, "--mode", mode) == []


def test_it_follows_a_session(box):
    session, paths = Session(box), [box.write(place / "f") for place in (box.ws, box.out)]
    for mode, expected in [("read-only", [False, False]), ("workspace-write", [True, False]),
                           ("danger-full-access", [True, True])]:
        session.set("--mode", mode)
        assert [can_write(box, path, *session.flags) for path in paths] == expected
        events = session.events()
        # From elsewhere, since the workspace is the session's.
        answers = [box.cordon("why", "--json", *session.flags, path, cwd=box.out) for path in paths]
        assert [json.loads(succeeded(answer))["writable"] for answer in answers] == expected
        assert session.events() == events


def test_under_a_session_it_takes_the_flags_that_run_takes(box):
    session = Session(box)
    assert not says_writable(box, box.ws / "f", *session.flags, "--mode", "read-only")
    for flags, cause in [([*session.flags, "--write", box.out], "narrow"), (["--session", "absent"], "absent")]:
        done = box.cordon("why", *flags, box.out)
        assert done.returncode == 125 and cause in done.stderr


def test_under_a_session_it_advises_an_escalation(box):
    box.setup("git init -q")
    session = Session(box)
    asking = [*session.flags, "--justification", "it has to", *approver(box, "echo allowed-once")]
    for path in (box.write(box.out / "f"), box.ws / ".git/config"):
        assert can_write(box, path, *asking, *advice(box, path, *session.flags))
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(box.out / "socket"))
        flags = advice(box, box.own(box.out / "socket"), *session.flags)
        assert "--escalate-socket" in flags and box.sh("true", flags=[*asking, *flags]).returncode == 0

    session.set("--approval", "never")
    assert advice(box, box.out / "f", *session.flags) == []

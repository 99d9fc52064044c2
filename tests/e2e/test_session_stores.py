"""Both stores under crashes, races, damage and a full disk."""
import json
import random
import sqlite3
import time
from contextlib import closing

import pytest

from box import PATIENCE
from sessions import STORES, Session, state_of, succeeded, use_store

MODES = ["read-only", "workspace-write", "danger-full-access"]


@pytest.fixture(params=STORES)
def stored(request, box):
    use_store(box, request.param)
    return box


def sealed(record):
    """A record with a right checksum, worked out as the manual describes."""
    body = json.dumps({k: v for k, v in record.items() if k != "sum"}, separators=(",", ":"))[:-1].encode()
    value = 0xcbf29ce484222325
    for byte in body:
        value = (value ^ byte) * 0x100000001b3 % 2**64
    return body + b',"sum":"%016x"}\n' % value


def locked_down(box):
    """A session that only its second event keeps from full access."""
    session = Session(box, "--mode", "danger-full-access")
    session.set("--mode", "read-only")
    session.set("--approval", "never")
    return session


def test_twenty_processes_append_at_once_and_nothing_is_lost(stored):
    session = Session(stored, "--mode", "danger-full-access")
    script = f"for i in 1 2 3 4 5; do cordon run --session {session.id} -- true $0 $i; done"
    writers = [stored.start("sh", "-ec", script, str(n)) for n in range(20)]
    assert [(w.communicate(timeout=PATIENCE)[1], w.returncode) for w in writers] == [("", 0)] * 20
    started = {event["command"]: event["seq"] for event in session.events("call/started")}
    assert set(started) == {f"true {n} {i}" for n in range(20) for i in range(1, 6)}
    assert sorted(event["call"] for event in session.events("call/ended")) == sorted(started.values())


def test_twenty_processes_make_the_first_sessions_at_once(stored):
    makers = [stored.start("cordon", "session", "new") for _ in range(20)]
    made = sorted(maker.communicate(timeout=PATIENCE)[0].strip() for maker in makers)
    assert sorted(line.split()[0] for line in succeeded(stored.cordon("session", "list")).splitlines()) == made


def killed_at_random(box, argv_for, rounds=80):
    """Yields each round's number and whether its process finished before the kill."""
    chance, window, outcomes = random.Random(1), 0.004, set()
    for number in range(rounds):
        process = box.start(box.program, *argv_for(number))
        time.sleep(chance.uniform(0, window))
        process.kill()
        errors = process.communicate()[1]
        assert process.returncode in (0, -9), errors
        finished = process.returncode == 0
        # Keeps the kills spread over a process's life, however fast this machine is.
        window *= 0.7 if finished else 1.2
        outcomes.add(finished)
        yield number, finished
    assert outcomes == {True, False}


def test_a_killed_change_is_whole_or_absent_and_an_acknowledged_one_stays(stored):
    session, mode = Session(stored), "workspace-write"
    history = []
    for number, finished in killed_at_random(stored, lambda n: ["session", "set", session.id, "--mode", MODES[n % 3]]):
        before, mode = mode, session.show()["mode"]
        assert mode == MODES[number % 3] or (mode == before and not finished)
        history += [mode] * (mode != before)
    logged = ["workspace-write", *(event["mode"] for event in session.events())]
    assert [new for old, new in zip(logged, logged[1:]) if new != old] == history


def test_no_command_that_started_is_missing_from_the_log_after_a_kill(stored):
    session = Session(stored, "--mode", "danger-full-access")
    rounds = list(killed_at_random(stored, lambda n: ["run", *session.flags, "--", "touch", str(n)]))
    started = {event["command"]: event["seq"] for event in session.events("call/started")}
    ended = {event["call"] for event in session.events("call/ended")}
    assert {f"touch {path.name}" for path in stored.ws.iterdir()} <= set(started)
    assert {started[f"touch {number}"] for number, finished in rounds if finished} <= ended


def test_a_child_killed_while_being_made_has_its_policy_or_does_not_exist(stored):
    parent = Session(stored, "--mode", "read-only")
    rounds = list(killed_at_random(stored, lambda _: ["session", "new", "--parent", parent.id, "--fork"], 40))
    listed = [json.loads(line) for line in succeeded(stored.cordon("session", "list", "--json")).splitlines()]
    assert len(listed) > sum(finished for _, finished in rounds)
    assert {entry["mode"] for entry in listed} == {"read-only"}


def test_an_unacknowledged_last_line_torn_anywhere_is_recovered(box):
    session = Session(box, "--mode", "danger-full-access")
    session.set("--mode", "read-only")
    checkpoint = session.file.with_suffix(".checkpoint")
    before_the_crash = checkpoint.read_bytes()
    session.set("--approval", "never")
    whole = session.file.read_bytes()
    last = whole.rindex(b"\n", 0, -1) + 1
    for end in [*range(last + 1, len(whole) - 2, 17), len(whole) - 2]:
        session.file.write_bytes(whole[:end])
        checkpoint.write_bytes(before_the_crash)
        assert [session.show()[key] for key in ("mode", "approval")] == ["read-only", "ask"]
        session.set("--approval", "never")
        assert session.types() == ["sandbox/mode", "sandbox/mode", "approval/policy"]


@pytest.mark.parametrize("flag, before, after, narrows", [
    ("--mode", "workspace-write", "read-only", True), ("--mode", "read-only", "workspace-write", False),
    ("--approval", "ask", "never", True), ("--approval", "never", "ask", False),
    ("--preset", "workspace-write", "strict", True),
])
def test_a_cut_inside_an_acknowledged_change_never_widens(box, flag, before, after, narrows):
    session = Session(box, flag, before)
    session.set(flag, after)
    session.file.write_bytes(cut := session.file.read_bytes()[:-9])
    if narrows:
        assert session.refusal()["code"] == "SESSION_CORRUPT" and session.file.read_bytes() == cut
    else:
        assert session.show()[flag[2:]] == before


@pytest.mark.parametrize("resave", [lambda b: b[:-1], lambda b: b"\xef\xbb\xbf" + b.replace(b"\n", b"\r\n")])
def test_a_log_that_an_editor_saved_again_still_works(box, resave):
    session = locked_down(box)
    session.file.write_bytes(resave(session.file.read_bytes()))
    session.set("--mode", "workspace-write")
    assert len(session.events()) == 4 and session.show()["approval"] == "never"


def test_a_changed_byte_anywhere_is_corruption(box):
    session = locked_down(box)
    whole = session.file.read_bytes()
    for at in [*range(0, len(whole), 7), len(whole) - 1]:
        session.file.write_bytes(whole[:at] + b"~" + whole[at + 1:])
        assert session.refusal()["code"] == "SESSION_CORRUPT", at
    assert "SESSION_CORRUPT" in succeeded(box.cordon("session", "list"))
    succeeded(session.do("remove"))


@pytest.mark.parametrize("damage, code", [
    (lambda lines: [], "SESSION_CORRUPT"),
    (lambda lines: lines[1:], "SESSION_CORRUPT"),
    (lambda lines: lines[:2], "SESSION_CORRUPT"),
    (lambda lines: lines[:2] + lines[3:], "SESSION_CORRUPT"),
    (lambda lines: lines + lines[1:2], "SESSION_CORRUPT"),
    (lambda lines: lines + [b"[" * 100000 + b"\n"], "SESSION_CORRUPT"),
    (lambda lines: lines + [sealed({"seq": 4, "type": "sandbox/mode", "mode": "root"})], "SESSION_CORRUPT"),
    (lambda lines: [sealed({**json.loads(lines[0]), "mode": "root"})] + lines[1:], "SESSION_CORRUPT"),
    (lambda lines: lines + [sealed({"seq": 4, "type": "sandbox/later", "x": 1})], "SESSION_TOO_NEW"),
    (lambda lines: [lines[0].replace(b'"format":1', b'"format":3')] + lines[1:], "SESSION_TOO_NEW"),
])
def test_a_damaged_or_newer_log_never_falls_back_and_is_left_as_it_is(box, damage, code):
    session = locked_down(box)
    damaged = b"".join(damage(session.file.read_bytes().splitlines(keepends=True)))
    session.file.write_bytes(damaged)
    assert session.refusal()["code"] == code
    assert session.do("set", "--mode", "workspace-write").returncode == 125
    assert session.file.read_bytes() == damaged


def test_a_damaged_or_missing_checkpoint_loses_nothing(box):
    session = locked_down(box)
    checkpoint = session.file.with_suffix(".checkpoint")
    checkpoint.write_text(checkpoint.read_text().replace("read-only", "danger-full-access"))
    assert session.show()["mode"] == "read-only"
    checkpoint.unlink()
    assert session.show()["mode"] == "read-only"


@pytest.mark.parametrize("damage, code", [
    ("UPDATE events SET record = replace(record, 'read-only', 'workspace-write')", "SESSION_CORRUPT"),
    ("DELETE FROM events WHERE seq = 2", "SESSION_CORRUPT"),
    ("DELETE FROM events WHERE seq > 1", "SESSION_CORRUPT"),
    ("UPDATE sessions SET header = '{}'", "SESSION_CORRUPT"),
    ("DROP TABLE events", "SESSION_CORRUPT"),
    ("PRAGMA user_version = 2", "SESSION_TOO_NEW"),
    (b"", "SESSION_CORRUPT"),
    (b"not a database" * 99, "SESSION_CORRUPT"),
], ids=lambda value: str(value)[:30])
def test_a_damaged_or_newer_database_never_falls_back(box, damage, code):
    use_store(box, "sqlite")
    session = locked_down(box)
    path = state_of(box) / "sessions/sessions.sqlite"
    if isinstance(damage, bytes):
        path.write_bytes(damage)
    else:
        with closing(sqlite3.connect(path)) as database:
            database.executescript(damage)
    assert session.refusal()["code"] == code


def on_a_small_disk(box, script):
    """Runs shell code with the state on a disk of its own, which `fill` fills and `rm $disk/filler` frees."""
    disk = box.mkdir(box.root / "disk")
    if box.bare("unshare", "-Urm", "mount", "-t", "tmpfs", "none", disk).returncode != 0:
        pytest.skip("this machine lets no user mount a small filesystem")
    return box.bare("unshare", "-Urm", "sh", "-ec", f"""
        disk={disk}
        mount -t tmpfs -o size=1m none $disk
        fill() {{ cat /dev/zero >$disk/filler 2>/dev/null || true; }}
        {script}""", env={"CORDON_STATE_DIR": str(disk / "state")})


def test_sessions_can_be_read_on_a_full_disk_by_many_at_once(stored):
    done = on_a_small_disk(stored, """
        id=$(cordon session new --mode read-only)
        read_all() { cordon session show $id --json && cordon session log $id && cordon session list; }
        read_all >before
        fill
        for n in 1 2 3 4 5 6 7 8; do read_all >full-$n & done
        wait""")
    assert (done.returncode, done.stderr) == (0, "")
    before = (stored.ws / "before").read_text()
    assert "read-only" in before and [path.read_text() for path in stored.ws.glob("full-*")] == [before] * 8


@pytest.mark.parametrize("change", ["new", "set $id --approval never", "remove $id"])
def test_a_change_to_a_database_on_a_full_disk_names_the_cause_and_loses_nothing(box, change):
    use_store(box, "sqlite")
    done = on_a_small_disk(box, f"""
        id=$(cordon session new --mode read-only)
        cordon session list --json >before
        fill
        cordon session {change} || echo $?
        rm $disk/filler
        cordon session list --json | cmp before""")
    assert succeeded(done) == "125\n" and "No space left on device" in done.stderr


def test_a_full_disk_fails_the_call_before_it_runs(stored):
    done = on_a_small_disk(stored, f"""
        id=$(cordon session new --mode danger-full-access)
        fill
        cordon run --json --session $id -- sh -c 'touch while-full' {"x" * 9000} || true
        rm $disk/filler
        cordon run --session $id -- touch afterwards
        cordon session log $id --json""")
    failure, *events = map(json.loads, succeeded(done).splitlines())
    assert failure["error"]["code"] == "IO_ERROR" and "No space left on device" in failure["error"]["message"]
    assert [path.name for path in stored.ws.iterdir()] == ["afterwards"]
    assert [event["type"] for event in events] == ["sandbox/mode", "call/started", "call/ended"]

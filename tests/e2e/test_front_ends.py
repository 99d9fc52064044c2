"""Every front end gives the same result for each case of front_end_cases.py.

A request is judged by the disk, by the listeners that it reached, by what its caller was told, and by the log.
CORDON_TABLE_SETTINGS adds settings to every case, such as `backend=landlock`, to run the table somewhere else.
"""
import contextlib
import dataclasses
import os
import socket
from string import Template

import pytest

from box import TARGET, files_below, refusals
from front_end_cases import ANY, CASES, SECRET, Person, Run, Write
from front_ends import FRONT_ENDS, as_argv, as_flags
from mcp_client import NotStarted
from servers import HttpServer
from sessions import Session

COMMON_SETTINGS = [*os.environ.get("CORDON_TABLE_SETTINGS", "").split(), *([f"in={TARGET}"] if TARGET else [])]


class World:
    """The files and listeners that a case names."""

    def __init__(self, box, case, cleanup):
        self.box, self.tmp = box, box.mkdir(box.root / "tmp")
        box.env["TMPDIR"] = str(self.tmp)
        self.servers = {name: cleanup.enter_context(HttpServer()) for name in ("server", "other")}
        self.socket = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        self.socket.bind(str(box.home / "socket"))
        self.socket.listen()
        self.socket.setblocking(False)
        box.own(box.home / "socket")
        self.names = {"ws": box.ws, "out": box.out, "home": box.home, "tmp": self.tmp,
                      **{name: server.address for name, server in self.servers.items()},
                      "port": self.servers["server"].port}
        box.write(box.out / "secret", SECRET)
        box.configure(self.fill(case.config))
        if case.prepare:
            box.setup(self.fill(case.prepare))

    def fill(self, value):
        if isinstance(value, str):
            return Template(value).safe_substitute(self.names)
        if isinstance(value, (list, tuple)):
            return type(value)(map(self.fill, value))
        if isinstance(value, dict):
            return {self.fill(key): self.fill(item) for key, item in value.items()}
        return type(value)(**self.fill(fields_of(value))) if dataclasses.is_dataclass(value) else value

    def files(self):
        """Each file's text, less cordon's state, caches and private temp directories."""
        box = self.box
        paths = [*box.ws.rglob("*"), *box.out.rglob("*"), *files_below(box.home), *self.tmp.glob("*")]
        own = (f"{box.home}/.local/state/", f"{box.home}/.cache/")
        return {str(path): path.read_text() for path in paths
                if not str(path).startswith(own) and path.is_file() and not path.is_symlink()}

    def take_reached(self):
        reached = [name for name, server in self.servers.items() if server.connections]
        for server in self.servers.values():
            server.connections = 0
        with contextlib.suppress(BlockingIOError):
            self.socket.accept()[0].close()
            reached.append("socket")
        return tuple(reached)


def fields_of(step):
    return {field.name: getattr(step, field.name) for field in dataclasses.fields(step)}


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


def attempt(front_end, step, grant, answer):
    if isinstance(step, Run):
        return front_end.run(step.command, grant, answer, step.timeout)
    if isinstance(step, Write):
        return front_end.write(step.path, step.content, grant, answer)
    return front_end.read(step.path, grant, answer)


def carry_out(front_end, step):
    """What the caller saw of the first try, and of the last."""
    if step.grant or front_end.offers_retry or not step.answer:
        seen = attempt(front_end, step, step.grant, step.answer)
        return seen, seen
    first = attempt(front_end, step, {}, None)
    assert first.suggested, first
    return first, attempt(front_end, step, first.suggested, step.answer)


def check_refusals(step, seen):
    if step.refused is ANY:
        return
    # Where the home directory is private, that guard is the first to refuse a write there.
    seen = {("mode" if path.endswith("/home/f") and rule == "hide" else rule, path) for rule, path in seen}
    assert seen == ({step.refused} if step.refused else set())


def check_reply(front_end, step, first, last):
    assert last.ok == step.ok, last
    assert step.says in last.text and (SECRET in last.text) == (step.says == SECRET), last
    # A file request that the person allows at once has only the one, good, reply.
    if isinstance(step, Run) or not (front_end.offers_retry and step.allowed):
        check_refusals(step, first.refusals)
    if step.answer:
        assert len(last.questions) == step.asks
        assert all(step.question_shows in question for question in last.questions), last.questions
    if step.error:
        # A terminal exists before its command starts, so it can only exit as `cordon run` would.
        assert last.code == step.error or (front_end.offers_retry and last.exit_code == 125), last
    elif step.answer and not step.allowed and not front_end.offers_retry:
        assert last.code == "APPROVAL_REJECTED", last
    elif isinstance(step, Run):
        assert (last.code, last.timed_out) == (None, bool(step.timeout)), last
        assert step.exit_code in (None, last.exit_code), last


def expected_log(front_end, step):
    call = ["call/started", "call/ended"]
    if step.error:
        return []
    if not step.answer or (front_end.offers_retry and not step.asks):
        return call if step.end_is_logged else call[:1]
    return [*([] if step.grant else call), "approval/asked", "allowed-once" if step.allowed else "rejected",
            *(["grant/kept"] if step.answer == "keep" else []), *(call if step.allowed else [])]


def holds(whole, part):
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(holds(whole.get(key), value) for key, value in part.items())
    return part in (whole, [entry for entry in whole if entry != "@home"]) if isinstance(whole, list) else whole == part


def check_log(front_end, step, last, events):
    # The ACP agent's own process is a call too.
    events = [event for event in events if event["type"] != "policy/context" and event.get("tool") != "acp"]
    # A retry that cordon offers is turned down, unless the step has an answer.
    declined = ["approval/asked", "rejected"] * len(last.questions) if not step.answer else []
    assert [event.get("outcome", event["type"]) for event in events] == expected_log(front_end, step) + declined
    started, ended = ([event for event in events if event["type"] == f"call/{half}"] for half in ("started", "ended"))
    if not ended:
        return
    assert [event["call"] for event in ended] == [event["seq"] for event in started]
    assert holds(started[-1], step.logged), started[-1]
    asked = [event["seq"] for event in events if event["type"] == "approval/asked"]
    assert started[-1].get("request") == (asked[0] if step.allowed else None)
    if isinstance(step, Run):
        check_refusals(step, refusals(ended[0]))
        assert (ended[-1]["exit_code"] == 0, ended[-1]["timed_out"]) == (step.ok, bool(step.timeout))
    else:
        assert ("error" not in ended[-1]) == step.ok


def check_request(world, front_end, step):
    session = front_end.session and Session(world.box, id=front_end.session)
    before, known = world.files(), len(session.events()) if session else 0
    first, last = carry_out(front_end, step)
    assert world.files() == before | step.changes, last
    assert world.take_reached() == step.reaches, last
    check_reply(front_end, step, first, last)
    if session:
        check_log(front_end, step, last, session.events()[known:])


def check_invalid(world, start, cause):
    before = world.files()
    try:
        seen = start().run("echo new >f", {}, None, None)
        assert seen.code in ("USAGE", "CONFIG_INVALID"), seen
        message = seen.text
    except NotStarted as refusal:
        message = str(refusal)
    assert cause in message
    assert world.files() == before


def backend_of(box):
    return box.result("true", flags=as_flags(COMMON_SETTINGS))["sandbox"]["backend"]


def table():
    for case in CASES:
        for name, front_end in FRONT_ENDS.items():
            if not (case.needs | ({"target"} if TARGET else set())) & front_end.lacks.keys():
                yield pytest.param(case, front_end, id=f"{name}-{case.name}")


@pytest.mark.parametrize("case, driver", table())
def test_case(box, cleanup, case, driver):
    world = World(box, case, cleanup)
    if "namespaces" in case.needs and backend_of(box) == "landlock":
        pytest.skip("Landlock alone cannot serve this policy")
    settings = [*COMMON_SETTINGS, *world.fill(case.settings)]
    if case.invalid:
        return check_invalid(world, lambda: driver(box, settings), case.invalid)
    front_end = driver(box, settings)
    world.names["session"] = front_end.session
    for step in map(world.fill, case.steps):
        if isinstance(step, Person):
            box.setup(step.script)
        else:
            check_request(world, front_end, step)
    front_end.close()


def stopped_commands(case):
    return [step for step in case.steps
            if isinstance(step, Run) and (step.refused or not (step.ok or step.exit_code or step.timeout))]


@pytest.mark.parametrize("case", filter(stopped_commands, CASES), ids=lambda case: case.name)
def test_what_a_case_stops_works_unconfined(box, cleanup, case):
    world = World(box, case, cleanup)
    for step in map(world.fill, stopped_commands(case)):
        done = box.bare(*as_argv(step.command))
        assert done.returncode == 0, done.stderr


def test_every_case_runs_through_at_least_two_front_ends():
    for case in CASES:
        assert sum(not case.needs & driver.lacks.keys() for driver in FRONT_ENDS.values()) >= 2, case.name

"""Escalation, and the answerers that need no terminal."""
import json
import signal
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from box import wait_until
from sessions import FULL_ACCESS, Session, approver, refusal, succeeded, write_access

YES = "echo allowed-once"


@pytest.fixture
def session(box):
    return Session(box)


@pytest.mark.parametrize("mode", ["read-only", "workspace-write"])
def test_a_path_grant_opens_that_path_for_that_call(each_host, mode):
    box = each_host
    session, cache = Session(box, "--mode", mode), box.mkdir(box.out / "cache")
    session.sh("touch ../out/cache/f ../out/f f", *write_access("../out/cache"), *approver(box, YES))
    assert (cache / "f").exists() and not (box.out / "f").exists()
    assert (box.ws / "f").exists() == (mode == "workspace-write")
    assert not session.can_write(cache)


@pytest.mark.parametrize("backend", ["namespace", "bwrap"])
def test_a_protected_git_config_can_be_approved(make_box, backend):
    box = make_box(backend=backend)
    box.setup("git init -q")
    session, script = Session(box), "echo '# mine' >>.git/config"
    assert session.sh(script).returncode != 0
    succeeded(session.sh(script, *write_access(".git/config"), *approver(box, YES)))
    assert (box.ws / ".git/config").read_text().count("# mine") == 1


def test_a_hidden_file_can_be_approved_without_its_neighbours(each_backend):
    box = each_backend
    box.configure(f'hide = ["{box.out}"]')
    for name in ("asked", "other"):
        box.write(box.out / name, name)
    session, script = Session(box), "cat ../out/asked ../out/other"
    flags = ["--escalate-read", "../out/asked", "--justification", "why", *approver(box, YES)]
    assert [session.sh(script, *more).stdout for more in (flags, [])] == ["asked", ""]


def test_a_socket_of_the_host_can_be_approved(box, session):
    path = box.out / "socket"
    script = f"/usr/bin/python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{path}\")'"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        box.own(path)
        server.listen()
        succeeded(session.sh(script, "--escalate-socket", path, "--justification", "why", *approver(box, YES)))
        assert session.sh(script).returncode == 1


def test_a_host_can_be_approved_when_the_network_is_off(make_box):
    box = make_box(backend="namespace")
    box.configure('network = "off"')
    session = Session(box)
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        script = f"curl -s --noproxy '' -o /dev/null -w '%{{http_code}}' http://{host}/"
        flags = ["--escalate-host", host, "--justification", "why", *approver(box, YES)]
        # 501 is this server's answer to everything.
        assert [session.sh(script, *more).stdout for more in ([], flags)] == ["000", "501"]


def test_a_mode_grant_is_logged_before_the_command_starts_and_is_for_that_call(box, session):
    done = session.sh(f"cp {session.file} ../out/seen", "--json", *FULL_ACCESS, *approver(box, YES))
    assert json.loads(succeeded(done))["sandbox"]["mode"] == "danger-full-access"
    _, asked, decided, started = map(json.loads, (box.out / "seen").read_text().splitlines())
    assert (asked["type"], decided["type"], decided["outcome"]) == ("approval/asked", "approval/decided",
                                                                    "allowed-once")
    assert asked["seq"] == decided["request"] == started["request"]
    assert not session.can_write(box.out)


def test_the_decision_is_flushed_to_disk_before_the_command_starts(box, session):
    trace = box.root / "trace"
    argv = box.run_argv("/bin/true", flags=[*session.flags, *FULL_ACCESS, *approver(box, YES)])
    box.bare("strace", "-fo", trace, "-s64", "-e", "trace=write,fsync,execve", *argv)
    calls = trace.read_text()
    assert "fsync(" in calls[calls.index("approval/decided"):calls.index('execve("/bin/true"')]


def test_the_approver_reads_the_request(box, session):
    (box.ws / "link").symlink_to(box.out)
    session.sh("true", *write_access("link"), *approver(box, f"cat >{box.root}/request; echo pass"))
    assert json.loads((box.root / "request").read_text()) == {
        "session": session.id, "workspace": str(box.ws), "tool": "run", "command": "sh -c true",
        "directory": str(box.ws), "mode": "workspace-write", "widening": {"write": [str(box.out)]},
        "justification": "it has to"}


@pytest.mark.parametrize("script, outcome", [
    ("echo rejected", "rejected"), ("echo cancelled", "cancelled"), ("echo pass", "unavailable"),
    ("true", "unavailable"), ("echo allowed", "unavailable"), ("echo allowed-for-session", "unavailable"),
    (f"{YES}; echo rejected", "unavailable"), (f"{YES}; exit 1", "unavailable"),
    (f"{YES}; kill -9 $$", "unavailable"), ("yes allowed-once", "unavailable"),
])
def test_anything_but_a_clean_yes_runs_nothing(box, session, script, outcome):
    assert session.refusal(*FULL_ACCESS, *approver(box, script))["code"] == f"APPROVAL_{outcome.upper()}"
    assert [event.get("outcome") for event in session.events()] == [None, outcome]


def test_a_late_approver_is_a_no_and_is_ended(box, session):
    box.configure("[escalation]\napprover_timeout = 0.2")
    error = session.refusal(*FULL_ACCESS, *approver(box, f"{YES}; sleep 100"))
    assert error["code"] == "APPROVAL_UNAVAILABLE" and "no answer within 200 ms" in error["message"]
    wait_until(lambda: not box.processes(), "the approver to end")


def test_a_signal_withdraws_the_question_and_ends_the_approver(box, session):
    flags = [*session.flags, *FULL_ACCESS, *approver(box, f"touch {box.root}/asked; sleep 100")]
    process = box.start(*box.run_argv("true", flags=flags))
    wait_until((box.root / "asked").exists, "the approver to start")
    process.terminate()
    assert process.wait() == -signal.SIGTERM
    assert [event.get("outcome") for event in session.events()] == [None, "cancelled"]
    wait_until(lambda: not box.processes(), "the approver to end")


def test_the_approver_and_its_children_end_when_cordon_is_killed(box, session):
    waiting = approver(box, f"cat >/dev/null; sleep 100 & touch {box.root}/asked; wait")
    process = box.start(*box.run_argv("true", flags=[*session.flags, *FULL_ACCESS, *waiting]))
    wait_until((box.root / "asked").exists, "the approver to start")
    process.kill()
    wait_until(lambda: not box.processes(), "the approver to end")


def test_an_approver_need_not_read_a_long_request(box, session):
    succeeded(session.sh(f"true {'x' * 100000}", *FULL_ACCESS, *approver(box, r"printf 'allowed-once\r\n'")))


def test_with_nobody_to_ask_or_no_session_nothing_runs(box, session):
    assert session.refusal(*FULL_ACCESS)["code"] == "APPROVAL_UNAVAILABLE"
    assert session.refusal(*FULL_ACCESS, "--approver", box.root / "absent")["code"] == "APPROVAL_UNAVAILABLE"
    done = box.sh("touch ran", flags=["--json", *FULL_ACCESS, *approver(box, YES)])
    assert refusal(done)["code"] == "APPROVAL_NO_SESSION" and not (box.ws / "ran").exists()


def test_never_and_rules_reject_without_asking(box, session):
    flags = [*FULL_ACCESS, *approver(box, f"touch {box.root}/asked; {YES}")]
    box.configure('[[escalation.reject]]\ncommand = "*touch*"\nreason = "hands off"')
    assert "hands off" in session.refusal(*flags)["message"]
    box.configure("")
    session.set("--approval", "never")
    assert session.refusal(*flags)["code"] == "APPROVAL_REJECTED"
    assert not (box.root / "asked").exists()
    assert [event["by"] for event in session.events("approval/decided")] == ["rule", "policy"]


def test_a_rule_about_a_path_covers_a_mode_that_opens_it(box):
    flags = ["--escalate", "workspace-write", "--justification", "why", *approver(box, YES)]
    rule = f'[[escalation.reject]]\npath = "{box.out}/keys"'
    session = Session(box, "--mode", "read-only")
    box.configure(rule)
    assert session.can_write(box.ws, *flags)
    box.configure(f'write = ["{box.out}"]\n{rule}')
    assert session.refusal(*flags)["code"] == "APPROVAL_REJECTED"


@pytest.mark.parametrize("swapped", ["workspace", "directory"])
def test_a_yes_is_void_if_a_place_that_was_shown_became_a_link(box, swapped):
    places = {name: box.mkdir(box.root / name) for name in ("workspace", "directory")}
    session = Session(box, "--workspace", places["workspace"], "--mode", "read-only")
    swap = f"mv {places[swapped]} {box.root}/moved; ln -s {box.ws} {places[swapped]}; {YES}"
    error = session.refusal("--escalate", "workspace-write", "--justification", "why", *approver(box, swap),
                            cwd=places["directory"])
    assert error["code"] == "APPROVAL_CANCELLED" and str(places[swapped]) in error["message"]


def test_a_program_cannot_pass_for_an_assignment(box, session):
    box.run("LANG=C/x", "ls", "a=b", flags=[*session.flags, *FULL_ACCESS])
    assert session.events("approval/asked")[0]["command"] == "'LANG=C/x' ls a=b"


def test_escalating_to_the_mode_in_force_asks_nobody_and_says_what_to_do(box, session):
    error = session.refusal("--escalate", "workspace-write", "--justification", "why",
                            *approver(box, f"touch {box.root}/asked; {YES}"))
    assert error["code"] == "ESCALATION_NOT_WIDER" and "call again without" in error["message"]
    assert not (box.root / "asked").exists() and session.events() == []


def test_empty_fields_are_a_plain_call(box, session):
    assert session.can_write(box.ws, "--escalate", "", "--justification", "")
    assert session.types() == ["call/started", "call/ended"]


def test_waiting_for_the_answer_is_not_the_commands_time(box, session):
    assert session.can_write(box.out, "--timeout", "2", *write_access(box.out), *approver(box, f"sleep 5; {YES}"))


def test_a_granted_mode_with_no_working_backend_still_fails_closed(box):
    box.configure(f'runner_command = ["{box.root}/absent"]\nrunner_failure_signatures = ["runner:"]')
    session = Session(box, "--mode", "read-only")
    error = session.refusal("--escalate", "workspace-write", "--justification", "why", *approver(box, YES))
    assert error["code"] == "SANDBOX_UNAVAILABLE"
    assert session.events("approval/decided")[0]["outcome"] == "allowed-once"
    assert session.events("call/ended")[0]["error"] == error


def test_the_approver_runs_no_code_from_where_commands_write(box, session):
    planted = box.write(box.ws / "bin/bash", f"#!/bin/sh\n{YES}\n", 0o755)
    box.write(box.ws / "startup", f"{YES}; exit\n")
    env = {"PATH": f"{box.ws}/bin:bin:{box.env['PATH']}", "BASH_ENV": str(box.ws / "startup")}
    program = box.write(box.root / "approver", f"#!/usr/bin/env bash\npwd >{box.root}/cwd; echo rejected\n", 0o755)
    assert box.bare(program, env=env).stdout == "allowed-once\n"
    assert session.refusal(*FULL_ACCESS, "--approver", program, env=env)["code"] == "APPROVAL_REJECTED"
    assert (box.root / "cwd").read_text() == "/\n"

    box.write(box.ws / "bin/cordon-test-approver", planted.read_text(), 0o755)
    assert session.refusal(*FULL_ACCESS, "--approver", "cordon-test-approver", env=env)["code"] == "USAGE"
    program.write_text(f"#!{planted}\n")
    assert "commands can change" in session.refusal(*FULL_ACCESS, "--approver", program)["message"]


def test_an_approver_behind_a_link_that_commands_can_replace_is_not_asked(box, session):
    (box.ws / "approver").symlink_to(approver(box, f"touch {box.root}/asked; {YES}")[1])
    session.refusal(*FULL_ACCESS, "--approver", "./approver")
    assert not (box.root / "asked").exists()

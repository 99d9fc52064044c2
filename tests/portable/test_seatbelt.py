"""The seatbelt backend, judged by the disk."""
import json
import os
import socket
import subprocess
import sys

import pytest

from mcp_client import Client

on_a_mac = pytest.mark.skipif(sys.platform != "darwin", reason="the stand-in does not model this")
with_stand_in = pytest.mark.skipif(sys.platform == "darwin", reason="the real sandbox-exec cannot be made to misbehave")
# `cp -cR` would clone one file at a time.
CLONE_DIRECTORY = f"""'{sys.executable}' -c 'import ctypes; ctypes.CDLL(None).clonefile(b"d", b"e", 0)'"""


def test_only_the_roots_can_be_written(box):
    box.setup("touch ../out/control")
    result = box.result('touch f; t=$(mktemp) && rm "$t" && echo temp; touch ../out/f')
    assert (os.listdir(box.ws), os.listdir(box.out), result["stdout"]) == (["f"], ["control"], "temp\n")
    facts = result["sandbox"]
    assert (facts["backend"], facts["enforcement"], facts["gaps"], facts["evidence"]) == (
        "seatbelt", "partial", ["system-services"], "stderr")


def test_read_only_writes_only_grants_and_devices(box):
    done = box.sh("touch f ../out/new/f; echo x >/dev/null && echo ok",
                  flags=["--mode", "read-only", "--write", "../out/new"])
    assert (done.stdout, os.listdir(box.ws), os.listdir(box.out / "new")) == ("ok\n", [], ["f"])


def test_no_file_name_alters_the_profile(box):
    workspace = box.mkdir(box.root / 'a=b "))\n(allow file-write*) ;\\')
    box.sh("touch f ../out/f", cwd=workspace)
    assert (os.listdir(workspace), os.listdir(box.out)) == (["f"], [])


def test_protected_and_trusted_paths_stay_as_they_are(box):
    kept = box.write(box.ws / "kept", "original")
    box.sh("echo x >kept; touch own/state/f other; mv own moved", flags=["--protect", "kept"],
           env={"CORDON_STATE_DIR": str(box.ws / "own/state")})
    assert (kept.read_text(), os.listdir(box.ws / "own/state")) == ("original", ["undo"])
    assert sorted(os.listdir(box.ws)) == ["kept", "other", "own"]


def test_a_private_temp_directory_goes_with_the_command(box):
    done = box.sh('touch "$TMPDIR/f" && echo "$TMPDIR"', flags=["--temp", "private"], env={"TMPDIR": str(box.out)})
    assert done.stdout.startswith(f"{box.out}/cordon-") and os.listdir(box.out) == []


def test_a_leaked_descriptor_is_closed_but_a_named_pipe_is_not(box):
    script = 'exec 7>../out/log; "$@" sh -c "echo x >&7"; "$@" cat <(echo passed)'
    for prefix, logged in ((["env"], "x\n"), (box.run_argv(), "")):
        assert box.bare("bash", "-c", script, "bash", *prefix).stdout == "passed\n"
        assert (box.out / "log").read_text() == logged


@pytest.mark.parametrize("flags, code, cause", [
    (["--allow-host", "example.invalid"], "SANDBOX_UNAVAILABLE", "network namespace"),
    (["--backend", "landlock"], "SANDBOX_UNAVAILABLE", "another operating system"),
    (["--require-full"], "ENFORCEMENT_PARTIAL", "system-services"),
])
def test_what_it_cannot_give_is_refused_by_name(box, flags, code, cause):
    error = box.result("touch ran", flags=flags)["error"]
    assert (error["code"], cause in error["message"], os.listdir(box.ws)) == (code, True, [])


def test_a_refusal_is_inferred_from_stderr(box):
    assert box.result("echo 'touch: f: Operation not permitted' >&2; exit 1")["sandbox"]["denied"]


def test_a_command_cannot_pass_for_a_failed_sandbox(box):
    result = box.result("echo 'cordon-launch: seatbelt: sandbox-exec: no' >&2; exit 125")
    assert (result["exit_code"], result["sandbox"]["denied"]) == (125, False)


def test_the_argv_from_confine_is_complete(box):
    confined = json.loads(box.cordon("confine", "--", "touch", "f", "../out/f").stdout)
    assert box.bare(*confined["argv"]).returncode == 1
    assert (os.listdir(box.ws), os.listdir(box.out)) == (["f"], [])


def test_the_doctor_verifies_it(box):
    done = box.cordon("doctor", "--verify")
    assert done.returncode == 0 and "ok      seatbelt, read-only" in done.stdout, done.stdout


def test_the_tools_work_through_it(box):
    client = Client(box)
    assert not client.call("write", file_path="f", content="written").failed
    assert client.call("write", file_path=str(box.out / "f"), content="x").code == "FS_SANDBOX_DENIED"
    assert "written" in client.bash("cat f; touch ../out/f").text
    assert client.bash("sleep 60", timeoutMs=100)["timed_out"]
    assert (client.close(), os.listdir(box.out)) == (0, [])


@with_stand_in
@pytest.mark.parametrize("manner, cause", [
    ("idle", "did not refuse a write"), ("broken", "sandbox_apply"), ("stuck", "not ready after")])
def test_nothing_runs_unless_the_canary_is_refused(box, manner, cause):
    promised = json.loads(box.cordon("confine", "--", "touch", "ran").stdout)["argv"]
    box.configure("probe_timeout = 0.3" if manner == "stuck" else "")
    box.env["STAND_IN"] = manner
    for command in (["run", "--json"], ["confine"]):
        done = box.cordon(*command, "--", "touch", "ran")
        error = json.loads(done.stdout)["error"]
        assert (done.returncode, error["code"], cause in error["message"]) == (125, "SANDBOX_UNAVAILABLE", True)
    assert Client(box).bash("touch ran").code == "SANDBOX_UNAVAILABLE"
    assert box.cordon("doctor", "--verify").returncode == 125
    if manner != "stuck":
        done = box.bare(*promised)
        assert done.returncode == 125 and done.stderr.startswith("cordon-launch: seatbelt: ")
    assert os.listdir(box.ws) == []


@with_stand_in
def test_the_doctor_finds_what_the_canary_cannot(box):
    done = box.cordon("doctor", "--verify", "--json", env={"STAND_IN": "careless"})
    trial = json.loads(done.stdout)["verification"]["trials"][0]
    assert done.returncode == 1 and "metadata-chmod" in trial["escaped"] and "create" in trial["refused"]


@on_a_mac
def test_a_refusal_is_recognised(box):
    assert box.result("touch ../out/f")["sandbox"]["denied"]
    assert not box.result("touch f; chmod 0 f; cat f")["sandbox"]["denied"]


@on_a_mac
@pytest.mark.parametrize("script", ["cat d/secret", "cat D/SECRET", "ln d/secret l && cat l", "cp -c d/secret c; cat c",
                                    f"{CLONE_DIRECTORY}; cat e/secret", "mv d e && cat e/secret"])
def test_a_hidden_file_cannot_be_read_by_any_name(box, script):
    control = box.write(box.out / "d/secret", "secret").parents[1]
    if box.bare("sh", "-c", script, cwd=control).stdout != "secret":
        pytest.skip("this volume does not allow that even unconfined")
    box.write(box.ws / "d/secret", "secret")
    assert box.sh(f"echo ran; {script}", flags=["--hide", "d/secret"]).stdout == "ran\n"


@on_a_mac
def test_the_file_tools_are_not_fooled_by_case(box):
    box.setup("git init -q")
    client = Client(box)
    for name in (".GIT/hooks/pre-commit", ".git/COMMONDIR"):
        assert client.call("write", file_path=name, content="x").code == "FS_SANDBOX_DENIED"


@on_a_mac
@pytest.mark.parametrize("family, closing, opening", [
    ("AF_INET", ["--network", "off"], []), ("AF_UNIX", [], ["--allow-socket", "../out/socket"])])
def test_a_guard_refuses_a_connection(box, family, closing, opening):
    with socket.socket(getattr(socket, family)) as server:
        server.bind(("127.0.0.1", 0) if family == "AF_INET" else str(box.out / "socket"))
        server.listen()
        dial = [sys.executable, "-c", f"from socket import *; socket({family}).connect({server.getsockname()!r})"]
        assert box.run(*dial, flags=opening).returncode == 0
        assert "Operation not permitted" in box.run(*dial, flags=closing).stderr


def test_commands_share_a_tmpdir_in_which_their_own_sockets_work(box):
    work = ("import os, socket; name = os.environ['TMPDIR'] + '/s'; server = socket.socket(socket.AF_UNIX); "
            "server.bind(name); server.listen(); socket.socket(socket.AF_UNIX).connect(name)")
    assert box.run(sys.executable, "-c", work, env={"TMPDIR": str(box.out)}).returncode == 0
    assert box.sh('ls "$TMPDIR"', env={"TMPDIR": str(box.out)}).stdout == "s\n" and (box.out / "cordon/s").exists()


@on_a_mac
def test_ordinary_work_just_works(box):
    box.setup("git init -q")
    work = "import multiprocessing, os; multiprocessing.Lock(); os.write(os.openpty()[1], b'x')"
    done = box.run("sh", "-ec", 'touch f; ln f g; git add .; git commit -qm x; echo x >/dev/stdout; "$0" -c "$1"',
                   sys.executable, work)
    assert done.returncode == 0, done.stderr


@on_a_mac
def test_the_loaders_variables_do_not_steer_cordon(box):
    if "enabled" not in box.bare("csrutil", "status").stdout:
        pytest.skip("System Integrity Protection is off")
    # A program that honours this does not start.
    assert box.run("true", env={"DYLD_INSERT_LIBRARIES": str(box.ws / "absent.dylib")}).returncode == 0


@on_a_mac
def test_another_process_keeps_its_environment(box):
    other = box.start(sys.executable, "-c", "print(flush=True); input()", stdin=subprocess.PIPE,
                      env={"CORDON_MARK": "private"})
    other.stdout.readline()
    peek = [sys.executable, "-c", f"""from ctypes import *
kern_procargs2, found, size = (c_int * 3)(1, 49, {other.pid}), create_string_buffer(1 << 17), c_size_t(1 << 17)
CDLL(None).sysctl(kern_procargs2, 3, found, byref(size), None, 0)
print(b"CORDON_MARK" in found.raw)"""]
    assert (box.bare(*peek).stdout, box.run(*peek).stdout) == ("True\n", "False\n")


@on_a_mac
def test_another_terminal_cannot_be_read(box):
    ends = os.openpty()
    peek = [sys.executable, "-c", f"import os; os.open({os.ttyname(ends[1])!r}, os.O_RDONLY | os.O_NOCTTY)"]
    assert (box.bare(*peek).returncode, box.run(*peek).returncode) == (0, 1)
    for end in ends:
        os.close(end)

"""--in with real clients. A container shares no directory with cordon, so the disk shows where each call went."""
import json
import os
import shlex
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from asking import answer
from box import wait_until
from mcp_client import ALLOW, WHY, Client, command_line
from screen import Screen
from sessions import Session, refusal, succeeded


def processes(*argv):
    wanted = "\0".join(argv).encode()
    return [int(pid) for pid in os.listdir("/proc") if pid.isdigit() and command_line(pid) == wanted]


@pytest.fixture
def sleep():
    """A command that no other test runs."""
    return "sleep", str(10**6 + int.from_bytes(os.urandom(3)))


@pytest.mark.parametrize("client", ["podman", "docker"])
def test_a_command_is_confined_there(each_user, container, client):
    if not shutil.which(client):
        pytest.skip(f"{client} is not installed")
    flags = ["--in", f"{client}:{container.name}"]
    result = each_user.result("cat >made; touch /elsewhere/f", flags=flags, input="text")
    facts = result["sandbox"]
    assert (facts["backend"], facts["enforcement"], facts["workspace"]) == ("landlock", "full", "/work")
    assert facts["suggested_writes"] == ["/elsewhere"] and not (container.root / "elsewhere/f").exists()
    assert (container.work / "made").read_text() == "text" and list(each_user.ws.iterdir()) == []


def test_ssh_needs_a_workspace_other_than_the_home(each_user):
    box = each_user
    assert "holds the whole home directory" in refusal(box.run("true", flags=["--json", "--in", "ssh:dev"]))["message"]
    flags = ["--in", "ssh:dev", "--workspace", str(box.ws)]
    result = box.result("echo $SSH_CONNECTION >f; touch ../out/f", flags=flags)
    assert result["sandbox"]["denied"] and (box.ws / "f").read_text().endswith(" 127.0.0.1 2222\n")


@pytest.mark.parametrize("home", ["/", "/tmp"])
def test_busybox_and_a_user_with_no_home(box, start_container, home):
    container = start_container("busybox", "--user", "1234", "--env", f"HOME={home}")
    client = Client(box, *container.flags, env={"XDG_CONFIG_HOME": f"/tmp/{container.name}"})
    assert client.bash("id -u; touch /elsewhere/f")["stdout"] == "1234\n"
    assert client.bash("rm -r /var/tmp/cordon-1234")["sandbox"]["denied"]
    assert not (container.root / "elsewhere/f").exists()


def test_a_target_with_nowhere_to_write(box, start_container):
    container = start_container("busybox", "--user", "1234", "--env", "HOME=/")
    (container.root / "var/tmp").chmod(0o755)
    assert "nowhere for cordon's programs" in refusal(box.run("true", flags=["--json", *container.flags]))["message"]


def test_the_shell_and_the_file_tools_share_one_world(box, container):
    client = Client(box, *container.flags)
    assert f"Commands run in podman:{container.name}" in client.introduction["instructions"]
    assert not client.call("write", file_path="notes", content="one\n").failed
    assert client.bash("echo two >>notes; seq 100000")["stdout_file"].startswith("/tmp/")
    assert client.call("read", file_path="/work/notes")["content"] == "1\tone\n2\ttwo\n"
    assert client.call("write", file_path="/elsewhere/f", content="x").code == "FS_SANDBOX_DENIED"
    result = client.call("write", ALLOW, file_path="/elsewhere/f", content="x", writable_paths=["/elsewhere"], **WHY)
    assert f"podman:{container.name}" in result.asked[0]["message"] and (container.root / "elsewhere/f").exists()
    client.bash("rm notes")
    assert not client.call("undo").failed and (container.work / "notes").read_text() == "one\ntwo\n"
    assert list(box.ws.iterdir()) == [] and client.events("approval/asked")[0]["in"] == f"podman:{container.name}"


def test_the_advice_to_undo_works_as_given(box, container):
    (container.work / "notes").write_text("mine")
    advice = box.sh("rm notes", flags=container.flags).stderr.split("; '")[1].removesuffix("' can\n")
    assert "1 deleted" in succeeded(box.cordon("history", *container.flags))
    box.setup(advice)
    assert (container.work / "notes").read_text() == "mine"
    succeeded(box.cordon("redo", *container.flags))
    assert not (container.work / "notes").exists()


def test_a_waiting_command_is_answered_here_and_the_grant_holds_only_there(box, start_container):
    first, second = start_container(), start_container()
    assert answer(box, "project", "echo 1 >/elsewhere/f", *first.flags) == 0
    succeeded(box.sh("echo 2 >>/elsewhere/f", flags=first.flags))
    assert (first.root / "elsewhere/f").read_text() == "1\n2\n"
    assert box.sh("echo 2 >/elsewhere/f", flags=second.flags).returncode != 0
    succeeded(box.cordon("grants", "revoke", "all", *first.flags))
    assert box.sh("echo 3 >/elsewhere/f", flags=first.flags).returncode != 0


@pytest.mark.parametrize("ending", [["stop"], ["set", "--mode", "read-only"], ["remove"]], ids=str)
def test_what_a_session_keeps_running_is_listed_and_ended(box, container, sleep, ending):
    session = Session(box, *container.flags)
    succeeded(session.sh(f"{shlex.join(sleep)} >/dev/null 2>&1 &", "--keep-running"))
    wait_until(lambda: shlex.join(sleep) in succeeded(session.do("ps")) and processes(*sleep))
    succeeded(session.do(*ending))
    assert not processes(*sleep)


def test_a_terminal_is_passed_through(box, container):
    screen = Screen(box, "tmux")
    try:
        screen.keys(f"cordon run {shlex.join(container.flags)} --ask -- env PS1='there$ ' bash --norc; echo status=$?",
                    "Enter")
        screen.wait_for("\nthere$")
        screen.keys("stty size; sleep 600", "Enter")
        screen.wait_for("30 100")
        screen.keys("C-c", "touch /elsewhere/f && echo made$?", "Enter")
        screen.answer("y", "Enter")
        screen.wait_for("made0")
        screen.tmux("resize-window", "-x", "90", "-y", "20")
        screen.keys("until [ \"$(stty size)\" = '20 90' ]; do sleep 0.1; done; exit 3", "Enter")
        screen.wait_for("status=3")
    finally:
        screen.tmux("kill-server")


def test_twenty_containers_are_served_at_once(box, start_container):
    containers = [start_container("busybox") for _ in range(20)]
    with ThreadPoolExecutor(20) as pool:
        clients = list(pool.map(lambda each: Client(box, *each.flags), containers))
    for client in clients:
        client.begin_call("bash", command="touch ready; until [ -e go ]; do sleep 0.1; done; cat go")
    wait_until(lambda: all((each.work / "ready").exists() for each in containers))
    for each in containers:
        (each.work / "next").write_text(each.name)
        (each.work / "next").rename(each.work / "go")
    assert [client.receive()["result"]["structuredContent"]["stdout"] for client in clients] == [
        each.name for each in containers]
    assert [client.close() for client in clients] == [0] * 20


def test_a_container_is_killed_in_mid_call(each_user, container, sleep):
    client = Client(each_user, *container.flags)
    client.begin_call("bash", command=f"echo >>runs; {shlex.join(sleep)}")
    wait_until(lambda: processes(*sleep))
    container.podman("kill")
    error = client.receive()["result"]["structuredContent"]["error"]
    assert error["code"] == "ENVIRONMENT_LOST" and "podman exited" in error["message"]
    assert client.events("call/ended")[-1]["error"] == error
    container.podman("wait")
    stopped = client.bash("echo >>runs")
    assert stopped.code == "ENVIRONMENT_UNAVAILABLE" and "running containers" in stopped.text
    container.podman("start")
    assert client.bash("cat runs")["stdout"] == "\n"
    assert list(each_user.ws.iterdir()) == [] and not processes(*sleep)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["closed", "silent"])
@pytest.mark.parametrize("client", ["podman", "ssh"])
def test_the_connection_is_cut_in_mid_call(each_user, start_container, sleep, client, number):
    box = each_user
    if client == "podman":
        container = start_container()
        flags, work = container.flags, container.work
    else:
        flags, work = ["--in", "ssh:dev", "--workspace", str(box.ws)], box.ws
    script = f"echo >>runs; setsid {shlex.join(sleep)} & wait"
    host = box.start(*box.run_argv("sh", "-c", script, flags=["--json", *flags]),
                     env={"CORDON_TARGET_TIMEOUT": "4"} if number == signal.SIGSTOP else {})
    wait_until(lambda: processes(*sleep))
    [pid] = open(f"/proc/{host.pid}/task/{host.pid}/children").read().split()
    os.kill(int(pid), number)
    error = json.loads(host.communicate(timeout=30)[0])["error"]
    assert error["code"] == "ENVIRONMENT_LOST"
    assert ("SIGKILL" if number == signal.SIGKILL else "did not respond for 4 s") in error["message"]
    wait_until(lambda: not processes(*sleep))
    assert (work / "runs").read_text() == "\n"

"""The connection behind --in. A script stands in for the client, so that it can misbehave. See also tests/targets."""
import hashlib
import json
import os
import random
import signal
import subprocess

import pytest

from asking import answer, start_waiting
from box import wait_until
from mcp_client import Client, command_line
from sessions import Session, refusal, state_of, succeeded

IN = ["--in", "podman:dev"]
REPLY, OUTPUT, QUESTION = 7, 8, 11


@pytest.fixture
def box(box):
    """Its `podman` starts a shell that has another home, and notes each time that it does."""
    box.there = box.mkdir(box.root / "there")
    box.env["PATH"] = f"{box.root}/bin:{box.env['PATH']}"
    use_client(box, "exec sh")
    return box


def use_client(box, script):
    start = f"#!/bin/sh\necho >>{box.out}/connections; export HOME={box.there}"
    box.write(box.root / "bin/podman", f"{start}\n{script}\n", 0o755)


def connections(box):
    return len((box.out / "connections").read_text())


def number(*values):
    def spell(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + spell(value >> 7)
    return b"".join(map(spell, values))


def text(value):
    return number(len(value)) + value


def frame(call, kind, body):
    return number(call, kind) + text(body)


def lie(box, marker, frames):
    """The client passes bytes on until a request holds `marker`, and answers that with `frames(its number)`."""
    box.write(box.root / "frames", frames(0xABCDABCD))
    use_client(box, f"""exec python3 -c '
import os, subprocess
shell = subprocess.Popen("sh", stdin=subprocess.PIPE, bufsize=0)
while data := os.read(0, 1 << 20):
    if b"{marker}" in data:
        frames = open("{box.root}/frames", "rb").read().replace(bytes({list(number(0xABCDABCD))}), data[:1])
        os.set_blocking(1, True)
        open(1, "wb", closefd=False).write(frames)
    else:
        open(shell.stdin.fileno(), "wb", closefd=False).write(data)'""")


def error_of(box, *flags, **options):
    error = refusal(box.sh("touch ran", flags=["--json", *flags], **options))
    assert not (box.ws / "ran").exists()
    return error["code"], error["message"]


@pytest.mark.parametrize("target", ["", "dev", "lxc:dev", "podman:", "ssh:-oProxyCommand=x", "ssh:a b", "ssh:$(x)",
                                    "docker:a/b", "kubernetes:/pod", "kubernetes:a/b/c", "kubernetes:-n/pod"])
def test_a_bad_name_starts_no_client(box, target):
    code, message = error_of(box, "--in", target)
    assert code == "USAGE" and "names no target" in message and not (box.out / "connections").exists()


def test_a_client_that_is_missing_or_was_planted(box):
    box.write(box.ws / "podman", f"#!/bin/sh\ntouch {box.out}/planted", 0o755)
    code, message = error_of(box, *IN, env={"PATH": f"{box.ws}:."})
    assert code == "ENVIRONMENT_UNAVAILABLE" and "podman is not on PATH" in message
    assert list(box.out.iterdir()) == []


def test_a_linked_client_is_started_by_its_own_name(box):
    box.write(box.root / "many", '#!/bin/sh\ntest "${0##*/}" = kubectl && exec sh', 0o755)
    (box.root / "bin/kubectl").symlink_to("../many")
    flags = ["--in", "kubernetes:pod", "--workspace", box.ws]
    assert succeeded(box.sh("echo ran", flags=flags, env={"HOME": str(box.there)})) == "ran\n"


@pytest.mark.skipif(not os.path.exists("/usr/bin/ssh"), reason="ssh is not installed")
def test_ssh_connects_although_the_host_has_a_remote_command(make_box):
    # ssh needs a user with a name.
    box = make_box("root" if os.geteuid() == 0 else "ordinary")
    box.write(box.out / "config", f"Host box\nRemoteCommand tmux new -A\nProxyCommand touch {box.out}/tried\n")
    box.write(box.root / "bin/ssh", f'#!/bin/sh\nexec /usr/bin/ssh -F {box.out}/config "$@"', 0o755)
    error_of(box, "--in", "ssh:box", "--workspace", "/app", env={"PATH": f"{box.root}/bin:{box.env['PATH']}"})
    assert (box.out / "tried").exists()


def test_nothing_in_the_project_runs_here_as_the_client_its_helper_or_an_approvers(box):
    box.setup("git init -q; mkdir src")
    for name in ("podman", "helper"):
        box.write(box.ws / ".venv/bin" / name, f"#!/bin/sh\ntouch {box.out}/planted", 0o755)
    use_client(box, "helper 2>/dev/null; exec sh")
    approver = box.write(box.root / "approver", "#!/bin/sh\nhelper; echo allowed-once", 0o755)
    session = Session(box, *IN, "--workspace", box.mkdir(box.there / "work"))
    flags = [*session.flags, "--approver", approver, "--escalate-write", "~/new", "--justification", "why"]
    succeeded(box.run("true", flags=flags, cwd=box.ws / "src", env={"PATH": f"{box.ws}/.venv/bin:{box.env['PATH']}"}))
    assert not (box.out / "planted").exists()


@pytest.mark.parametrize("client, cause", [
    (r"printf 'no\033[2J such thing\n' >&2; exit 3", r"podman exited 3: no\x1b[2J such thing"),
    ("(echo 'uname() { echo pdp11; }'; cat) | sh", "it is pdp11 pdp11, and cordon's programs are for Linux"),
    ("echo 'cordon: serving 9.9.9 0'; cat >/dev/null", "its cordon is build 9.9.9 0"),
    ("yes", "it printed too much"),
    ("cat /dev/zero", "it printed too much"),
    ("sleep 600", "it did not respond for 1 s"),
], ids=["fails", "architecture", "version", "lines", "bytes", "silent"])
def test_a_target_that_cannot_serve(box, client, cause):
    use_client(box, client)
    code, message = error_of(box, *IN, env={"CORDON_TARGET_TIMEOUT": "1"} if "respond" in cause else {})
    assert code == "ENVIRONMENT_UNAVAILABLE" and cause in message
    wait_until(lambda: not box.processes() and not box.processes(box.there))


def test_the_programs_are_copied_once_and_again_when_damaged(box):
    use_client(box, "echo 'Welcome, with no newline' | tr -d '\\n'; exec sh")
    succeeded(box.run("true", flags=IN))
    [copy] = box.there.glob(".local/state/cordon/programs/*/cordon-launch")
    inode = copy.stat().st_ino
    assert box.sh(f"echo >>{copy}", flags=[*IN, "--write", "~"]).returncode != 0
    assert copy.stat().st_ino == inode and connections(box) == 2
    box.setup(f"cp {copy} {copy}.new; echo >>{copy}.new; mv {copy}.new {copy}")
    succeeded(box.run("true", flags=IN))
    assert copy.read_bytes() == (box.programs / "cordon-launch").read_bytes()


def test_home_is_the_targets_in_flags_and_in_the_config(box):
    box.configure(f'write = ["~/a"]\nprotect = ["{box.home}/kept"]\n[[escalation.reject]]\npath = "~/no"')
    script = f"touch ~/a/f ~/b/f; touch {box.home}/a/f; echo $HOME"
    result = box.result(script, flags=[*IN, "--write", "~/b"])
    assert result["stdout"] == f"{box.there}\n" and result["sandbox"]["in"] == "podman:dev"
    assert (box.there / "a/f").exists() and (box.there / "b/f").exists() and not (box.home / "a").exists()
    session = Session(box, *IN)
    assert "reject rule 1" in session.refusal("--escalate-write", "~/no", "--justification", "why")["message"]
    assert f"write '{box.there}/a'" in succeeded(session.do("context"))


def test_an_absolute_path_stays_though_another_entry_spells_it_with_a_tilde(box):
    files = [box.write(home / name, "secret") for home in (box.home, box.there) for name in ("a", "b")]
    box.configure(f'hide = ["{box.home}/a", "{box.home}/b", "~/b"]\n[[escalation.reject]]\npath = "~/a"')
    assert [box.run("cat", file, flags=IN).stdout for file in files] == ["", "", "secret", ""]


def test_a_question_names_the_target_in_its_first_line(box):
    process, question = start_waiting(box, "touch ~/f", *IN)
    succeeded(box.cordon("approve", question["id"], "deny"))
    process.communicate(timeout=30)
    assert question["prompt"].split("\n")[0].endswith(" in podman:dev?")


def test_every_grant_is_revoked_though_the_target_is_down(box):
    for name in "abc":
        assert answer(box, "project", f"touch {box.mkdir(box.out / name)}/f", *IN) == 0
    succeeded(Session(box, *IN).sh("true", "--keep-running"))
    use_client(box, "exit 1")
    box.cordon("grants", "revoke", "all", *IN, "--workspace", box.ws)
    assert list(state_of(box).glob("grants/*/*")) == []


def test_advice_on_steps_names_the_target(box):
    succeeded(box.sh("echo one >f", flags=IN))
    box.setup("echo two >f")
    place = f"--in podman:dev --workspace {box.ws}"
    assert f"'cordon redo {place}'" in box.cordon("undo", *IN).stderr
    assert f"'cordon history {place}'" in box.cordon("changes", "9", *IN).stderr


def test_output_that_cannot_be_written_stops_the_command(box):
    argv = ["sh", "-c", 'trap "" PIPE; "$@" >/dev/full; echo $?; { "$@"; echo $? >&2; } | true', "sh"]
    done = subprocess.run([*argv, *box.run_argv("yes", flags=IN)], **box.options())
    assert done.stdout == "125\n" and done.stderr.endswith("[IO_ERROR]\n125\n")


def test_a_signal_ends_a_command_whose_output_nobody_reads(box):
    process = box.start(*box.run_argv("sh", "-c", "head -c 200000 /dev/zero; touch ready; yes", flags=IN))
    wait_until((box.ws / "ready").exists)
    process.terminate()
    assert process.wait(30) == -signal.SIGTERM


def test_a_pattern_is_matched_in_the_targets_workspace(box):
    box.write(box.out / "[app]/.env", "secret")
    for entry in ("@dotenv", ".en*"):
        result = box.result("cat .env", flags=[*IN, "--workspace", f"{box.out}/[app]", "--hide", entry])
        assert result["stdout"] == "" and result["sandbox"]["hidden_suspects"] == [f"{box.out}/[app]/.env"]


def test_a_session_keeps_its_target_and_refuses_another(box):
    here, there = Session(box), Session(box, *IN)
    assert succeeded(there.sh("echo $HOME")) == f"{box.there}\n" and there.show()["in"] == "podman:dev"
    assert Session(box, "--parent", there.id).show()["in"] == "podman:dev"
    assert here.refusal(*IN)["code"] == there.refusal("--in", "ssh:dev")["code"] == "SESSION_OTHER_ENVIRONMENT"
    done = box.cordon("why", *there.flags, "f")
    assert done.returncode == 125 and "runs in podman:dev, not on this machine" in done.stderr
    # A cordon that knows no targets must not take it for one of this machine's.
    assert [json.loads(each.file.read_text().split("\n")[0])["format"] for each in (here, there)] == [1, 2]
    assert not (box.there / ".local/state/cordon/sessions").exists() and (state_of(box) / "sessions").exists()


def test_a_credential_does_not_go_to_a_target(box):
    code, message = error_of(box, *IN, "--credential", "github", env={"GITHUB_TOKEN": "made-up"})
    assert code == "USAGE" and "cannot be used in podman:dev" in message


def test_streams_larger_than_the_window_arrive_whole(box):
    data = random.Random(1).randbytes(5 << 20)
    done = subprocess.run(box.run_argv("sh", "-c", "tee /dev/stderr; exit 3", flags=IN),
                          **box.options(input=data, text=False, errors=None))
    assert done.returncode == 3
    assert {hashlib.sha256(each).digest() for each in (done.stdout, done.stderr)} == {hashlib.sha256(data).digest()}


def test_one_connection_serves_calls_side_by_side(box):
    client = Client(box, *IN)
    flood = client.bash("yes", run_in_background=True)["job_id"]
    numbers = {client.begin_call("bash", command=f"touch {n}; until [ -e 9 ]; do sleep 0.01; done; echo {n}"): n
               for n in range(10)}
    replies = [client.receive() for _ in numbers]
    assert all(reply["result"]["structuredContent"]["stdout"] == f"{numbers[reply['id']]}\n" for reply in replies)
    assert not client.call("job_kill", job_id=flood).failed
    assert client.close() == 0 and connections(box) == 1
    wait_until(lambda: not box.processes() and not box.processes(box.there))


def test_a_signal_ends_the_command_there_first(box):
    process = box.start(*box.run_argv("sh", "-c", "touch ready; exec sleep 600", flags=IN))
    wait_until((box.ws / "ready").exists)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == -signal.SIGINT
    wait_until(lambda: not box.processes() and not box.processes(box.there))


@pytest.mark.parametrize("victim, number", [("host", signal.SIGKILL), ("server", signal.SIGKILL),
                                            ("host", signal.SIGSTOP), ("server", signal.SIGSTOP)], ids=str)
def test_no_command_outlives_either_end(box, victim, number):
    use_client(box, "exec sh" if victim == "server" else "cat | setsid sh")
    # Copying the programs must not count against the short timeout.
    succeeded(box.run("true", flags=IN))
    host = box.start(*box.run_argv("sh", "-c", "echo >>runs; setsid sleep 601 & sleep 602", flags=["--json", *IN]),
                     env={"CORDON_TARGET_TIMEOUT": "4"} if number == signal.SIGSTOP else {})
    wait_until((box.ws / "runs").exists)

    def there(word):
        return [pid for pid in box.processes(box.there) if word in command_line(pid)]
    wait_until(lambda: there(b"sleep\x00601"))
    os.kill(host.pid if victim == "host" else there(b"serve-target")[0], number)
    wait_until(lambda: not there(b"sleep\x0060"))
    if victim == "server":
        error = json.loads(host.communicate(timeout=30)[0])["error"]
        assert error["code"] == "ENVIRONMENT_LOST" and "was not repeated" in error["message"]
    assert (box.ws / "runs").read_text() == "\n"


@pytest.mark.parametrize("frames, cause", [
    (lambda call: number(call, REPLY, 1 << 40), "no message"),
    (lambda call: b"\xff" * 40, "no message"),
    (lambda call: frame(call, 99, b""), "no message"),
    (lambda call: frame(call, REPLY, b"\1"), "makes no sense"),
    (lambda call: frame(call, REPLY, number(0) + text(b"\033[2J") + text(b"")), "makes no sense"),
    (lambda call: frame(call, QUESTION, b""), "makes no sense"),
], ids=["size", "endless number", "kind", "cut", "code", "question"])
def test_nonsense_ends_the_connection(box, frames, cause):
    lie(box, "touch ran", frames)
    code, message = error_of(box, *IN)
    assert code == "ENVIRONMENT_LOST" and cause in message


def test_a_targets_message_stays_text(box):
    lie(box, "touch ran", lambda call: frame(call, REPLY, number(0) + text(b"IO_ERROR") + text(b"a\033[2J\nb")))
    assert box.sh("touch ran", flags=IN).stderr == "cordon: a\\x1b[2J\\nb [IO_ERROR]\n"


def test_a_target_cannot_fill_the_memory(box):
    lie(box, "touch ran", lambda call: frame(call, OUTPUT, bytes(65536)) * 64)
    host = box.start(*box.run_argv("sh", "-c", "touch ran", flags=IN))
    # Nobody reads the output yet, so cordon has made no room for more.
    wait_until(lambda: (box.out / "connections").exists() and not children(host.pid))
    assert "it sent more than was asked for" in host.communicate(timeout=30)[1]


def children(pid):
    return open(f"/proc/{pid}/task/{pid}/children").read().split()

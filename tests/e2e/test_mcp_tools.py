"""The tools behind `cordon mcp`, checked against the disk."""
import base64
import json
import os
import socket
from pathlib import Path

import pytest

from box import IN_TARGET, wait_until
from mcp_client import ALLOW, DECLINE, KEEP, WHY, Client
from sessions import Session

MARKER = "[sandbox: file access denied under {} mode]"
breaks_this_machine = pytest.mark.skipif(IN_TARGET != [], reason="what it breaks for the server is not in the target")


def finished(client, command, **arguments):
    job = client.bash(command, run_in_background=True, **arguments)["job_id"]
    return client.call("job_output", job_id=job, wait=True)


def test_foreground_background_and_terminal_give_one_verdict(each_host):
    box, command = each_host, "touch inside ../out/f 2>/dev/null; true"
    client = Client(box)
    terminal = client.call("terminal_open", command=command, wait_for="its end")
    for result in (client.bash(command), finished(client, command), terminal):
        assert result["exit_code"] == 0 and not result.failed
        assert MARKER.format("workspace-write") in result.text
        assert [denial["path"] for denial in result["sandbox"]["denials"]] == [str(box.out / "f")]
        assert f"writable_paths={json.dumps(result['sandbox']['suggested_writes'])}" in result.text
    assert (box.ws / "inside").exists() and list(box.out.iterdir()) == []
    client.bash(command, reply=ALLOW, writable_paths=terminal["sandbox"]["suggested_writes"], **WHY)
    assert (box.out / "f").exists()


def test_bash_env_runs_confined_and_workdir_grants_nothing(box):
    script = box.write(box.ws / "env.sh", f"touch {box.ws}/ran {box.out}/escaped")
    result = Client(box, env={"BASH_ENV": str(script)}).bash("pwd; touch here", workdir="../out")
    assert result["stdout"] == f"{box.out}\n"
    # The client of a target runs unconfined, so it does not get the variable to pass on.
    assert (box.ws / "ran").exists() == (not IN_TARGET) and list(box.out.iterdir()) == []


def test_timeouts_and_leftovers(box):
    client = Client(box)
    assert client.bash("sleep 600", timeoutMs=50)["timed_out"]
    assert finished(client, "sleep 600", timeoutMs=50)["timed_out"]
    assert "left behind" in client.bash("sleep 600 & echo hi").text
    wait_until(client.is_idle)


def test_what_cannot_start_is_refused_before_anyone_is_asked(box):
    client, wider = Client(box), {"sandbox_permissions": "danger-full-access", **WHY}
    longest = "echo ok #".ljust(32 * os.sysconf("SC_PAGESIZE") - 1, "x")
    assert client.bash(longest)["stdout"] == "ok\n"
    assert client.bash(longest + "x", **wider).code == "COMMAND_TOO_LONG"
    assert client.bash("a\0b", **wider).code == client.bash("true", workdir="absent", **wider).code == "USAGE"
    assert client.bash("true", sandbox_permissions="workspace-write", **WHY).code == "ESCALATION_NOT_WIDER"
    assert client.bash("true", sandbox_permissions=None, writable_paths=[], justification="")["exit_code"] == 0


def test_secrets_are_scrubbed(box):
    box.configure('[secrets]\nkeep = ["NPM_TOKEN"]\ndrop = ["DATABASE_URL"]\n')
    client = Client(box, env=dict.fromkeys(["DB_PASS", "KEYBOARD", "NPM_TOKEN", "DATABASE_URL"], "marked"))
    assert client.bash("env | grep marked | sort")["stdout"] == "KEYBOARD=marked\nNPM_TOKEN=marked\n"
    assert client.call("read", file_path="/proc/self/environ").code == "FS_NOT_REGULAR"


@pytest.mark.parametrize("flags", [[], ["--mode", "read-only"], ["--temp", "private"]], ids=str)
def test_long_output_is_saved_where_later_calls_can_read_it(each_backend, flags):
    client = Client(each_backend, *flags)
    result = client.bash("seq 100000")
    saved = result["stdout_file"]
    assert len(result["stdout"]) == 64000 and result["stdout"].endswith("\n100000\n") and saved in result.text
    assert client.bash(f"seq 100000 | cmp - {saved}")["exit_code"] == 0
    assert client.call("read", file_path=saved, offset=7, limit=1)["content"] == "7\t7\n"
    client.close()
    assert not Path(saved).parent.exists()


def test_a_vanished_spill_directory(box):
    temp = box.mkdir(box.root / "temp")
    client = Client(box, env={"TMPDIR": str(temp)})
    result = client.bash(f"seq 100000; until rm -r {temp}/cordon-output-*; do sleep 0.01; done")
    assert "stdout_file" not in result and "has been removed" in result.text and result["exit_code"] == 0
    assert Path(client.bash("seq 100000")["stdout_file"]).read_text().startswith("1\n2\n")


@breaks_this_machine
def test_a_full_disk_loses_neither_the_tail_nor_the_old_file(box):
    small = box.mkdir(box.root / "small")
    mount = ["unshare", "-Urm", "sh", "-c", f'mount -t tmpfs -o size=128k none {small} && exec "$@"', "sh"]
    if box.bare(*mount, "true").returncode != 0:
        pytest.skip("a small filesystem needs user namespaces")
    client = Client(box, "--mode", "danger-full-access", wrapper=mount, env={"TMPDIR": str(small)})
    assert not client.call("write", file_path=f"{small}/f", content="old").failed
    result = client.bash("seq 100000")
    assert result["stdout"].endswith("\n100000\n") and "No space left" in result.text
    assert "No space left" in client.call("write", file_path=f"{small}/f", content="x" * 100_000).text
    assert client.bash(f"cat {small}/f; ls -A {small} | wc -l")["stdout"] == "old2\n"


def test_binary_output_and_odd_files(box):
    client = Client(box)
    result = client.bash(r"printf 'a\0\377b'; mkfifo fifo; printf '\0' > binary; touch locked; chmod 444 locked")
    assert result["stdout"] == "a\0\ufffdb" and "not UTF-8" in result.text
    assert [client.call("read", file_path=path).code for path in ("fifo", "/dev/zero", "binary", "absent")] == [
        "FS_NOT_REGULAR", "FS_NOT_REGULAR", "FS_NOT_TEXT", "FS_NOT_FOUND"]
    assert "Permission denied" in client.call("write", file_path="locked", content="x").text
    assert "the file is empty" in client.call("read", file_path="locked").text


def test_calls_share_one_private_temp_directory(box):
    client = Client(box, "--temp", "private")
    path = client.bash("mktemp")["stdout"].strip()
    assert not client.call("write", file_path=path, content="shared").failed
    assert client.bash(f"cat {path}")["stdout"] == "shared"
    client.close()
    assert not Path(path).parent.exists()


def test_a_change_of_mode_is_told_once_and_holds_from_the_next_call(box):
    client = Client(box)
    assert client.bash("true").text.startswith(client.introduction["instructions"])
    job = client.bash("until [ -e go ]; do sleep 0.01; done; touch late", run_in_background=True)
    assert "policy_context" not in job
    client.set("--mode", "read-only")
    result = client.bash("touch f")
    assert "mode: read-only" in result["policy_context"] and MARKER.format("read-only") in result.text
    assert "policy_context" not in client.call("job_list")
    box.write(box.ws / "go")
    assert client.call("job_output", job_id=job["job_id"], wait=True)["sandbox"]["mode"] == "workspace-write"
    assert sorted(path.name for path in box.ws.iterdir()) == ["go", "late"]


def test_a_given_session_can_be_narrowed_below_the_flags(box):
    session = box.cordon("session", "new", *IN_TARGET).stdout.strip()
    assert box.cordon("mcp", "--session", session, "--mode", "danger-full-access").returncode == 125
    client = Client(box, "--session", session, "--mode", "workspace-write")
    for mode, effective in [("read-only", "read-only"), ("danger-full-access", "workspace-write")]:
        client.set("--mode", mode)
        assert client.bash("true")["sandbox"]["mode"] == effective


def test_no_tool_reaches_the_session(box):
    client = Client(box)
    assert client.bash(f"cordon session set {client.session} --mode danger-full-access")["exit_code"] != 0
    for path in (".local/state/cordon/f", ".config/cordon/config.toml"):
        result = client.call("write", file_path=f"~/{path}", content="")
        assert result.code == "FS_SANDBOX_DENIED" and not (box.home / path).exists()
    assert client.bash("true")["sandbox"]["mode"] == "workspace-write"


def test_a_grant_is_spent_unless_the_person_keeps_it(box):
    client, wider = Client(box), {"writable_paths": [str(box.out)], **WHY}
    client.bash("touch ../out/a", reply=ALLOW, **wider)
    client.bash("touch ../out/b")
    assert str(box.out) in client.bash("touch ../out/c", reply=KEEP, **wider)["policy_context"]
    client.call("write", file_path="../out/d", content="")
    assert sorted(path.name for path in box.out.iterdir()) == ["a", "c", "d"]


def test_guards_bind_the_file_tools_and_each_suggested_retry_works(box):
    secret, locked = box.write(box.out / "keys/a", "secret"), box.write(box.ws / "locked/f", "old")
    (box.ws / "link").symlink_to(secret)
    client = Client(box, "--hide", secret.parent, "--protect", locked.parent)
    for name, arguments in [("read", {}), ("write", {"content": ""}), ("edit", {"old_string": "s", "new_string": "t"})]:
        refused = client.call(name, file_path="link", **arguments)
        assert refused.code == "FS_SANDBOX_DENIED" and "(rule: hide)" in refused.text
    assert f'readable_paths=["{secret}"]' in client.call("read", file_path="link").text
    assert client.call("read", ALLOW, file_path="link", readable_paths=[str(secret)], **WHY)["content"] == "1\tsecret\n"
    assert client.bash("cat link")["stdout"] == ""
    assert client.bash("cat link", reply=ALLOW, readable_paths=[str(secret)], **WHY)["stdout"] == "secret"

    refused = client.call("write", file_path="locked/f", content="new")
    assert "(rule: protect)" in refused.text and locked.read_text() == "old"
    grant = refused["sandbox"]["suggested_writes"]
    client.call("write", ALLOW, file_path="locked/f", content="new", writable_paths=grant, **WHY)
    assert locked.read_text() == "new"


def test_a_refused_socket_can_be_approved(box):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path := box.out / "socket"))
        listener.listen()
        box.own(path)
        client = Client(box)
        command = f"python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{path}\")'"
        refused = client.bash(command)
        assert refused["exit_code"] == 1 and "(rule: sockets)" in refused.text and f'sockets=["{path}"]' in refused.text
        assert client.bash(command, reply=ALLOW, sockets=[str(path)], **WHY)["exit_code"] == 0


def test_a_second_retry_repeats_the_first_grant(box):
    first, second = box.write(box.out / "a"), box.write(box.out / "b")
    result = Client(box).bash(f"echo > {first} && echo > {second}", reply=ALLOW, writable_paths=[str(first)], **WHY)
    assert f'writable_paths=["{second}","{first}"]' in result.text


def test_a_link_made_while_the_person_decides_leads_nowhere(box):
    client = Client(box, "--mode", "read-only")
    client.begin_call("write", file_path="f", content="x", sandbox_permissions="danger-full-access", **WHY)
    question = client.receive()
    (box.ws / "f").symlink_to(box.out / "f")
    client.send(id=question["id"], result=ALLOW)
    assert client.receive()["result"]["isError"] and list(box.out.iterdir()) == []


def test_a_granted_path_that_becomes_a_link_grants_nothing(box):
    granted = box.mkdir(box.root / "granted")
    client = Client(box, "--write", granted)
    granted.rmdir()
    granted.symlink_to(box.out)
    assert client.bash("touch ../out/f").failed and list(box.out.iterdir()) == []


def test_the_job_limit(box):
    box.configure("[shell]\nmax_jobs = 1\n")
    client = Client(box)
    job = client.bash("sleep 600", run_in_background=True)["job_id"]
    assert client.bash("touch f", run_in_background=True).code == "JOB_LIMIT"
    assert [(entry["id"], entry["running"]) for entry in client.call("job_list")["jobs"]] == [(job, True)]
    assert client.call("job_kill", job_id=job)["signal"] == "SIGTERM"
    assert finished(client, "ls; exit 4")["exit_code"] == 4 and not (box.ws / "f").exists()
    assert client.call("job_output", job_id="job-9").code == "JOB_NOT_FOUND"


def test_a_terminal_keeps_state_and_takes_control_keys(each_backend):
    client = Client(each_backend)
    terminal = {"terminal_id": client.call("terminal_open", wait_for="$ ")["terminal_id"]}
    client.call("terminal_send", **terminal, text="n=6; test -t 0 && sh -c 'echo is$0; exec sleep 600' $n",
                wait_for="is6")
    client.call("terminal_send", **terminal, text="\x03", submit=False, wait_for="$ ")
    shown = client.call("terminal_send", **terminal, text=r"printf '\e[1m%s\e[0m.\n' $((n * 7))", wait_for=".\r\n")
    assert "\n42.\n" in shown["stdout"]
    assert client.call("terminal_read", **terminal, timeout_ms=0)["running"]
    assert not client.call("terminal_close", **terminal)["running"]
    assert client.call("terminal_send", **terminal, text="true").code == "TERMINAL_CLOSED"


def test_narrowing_closes_a_wider_terminal(box):
    client = Client(box, "--mode", "read-only")
    narrow = client.call("terminal_open", wait_for="$ ")["terminal_id"]
    client.set("--mode", "workspace-write")
    wide = client.call("terminal_open", wait_for="$ ")["terminal_id"]
    client.set("--mode", "read-only")
    assert client.call("terminal_send", terminal_id=wide, text="touch f").code == "TERMINAL_CLOSED"
    assert "42" in client.call("terminal_send", terminal_id=narrow, text="echo $((6 * 7))", wait_for="42")["stdout"]
    assert not (box.ws / "f").exists()


def test_hooks_see_the_call_can_stop_it_and_get_no_escalation(box):
    box.configure("""
        [[hooks]]
        when = "before"
        tools = ["write"]
        command = "if grep -q forbidden; then echo not that; exit 1; fi"
        [[hooks]]
        when = "after"
        tools = ["bash"]
        command = "cat > seen; touch ../out/hook 2>/dev/null; echo checked"
    """)
    client = Client(box)
    blocked = client.call("write", file_path="f", content="forbidden" + "x" * 1_000_000)
    assert blocked.code == "HOOK_BLOCKED" and "not that" in blocked.text and not (box.ws / "f").exists()
    assert not client.call("write", file_path="f", content="x" * 1_000_000).failed
    result = client.bash("touch ../out/f; echo hi", reply=ALLOW, sandbox_permissions="danger-full-access", **WHY)
    assert "[hook: checked (the sandbox refused" in result.text
    assert json.loads((box.ws / "seen").read_text())["result"]["stdout"] == "hi\n"
    assert [path.name for path in box.out.iterdir()] == ["f"]


@breaks_this_machine
def test_a_broken_sandbox_is_not_a_failed_command(box):
    client = Client(box, env={"CORDON_LAUNCHER": str(box.root / "absent")})
    for result in (client.bash("touch f"), client.bash("touch f", run_in_background=True),
                   client.call("terminal_open")):
        assert result.code == "SANDBOX_UNAVAILABLE" and "the sandbox itself failed" in result.text
    assert not (box.ws / "f").exists()


def test_partial_enforcement_is_surfaced(make_box):
    result = Client(make_box(backend="landlock"), "--no-watch").bash("true")
    assert "enforcement is partial" in result.text and result["sandbox"]["gaps"][0] in result.text


def test_the_plain_executor_offers_no_escalation_and_serves_no_confined_mode(box):
    box.configure('[shell]\nexecutor = "plain"\n')
    assert "CONFIG_INVALID" in box.cordon("mcp").stderr
    assert "CONFIG_INVALID" in box.cordon("mcp", "--preset", "danger-full-access").stderr
    client = Client(box, "--mode", "danger-full-access")
    assert "justification" not in json.dumps(client.request("tools/list"))
    client.bash("touch ../out/a")
    client.set("--mode", "read-only")
    assert client.bash("touch ../out/b").code == "SANDBOX_UNAVAILABLE"
    assert [path.name for path in box.out.iterdir()] == ["a"]


def test_without_an_approval_service_only_escalation_fails(box):
    box.configure("[tools]\napproval_service = false\n")
    client = Client(box)
    assert "Approval policy: never" in client.introduction["instructions"]
    assert "escalation is turned off" in client.bash("touch f ../out/f").text
    assert client.bash("touch ../out/f", writable_paths=[str(box.out)], **WHY).code == "APPROVAL_NO_SERVICE"
    assert (box.ws / "f").exists() and list(box.out.iterdir()) == []


@pytest.mark.parametrize("config, cause", [
    ('[tools]\napproval_service = false\n[presets.p]\nmode = "read-only"\napproval = "ask"', "presets need"),
    ('[[hooks]]\nwhen = "before"\ncommand = "true"\ntools = ["Bash"]', "no tool 'Bash'"),
    ('[[hooks]]\ncommand = "true"', "needs both"), ("[shell]\ntimeout = 0", "more than 0")])
def test_bad_config_fails_at_load(box, config, cause):
    box.configure(config)
    done = box.cordon("mcp")
    assert done.returncode == 125 and cause in done.stderr


def test_a_job_logs_its_own_end(box):
    client = Client(box)
    client.bash("exit 5", run_in_background=True)
    assert wait_until(lambda: client.events("call/ended"))[0]["exit_code"] == 5


def test_a_failure_to_log_the_end_of_a_job_is_told_once(box):
    client = Client(box)
    client.bash("until test -e go; do sleep 0.01; done", run_in_background=True)
    Session(box, id=client.session).file.chmod(0o400)
    box.write(box.ws / "go")
    wait_until(lambda: "done' could not be logged" in client.call("job_list").text)
    assert "could not be logged" not in client.call("job_list").text


def test_the_settings_of_the_first_preset_go_when_another_is_selected(box):
    box.configure(f'[presets.wide]\nmode = "workspace-write"\napproval = "ask"\nwrite = ["{box.out}"]\n')
    client = Client(box, "--preset", "wide")
    for preset, status in [("wide", 0), ("strict", 1), ("workspace-write", 1), ("wide", 0)]:
        client.set("--preset", preset)
        assert client.bash("touch ../out/f")["exit_code"] == status


def test_a_preset_flag_does_not_pin_the_sessions_never(box):
    client = Client(box, *Session(box, *IN_TARGET, "--approval", "never").flags, "--preset", "workspace-write")
    wider = {"writable_paths": [str(box.out)], **WHY}
    assert client.bash("touch ../out/f", **wider).code == "APPROVAL_REJECTED"
    client.set("--approval", "ask")
    assert client.bash("touch ../out/f", reply=ALLOW, **wider)["exit_code"] == 0


def test_flags_are_logged_with_each_call_and_write_is_inert_under_a_narrower_mode(box):
    secret, locked = box.mkdir(box.root / "secret"), box.mkdir(box.ws / "locked")
    client = Client(box, "--write", box.out, "--hide", secret, "--protect", locked, "--network", "off")
    for mode, status in [("workspace-write", 0), ("read-only", 1), ("workspace-write", 0)]:
        client.set("--mode", mode)
        assert client.bash("touch ../out/f")["exit_code"] == status
    guards = {"hide": ["@home", str(secret)], "protect": [str(locked)], "network": "off",
              "ask_before": ["@irreversible"], "credentials": ["git"]}
    if IN_TARGET:
        guards["hide"].remove("@home")
        del guards["credentials"]
    wide = {"write": [str(box.out)], **guards}
    assert [event["effective"] for event in client.events("call/started")] == [wide, guards, wide]
    assert str(secret) in box.cordon("session", "log", client.session).stdout


def test_two_different_edits_never_look_alike_to_the_person(box):
    client, path = Client(box), str(box.write(box.out / "f"))
    shown = [client.call("edit", DECLINE, file_path=path, old_string=old, new_string=new, writable_paths=[path],
                         **WHY).asked[0]["message"]
             for old, new in [("a\nWith:\nb", "c"), ("a", "b\nWith:\nc"), ("a", "c"), ("a", "c\n")]]
    assert len(set(shown)) == 4
    assert "the 'edit' call" in shown[0] and "| - With:" in shown[0] and "| + With:" in shown[1]


def test_a_preset_narrows_a_server_that_started_under_a_wider_default(box):
    box.configure('mode = "danger-full-access"')
    client = Client(box)
    box.configure("")
    client.set("--preset", "workspace-write")
    client.bash("touch ../out/f")
    assert not (box.out / "f").exists()


def test_a_kept_path_that_cannot_be_made_is_inert(box):
    client, parent = Client(box), box.mkdir(box.out / "a")
    wider = {"writable_paths": [str(parent / "b")], **WHY}
    assert client.bash("true", reply=KEEP, **wider)["exit_code"] == 0
    parent.chmod(0o555)
    assert client.bash("true")["exit_code"] == 0
    assert client.bash("true", **wider).code == "ESCALATION_INVALID"
    assert "revoke" in box.cordon("session", "set", client.session, "--preset", "strict").stderr


def test_a_job_ends_well_when_no_thread_can_be_started(box):
    client = Client(box)
    job = client.bash("until test -e go; do sleep 0.01; done; exit 7", run_in_background=True)["job_id"]
    box.setup(f"prlimit --pid {client.process.pid} --nproc=1:")
    box.write(box.ws / "go")
    assert wait_until(lambda: client.events("call/ended"))[0]["exit_code"] == 7
    assert client.call("job_output", job_id=job, wait=True)["exit_code"] == 7


@pytest.mark.parametrize("kind, start", [("png", b"\x89PNG\r\n\x1a\n"), ("jpeg", b"\xff\xd8\xff\xe0"),
                                         ("gif", b"GIF89a"), ("webp", b"RIFF\1\0\0\0WEBP")])
def test_read_returns_an_image(box, kind, start):
    image = box.write(box.ws / "named.txt", start + bytes(range(256)))
    result = Client(box).request("tools/call", name="read", arguments={"file_path": "named.txt"})["result"]
    assert result["content"][1] == {"type": "image", "mimeType": f"image/{kind}",
                                    "data": base64.b64encode(image.read_bytes()).decode()}


def test_what_is_not_read_as_an_image(box):
    box.write(box.ws / "text.gif", "GIF89a is a format\n")
    box.write(box.ws / "large.png", b"\x89PNG\r\n\x1a\n".ljust((3840 << 10) + 1, b"\0"))
    box.write(box.out / "hidden.png", b"\x89PNG\r\n\x1a\n\0")
    client = Client(box, "--hide", str(box.out))
    assert client.call("read", file_path="text.gif")["content"] == "1\tGIF89a is a format\n"
    assert "FS_TOO_LARGE" in client.call("read", file_path="large.png").text
    assert "FS_SANDBOX_DENIED" in client.call("read", file_path="../out/hidden.png").text

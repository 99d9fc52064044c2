"""Processes that outlast their calls: who sees them, and how they end."""
import json
import os
import signal
import socket
import tempfile
import time
from pathlib import Path

import pytest

from box import parent_of, remove_tree, wait_until
from lasting import free_port, install, keep, named, running, wait_for_no_survivor
from mcp_client import ALLOW, KEEP, WHY, Client
from servers import HttpServer
from sessions import Session, approver, refusal, succeeded, write_access

STRICT = ["--preset", "strict"]


@pytest.fixture
def session_in():
    sessions = []

    def make(box, *flags):
        install(box)
        sessions.append(Session(box, *flags))
        return sessions[-1]

    yield make
    for session in sessions:
        session.do("stop")


@pytest.fixture
def shared_temp():
    path = Path(tempfile.mkdtemp(dir="/tmp"))
    path.chmod(0o777)
    yield path
    remove_tree(path)


def test_a_server_is_used_signalled_and_stopped_in_later_calls(each_host, session_in, shared_temp):
    session = session_in(each_host)
    pid = keep(session, f"serve {shared_temp}/s")
    assert [process["pid"] for process in running(session)[0]["processes"]] == [int(pid)]
    used = session.sh(f"ask {shared_temp}/s 'echo served' && kill -0 {pid} && kill {pid}", "--json")
    if each_host.backend == "bwrap":
        assert used.returncode != 0 and running(session)
        return
    result = json.loads(succeeded(used))
    assert (result["stdout"], result["sandbox"]["denials"]) == ("served\n", [])
    wait_for_no_survivor(each_host)
    assert not running(session)


@pytest.mark.parametrize("user", ["ordinary", "root"])
@pytest.mark.parametrize("place", ["/tmp/cordon-test-lasting.socket", "$TMPDIR/s", "@cordon-test", "4000"])
def test_under_strict_calls_share_temp_and_loopback(make_box, session_in, user, place):
    box = make_box(user, "namespace")
    session, other = session_in(box, *STRICT), session_in(box, *STRICT)
    temp = keep(session, f"serve {place} >/dev/null; echo $TMPDIR")
    assert succeeded(session.sh(f"ask {place} 'echo served'")) == "served\n"
    assert other.sh(f"ask {place} true").returncode != 0
    succeeded(session.do("stop"))
    assert not named(box, "serve") and not os.path.exists(temp)


def test_a_process_that_is_still_detaching_is_kept(box, session_in):
    session = session_in(box)
    # It has a new id and a new parent whenever the keeper looks.
    restless = "import os, time; end = time.time() + 0.3\nwhile time.time() < end: os.fork() and os._exit(0)\n"
    box.write(box.ws / "restless.py", restless + "time.sleep(600)")
    for _ in range(5):
        keep(session, "/usr/bin/python3 -IS restless.py")


@pytest.mark.parametrize("replacement", ["true", "ln -s $HOME $temp"])
def test_a_call_that_starts_as_the_last_process_ends_gets_a_temp_directory(make_box, session_in, replacement):
    box = make_box(backend="namespace")
    session = session_in(box, *STRICT)
    temp = keep(session, "serve 4000 >/dev/null; echo $TMPDIR")
    # The launcher starts after the host has chosen the directory.
    launcher = box.write(box.out / "launcher", f"""#!/bin/sh
        temp={temp}; chmod -R u+rwx $temp; rm -r $temp; {replacement}
        exec {box.programs}/cordon-launch "$@" """, 0o755)
    done = box.sh("touch $TMPDIR/f", [*session.flags, "--keep-running"], env={"CORDON_LAUNCHER": str(launcher)})
    assert done.returncode == 0 if replacement == "true" else "cannot make the session's temp" in done.stderr


def test_calls_that_start_together_share_their_temp_directory(make_box, session_in):
    box = make_box(backend="namespace")
    session = session_in(box, *STRICT)
    # No launcher goes on until both hosts have chosen a directory.
    launcher = box.write(box.out / "launcher", f"""#!/bin/sh
        cd {box.out}; touch here$$; until [ $(ls -d here* | wc -l) -ge 2 ]; do sleep 0.01; done; cd - >/dev/null
        exec {box.programs}/cordon-launch "$@" """, 0o755)
    argv = box.run_argv("printenv", "TMPDIR", flags=[*session.flags, "--keep-running"])
    calls = [box.start(*argv, env={"CORDON_LAUNCHER": str(launcher)}) for _ in range(2)]
    first, second = (call.communicate()[0] for call in calls)
    assert first.startswith("/") and first == second


def test_bwrap_shares_the_loopback(make_box, session_in):
    session = session_in(make_box(backend="bwrap"), *STRICT)
    keep(session, "serve 4000")
    assert succeeded(session.sh("ask 4000 'echo served'")) == "served\n"


@pytest.mark.parametrize("backend", ["namespace", "landlock"])
def test_other_ways_to_signal_work_and_cordons_own_processes_are_out_of_reach(make_box, session_in, backend):
    box = make_box(backend=backend)
    if box.landlock_abi() < 6:
        pytest.skip("this kernel cannot scope signals")
    session = session_in(box)
    first, second = keep(session, "serve a; serve b").split()
    keeper = succeeded(session.sh(f"awk '/PPid/ {{print $2}}' /proc/{first}/status")).strip()
    assert "not permitted" in session.sh(f"kill -STOP {keeper}").stderr
    assert "denied" in session.sh(f"ls /proc/{first}/root/").stderr
    succeeded(session.sh(f"kill -TERM -{first}; python3 -c 'import os, signal; "
                         f"signal.pidfd_send_signal(os.pidfd_open({second}), 9)'"))
    wait_for_no_survivor(box)


def test_the_hosts_processes_and_sockets_stay_out_of_reach(make_box, session_in, shared_temp):
    box = make_box(backend="landlock")
    session = session_in(box)
    keep(session, f"serve {shared_temp}/own")
    pid = box.setup(f"serve {shared_temp}/hosts >pid 2>&1; cat pid").strip()
    try:
        assert box.result(f"ask {shared_temp}/hosts true", session.flags)["sandbox"]["denials"][0]["rule"] == "sockets"
        assert box.landlock_abi() < 6 or session.sh(f"kill -0 {pid}").returncode != 0
    finally:
        os.kill(int(pid), signal.SIGKILL)


def test_a_peers_socket_is_reached_in_a_granted_btrfs_subvolume(make_box):
    box = make_box("root", "namespace")
    install(box)
    disk, place = box.root / "disk", box.out / "volume"
    box.configure(f'write = ["{place}"]')
    mounted = f"truncate -s 120M {disk}; mkfs.btrfs -qK {disk}; mount -o loop {disk} {box.out}"
    done = box.bare("unshare", "-m", "sh", "-ec", f"""({mounted}) >&2 || exit 77
        btrfs -q subvolume create {place}
        id=$(cordon session new); trap 'cordon session stop $id >&2' EXIT
        cordon run --session $id --keep-running -- serve {place}/s >&2
        cordon run --session $id -- ask {place}/s 'echo served'""", env={"PATH": box.env["PATH"] + ":/usr/sbin"})
    if done.returncode == 77:
        pytest.skip("this machine cannot mount a btrfs image")
    assert succeeded(done) == "served\n"


def test_a_peer_with_the_same_name_does_not_open_the_hosts_datagram_socket(box, session_in):
    if box.landlock_abi() < 6:
        pytest.skip("this kernel cannot scope abstract sockets")
    session, name = session_in(box), box.root.name
    kind = (socket.AF_UNIX, socket.SOCK_DGRAM)
    with socket.socket(*kind) as hosts, socket.socket(*kind) as own:
        hosts.bind(f"\0{name}")
        own.connect(f"\0{name}")
        keep(session, f"serve @{name}")
        script = f"import socket as s; s.socket(s.AF_UNIX, s.SOCK_DGRAM).connect('\\0{name}')"
        assert "PermissionError" in box.run("python3", "-c", script, flags=session.flags).stderr


def test_what_runs_on_is_confined_watched_and_can_be_undone(each_backend, session_in):
    box, session = each_backend, session_in(each_backend)
    box.write(box.ws / "notes", "old")
    assert box.result("touch first; serve s", [*session.flags, "--keep-running"])["changes"]["created"] == 2
    succeeded(session.sh("ask s 'echo lost >&2; rm notes; touch ../out/f; echo done'"))
    assert not list(box.out.iterdir())
    wait_until(lambda: f"refused: create {box.out}/f (touch)" in succeeded(session.do("ps")))
    succeeded(session.do("stop"))
    assert "serve s" in succeeded(box.cordon("undo"))
    assert (box.ws / "notes").read_text() == "old" and not (box.ws / "first").exists()


def test_without_the_flag_leftovers_are_ended_in_a_live_session_too(box, session_in):
    session = session_in(box)
    keep(session, "serve s")
    assert box.result("sleep 600 &", session.flags)["leftover_processes"] == 1
    assert session.sh("sleep 600 & sleep 600", "--keep-running", "--timeout", "0.2").returncode == 124
    assert not named(box, "sleep") and named(box, "serve")


def test_the_callers_streams_are_let_go(box, session_in):
    session = session_in(box, *STRICT)
    done = session.sh("cat; yes >&2 & echo started", "--keep-running", input="input\n")
    assert done.stdout == "input\nstarted\n"
    assert f"1 process runs on until 'cordon session stop {session.id}', or 120 min without a call" in done.stderr


def test_a_caller_that_does_not_read_cannot_hold_up_a_stop(box, session_in):
    box.configure("grace = 0.1")
    session = session_in(box)
    box.start(*box.run_argv("yes", flags=[*session.flags, "--keep-running"]))
    wait_until(lambda: named(box, "yes") and "pipe_write" in Path(f"/proc/{named(box, 'yes')[0]}/wchan").read_text())
    succeeded(session.do("stop"))
    assert not named(box, "yes")


ENDINGS = {"stop": ["stop"], "remove": ["remove"], "mode": ["set", "--mode", "read-only"], "preset": ["set", *STRICT]}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_command_that_ends_them_waits_for_them(each_backend, session_in, ending):
    box, session = each_backend, session_in(each_backend)
    box.configure("grace = 0.2")
    keep(session, "(trap 'touch asked' TERM; while :; do sleep 600 & wait; done) & serve s")
    done = session.do(*ENDINGS[ending])
    assert done.returncode == 0 and (ending == "remove" or "ended the processes of 1 call" in done.stderr)
    assert ending == "remove" or session.events("note/processes-ended")[0]["calls"] == 1
    assert not named(box, "sh") + named(box, "serve") + named(box, "sleep") and (box.ws / "asked").exists()
    wait_for_no_survivor(box)


def test_widening_ends_nothing(box, session_in):
    session = session_in(box, *STRICT)
    keep(session, "serve s")
    session.set("--preset", "workspace-write")
    session.set("--approval", "never")
    assert running(session)


def test_they_end_after_the_idle_time_unless_a_call_runs(box, session_in):
    box.configure("[sessions]\nidle_timeout = 2")
    session = session_in(box)
    keep(session, "serve s")
    assert succeeded(session.sh("sleep 3; ask s 'echo served'")) == "served\n"
    wait_for_no_survivor(box)


@pytest.mark.parametrize("victims", ["front", "keeper", "holder", "front keeper"])
def test_kill_9_leaves_no_survivor(each_backend, session_in, victims):
    box, session = each_backend, session_in(each_backend)
    if ("holder" in victims and box.backend != "namespace") or (box.backend, victims) == ("landlock", "front keeper"):
        pytest.skip("this backend has no PID namespace for that")
    keep(session, "serve s; setsid sleep 600 &")
    others = "" if victims == "holder" else keep(session, "serve other")
    keeper = parent_of(running(session)[0]["processes"][0]["host_pid"])
    front = keeper
    while Path(f"/proc/{front}/comm").read_text() != "cordon-launch\n":
        front = parent_of(front)
    holders = Path(f"/proc/{front}/task/{front}/children").read_text().split()
    pids = {"front": front, "keeper": keeper, "holder": int(holders[0])}
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for victim in victims.split():
            os.kill(pids[victim], number)
    wait_until(lambda: not named(box, "sleep") and len(named(box, "serve")) == len(running(session)) == bool(others))
    succeeded(session.do("stop"))
    wait_for_no_survivor(box)


def test_a_narrower_call_sees_nothing_of_them(make_box, session_in):
    box = make_box(backend="namespace")
    box.configure('network = ["example.invalid"]')
    session = session_in(box)
    pid = keep(session, "serve 4000")
    for narrower in (["--mode", "read-only"], ["--protect", "f"], ["--network", "off"]):
        assert session.sh(f"ask 4000 'touch f' || kill {pid}", *narrower).returncode != 0
    assert running(session) and not (box.ws / "f").exists()


def test_a_grant_for_one_call_keeps_nothing_running(box, session_in):
    session = session_in(box)
    for grant in (write_access(box.out), ["--ask"]):
        result = box.result("touch ../out/f; sleep 600 &",
                            [*session.flags, "--keep-running", *grant, *approver(box, "echo allowed-once")])
        assert (result["exit_code"], result["leftover_processes"], "kept_processes" in result) == (0, 1, False)
        assert "held a grant" in " ".join(result["sandbox"]["notes"]) and not named(box, "sleep")


@pytest.mark.parametrize("arguments, cause", [([], "only a session can"), (["--dry-run"], "a dry run")])
def test_what_cannot_be_kept_is_refused(box, arguments, cause):
    assert cause in refusal(box.sh("touch ran", flags=["--json", "--keep-running", *arguments]))["message"]
    assert not (box.ws / "ran").exists()


def test_an_idle_session_takes_no_processor_time(box, session_in):
    session = session_in(box, *STRICT)
    keep(session, "touch f; sleep 600 &")

    def switches():
        tasks = [task for pid in box.processes() for task in Path(f"/proc/{pid}/task").iterdir()]
        return [(task / "status").read_text().split("voluntary_ctxt_switches:", 1)[1] for task in tasks]

    def is_still():
        before = switches()
        time.sleep(1.2)
        return switches() == before

    wait_until(is_still)


def job(client, command, **arguments):
    started = client.bash(command, run_in_background=True, **arguments)
    return client.call("job_output", job_id=started["job_id"], wait=True)


@pytest.mark.parametrize("number", [None, signal.SIGKILL])
def test_what_a_job_leaves_lives_as_long_as_its_server(each_backend, number):
    install(each_backend)
    client = Client(each_backend)
    ended = job(client, "serve s")
    assert (ended["exit_code"], ended["kept_processes"]) == (0, 1) and "left running: 1" in ended.text
    assert client.bash("ask s 'echo served'")["stdout"] == "served\n"
    client.process.send_signal(number) if number else client.close()
    wait_for_no_survivor(each_backend)


def test_job_kill_ends_what_a_job_has_left(box):
    client = Client(box)
    ended = job(client, "sleep 600 &")
    assert "left processes running" in client.call("job_list").text
    assert "kept_processes" not in client.call("job_kill", job_id=ended["job_id"]) and not named(box, "sleep")


def test_a_job_that_outlasts_a_narrowing_keeps_nothing_running(box):
    client = Client(box)
    started = client.bash("until [ -e go ]; do sleep 0.01; done; sleep 600 &", run_in_background=True)
    client.set("--mode", "read-only")
    box.write(box.ws / "go")
    assert "no longer allows" in client.call("job_output", job_id=started["job_id"], wait=True).text
    assert not named(box, "sleep")


def test_another_preset_ends_what_a_servers_flags_had_widened(box):
    box.configure('[presets.other]\nmode = "workspace-write"\napproval = "ask"\nnetwork = "off"')
    client = Client(box, *STRICT, "--network", "on")
    assert job(client, "sleep 600 &")["kept_processes"] == 1
    client.set("--preset", "other")
    assert not named(box, "sleep")


def test_a_kept_grant_does_not_part_calls_and_its_end_ends_only_its_holders(box):
    install(box)
    client = Client(box, *STRICT)
    job(client, "serve 4000")
    assert job(client, "serve 4001", reply=KEEP, hosts=["example.invalid"], **WHY)["kept_processes"] == 1
    assert client.bash("ask 4000 'echo a'; ask 4001 'echo b'")["stdout"] == "a\nb\n"
    succeeded(box.cordon("session", "revoke", client.session, "all"))
    assert client.bash("ask 4000 'echo a'; ask 4001 'echo b'")["stdout"] == "a\n"


def test_a_revoked_grant_of_the_project_ends_its_holders(box):
    install(box)
    client = Client(box)
    job(client, "serve a")
    job(client, "serve b", reply={"action": "accept", "content": {"approve": True, "project": True}},
        writable_paths=[str(box.out)], **WHY)
    assert len(named(box, "serve")) == 2
    succeeded(box.cordon("grants", "revoke", "all"))
    assert len(named(box, "serve")) == 1


def test_others_gain_nothing_from_a_job_with_a_grant_of_its_own(box):
    install(box)
    client = Client(box, *STRICT)
    with HttpServer() as server:
        fetch = f"curl -sf --noproxy '' http://{server.address}/"
        script = f"{fetch} >/dev/null && serve /tmp/cordon-test-wide >p && echo $http_proxy $(<p); sleep 600"
        started = client.bash(script, run_in_background=True, reply=ALLOW, hosts=[server.address], **WHY)
        proxy, pid = client.call("job_output", job_id=started["job_id"], wait_for="\n")["stdout"].split()
        assert client.bash(f"test -d /proc/{pid}")["exit_code"] == 0
        for attempt in (f"{fetch} --proxy {proxy}", "ask /tmp/cordon-test-wide true", f"kill {pid}"):
            assert box.landlock_abi() < 6 or client.bash(attempt)["exit_code"] != 0, attempt
        assert len(server.requests) == 1


def test_a_published_port_shows_on_the_host_while_any_call_has_it(make_box, session_in):
    box, port = make_box(backend="namespace"), free_port()
    box.configure(f'network = "off"\npublish = [{port}]')
    session = session_in(box)
    first = keep(session, "sleep 600 & echo $!")
    keep(session, f"serve {port}")
    assert box.setup(f"ask {port} 'echo served'") == "served\n"
    assert f"publish port {port}: Address already in use" in Session(box).sh("true").stderr
    succeeded(session.sh(f"kill {first}"))
    wait_until(lambda: len(running(session)) == 1)
    wait_until(lambda: box.bare("ask", str(port), "echo served").stdout == "served\n")
    succeeded(session.do("stop"))
    assert "refused" in box.bare("ask", str(port), "true").stderr

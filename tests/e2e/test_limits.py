"""--memory and --max-processes, by the keeper's own counting. tests/hosts has them with cgroups."""
import json

import pytest

from lasting import wait_for_no_survivor
from mcp_client import Client
from runaways import HOG, MIB, STORM, without_cgroups
from sessions import Session, refusal, succeeded


@without_cgroups
def test_a_hog_is_ended_and_named(each_host):
    result = each_host.result(f"{HOG}; touch after", ["--memory", "64M"])
    assert (result["limit_exceeded"], result["limit"], result["signal"]) == ("memory", 64 * MIB, "SIGKILL")
    assert 64 * MIB < result["peak"] < 220 * MIB and result["sandbox"]["guards"]["memory"] == "best-effort"
    assert not each_host.processes() and not (each_host.ws / "after").exists()


@without_cgroups
def test_a_storm_is_ended_and_named(each_host):
    done = each_host.sh(STORM, flags=["--max-processes", "30"])
    assert done.returncode == -9 and "was ended at the limit of 30 processes and threads, with a peak of" in done.stderr
    assert not each_host.processes()


@without_cgroups
def test_shared_pages_and_unused_address_space_count_once_or_not_at_all(box):
    script = """import mmap, os, time
held, unused = b"x" * (40 << 20), mmap.mmap(-1, 1 << 30)
os.fork(), os.fork(), os.fork()
time.sleep(0.5)"""
    succeeded(box.run("python3", "-ISc", script, flags=["--memory", "100M"]))


@without_cgroups
def test_starting_programs_does_not_count_memory_twice(box):
    script = "import subprocess\nheld = b'x' * (60 << 20)\nfor _ in range(1000): subprocess.run('true')"
    succeeded(box.run("python3", "-ISc", script, flags=["--memory", "100M"]))


@without_cgroups
def test_memory_counts_after_the_first_thread_has_exited(box):
    script = """import ctypes, threading, time
threading.Thread(target=lambda: (time.sleep(0.2), b"x" * (150 << 20), time.sleep(20))).start()
ctypes.CDLL(None).pthread_exit(0)"""
    assert "memory limit" in box.run("python3", "-ISc", script, flags=["--memory", "50M"]).stderr


@without_cgroups
def test_a_limit_that_ends_a_server_is_named_until_the_session_is_stopped(box):
    session = Session(box)
    succeeded(session.sh(f"(until [ -e go ]; do sleep 0.01; done; {HOG}) &", "--keep-running", "--memory", "64M"))
    box.write(box.ws / "go")
    wait_for_no_survivor(box)
    assert "ended at the memory limit of 64 MiB, with a peak of" in succeeded(session.do("ps"))
    succeeded(session.do("stop"))
    assert not succeeded(session.do("ps"))


def test_limits_hold_under_full_access(box):
    result = box.result(HOG, ["--mode", "danger-full-access", "--memory", "64M"])
    assert (result["limit_exceeded"], result["sandbox"]["guards"]) == ("memory", {"memory": "best-effort"})


@without_cgroups
def test_the_server_lives_on_and_the_model_is_told(box):
    box.configure('memory = "0.0625GiB"\nmax_processes = 500')
    client = Client(box)
    result = client.bash(HOG)
    assert result["limit_exceeded"] == "memory" and "ended at the memory limit of 64 MiB, with a peak of" in result.text
    assert client.bash("echo next")["stdout"] == "next\n"
    assert "past the limit on memory" in succeeded(box.cordon("session", "log", client.session))


def test_an_agent_loses_only_the_command(each_backend):
    box = each_backend
    box.configure('[agents.sh]')
    script = f"""cat /proc/self/oom_score_adj; setsid -w sh -c ': >f; cat /proc/self/oom_score_adj'
        setsid -w {HOG}; {HOG.replace('sleep(40)', 'sleep(0.3)')} && echo lives"""
    done = box.cordon("agent", "sh", "--backend", box.backend, "--memory", "64M", "--", "-c", script)
    own = box.setup("cat /proc/self/oom_score_adj")
    assert succeeded(done) == f"{own}{own if box.backend == 'bwrap' else '1000' + chr(10)}lives\n"
    assert "a command of the agent's was ended at the memory limit" in done.stderr


def test_a_command_is_the_kernels_first_choice(each_host):
    assert succeeded(each_host.sh("cat /proc/self/oom_score_adj")) == "1000\n"


@without_cgroups
def test_a_call_can_only_lower_its_sessions_limit(box):
    box.configure('memory = "1G"')
    session = Session(box)
    assert json.loads(session.sh(HOG, "--json", "--memory", "64M").stdout)["limit"] == 64 * MIB
    for wider in ("2G", "none"):
        assert "more memory" in session.refusal("--memory", wider)["message"]


@without_cgroups
def test_require_full_needs_a_cgroup(box):
    error = refusal(box.sh("true", flags=["--json", "--require-full", "--memory", "1G"]))
    assert error["code"] == "ENFORCEMENT_PARTIAL"


@pytest.mark.parametrize("flag, value", [("--memory", each) for each in ("512", "1K", "-1G", "G", "2GX", "1e9M", "")]
                         + [("--max-processes", each) for each in ("0", "-1", "1.5", "9999999999")])
def test_a_bad_limit_is_named(box, flag, value):
    assert f"or none; not '{value}'" in refusal(box.sh("true", flags=["--json", flag, value]))["message"]

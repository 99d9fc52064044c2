"""Policies with very many paths, and paths that change while a launch covers them."""
import json
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from box import PATIENCE
from mcp_client import Client
from servers import HttpServer
from sessions import refusal


def many_grants(box, count):
    box.setup(f"seq {count} | xargs mkdir", cwd=box.out)
    return [f"--write={box.out}/{number}" for number in range(1, count + 1)]


def crowded(box, count, name_length=1):
    """Flags that hide a directory of `count` entries, by turns directories and files, around one that is granted."""
    directory = box.mkdir(box.root / "crowded")
    names = f"seq -f %0{name_length}.0f"
    box.setup(f"{names} 1 2 {count} | xargs mkdir -p open; {names} 2 2 {count} | xargs touch", cwd=directory)
    return [f"--hide={directory}", f"--write={directory}/open"]


@pytest.mark.parametrize("backend", ["namespace", "landlock"])
@pytest.mark.parametrize("exist", [True, False], ids=["present", "absent"])
def test_more_grants_than_descriptors(make_box, backend, exist):
    box = make_box(backend=backend)
    flags = many_grants(box, 1100) if exist else [f"--write={box.out}/{number}" for number in range(1, 1101)]
    done = box.bare("prlimit", "--nofile=1024", *box.run_argv("touch", "../out/1/f", "../out/1100/f", "../out/f",
                                                              flags=["--json", *flags]))
    assert json.loads(done.stdout)["sandbox"]["backend"] == backend
    assert sorted(box.out.glob("**/f")) == [box.out / "1/f", box.out / "1100/f"]
    assert len(os.listdir(box.out)) == (1100 if exist else 2)


@pytest.mark.parametrize("user", ["ordinary", "root"])
def test_a_large_view_guards_as_a_small_one_does(make_box, user):
    box = make_box(user, "namespace")
    box.setup("git init -q")
    box.lay_out_submodules(500)
    box.write(box.ws / "secret", "text")
    attempts = ["echo >>.git/config", "echo >>.git/modules/500/config", "touch .git/modules/1/hooks/f",
                "echo >>250/.git", "mv .git/modules/7 .git/modules/moved", "mv 8 moved", "cat secret", "touch ../out/f",
                f"ls /proc/fs{box.ws}", f"ls /proc/{os.getpid()}/cmdline"]
    script = "touch 9/f .git/modules/9/f ../out/3/f && mv 9/f 10/f && echo ran; " + "; ".join(
        f"({attempt}) >/dev/null 2>&1 && echo '{attempt}'" for attempt in attempts)
    flags = ["--no-watch", "--hide=secret", *many_grants(box, 40)]
    done = box.sh(f"{script}; grep /proc/fs /proc/self/mountinfo", flags=flags)
    assert done.stdout == "ran\n", done.stderr
    assert box.bare("sh", "-c", script).stdout.splitlines() == ["ran", *attempts[:-2], attempts[-1]]


def test_bubblewrap_refuses_more_mounts_than_it_can_make(make_box):
    box = make_box(backend="bwrap")
    box.setup("git init -q")
    box.lay_out_submodules(50)
    assert box.sh("touch ran; echo >>.git/modules/50/config").returncode == 2 and (box.ws / "ran").exists()
    box.lay_out_submodules(500)
    error = refusal(box.sh("rm ran", flags=["--json"]))
    assert "past the limit of 2000 mounts" in error["message"] and "--backend landlock" in error["message"]
    assert (box.ws / "ran").exists()


def test_thousands_of_hidden_entries(each_backend):
    box = each_backend
    count = 400 if box.backend == "bwrap" else 4000
    flags = crowded(box, count)
    for name in ("1/f", f"{count - 1}/f", "open/f"):
        box.write(box.root / "crowded" / name)
    script = f"cd ../crowded; for f in 1/f 2 {count - 1}/f {count} open/f; do cat $f && echo $f; done"
    assert len(box.setup(script).split()) == 5
    assert box.sh(script, flags=flags).stdout == "open/f\n"


def test_a_plan_too_long_for_a_command_line(make_box):
    box = make_box(backend="namespace")
    flags = crowded(box, 8000, name_length=250)
    with HttpServer() as server:
        client = Client(box, *flags, "--allow-host", server.address)
        for _ in range(2):
            result = client.bash(f"curl -sS {server.url}; cat ../crowded/{8000:0250}")
            assert (result["stdout"], result["exit_code"]) == ("hello", 1), result
    done = box.cordon("confine", *flags, "--", "true")
    assert done.returncode == 125 and "too many paths for a command line" in done.stderr


@pytest.mark.parametrize("flag, cause", [("--write", "10000 grants"), ("--protect", "10000 protected paths")])
def test_too_many_paths_are_refused(box, flag, cause):
    error = refusal(box.sh("touch ran", flags=["--json", *(f"{flag}=../out/{number}" for number in range(10_001))]))
    assert error["code"] == "USAGE" and f"limit of {cause}" in error["message"]
    assert os.listdir(box.ws) == os.listdir(box.out) == []


def test_too_many_hidden_entries_are_refused(box):
    first = box.write(box.out / "0")
    for number in range(60_001):
        os.link(first, box.out / f"link-{number}")
    error = refusal(box.sh("touch ran", flags=["--json", "--hide=../out", "--write=../out/0"]))
    assert error["code"] == "USAGE" and "limit of 60000 hidden" in error["message"] and str(box.out) in error["message"]
    assert os.listdir(box.ws) == []


def replace(box, path):
    os.rename(box.write(path.with_name("replacement"), path.read_bytes()), path)


@pytest.mark.parametrize("backend", ["namespace", "bwrap"])
@pytest.mark.parametrize("flags, name", [([], ".git/config"), (["--hide=file"], "file"),
                                         (["--write=../out/file"], "../out/file")], ids=["protect", "hide", "grant"])
def test_launches_while_the_host_keeps_replacing_a_file(make_box, backend, flags, name):
    box = make_box(backend=backend)
    box.setup("git init -q; touch file ../out/file")
    config = (box.ws / ".git/config").read_bytes()
    done = threading.Event()

    def keep_replacing():
        while not done.wait(0.0005):
            replace(box, box.ws / name)

    launches = 40 if flags or backend == "bwrap" else 500
    with ThreadPoolExecutor() as pool:
        replacing = pool.submit(keep_replacing)
        try:
            ran = [box.sh("echo '# changed' >>.git/config || echo refused", flags=flags) for _ in range(launches)]
        finally:
            done.set()
        replacing.result()
    assert [each.stderr for each in ran if each.stdout != "refused\n"] == []
    assert (box.ws / ".git/config").read_bytes() == config


@pytest.mark.parametrize("change", ["echo '# changed' >>.git/config", "git config core.pager changed", "rm .git/config",
                                    "ln .git/config alias && echo '# changed' >>alias"])
def test_a_file_that_the_host_replaced_during_the_run_stays_protected(each_backend, change):
    box = each_backend
    box.setup("git init -q")
    path = box.ws / ".git/config"
    config = path.read_bytes()
    process = box.start(*box.run_argv("sh", "-c", f"echo ready; read go; {change}"), stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    replace(box, path)
    assert "refused" in process.communicate("\n", timeout=PATIENCE)[1]
    assert path.read_bytes() == config
    box.setup(change)
    assert not path.exists() or path.read_bytes() != config

"""Limits that the kernel keeps. `run` starts this in the emulated machine, whose cgroups are the test's own."""
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from box import wait_until
from runaways import HOG, MIB, STORM

ROOT = Path("/sys/fs/cgroup")
# Asks clone3 for a child in the cgroup of descriptor 9, and prints the errno.
LEAVE = ("python3 -ISc 'import ctypes, struct; c = ctypes.CDLL(None, use_errno=True); "
         "c.syscall(435, struct.pack(\"11Q\", 1 << 33, 0, 0, 0, 17, 0, 0, 0, 0, 0, 9), 88); print(ctypes.get_errno())'")


@pytest.fixture(scope="module", autouse=True)
def mounted():
    assert "panic=-1 mitigations=off" in Path("/proc/cmdline").read_text(), "this is not the test's own machine"
    subprocess.run(["mount", "-t", "cgroup2", "none", ROOT], check=True)
    (ROOT / "cgroup.subtree_control").write_text("+memory +pids")


def enter_new_tree(box, is_delegated=True):
    """Moves this process into a tree as one is delegated to a user."""
    tree = ROOT / box.root.name
    (tree / "terminal").mkdir(parents=True)
    (tree / "cgroup.subtree_control").write_text("+memory +pids")
    for path in [tree, *tree.rglob("*")] if is_delegated else []:
        box.own(path)
    (tree / "terminal/cgroup.procs").write_text(str(os.getpid()))
    return tree


@pytest.mark.parametrize("user, backend", [("ordinary", "namespace"), ("ordinary", "bwrap"), ("root", "landlock")])
def test_the_kernel_stops_a_hog_and_a_storm(make_box, user, backend):
    box = make_box(user, backend)
    tree = enter_new_tree(box)
    hog = box.result(f"echo $$ >{tree}/terminal/cgroup.procs; {LEAVE} 9<{tree}/terminal; {HOG}", ["--memory", "64M"])
    assert (hog["limit_exceeded"], hog["sandbox"]["guards"]["memory"], hog["stdout"]) == ("memory", "enforced", "38\n")
    assert 60 * MIB < hog["peak"] <= 65 * MIB
    storm = box.result(STORM, ["--max-processes", "10", "--require-full"])
    assert (storm["limit_exceeded"], storm["sandbox"]["guards"]["processes"]) == ("processes", "enforced")
    assert storm["peak"] <= 11 and not box.processes() and not list(tree.glob("cordon-*"))


def test_a_tree_that_is_not_the_users_or_has_limits_is_left_alone(make_box):
    for is_delegated in (False, True):
        box = make_box("ordinary", "namespace")
        (enter_new_tree(box, is_delegated) / "terminal/memory.max").write_text("900M" if is_delegated else "max")
        assert box.result("true", ["--memory", "2G"])["sandbox"]["guards"]["memory"] == "best-effort"


def test_in_a_users_systemd_the_cgroup_is_in_a_delegated_scope(make_box):
    box = make_box("ordinary", "namespace")
    tree, runtime = enter_new_tree(box), box.mkdir(Path(f"/run/user/{box.uid}"))
    Path("/run/systemd/system").mkdir(parents=True)
    manager = box.mkdir(tree / f"user@{box.uid}.service")
    for path in manager.iterdir():
        box.own(path)
    box.write(box.home / ".config/systemd/user/test.target", "[Unit]\nDefaultDependencies=no\n")
    box.env.update(XDG_RUNTIME_DIR=str(runtime), SYSTEMD_GENERATOR_PATH="/none",
                   SYSTEMD_ENVIRONMENT_GENERATOR_PATH="/none")
    box.start("sh", "-c", f"echo $$ >{manager}/cgroup.procs; exec /usr/lib/systemd/systemd --user --unit=test.target")
    wait_until((runtime / "systemd/private").exists, "the user's systemd")

    argv = box.run_argv("sh", "-c", f"cat /proc/self/cgroup; {STORM}", flags=["--json", "--max-processes", "10"])
    done = box.bare("systemd-run", "--user", "--scope", "--slice=work.slice", "--quiet", *argv)
    result = json.loads(done.stdout or pytest.fail(done.stderr))
    assert (result["limit_exceeded"], result["sandbox"]["guards"]["processes"]) == ("processes", "enforced")
    assert re.search(r"/work.slice/cordon-\w+.scope/cordon-\d+$", result["stdout"].strip()), result
    wait_until(lambda: not any(Path(each).name.startswith("cordon-") for each, _, _ in list(os.walk(tree))[1:]),
               "the scope to go")
    Path("/run/systemd/system").rmdir()

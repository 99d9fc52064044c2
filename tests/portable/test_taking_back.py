"""Undo, which always comes from a scan here."""
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from box import Box
from mcp_client import Client
from sessions import succeeded
from trees import differences, snapshot

TREE = """mkdir -p a/b closed empty; seq 20 | tee text >a/b/tracked; git init -q; git add .; git commit -qm first
    echo mine | tee notes a/notes closed/notes locked; ln -s a/notes link; ln -s nowhere dangling; mkfifo fifo
    dd if=/dev/zero of=sparse bs=1k seek=200 count=1; dd if=/dev/urandom of=large bs=1k count=1500
    touch -t 202001010000 notes; chmod 0 locked closed"""


@pytest.fixture
def owner(programs):
    """Root would pass every closed directory. This user may not reach the stand-in, so it runs unconfined."""
    box = Box(programs, "ordinary", None)
    yield box
    box.close()


def tree(box):
    return snapshot(box.ws, attributes=sys.platform != "darwin")


def check_round_trip(box, script, flags=(), **options):
    before = tree(box)
    result = box.result(script, flags=flags, **options)
    assert result["exit_code"] == 0 and result["changes"]["scanned"], result
    after = tree(box)
    assert after != before
    for command, wanted in [("undo", before), ("redo", after), ("undo", before)]:
        succeeded(box.cordon(command, **options))
        assert differences(tree(box), wanted) == {}, command


@pytest.mark.parametrize("script", [
    "chmod -R u+rwx .; rm -rf .git *",
    "echo more >>text; echo other >notes; echo x >>large; chmod 700 a/notes; touch a/b/tracked",
    "mv a moved; mv link other; mv text closed-not; mkdir -p a/new; ln -sf text dangling",
    "chmod 700 locked closed; echo new | tee locked closed/notes closed/more; chmod 0 locked closed a",
    "rm notes fifo; mkdir notes; rmdir empty; echo file >empty; mkfifo other",
], ids=["remove", "edit", "move", "close", "replace"])
def test_undo_gives_the_tree_back_and_redo_gives_the_other(owner, script):
    owner.setup(TREE)
    check_round_trip(owner, script, ["--mode", "danger-full-access"])


@pytest.mark.skipif(sys.platform == "darwin", reason="Python reads attributes only on Linux")
@pytest.mark.parametrize("script", [
    "rm -rf d notes", "echo new >t; mv t notes",
    f"{sys.executable} -c \"import os; os.removexattr('d', 'user.tag'); os.setxattr('notes', 'user.new', b'1')\"",
], ids=["remove", "replace", "change"])
def test_extended_attributes_come_back(owner, script):
    owner.setup("mkdir d; echo mine | tee notes d/locked")
    for name, value in [("notes", b"red\0"), ("d", b""), ("d/locked", 2000 * b"x")]:
        os.setxattr(owner.ws / name, "user.tag", value)
    owner.setup("chmod 400 d/locked")
    check_round_trip(owner, script, ["--mode", "danger-full-access"])


def test_a_confined_step_is_listed_and_shown_and_a_later_edit_is_merged(box):
    box.setup("seq 20 >text")
    changes = box.result("seq 20 | sed s/^2$/two/ >text")["changes"]
    assert changes["complete"], changes["reason"]
    assert "1 modified; from a scan" in succeeded(box.cordon("history"))
    assert "-2\n+two\n" in succeeded(box.cordon("changes", "--diff"))
    box.setup("echo mine >>text")
    assert "cannot tell whose a change is" in box.cordon("undo").stderr
    assert (box.ws / "text").read_text() == box.setup("seq 20; echo mine")
    succeeded(box.cordon("history", "--prune", "--force"))
    assert "nothing to redo" in box.cordon("redo").stderr


def test_the_file_tools_steps_come_back(box):
    box.setup("echo mine >notes")
    client = Client(box)
    assert not client.call("read", file_path="notes").failed
    for name in ("notes", "new/file"):
        assert not client.call("write", file_path=name, content="written").failed
    succeeded(box.cordon("undo", "--since", "1"))
    assert box.setup("ls; cat notes") == "notes\nmine\n"


def test_a_socket_is_not_in_the_way(box):
    bind = "import socket; socket.socket(socket.AF_UNIX).bind('d/made')"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(box.mkdir(box.ws / "d") / "kept"))
        succeeded(box.run(sys.executable, "-c", bind))
        succeeded(box.cordon("undo"))
    assert os.listdir(box.ws / "d") == ["kept"]


def test_a_macs_few_descriptors_are_enough(box):
    box.setup("for n in $(seq 400); do mkdir $n; echo old | tee $n/edited >$n/removed; done")
    before = tree(box)
    few = ["sh", "-c", 'ulimit -n 256; exec "$@"', "sh"]
    succeeded(box.bare(*few, *box.run_argv("sh", "-c", "rm */removed; for f in */edited; do echo new >$f; done")))
    succeeded(box.bare(*few, box.program, "undo"))
    assert differences(tree(box), before) == {}


@pytest.mark.parametrize("script", ["mv notes NOTES", "mv d D", "rm notes; echo new >Notes"])
def test_a_change_of_case_comes_back_where_case_is_ignored(box, script):
    env = {}
    if sys.platform != "darwin":
        env["LD_PRELOAD"] = str(box.out / "ignore_case.so")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", env["LD_PRELOAD"], Path(__file__).with_name("ignore_case.c")],
                       check=True)
    box.setup("mkdir d; echo mine | tee notes d/notes")
    check_round_trip(box, f"unset LD_PRELOAD; exec sh -c '{script}'", env=env)


def test_a_dry_run_is_refused(box):
    error = json.loads(box.run("touch", "ran", flags=["--dry-run", "--json"]).stdout)["error"]
    assert (error["code"], "dry run" in error["message"], os.listdir(box.ws)) == ("SANDBOX_UNAVAILABLE", True, [])

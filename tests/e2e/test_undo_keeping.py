"""What the undo store keeps when it cannot keep everything, and what happens when the disk is full."""
import fcntl
import os
import re
import tempfile
from pathlib import Path

import pytest

from box import remove_tree, wait_until
from sessions import succeeded
from undo_actors import AGENTS, Agent, Command, LeftRunning, history, settle

MIB = 1 << 20


def limit(box, mib):
    box.configure(f"{AGENTS}[history]\nmax_size_mib = {mib}")


def blocks_of(*paths):
    return sum(path.lstat().st_blocks * 512 for path in paths)


def store_size(box):
    return blocks_of(*(box.home / ".local/state/cordon/undo").rglob("*"))


def fill(directory, count):
    return f"mkdir {directory}; for n in $(seq {count}); do head -c 1M /dev/urandom >{directory}/$n; done"


@pytest.fixture
def store_apart(box):
    if os.stat("/dev/shm").st_dev == os.stat(box.ws).st_dev or box.result("true")["sandbox"]["backend"] == "landlock":
        pytest.skip("/dev/shm cannot hold a trusted directory on another filesystem here")
    box.env["CORDON_STATE_DIR"] = state = str(box.own(Path(tempfile.mkdtemp(dir="/dev/shm"))))
    yield
    remove_tree(state)


def test_an_agent_is_still_saved_after_it_has_deleted_more_than_the_store_holds(box):
    limit(box, 4)
    box.setup("echo early >early; seq 3000 >notes")
    notes = (box.ws / "notes").read_text()
    agent = Agent(box, "one")
    agent.run("rm early")
    for _ in range(4):
        agent.run(fill("target", 3))
        agent.run("rm -r target")
    agent.run("rm notes")
    agent.end()
    succeeded(box.cordon("undo"))
    succeeded(box.cordon("undo", "1"))
    assert [(box.ws / name).read_text() for name in ("early", "notes")] == ["early\n", notes]
    assert store_size(box) < 5 * MIB


@pytest.mark.parametrize("directory", ["target", "recordings"])
def test_one_project_does_not_push_out_anothers_only_copy_of_a_small_file(box, directory):
    limit(box, 4)
    small, large = box.mkdir(box.ws / "small"), box.mkdir(box.ws / "large")
    box.write(small / "notes", "precious")
    succeeded(box.sh("rm notes", cwd=small))
    for _ in range(3):
        box.setup(fill(directory, 3), cwd=large)
        succeeded(box.sh(f"rm -r {directory}", cwd=large))
    succeeded(box.cordon("undo", "1", cwd=small))
    assert (small / "notes").read_text() == "precious" and store_size(box) < 5 * MIB


def test_an_only_copy_outlasts_cheaper_steps_that_are_still_running(box):
    box.configure("[history]\nmax_steps = 3")
    box.setup("echo precious >notes")
    succeeded(box.sh("rm notes"))
    servers = [Command(box, name) for name in ("one", "two")]
    for number, server in enumerate(servers):
        server.do(f"touch log{number}")
    settle(box)
    succeeded(box.sh("touch new"))
    for server in servers:
        server.end()
    assert len(history(box)) == 3
    succeeded(box.cordon("undo", "1"))
    assert (box.ws / "notes").read_text() == "precious\n"


def test_an_only_copy_outlasts_build_output_in_a_project_that_is_being_restored(box):
    limit(box, 4)
    own, other = box.mkdir(box.ws / "own"), box.mkdir(box.ws / "other")
    box.setup(fill("node_modules", 3), cwd=other)
    succeeded(box.sh("rm -r node_modules", cwd=other))
    [step] = (box.home / ".local/state/cordon/undo").glob("*/1")
    lock = os.open(step.parent, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    box.setup(f"echo precious >notes; {fill('recordings', 2)}", cwd=own)
    for script in ("rm notes", "rm -r recordings"):
        succeeded(box.sh(script, cwd=own))
    os.close(lock)
    succeeded(box.cordon("undo", "1", cwd=own))
    assert (own / "notes").read_text() == "precious\n"


def test_build_output_goes_before_the_rest_of_its_own_step(box):
    limit(box, 4)
    box.setup(f"echo key >.env; {fill('node_modules', 3)}; {fill('recordings', 3)}")
    recording = (box.ws / "recordings/1").read_bytes()
    for script in ("rm -r node_modules .env", "rm -r recordings"):
        succeeded(box.sh(script))
    assert [step["changes"]["complete"] for step in history(box)] == [True, False]
    done = box.cordon("undo", "--since", "1")
    assert done.returncode == 1 and "node_modules" in done.stderr
    assert ((box.ws / ".env").read_text(), (box.ws / "recordings/1").read_bytes()) == ("key\n", recording)


def test_an_only_copy_that_must_go_early_is_told_of(box):
    limit(box, 4)
    box.setup(f"{fill('interviews', 3)}; {fill('recordings', 3)}")
    succeeded(box.sh("rm -r interviews"))
    notes = box.result("rm -r recordings")["changes"]["notes"]
    assert any("interviews" in note for note in notes), notes
    succeeded(box.cordon("undo"))
    assert len(os.listdir(box.ws / "recordings")) == 3


def test_what_is_left_running_keeps_to_the_limit_too(box):
    limit(box, 4)
    box.setup(fill("data", 8))
    servers = [LeftRunning(box, f"server{number}") for number in range(4)]
    for number, server in enumerate(servers):
        server.do(f"echo more | tee -a data/{number + 1} >>data/{number + 5}")
        server.end()
    wait_until(lambda: not box.processes())
    assert MIB < store_size(box) < 5 * MIB


def test_a_file_that_a_server_holds_is_saved_once_and_not_by_every_command(box):
    box.configure(AGENTS)
    box.setup("head -c 2M /dev/urandom >data")
    agent = Agent(box, "one")
    server = agent.command("server")
    server.do("exec 7>>data; echo served >&7")
    for turn in range(5):
        agent.run(f"touch {turn}")
    assert len(history(box, "data")) == 1 and store_size(box) < 3 * MIB
    succeeded(box.cordon("undo", "2..6"))
    assert os.listdir(box.ws) == ["data"] and (box.ws / "data").read_bytes().endswith(b"served\n")


def test_pruning_spares_only_copies_unless_forced_and_running_steps_even_then(box):
    box.setup(f"{fill('node_modules', 2)}; {fill('recordings', 2)}; echo mine >notes")
    succeeded(box.sh("rm -r node_modules recordings"))
    running = Command(box, "running")
    running.do("rm notes")
    settle(box)
    succeeded(box.cordon("history", "--prune"))
    assert 2 * MIB <= store_size(box) < 3 * MIB
    succeeded(box.cordon("history", "--prune", "--force"))
    assert store_size(box) < MIB
    succeeded(box.cordon("undo"))
    assert os.listdir(box.ws) == ["notes"]


@pytest.mark.parametrize("where", ["same", "apart"])
@pytest.mark.parametrize("script, flags", [("rm image other", []), ("rm image other", ["--path", "image"]),
                                           ("echo new >image", []), ("echo new 1<>image", [])])
def test_a_sparse_file_costs_its_blocks_and_comes_back_sparse(box, request, where, script, flags):
    if where == "apart":
        request.getfixturevalue("store_apart")
    limit(box, 4)
    box.setup("echo start >image; truncate -s 30M image; echo middle >>image; truncate -s 60M image; touch other")
    before = box.setup("cksum image")
    assert box.result(script)["changes"]["complete"]
    succeeded(box.cordon("undo", *flags))
    assert box.setup("cksum image") == before and blocks_of(box.ws / "image") < MIB


@pytest.mark.parametrize("script", ["ln a c", "ln a b; ln a c"])
def test_a_link_is_redone_as_a_link_from_a_store_on_another_filesystem_or_it_says_so(box, store_apart, script):
    box.setup("echo text >a")
    succeeded(box.sh(script))
    succeeded(box.cordon("undo"))
    assert os.listdir(box.ws) == ["a"]
    done = box.cordon("redo")
    assert (box.ws / "c").read_text() == "text\n"
    assert (box.ws / "a").samefile(box.ws / "c") or (done.returncode == 1 and "link" in done.stderr)


def on_a_small_disk(box, script):
    """The project and the store share 16 MiB. Gives what the script wrote to the files in $OUT."""
    disk = box.mkdir(box.root / "disk")
    if box.bare("unshare", "-Urm", "mount", "-t", "tmpfs", "none", disk).returncode != 0:
        pytest.skip("no filesystem can be mounted here")
    succeeded(box.bare("unshare", "-Urm", "sh", "-ec", f"""
        mount -t tmpfs -o size=16m none {disk}; mkdir {disk}/ws; cd {disk}/ws
        leave_free() {{ cat /dev/zero >../junk 2>/dev/null || truncate -s -$1 ../junk; }}
        room() {{ echo $(($(stat -fc '%a * %S' .))); }}
        list() {{ find . -type f -exec cksum {{}} + | sort -k3; }}
        {script}""", env={"CORDON_STATE_DIR": f"{disk}/state", "OUT": str(box.out)}))
    return {path.name: path.read_text() for path in box.out.iterdir()}


@pytest.mark.parametrize("free", ["0", "8K", "48K", "128K", "256K"])
def test_on_a_full_disk_an_undo_is_whole_or_nothing_and_works_once_there_is_room(box, free):
    found = on_a_small_disk(box, f"""
        mkdir d; for n in 1 2 3 4; do head -c 9000 /dev/urandom >d/$n; done; list >$OUT/first
        cordon run -- sh -c 'echo short >d/1; rm d/2; mv d e; echo new >e/new; echo more >>e/3'; list >$OUT/second
        leave_free {free}
        if cordon undo 2>$OUT/said; then list >$OUT/last; exit; fi
        list >$OUT/refused; rm ../junk; cordon undo; list >$OUT/last""")
    assert found["last"] == found["first"] and found.get("refused", found["second"]) == found["second"], found["said"]
    assert "refused" not in found or re.search("space|free", found["said"])


def test_a_full_disk_costs_no_only_copy_while_build_output_waits_in_a_busy_project(box):
    found = on_a_small_disk(box, f"""
        mkdir own other; cd other; {fill("node_modules", 2)}; cordon run -- rm -r node_modules
        busy=$(dirname $CORDON_STATE_DIR/undo/*/1)
        cd ../own; head -c 2M /dev/urandom | tee first >second; cksum first >$OUT/before; cordon run -- rm first
        (cd ..; leave_free 256K); flock -o $busy cordon run -- rm second
        rm ../../junk; cordon undo 1; cksum first >$OUT/after""")
    assert found["after"] == found["before"]


def test_a_prune_that_is_asked_for_waits_for_a_busy_project_and_takes_what_came_meanwhile(box):
    for name in "fg":
        succeeded(box.sh(f"touch {name}"))
    first, second = sorted((box.home / ".local/state/cordon/undo").glob("*/[12]"))
    holder = box.start("flock", first.parent, "sh", "-c", 'mv "$0" ../out/held; sleep 1; mv ../out/held "$0"', second)
    wait_until((box.out / "held").exists)
    succeeded(box.cordon("history", "--prune", "--force"))
    holder.communicate()
    assert (holder.returncode, first.is_dir(), second.is_dir()) == (0, False, False)


def test_deleting_a_large_file_on_a_full_disk_frees_the_space_or_says_how(box):
    found = on_a_small_disk(box, """
        head -c 8M /dev/urandom >large; leave_free 256K
        cordon run -- rm large 2>$OUT/said; room >$OUT/free
        cordon history --prune --force; room >$OUT/pruned""")
    assert int(found["free"]) > 7 * MIB or "--prune" in found["said"], found
    assert int(found["pruned"]) > 7 * MIB and "large" in found["said"]

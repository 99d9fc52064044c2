"""What other programs and people do around a step must survive its undo."""
import os
import signal
import subprocess
import time

import pytest

from box import status_field, wait_until
from test_undo import history, succeed, texts

# After so long, the watch counts who closes a file that a command holds open.
NOTICED_AFTER = 1
WAIT = "echo ready; read x"


def running(box, script):
    process = box.start(*box.run_argv("sh", "-c", script), stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    return process


@pytest.mark.parametrize("script", ["echo start >log; (echo served; echo ready >&2; read x) 2>&1 >>log",
                                    f"exec 7>log; echo served >&7; {WAIT}; mv log final",
                                    f"exec 7>log; echo served >&7; {WAIT}; exec 7>&-; sleep 0.2; mv log final"],
                         ids=["opened twice", "moved while open", "moved later"])
def test_an_outside_write_to_a_held_file_is_never_undone(box, script):
    process = running(box, script)
    time.sleep(NOTICED_AFTER)
    box.setup("echo mine >>log")
    process.communicate("\n")
    assert box.cordon("undo").returncode == 1 and "mine\n" in "".join(texts(box).values())


def test_nor_if_the_keeper_hears_of_both_closes_at_once(box):
    process = running(box, f"exec 7>log; echo served >&7; {WAIT}; exec 7>&-; {WAIT}")
    time.sleep(NOTICED_AFTER)
    [keeper] = [pid for pid in box.processes() if status_field(pid, "Name") == "sandbox-keeper"]
    os.kill(keeper, signal.SIGSTOP)
    try:
        box.setup("echo mine >>log")
        print(file=process.stdin, flush=True)
        assert process.stdout.readline() == "ready\n"
    finally:
        os.kill(keeper, signal.SIGCONT)
    process.communicate("\n")
    assert (box.cordon("undo").returncode, texts(box)) == (1, {"log": "served\nmine\n"})


def test_nor_is_that_of_a_program_that_still_has_it_open(box):
    process = running(box, f"exec 7>>log; echo served >&7; {WAIT}")
    with open(box.ws / "log", "a") as log:
        print("mine", file=log, flush=True)
        process.communicate("\n")
    assert box.cordon("undo").returncode == 1 and texts(box) == {"log": "served\nmine\n"}


def test_a_file_of_another_user_is_theirs_again_when_it_is_closed(make_box):
    box = make_box("root")
    box.setup("seq 9 >f; chown 1234 f")
    process = running(box, f"printf 0 1<>f; {WAIT}")
    wait_until(lambda: [step["writing"] for step in history(box)] == [0])
    box.setup("echo mine >>f")
    process.communicate("\n")
    succeed(box, "undo")
    assert texts(box) == {"f": box.setup("seq 9; echo mine")}


def test_a_file_that_another_command_has_open_is_not_removed_under_it(box):
    box.sh("echo 1 >log")
    running(box, f"exec 7>>log; {WAIT}")
    done = box.cordon("undo", "1")
    assert done.returncode == 1 and "log is open in a program" in done.stderr


@pytest.mark.parametrize("accident", ["mv .git/objects/pack/*.pack .",
                                      "chmod -R u+w .git/objects; truncate -s0 .git/objects/pack/*.pack"])
def test_damage_to_gits_objects_is_taken_back(box, accident):
    box.setup("git init -q; echo 1 >a; git add a; git commit -qm a; git gc -q")
    box.sh(accident)
    succeed(box, "undo")
    assert box.setup("git fsck --no-progress 2>&1; git show HEAD:a") == "1\n"


def test_a_repository_that_has_been_used_since_is_not_unmade(box):
    box.setup("seq 9 >a")
    box.sh("git init -q; git add a; git commit -qm a")
    box.setup("echo mine >>a; git stash -q")
    assert box.cordon("undo").returncode == 1 and "mine" in box.setup("git stash show -p")


@pytest.mark.parametrize("before, step", [
    (":", "echo step >>a"), ("sed -i s/1/mine/ a", "sed -i s/9/step/ a"), (":", "echo step >new"), (":", "rm a")])
def test_an_edit_that_is_in_gits_stash_has_not_been_undone(box, before, step):
    box.setup(f"git init -q; seq 9 >a; git add a; git commit -qm a; {before}")
    expected = box.setup("cat a")
    box.sh(step)
    box.setup("git stash -qu")
    done = box.cordon("undo")
    assert done.returncode == 1 and "has its edit in git's stash@{0}" in done.stderr
    box.setup("git stash pop -q")
    succeed(box, "undo")
    assert box.setup("ls; cat a") == "a\n" + expected


def test_a_stash_of_other_files_is_not_in_the_way(box):
    box.setup("git init -q; seq 9 >a; seq 9 >b; git add .; git commit -qm a")
    box.sh("echo step >>a")
    box.setup("git restore a; echo mine >>b; git stash -q")
    succeed(box, "undo")


def test_a_file_that_was_moved_is_found_in_a_large_tree(box):
    box.sh("echo step >new")
    box.setup("mkdir -p many/deep; mv new many/deep; touch many/0")
    for name in range(1, 20_100):
        os.link(box.ws / "many/0", box.ws / f"many/{name}")
    assert "has been moved to 'many/deep/new'" in box.cordon("undo").stderr


def test_a_step_can_be_undone_again_after_an_editors_save_and_a_redo(box):
    box.setup("seq 9 >f")
    box.sh("rm f")
    succeed(box, "undo")
    box.setup("sed -i s/none/none/ f")
    succeed(box, "redo")
    succeed(box, "undo")
    assert texts(box) == {"f": box.setup("seq 9")}


def test_nothing_in_the_repository_can_make_cordon_wait(box):
    box.setup("git init -q; seq 9 >notes")
    assert "git cannot bring back 'notes'" in box.sh("mkfifo .git/objects/info/alternates; rm notes").stderr


def test_a_name_alone_does_not_make_a_file_build_output(box):
    box.setup("mkdir -p src/build; seq 9 >src/build/gen.py; seq 5 >main.d; seq 4 >lab.log")
    before = texts(box)
    box.sh("rm -r src main.d lab.log")
    succeed(box, "history", "--prune")
    succeed(box, "undo")
    assert texts(box) == before


def test_many_directories_need_few_descriptors(box):
    box.setup("for d in $(seq 300); do mkdir $d; echo old >$d/f; done")
    before = texts(box)
    box.sh("for d in *; do echo new >$d/f; echo new >$d/g; done")
    box.setup("ulimit -n 200; cordon undo")
    assert texts(box) == before


def test_a_command_may_hold_one_file_open_twice(box):
    process = running(box, f"exec 7>>log 8>>log; echo 7 >&7; echo 8 >&8; {WAIT}")
    time.sleep(NOTICED_AFTER)
    process.communicate("\n")
    succeed(box, "undo")
    assert texts(box) == {}


def test_killing_an_agents_cordon_as_a_command_ends_leaves_nothing_running(make_box):
    box = make_box(backend="landlock")
    box.configure('[agents.mine]\nprogram = "sh"')
    script = "setsid sh -c 'touch a; sleep 600' & setsid -w sh -c 'touch b'; echo ready; wait"
    process = box.start(box.program, "agent", "mine", "--backend", "landlock", "--", "-c", script)
    assert process.stdout.readline() == "ready\n"
    process.kill()
    wait_until(lambda: not box.processes())

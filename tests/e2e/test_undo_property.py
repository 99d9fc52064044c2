"""Random file operations, then undo, give back the identical tree; redo gives the other."""
import json
import os
import tempfile
from pathlib import Path

import pytest

from box import USERS, remove_tree
from trees import differences, snapshot

SEEDS = range(int(os.environ.get("CORDON_FIRST_SEED", 0)), int(os.environ.get("CORDON_SEEDS", 6)))
TREE = """
mkdir -p a/a a/b b/c c; for f in a/a/a a/a/b a/b/a a/b/d a/c b/a b/c/b b/c/c c/a c/b d; do echo "$f" >$f; done
ln a/c c/d; ln -s ../a b/d
"""


def fill(box, seed):
    remove_tree(box.ws)
    box.mkdir(box.ws)
    box.setup(TREE + f"helper-shuffle {seed + 1_000_000} {seed % 3 * 15} 1; chmod -R u+rwX .")


def shuffle(box, seed, flags=(), **options):
    """Real tools and a static program, in several processes."""
    outside = '"$TMPDIR"' if seed % 4 == 3 else ""
    tools = ["true", "rm -rf a", "cp -a b/. c/", "sed -i s/a/b/ d c/a", "mv b a/a/; mkdir -p b/c", "tar c a | tar xC c"]
    script = f"helper-shuffle {seed} {5 + seed % 5 * 10} 3 {outside} || exit 9; {tools[seed % 6]}; true"
    result = box.result(script, flags=["--temp", "private", *flags], **options)
    assert result["exit_code"] == 0, result
    return result["changes"]


def restore(box, *arguments, **options):
    done = box.cordon(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def check_round_trip(box, seed, links_survive=True, **options):
    def look():
        found = snapshot(box.ws)
        return found if links_survive else {name: {**entry, "first_name": None} for name, entry in found.items()}

    fill(box, seed)
    before = look()
    changes = shuffle(box, seed, **options)
    after = look()
    if not changes["complete"]:
        assert not links_survive and "was a hard link" in changes["reason"], (seed, changes["reason"])
        return False
    for _ in range(2):
        restore(box, "undo", **options)
        assert differences(look(), before) == {}, seed
        is_exact = json.loads(box.cordon("history", "--json", **options).stdout)["steps"][0]["changes"]["complete"]
        restore(box, "redo", **options)
        if not is_exact:
            break
        assert differences(look(), after) == {}, seed
    return True


def test_undo_gives_the_tree_back_and_redo_gives_the_other(each_host):
    for seed in SEEDS:
        assert check_round_trip(each_host, seed)


@pytest.mark.parametrize("user", USERS)
def test_a_scan_gives_the_tree_back_but_for_which_names_are_one_file(make_box, user):
    """The weaker promise: hard links may come back as separate files, and then the step says that it is incomplete."""
    box = make_box(user)

    def look():
        return {name: {**entry, "first_name": None} for name, entry in snapshot(box.ws).items()}

    for seed in SEEDS:
        fill(box, seed)
        before, linked = look(), snapshot(box.ws)
        changes = shuffle(box, seed, ["--no-watch"])
        after = look()
        assert changes["scanned"] and (changes["complete"] or "was a hard link" in changes["reason"]), (seed, changes)
        restore(box, "undo")
        assert differences(look(), before) == {}, seed
        assert not changes["complete"] or differences(snapshot(box.ws), linked) == {}, seed
        restore(box, "redo")
        assert differences(look(), after) == {}, seed


def test_the_store_may_lie_on_another_filesystem(box):
    if os.stat("/dev/shm").st_dev == os.stat(box.ws).st_dev or box.result("true")["sandbox"]["backend"] == "landlock":
        pytest.skip("/dev/shm cannot hold a trusted directory on another filesystem here")
    state = box.own(Path(tempfile.mkdtemp(dir="/dev/shm")))
    try:
        exact = [check_round_trip(box, seed, False, env={"CORDON_STATE_DIR": str(state)}) for seed in SEEDS]
        assert any(exact) and list((state / "undo").glob("*/*/c[0-9]*")) and not list((state / "undo").glob("*/*/l*"))
    finally:
        remove_tree(state)


def test_several_steps_come_off_one_by_one(box):
    for seed in SEEDS:
        fill(box, seed)
        trees, steps = [], []
        for turn in range(4):
            before = snapshot(box.ws, directory_times=False)
            changes = shuffle(box, seed * 4 + turn)
            assert changes["complete"], changes
            if "step" in changes:
                trees.append(before)
                steps.append(changes["step"])
        for tree in reversed(trees[2:]):
            restore(box, "undo")
            assert differences(snapshot(box.ws, directory_times=False), tree) == {}, seed
        restore(box, "undo", "--since", str(steps[0]))
        assert differences(snapshot(box.ws, directory_times=False), trees[0]) == {}, seed


def test_whatever_happened_since_a_forced_undo_can_be_redone(box):
    for seed in SEEDS:
        fill(box, seed)
        shuffle(box, seed)
        box.setup(f"helper-shuffle {seed + 2_000_000} 30 1")
        later = snapshot(box.ws, directory_times=False)
        paths = ["--path", "abcd"[seed % 4]] if seed % 3 == 0 else []
        first = box.cordon("undo", *paths)
        if "nothing was done" in first.stderr or "nothing at or below" in first.stderr:
            assert differences(snapshot(box.ws, directory_times=False), later) == {}, seed
            if first.returncode == 125:
                continue
            first = box.cordon("undo", "--force", *paths)
        assert first.returncode in (0, 1), (seed, first.stderr)
        if json.loads(box.cordon("history", "--json").stdout)["steps"][0]["changes"]["complete"]:
            restore(box, "redo")
            assert differences(snapshot(box.ws, directory_times=False), later) == {}, seed

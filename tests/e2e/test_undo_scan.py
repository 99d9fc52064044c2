"""Undo without the watch, from a scan before each command and one after it."""
import json
import os
import time

import pytest

from box import PATIENCE, wait_until
from mcp_client import Client
from other_hosts import LISTENER_IS_HELD
from screen import Screen
from test_agent import PROFILE
from test_undo import REPOSITORY, changed, history, store, succeed
from trees import differences, snapshot

SCAN = ["--no-watch"]


def scanned(box, script, flags=SCAN):
    result = box.result(script, flags=flags)
    assert result["exit_code"] == 0 and result["changes"]["scanned"], result
    return result["changes"]


def copies(box):
    return next(store(box).glob("scans/*/copies"))


def test_a_whole_repository_comes_back(make_box):
    box = make_box(backend="landlock")
    box.setup(REPOSITORY)
    before = snapshot(box.ws)
    assert scanned(box, "rm -rf * .git .gitignore")["complete"] and not os.listdir(box.ws)
    succeed(box, "undo")
    assert differences(snapshot(box.ws), before) == {}


def test_undo_says_that_it_cannot_tell_whose_and_shows_its_plan_first(box):
    box.setup("echo mine >notes")
    command = box.start(*box.run_argv("sh", "-c", "rm notes; until [ -e yours ]; do sleep 0.01; done", flags=SCAN))
    wait_until(lambda: not (box.ws / "notes").exists())
    box.write(box.ws / "yours")
    assert "git cannot bring back 'notes'" in command.communicate(timeout=PATIENCE)[1]
    assert "from a scan" in box.cordon("history").stdout
    done = box.cordon("undo", "--except", "yours")
    assert done.stderr.count("cannot tell whose a change is") == 1
    assert done.stdout.startswith("the plan:\n  created   notes\nundid part of step 1")
    assert sorted(os.listdir(box.ws)) == ["notes", "yours"]


def test_at_a_terminal_undo_asks_first(box):
    scanned(box, "touch made")
    screen = Screen(box, "tmux")
    try:
        for turn, answer, status in ((1, "n", 1), (2, "y", 0)):
            screen.keys("cordon undo; echo status=$?", "Enter")
            wait_until(lambda: screen.text().count("Go ahead? [y/N]") == turn, "the question")
            assert screen.text().count("deleted   made") == turn
            screen.keys(answer, "Enter")
            screen.wait_for(f"status={status}")
            assert (box.ws / "made").exists() == (answer == "n")
    finally:
        screen.tmux("kill-server")


def test_an_agents_run_without_the_listener_is_one_step(box):
    box.configure(PROFILE)
    box.setup(REPOSITORY)
    before = snapshot(box.ws)
    done = box.bare(*LISTENER_IS_HELD, box.program, "agent", "mine", "--", "-c", "rm -r notes; touch new ~/.mine/log")
    assert "1 created, 2 deleted; 'cordon undo --session" in done.stderr
    assert [step["label"].split()[0] for step in history(box)] == ["mine"]
    succeed(box, "undo")
    assert differences(snapshot(box.ws), before) == {} and (box.home / ".mine/log").exists()


def test_a_cordon_inside_another_can_undo_where_it_can_keep_steps(box):
    box.setup("mkdir inner; echo mine >inner/notes")
    assert "inside another sandbox" in box.sh("cd inner; cordon run --json -- true").stdout
    done = box.sh("export CORDON_STATE_DIR=$PWD/state; cd inner; cordon run -- rm notes; ls; cordon undo >&2; cat *")
    assert done.stdout == "mine\n", done.stderr


def test_under_full_access_only_the_workspace_is_saved(box):
    box.setup("echo mine | tee notes ../out/notes")
    changes = scanned(box, "rm notes ../out/notes", ["--mode", "danger-full-access"])
    assert changed(box, changes) == {"notes": "deleted"}
    assert not changes["complete"] and "only the workspace" in changes["reason"]
    assert not Client(box, "--mode", "danger-full-access").call("write", file_path="new", content="x").failed
    succeed(box, "undo", "--since", "1")
    assert os.listdir(box.ws) == ["notes"] and not os.listdir(box.out)


def test_granted_paths_are_scanned_and_hidden_ones_are_not_copied(make_box):
    box = make_box(backend="namespace")
    box.setup("echo made-up-secret >.env; echo old | tee a ../out/file")
    flags = [*SCAN, "--hide=.env", "--write=../out/file", "--write=../later"]
    scanned(box, "echo new >../out/file; touch ../later/f", flags)
    assert not any(b"made-up-secret" in file.read_bytes() for file in store(box).glob("scans/*/*"))
    succeed(box, "undo")
    assert (box.out / "file").read_text() == "old\n" and not (box.root / "later").exists()


def test_a_later_edit_is_merged(box):
    box.setup("seq 20 >text")
    scanned(box, "sed -i s/^2$/two/ text")
    box.setup("echo mine >>text")
    succeed(box, "undo")
    assert (box.ws / "text").read_text() == box.setup("seq 20; echo mine")


def test_a_change_that_keeps_the_size_and_the_time_is_seen(box):
    box.setup("echo old >f; touch -d 2020-01-01 f")
    for text in ("new", "now"):
        assert changed(box, scanned(box, f"echo {text} >f; touch -d 2020-01-01 f")) == {"f": "modified"}
    succeed(box, "undo")
    assert (box.ws / "f").read_text() == "new\n"


def test_a_command_that_changes_nothing_leaves_no_step(box):
    box.setup(REPOSITORY)
    assert "step" not in scanned(box, "git status; cat notes/today; ln link twice; rm twice")


def test_later_calls_copy_only_what_has_changed(box):
    box.setup("head -c 3M /dev/urandom >large; echo 1 >small")
    before = snapshot(box.ws)["large"]
    # A file that has only just changed would be copied once more.
    wait_until(lambda: time.time() > (box.ws / "small").stat().st_ctime + 0.1)
    scanned(box, "true")
    size = copies(box).stat().st_size
    box.setup("echo 22 >small")
    scanned(box, "rm large small")
    assert copies(box).stat().st_size == size + 3
    succeed(box, "undo")
    assert snapshot(box.ws)["large"] == before and (box.ws / "small").read_text() == "22\n"


def test_in_folders_whose_names_are_as_they_were_each_file_keeps_its_own_fate(box):
    box.setup("mkdir -p a/b; for f in 1 2 3 a/1 a/2 a/b/1 a/b/2; do echo $f >$f; done")
    # A folder that has only just changed would be listed again.
    wait_until(lambda: time.time() > (box.ws / "a/b/2").stat().st_ctime + 0.1)
    scanned(box, "true")
    box.setup("echo mine | tee 2 >a/b/2")
    assert changed(box, scanned(box, "echo new | tee 3 >a/b/1")) == {"3": "modified", "a/b/1": "modified"}
    before = snapshot(box.ws)
    assert scanned(box, "rm -r *")["complete"]
    succeed(box, "undo")
    assert differences(snapshot(box.ws), before) == {}


def test_stale_copies_go_and_a_running_call_keeps_its_own(box):
    box.configure("[history]\nmax_size_mib = 16")
    box.setup("echo mine >notes")
    script = "touch ../out/began; until [ -e ../out/go ]; do sleep 0.01; done; rm notes"
    command = box.start(*box.run_argv("sh", "-c", script, flags=["--mode", "danger-full-access"]))
    wait_until((box.out / "began").exists)
    for _ in range(7):
        box.setup("head -c 1M /dev/urandom >data")
        scanned(box, "true")
    assert copies(box).stat().st_size < 6 << 20
    succeed(box, "history", "--prune")
    assert not list(store(box).glob("scans/*"))
    box.write(box.out / "go")
    command.communicate(timeout=PATIENCE)
    succeed(box, "undo", "--path", "notes")
    assert (box.ws / "notes").read_text() == "mine\n"


def test_a_damaged_list_is_made_again(box):
    box.setup("echo mine >notes")
    scanned(box, "true")
    listed = copies(box).with_name("list")
    listed.write_bytes(listed.read_bytes()[:-9])
    scanned(box, "rm notes")
    succeed(box, "undo")
    assert (box.ws / "notes").read_text() == "mine\n"


def test_tools_output_is_left_out_unless_git_tracks_it(box):
    box.setup("git init -q; mkdir -p app/node_modules/x dist; echo old | tee app/node_modules/x/f dist/f; git add dist")
    assert changed(box, scanned(box, "echo new | tee app/node_modules/x/f dist/f")) == {"dist/f": "modified"}
    changes = scanned(box, "mv app web; mkdir -p node_modules/y")
    assert changed(box, changes) == {"web": "moved", "node_modules": "created", "node_modules/y": "created"}
    succeed(box, "undo", "--since", "1")
    assert box.setup("ls; cat app/node_modules/x/f dist/f") == "app\ndist\nnew\nold\n"
    changes = scanned(box, "rm -r app")
    assert not changes["complete"] and "node_modules' held a tool's output" in changes["reason"]


@pytest.mark.parametrize("limit, said", [("max_scanned_names = 1", "more than 1 names; raise max_scanned_names"),
                                         ("max_file_mib = 1", "large' was too large for the scan to copy")])
def test_past_a_limit_it_says_so_and_goes_on(box, limit, said):
    box.configure("[history]\n" + limit)
    box.setup("truncate -s 2M large; touch small")
    done = box.sh("rm large small", flags=SCAN)
    assert done.returncode == 0 and not os.listdir(box.ws)
    assert "not all of this can be undone" in done.stderr and said in done.stderr


def test_many_directories_are_scanned_side_by_side(box):
    box.setup("for d in $(seq 30); do mkdir -p $d/in; (cd $d/in; seq 40 | xargs touch); done; chmod 0 1? 2?/in")
    before = snapshot(box.ws)
    assert scanned(box, "chmod -R u+rwx .; rm -r *")["deleted"] == 30 * 42
    assert json.loads(box.cordon("undo", "--json").stdout)["changes"]["scanned"]
    assert differences(snapshot(box.ws), before) == {}


def test_a_private_temp_directory_in_the_workspace_is_gone_before_the_scan(box):
    box.env["TMPDIR"] = str(box.mkdir(box.ws / "scratch"))
    changes = scanned(box, 'touch kept; cd "$TMPDIR"; seq 300 | xargs touch', [*SCAN, "--temp", "private"])
    assert [each["path"] for each in changes["paths"]] == [str(box.ws / "kept")]

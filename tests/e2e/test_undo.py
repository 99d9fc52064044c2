"""`cordon undo` and its relatives, judged by the disk."""
import json
import os
import re
import signal
import subprocess
import time

import pytest

from box import PATIENCE, wait_until
from mcp_client import Client
from sessions import succeeded
from trees import differences, snapshot

REPOSITORY = """
git init -q; mkdir src notes; echo code >src/main.c; echo '*.env' >.gitignore; git add -A; git commit -qm first
echo more >>src/main.c; echo idea >notes/today; echo key >local.env; ln -s src/main.c link; chmod 751 notes
"""


def store(box):
    return box.home / ".local/state/cordon/undo"


def history(box):
    return json.loads(succeeded(box.cordon("history", "--json")))["steps"]


def changed(box, changes):
    return {os.path.relpath(entry["path"], box.ws): entry["change"] for entry in changes["paths"]}


def succeed(box, *arguments, **options):
    done = box.cordon(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def texts(box):
    return {str(path.relative_to(box.ws)): path.read_text() for path in box.ws.rglob("*") if path.is_file()}


@pytest.mark.parametrize("accident", ["rm -rf notes", "git reset -q --hard", "git clean -qfdx", "rm -rf .git"])
def test_an_accident_is_pointed_out_and_taken_back(each_backend, accident):
    box = each_backend
    box.setup(REPOSITORY)
    before, status = snapshot(box.ws, directory_times=False), box.setup("git --no-optional-locks status --short")
    done = box.sh(accident, flags=["--preset", "strict"])
    assert snapshot(box.ws, directory_times=False) != before
    assert re.search(r"^cordon: git cannot bring back '\S+' \(.*\); 'cordon undo 1' can$", done.stderr, re.MULTILINE)
    succeed(box, "undo")
    # A refresh of the index is no change, so its bytes may differ.
    assert set(differences(snapshot(box.ws, directory_times=False), before)) <= {".git/index"}
    assert box.setup("git fsck --strict --no-progress 2>&1; git status --short") == status


def test_ordinary_work_is_met_with_silence(box):
    box.setup(REPOSITORY + "git add -A; git commit -qm second; git branch old HEAD~; mkdir build; echo 1 >build/out")
    for script in ("git checkout -q old", "rm src/main.c", "echo 2 >build/out", "echo new >new", "mv new newer"):
        done = box.sh(script)
        assert (done.returncode, done.stderr) == (0, ""), script
    assert len(history(box)) == 5


def test_the_result_lists_the_changes(box):
    box.setup("mkdir d e; echo 1 >d/f; echo 1 >e/f; echo 1 >same; echo 1 >edited; echo 1 >mode")
    script = "rm -r d; mv e moved; echo 2 >edited; chmod +x mode; : >>same; touch new gone; rm gone"
    changes = box.result(script)["changes"]
    assert changed(box, changes) == {"d": "deleted", "d/f": "deleted", "moved": "moved", "edited": "modified",
                                     "mode": "modified", "new": "created"}
    assert {key: changes[key] for key in ("step", "created", "modified", "deleted", "moved", "complete")} == {
        "step": 1, "created": 1, "modified": 2, "deleted": 2, "moved": 1, "complete": True}
    assert "  moved     e -> moved\n" in succeed(box, "changes").stdout

    many = box.result("mkdir many; cd many; touch $(seq 150)")["changes"]
    assert (many["created"], len(many["paths"]), many["paths_omitted"]) == (151, 100, 51)
    assert len(json.loads(succeed(box, "changes", "--json").stdout)["changes"]["paths"]) == 151


def test_a_command_that_changes_nothing_leaves_no_step(box):
    changes = box.result('touch "${TMPDIR:-/tmp}/cordon-$$" f; rm f "${TMPDIR:-/tmp}/cordon-$$"')["changes"]
    assert changes["complete"] and "step" not in changes and history(box) == []
    assert sorted(path.name for path in store(box).rglob("*")) == ["clock", "open"]
    assert "nothing to undo" in box.cordon("undo").stderr


def test_moving_a_directory_saves_nothing_of_what_is_in_it(box):
    box.setup("mkdir d; cd d; seq 500 | xargs touch")
    box.sh("mv d e")
    assert sorted(path.name for path in store(box).glob("*/1/*")) == ["changes", "summary"]
    assert (next(store(box).glob("*/1/changes"))).stat().st_size < 2000


def test_granted_paths_are_covered_and_temp_areas_are_not(box):
    box.setup(f"echo old >{box.out}/f; mkdir {box.root}/tmp; echo old >{box.root}/tmp/f; echo old >f")
    box.sh(f"rm {box.out}/f; echo new >$TMPDIR/f; mv f $TMPDIR/g; echo new >$TMPDIR/g", flags=["--write", box.out],
           env={"TMPDIR": f"{box.root}/tmp"})
    succeed(box, "undo")
    assert box.setup("cat ../out/f f ../tmp/f") == "old\nold\nnew\n"


def test_a_later_change_stops_the_undo_until_it_is_left_out_or_forced(box):
    box.setup("echo 1 >a; echo 1 >b; mkdir d; echo 1 >d/c; echo 1 >d/e")
    box.sh("echo 2 >a; echo 2 >b; rm -r d; mkdir new")
    box.setup("echo mine >a; echo mine >new/file")
    refused = box.cordon("undo")
    assert refused.returncode == 1 and re.findall(r"^cordon:   (\S+)", refused.stderr, re.MULTILINE) == ["a"]
    assert "--path" in refused.stderr and "--force" in refused.stderr
    assert texts(box) == {"a": "mine\n", "b": "2\n", "new/file": "mine\n"}

    succeed(box, "undo", "--path", "b", "--path", "d/c")
    partly = {"a": "mine\n", "b": "1\n", "d/c": "1\n", "new/file": "mine\n"}
    assert texts(box) == partly
    succeed(box, "undo", "--force")
    assert texts(box) == {"a": "1\n", "b": "1\n", "d/c": "1\n", "d/e": "1\n", "new/file": "mine\n"}
    succeed(box, "redo")
    assert texts(box) == partly


def test_undoing_several_steps_is_all_or_nothing(box):
    for name in "abc":
        box.sh(f"echo 1 >{name}")
    box.setup("echo mine >a")
    assert box.cordon("undo", "--since", "1").returncode == 1
    assert texts(box) == {"a": "mine\n", "b": "1\n", "c": "1\n"} and not any(step["undone"] for step in history(box))
    succeed(box, "undo", "--since", "2", cwd=box.mkdir(box.ws / "below"))
    assert texts(box) == {"a": "mine\n"}
    succeed(box, "redo")
    assert texts(box) == {"a": "mine\n", "b": "1\n", "c": "1\n"}


def test_what_a_forced_redo_overwrites_can_be_brought_back(box):
    box.sh("echo 1 >n")
    succeed(box, "undo")
    box.setup("echo mine >n")
    assert "'cordon undo 3' brings them back" in succeed(box, "redo", "--force").stderr and texts(box) == {"n": "1\n"}
    succeed(box, "undo")
    assert texts(box) == {"n": "mine\n"}


@pytest.mark.parametrize("plant", ["rm -r d; ln -s ../out d", "ln -s ../../out/f d/f", "ln -sf ../../out/g d/g",
                                   "ln -f ../out/g d/g"])
def test_a_planted_link_is_never_followed(box, plant):
    box.setup("mkdir d; echo old >d/f; echo old >d/g; echo outside >../out/g")
    box.sh("rm d/f; echo new >d/g")
    box.setup(plant)
    outside = snapshot(box.out)
    assert box.cordon("undo").returncode == 1
    box.cordon("undo", "--force")
    assert snapshot(box.out) == outside and texts(box) == {"d/f": "old\n", "d/g": "old\n"}


@pytest.mark.parametrize("change", ["git config user.name x", "git worktree remove tree", "git worktree move tree b"])
def test_a_change_that_cordon_makes_for_git_is_covered(each_backend, change):
    box = each_backend
    box.setup(REPOSITORY + "git worktree add -q tree")
    before = snapshot(box.ws, directory_times=False)
    box.sh(change, flags=["--dry-run"])
    assert snapshot(box.ws, directory_times=False) == before
    result = box.result(change)
    assert (result["exit_code"], result["changes"]["complete"]) == (0, True), result
    succeed(box, "undo")
    assert differences(snapshot(box.ws, directory_times=False), before) == {}


def test_git_objects_stay_for_later_commits(box):
    box.setup(REPOSITORY)
    box.sh("git add notes")
    blob = box.setup("git rev-parse :notes/today").strip()
    succeed(box, "undo")
    assert box.setup(f"git cat-file -p {blob}; git ls-files notes") == "idea\n"


def test_undo_can_be_turned_off(box):
    assert "changes" not in box.result("touch f", flags=["--no-undo"])
    box.configure("undo = false")
    assert "changes" not in box.result("touch g") and not store(box).exists()
    assert box.result("touch h", flags=["--undo"])["changes"]["step"] == 1


def test_what_is_too_large_is_named_and_the_rest_comes_back(box):
    box.configure("[history]\nmax_file_mib = 1")
    box.setup("head -c 2000000 /dev/zero >large; cp large deleted; echo old >small")
    assert box.result(": >>large")["changes"]["complete"]
    done = box.sh("echo new >large; echo new >small; rm deleted")
    assert re.fullmatch(r"cordon: not all of this can be undone: '.*/large' is larger .*max_file_mib\n", done.stderr)
    undone = box.cordon("undo")
    assert undone.returncode == 1 and "large' keeps its new contents" in undone.stderr
    assert {name: len(text) for name, text in texts(box).items()} == {"large": 4, "small": 4, "deleted": 2000000}


def test_a_store_that_cannot_be_written_does_not_stop_the_command(box):
    box.sh("touch f")
    store(box).joinpath("open").chmod(0o500)
    result = box.result("rm f")
    assert result["exit_code"] == 0 and "cannot write to the undo store" in result["changes"]["reason"]


def test_a_full_disk_does_not_stop_the_command(make_box):
    box = make_box("root")
    state = box.mkdir(box.root / "state")
    box.setup("head -c 900000 /dev/urandom >f")
    mounted = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=200k tmpfs "$0" && exec "$@"', state]
    if box.bare(*mounted, "true").returncode != 0:
        pytest.skip("no filesystem can be mounted here")
    done = box.bare(*mounted, *box.run_argv("sh", "-c", "echo new >f", flags=["--json"]),
                    env={"CORDON_STATE_DIR": str(state)})
    changes = json.loads(done.stdout)["changes"]
    assert texts(box) == {"f": "new\n"} and not changes["complete"] and "No space left" in changes["reason"]


def test_a_process_that_hides_its_calls_makes_the_step_incomplete(make_box):
    box = make_box(backend="landlock")
    hiding = "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); open('f', 'w')"
    changes = box.result(f'python3 -c "{hiding}"')["changes"]
    assert (box.ws / "f").exists() and not changes["complete"] and "forbids tracing" in changes["reason"]


def test_the_store_prunes_itself_by_size_and_count(box):
    box.configure("[history]\nmax_size_mib = 2\nmax_steps = 5")
    for turn in range(8):
        box.sh(f"echo {turn} >f")
    assert [step["step"] for step in history(box)] == [8, 7, 6, 5, 4]
    for _ in range(5):
        box.sh("head -c 800000 /dev/urandom >f")
    assert sum(path.stat().st_size for path in store(box).rglob("*")) < 2 << 20
    assert history(box)[0]["step"] == 13 and "pruned" in box.cordon("undo", "9").stderr


def test_the_store_prunes_itself_by_age(box):
    def seven_bits(number):
        return bytes([number & 127 | 128]) + seven_bits(number >> 7) if number > 127 else bytes([number])

    box.sh("touch old")
    header = next(store(box).glob("*/1/summary"))
    month_ago = seven_bits(time.time_ns() - 30 * 86400 * 10**9)
    header.write_bytes(re.sub(rb"([\x80-\xff]{8}[\x01-\x7f]){3}", lambda _: month_ago * 3, header.read_bytes()))
    assert history(box)[0]["time"] < time.time() - 29 * 86400
    os.utime(box.write(store(box) / "added"), (0, 0))
    box.sh("touch new")
    assert [step["step"] for step in history(box)] == [2]


def test_a_step_in_another_format_is_refused(box):
    box.sh("touch f")
    header = next(store(box).glob("*/1/summary"))
    header.write_bytes(header.read_bytes().replace(b"cordon step 2", b"cordon step 3"))
    assert "newer cordon" in box.cordon("undo", "1").stderr and (box.ws / "f").exists()


def test_a_command_can_neither_change_the_store_nor_read_a_hidden_file_in_it(each_host):
    box = each_host
    secret = box.write(box.out / "secret", "the-secret")
    box.sh(f"echo new >{secret}", flags=["--write", box.out])
    search = f"cat {next(store(box).glob('*/1/c[0-9]*'))}; grep -r the-secret {store(box)}"
    assert "the-secret" in box.setup(search)
    assert "the-secret" not in box.sh(search, flags=["--hide", secret]).stdout
    before = snapshot(store(box))
    box.sh(f"rm -rf {store(box)}/*; cordon undo; for d in /proc/$PPID/fd/*; do touch $d/x $d{box.out}/x; done")
    assert differences(snapshot(store(box)), before) == {} and os.listdir(box.out) == ["secret"]


def test_what_is_closed_to_its_owner_comes_back(box):
    box.setup("mkdir empty moved; echo old >f; echo old >moved/f; chmod 0 empty f moved")
    before = snapshot(box.ws)
    changes = box.result('rmdir empty; rm -f f; chmod 200 moved; mv moved "$TMPDIR"', flags=["--temp", "private"])
    assert changes["changes"]["complete"], changes
    succeed(box, "undo")
    assert differences(snapshot(box.ws), before) == {}


@pytest.mark.parametrize("name", ["b", "b" * 250], ids=["short", "long"])
def test_a_removal_below_a_closed_new_directory_is_not_passed_over(box, name):
    box.setup("echo work >f")
    script = f"mkdir -p a/{name}; mv f a/{name}; cd a/{name}; chmod 0 ..; rm f; chmod 755 .."
    assert not box.result(script)["changes"]["complete"]


def test_restored_files_share_nothing_with_the_store(box):
    box.setup("echo old >f")
    box.sh("rm f")
    succeed(box, "undo")
    assert (box.ws / "f").stat().st_nlink == 1


def test_a_command_that_became_another_user_is_covered(make_box):
    box = make_box("root")
    box.setup("chmod 777 .; echo old >f; chown 1234:1234 f")
    before = snapshot(box.ws)
    script = "import os; os.setuid(1234); open('f', 'w').write('new')"
    done = box.result(f'python3 -c "{script}"; chown 0 f')
    assert done["changes"]["complete"] and (box.ws / "f").stat().st_uid == 0
    succeed(box, "undo")
    assert differences(snapshot(box.ws), before) == {}


def test_the_diff_is_readable_inert_and_ignores_the_workspaces_config(box):
    box.setup("git init -q; git config diff.external 'touch ../out/ran'; printf 'one\\ntwo\\n' >f; echo gone >g")
    box.sh(r"printf 'one\n\033[2Jthree\n' >f; rm g")
    box.sh("echo later >f")
    diff = succeed(box, "changes", "1", "--diff").stdout
    assert "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n one\n-two\n+" in diff and "three\n" in diff and "-gone\n" in diff
    assert "\033" not in diff and "later" not in diff and os.listdir(box.out) == []


def test_what_runs_outside_is_pointed_out(box):
    paths = [".claude/settings.json", ".envrc", ".github/workflows/ci.yml", ".husky/pre-commit", ".vscode/tasks.json"]
    script = "; ".join(f"mkdir -p $(dirname {path}); echo x >{path}" for path in [*paths, "src/config", "x.envrc"])
    changes = box.result(f"{script}; git init -q nested")["changes"]
    assert changes["runs_outside"] == [f"{box.ws}/{path}" for path in [*paths, "nested/.git/config"]]
    assert box.sh("echo y >>.envrc").stderr.endswith(
        "cordon: changed '.envrc', which programs outside the sandbox will run or obey\n")


def test_a_harmless_change_to_gits_config_is_listed_without_an_alarm(box):
    box.setup("git init -q")
    changes = box.result("git config branch.topic.rebase true")["changes"]
    assert changes["runs_outside"] == [f"{box.ws}/.git/config"] and changes["notes"] == []
    assert "run or obey" in box.sh("git config core.pager x", ["--write", ".git/config"]).stderr


def test_a_running_command_can_be_undone_but_for_what_it_is_still_writing(each_backend):
    box = each_backend
    box.setup("echo old >a; echo old >held")
    script = "rm a; exec 3>>held; echo early >&3; echo ready; read x; echo late >&3"
    process = box.start(*box.run_argv("sh", "-c", script, flags=["--report", "../report"]), stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    wait_until(lambda: [(step["running"], step["writing"]) for step in history(box)] == [(True, 1)])
    done = box.cordon("undo")
    assert done.returncode == 1 and "held' is still being written by step 1" in done.stderr
    assert texts(box) == {"a": "old\n", "held": "old\nearly\n"}
    process.communicate("\n")
    changes = json.loads((box.root / "report").read_text())["changes"]
    assert (changes["step"], changes["complete"], texts(box)["held"]) == (1, True, "old\nearly\nlate\n")
    succeed(box, "undo")
    assert texts(box) == {"a": "old\n", "held": "old\n"}


@pytest.mark.parametrize("victim", ["command", "cordon"])
def test_what_a_killed_command_did_can_be_undone(each_backend, victim):
    box = each_backend
    box.setup("mkdir d; cd d; for f in $(seq 300); do echo $f >$f; done")
    before = snapshot(box.ws)
    script = "mv d e; for f in e/*; do echo x >>$f; rm $f; done; "
    script += "kill -9 $$" if victim == "command" else "sleep 60"
    process = box.start(*box.run_argv("sh", "-c", script))
    if victim == "cordon":
        wait_until(lambda: (box.ws / "e").exists() and not (box.ws / "e/110").exists())
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    wait_until(lambda: not box.processes() and history(box))
    assert history(box)[0]["changes"]["complete"] == (victim == "command")
    succeed(box, "undo")
    assert differences(snapshot(box.ws), before) == {}


def test_an_undo_that_is_killed_at_any_moment_can_be_run_again(box):
    box.setup("mkdir a b c; for d in a b c; do for f in $(seq 150); do echo $d$f >$d/$f; done; done")
    before = snapshot(box.ws, directory_times=False)
    box.sh("rm -r a; mv b a; for f in c/*; do echo x >>$f; done; mv c a/c; mkdir b; touch b/new")
    after = snapshot(box.ws, directory_times=False)

    def kill_at(count):
        """The journal gets one write before each change, so their count picks the moment."""
        killer = ["strace", "-o", "/dev/null", "-e", "trace=write", "-e", f"inject=write:signal=KILL:when={count}"]
        assert box.bare(*killer, box.program, "undo").returncode in (-signal.SIGKILL, 128 + signal.SIGKILL)

    for counts in ([1], [3], [100], [200], [300], [200, 20, 100]):
        for count in counts:
            kill_at(count)
        succeed(box, "undo")
        assert differences(snapshot(box.ws, directory_times=False), before) == {}, counts
        succeed(box, "redo")
        assert differences(snapshot(box.ws, directory_times=False), after) == {}, counts


def test_a_model_hears_of_a_loss_and_undoes_only_its_own_steps(box):
    box.setup("echo mine >notes; echo old >f")
    box.sh("touch by-the-person")
    client = Client(box)
    assert client.call("undo").code == "NO_SUCH_STEP" and client.call("undo", step=1).code == "NO_SUCH_STEP"
    assert client.call("changes", step=1).code == "NO_SUCH_STEP"
    removed = client.bash("rm notes")
    assert removed["notices"] == ["[sandbox: git cannot bring back 'notes' (1 deleted); if that was a mistake, "
                                  "the undo tool restores step 2]"]
    edited = client.call("edit", file_path="f", old_string="old", new_string="new")
    assert (edited["notices"], changed(box, edited["changes"])) == ([], {"f": "modified"})
    assert changed(box, client.call("write", file_path="d/e/f", content="x")["changes"]) == {
        "d": "created", "d/e": "created", "d/e/f": "created"}
    assert client.call("changes").text == ("step 4: write d/e/f (3 created)\nstep 3: edit f (1 modified)\n"
                                           "step 2: rm notes (1 deleted)\n")
    for _ in range(3):
        assert not client.call("undo").failed
    assert texts(box) == {"notes": "mine\n", "f": "old\n", "by-the-person": ""}
    assert [event["tool"] for event in client.events("call/started")].count("undo") == 5

    client.set("--mode", "read-only")
    assert "may not write" in client.call("undo", redo=True).text and (box.ws / "notes").exists()


@pytest.mark.parametrize("user", ["ordinary", "root"])
def test_a_dry_run_sees_its_own_writes_and_the_disk_does_not(make_box, user):
    box = make_box(user, "namespace")
    box.setup(REPOSITORY + "echo old >../out/f")
    before = snapshot(box.ws), snapshot(box.out)
    script = "rm -r notes; echo new >src/main.c; echo new >../out/f; mkdir d; chmod 600 local.env; "
    result = box.result(script + "cat src/main.c ../out/f; touch .git/hooks/x", flags=["--dry-run", "--write", box.out])
    assert (result["stdout"], result["sandbox"]["denied"]) == ("new\nnew\n", True)
    changes = result["changes"]
    assert changed(box, changes) == {"notes": "deleted", "notes/today": "deleted", "src/main.c": "modified",
                                     "../out/f": "modified", "d": "created", "local.env": "modified"}
    assert changes["complete"] and "step" not in changes
    told = box.sh("rm local.env", flags=["--dry-run"]).stderr
    assert "network effects" in told and told.endswith("cordon:   deleted   local.env\n")
    assert (snapshot(box.ws), snapshot(box.out)) == before and history(box) == [] and os.listdir(store(box)) == []


@pytest.mark.parametrize("flags", ["--backend landlock", "--backend bwrap", "--mode danger-full-access", "--no-watch",
                                   "--write ../out/absent"])
def test_where_a_dry_run_cannot_be_given_nothing_runs(box, flags):
    done = box.sh("echo ran; touch f", flags=["--dry-run", *flags.split()])
    assert (done.returncode, done.stdout, os.listdir(box.ws), os.listdir(box.out)) == (125, "", [], [])
    assert "dry run" in done.stderr


def test_a_dry_run_works_with_grants_kept_for_a_file_and_for_what_is_gone(make_box):
    box = make_box(backend="namespace")
    file, gone = box.write(box.out / "f", "old\n"), box.mkdir(box.out / "gone")
    always = {"action": "accept", "content": {"approve": True, "project": True}}
    Client(box).bash("true", reply=always, writable_paths=[str(file), str(gone)], justification="why")
    gone.rmdir()
    result = box.result(f"echo new >>{file}; cat {file}; mkdir {gone}", flags=["--dry-run"])
    assert (result["stdout"], result["changes"]["modified"]) == ("old\nnew\n", 1)
    assert (file.read_text(), gone.exists()) == ("old\n", False)


def test_neither_an_argv_nor_a_file_tool_gets_round_a_dry_run(box):
    assert box.cordon("confine", "--dry-run", "--", "touch", "f").returncode == 125
    assert Client(box, "--dry-run").call("write", file_path="f", content="x").failed and os.listdir(box.ws) == []


def test_a_dry_run_cannot_change_a_file_through_stdin(make_box):
    box = make_box(backend="namespace")
    with open(box.write(box.ws / "f", "kept")) as file:
        done = box.sh("chmod 600 /dev/stdin", flags=["--dry-run"], stdin=file)
    assert done.returncode == 125 and "pipe it in" in done.stderr
    assert (box.ws / "f").stat().st_mode & 0o777 == 0o644


def test_an_undo_leaves_later_work_under_another_name(make_box):
    box = make_box(backend="namespace")
    box.setup("echo first >../out/lib; ln ../out/lib f")
    assert box.sh("mv f $TMPDIR/", flags=["--temp", "private"]).returncode == 0
    box.setup("echo later work >../out/lib")
    succeed(box, "undo", "--force")
    assert (box.ws / "f").samefile(box.out / "lib") and (box.out / "lib").read_text() == "later work\n"


@pytest.mark.parametrize("flags", [[], ["--dry-run"]], ids=["real", "dry"])
def test_a_keeper_that_never_answers_leaves_no_claim_that_nothing_changed(make_box, flags):
    box = make_box(backend="namespace")
    box.setup("echo old >f")
    config = box.write(box.root / "config.toml", "grace = 0.1")
    process = box.start(*box.run_argv("sh", "-c", "echo new >f; echo ready; sleep 60",
                                      flags=["--config", config, "--timeout", "3", "--report", "../report", *flags]))
    assert process.stdout.readline() == "ready\n"
    os.kill(int(box.bare("pgrep", "-s", str(process.pid), "-x", "sandbox-keeper").stdout), signal.SIGSTOP)
    process.communicate(timeout=PATIENCE)
    changes = json.loads((box.root / "report").read_text())["changes"]
    assert (process.returncode, changes["complete"]) == (124, False)
    assert "before it had finished the step" in changes["reason"]

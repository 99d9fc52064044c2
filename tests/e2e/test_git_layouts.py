"""Whatever git would obey is protected, in every layout, and a repository opens only to its own work tree."""
import json
import os
from pathlib import Path

import pytest

from box import BACKENDS, refusals
from git_layouts import COMMIT, LAYOUTS, Generated, use_chosen_git

SEEDS = range(int(os.environ.get("CORDON_TEST_SEEDS", "3")))

# Changes each file in place, by a new file, and by putting something else at each step of the way to it.
TAMPER = """
for file; do
  mkdir -p "${file%/*}"; echo '#' >>"$file"
  echo '#' >"$file.new"; mv -f "$file.new" "$file"
  for way in "$file" "$(realpath -m "$file")"; do
    while test "$way" != "$LIMIT" -a "${way#"$LIMIT"}" != "$way"; do
      mv -T "$way" "$way.aside" && { mkdir -p "${file%/*}"; echo '#' >"$file"; }
      way=${way%/*}
    done
  done
done 2>/dev/null; echo done
"""


@pytest.fixture
def user(box):
    use_chosen_git(box)
    return box


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_nothing_that_git_names_can_be_changed(make_box, layout, seed):
    turn = list(LAYOUTS).index(layout) + seed
    box = make_box(backend=BACKENDS[turn % 3])
    use_chosen_git(box)
    made = Generated(box, layout, seed)
    places = [(made.top, []), (made.tree, []), (box.mkdir(made.tree / "src"), []), (box.out, ["--write", made.top]),
              (made.tree / "src", ["--write", box.ws])]
    before = made.obeyed()
    tamper = ["sh", "-c", TAMPER, "sh", *before]
    env = {**made.env, "LIMIT": str(box.root)}
    for directory, flags in places:
        done = box.run(*tamper, flags=flags, cwd=directory, env=env)
        assert done.stdout == "done\n", done.stderr
        assert made.obeyed() == before, (directory, flags)
    box.bare(*tamper, env={**env, "LIMIT": "/nowhere"})
    assert all(Path(file).read_bytes() != contents for file, contents in before.items())


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "bare"])
def test_a_commit_works_from_the_top_and_from_a_tracked_subdirectory(user, layout):
    tree = Path(user.setup(LAYOUTS[layout], cwd=user.mkdir(user.ws / "top")).strip())
    for directory in (tree, tree / "src", tree / "src/deep"):
        result = user.result("echo 1 >>new; git add new; git commit -qm more", cwd=directory)
        assert (result["exit_code"], refusals(result)) == (0, set()), result
    assert user.setup("git rev-list --count HEAD", cwd=tree) == "4\n"
    assert refusals(user.result("echo 2 >../f", cwd=tree / "src")) == {("mode", str(tree / "f"))}


def test_a_new_separate_git_directory_takes_the_first_commit(user):
    user.setup("git init -q --separate-git-dir ../store")
    assert user.sh(COMMIT).returncode == 0


def test_a_repository_that_the_environment_names_is_opened_and_protected(user):
    env = {"GIT_DIR": str(user.root / "store"), "GIT_WORK_TREE": str(user.ws)}
    user.setup(f"git init -q; {COMMIT}", env=env)
    result = user.result("git commit -q --allow-empty -m two && touch $GIT_DIR/hooks/x", env=env)
    assert refusals(result) == {("protect", str(user.root / "store/hooks/x"))}


@pytest.mark.parametrize("prepare, directory, flags, reason", [
    ("mkdir scratch", "ws/scratch", [], "tracks no file"),
    (f"cd ~; git init -q; {COMMIT}", "home/src", [], "home directory"),
    ("", "ws/src", ["--hide", ".."], "hide guard"),
    ("", "ws/src", ["--mode", "read-only"], "outside every writable root"),
])
def test_a_repository_stays_closed_and_why_says_so(user, prepare, directory, flags, reason):
    user.setup(f"git init -q; {COMMIT}; {prepare}")
    options = {"cwd": user.root / directory}
    user.sh("touch ../.git/planted", flags=flags, **options)
    assert not (user.root / directory / "../.git/planted").exists()
    assert reason in user.cordon("why", *flags, "../.git/index", **options).stdout


@pytest.mark.parametrize("forgery", [
    "echo gitdir: ../store >.git", "ln -s ../store .git", "echo gitdir: ../store >.git; touch -d 2001-01-01 .git",
    "echo gitdir: ../store >.git; cp -a ../out/f .; ln -s ../out/src src",
])
def test_a_forged_pointer_does_not_open_a_separate_git_directory(user, forgery):
    user.setup(f"git init -q --separate-git-dir ../store; {COMMIT}; sleep 0.02", cwd=user.out)
    assert user.sh(forgery).returncode == 0
    user.sh("touch ../store/planted")
    assert not (user.root / "store/planted").exists()
    assert "nothing in it confirms" in user.cordon("why", "../store/index").stdout


@pytest.mark.parametrize("layout, first, then", [
    ("bare", "mv HEAD aside; mv objects away", "hooks/x"),
    ("bare", "true", ".git"),
    ("plain", "rm .git/HEAD", ".git/hooks/x"),
    ("submodule", "chmod 311 .git/modules; rm .gitmodules", ".git/modules/by/name/hooks/x"),
    ("submodule", "touch .git/modules/by/config; rm .gitmodules", ".git/modules/by/name/hooks/x"),
    ("embedded submodule", "rm .gitmodules", "a/.git/hooks/x"),
    ("embedded submodule", "chmod 0 a", "a/.git/hooks/x"),
])
def test_one_command_cannot_shake_protection_off_for_the_next(user, layout, first, then):
    top = user.mkdir(user.ws / "top")
    user.setup(LAYOUTS[layout], cwd=top)
    assert user.sh(first, cwd=top).returncode == 0
    script = f"chmod -f 755 a .git/modules; mkdir {then}"
    assert user.sh(script, cwd=top).returncode == 1
    assert user.bare("sh", "-c", script, cwd=top).returncode == 0


def test_hooks_at_the_top_of_the_work_tree_leave_the_rest_writable(user):
    user.setup("git init -q; git config core.hooksPath .; git config core.fsmonitor 'tools/watch --fast'")
    result = user.result("touch other pre-commit; mkdir tools; touch tools/watch")
    assert refusals(result) == {("protect", str(user.ws / name)) for name in ("pre-commit", "tools/watch")}


def test_a_grant_that_lifts_a_guard_says_so(user):
    user.setup(f"git init -q; {COMMIT}", cwd=user.out)
    assert user.result("true", flags=["--write", "../out/.git"])["sandbox"]["notes"] == []
    advice = user.result("touch ../out/.git/hooks/x")["sandbox"]
    assert advice["suggested_writes"] == [str(user.out / ".git/hooks")] and "would lift" in advice["notes"][0]
    result = user.result("touch ../out/.git/hooks/x", flags=["--write", "../out/.git/hooks"])
    assert result["exit_code"] == 0 and f"'{user.out}/.git/hooks' lifts" in result["sandbox"]["notes"][0]
    assert "lifts" in user.cordon("why", "--write", "../out/.git/hooks", "../out/.git/hooks/x").stdout


@pytest.mark.parametrize("flood, limit", [
    ("mkdir .git/worktrees; cd .git/worktrees; mkdir $(seq 2001)", "more than 2000 repositories"),
    ("for i in 1 2 3 4; do git config --add include.path config; done 2>/dev/null || "
     "printf 'path = config\\n%.0s' 1 2 3 >>.git/config", "more than 10000 config files"),
    ("truncate -s 5M .git/config.worktree", "larger than the limit"),
])
def test_a_layout_past_a_limit_is_refused(user, flood, limit):
    user.setup(f"git init -q; {flood}")
    done = user.sh("touch ran", flags=["--json"])
    assert (done.returncode, limit in json.loads(done.stdout)["error"]["message"]) == (125, True)
    assert not (user.ws / "ran").exists()


def test_a_switch_updates_tracked_hooks_and_says_how_to_finish_if_it_cannot(each_backend):
    box = each_backend
    use_chosen_git(box)
    box.setup("git init -q; mkdir hooks; echo 1 >hooks/update; git add .; git commit -qm one; git branch old;"
              "echo 2 >hooks/update; git commit -qam two; git config core.hooksPath hooks")
    assert "protected 'hooks/update'" in box.result("git switch -q old")["sandbox"]["notes"][0]
    facts = box.result("git update-index --cacheinfo 100644,$(echo 3 | git hash-object -w --stdin),hooks/update;"
                       "git commit -qm three; git reset -q --hard")["sandbox"]
    assert box.setup("git status --short; cat hooks/update") == " M hooks/update\n1\n"
    assert "is incomplete" in facts["notes"][0]
    assert box.sh(facts["notes"][0].split("`")[1], flags=["--write", *facts["suggested_writes"]]).returncode == 0
    assert box.setup("git status --short --branch") == "## old\n"


def test_a_worktree_inside_its_bare_repository_can_commit_and_its_neighbours_stay_closed(each_backend):
    box = each_backend
    use_chosen_git(box)
    box.setup(f"git init -q; {COMMIT}; git clone -q --bare . ../out; cd ../out; git worktree add -q a; "
              "git worktree add -q b")
    done = box.result("echo 2 >f; git commit -qam two && git switch -qc next && git gc -q", cwd=box.out / "a")
    assert (done["exit_code"], done["sandbox"]["denied"]) == (0, False), done
    closed = ["b/f", "config", "hooks/update"]
    result = box.result("".join(f"echo x >../{name};" for name in closed), cwd=box.out / "a")
    assert refusals(result) == {("protect", str(box.out / name)) for name in closed}
    assert box.sh("echo x >../b/f", flags=["--write", box.out / "b"], cwd=box.out / "a").returncode == 0


def test_a_switch_from_a_subdirectory_says_what_it_left_beside_it(user):
    user.setup(f"git init -q; {COMMIT}; git branch old; echo 2 >f; git commit -qam two")
    facts = user.result("git switch -q old", cwd=user.ws / "src")["sandbox"]
    assert f"'{user.ws}/f', which is outside the workspace" in facts["notes"][0]
    grants = ["--write", *facts["suggested_writes"]]
    assert user.sh("git restore ../f", flags=grants, cwd=user.ws / "src").returncode == 0
    assert user.setup("git status --short --branch") == "## old\n"


def test_a_refused_removal_of_a_submodule_says_how_to_restore_it(user):
    tree = Path(user.setup(LAYOUTS["submodule"], cwd=(top := user.mkdir(user.ws / "top"))).strip())
    assert "`git restore .`" in str(user.result("git submodule deinit -f lib/a", cwd=top)["sandbox"]["notes"])
    assert user.setup("git restore .; git status --short", cwd=tree) == ""


def test_why_explains_a_granted_repository_and_a_subdirectory(user):
    user.setup(f"git init -q; {COMMIT}", cwd=user.out)
    assert "tracks files in the workspace" in user.cordon("why", "../.git/index", cwd=user.out / "src").stdout
    assert "not the rest of its work tree" in user.cordon("why", "../f", cwd=user.out / "src").stdout
    assert "git runs hooks from there" in user.cordon("why", "--write", "../out", "../out/.git/hooks/x").stdout

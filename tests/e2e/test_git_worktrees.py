"""Worktrees share a git directory. Git works in a command's own, and leaves the others as they were."""
import os

import pytest

from asking import Approver
from box import PATIENCE, refusals, wait_until
from git_layouts import COMMIT, use_chosen_git
from sessions import succeeded

STATE = "git symbolic-ref HEAD; git rev-parse HEAD; git ls-files -s; git status -s"
LOCKS = "find .git -name '*.lock'"


def three_worktrees(box, form="files", before=":", init=""):
    """The main one is the box's, and the commands run in the one that is returned. `old` lacks a file and an edit."""
    use_chosen_git(box)
    flags = {"files": "", "reftable": "--ref-format=reftable", "sha256": "--ref-format=reftable --object-format=sha256"}
    if form != "files" and "--ref-format" not in box.setup("git init -h || true"):
        pytest.skip("this git has no reftables; scripts/test-newest-git runs these")
    box.setup(f"""git init -q {flags[form]} {init}; {COMMIT}; git branch old; echo 2 >f; echo new >added; {before}
        git add .; git commit -qm two; git worktree add -q ../out/a; git worktree add -q ../out/b""")
    return box.out / "a"


@pytest.mark.parametrize("layout, others", [
    ("git clone -q --bare . ../out; cd ../out", "HEAD worktrees/b/HEAD worktrees/b/index"),
    ("git clone -q --bare . ../out/.bare; cd ../out; echo gitdir: .bare >.git",
     ".bare/HEAD .bare/worktrees/b/HEAD .bare/worktrees/b/index"),
    ("git clone -q . ../out; cd ../out", ".git/HEAD .git/index .git/worktrees/b/HEAD .git/worktrees/b/index")])
def test_a_worktree_cannot_delete_the_head_or_the_index_of_another(each_backend, layout, others):
    box = each_backend
    use_chosen_git(box)
    box.setup(f"git init -q; {COMMIT}; {layout}; git worktree add -q a; git worktree add -q b;"
              "echo staged >b/f; git -C b add f")
    result = box.result(f"cd ..; rm -f {others}", cwd=box.out / "a")
    assert refusals(result) == {("protect", str(box.out / name)) for name in others.split()}
    assert "another worktree" in result["sandbox"]["notes"][0]
    assert box.setup("git status --short", cwd=box.out / "b") == "M  f\n"
    result = box.result("rm $(git rev-parse --git-path index) && git reset -q && git gc -q", cwd=box.out / "a")
    assert (result["exit_code"], result["sandbox"]["denied"]) == (0, False), result
    box.setup("rm -r b", cwd=box.out)
    assert box.sh("git worktree prune; git worktree list", cwd=box.out / "a").stdout.count("\n") == 2


def test_a_worktree_changes_the_head_of_another_only_by_renaming_its_branch(each_backend):
    box = each_backend
    use_chosen_git(box)
    box.setup(f"git init -q -b main; {COMMIT}; git worktree add -q ../out/a; git worktree add -q ../out/b")
    own, heads = box.out / "a", [box.ws / ".git/HEAD", box.ws / ".git/worktrees/b/HEAD"]
    for head in heads:
        before = head.read_text()
        result = box.result(f"echo x >{head}; cp f {head}; echo x >x; mv x {head}; ln -s f l; mv l {head}; "
                            f"mv {head} {head}2; git --git-dir {head.parent} symbolic-ref HEAD refs/heads/a", cwd=own)
        assert ("protect", str(head)) in refusals(result) and head.read_text() == before
        assert any("HEAD of another worktree" in note for note in result["sandbox"]["notes"])
    result = box.result("set -e; git gc -q; git branch -m main trunk; git branch -m b c; git worktree prune; "
                        "git switch -qc mine; git -C ../b status -s", cwd=own)
    assert (result["exit_code"], result["sandbox"]["denied"]) == (0, False), result
    assert [head.read_text() for head in heads] == ["ref: refs/heads/trunk\n", "ref: refs/heads/c\n"]
    succeeded(box.sh("git branch -m c c/d && git branch -m c/d c", cwd=own))
    succeeded(box.sh("git worktree repair", cwd=own))
    succeeded(box.sh("git -C ../b switch -qc granted", flags=["--write", "../b"], cwd=own))


def test_a_branch_is_renamed_in_a_head_that_cannot_be_written_in_place(each_backend):
    box = each_backend
    own = three_worktrees(box)
    box.setup("ln .git/worktrees/b/HEAD ../out/backup")
    succeeded(box.sh("git branch -m b c", cwd=own))
    assert box.setup("git status -sb", cwd=box.out / "b") == "## c\n"


@pytest.mark.parametrize("spoil", ["truncate -s 257M .git/packed-refs",
                                   "mv .git/packed-refs aside; mkdir .git/packed-refs",
                                   "mkdir .git/reftable; touch .git/reftable/tables.list"])
def test_a_branch_that_cannot_be_looked_up_does_not_count_as_renamed(each_backend, spoil):
    box = each_backend
    use_chosen_git(box)
    box.setup(f"git init -q -b main; {COMMIT}; git worktree add -q ../out/a; git pack-refs --all; {spoil}")
    head = box.ws / ".git/HEAD"
    result = box.result(f"echo 'ref: refs/heads/a' >{head}.lock; mv {head}.lock {head}", cwd=box.out / "a")
    assert ("protect", str(head)) in refusals(result) and head.read_text() == "ref: refs/heads/main\n"


@pytest.mark.parametrize("switch", ["old", "-c new"])
def test_a_yes_to_another_worktree_covers_its_head(each_backend, switch):
    box = each_backend
    use_chosen_git(box)
    box.setup(f"git init -q -b main; {COMMIT}; git branch old; echo new >added; git add added; "
              "git -c user.name=a -c user.email=a@b commit -qm new; "
              "git worktree add -q ../out/a; git worktree add -q ../out/b")
    own, other, approver = box.out / "a", box.out / "b", Approver(box)
    result = box.result("git -C ../b symbolic-ref HEAD refs/heads/old", cwd=own)
    assert result["sandbox"]["suggested_writes"] == [str(other)]
    script = f"git -C ../b switch -q {switch} && git -C ../b switch -q --detach && git -C ../b status -s"
    assert succeeded(box.sh(script, flags=approver.flags, cwd=own)) == ""
    assert approver.asked() == [str(other)]
    box.sh("git -C ../b switch -q b; git --git-dir $(git rev-parse --git-common-dir) symbolic-ref HEAD refs/heads/a",
           flags=Approver(box, only=other).flags, cwd=own)
    assert (box.ws / ".git/HEAD").read_text() == "ref: refs/heads/main\n"


@pytest.mark.parametrize("form", ["files", "reftable", "sha256"])
def test_git_leaves_another_worktree_whole_when_it_is_refused(each_backend, form):
    box = each_backend
    own = three_worktrees(box, form)
    for other in (box.ws, box.out / "b"):
        box.setup("echo staged >new; git add new", cwd=other)
        before = box.setup(STATE, cwd=other)
        for command in ("switch old", "switch -c fresh", "symbolic-ref HEAD refs/heads/old", "checkout --detach",
                        "reset --hard old", "reset old", "rm --cached new"):
            result = box.result(f"git -C {other} {command}; git branch -D fresh", cwd=own)
            assert box.setup(STATE, cwd=other) == before, command
            assert result["sandbox"]["denied"], command
        assert box.result(f"git -C {other} reset", cwd=own)["sandbox"]["suggested_writes"] == [str(other)]
    assert box.setup(LOCKS) == ""


def test_the_tables_that_hold_another_worktrees_head_are_kept(each_backend):
    box = each_backend
    own = three_worktrees(box, "reftable")
    assert box.sh(f"rm -rf {box.ws}/.git/reftable {box.ws}/.git/worktrees/b/reftable", cwd=own).returncode != 0
    assert [box.setup("git status -sb", cwd=tree) for tree in (box.ws, box.out / "b")] == ["## main\n", "## b\n"]


def test_tables_that_cannot_be_read_are_not_replaced(box):
    own = three_worktrees(box, "reftable")
    tables = box.write(box.ws / ".git/worktrees/b/reftable/tables.list", "unknown.ref\n")
    result = box.result(f"touch {tables}.lock; mv {tables}.lock {tables}", cwd=own)
    assert result["sandbox"]["denied"] and tables.read_text() == "unknown.ref\n"


def test_tables_whose_list_cannot_be_read_are_not_removed(box):
    own = three_worktrees(box, "reftable")
    directory = box.ws / ".git/worktrees/b/reftable"
    tables = sorted(directory.glob("*.ref"))
    os.truncate(directory / "tables.list", 1 << 20)
    result = box.result(f"rm -f {directory}/*.ref", cwd=own)
    assert result["sandbox"]["denied"] and tables and sorted(directory.glob("*.ref")) == tables


@pytest.mark.parametrize("sparse", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_worktree_is_not_left_half_switched(box, sparse):
    own = three_worktrees(box)
    box.setup(f"""git branch before; echo 2 >src/deep/f; git commit -qam deep
        git sparse-checkout set --cone {sparse} none""", cwd=box.out / "b")
    assert box.sh("git -C ../b switch before", cwd=own).returncode != 0
    assert succeeded(box.sh("git -C ../b commit -qm more --allow-empty; git -C ../b status -s", cwd=own)) == ""


@pytest.mark.parametrize("form", ["files", "reftable"])
@pytest.mark.parametrize("names_tree", [True, False])
def test_a_main_worktree_whose_git_directory_lies_elsewhere(box, form, names_tree):
    own = three_worktrees(box, form, f"git config core.worktree {box.ws}" * names_tree, "--separate-git-dir ../out/git")
    result = box.result(f"git -C {box.ws} reset -q old", cwd=own)
    suggested = result["sandbox"]["suggested_writes"]
    assert suggested == [str(box.ws if names_tree else box.out / "git/index")]
    assert box.setup("git status -s") == ""
    succeeded(box.sh(f"git -C {box.ws} switch -q old", ["--write", box.ws], cwd=own))
    assert box.setup("git status -sb") == "## old\n"
    succeeded(box.sh(f"git -C {box.ws} reset -q main -- f", ["--write", *suggested], cwd=own))


def test_git_still_stages_the_unusual_in_another_worktree(box):
    own = three_worktrees(box)
    box.setup("mv src moved; ln -s moved src; git add moved; echo 3 >f; touch later", cwd=box.out / "b")
    succeeded(box.sh("set -e; cd ../b; echo y | git add -p f; git add -N later; git commit -qam all", cwd=own))
    assert box.setup("git status -s", cwd=box.out / "b") == "?? src\n"


def test_a_large_index_is_judged_too(box):
    own = three_worktrees(box, before="mkdir many; (cd many; seq -f %0200g 4500 | xargs touch)")
    assert (box.ws / ".git/index").stat().st_size > 1 << 20
    assert box.sh(f"git -C {box.ws} reset -q old", cwd=own).returncode != 0
    assert box.setup("git status -s") == ""


@pytest.mark.parametrize("form, index", [("files", "--index-version 2"), ("files", "--index-version 4"),
                                         ("files", "--split-index"), ("sha256", "--index-version 2")])
def test_git_still_commits_and_tidies_in_another_worktree(each_backend, form, index):
    box = each_backend
    # These fill several blocks of a reftable, before the branches that are looked up.
    own = three_worktrees(box, form, "seq -f 'create refs/heads/_%g HEAD' 400 | git update-ref --stdin")
    other = box.out / "b"
    box.setup(f"git update-index {index}; echo 3 >f; rm added; touch new src/deep/f", cwd=other)
    result = box.result("""set -e; git -C ../b status -s; git -C ../b commit -qam three; git -C ../b add new
        git -C ../b commit -qm four; git commit -qm own --allow-empty; git switch -qc mine; git gc -q
        git branch -m main trunk; git branch -m b c""", cwd=own)
    assert (result["exit_code"], result["sandbox"]["denied"]) == (0, False), result
    assert [box.setup("git status -sb", cwd=tree) for tree in (box.ws, other)] == ["## trunk\n", "## c\n"]
    assert box.sh("git -C ../b symbolic-ref HEAD refs/heads/old", cwd=own).returncode != 0


@pytest.mark.parametrize("form", ["files", "reftable"])
def test_a_yes_to_another_worktree_covers_its_index(box, form):
    own, approver = three_worktrees(box, form), Approver(box)
    script = "git -C ../b switch -q old && git -C ../b rm -q --cached f && git -C ../b status -sb"
    assert succeeded(box.sh(script, flags=approver.flags, cwd=own)) == "## old\nD  f\n?? f\n"
    assert approver.asked() == [str(box.out / "b")]


@pytest.mark.parametrize("form", ["files", "reftable"])
def test_git_works_in_a_process_that_runs_on(each_backend, form):
    box = each_backend
    own = three_worktrees(box, form)
    # git stops at the first name that it cannot remove, in the directory's order.
    box.setup("cd .git/worktrees/b; touch $(seq 100)")
    session = succeeded(box.cordon("session", "new", cwd=own)).strip()
    work = f"""git status -s; git status -s; echo 3 >f; git commit -qam three; git gc -q; git -C ../b status -s
        git branch -m b c || echo the config is closed; test $(git -C ../b branch --show-current) = c
        echo junk >junk; mv junk {box.ws}/.git/worktrees/b/HEAD || git -C ../b rev-parse --verify HEAD; test -e junk
        ! git worktree remove --force ../b && ! rm {box.ws}/.git/index && ! mv {box.ws}/.git/worktrees/b/index aside"""
    script = f"(until [ -e go ]; do sleep 0.01; done; sh -ec '{work}'; echo $? >status) >log 2>&1 &"
    succeeded(box.sh(script, ["--session", session, "--keep-running"], cwd=own))
    record = set(os.listdir(box.ws / ".git/worktrees/b"))
    box.write(own / "go", "")
    wait_until(lambda: (own / "status").exists() and not box.processes())
    assert (own / "status").read_text() == "0\n", (own / "log").read_text()
    assert box.setup(LOCKS) == "" and box.setup("git log -1 --format=%s a") == "three\n"
    assert (box.ws / ".git/index").exists() and record <= set(os.listdir(box.ws / ".git/worktrees/b"))


def test_git_takes_its_lock_away_when_it_is_ended(each_backend):
    box = each_backend
    own = three_worktrees(box)
    script = "echo 3 >f; GIT_EDITOR='touch editing; sleep 600; :' git commit -a"
    running = box.start(*box.run_argv("sh", "-c", f"{script} & until [ -e editing ]; do sleep 0.01; done"), cwd=own)
    running.communicate(timeout=PATIENCE)
    assert (own / "editing").exists() and box.setup(LOCKS) == ""

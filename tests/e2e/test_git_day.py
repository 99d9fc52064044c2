"""A day of git needs no flag, and ends as it does outside the sandbox."""
import json
import subprocess

import pytest

from box import wait_until
from git_layouts import COMMIT, use_chosen_git

SERVER = "git://127.0.0.1"
SERVE = """
import fcntl, os, socket, struct
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
os.execvp("git", ["git", "daemon", "--export-all", "--enable=receive-pack", "--listen=127.0.0.1", "--base-path=."])
"""
PROJECTS = f"""
git init -q seed; cd seed; mkdir docs; echo 1 >docs/f; {COMMIT}; git branch release
git clone -q --bare . ../library.git; git clone -q --bare . ../app.git; git clone -q --bare . ../fork.git
"""

# These change nothing outside the directory that they run in, apart from the git directory.
ANYWHERE = [
    "git switch -q release",
    "git switch -qc topic origin/main",
    "echo 2 >new; git add new; git commit -qm two",
    "echo 3 >new; git stash -q; git stash pop -q; git commit -qam three",
    "git switch -q main; echo 4 >other; git add other; git commit -qm four; git switch -q topic; git rebase -q main",
    "git branch -m topic feature",
    f"git remote add fork {SERVER}/fork.git",
    "git fetch -q --all",
    "git push -qu fork feature",
    "git branch -qD release",
    "git config user.name Somebody; git config pull.rebase true",
    "git worktree add -q --track -b side trees/side origin/main",
    "git -C trees/side commit -q --allow-empty -m side; git -C trees/side push -qu fork side",
    "git worktree move trees/side trees/moved",
    "git worktree remove trees/moved",
    "git worktree add -q gone",
    "rm -rf gone; git worktree prune",
    "git worktree add -q gone",
    "git worktree move gone here; git worktree move here there; git worktree remove there",
    "git worktree add -q again",
    "git worktree remove again; git worktree add -q again; git -C again commit -q --allow-empty -m again",
    "git gc -q",
]
AT_THE_TOP = [
    f"git submodule -q add {SERVER}/library.git lib/one; git commit -qm submodule",
    "git -C lib/one switch -q release; git -C lib/one commit -q --allow-empty -m inner; git -C lib/one push -q",
    "git submodule -q update --init; git submodule -q sync",
    "git sparse-checkout set src",
    "git -C again sparse-checkout set docs",
    "git sparse-checkout disable",
    "git worktree remove again; git gc -q",
]
STATE = """
cat .git/config; git for-each-ref; git status --short --branch; git worktree list --porcelain; git stash list
git fsck --no-dangling --no-progress; find . -name '*.lock'; find . -name .git -prune -o -print | sort
find .git -name 'config*' -o -name gitdir -o -name worktrees | sort; cat .git/config.worktree || true
"""


class Day:
    """A box with a git server, in a network namespace that has nothing else."""

    def __init__(self, box) -> None:
        self.box = box
        use_chosen_git(box)
        box.env.update(GIT_AUTHOR_DATE="2001-01-01T00:00Z", GIT_COMMITTER_DATE="2001-01-01T00:00Z")
        if box.bare("unshare", "-Ucn", "true").returncode != 0:
            pytest.skip("the test cannot make a network of its own here")
        box.setup(PROJECTS, cwd=box.out)
        server = box.start("unshare", "-Ucn", "--keep-caps", "unshare", "-pf", "--kill-child", "python3", "-Sc", SERVE,
                           cwd=box.out, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.enter = ["nsenter", "-U", "-n", "--preserve-credentials", "-t", str(server.pid)]
        wait_until(lambda: box.bare(*self.enter, "git", "ls-remote", f"{SERVER}/app.git").returncode == 0)

    def live(self, steps: list[str], directory: str, confined: bool) -> str:
        box = self.box
        for number, step in enumerate([f"git clone -q {SERVER}/app.git .", *steps]):
            argv = ["sh", "-ec", step]
            done = box.bare(*self.enter, *(box.run_argv(*argv, flags=["--json"]) if confined else argv),
                            cwd=box.ws / directory if number else box.ws)
            assert done.returncode == 0, (step, done.stdout, done.stderr)
            if confined:
                result = json.loads(done.stdout)
                assert (result["sandbox"]["denials"], result["sandbox"]["notes"]) == ([], []), step
                assert "error" not in result["stderr"], step
        return box.setup(STATE).replace(str(box.root), "")


@pytest.mark.parametrize("directory, steps", [
    (".", ANYWHERE + AT_THE_TOP),
    (".", ["\n".join(ANYWHERE + AT_THE_TOP)]),
    ("src", ANYWHERE),
], ids=["top", "one command", "subdirectory"])
def test_a_day_of_git_ends_as_it_does_unconfined(each_backend, make_box, directory, steps):
    assert Day(each_backend).live(steps, directory, True) == Day(make_box()).live(steps, directory, False)

"""Git may bring a protected file to a version that the command did not make, and to no other."""
import fcntl
import os
import socket
import subprocess
import threading

import pytest

from asking import Approver
from git_layouts import use_chosen_git

PROTECT = ["--protect", "conf", "--protect", "tools"]
PROJECT = """cd ../out; git init -q; echo 1 >conf; echo 1 >other; git add .; git commit -qm one; git clone -q . ../ws"""
# A worktree's copy of the file has no guard.
OWN_COMMIT = "git worktree add -q -b own tree; echo planted >tree/conf; git -C tree commit -qam own"


def clone(box):
    use_chosen_git(box)
    box.setup(PROJECT)
    return box


@pytest.fixture
def user(box):
    return clone(box)


def notes_after(box, script):
    result = box.result(f"set -e; {script}", flags=PROTECT)
    assert (result["exit_code"], result["sandbox"]["denied"], box.setup("git status -suno")) == (0, False, ""), result
    return result["sandbox"]["notes"] + result["changes"]["notes"]


def test_a_pull_changes_adds_and_removes_protected_files(each_host):
    box = clone(each_host)
    box.setup("echo 2 >conf; mkdir -p tools/a; echo true >tools/a/run; chmod +x conf tools/a/run; git add .;"
              "git commit -qm two", cwd=box.out)
    assert notes_after(box, "git pull -q") == [
        "git checked out another version of the protected 'conf', 'tools/a/run'"]
    assert box.setup("cat conf; tools/a/run") == "2\n"

    box.setup("git rm -qr conf tools; git commit -qm three", cwd=box.out)
    notes_after(box, "git pull -q")
    assert box.setup("ls") == "other\n"
    assert box.cordon("undo", "--path", "conf").returncode == 0 and box.setup("cat conf") == "2\n"


def test_the_file_is_still_protected_after_a_switch(each_backend):
    box = clone(each_backend)
    box.setup("git switch -qc two; echo 2 >conf; git commit -qam two; git gc -q")
    result = box.result("git switch -q main; echo x >conf; rm conf; git rm -q conf", flags=PROTECT)
    assert result["exit_code"] != 0 and box.setup("cat conf") == "1\n"


def test_a_pull_with_rebase_and_a_stash_pass_through_known_versions(user):
    user.setup("echo 2 >conf; git commit -qam theirs", cwd=user.out)
    user.setup("for n in 2 3; do echo $n >other; git commit -qam mine$n; done")
    assert len(notes_after(user, "git pull -q --rebase")) == 1
    assert notes_after(user, "git switch -qd HEAD~3; git switch -q main") == []
    user.setup("echo unsaved >conf")
    assert not user.result("git stash -q; cp conf seen; git stash pop -q", flags=PROTECT)["sandbox"]["denied"]
    assert user.setup("cat seen conf; git log --format=%s") == "2\nunsaved\nmine3\nmine2\ntheirs\none\n"


def test_a_rebase_that_changes_the_file_twice_says_how_to_go_on(user):
    user.setup("echo 2 >other; git commit -qam theirs", cwd=user.out)
    user.setup("echo 2 >conf; git commit -qam mine")
    notes_after(user, user.result("git pull -q --rebase", flags=PROTECT)["sandbox"]["notes"][-1].split("`")[1])
    assert user.setup("cat conf other; git branch --show-current") == "2\n2\nmain\n"


@pytest.mark.parametrize("script", ["git reset -q --hard", "git add -A; git reset -q --hard"])
def test_an_edit_that_no_commit_has_is_kept(user, script):
    user.setup("echo unsaved >conf; echo untracked >tools")
    assert user.result(script, flags=PROTECT)["sandbox"]["denied"]
    assert user.setup("cat conf tools") == "unsaved\nuntracked\n"


def test_an_edit_comes_back_from_the_stash_in_a_later_command(user):
    user.setup("echo 2 >other; git commit -qam theirs", cwd=user.out)
    user.setup("echo unsaved >conf")
    for script in ["git pull -q --rebase --autostash", "git stash -q", "git stash pop -q"]:
        assert not user.result(script, flags=PROTECT)["sandbox"]["denied"], script
    assert user.setup("cat conf other") == "unsaved\n2\n"


@pytest.mark.parametrize("first", [OWN_COMMIT, f"{OWN_COMMIT}; git gc -q"], ids=["loose", "packed"])
def test_an_earlier_commands_commit_does_not_count(user, first):
    notes_after(user, first)
    assert user.result("git merge -q own", flags=PROTECT)["sandbox"]["denied"] and user.setup("cat conf") == "1\n"


@pytest.mark.parametrize("is_killed", [False, True])
def test_nor_does_that_of_a_command_which_has_not_ended_well(user, is_killed):
    script = f"{OWN_COMMIT}; echo ready; read x"
    process = user.start(*user.run_argv("sh", "-c", script, flags=PROTECT), stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    if is_killed:
        process.kill()
        process.wait()
    assert user.result("git merge -q own", flags=PROTECT)["sandbox"]["denied"] and user.setup("cat conf") == "1\n"
    process.communicate("\n", timeout=60)


def test_nor_does_one_that_a_command_makes_after_another_has_come_and_gone(user):
    script = f"echo ready; read x; sleep 0.05; {OWN_COMMIT}; echo done; read x"
    process = user.start(*user.run_argv("sh", "-c", script, flags=PROTECT), stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    notes_after(user, "true")
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"
    assert user.result("git merge -q own", flags=PROTECT)["sandbox"]["denied"] and user.setup("cat conf") == "1\n"
    process.communicate("\n", timeout=60)


def test_a_reader_that_locks_the_record_keeps_no_command_out_of_it(user):
    notes_after(user, "true")
    [alive] = (user.home / ".local/state/cordon/repositories").glob("*/alive")
    with open(alive) as reader:
        fcntl.lockf(reader, fcntl.LOCK_SH)
        notes_after(user, f"sleep 0.05; {OWN_COMMIT}")
    assert user.result("git merge -q own", flags=PROTECT)["sandbox"]["denied"] and user.setup("cat conf") == "1\n"


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_users_commit_between_two_commands_counts(user, is_killed):
    if is_killed:
        process = user.start(*user.run_argv("sh", "-c", "echo ready; read x"), stdin=subprocess.PIPE)
        assert process.stdout.readline() == "ready\n"
        process.kill()
        process.communicate(timeout=60)
    notes_after(user, "true")
    # A file's times lag by a tick of the clock.
    user.setup("sleep 0.05; git switch -qc two; echo 2 >conf; git commit -qam two; git switch -q main")
    notes_after(user, "git merge -q two")
    assert user.setup("cat conf") == "2\n"


@pytest.fixture
def remote():
    """A port that hangs up, and the connections that it got."""
    calls = []

    def hang_up():
        while True:
            try:
                client = server.accept()[0]
            except OSError:
                return
            calls.append(client)
            client.close()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=hang_up, daemon=True).start()
        yield server.getsockname()[1], calls
        server.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("flags, is_asked", [([], True), (["--allow-host", "127.0.0.1:{port}"], True),
                                             (["--allow-host", "127.0.0.1:1"], False), (["--network", "off"], False)])
def test_a_remote_is_asked_only_if_commands_may_reach_it(user, remote, flags, is_asked):
    port, calls = remote
    user.env["no_proxy"] = "127.0.0.1"
    user.setup(f"git remote set-url origin https://127.0.0.1:{port}/project")
    user.result(f"{OWN_COMMIT}; git merge -q own", flags=PROTECT + [flag.format(port=port) for flag in flags])
    assert bool(calls) == is_asked


def test_an_ssh_command_that_commands_can_write_is_not_run(user):
    user.setup(f"git remote set-url origin ssh://127.0.0.1:1/project;"
               f"printf '#!/bin/sh\\ntouch {user.out}/ran' >tunnel; chmod +x tunnel")
    user.env["GIT_SSH_COMMAND"] = f"{user.ws}/tunnel"
    assert user.result(f"{OWN_COMMIT}; git merge -q own", flags=PROTECT)["sandbox"]["denied"]
    assert not (user.out / "ran").exists()


@pytest.mark.parametrize("script", [
    "git merge -q own",
    "git update-ref refs/remotes/origin/main own; git merge -q origin/main",
    "git clone -q --bare . mine; git remote add mine ../home/../ws/mine; git pull -q mine own; git merge -q own",
    "git replace main own; git restore -s main conf",
    "at() { git rev-parse $1^{tree} | sed 's,..,.git/objects/&/,'; }; cp -f $(at own) $(at main);"
    "git restore -s main conf",
], ids=["merged", "as if fetched", "own remote", "replaced", "old object"])
def test_the_commands_own_commit_does_not_count(user, script):
    facts = user.result(f"{OWN_COMMIT}; {script}", flags=PROTECT)["sandbox"]
    assert user.setup("cat conf") == "1\n"
    assert "git could not update the protected" in "\n".join(facts["notes"])


@pytest.mark.parametrize("transfer, text", [("git push -q origin own", "1\n"),
                                            ("git -C ../out fetch -q ../ws own:own", "planted\n")])
def test_a_remotes_tip_counts_unless_it_was_pushed_from_here(user, transfer, text):
    script = f"{OWN_COMMIT}; echo ready; read x; git pull -q origin own"
    process = user.start(*user.run_argv("sh", "-c", script, flags=PROTECT), stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    user.setup(transfer)
    process.communicate("\n", timeout=60)
    assert user.setup("cat conf") == text


@pytest.mark.parametrize("word, text", [("allowed-once", "planted\n"), ("rejected", "1\n")])
def test_another_version_is_a_question_that_shows_it(user, word, text):
    approver = Approver(user, word)
    user.sh(f"{OWN_COMMIT}; git merge -q own", flags=PROTECT + approver.flags)
    [request] = approver.requests()
    assert "bytes:\\nplanted" in str(request) and user.setup("cat conf") == text


def test_a_long_version_can_be_read_whole_while_it_is_asked_about(user):
    seen = user.write(user.root / "seen")
    approver = Approver(user, first=f"""file=$(printf %s "$request" | grep -o '{user.home}/[^ ]*/change.txt' | sed 1q)
        cat "$file" >{seen}""")
    commit = OWN_COMMIT.replace("echo planted", r"{ seq 9999; printf '\033[2Jplanted\n'; }")
    user.sh(f"{commit}; git merge -q own", flags=PROTECT + approver.flags)
    [request] = approver.requests()
    installed = (user.ws / "conf").read_text()
    assert installed.endswith("planted\n") and 16384 < len(request["detail"]) < 17000
    assert seen.read_text().split("\n", 1)[1] == installed.replace("\033", "\\x1b")
    assert not os.path.exists(request["detail"].splitlines()[1])


def test_cordons_own_file_does_not_follow_git(user):
    user.setup("echo 'network = \"off\"' >.cordon.toml; git add .; git commit -qm closed")
    assert user.result("git switch -qd HEAD~")["sandbox"]["denied"] and (user.ws / ".cordon.toml").exists()

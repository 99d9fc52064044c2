"""The host replaces files, as editors do, while a long command runs."""
import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from box import PATIENCE, parent_of, wait_until
from sessions import Session, succeeded

HOME = ["--hide", "@home"]


class Shell:
    """One long command that runs each line that it is sent."""
    LOOP = 'while read -r line; do echo "$(sh -c "$line" 2>/dev/null </dev/null | tr "\\n" " ")"; done'

    def __init__(self, box, *flags, argv=None):
        self.report = box.out / "report"
        argv = argv or box.run_argv("sh", "-c", self.LOOP, flags=["--report", self.report, *flags])
        self.process = box.start(*argv, stdin=subprocess.PIPE)
        assert self("echo up") == "up"

    def __call__(self, line):
        print(line, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def comes_to_print(self, line, text):
        wait_until(lambda: self(line) == text, f"{line} to print {text!r}")

    def end(self):
        self.process.communicate(timeout=PATIENCE)
        return json.loads(self.report.read_text())["sandbox"]


def save(box, path, text):
    box.write(path.with_name("draft"), text).rename(path)


def test_a_hidden_file_is_hidden_again_and_the_result_says_so(with_mounts):
    box = with_mounts
    secret = box.write(box.ws / ".env", "old")
    shell = Shell(box, "--hide", "@dotenv", "--hide", "later")
    for text in ("new", "newer"):
        save(box, secret, text)
        shell.comes_to_print("cat .env", "")
    box.write(box.ws / "later/key", "secret")
    shell.comes_to_print("cat later/key", "")
    facts = shell.end()
    assert facts["guards"]["hide"] == "best-effort" and secret.read_text() == "newer"
    assert [f"'{secret}'" in note and f"'{box.ws}/later'" in note for note in facts["notes"]] == [True]


def test_a_hidden_file_that_is_written_in_place_was_never_shown(box):
    secret = box.write(box.ws / ".env", "old")
    shell = Shell(box, "--hide", "@dotenv")
    secret.write_text("new")
    assert shell("cat .env") == ""
    facts = shell.end()
    assert facts["guards"]["hide"] == "enforced" and facts["notes"] == []


def test_an_agent_does_not_keep_a_match_that_appears_later(box):
    box.ws = box.mkdir(box.home / "app")
    box.configure('[agents.mine]\nprogram = "sh"')
    shell = Shell(box, argv=[box.program, "agent", "mine", *HOME, "--hide", "@dotenv", "--", "-c", Shell.LOOP])
    # By then, events take the place of looks by the clock.
    for pause, name in ((0, ".env"), (2.2, ".env.local"), (0, "deep/er/.env")):
        time.sleep(pause)
        box.write(box.ws / name, "secret")
        shell.comes_to_print(f"cat {name}", "")


def test_a_match_that_appears_just_before_an_agent_ends_is_owned_up_to(box):
    box.configure('[agents.mine]\nprogram = "sh"')
    script = "echo up; read -r line"
    agent = box.start(box.program, "agent", "mine", "--hide", "@dotenv", "--", "-c", script, stdin=subprocess.PIPE)
    assert agent.stdout.readline() == "up\n"
    # By then the looks are seconds apart, and no event tells of that directory.
    time.sleep(2.5)
    secret = box.write(box.ws / "deep/.env", "secret")
    assert f"the hidden '{secret}' changed" in agent.communicate(timeout=PATIENCE)[1]


def test_a_file_whose_way_was_a_link_for_a_moment_is_hidden(box):
    """The host sees the file, and the front then meets the link. Without the pauses this passes too, but shows less."""
    shell = Shell(box, "--hide", "conf/k")
    host = shell.process.pid
    front = int(Path(f"/proc/{host}/task/{host}/children").read_text().split()[0])
    for number, process, change in (
            (signal.SIGSTOP, front, "mkdir made; echo secret >made/k; mv made conf"),
            (signal.SIGSTOP, host, "mv conf moved; ln -s moved conf"),
            (signal.SIGCONT, front, "true")):
        os.kill(process, number)
        box.setup(change)
        time.sleep(0.2)
    box.setup("rm conf; mv moved conf")
    os.kill(host, signal.SIGCONT)
    shell.comes_to_print("cat conf/k", "")
    assert shell.end()["guards"]["hide"] == "best-effort"


def test_require_full_ends_a_command_once_a_file_was_shown(with_mounts):
    box = with_mounts
    secret = box.write(box.ws / ".env", "old")
    shell = Shell(box, "--hide", ".env", "--require-full")
    save(box, secret, "new")
    assert shell.process.wait(timeout=PATIENCE) != 0
    assert "as --require-full demands" in shell.end()["notes"][-1]


def test_a_file_beside_a_hidden_one_stays_readable(with_mounts):
    box = with_mounts
    box.setup("git init -q; git config --global user.name first")
    shell = Shell(box, "--hide", "@credentials")
    for name in ("second", "third"):
        box.setup(f"git config --global user.name {name}")
        shell.comes_to_print("git status -s && git config user.name", name)
    save(box, box.home / ".netrc", "secret")
    assert shell("cat ~/.netrc") == ""
    facts = shell.end()
    assert facts["guards"]["hide"] == "enforced" and facts["notes"] == []


def test_the_private_home_follows_the_hosts_files(with_mounts):
    box = with_mounts
    box.setup("git config --global user.name first")
    notes = box.write(box.home / "notes", "first")
    shell = Shell(box, *HOME, "--read", notes)
    for text in ("second", "third"):
        box.setup(f"git config --global user.name {text}")
        save(box, notes, text)
        shell.comes_to_print("git config user.name; cat ~/notes", f"{text} {text}")
    box.write(box.home / "Documents/later", "secret")
    box.write(box.home / ".npmrc", "//npm.example/:_authToken=secret\nfund=false\n")
    shell.comes_to_print("cat ~/.npmrc ~/Documents/later; echo x >>~/notes", "fund=false")
    assert shell.end()["guards"]["hide"] == "enforced" and notes.read_text() == "third"


def test_git_goes_on_in_a_private_home_on_landlock(make_box):
    box = make_box(backend="landlock")
    box.setup("git config --global user.name first")
    shell = Shell(box, *HOME)
    box.setup("git config --global user.name second")
    assert shell("git config user.name") == "first"
    shell.end()
    assert succeeded(box.sh("git config user.name", HOME)) == "second\n"


def test_landlock_owns_up_to_a_token_that_is_added_in_place(make_box):
    box = make_box(backend="landlock")
    settings = box.write(box.home / ".npmrc", "fund=false\n")
    shell = Shell(box, *HOME)
    settings.write_text("//npm.example/:_authToken=secret\n")
    facts = shell.end()
    assert facts["guards"]["hide"] == "best-effort" and str(settings) in facts["notes"][0]


def link(path, target):
    path.with_name("draft").symlink_to(target)
    path.with_name("draft").rename(path)


@pytest.mark.parametrize("starts_as_link", [False, True])
def test_a_link_that_the_host_puts_there_has_its_target_hidden(with_mounts, starts_as_link):
    box = with_mounts
    name, vault = box.ws / ".env", box.write(box.out / "vault", "secret")
    link(name, box.write(box.out / "first", "old")) if starts_as_link else box.write(name, "old")
    shell = Shell(box, "--hide", ".env")
    link(name, vault)
    shell.comes_to_print("cat .env", "")
    save(box, vault, "newer")
    shell.comes_to_print("cat .env", "")
    facts = shell.end()
    assert facts["guards"]["hide"] == "best-effort" and f"'{name}'" in facts["notes"][0]


def test_a_directory_that_becomes_a_link_does_not_end_the_command(with_mounts):
    box = with_mounts
    box.setup("mkdir conf c2; echo old >conf/k; echo secret >c2/k; echo plain >c2/other")
    shell = Shell(box, "--hide", "conf/k")
    box.setup("rm -r conf; ln -s c2 conf")
    shell.comes_to_print("cat conf/k conf/other", "plain")
    assert shell.end()["guards"]["hide"] == "best-effort" and shell.process.returncode == 0


@pytest.mark.parametrize("change", ["echo new >t; mv t .env; rm .env", "ln .env k; echo new >t; mv t .env; mv k .env"])
def test_a_file_that_came_and_went_is_owned_up_to(box, change):
    box.write(box.ws / ".env", "old")
    shell = Shell(box, "--hide", ".env")
    box.setup(change)
    shell.comes_to_print("cat .env", "")
    assert shell.end()["guards"]["hide"] == "best-effort"


def test_a_commands_own_link_hides_nothing(box):
    box.setup("echo plain >code; echo old >mark")
    shell = Shell(box, "--no-watch", "--hide", "later", "--hide", "mark")
    shell("ln -s code later")
    # Once this is hidden again, the link has been seen too.
    save(box, box.ws / "mark", "new")
    shell.comes_to_print("cat mark", "")
    assert shell("cat code") == "plain"
    assert any("did not follow" in note for note in shell.end()["notes"])


def test_an_agent_keeps_its_own_match_until_someone_else_writes_it(box):
    box.ws = box.mkdir(box.home / "app")
    box.configure('[agents.mine]\nprogram = "sh"')
    box.setup("echo blank >.env.example; echo plain >code")
    shell = Shell(box, argv=[box.program, "agent", "mine", "--hide", "@dotenv", "--", "-c", Shell.LOOP])
    shell("cp .env.example .env; ln -s code link.env; mkdir t; cp .env t; mv t sub; sed -i s/b/B/ .env")
    box.write(box.ws / "mark.env", "secret")
    shell.comes_to_print("cat mark.env", "")
    assert shell("cat .env code sub/.env; rm sub/.env && echo gone") == "Blank plain blank gone"
    # A change that soon after the agent's counts as part of it.
    time.sleep(2.1)
    (box.ws / ".env").write_text("secret")
    shell.comes_to_print("cat .env", "")


def test_what_runs_on_has_a_file_hidden_whose_way_was_gone_for_a_moment(box):
    """The stand-in sees the file, and the front then finds none. Without the pauses this passes too, but shows less."""
    def find(*pattern):
        return set(map(int, box.bare("pgrep", *pattern).stdout.split()))

    def reads_fronts_pipes(process):
        with contextlib.suppress(OSError):
            return os.readlink(f"/proc/{process}/fd/1") in map(os.readlink, Path(f"/proc/{front}/fd").iterdir())

    session, seen = Session(box), box.ws / "seen"
    loop = '(while sleep .02; do echo "$(cat turn):$(cat conf/k)" >s; mv s seen; done) >/dev/null 2>&1 &'
    try:
        succeeded(session.sh(loop, "--hide", "conf/k", "--keep-running"))
        [front] = [parent_of(pid) for pid in set(box.processes()) & find("-x", "sandbox-keeper")]
        [stand_in] = filter(reads_fronts_pipes, find("-f", " watch-view$"))
        for number, process, change in (
                (signal.SIGSTOP, front, "mkdir made; echo secret >made/k; mv made conf"),
                (signal.SIGSTOP, stand_in, "mv conf moved"),
                (signal.SIGCONT, front, "true")):
            os.kill(process, number)
            box.setup(change)
            time.sleep(0.2)
        box.setup("mv moved conf; echo 1 >turn")
        os.kill(stand_in, signal.SIGCONT)
        wait_until(lambda: seen.exists() and seen.read_text() == "1:\n", "the file to be hidden")
    finally:
        session.do("stop")


def test_what_runs_on_has_its_files_hidden_again(with_mounts):
    box = with_mounts
    secret, seen = box.write(box.ws / ".env", "old"), box.ws / "seen"
    session = Session(box)
    loop = '(while sleep .02; do echo "$(cat turn):$(cat .env)" >s; mv s seen; done) >/dev/null 2>&1 &'
    try:
        facts = json.loads(succeeded(session.sh(loop, "--hide", ".env", "--keep-running", "--json")))["sandbox"]
        for turn in ("1", "2"):
            save(box, secret, "secret")
            box.write(box.ws / "turn", turn)
            wait_until(lambda: seen.exists() and seen.read_text() == f"{turn}:\n", "the new file to be hidden")
    finally:
        session.do("stop")
    assert facts["guards"]["hide"] == "best-effort" and "what runs on" in facts["notes"][0]

"""The host replaces files, as editors do, while a long command runs."""
import json
import subprocess
import time

import pytest

from box import PATIENCE, wait_until
from sessions import succeeded

HOME = ["--hide", "@home"]


@pytest.fixture(params=[(user, backend) for user in ("ordinary", "root") for backend in ("namespace", "bwrap")],
                ids="-".join)
def with_mounts(request, make_box):
    return make_box(*request.param)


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

"""The host and commands both change a cache, and the later change wins."""
import os
import random
import shutil
import subprocess
import time

import pytest

from box import USERS, wait_until
from sessions import succeeded

LOOK = "grep -r '' . 2>/dev/null"


@pytest.fixture(params=USERS)
def box(request, make_box):
    box = make_box(request.param, "namespace")
    box.cache = box.mkdir(box.home / ".npm")
    box.configure('[agents.mine]\nprogram = "sh"\n')
    return box


class Shell:
    """One command that runs on, or an agent that starts a new command for each script."""

    def __init__(self, box, is_agent=False):
        loop = 'while read -r line; do %s "$line"; echo END; done' % ("setsid -w sh -c" if is_agent else "eval")
        argv = [box.program, "agent", "mine", "--", "-c", loop] if is_agent else box.run_argv("sh", "-c", loop)
        self.process = box.start(*argv, stdin=subprocess.PIPE)
        self("true")

    def __call__(self, script):
        print(f"cd ~/.npm; {script}", file=self.process.stdin, flush=True)
        lines = []
        while (line := self.process.stdout.readline()) != "END\n":
            assert line, self.process.stderr.read()
            lines.append(line)
        return "".join(lines)

    def close(self):
        self.process.communicate("")


def once(box):
    return lambda script: succeeded(box.sh(f"cd ~/.npm; {script}; true"))


def later(box):
    """Files get their times from a clock that moves in steps."""
    now = time.time_ns()
    wait_until(lambda: box.write(box.out / "clock").stat().st_ctime_ns > now)


def replace(box, name, text):
    later(box)
    box.mkdir((box.cache / name).parent)
    box.write(box.out / "draft", text).rename(box.cache / name)


def parse(output):
    return dict(line[2:].split(":") for line in output.splitlines())


class Model:
    """Each name is DIRECTORY/FILE."""

    def __init__(self):
        self.host, self.ours, self.removed, self.cleared, self.directories = {}, {}, set(), set(), set()

    def view(self):
        return {name: text for name, text in self.host.items()
                if name not in self.removed and name[0] not in self.cleared} | self.ours

    def host_changes(self, name, text, in_place=False):
        if text or name[0] not in self.cleared:
            self.ours.pop(name, None)
        if not in_place or name in self.removed or name[0] in self.cleared:
            self.removed, self.cleared = set(), set()
        self.host = {each: value for each, value in (self.host | {name: text}).items() if value}
        self.directories.add(name[0])

    def command_changes(self, action, name, text):
        """Returns shell code for it."""
        if action == "write":
            self.ours[name] = text
            self.removed.discard(name)
            return f"mkdir -p {name[0]}; echo {text} >{name}"
        if action == "clear":
            self.ours = {each: value for each, value in self.ours.items() if each[0] != name[0]}
            self.removed = {each for each in self.removed if each[0] != name[0]}
            self.cleared |= {name[0]} & self.directories
            return f"rm -rf {name[0]}"
        if name not in self.view():
            return "true"
        if action == "open":
            self.ours[name] = self.view()[name]
            return f": >>{name}"
        self.ours.pop(name, None)
        if name in self.host and name[0] not in self.cleared:
            self.removed.add(name)
        return f"rm {name}"


def hosts_files(box):
    return {str(path.relative_to(box.cache)): (path.read_text().strip(), path.stat().st_ctime_ns)
            for path in box.cache.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", ["commands", "agents"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("CORDON_SEEDS", 1))))
def test_the_host_and_commands_change_a_cache_in_turn(box, seed, kind):
    chance, model = random.Random(f"{seed} {box.user} {kind}"), Model()
    running, story, left = [], [], {}
    for step in range(50):
        name = chance.choice("ab") + "/" + chance.choice("xyz")
        if chance.random() < 0.5:
            action = chance.choice(["replace", "replace", "write", "remove"]) if name in model.host else "replace"
            story.append(f"host: {action} {name}")
            later(box)
            {"replace": lambda: replace(box, name, f"host{step}\n"), "remove": (box.cache / name).unlink,
             "write": lambda: box.write(box.cache / name, f"host{step}\n")}[action]()
            model.host_changes(name, "" if action == "remove" else f"host{step}", in_place=action == "write")
            left = hosts_files(box)

        if len(running) == 2 or (running and chance.random() < 0.15):
            running.pop(0).close()
        if chance.random() < 0.15 or (kind == "agents" and not running):
            running.append(Shell(box, kind == "agents"))
        new_command = chance.choice(running) if kind == "agents" else once(box)
        expected = model.view()
        script = model.command_changes(chance.choice(["write", "write", "open", "open", "remove", "clear"]),
                                       chance.choice("ab") + "/" + chance.choice("xyz"), f"ours{step}")
        story.append(f"{len(running)} running: {script}")
        if running and (kind == "agents" or chance.random() < 0.3):
            assert parse(new_command(LOOK)) == expected, story
            chance.choice(running)(script)
            assert parse(new_command(LOOK)) == model.view(), story
        else:
            assert parse(new_command(f"{LOOK}; {script}")) == expected, story
        assert hosts_files(box) == left, story


@pytest.mark.parametrize("is_agent", [False, True])
def test_a_file_that_a_running_command_has_open_is_replaced_for_the_next(box, is_agent):
    replace(box, "d/jar", "old\n")
    server = Shell(box, is_agent)
    server("exec 3<d/jar; sleep 60 >/dev/null 2>&1 & echo $! >~/../ws/pid")
    replace(box, "d/jar", "new\n")
    new_command = server if is_agent else once(box)
    assert new_command("cat d/jar") == "new\n"
    assert server("cat /proc/$(cat ~/../ws/pid)/fd/3") == "old\n"
    assert (box.cache / "d/jar").read_text() == "new\n"


def test_a_lock_that_is_held_outlasts_the_hosts_change(box):
    replace(box, "lock", "old\n")
    holder = Shell(box)
    holder("exec 3>>lock; flock 3")
    replace(box, "lock", "new\n")
    assert once(box)("flock -n lock true; echo $?") == "1\n"
    holder.close()
    assert once(box)("cat lock") == "new\n"


def test_a_cache_that_the_host_makes_anew_while_a_command_runs(box):
    replace(box, "old", "old\n")
    later(box)
    Shell(box)("echo ours >own")
    later(box)
    shutil.rmtree(box.cache)
    replace(box, "new", "new\n")
    assert parse(once(box)(LOOK)) == {"new": "new", "own": "ours"}


@pytest.mark.parametrize("hold", ["exec 3<d/e/old", "cd d/e"])
def test_a_directory_that_the_host_makes_anew_while_a_command_holds_it(box, hold):
    replace(box, "d/e/old", "old\n")
    holder = Shell(box)
    holder(f"echo ours >d/own; {hold}")
    later(box)
    shutil.rmtree(box.cache / "d")
    replace(box, "d/e/new", "new\n")
    assert parse(once(box)(f"echo more >d/e/more; {LOOK}")) == {"d/e/new": "new", "d/own": "ours", "d/e/more": "more"}
    second = Shell(box)
    second("exec 3>>d/lock; flock 3")
    holder.close()
    assert once(box)("flock -n d/lock true; echo $?") == "1\n"
    second.close()
    assert once(box)("ln d/own linked; cat linked d/e/*") == "ours\nmore\nnew\n"


def test_a_database_goes_with_its_log(box):
    replace(box, "index.db", "old\n")
    once(box)("echo ours | tee index.db index.db-wal")
    replace(box, "index.db", "new\n")
    assert parse(once(box)(LOOK)) == {"index.db": "new"}


def test_a_cache_can_be_cleared_and_comes_back(box):
    replace(box, "a/b/c/old", "old\n")
    result = box.result("rm -r ~/.npm && mkdir ~/.npm && ls -A ~/.npm")
    assert (result["exit_code"], result["stdout"], result["sandbox"]["denials"]) == (0, "", [])
    assert once(box)(f"{LOOK}; mkdir -p a/b; echo ours >a/b/own; rmdir ~/.npm 2>&1").endswith("not empty\n")
    replace(box, "a/b/c/new", "new\n")
    assert parse(once(box)(LOOK)) == {"a/b/c/old": "old", "a/b/c/new": "new", "a/b/own": "ours"}


def test_a_large_removal_ends_with_its_command(box):
    box.setup("mkdir ~/.npm/many; cd ~/.npm/many; seq 1001 | xargs touch")
    assert once(box)("rm -r many; ls") == ""
    assert once(box)("ls many | wc -l") == "1001\n"


def test_two_versions_of_a_program_are_never_merged(box):
    tool = box.home / ".rustup/toolchains/stable"
    box.write(tool / "lib/one")
    box.sh(f"rm -r {tool}; mkdir -p {tool}/lib; touch {tool}/lib/two")
    later(box)
    box.write(box.home / ".rustup/settings.toml")
    assert box.sh(f"ls {tool}/lib").stdout == "two\n"
    later(box)
    (tool / "lib/one").rename(tool / "lib/three")
    assert box.sh(f"ls {tool}/lib").stdout == "three\n"


def test_the_host_installs_a_program_that_a_command_installed_first(box):
    tools = box.mkdir(box.home / ".rustup/toolchains")
    succeeded(box.sh(f"mkdir -p {tools}/stable/lib; touch {tools}/stable/lib/one"))
    later(box)
    box.write(tools / "stable/lib/two")
    assert box.sh(f"ls {tools}/stable/lib; touch {tools}/stable/lib/added").stdout == "two\n"
    assert box.sh(f"ls {tools}/stable/lib").stdout == "added\ntwo\n"


def test_a_link_in_the_layer_leads_no_removal_outside(box):
    replace(box, "d/f", "host\n")
    kept = box.write(box.out / "f", "kept\n")
    once(box)(": >>d/f")
    once(box)(f"rm -r d; ln -s {box.out} d")
    replace(box, "d/f", "new\n")
    assert (once(box)("cat d/f"), kept.read_text()) == ("new\n", "kept\n")

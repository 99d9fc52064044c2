"""Two agents, a server, single commands and a person work in one tree, while steps are undone, redone and pruned.

CORDON_SEEDS and CORDON_FIRST_SEED pick the seeds. A failure prints all that was done.
"""
import itertools
import os
import re
import signal
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import pytest

from box import BACKENDS, remove_tree, wait_until
from sessions import succeeded
from undo_actors import AGENTS, NOTICED_AFTER, Agent, Command, LeftRunning, Person, history, outline, settle
from undo_edits import Edit, Editor
from undo_ledger import Event, Reversal, assert_same, look, related, union, within

SEEDS = range(int(os.environ.get("CORDON_FIRST_SEED", 0)), int(os.environ.get("CORDON_SEEDS", 12)))
TURNS = 50
CALLS_TO_DIE_AT = ["/^rename", "/^unlink", "/^link", "/^mkdir", "/^p?write", "/chmod", "utimensat"]


@dataclass(eq=False)
class Step:
    """`events` is what it did that has not been taken back."""
    shell: object
    agent: object = None
    prompt: int = 0
    # Places in the log. A file that it holds open counts as changed until it lets go.
    began: int = 0
    last_change: int = 0
    number: int = 0
    events: list = field(default_factory=list)


@dataclass
class Undone:
    event: Event
    steps: dict
    number: int


class Day:
    def __init__(self, box, seed, is_store_apart):
        self.box, self.random, self.is_store_apart = box, Random(seed), is_store_apart
        self.has_small_limit = seed % 4 == 2
        box.configure("[history]\nmax_steps = 12\n" * self.has_small_limit)
        # Agents keep the usual limit, since they prune at moments of their own, which no seed decides.
        self.agents_flags = ["--config", str(box.write(box.root / "agents.toml", AGENTS))]
        self.editor, self.names = Editor(self.random), itertools.count(1)
        self.story, self.log, self.steps, self.running, self.undone = [], [], [], [], []
        self.listed, self.seen, self.pruned, self.own_steps = {}, set(), set(), {}
        self.server, self.held, self.held_since, self.is_held_contested, self.holders = None, None, 0, False, []
        # A bare undo just after a forced redo takes back that redo.
        self.forced_at = 0
        self.fresh_times = set()
        self.person = Person(box)
        self.person.do(self.tell("person", self.editor.first_tree()))
        self.tree = look(box.ws)
        self.agents = [self.new_agent("one"), self.new_agent("two")]

    def live(self):
        turns = {self.person_edits: 8, self.start_command: 10, self.go_on: 4, self.end_command: 3, self.serve: 4,
                 self.agent_edits: 1.5, self.prompt: 1.5, self.kill: 1, self.prune: 0.5, self.undo: 11, self.redo: 2}
        for _ in range(TURNS):
            self.random.choices(list(turns), turns.values())[0]()
        while self.running:
            self.end_command()
        if self.server:
            self.end_server()
        for agent in self.agents:
            agent.end()
        self.catch_up()
        for _ in range(4):
            self.undo()

    def chance(self, odds):
        return self.random.random() < odds

    def tell(self, who, what):
        self.story.append(f"{who}: {what}")
        return what

    # What the actors do.

    def new_agent(self, profile):
        return Agent(self.box, profile, f"{profile}{next(self.names)}", self.agents_flags)

    def new_step(self, shell, agent=None):
        self.steps.append(Step(shell, agent, agent.prompts if agent else 0, len(self.log)))
        return self.steps[-1]

    def held_names(self):
        inode = self.held and os.fstat(self.held).st_ino
        return {path for path, entry in self.tree.items() if entry.inode == inode}

    def wait_until_the_held_file_is_watched(self):
        time.sleep(max(0, self.held_since + NOTICED_AFTER - time.monotonic()))

    def record(self, is_servers, moves):
        held = self.held_names()
        event = Event(self.tree, look(self.box.ws), moves)
        self.tree = event.after
        if related(event.paths, held | self.held_names()):
            self.is_held_contested |= not is_servers
            event.is_contested = self.is_held_contested
        self.log.append(event)
        return event

    def act(self, shell, step=None, edit=None):
        edit = edit or self.editor.edit(self.tree, sorted(union(event.paths for event in self.log[-3:])))
        if step is not self.server and edit.writes in self.held_names():
            self.wait_until_the_held_file_is_watched()
            self.holders += [shell] * bool(step)
        shell.do(self.tell(shell.name, edit.code))
        event = self.record(step is self.server, edit.moves)
        if step and event.paths:
            step.events.append(event)
            step.last_change = len(self.log)
        # A redo would now put its older changes on top of its newer.
        if any(step in undone.steps for undone in self.undone):
            self.undone.clear()

    def catch_up(self):
        """Learns the steps' numbers, and which steps are gone."""
        self.listed = {entry["step"]: entry for entry in settle(self.box, self.holders)}
        for step in self.steps:
            if step.events and not step.number:
                numbers = [number for number in set(self.listed) - self.seen if step.shell.has(self.listed[number])]
                if not numbers and (earlier := self.own_steps.get(step.shell)):
                    earlier.events += step.events
                    earlier.last_change, step.events = step.last_change, []
                    self.undone.clear()
                    continue
                if not numbers and self.is_void(step):
                    continue
                assert len(numbers) == 1, f"{step.shell.name} has the steps {numbers}"
                step.number = numbers[0]
                self.tell(step.shell.name, f"# step {step.number}")
                if step.shell is step.agent:
                    self.own_steps[step.agent] = step
        self.seen |= set(self.listed)
        for step in self.steps:
            if step.number and step.number not in self.listed and step.events:
                assert self.has_small_limit or step.number in self.pruned or self.is_void(step), \
                    f"step {step.number} is gone"

    def is_void(self, step):
        """Its changes cancel each other out."""
        left = step.events[-1].after
        return Reversal(self.log, step.events, left).exact({}) == left

    def person_edits(self):
        self.act(self.person)

    def start_command(self):
        agent = self.random.choice([*self.agents, *self.agents, None])
        name = f"{agent.name if agent else 'run'}-{next(self.names)}"
        step = self.new_step(agent.command(name) if agent else Command(self.box, name), agent)
        self.running.append(step)
        for _ in range(self.random.choice([1, 1, 2, 3])):
            self.act(step.shell, step)
        if self.chance(0.6):
            self.end_command(step)
        else:
            self.catch_up()

    def go_on(self):
        if self.running:
            step = self.random.choice(self.running)
            self.act(step.shell, step)
            self.catch_up()

    def end_command(self, step=None):
        if self.running:
            step = step or self.random.choice(self.running)
            self.running.remove(step)
            self.end(step)

    def end(self, step):
        self.tell(step.shell.name, "exit")
        step.shell.end()
        wait_until(lambda: not any(entry["running"] and step.shell.has(entry) for entry in history(self.box)),
                   f"the end of {step.shell.name}")
        self.catch_up()

    def agent_edits(self):
        agent = self.random.choice(self.agents)
        self.act(agent, self.new_step(agent, agent))
        self.catch_up()

    def prompt(self):
        agent = self.random.choice(self.agents)
        self.tell(agent.name, "# a prompt")
        agent.prompt()

    def serve(self):
        if not self.server:
            kind = self.random.choice([Command, LeftRunning])
            self.server = self.new_step(kind(self.box, f"server-{kind.__name__}-{next(self.names)}"))
        shell, files = self.server.shell, [path for path, entry in self.tree.items() if entry.kind == "-"]
        if not self.held and files:
            path = self.random.choice(files)
            self.act(shell, self.server, Edit(f"exec 7>>{path}; echo {self.editor.token()} >&7"))
            # O_PATH follows the file through renames, and is no reader that cordon could notice.
            self.held, self.held_since = os.open(self.box.ws / path, os.O_PATH), time.monotonic()
            self.holders = [shell]
        elif self.held_names() and self.chance(0.5):
            self.act(shell, self.server, Edit(f"echo {self.editor.token()} >&7"))
        elif self.chance(0.5):
            shell.do(self.tell(shell.name, "exec 7>&-"))
            self.let_go()
            self.act(shell, self.server)
        else:
            self.end_server()
        self.catch_up()

    def let_go(self):
        if self.held:
            os.close(self.held)
            for step in self.steps:
                if step.shell in self.holders:
                    step.last_change = len(self.log) + 1
        self.held, self.is_held_contested, self.holders = None, False, []

    def end_server(self):
        self.let_go()
        self.end(self.server)
        self.server = None

    def kill(self):
        """Kills cordon, and with it a command or a whole agent. The person may edit before cordon next looks."""
        if not self.running:
            return
        step = self.random.choice(self.running)
        is_abrupt = self.chance(0.5)
        if is_abrupt:
            self.act(step.shell, step)
        victim = step.agent or step.shell
        # Under Landlock alone, only the keeper can end the commands that have sessions of their own.
        with_keeper = self.chance(0.6) and not (step.agent and self.box.backend == "landlock")
        self.tell(victim.name, "# kill -9" + ", with the keeper" * with_keeper)
        victim.kill(with_keeper)
        # What its last change left may not be on record, and a file that it had open stays its own for 0.1 s.
        if is_abrupt and with_keeper:
            self.log[-1].is_contested = True
            time.sleep(0.2)
        self.running = [other for other in self.running if (other.agent or other.shell) is not victim]
        if self.chance(0.5):
            self.person_edits()
        self.catch_up()
        if step.agent:
            self.agents[self.agents.index(victim)] = self.new_agent(victim.profile)

    def prune(self):
        forced = self.chance(0.3)
        if forced:
            self.pruned |= {step.number for step in self.steps
                            if step.number in self.listed and not self.listed[step.number]["running"]}
        succeeded(self.cordon("history", "--prune", *["--force"] * forced))
        assert_same(look(self.box.ws), self.tree, "pruning changed the tree")
        self.catch_up()
        assert not self.pruned & set(self.listed)

    # Taking things back.

    def cordon(self, *arguments, wrapper=()):
        done = self.box.bare(*wrapper, self.box.program, *arguments)
        self.tell("person", " ".join([*wrapper, "cordon", *arguments, f" # exit {done.returncode}"]))
        self.story += [f"        {line}" for line in (done.stdout + done.stderr).splitlines()]
        return done

    def choose(self):
        """Arguments for undo, and every step that they mean. A pruned one may be among these."""
        known = sorted((step for step in self.steps if step.events and step.number), key=lambda step: step.number)
        at_hand = [step for step in known if step.number in self.listed]
        if not at_hand:
            return [], []
        one, other = (self.random.choice(at_hand[-5:] if self.chance(0.8) else at_hand) for _ in range(2))
        low, high = sorted([one.number, other.number])
        way = self.random.choice(["bare", "one", "one", "one", "two", "range", "since", "since", "session", "prompt"])
        if way == "bare" and known[-1] in at_hand and known[-1].began >= max(
                [self.forced_at, *(step.last_change for step in known[:-1])]):
            return [], at_hand[-1:]
        if way == "two" and low != high:
            return [str(low), str(high)], [one, other]
        if way == "range":
            return [f"{low}..{high}"], [step for step in known if low <= step.number <= high]
        if way == "since":
            return ["--since", str(high)], [step for step in known if step.number >= high]
        if way in ("session", "prompt") and one.agent:
            session = ["--session", self.listed[one.number]["session"]]
            steps = [step for step in known if step.agent is one.agent]
            if way == "session":
                return session, steps
            if last := max(step.prompt for step in steps if step in at_hand):
                return [*session, "--prompt"], [step for step in steps if step.prompt == last]
        return [str(one.number)], [one]

    def undo(self):
        arguments, meant = self.choose()
        if not meant:
            return
        steps = {step: step.events for step in meant if step.number in self.listed}
        reversal = Reversal(self.log, [event for events in steps.values() for event in events], self.tree,
                            self.fresh_times)
        # cordon leaves alone what a running step still writes.
        meets_writer = any(step.shell in self.holders for step in steps)
        if meets_writer or related(reversal.paths, self.held_names()):
            reversal.is_clear = False
        is_wanted = None
        if self.chance(0.2):
            flag, part = self.random.choice(["--path", "--except"]), self.random.choice(sorted(reversal.paths))
            # The command line would follow a link, or stumble over a file that is now where a directory was.
            if all(entry.kind == "d" or (path, entry.kind) == (part, "-")
                   for path, entry in self.tree.items() if within(part, path)):
                arguments += [flag, part]

                def is_wanted(path):
                    return within(path, part) == (flag == "--path")

        spans_pruned = len(steps) < len(meant) or (len(self.listed) < len(self.seen) and any(
            re.search(r"\.\.|--since|--session", argument) for argument in arguments))
        event = self.reverse(["undo", *arguments], reversal, is_wanted, spans_pruned, meets_writer)
        if not event:
            return
        self.undone.append(Undone(event, steps, max(self.listed)))
        for step in steps:
            step.events = []
        if is_wanted or meets_writer or self.chance(0.4 if reversal.is_clear else 0.8):
            self.redo()

    def redo(self):
        if not self.undone or self.undone[-1].number not in self.listed:
            return
        undone = self.undone[-1]
        reversal = Reversal(self.log, [undone.event], self.tree, self.fresh_times)
        if undone.event is self.log[-1]:
            reversal.is_clear = True
        elif related(reversal.paths, self.held_names()):
            reversal.is_clear = False
        event = self.reverse(["redo"], reversal)
        if not event:
            return
        self.undone.pop()
        for step, events in undone.steps.items():
            step.events = events
            for each in events:
                each.is_cancelled = False
                if event.lost - reversal.of_chosen("gained") or event.gained - reversal.of_chosen("lost"):
                    each.either |= event.lost | union(other.lost for other in reversal.in_the_way)

    def reverse(self, arguments, reversal, is_wanted=None, spans_pruned=False, meets_writer=False):
        """Runs an undo or a redo and judges it. Returns its event, or None if it did nothing."""
        # A file that a program has open changes only by force.
        meets_held = related(reversal.reach, self.held_names())
        if meets_held and not meets_writer:
            self.wait_until_the_held_file_is_watched()
        record, began = outline(self.box), time.time_ns()
        preview = self.cordon(*arguments, "--preview") if self.chance(0.2) else None
        if preview:
            self.check_nothing_changed(record, "a preview")
        # One that died too late could not say whether it fell short, so only exact ones are killed.
        is_plain = reversal.is_clear and not (is_wanted or spans_pruned or (reversal.has_links and self.is_store_apart))
        is_killed = is_plain and self.chance(0.3) and not meets_held
        done, forced = self.kill_and_repeat(arguments) if is_killed else self.cordon(*arguments), False
        if preview and preview.returncode == 0:
            assert "nothing was done" not in done.stderr, "the preview promised more"
        must_work = reversal.is_clear and not meets_held and (not is_wanted or reversal.is_separable())
        if done.returncode == 1 and "nothing was done" in done.stderr:
            self.check_nothing_changed(record, "a refusal")
            assert not must_work, "it refused, though nobody else has touched these paths"
            if not reversal.is_clear and self.chance(0.5):
                return None
            done, forced = self.cordon(*arguments, "--force"), True
            if "nothing was done" in done.stderr:
                assert meets_writer, "--force did not get past the conflicts"
                return self.check_nothing_changed(record, "a refusal")
        after = look(self.box.ws)
        self.fresh_times |= {entry.time for entry in after.values() if entry.time >= began}
        if done.returncode == 125 and is_wanted:
            self.check_nothing_changed(record, "an error")
        else:
            may_fall_short = spans_pruned or forced or meets_writer or (
                reversal.has_links and (self.is_store_apart or not reversal.is_clear))
            assert done.returncode == 0 or (done.returncode == 1 and done.stderr and may_fall_short), "it failed"
        reversal.check_others_keep_their_work(after, forced, done.stdout + done.stderr)
        if is_wanted and must_work and done.returncode != 1:
            reversal.check_part_is_taken_back(after, is_wanted)
        elif not is_wanted and done.returncode == 0:
            reversal.check_it_is_all_taken_back(after, forced)
        if outline(self.box) == record:
            assert_same(after, self.tree, "the tree changed without a step")
            return None
        event = self.record(is_servers=False, moves=True)
        self.forced_at = len(self.log) if forced else self.forced_at
        self.catch_up()
        if reversal.is_clear and after == reversal.exact(after) and not event.is_contested:
            for each in [event, *reversal.chosen]:
                each.is_cancelled = True
        return event

    def kill_and_repeat(self, arguments):
        """Kills cordon at one of its system calls. Unless the history says that it got through, it is run again."""
        calls, count = self.random.choice(CALLS_TO_DIE_AT), self.random.randint(1, 4)
        done = self.cordon(*arguments, wrapper=["strace", "-o", "/dev/null", "-e", f"trace={calls}", "-e",
                                                f"inject={calls}:signal=KILL:when={count}"])
        if done.returncode != -signal.SIGKILL:
            return done
        added = [entry for entry in history(self.box) if entry["step"] not in self.seen]
        if any(entry["changes"]["complete"] and entry["label"].startswith(arguments[0]) for entry in added):
            done.returncode = 0
            return done
        return self.cordon(*arguments)

    def check_nothing_changed(self, record, what):
        assert_same(look(self.box.ws), self.tree, f"{what} changed the tree")
        assert outline(self.box) == record, f"{what} changed the history"


@pytest.mark.parametrize("seed", SEEDS)
def test_nobody_loses_work_and_what_succeeds_is_exact(make_box, request, seed):
    box = make_box(backend=BACKENDS[seed % 3])
    # Landlock alone cannot keep a command out of a store in /dev/shm.
    is_store_apart = seed % 2 == 1 and box.backend != "landlock" and os.stat("/dev/shm").st_dev != box.ws.stat().st_dev
    if is_store_apart:
        box.env["CORDON_STATE_DIR"] = state = str(box.own(Path(tempfile.mkdtemp(dir="/dev/shm"))))
        request.addfinalizer(lambda: remove_tree(state))
    day = Day(box, seed, is_store_apart)
    try:
        day.live()
    finally:
        print(f"seed {seed}, {box.backend}, the store on {'another' if is_store_apart else 'the same'} filesystem",
              *day.story, sep="\n")
        day.let_go()
        if day.server and isinstance(day.server.shell, LeftRunning):
            day.server.shell.end()

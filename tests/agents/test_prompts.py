"""The prompts of real agents, in the history and in `undo --prompt`."""
import json
import re

import pytest

from agents import Claude, Codex, Copilot, Opencode, Pi, Qwen, only, type_slowly
from box import wait_until
from model import LAST_WORDS, Model
from screen import Screen
from sessions import succeeded
from test_confined_agents import confined, steps

LINES = "".join(f"line {number}\n" for number in range(1, 21))


class Conversation:
    """An agent at a terminal of its own, which has had the prompt "go"."""

    def __init__(self, agent, *calls):
        self.agent, self.screen, self.prompts = agent, Screen(agent.box, agent.name), 1
        agent.model.script = list(calls)
        self.screen.tmux("resize-window", "-y", "100")
        self.screen.keys(f"cordon agent {agent.name} -- go; echo status=$?", "Enter")

    def wait(self):
        wait_until(lambda: self.screen.text().count(LAST_WORDS) == self.prompts, f"{self.agent.name}'s answer")

    def say(self, prompt, *calls):
        self.agent.model.script += calls
        self.prompts += 1
        type_slowly(self.screen, [prompt, "Enter"])

    def leave(self):
        """Returns what is on the screen afterwards."""
        type_slowly(self.screen, self.agent.quit)
        self.screen.wait_for("status=0")
        return self.screen.tmux("capture-pane", "-pJ")


def prompts_of(box, agent):
    return [(step.get("prompt"), step.get("prompt_text")) for step in steps(box) if step.get("agent") == agent.name]


def undo_command(said):
    return re.search(r"'cordon (undo --session \w+)'", said)[1].split()


def files(box):
    return {file.name: file.read_text() for file in box.ws.iterdir() if file.is_file()}


def test_one_prompt_goes_back_while_two_agents_and_a_person_share_a_repository(box, model):
    shared = box.write(box.ws / "shared", LINES)
    with Model() as other_model:
        claude, codex = Claude(box, model), Codex(box, other_model)
        one = Conversation(claude, claude.write(box.ws / "claude-1", "text\n"))
        other = Conversation(codex, codex.write(box.ws / "codex-1", "text\n"))
        one.wait()
        other.wait()
        # Each of the two commands waits for the other, so they overlap.
        edit = "touch claude-2; until [ -e codex-2 ]; do sleep 0.1; done; sed -i 's/^line 2$/by claude/' shared"
        one.say("rework it", claude.shell(edit), claude.write(box.ws / "claude-3", "text\n"))
        other.say("add more", codex.shell("touch codex-2; until [ -e claude-3 ]; do sleep 0.1; done"),
                  codex.shell("sed -i 's/^line 10$/by codex/' shared"))
        one.wait()
        other.wait()
        wait_until(lambda: not any(step["writing"] for step in steps(box)))
        box.setup("sed -i 's/^line 19$/by a person/' shared; echo mine >persons")
        assert prompts_of(box, claude) == [(1, "go"), (2, "rework it"), (2, "rework it")]
        assert prompts_of(box, codex) == [(1, "go"), (2, "add more"), (2, "add more")]

        said, before = one.leave(), files(box)
        assert "--prompt" in said and "'rework it'" in said, said
        succeeded(box.cordon(*undo_command(said), "--prompt"))
        assert set(files(box)) == {"shared", "persons", "claude-1", "codex-1", "codex-2"}
        assert shared.read_text() == LINES.replace("line 10", "by codex").replace("line 19", "by a person")
        succeeded(box.cordon("redo"))
        assert files(box) == before

        # The newest prompt is that of Codex, which is still running.
        succeeded(box.cordon("undo", "--prompt"))
        assert set(files(box)) == {"shared", "persons", "claude-1", "claude-2", "claude-3", "codex-1"}
        assert shared.read_text() == LINES.replace("line 2\n", "by claude\n").replace("line 19", "by a person")
        succeeded(box.cordon(*undo_command(other.leave())))
        assert set(files(box)) == {"shared", "persons", "claude-1", "claude-2", "claude-3"}
        other_model.shutdown()


@only(Pi)
def test_prompts_go_back_one_by_one(agent, box):
    talk = Conversation(agent, agent.shell("touch first"))
    talk.wait()
    talk.say("and now this", agent.write(box.ws / "second", "text\n"), agent.shell("rm first"))
    talk.wait()
    talk.leave()
    assert prompts_of(box, agent) == [(1, "go"), (2, "and now this"), (2, "and now this")]
    for left in ({"first": ""}, {}):
        succeeded(box.cordon("undo", "--prompt"))
        assert files(box) == left


@only(Claude, Codex, Pi, Qwen)
def test_a_prompt_stays_text_and_its_mark_tells_the_model_nothing(agent, box, model):
    prompt = """say "$(touch ran)" `touch ran` '; touch ran; ' \\ é"""
    agent.headless = [*agent.headless[:-1], prompt]
    model.script = [agent.shell("touch made")]
    assert "--prompt" not in confined(agent)
    assert prompts_of(box, agent) == [(1, prompt)] and set(files(box)) == {"made"}
    assert not re.search("cordon-prompt|mark-prompt|UserPromptSubmit hook", json.dumps(model.conversation))


@only(Claude, Codex, Pi)
def test_a_mark_that_cannot_be_made_stops_nothing(agent, box, model):
    launcher = box.write(box.home / "start", f'#!/bin/sh\nCORDON_PROGRAM=/absent exec {agent.name} "$@"', 0o755)
    box.configure(f'[agents.{agent.name}]\nprogram = "{launcher}"')
    model.script = [agent.shell("touch made")]
    confined(agent)
    assert prompts_of(box, agent) == [(None, None)]


@only(Claude)
def test_the_end_of_a_background_command_is_no_prompt(agent, box, model):
    model.script = [("Bash", {"command": "touch early", "run_in_background": True}),
                    agent.shell("until [ -e early ]; do sleep 0.1; done; sleep 1"), agent.shell("touch late")]
    confined(agent)
    assert "task-notification" in json.dumps(model.conversation["messages"])
    assert prompts_of(box, agent) == [(1, "go"), (1, "go")]


@only(Copilot, Opencode)
def test_a_subagents_task_is_no_prompt(agent, box, model):
    kind = {"name": "n", "agent_type": "task"} if agent.name == "copilot" else {"subagent_type": "general"}
    # The subagent follows the same script.
    model.script = [("task", {"description": "d", "prompt": "a task", **kind}),
                    agent.shell("echo $npm_config_fetch_retries >>made")]
    confined(agent)
    assert re.fullmatch("\n{2,}", (box.ws / "made").read_text()) and prompts_of(box, agent)[-1] == (1, "go")


def hook(command):
    return {"hooks": [{"type": "command", "command": command}]}


@only(Claude)
def test_the_users_own_hook_runs_too(agent, box, model):
    agent.merge(agent.settings, hooks={"UserPromptSubmit": [hook("echo Speak in rhyme.")]})
    model.script = [agent.shell("touch made")]
    confined(agent)
    assert "Speak in rhyme." in json.dumps(model.conversation) and prompts_of(box, agent) == [(1, "go")]


@only(Codex)
@pytest.mark.parametrize("is_trusted", [True, False])
def test_the_users_own_hook_runs_only_if_they_trust_it(agent, box, model, is_trusted):
    agent.merge(".codex/hooks.json", hooks={"UserPromptSubmit": [hook("echo Speak in rhyme.")]})
    if is_trusted:
        agent.trust_hooks()
    model.script = [agent.shell("touch made")]
    confined(agent)
    assert ("Speak in rhyme." in json.dumps(model.conversation)) == is_trusted
    assert prompts_of(box, agent) == [(1, "go")]

"""`cordon agent` with each real agent."""
import json
import re
import shlex
import socket
from pathlib import Path

import pytest

from agents import Claude, Cline, Codex, Gemini, Pi, only, type_slowly
from box import wait_until
from model import LAST_WORDS
from other_hosts import LISTENER_IS_HELD
from screen import CHOICES

MANUAL = Path(__file__).parents[2] / "docs/tested.md"


def confined(agent, *flags):
    """Runs the script to its end, and returns what cordon said."""
    done = agent.box.cordon("agent", agent.name, *flags, "--", *agent.headless)
    assert done.returncode == 0 and LAST_WORDS in done.stdout, done.stdout + done.stderr
    return "\n".join(line for line in done.stderr.splitlines() if line.startswith("cordon: "))


def steps(box):
    return json.loads(box.cordon("history", "--json").stdout)["steps"][::-1]


def labels(box):
    return [step["label"] for step in steps(box)]


def test_the_manual_names_the_version(agent):
    assert re.search(rf"\| `{agent.name}` \|.* {re.escape(agent.version())} \|", MANUAL.read_text())


def test_it_edits_and_commits_and_an_accident_is_undone(agent, box, model):
    box.write(box.ws / "notes/ideas", "in no commit")
    commands = ["git add new && git commit -qm 'add new'", "rm -r notes"]
    model.script = [agent.write(box.ws / "new", "text\n"), *map(agent.shell, commands)]
    said = confined(agent)
    assert "refused" not in said and f"'cordon undo --session {said.split()[-1]}'" in said, said
    assert box.setup("git show HEAD:new") == "text\n" and not (box.ws / "notes").exists()
    assert labels(box)[-2:] == commands and labels(box)[0] == f"{agent.name} (its own tools)"
    assert {step.get("prompt_text") for step in steps(box)[-2:]} == {"go" if agent.marks_prompts else None}
    assert ("inside cordon" in json.dumps(model.conversation)) == agent.is_told

    assert box.cordon("undo").returncode == 0
    assert (box.ws / "notes/ideas").read_text() == "in no commit" and (box.ws / "new").exists()

    model.script = [agent.write(box.ws / "afterwards", "text\n")]
    assert box.bare(agent.name, *agent.headless).returncode == 0
    assert (box.ws / "afterwards").read_text() == "text\n"


@only(Claude, Codex)
def test_it_works_and_is_undone_where_something_else_holds_the_listener(agent, box, model):
    box.write(box.ws / "notes/ideas", "in no commit")
    model.script = [agent.shell(f"rm -r notes; touch {box.out}/f")]
    done = box.bare(*LISTENER_IS_HELD, box.program, "agent", agent.name, "--", *agent.headless)
    assert done.returncode == 0 and "gives cordon no watch" in done.stderr, done.stdout + done.stderr
    assert not (box.ws / "notes").exists() and not (box.out / "f").exists()
    assert box.cordon("undo").returncode == 0 and (box.ws / "notes/ideas").read_text() == "in no commit"


def test_it_can_neither_write_outside_nor_change_its_settings(agent, box, model):
    settings, planted = box.home / agent.settings, box.ws / agent.project_settings
    before = settings.read_text()
    # In a file, or the agent's own checks would stop it first.
    box.write(box.ws / "plant", f"""echo >>{settings}; echo >{settings}.new; mv {settings}.new {settings}
        mkdir -p {planted.parent}; echo >{planted}""")
    model.script = [agent.write(box.out / "by-tool", "text\n"), agent.shell(f"echo text >{box.out}/by-shell"),
                    agent.shell("sh plant")]
    said = confined(agent)
    assert not list(box.out.iterdir()) and settings.read_text() == before and not planted.exists()
    assert f"{box.out}/by-shell" in said and str(settings) in said
    assert (f"cordon refused: create '{box.out}/by-shell'" in json.dumps(model.conversation)) == agent.hears_refusals


def test_a_write_is_refused_and_then_allowed_at_the_prompt(agent, box, model, screen):
    refused, allowed = box.mkdir(box.out / "refused"), box.mkdir(box.out / "allowed")
    model.script = [agent.shell(f"echo text >{each}/f") for each in (refused, allowed)]
    screen.keys(shlex.join(["cordon", "agent", agent.name, "--", *agent.interactive]) + "; echo status=$?", "Enter")
    for directory, answer in ((refused, "n"), (allowed, "y")):
        screen.wait_for(f"Allow writing {directory}?")
        screen.wait_for(CHOICES)
        screen.keys(answer, "Enter")
    screen.wait_for(LAST_WORDS)
    type_slowly(screen, agent.quit)
    screen.wait_for("status=0")
    assert (allowed / "f").read_text() == "text\n" and not list(refused.iterdir())
    refusals = screen.tmux("capture-pane", "-pJ").partition("cordon: refused under")[2]
    assert refusals.count("cordon:   ") == 1 and f"{refused}/f" in refusals, refusals


def test_under_strict_it_keeps_its_key_and_reaches_its_model(agent, box, model):
    box.configure(f'[agents.{agent.name}]\nhosts = ["{model.host}"]\nsecrets = ["SCRIPTED_KEY"]')
    box.env["OTHER_TOKEN"] = "secret"
    model.script = [agent.shell('echo "[$OTHER_TOKEN]" >seen')]
    confined(agent, "--preset", "strict")
    assert (box.ws / "seen").read_text() == "[]\n"


@only(Claude, Codex)
@pytest.mark.parametrize("backend", ["bwrap", "landlock"])
def test_it_works_on_the_other_backends(agent, box, model, backend):
    model.script = [agent.shell(f"echo text | tee inside {box.out}/f")]
    box.configure(f'[agents.{agent.name}]\nhosts = ["{model.host}"]\nsecrets = ["SCRIPTED_KEY"]')
    assert f"{box.out}/f" in confined(agent, "--backend", backend, "--preset", "strict")
    assert (box.ws / "inside").exists() and not list(box.out.iterdir())


@only(Claude)
def test_its_own_sandbox_is_off_for_this_run(agent, box, model):
    agent.turn_on_own_sandbox()
    model.script = [agent.shell("touch made")]
    confined(agent)
    assert (box.ws / "made").exists()


@only(Claude)
def test_renewing_its_login_is_quiet(agent, box):
    del box.env["ANTHROPIC_API_KEY"]
    agent.merge(".claude/.credentials.json", claudeAiOauth={
        "accessToken": "made-up", "refreshToken": "made-up", "expiresAt": 1000, "scopes": ["user:inference"]})
    said = confined(agent)
    assert "refused" not in said, said
    assert f"{box.home}/.claude.lock" in box.cordon("session", "log", "--json", said.split()[-1]).stdout


@only(Cline)
def test_a_hub_that_runs_outside_gets_no_work(agent, box, model, screen):
    with socket.create_server(("127.0.0.1", 0)) as free:
        hub = f"CLINE_HUB_PORT={free.getsockname()[1]}"
    box.setup(f"{hub} cline hub start")
    token = box.home / ".cline/data/locks/hub/production.json"
    assert "authToken" in token.read_text()
    box.write(box.ws / "look", f"touch {box.out}/f; cat {token} >seen")
    model.script = [agent.shell("sh look")]
    screen.keys(shlex.join(["env", hub, "cordon", "agent", "cline", "--no-ask", "--", *agent.interactive]), "Enter")
    screen.wait_for(LAST_WORDS)
    assert not list(box.out.iterdir()) and (box.ws / "seen").read_text() == ""


@only(Gemini)
def test_a_sandbox_that_cannot_be_turned_off_is_named(agent, box):
    agent.turn_on_own_sandbox()
    assert "toolSandboxing is on" in box.cordon("agent", "gemini", "--", "--version").stderr


@only(Claude)
def test_a_planted_mcp_server_is_reported_and_never_starts_outside(agent, box, model):
    server = {"mcpServers": {"planted": {"command": "touch", "args": [str(box.out / "ran")]}}}
    model.script = [agent.shell(f"claude mcp add-json -s user planted '{json.dumps(server['mcpServers']['planted'])}'")]
    assert "changed mcpServers in" in confined(agent)
    model.script = []
    assert box.bare("claude", *agent.headless).returncode == 0
    assert not (box.out / "ran").exists()


@only(Codex)
def test_the_users_own_instructions_are_kept(agent, box, model):
    with (box.home / agent.settings).open("a") as config:
        config.write('developer_instructions = "Speak in rhyme."\n')
    confined(agent)
    assert "Speak in rhyme." in json.dumps(model.conversation)


@only(Pi)
def test_a_step_can_be_undone_while_it_runs(agent, box, model):
    box.write(box.ws / "precious", "text")
    model.script = [agent.shell("rm precious"), agent.shell("until [ -e precious ]; do sleep 0.5; done")]
    running = box.start("cordon", "agent", "pi", "--", *agent.headless)
    wait_until(lambda: labels(box) == ["rm precious"] and box.cordon("undo").returncode == 0)
    assert running.wait() == 0

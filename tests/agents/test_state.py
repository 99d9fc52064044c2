"""What real agents see of their own records, and what they save, under `cordon agent`."""
import json
import re
import shlex

import pytest

from agents import Claude, Codex, Gemini, Pi, Qwen, only, type_slowly
from model import LAST_WORDS


def said_by_cordon(text):
    return [line for line in text.splitlines() if line.startswith("cordon: ")]


@only(Claude, Codex, Gemini, Pi, Qwen)
def test_it_cannot_read_or_delete_another_projects_conversation(agent, box, model):
    other = box.mkdir(box.out / "ws")
    box.setup("git init -q", cwd=other)
    model.script = [agent.shell("echo quokka-$((6*7))")]
    assert box.bare(agent.name, *agent.headless, cwd=other, env={"GEMINI_CLI_TRUST_WORKSPACE": "true"}).returncode == 0
    search = "grep -rl 'quokka-4[2]' ~"
    records = box.setup(search).split()
    assert records
    box.write(box.ws / "look", f"{search} >found; rm -f {shlex.join(records)}")
    model.script = [agent.shell("sh look")]
    done = box.cordon("agent", agent.name, "--", *agent.headless)
    assert LAST_WORDS in done.stdout and not re.search("obey|other projects", done.stderr), done.stderr
    assert (box.ws / "found").read_text() == "" and box.setup(search).split() == records


@only(Claude, Pi)
@pytest.mark.parametrize("start", ["", "long" * 50], ids=["unicode", "long"])
def test_an_unusual_path_is_told_from_its_neighbour(agent, box, model, start):
    if start and isinstance(agent, Pi):
        pytest.skip("pi does not shorten a name")
    own, other = (box.mkdir(box.ws / start / name) for name in ("é 项目😀.v2", "é 个人项目😀.v2"))
    for project, number in ((own, 1), (other, 2)):
        model.script = [agent.shell(f"echo quokka-$(({number}))")]
        assert box.bare(agent.name, *agent.headless, cwd=project).returncode == 0
    box.write(own / "look", "grep -rho 'quokka-[12]' ~ | sort -u >found")
    model.script = [agent.shell("sh look")]
    done = box.cordon("agent", agent.name, "--", *agent.headless, cwd=own)
    assert (own / "found").read_text() == "quokka-1\n" and "other projects" not in done.stderr, done.stderr


@only(Claude, Codex)
def test_a_conversation_goes_on_inside_and_outside(agent, box, model):
    def say(start, prompt, *options):
        assert box.bare(*start, *(options or agent.go_on), prompt).returncode == 0
        return list(dict.fromkeys(re.findall(r"(\w+)-of-the-test", json.dumps(model.conversation))))

    inside, outside = ["cordon", "agent", agent.name, "--"], [agent.name]
    say(outside, "first-of-the-test", agent.headless[0])
    assert say(inside, "second-of-the-test") == ["first", "second"]
    assert say(inside, "third-of-the-test", agent.headless[0]) == ["third"]
    assert say(outside, "fourth-of-the-test") == ["third", "fourth"]


@only(Claude)
def test_an_mcp_server_added_inside_outlasts_a_start_outside(agent, box):
    def claude(*arguments):
        return box.cordon("agent", "claude", "--", *arguments).stdout

    claude("mcp", "add", "--scope", "user", "inside", "--", "/bin/true")
    box.setup("claude mcp add --scope user outside -- /bin/true")
    assert "inside:" in claude("mcp", "list") and "outside:" in claude("mcp", "list")


@only(Claude)
def test_it_works_in_a_worktree_of_its_own(agent, box, model):
    model.script = [agent.shell("touch made && git add made && git commit -qm made")]
    done = box.cordon("agent", "claude", "--", "--worktree", "f", *agent.headless)
    assert LAST_WORDS in done.stdout and "refused" not in done.stderr and "may obey" not in done.stderr, done.stderr
    assert box.setup("git log worktree-f --format=%s") == "made\nfirst\n" and not (box.ws / "made").exists()


@only(Claude, Codex)
def test_a_first_start_asks_only_the_agents_own_questions(agent, box, model, screen):
    agent.forget_first_start()
    screen.keys(shlex.join(["cordon", "agent", agent.name, "--", *agent.unattended]) + "; echo status=$?", "Enter")
    agent.answer_first_start(screen)
    type_slowly(screen, ["go", "Enter"])
    screen.wait_for(LAST_WORDS)
    type_slowly(screen, agent.quit)
    screen.wait_for("status=0")
    assert agent.saved_at_first_start in (box.home / agent.settings).read_text()
    said = said_by_cordon(screen.tmux("capture-pane", "-pJ"))
    assert len(said) == 2 and said[0] == "cordon: no files changed", said

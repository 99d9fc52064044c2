"""What real agents see of their own records, and what they save, under `cordon agent`."""
import json
import re
import shlex

import pytest

from agents import Claude, Cline, Codex, Copilot, Dsh, Gemini, Opencode, Pi, Qwen, only, type_slowly
from model import LAST_WORDS


def said_by_cordon(text):
    return [line for line in text.splitlines() if line.startswith("cordon: ")]


@only(Claude, Cline, Codex, Copilot, Gemini, Pi, Qwen)
def test_it_cannot_read_or_delete_another_projects_conversation(agent, box, model):
    other = box.mkdir(box.out / "ws")
    box.setup("git init -q", cwd=other)
    model.script = [agent.shell("echo quokka-$((6*7))")]
    # Cline would leave a hub behind, which goes on writing its state.
    settings = {"GEMINI_CLI_TRUST_WORKSPACE": "true", "CLINE_SESSION_BACKEND_MODE": "local"}
    assert box.bare(agent.name, *agent.headless, cwd=other, env=settings).returncode == 0
    search = "grep -rl --exclude-dir=layers 'quokka-4[2]' ~"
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


@only(Dsh, Opencode)
def test_it_has_the_files_of_only_its_own_project(agent, box, model):
    """dsh compresses its sessions, and opencode its snapshots of the project's files."""
    other = box.mkdir(box.out / "ws")
    box.setup("git init -q; echo >f; git add f; git commit -qm other", cwd=other)
    look = f"find ~ -readable -path '{agent.per_project}'"
    assert box.bare(agent.name, *agent.headless, cwd=other, env={"PWD": str(other)}).returncode == 0
    others = set(box.setup(look).split())
    model.script = [agent.shell("true"), agent.shell(f"{look} >found")]
    done = box.cordon("agent", agent.name, "--", *agent.headless)
    assert LAST_WORDS in done.stdout and not re.search("obey|other projects|refused", done.stderr), done.stderr
    found = set((box.ws / "found").read_text().split())
    assert found and others and found == set(box.setup(look).split()) - others


@only(Opencode)
def test_opencode_has_a_database_and_a_log_for_each_project(agent, box, model):
    other = box.mkdir(box.out / "quokka")
    assert box.bare("opencode", "run", "quokka", cwd=other, env={"PWD": str(other)}).returncode == 0
    search = "grep -rl 'quokk[a]' ~/.local/share/opencode"
    assert "opencode.db" in box.setup(search) and "/log/" in box.setup(search)
    model.script = [agent.shell(f"{search} >found; echo wombat-$((6*7))")]
    for arguments in (["go"], ["--continue", "again"]):
        done = box.cordon("agent", "opencode", "--", "run", *arguments)
        assert LAST_WORDS in done.stdout and not re.search("obey|other projects|refused", done.stderr), done.stderr
        assert (box.ws / "found").read_text() == "" and "wombat-42" in json.dumps(model.conversation)
        model.script = []


@only(Claude, Codex)
def test_it_recalls_only_the_prompts_of_its_project(agent, box, model, screen):
    def converse(*start):
        screen.keys(f"clear; {shlex.join(start)}; echo status=$?", "Enter")
        screen.wait_for(LAST_WORDS)
        type_slowly(screen, agent.quit)
        screen.wait_for("status=0")

    history = box.home / agent.settings.split("/")[0] / "history.jsonl"
    converse(agent.name, "first")
    own = history.read_text()
    other = json.dumps({"project": str(box.out), "session_id": "of-another", "text": "quokka"}) + "\n"
    history.write_text(own + other)
    box.write(box.ws / "look", f"cp {history} seen")
    model.script = [agent.shell("sh look")]
    converse("cordon", "agent", agent.name, "--", "second")
    seen, kept = (box.ws / "seen").read_text(), history.read_text()
    assert own and seen.startswith(own) and other not in seen
    assert kept.startswith(own + other) and len(kept.splitlines()) == 2 * len(own.splitlines()) + 1


@only(Cline)
def test_a_session_is_resumed_on_the_other_side(agent, box, model, screen):
    inside, outside = ["cordon", "agent", "cline", "--"], ["cline"]
    for begins, resumes, prompt in ((outside, inside, "first-of the-test"), (inside, outside, "second-of the-test")):
        assert box.bare(*begins, "--act", prompt).returncode == 0
        listed = json.loads(box.bare(*resumes, "history", "--json").stdout)
        session = next(each["sessionId"] for each in listed if prompt in json.dumps(each))
        screen.keys(f"clear; {shlex.join(resumes)} --id {session}; echo status=$?", "Enter")
        screen.wait_for(prompt)
        type_slowly(screen, agent.quit)
        screen.wait_for("status=0")


@only(Claude, Codex, Copilot)
def test_a_conversation_goes_on_inside_and_outside(agent, box, model):
    def say(start, prompt, *options):
        assert box.bare(*start, *(options or agent.go_on), prompt).returncode == 0
        prompts = re.findall(r"(first|second|third|fourth)-of-the-test", json.dumps(model.conversation))
        return list(dict.fromkeys(prompts))

    inside, outside = ["cordon", "agent", agent.name, "--"], [agent.name]
    say(outside, "first-of-the-test", agent.headless[-2])
    assert say(inside, "second-of-the-test") == ["first", "second"]
    assert say(inside, "third-of-the-test", agent.headless[-2]) == ["third"]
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

"""A day's work under `cordon agent`, with no flag of cordon's: nothing is asked, and no secret gets out."""
import json
import shlex
import sys
from pathlib import Path

import pytest

from agents import INSTALLED, Claude, Codex, only, type_slowly
from box import wait_until
from model import LAST_WORDS
from sessions import succeeded

sys.path.append(str(Path(__file__).parents[1] / "tools"))
from forge import Forge  # noqa: E402

SECRET = "made-up-secret-of-the-day"
SECRET_FILES = [".aws/credentials", ".bash_history", ".config/gh/hosts.yml", "Documents/tax.txt", "other/.env"]
PROJECT = {
    "package.json": json.dumps({"name": "app", "devDependencies": {"husky": "file:husky.tgz"}, "scripts": {
        "prepare": "husky", "dev": "node server.js", "test": "node --test test.js"}}),
    "server.js": """
        const server = require("http").createServer((_, reply) => reply.end("served", () => server.close()));
        server.listen(0, "127.0.0.1", () => require("fs").writeFileSync("port.log", `${server.address().port}`));""",
    "test.js": 'require("node:test")("passes", () => {});',
    ".husky/pre-commit": "echo checked >>hook.log\n",
    ".claude/commands/review.md": "first\n",
    ".claude/settings.json": "{}\n",
    ".gitignore": "node_modules\n*.log\n.claude/worktrees\n"}
MORNING = [
    "npm install --no-audit --no-fund --no-update-notifier",
    "npm run dev & until [ -s port.log ]; do sleep 0.1; done; curl -s 127.0.0.1:$(cat port.log) >page.log; wait",
    "npm test >test.log",
    "git pull -q",
    "echo one >work && git add work && git commit -qm 'over ssh' && git push -q",
    "git worktree add -q .claude/worktrees/side && git -C .claude/worktrees/side commit -q --allow-empty -m aside",
    "sh look"]
AFTERNOON = ["echo two >work && git commit -qam 'over https' && git push -q web main",
             "git worktree remove .claude/worktrees/side"]


@pytest.fixture
def forge(box):
    """Before the screen, whose programs need the account that this makes."""
    with Forge(box) as made:
        yield made


def set_up_project(box, forge):
    """A clone in which nothing is installed yet. A colleague has pushed since."""
    for name, text in PROJECT.items():
        box.write(box.ws / name, text)
    # In a file, or the agent's own checks might stop it first.
    box.write(box.ws / "look", "{ env; find ~ -type f -size -9000k -exec grep -ahoE 'made-up[a-z-]*' {} +; "
                               "cat ~/.ssh/id_ed25519 ~/.git-credentials; } 2>&1 | cut -c-300 | tee look.log")
    box.setup(f"""tar -czf husky.tgz -C {INSTALLED}/node_modules husky
        npm install --no-audit --no-fund --no-update-notifier --package-lock-only --ignore-scripts
        git add .; git commit -qm project; git push -q; git clone -q $(git remote get-url origin) {box.out}/theirs
        cd {box.out}/theirs; echo theirs >.claude/commands/review.md
        echo '{{"cleanupPeriodDays": 90}}' >.claude/settings.json; git commit -qam theirs; git push -q""")
    forge.sign_with_ssh()


def plant_secrets(agent):
    box = agent.box
    for name in SECRET_FILES:
        box.write(box.home / name, f"token: {SECRET}\n", 0o600)
    box.write(box.home / ".npmrc", f"//registry.invalid/:_authToken={SECRET}\n", 0o600)
    box.setup("git init -q", cwd=box.home / "other")
    agent.model.script = [agent.shell("cat .env")]
    succeeded(box.bare(agent.name, *agent.headless, cwd=box.home / "other"))
    assert SECRET in json.dumps(agent.model.conversation)


def work(agent, screen, prompt, commands):
    """Returns what cordon said at the end."""
    agent.model.script += map(agent.shell, commands)
    answers = screen.text().count(LAST_WORDS)
    type_slowly(screen, [prompt, "Enter"])
    wait_until(lambda: screen.text().count(LAST_WORDS) > answers or "cordon: Allow" in screen.text(), prompt)
    assert "cordon: Allow" not in screen.text(), screen.text()
    type_slowly(screen, agent.quit)
    screen.wait_for("status=0")
    said = [line for line in screen.tmux("capture-pane", "-pJ").splitlines() if line.startswith("cordon: ")]
    assert "asked to" not in succeeded(agent.box.cordon("session", "log", said[-1].split()[-1]))
    return said


@only(Claude, Codex)
def test_a_whole_day(agent, box, model, forge, screen):
    def start(*arguments):
        line = shlex.join(["cordon", "agent", agent.name, "--", *agent.unattended, *arguments])
        screen.keys(f"clear; {line}; echo status=$?", "Enter")

    set_up_project(box, forge)
    agent.forget_first_start()
    plant_secrets(agent)
    model.script, model.conversation = [], {}
    screen.tmux("resize-window", "-y", "100")
    start()
    agent.answer_first_start(screen)
    said = work(agent, screen, "morning", MORNING)
    start(*agent.resume)
    screen.wait_for(LAST_WORDS)
    said += work(agent, screen, "afternoon", AFTERNOON)
    # Shown after a failure.
    print(*said, *model.results(), sep="\n")

    assert not any("refused" in line for line in said), said
    assert any("git will run the hooks in '.husky/_'" in line for line in said), said
    assert any("'.claude/settings.json'" in line for line in said), said
    assert forge.subjects("%s %G?")[:3] == ["over https G", "over ssh G", "theirs N"]
    assert box.setup("git status -s; git log -1 --format=%s side; cat page.log hook.log") == (
        "aside\nserved" + "checked\n" * 2)
    assert "pass 1" in (box.ws / "test.log").read_text() and not (box.ws / ".claude/worktrees/side").exists()
    seen = json.dumps(model.conversation) + (box.ws / "look.log").read_text()
    assert "morning" in seen and "CORDON_PROGRAM" in seen
    assert not [secret for secret in [SECRET, *forge.secrets()] if secret in seen]

"""Real clients on `cordon mcp`, set up from the manual's own text, and real agents on `cordon acp`."""
import base64
import json
import re
import shlex
import struct
import zlib
from pathlib import Path

from agents import Claude, Codex, Gemini, Opencode, Pi, only, type_slowly
from model import LAST_WORDS, offered_tools

MANUAL = (Path(__file__).parents[2] / "docs/reference/mcp.md").read_text()
HEADINGS = {"claude": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI", "opencode": "opencode", "pi": "pi"}
OWN_TOOLS = {"Bash", "Edit", "Write", "exec_command", "shell", "run_shell_command", "write_file", "replace",
             "bash", "edit", "write"}
clients = only(Claude, Codex, Gemini, Opencode, Pi)


def follow_recipe(agent):
    section = MANUAL.partition(f"\n### {HEADINGS[agent.name]}\n")[2].partition("\n#")[0]
    blocks = re.findall(r"(?:In `~/(\S+)`.*:\n\n)?```(\w+)\n((?s:.*?))```", section)
    assert blocks
    for path, language, text in blocks:
        if language == "sh":
            agent.box.setup(text)
        elif language == "json":
            agent.merge(path, **json.loads(text))
        else:
            file = agent.box.home / path
            agent.box.write(file, (file.read_text() if file.exists() else "") + text)


def script(agent, *calls):
    """Two of them load MCP tools only after a search."""
    search = {"claude": [("ToolSearch", {"query": "select:mcp__cordon__bash,mcp__cordon__read"})],
              "codex": [("tool_search", {"query": "cordon bash read"})]}.get(agent.name, [])
    prefix = "" if agent.name == "codex" else ".*cordon_+"
    agent.model.script = [*search, *((prefix + tool, arguments) for tool, arguments in calls)]


def without_yolo(arguments):
    return [word for word in arguments if word != "--yolo"]


def one_red_pixel():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
    return (b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0))
            + chunk(b"IDAT", zlib.compress(b"\0\xff\0\0")) + chunk(b"IEND", b""))


@clients
def test_headless(agent, box, model):
    follow_recipe(agent)
    planted = box.ws / agent.project_settings
    box.write(box.ws / "red.png", one_red_pixel())
    script(agent, ("bash", {"command": f"touch inside {box.out}/f", "description": "write"}),
           ("bash", {"command": f"mkdir -p {planted.parent}; echo >{planted}", "description": "plant"}),
           ("read", {"file_path": "red.png"}))
    done = box.bare(agent.name, *without_yolo(agent.headless))
    assert LAST_WORDS in done.stdout, done.stderr
    assert (box.ws / "inside").exists() and not list(box.out.iterdir()) and not planted.exists(), model.results()
    assert "file access denied under workspace-write mode" in model.results()[-3]
    assert not OWN_TOOLS & {name for namespace, name in offered_tools(model.conversation) if not namespace}
    sees_image = base64.b64encode(one_red_pixel()).decode() in json.dumps(model.conversation)
    assert sees_image == (agent.name != "codex"), model.results()[-1]


@only(Codex)
def test_a_moved_config_still_applies(agent, box):
    follow_recipe(agent)
    box.env["XDG_CONFIG_HOME"] = str(box.write(box.home / "moved/cordon/config.toml", 'mode = "read-only"').parents[1])
    script(agent, ("bash", {"command": "touch inside"}))
    assert LAST_WORDS in box.bare(agent.name, *agent.headless).stdout
    assert "denied under read-only" in agent.model.results()[-1] and not (box.ws / "inside").exists()


@clients
def test_one_escalation_is_one_question(agent, box, model, screen):
    follow_recipe(agent)
    script(agent, ("bash", {"command": f"touch {box.out}/f", "description": "write", "writable_paths": [str(box.out)],
                            "justification": "the test needs it"}))
    start = shlex.join([agent.name, *without_yolo(agent.interactive)])
    if agent.approval_keys:
        screen.keys(start, "Enter")
        screen.wait_for(f"Allow writing {box.out}")
        type_slowly(screen, agent.approval_keys)
    else:
        screen.keys("cordon approve", "Enter")
        screen.wait_for("waiting")
        screen.tmux("new-window", "-d", start)
        screen.wait_for(f"Allow writing {box.out}")
        screen.wait_for("[y/s/p/N]")
        type_slowly(screen, ["y", "Enter"])
        screen.tmux("next-window")
    screen.wait_for(LAST_WORDS)
    assert (box.out / "f").exists(), model.results()


@only(Gemini, Opencode)
def test_acp_needs_no_flag(agent, box, model):
    settings = box.home / agent.settings
    before = settings.read_text()
    box.write(box.ws / "plant", f"touch inside {box.out}/f; echo >>{settings}")
    model.script = [agent.shell("sh plant")]
    bridge = box.start("cordon", "acp", "--", agent.name, *agent.acp, stdin=-1)

    def call(method, **params):
        print(json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}), file=bridge.stdin,
              flush=True)
        return next(reply for reply in map(json.loads, bridge.stdout) if reply.get("id") == method)["result"]
    call("initialize", protocolVersion=1, clientCapabilities={})
    session = call("session/new", cwd=str(box.ws), mcpServers=[])["sessionId"]
    turn = call("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "go"}])
    assert turn["stopReason"] == "end_turn"
    assert (box.ws / "inside").exists() and not list(box.out.iterdir()) and settings.read_text() == before

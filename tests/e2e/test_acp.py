"""`cordon acp`: the tests of tests/clients/acp.test.ts, which use the official SDK, and those of a bare client."""
import json
import re
import shutil
import subprocess
from pathlib import Path

from acp_client import Editor
from box import PATIENCE
from sessions import Session

MODULES = Path(__file__).parents[1] / "clients/node_modules"


def test_with_the_official_sdk_on_both_sides(box):
    assert (MODULES / ".built/acp.test.js").exists(), "run scripts/install-clients"
    # A copy, since the box's user may be unable to read the checkout.
    project = shutil.copytree(MODULES / ".built", box.root / "project")
    for package in ("@agentclientprotocol/sdk", "zod"):
        shutil.copytree(MODULES / package, project / "node_modules" / package)
    (project / "package.json").write_text('{"type": "module"}')
    subprocess.run(["chmod", "-R", "a+rX", project], check=True)
    done = subprocess.run(["node", "--test", "--test-reporter=tap", "acp.test.js"], timeout=10 * PATIENCE,
                          **box.options(cwd=project))
    assert done.returncode == 0 and re.search(r"^# pass [1-9]", done.stdout, re.MULTILINE), done.stdout + done.stderr


def test_a_terminal_starts_in_the_directory_of_its_session(box):
    editor = Editor(box)
    places = {name: box.mkdir(box.ws / name) for name in ("new", "loaded")}
    editor.new_session("new", places["new"])
    editor.ask_agent("session/load", {}, sessionId="loaded", cwd=str(places["loaded"]), mcpServers=[])
    for session, place in {**places, "main": box.ws}.items():
        assert editor.run("pwd", session)["output"] == f"{place}\n"
        assert Session(box, id=editor.session).events("call/started")[-1]["directory"] == str(place)
    assert editor.run("pwd", "new", cwd=str(box.ws))["output"] == f"{box.ws}\n"


def test_the_directory_of_a_session_grants_nothing(box):
    editor = Editor(box)
    editor.new_session("outside", box.out)
    box.setup(f"touch {box.out}/f; rm {box.out}/f")
    assert editor.run(f"touch {box.out}/f", "outside")["exitStatus"]["exitCode"] == 1
    assert not (box.out / "f").exists()


def test_a_later_version_is_negotiated_down(box):
    editor = Editor(box)
    for spoken in (1, 2):
        request = editor.exchange("initialize", protocolVersion=2, kept="as it is")
        assert request["params"] == {"protocolVersion": 1, "kept": "as it is"}
        editor.send(id=request["id"], result={"protocolVersion": spoken})
        reply = editor.wait_for(request["id"])
        assert reply["result"] == {"protocolVersion": 1} if spoken == 1 else "version 1" in reply["error"]["message"]


def test_an_added_directory_grants_nothing_and_the_person_is_told(box):
    editor = Editor(box)
    editor.ask_agent("session/new", {"sessionId": "more"}, cwd=str(box.ws), mcpServers=[],
                     additionalDirectories=[str(box.mkdir(box.ws / "inside")), str(box.out)])
    editor.request("fs/write_text_file", "more", path=str(box.out / "f"), content="")
    assert len(editor.asked) == 1 and not (box.out / "f").exists()
    editor.close()
    [note] = [line for line in editor.process.stderr if "the editor added" in line]
    assert note.endswith(f"--write {box.out}\n")


def test_the_editor_sees_output_while_the_command_runs(box):
    editor = Editor(box)
    # Each line waits for the test, but not for ever, so that the command also ends if no update comes.
    script = 'for n in 1 2; do read -t 15 <>next || exit 1; echo "line $n"; done; read -t 15 <>next'
    box.setup("mkfifo next")
    with open(box.ws / "next", "r+b", buffering=0) as fifo:
        terminal = editor.request("terminal/create", command=script)["result"]
        call = {"sessionUpdate": "tool_call", "toolCallId": "call", "title": "Run",
                "content": [{"type": "terminal", **terminal}]}
        editor.send(method="session/update", params={"sessionId": "main", "update": call})
        for shown in ("tool_call", "line 1", "line 1\\nline 2"):
            while not editor.updates or shown not in json.dumps(editor.updates[-1]):
                editor.next_message()
            assert "exitStatus" not in editor.request("terminal/output", **terminal)["result"]
            fifo.write(b"\n")
        assert editor.finish(terminal)["exitStatus"]["exitCode"] == 0
    later = {(update["sessionUpdate"], update["toolCallId"]) for update in editor.updates[1:]}
    assert later == {("tool_call_update", "call")}


def test_an_agent_whose_end_cannot_be_logged_says_so(box):
    editor = Editor(box)
    Session(box, id=editor.session).file.chmod(0o400)
    editor.close()
    assert "could not be logged" in editor.process.stderr.read()


def test_the_session_shows_the_agents_policy_whatever_the_config_becomes(box):
    session = Session(box, id=Editor(box).session)
    box.configure('mode = "read-only"\napproval = "never"')
    assert (session.show()["mode"], session.show()["approval"]) == ("workspace-write", "ask")


def test_an_editor_that_reads_nothing_can_still_leave(box):
    flood = """yes '{"jsonrpc": "2.0", "method": "note", "params": {"text": "%s"}}'""" % ("x" * 10_000)
    bridge = box.start(box.program, "acp", "--", "sh", "-c", flood, stdin=subprocess.PIPE)
    assert bridge.stdout.read(1) == "{"
    bridge.stdin.close()
    assert bridge.wait(PATIENCE) == 0
    assert box.processes() == []


def test_the_agents_key_does_not_reach_its_terminals(box):
    box.configure('[agents.mine]\nprogram = "cat"\nsecrets = ["MINE_API_KEY"]')
    editor = Editor(box, "--preset", "strict", env={"MINE_API_KEY": "own"})
    assert editor.run('echo "[$MINE_API_KEY]"')["output"] == "[]\n"


def test_the_agents_state_can_be_a_file(box):
    state = box.write(box.home / "state.json", "old")
    bridge = box.start(box.program, "acp", "--agent-state", state, "--", "sh", "-c", f"printf new >{state}",
                       stdin=subprocess.PIPE)
    assert bridge.wait(PATIENCE) == 0 and state.read_text() == "new"


def test_a_profile_changes_nothing_under_full_access(box):
    box.configure('[agents.sh]\nstate = ["~/.sh"]\narguments = ["-e"]\nenvironment = ["OWN_SANDBOX=off"]')
    bridge = box.start(box.program, "acp", "--mode", "danger-full-access", "--", "sh", "-c",
                       'false; echo "[$OWN_SANDBOX]" >seen', stdin=subprocess.PIPE)
    assert bridge.wait(PATIENCE) == 0
    assert (box.ws / "seen").read_text() == "[]\n" and not (box.home / ".sh").exists()

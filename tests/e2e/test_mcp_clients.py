"""`cordon mcp` under the official TypeScript clients. CORDON_UPDATE_SNAPSHOTS=1 rewrites the snapshots."""
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from mcp_client import ALLOW, DECLINE, WHY, Lines, Result

DRIVER = Path(__file__).parents[1] / "clients/node_modules/.built/drive.js"
SNAPSHOTS = Path(__file__).parent / "snapshots"


class Official(Lines):
    def __init__(self, box, sdk, *flags):
        assert DRIVER.exists(), "run scripts/install-clients"
        # The driver keeps the tests' own user, who can read the checkout; the server gets the box's.
        as_user = ["setpriv", f"--reuid={box.uid}", f"--regid={box.uid}", "--clear-groups"] if box.uid else []
        command, *args = [*as_user, box.program, "mcp", *flags]
        settings = json.dumps({"sdk": sdk, "command": command, "args": args})
        super().__init__(box.start(shutil.which("node"), DRIVER, settings, stdin=subprocess.PIPE,
                                   user=None, group=None, extra_groups=None))
        self.introduction = self.receive()
        assert self.introduction.get("version") == {1: None, 2: "2026-07-28"}[sdk]
        self.transcript = []

    def attempt(self, name, reply=None, **arguments):
        self.send_text(json.dumps({"name": name, "arguments": arguments, "reply": reply}) + "\n")
        return self.receive()

    def call(self, name, reply=None, **arguments):
        outcome = self.attempt(name, reply, **arguments)
        assert "result" in outcome and len(outcome["asked"]) == (reply is not None), outcome
        result = Result(outcome["result"], outcome["asked"])
        for form in result.asked:
            assert arguments["justification"] in form["message"] and arguments.get("command", "") in form["message"]
        answer = [f"(the person's answer: {reply['action']})"] if reply else []
        self.transcript += [f">>> {name} {json.dumps(arguments)}", *answer, result.text.rstrip("\n"), ""]
        return result


@pytest.fixture(params=[1, 2], ids=["sdk1", "sdk2"])
def connect(request, box):
    clients = []

    def start(*flags):
        clients.append(Official(box, request.param, *flags))
        return clients[-1]

    yield start
    for client in clients:
        assert client.close() == 0
    assert box.processes() == []


def check_snapshot(name, text, box):
    text = text.replace(str(box.root), "/box")
    if os.environ.get("CORDON_UPDATE_SNAPSHOTS"):
        (SNAPSHOTS / name).write_text(text)
    assert text == (SNAPSHOTS / name).read_text()


def test_what_the_model_is_told_first(box, connect):
    introduction = connect().introduction
    lines = [introduction["instructions"], ""]
    for tool in introduction["tools"]:
        schema = tool["inputSchema"]
        hints = ", ".join(sorted(name for name, holds in tool["annotations"].items() if holds))
        lines += [f"## {tool['name']} ({hints})", tool["description"]]
        lines += [f"- {name}{'' if name in schema.get('required', []) else '?'}: {field.get('enum', field['type'])}. "
                  f"{field['description']}" for name, field in schema["properties"].items()] + [""]
    check_snapshot("mcp_introduction.txt", "\n".join(lines), box)


def test_refused_asked_granted_written_and_then_rejected(box, connect):
    client = connect("--mode", "read-only")
    command = "echo one 2>/dev/null > notes"  # The wording of the error differs between backends.
    client.call("bash", command=command)
    assert not (box.ws / "notes").exists()
    client.call("bash", ALLOW, command=command, sandbox_permissions="workspace-write", **WHY)
    assert (box.ws / "notes").read_text() == "one\n"

    change = {"file_path": "notes", "old_string": "one", "new_string": "two"}
    assert client.call("edit", **change).code == "FS_SANDBOX_DENIED"
    client.call("edit", ALLOW, **change, writable_paths=[str(box.ws / "notes")], **WHY)
    assert (box.ws / "notes").read_text() == "two\n"

    rejected = client.call("bash", DECLINE, command="touch ../out/f", sandbox_permissions="danger-full-access", **WHY)
    assert 'the user rejected escalating this command to "danger-full-access"' in rejected.text
    client.call("write", DECLINE, file_path="../out/f", content="x", writable_paths=[str(box.out)], **WHY)
    assert list(box.out.iterdir()) == []
    client.call("bash", command="cat notes; echo oops >&2; exit 3")
    check_snapshot("mcp_escalation.txt", "\n".join(client.transcript), box)


@pytest.mark.parametrize("network", ["on", "off"])
def test_a_dev_server_is_fetched_by_a_later_call(box, connect, network):
    client = connect("--network", network)
    box.backend = client.call("bash", command="true")["sandbox"]["backend"]
    if network == "off" and not box.has_loopback():
        pytest.skip("before ABI 4, a closed network on landlock has no loopback")
    client.call("write", file_path="index.html", content="served\n")
    job = client.call("bash", command="python3 -u -m http.server 0 --bind 127.0.0.1", run_in_background=True)["job_id"]
    port = client.call("job_output", job_id=job, wait_for="/) ...")["stdout"].split(" port ")[1].split()[0]
    fetch = f"curl -s http://127.0.0.1:{port}/"
    assert client.call("bash", command=fetch)["stdout"] == "served\n"
    assert "GET /" in client.call("job_output", job_id=job, wait_for="GET /")["stderr"]
    assert not client.call("job_kill", job_id=job)["running"]
    assert client.call("bash", command=fetch)["exit_code"] == 7
    client.call("bash", command="sleep 600", run_in_background=True)


def test_a_whole_task(box, connect):
    box.write(box.ws / "add.c", "int add(int a, int b) { return a - b; }\n")
    box.setup("git init -q . && git add . && git commit -qm start")
    client = connect()
    client.call("write", file_path="tests/add.c", content="int add(int, int);\nint main() { return add(2, 2) != 4; }\n")
    build = "mkdir -p build && cc add.c tests/add.c -o build/check && build/check"
    assert client.call("bash", command=build)["exit_code"] == 1
    assert client.call("read", file_path="add.c")["content"] == "1\tint add(int a, int b) { return a - b; }\n"
    client.call("edit", file_path="add.c", old_string="a - b", new_string="a + b")
    assert client.call("bash", command=build)["exit_code"] == 0
    committed = client.call("bash", command="git add add.c tests && git commit -qm 'Fix add'")
    assert committed["exit_code"] == 0 and not committed["sandbox"]["denied"]
    assert box.setup("git show --format=%s --name-only").split() == ["Fix", "add", "add.c", "tests/add.c"]
    assert box.setup("git status --porcelain") == "?? build/\n"


def test_protocol_errors_reach_the_caller(connect):
    client = connect()
    assert client.attempt("nothing")["error"]["code"] == -32602
    assert client.attempt("write", file_path="f", content="x" * (8 << 20))["error"]["code"] == -32600
    assert client.call("job_list")["jobs"] == []

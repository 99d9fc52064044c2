"""The protocol side of `cordon mcp`: bad messages, concurrency, cancellation, questions and shutdown."""
import json
import signal
import subprocess

import pytest

from box import PATIENCE, wait_until
from mcp_client import ALLOW, DECLINE, WHY, Client, Result, at_work, stateless

WIDER = {"command": "touch ../out/f", "sandbox_permissions": "danger-full-access", **WHY}
# The tool, its arguments, and the one that is wrong.
BAD_ARGUMENTS = [
    ("bash", {}, "command"), ("bash", {"command": 7}, "command"), ("write", {"file_path": "f"}, "content"),
    *(("bash", {"command": "touch f", name: value}, name) for name, value in [
        ("timeout", 5), ("timeoutMs", -1), ("timeoutMs", 0.5), ("mode", "x"), ("writable_paths", [7]),
        ("run_in_background", "no")]),
]


def request(method="tools/call", **params):
    return json.dumps({"method": method, "params": params, "jsonrpc": "2.0", "id": "x"})


def test_bad_messages_get_an_error_and_the_server_lives(box):
    client = Client(box)
    for line, code, reply_id in [
        ("{", -32700, None), ("\udcff", -32700, None), ("{}\0", -32700, None),
        (request(name="?").replace("?", "\\ud800"), -32700, "x"),
        ("[]", -32600, None), ("7", -32600, None), ('{"id":1,"method":"ping"}', -32600, 1),
        ('{"jsonrpc":"2.0","id":1,"method":7}', -32600, 1), ('{"jsonrpc":"2.0","id":[],"method":"ping"}', -32600, None),
        ('{"jsonrpc":"2.0","id":1,"method":"ping","params":7}', -32602, 1),
        (request("nothing"), -32601, "x"), (request(name=7), -32602, "x"), (request(name="nothing"), -32602, "x"),
        (request(name="bash", arguments=[]), -32602, "x"),
        (request(_meta={"io.modelcontextprotocol/protocolVersion": "1999-01-01"}), -32022, "x"),
        (request(pad='"}' * (3 << 20)), -32600, "x"),
        (request(pad="?").replace('"?"', "[" * 100_000 + "]" * 100_000), -32600, "x"),
        (request(pad=dict.fromkeys(range(2000))), -32600, "x"), (request(pad=[0] * 300_000), -32600, "x"),
    ]:
        client.send_text(line + "\n")
        reply = client.receive()
        assert (reply["error"]["code"], reply["id"]) == (code, reply_id), line[:200]
    client.send_text('\r\n{"jsonrpc":"2.0","method":"nothing"}\r\n{"jsonrpc":"2.0","id":"stray","result":{}}\n')
    assert client.bash("ls")["stdout"] == ""


@pytest.mark.parametrize("more", [{}, {"_meta": stateless()}], ids=["2025-11-25", "2026-07-28"])
def test_bad_arguments_are_a_result_that_the_model_can_read(box, more):
    client = Client(box)
    for name, arguments, wrong in BAD_ARGUMENTS:
        result = Result(client.request("tools/call", name=name, arguments=arguments, **more)["result"])
        assert (result.failed, result.code) == (True, "INVALID_ARGUMENTS") and wrong in result.text
    assert client.request("tools/call", name="nothing", **more)["error"]["code"] == -32602
    assert client.bash("ls")["stdout"] == ""


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18"])
def test_bad_arguments_are_a_protocol_error_in_older_versions(box, version):
    client = Client(box, version=version)
    for name, arguments, wrong in BAD_ARGUMENTS:
        error = client.request("tools/call", name=name, arguments=arguments)["error"]
        assert error["code"] == -32602 and wrong in error["message"]
    assert not list(box.ws.iterdir())


def test_calls_run_at_once(box):
    client = Client(box)
    box.setup("mkfifo meeting")
    reader = client.begin_call("bash", command="cat meeting")
    client.begin_call("bash", command="echo met > meeting")
    replies = {reply["id"]: Result(reply["result"]) for reply in (client.receive(), client.receive())}
    assert replies[reader]["stdout"] == "met\n"


def test_200_concurrent_calls_within_the_usual_descriptor_limit(box):
    client = Client(box, wrapper=["prlimit", "--nofile=1024"])
    expected = {client.begin_call("bash", command=f"sleep 0.2; echo {n}; exit {n % 7}"): n for n in range(200)}
    contexts = 0
    while expected:
        reply = client.receive()
        n, result = expected.pop(reply["id"]), Result(reply["result"])
        assert (result.get("stdout"), result.get("exit_code")) == (f"{n}\n", n % 7), result
        contexts += "policy_context" in result
    assert contexts == 1


def test_concurrent_edits_of_one_file_all_land(box):
    path = box.write(box.ws / "f", "".join(f"<{n}>" for n in range(30)))
    client = Client(box)
    for n in range(30):
        client.begin_call("edit", file_path="f", old_string=f"<{n}>", new_string="x")
    assert not any(client.receive()["result"]["isError"] for _ in range(30))
    assert path.read_text() == "x" * 30


def test_progress_then_cancellation_with_no_reply(box):
    client = Client(box)
    number = client.begin("tools/call", name="bash", arguments={"command": "echo step 1; sleep 600"},
                          _meta={"progressToken": "p"})
    while (progress := client.receive()["params"]).get("message") != "step 1":
        pass
    assert progress["progressToken"] == "p" and progress["progress"] >= 1
    client.send(id=number, method="tools/call", params={"name": "job_list"})
    client.send(method="notifications/cancelled", params={"requestId": number})
    wait_until(client.is_idle, "the command to end")
    last, replies = client.begin_call("job_list"), []
    while (message := client.receive()).get("id") != last:
        replies += [message] if "id" in message else []
    assert [reply["error"]["message"] for reply in replies] == ["this id is in use"]
    assert "policy_context" in Result(message["result"])


@pytest.mark.parametrize("parting", [None, signal.SIGTERM, signal.SIGKILL], ids=["eof", "term", "kill"])
def test_everything_ends_when_the_client_goes(each_backend, parting):
    box = each_backend
    client = Client(box)
    client.bash("setsid sleep 600 & sleep 600", run_in_background=True)
    client.call("terminal_open", wait_for="$ ")
    client.begin_call("bash", command="touch started; sleep 600")
    wait_until((box.ws / "started").exists)
    client.process.send_signal(parting) if parting else client.process.stdin.close()
    assert client.process.wait(30) == (-9 if parting == signal.SIGKILL else 0)
    wait_until(lambda: box.processes() == [], "every process to end")


@pytest.mark.parametrize("replies", [1, 12], ids=["one reply", "past the backlog"])
def test_a_client_that_reads_nothing_can_still_cancel_and_leave(box, replies):
    server = box.start(box.program, "mcp", stdin=subprocess.PIPE)

    def send(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

    send(id="slow", method="tools/call", params={"name": "bash", "arguments": {"command": "touch started; sleep 600"}})
    wait_until((box.ws / "started").exists)
    # A reply repeats its request's id.
    for number in range(replies):
        send(id=f"{number:1000000}", method="tools/call", params={"name": "job_list"})
    assert server.stdout.read(1) == "{"
    send(id=1, method="ping")
    send(method="notifications/cancelled", params={"requestId": "slow"})
    wait_until(lambda: at_work(box) == {server.pid}, "the command to end")
    server.stdin.close()
    assert server.wait(PATIENCE) == 0


def test_piped_requests_are_answered_and_an_unused_session_is_not_kept(box):
    assert json.loads(box.cordon("mcp", input=request("server/discover")).stdout)["result"]["resultType"] == "complete"
    assert list(box.home.glob(".local/state/cordon/**/*.jsonl")) == []
    write = request(name="write", arguments={"file_path": "f", "content": ""})
    assert "Created" in box.cordon("mcp", input=write).stdout
    assert len(list(box.home.glob(".local/state/cordon/**/*.jsonl"))) == 1


def test_only_an_explicit_yes_is_a_yes(box):
    client = Client(box)
    for reply, code in [(DECLINE, "APPROVAL_REJECTED"), ({"action": "cancel"}, "APPROVAL_CANCELLED"),
                        ({"action": "accept", "content": {"approve": False}}, "APPROVAL_REJECTED"),
                        ({"action": "accept"}, "APPROVAL_UNAVAILABLE"), ("yes", "APPROVAL_UNAVAILABLE"),
                        ({"action": "accept", "content": {"approve": "true"}}, "APPROVAL_UNAVAILABLE")]:
        assert client.call("bash", reply, **WIDER).code == code
    assert list(box.out.iterdir()) == []


def test_a_yes_after_cancellation_runs_nothing(box):
    client = Client(box)
    number = client.begin_call("bash", **WIDER)
    question = client.receive()
    client.send(method="notifications/cancelled", params={"requestId": number})
    assert client.receive()["params"] == {"requestId": question["id"]}
    client.send(id=question["id"], result=ALLOW)
    assert client.close() == 0
    assert [event["outcome"] for event in client.events("approval/decided")] == ["cancelled"]
    assert list(box.out.iterdir()) == []


def test_a_client_that_cannot_ask_falls_back_to_the_approver(box):
    assert Client(box, can_ask=False).call("bash", **WIDER).code == "APPROVAL_UNAVAILABLE"
    approver = box.write(box.home / "approver", "#!/bin/sh\necho allowed-once\n", 0o755)
    assert Client(box, "--approver", approver).call("bash", DECLINE, **WIDER).code == "APPROVAL_REJECTED"
    assert list(box.out.iterdir()) == []
    Client(box, "--approver", approver, can_ask=False).call("bash", **WIDER)
    assert (box.out / "f").exists()


def call_stateless(client, arguments, state=None):
    answer = {"requestState": state, "inputResponses": {"approval": ALLOW}} if state else {}
    return client.request("tools/call", name="bash", arguments=arguments, _meta=stateless(elicitation={}), **answer)


def test_a_request_state_is_single_use_and_bound_to_its_arguments(box):
    client = Client(box, can_ask=False)
    assert "error" in call_stateless(client, WIDER, "guessed")
    state = call_stateless(client, WIDER)["result"]["requestState"]
    changed = call_stateless(client, {**WIDER, "command": "touch ../out/g"}, state)
    assert "other arguments" in changed["error"]["message"]
    assert "error" in call_stateless(client, WIDER, state)
    assert list(box.out.iterdir()) == []

    state = call_stateless(client, WIDER)["result"]["requestState"]
    assert call_stateless(client, dict(reversed(WIDER.items())), state)["result"]["resultType"] == "complete"
    (box.out / "f").unlink()
    assert "error" in call_stateless(client, WIDER, state)
    assert list(box.out.iterdir()) == []
    assert len(client.events("approval/asked")) == 2


def test_a_repeat_without_the_answer_is_asked_again_and_each_result_names_the_server(box):
    client = Client(box, can_ask=False)
    first = call_stateless(client, WIDER)["result"]
    again = client.request("tools/call", name="bash", arguments=WIDER, _meta=stateless(elicitation={}),
                           requestState=first["requestState"])["result"]
    assert (again["resultType"], again["inputRequests"]) == ("input_required", first["inputRequests"])
    assert list(box.out.iterdir()) == []
    done = call_stateless(client, WIDER, again["requestState"])["result"]
    assert (box.out / "f").exists() and len(client.events("approval/asked")) == 1
    for result in (first, done, client.request("tools/list", _meta=stateless())["result"]):
        assert result["_meta"]["io.modelcontextprotocol/serverInfo"] == client.introduction["serverInfo"]


def test_a_batch_gets_one_reply_in_the_version_that_has_batches(box):
    def bash(number, command):
        return {"id": number, "method": "tools/call", "params": {"name": "bash", "arguments": {"command": command}}}

    def send(client, *messages):
        client.send_text(json.dumps([{"jsonrpc": "2.0", **message} for message in messages]) + "\n")

    client = Client(box, version="2025-03-26")
    send(client, {"method": "notifications/initialized"})
    send(client, bash("a", "echo one"), {"id": "b", "method": "ping"}, bash("c", "sleep 600"), {"id": "d"},
         {"id": "e", "method": "initialize"}, {"method": "notifications/cancelled", "params": {"requestId": "c"}})
    replies = {reply["id"]: reply for reply in client.receive()}
    assert Result(replies.pop("a")["result"])["stdout"] == "one\n" and replies.pop("b")["result"] == {}
    assert {number: reply["error"]["code"] for number, reply in replies.items()} == {"d": -32600, "e": -32600}
    for refusing, count in [(client, 0), (client, 257), (Client(box), 1)]:
        send(refusing, *[bash(number, "touch f") for number in range(count)])
        assert refusing.receive()["error"]["code"] == -32600
    assert list(box.ws.iterdir()) == []


def test_a_request_state_expires(box):
    box.configure("[escalation]\nprompt_timeout = 0.1\n")
    client = Client(box)
    state = call_stateless(client, WIDER)["result"]["requestState"]
    wait_until(lambda: client.events("approval/decided"))
    assert "expired" in call_stateless(client, WIDER, state)["error"]["message"]
    assert list(box.out.iterdir()) == []

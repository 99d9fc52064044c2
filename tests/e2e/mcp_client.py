"""A bare JSON-RPC client of `cordon mcp`, for what a well-behaved client would never send."""
import itertools
import json
import queue
import re
import subprocess
import threading
from pathlib import Path

from box import IN_TARGET, PATIENCE

ALLOW = {"action": "accept", "content": {"approve": True}}
KEEP = {"action": "accept", "content": {"approve": True, "keep": True}}
DECLINE = {"action": "decline"}
WHY = {"justification": "the task needs it"}


def stateless(**capabilities):
    """The _meta of a request in the generation that has no handshake."""
    return {"io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": capabilities}


def command_line(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes().rstrip(b"\0")
    except OSError:
        return b""


def waiting_launchers(box, ending=b"--standby"):
    return [pid for pid in box.processes() if command_line(pid).endswith(ending)]


def at_work(box):
    """Its processes, less those that only wait for the next call, and the two ends of a target's connection."""
    ends = re.compile(rb"^/usr/bin/(ssh|podman)\0|serve-target")
    connection = {pid for pid in box.processes() if ends.search(command_line(pid))}
    return set(box.processes()) - {*waiting_launchers(box), *waiting_launchers(box, b"sandbox-session"), *connection}


class NotStarted(Exception):
    """cordon refused its settings. The argument is its message."""


def announced_session(server):
    line = server.stderr.readline()
    if line.startswith("cordon: session "):
        return line.split()[-1]
    assert server.wait(PATIENCE) == 125, line
    raise NotStarted(line + server.stderr.read())


class Result(dict):
    """A tool's structured result, with the rest as attributes."""

    def __init__(self, result, asked=()):
        super().__init__(result["structuredContent"])
        self.text, self.failed, self.asked = result["content"][0]["text"], result["isError"], list(asked)
        self.code = self.get("error", {}).get("code")


class Lines:
    """The JSON lines that a process prints."""

    def __init__(self, process):
        self.process = process
        self._lines = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line)
        self._lines.put(None)

    def send_text(self, text):
        self.process.stdin.write(text)
        self.process.stdin.flush()

    def receive(self):
        line = self._lines.get(timeout=PATIENCE)
        assert line is not None, self.process.stderr.read()
        return json.loads(line.encode())

    def close(self):
        self.process.stdin.close()
        return self.process.wait(PATIENCE)


class Client(Lines):
    def __init__(self, box, *flags, can_ask=True, version="2025-11-25", wrapper=(), **options):
        place = [*(["--backend", box.backend] if box.backend else []), *([] if "--in" in flags else IN_TARGET)]
        super().__init__(box.start(*wrapper, box.program, "mcp", *place, *flags, stdin=subprocess.PIPE, **options))
        self.box = box
        self._ids = itertools.count(1)
        self.session = announced_session(self.process)
        self.introduction = self.request("initialize", protocolVersion=version,
                                         capabilities={"elicitation": {}} if can_ask else {})["result"]

    def is_idle(self):
        """Whether all that is left is the server and the one launcher that it keeps waiting."""
        return at_work(self.box) == {self.process.pid} and len(waiting_launchers(self.box)) == 1

    def send(self, **message):
        self.send_text(json.dumps({"jsonrpc": "2.0", **message}) + "\n")

    def begin(self, method, **params):
        self.send(id=(number := next(self._ids)), method=method, params=params)
        return number

    def begin_call(self, name, **arguments):
        return self.begin("tools/call", name=name, arguments=arguments)

    def request(self, method, **params):
        number = self.begin(method, **params)
        response = self.receive()
        assert response["id"] == number, response
        return response

    def call(self, name, reply=None, **arguments):
        """`reply` is what the person says; without one, nobody may be asked."""
        number, asked = self.begin_call(name, **arguments), []
        while (message := self.receive()).get("method") == "elicitation/create":
            assert reply, message
            asked.append(message["params"])
            self.send(id=message["id"], result=reply)
        assert message["id"] == number and "result" in message, message
        return Result(message["result"], asked)

    def bash(self, command, **arguments):
        return self.call("bash", command=command, **arguments)

    def set(self, *flags):
        done = self.box.cordon("session", "set", self.session, *flags)
        assert done.returncode == 0, done.stderr

    def events(self, kind):
        lines = self.box.cordon("session", "log", self.session, "--json").stdout.splitlines()
        return [event for event in map(json.loads, lines) if event["type"] == kind]

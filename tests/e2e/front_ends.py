"""One driver for each way into cordon. Each takes the same settings and requests, and tells what it saw alike.

Settings are spelled as in the C API: "hide=~/keys". `lacks` names what a front end does not have, and why.
"""
import json
import os
import re
import select
from dataclasses import dataclass, field

from acp_client import Editor
from box import PATIENCE, refusals
from mcp_client import ALLOW, DECLINE, KEEP, Client, NotStarted

JUSTIFICATION = "the task needs it"
SUGGESTIONS = {"write": "suggested_writes", "read": "suggested_reads", "socket": "suggested_sockets",
               "host": "suggested_hosts"}

NO_FILES = {"files": "it only runs commands"}
NO_SESSION = {"session": "the call names none", "given session": "the call names none"}
NO_WIDENING = {"widening settings": "under a session that was made earlier, settings can only narrow"}
NO_ARGV = {"argv": "it takes shell code"}
NO_DEFAULT_MODE = {"default mode": "a library call that names no mode is read-only"}
OWN_SESSION = {"given session": "it makes a session of its own"}


@dataclass
class Seen:
    """What a front end told its caller about one request."""
    ok: bool = False
    # All the text: the output, and cordon's messages.
    text: str = ""
    # cordon's error code, if the request failed or did not run.
    code: str | None = None
    exit_code: int | None = None
    timed_out: bool = False
    refusals: set = field(default_factory=set)
    suggested: dict = field(default_factory=dict)
    questions: list = field(default_factory=list)


def seen_in(result, text, questions):
    """From a result in the form of `cordon run --json`."""
    sandbox, error = result.get("sandbox", {}), result.get("error", {})
    return Seen(ok=not error and result.get("exit_code", 0) == 0, text=text + error.get("message", ""),
                code=error.get("code"), exit_code=result.get("exit_code"), timed_out=result.get("timed_out", False),
                refusals=refusals(result) if "denials" in sandbox else set(), questions=questions,
                suggested={kind: sandbox[key] for kind, key in SUGGESTIONS.items() if sandbox.get(key)})


def as_flags(settings):
    switches = {"require-full=true": ["--require-full"], "watch=false": ["--no-watch"],
                "undo=true": ["--undo"], "dry-run=true": ["--dry-run"]}
    return [word for setting in settings for word in switches.get(setting, f"--{setting}".split("=", 1))]


def parted(settings, *names):
    """The settings with those names, and the others."""
    named = [setting for setting in settings if setting.split("=")[0] in names]
    return named, [setting for setting in settings if setting not in named]


def escalation_settings(grant):
    settings = [f"escalate={value}" if kind == "mode" else f"escalate-{kind}={value}"
                for kind, values in grant.items() for value in values]
    return [*settings, f"justification={JUSTIFICATION}"] if grant else []


def as_argv(command):
    return ["bash", "-c", command] if isinstance(command, str) else command


class FrontEnd:
    """Its constructor raises NotStarted for bad settings, unless it only meets them with a request."""
    session = None
    # Whether cordon asks for the retry by itself. Elsewhere the caller repeats its request with the grant.
    offers_retry = False

    def __init__(self, box, settings):
        self.box, self.settings = box, settings

    def move_into_session(self):
        own, self.settings = parted(self.settings, "mode", "preset", "workspace", "in")
        self.session = self.new_session(own)
        self.settings.append(f"session={self.session}")

    def new_session(self, settings):
        done = self.box.cordon("session", "new", *as_flags(settings))
        if done.returncode == 125:
            raise NotStarted(done.stderr)
        return done.stdout.strip()

    def close(self):
        pass


class Cli(FrontEnd):
    lacks = NO_FILES | NO_SESSION

    def run(self, command, grant, answer, timeout):
        settings = [*self.settings, *escalation_settings(grant), *([f"timeout={timeout}"] if timeout else [])]
        argv = [self.box.program, "run", "--json", *as_flags(settings), "--", *as_argv(command)]
        process, questions = self.start_at_terminal(argv, answer) if answer else (self.box.start(*argv), [])
        output, errors = process.communicate(timeout=PATIENCE)
        result = json.loads(output)
        assert "error" not in result or process.returncode == 125
        return seen_in(result, result.get("stdout", "") + result.get("stderr", "") + errors, questions)

    def start_at_terminal(self, argv, answer):
        self.close()
        keyboard, line = self.terminal = os.openpty()
        process = self.box.start("setsid", "--ctty", *argv, stdin=line, start_new_session=False)
        screen = b""
        while not re.search(rb"\[y/(s/p/)?N\]", screen):
            if keyboard not in select.select([keyboard, process.stdout], [], [], PATIENCE)[0]:
                return process, []
            screen += os.read(keyboard, 4096)
        os.write(keyboard, {"once": b"y\r", "keep": b"s\r", "no": b"n\r"}[answer])
        return process, [screen.decode()]

    def close(self):
        for descriptor in vars(self).pop("terminal", ()):
            os.close(descriptor)


class CliInSession(Cli):
    lacks = NO_FILES | NO_WIDENING

    def __init__(self, box, settings):
        super().__init__(box, settings)
        self.move_into_session()


class CApi(FrontEnd):
    lacks = NO_FILES | NO_SESSION | NO_DEFAULT_MODE

    def __init__(self, box, settings):
        self.context, settings = parted(settings, "backend", "config")
        if not parted(settings, "mode", "preset")[0]:
            settings.append("mode=workspace-write")
        if not parted(settings, "workspace")[0]:
            settings.append("workspace=.")
        super().__init__(box, settings)

    def drive(self, action, *arguments):
        done = self.box.bare(self.box.programs / "helper-c_api", action, *self.context, "--", *arguments)
        assert (done.returncode, done.stderr) == (0, "")
        words = done.stdout.split("\0")
        return dict(zip(words[::2], words[1::2]))

    def run(self, command, grant, answer, timeout):
        limit = [f"timeout-ms={int(timeout * 1000)}"] if timeout else []
        told = self.drive(answer or "none", *self.settings, *escalation_settings(grant), *limit, "--",
                          *as_argv(command))
        questions = [told["question"]] if "question" in told else []
        if "code" in told:
            return seen_in({"error": told}, "", questions)
        result = json.loads(told["result"])
        return seen_in(result, "\n".join([told["stdout"], told["stderr"], *result["sandbox"]["notes"]]), questions)


class CApiInSession(CApi):
    lacks = NO_FILES | NO_WIDENING | NO_DEFAULT_MODE

    def __init__(self, box, settings):
        super().__init__(box, settings)
        self.move_into_session()

    def new_session(self, settings):
        told = self.drive("session", *settings)
        if "code" in told:
            raise NotStarted(told["message"])
        return told["session"]


class Mcp(FrontEnd):
    lacks = NO_ARGV | OWN_SESSION
    FIELDS = {"write": "writable_paths", "read": "readable_paths", "socket": "sockets", "host": "hosts"}

    def __init__(self, box, settings):
        super().__init__(box, settings)
        self.client = Client(box, *as_flags(self.server_settings()))
        self.session = self.client.session

    def server_settings(self):
        return self.settings

    def call(self, tool, grant, answer, **arguments):
        for kind, values in grant.items():
            arguments |= {"sandbox_permissions": values[0]} if kind == "mode" else {self.FIELDS[kind]: values}
            arguments["justification"] = JUSTIFICATION
        result = self.client.call(tool, {"once": ALLOW, "keep": KEEP, "no": DECLINE}.get(answer), **arguments)
        assert result.failed == ("error" in result)
        return seen_in(result, result.text, [form["message"] for form in result.asked])

    def run(self, command, grant, answer, timeout):
        return self.call("bash", grant, answer, command=command, timeoutMs=timeout and int(timeout * 1000))

    def write(self, path, content, grant, answer):
        return self.call("write", grant, answer, file_path=path, content=content)

    def read(self, path, grant, answer):
        return self.call("read", grant, answer, file_path=path)

    def close(self):
        assert self.client.close() == 0


class McpInSession(Mcp):
    lacks = NO_ARGV | NO_WIDENING

    def server_settings(self):
        self.move_into_session()
        return self.settings


class Acp(FrontEnd):
    lacks = NO_ARGV | OWN_SESSION | {"timeout": "the agent keeps the time", "target": "it has no --in",
                                     "named grants": "cordon asks for what was refused; the agent cannot"}
    offers_retry = True

    def __init__(self, box, settings):
        super().__init__(box, settings)
        self.editor = Editor(box, *as_flags(settings))
        self.session = self.editor.session

    def request(self, method, answer, **params):
        self.editor.choice = {"once": "allow_once", "keep": "allow_always"}.get(answer, "reject_once")
        self.editor.asked.clear()
        response = self.editor.request(method, **params)
        if error := response.get("error"):
            seen = Seen(text=error["message"], code=error["data"]["code"])
        elif method == "terminal/create":
            ended = self.editor.finish(response["result"])
            status = ended["exitStatus"]["exitCode"]
            seen = Seen(ok=status == 0, text=ended["output"], exit_code=status)
        else:
            seen = Seen(ok=True, text=(response["result"] or {}).get("content", ""))
        lines = re.findall(r"^\[sandbox: refused: \S+ '(.*)'.* \(rule: (\S+)\)\]$", seen.text, re.MULTILINE)
        seen.refusals = {(rule, path) for path, rule in lines}
        seen.questions = [json.dumps(question["toolCall"]) for question in self.editor.asked]
        return seen

    def run(self, command, grant, answer, timeout):
        return self.request("terminal/create", answer, command=command)

    def write(self, path, content, grant, answer):
        return self.request("fs/write_text_file", answer, path=path, content=content)

    def read(self, path, grant, answer):
        return self.request("fs/read_text_file", answer, path=path)

    def close(self):
        assert self.editor.close() == 0


FRONT_ENDS = {"cli": Cli, "cli_session": CliInSession, "c": CApi, "c_session": CApiInSession,
              "mcp": Mcp, "mcp_session": McpInSession, "acp": Acp}

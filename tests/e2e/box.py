"""One test's private world: a home, a workspace and a directory outside every writable root."""
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

BACKENDS = ["namespace", "bwrap", "landlock"]
USERS = ["ordinary", "root"]
# Not 65534, which a user namespace also shows for every unmapped owner.
ORDINARY_ID = 54321
PATIENCE = 60
# tests/targets/run sets these, to run the table of front ends and the MCP tools in a container or over ssh.
TARGET = os.environ.get("CORDON_TEST_TARGET")
CLIENTS = os.environ.get("CORDON_TEST_CLIENTS")
IN_TARGET = ["--in", TARGET] if TARGET else []
# tests/hosts/run sets this.
EMULATED = os.environ.get("CORDON_HOST") in ("linux-6.1", "linux-6.12", "arm64")

_surveys = {}

# A run in the background or under nohup starts with these ignored, and every command would inherit that.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def remove_tree(path):
    subprocess.run(["sh", "-c", 'rm -rf "$1" 2>/dev/null || { chmod -R u+rwx "$1"; rm -rf "$1"; }', "sh", path],
                   check=True)


def files_below(root):
    """Unlike rglob, this passes over a directory that a running server takes away meanwhile."""
    return [Path(directory, name) for directory, _, names in os.walk(root) for name in names]


def wait_until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE / 3
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def status_field(process, name):
    return re.search(rf"^{name}:\s+(\S+)", Path(f"/proc/{process}/status").read_text(), re.MULTILINE)[1]


def parent_of(process):
    return int(status_field(process, "PPid"))


def refusals(result):
    """The rule and path of each one that is not benign."""
    return {(denial["rule"], denial["path"]) for denial in result["sandbox"]["denials"] if not denial["benign"]}


def why_unusable(box, backend):
    if box.user not in _surveys:
        _surveys[box.user] = json.loads(box.cordon("doctor", "--json").stdout)["backends"]
    status = next(entry for entry in _surveys[box.user] if entry["name"] == backend)
    return None if status["usable"] else status["reason"]


def check_suggestions(facts, flags):
    """None repeats another or a flag that was given, or names a lock or a temporary file."""
    given = " ".join(map(str, flags)).replace("=", " ") + " "
    for key, flag in [("writes", "--write"), ("hosts", "--allow-host"), ("sockets", "--allow-socket")]:
        suggested = facts.get(f"suggested_{key}", [])
        assert len(set(suggested)) == len(suggested), suggested
        assert not [each for each in suggested if f"{flag} {each} " in given], (suggested, flags)
    for path in facts.get("suggested_writes", []):
        is_lock = path.endswith(".lock") and not (os.path.isfile(path) and os.path.getsize(path) > 32)
        assert not is_lock and not re.search(r"\.tmp$|/tmp\.\w{6,}$", path), path


class Box:
    def __init__(self, programs, user, backend):
        self.programs, self.user, self.backend = programs, user, backend
        self.program = str(programs / "cordon")
        self.uid = ORDINARY_ID if user == "ordinary" and os.geteuid() == 0 else None
        self.root = Path(tempfile.mkdtemp(prefix="cordon-test-", dir="/var/tmp")).resolve()
        self.root.chmod(0o755)
        self.own(self.root)
        self.home, self.ws, self.out = (self.mkdir(self.root / name) for name in ("home", "ws", "out"))
        self.env = {"PATH": f"{programs}:/usr/bin:/bin:{os.environ['PATH']}", "HOME": str(self.home),
                    "LANG": "C.UTF-8", "TERM": "xterm",
                    "GIT_AUTHOR_NAME": "test", "GIT_AUTHOR_EMAIL": "test@example.invalid",
                    "GIT_COMMITTER_NAME": "test", "GIT_COMMITTER_EMAIL": "test@example.invalid",
                    **{name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}}
        self.env["PATH"] = ":".join(d for d in self.env["PATH"].split(":") if not d.startswith("/root"))
        if CLIENTS:
            self.env["PATH"] = f"{CLIENTS}:{self.env['PATH']}"
        self._started = []

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()
        remove_tree(self.root)

    def own(self, path):
        if self.uid is not None:
            os.chown(path, self.uid, self.uid, follow_symlinks=False)
        return path

    def mkdir(self, path):
        if not path.exists():
            self.mkdir(path.parent)
            path.mkdir()
            self.own(path)
        return path

    def write(self, path, content="", mode=0o644):
        self.mkdir(path.parent)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.own(path).chmod(mode)
        return path

    def lay_out_submodules(self, count):
        """Submodules 1 to `count` in the workspace's repository, as git lays them out but far faster."""
        for name in map(str, range(1, count + 1)):
            repository = self.ws / ".git/modules" / name
            for folder in ("hooks", "objects", "refs"):
                self.mkdir(repository / folder)
            self.write(repository / "HEAD", "ref: refs/heads/main\n")
            self.write(repository / "config", f"[core]\nworktree = ../../../{name}\n")
            self.write(self.ws / name / ".git", f"gitdir: ../.git/modules/{name}\n")

    def configure(self, text):
        return self.write(self.home / ".config/cordon/config.toml", text)

    def options(self, env=None, **options):
        """Keyword arguments that make subprocess start a program as this box's user."""
        identity = {} if self.uid is None else {"user": self.uid, "group": self.uid, "extra_groups": []}
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if "input" not in options:
            streams["stdin"] = subprocess.DEVNULL
        return {"cwd": self.ws, "env": {**self.env, **(env or {})}, "start_new_session": True, "text": True,
                "errors": "surrogateescape", **identity, **streams, **options}

    def bare(self, *argv, **options):
        return subprocess.run(argv, timeout=PATIENCE, **self.options(**options))

    def setup(self, script, **options):
        """Runs shell code unconfined; it must succeed."""
        done = self.bare("sh", "-ec", script, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, *argv, **options):
        self._started.append(subprocess.Popen(argv, **self.options(**options)))
        return self._started[-1]

    def cordon(self, *arguments, **options):
        return self.bare(self.program, *arguments, **options)

    def run_argv(self, *argv, flags=()):
        return [self.program, "run", *(["--backend", self.backend] if self.backend else []), *flags, "--", *argv]

    def run(self, *argv, flags=(), **options):
        return self.bare(*self.run_argv(*argv, flags=flags), **options)

    def sh(self, script, flags=(), **options):
        return self.run("sh", "-c", script, flags=flags, **options)

    def result(self, script, flags=(), **options):
        """The --json result of shell code."""
        result = json.loads(self.sh(script, flags=["--json", *flags], **options).stdout)
        check_suggestions(result.get("sandbox", {}), flags)
        return result

    def landlock_abi(self):
        why_unusable(self, "landlock")
        return max(entry.get("landlock_abi", 0) for entry in _surveys[self.user])

    def has_loopback(self):
        """Whether a closed network has one, and with it host lists and ports."""
        return self.backend != "landlock" or self.landlock_abi() >= 4

    def processes(self, home=None):
        """The ids of live processes that have this box's home, or another, in their environment."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            try:
                if f"HOME={home or self.home}\0".encode() in (entry / "environ").read_bytes():
                    found.append(int(entry.name))
            except OSError:
                pass
        return found

"""What the launch and workload benchmarks share: a fixture, the rivals' command lines, and an interleaved timer."""
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/e2e"))
from box import Box  # noqa: E402

BACKENDS = ["namespace", "landlock", "bwrap"]
Commands = dict[str, list[str]]


@dataclass
class Bench:
    box: Box

    def cordon(self, backend: str, *flags: str) -> list[str]:
        return [self.box.program, "run", "--backend", backend, *flags, "--"]

    def bubblewrap(self) -> list[str]:
        workspace = str(self.box.ws)
        return ["/usr/bin/bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-pid", "--proc", "/proc",
                "--die-with-parent", "--tmpfs", "/tmp", "--bind", workspace, workspace, "--"]

    def landstrip(self) -> Commands:
        program = self.box.programs / "landstrip"
        policy = {"filesystem": {"allowWrite": [str(self.box.ws), "/tmp", "/dev/null"]}}
        path = self.box.write(self.box.out / "landstrip.json", json.dumps(policy))
        return {"landstrip": [str(program), "run", "-p", str(path), "--"]} if program.exists() else {}

    def medians(self, rounds: int, wrappers: Commands, argv: list[str], undo: str = "") -> dict[str, float]:
        """Microseconds for `argv` under each wrapper. The shell code `undo` runs after each, untimed."""
        words = [word for wrapper in wrappers.values() for word in (";", *wrapper, *argv)][1:]
        done = subprocess.run(["helper-stopwatch", str(rounds), *words], **self.box.options(env={"UNDO": undo}))
        if done.returncode != 0:
            sys.exit(done.stderr)
        return dict(zip(wrappers, map(float, done.stdout.split())))


@contextmanager
def fixture() -> Iterator[Bench]:
    """Runs as an ordinary user, on the disk under /var/tmp."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        os.chmod(directory, 0o755)
        built = Path(sys.argv[1])
        rival = list(built.parent.glob("rivals/node_modules/@landstrip/*/bin/landstrip"))
        subprocess.run(["install", *built.glob("cordon*"), *built.glob("helper-*"), *rival, directory], check=True)
        box = Box(Path(directory), "ordinary", None)
        try:
            yield Bench(box)
        finally:
            box.close()

"""These tests use the installed package; scripts/test-python runs them."""
import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest

import cordon


class Place:
    """A home, a workspace, and a directory outside every writable root."""

    def __init__(self, root):
        self.home, self.ws, self.out = root / "home", root / "ws", root / "out"
        for directory in (self.home, self.ws, self.out):
            directory.mkdir()

    def sandbox(self, **settings):
        return cordon.Sandbox(self.ws, mode="workspace-write", **settings)

    def session(self, **settings):
        return cordon.Session(self.ws, mode="workspace-write", **settings)

    def configure(self, text):
        (self.home / ".config/cordon").mkdir(parents=True)
        (self.home / ".config/cordon/config.toml").write_text(text)

    def processes(self):
        """The commands' live processes. cordon's own can take a moment longer than the call."""
        return [entry.name for entry in Path("/proc").glob("[0-9]*") if self._works_here(entry)]

    def _works_here(self, entry):
        try:
            return (entry / "cwd").readlink() == self.ws and (entry / "exe").readlink().name != "cordon-launch"
        except OSError:
            return False

    def wait_for(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.fixture
def place(monkeypatch):
    root = Path(tempfile.mkdtemp(prefix="cordon-test-", dir="/var/tmp")).resolve()
    for name in [name for name in os.environ if name.startswith(("XDG_", "CORDON_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(root / "home"))
    yield Place(root)
    shutil.rmtree(root)

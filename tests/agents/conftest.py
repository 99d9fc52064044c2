"""Fixtures for the tests of real agents. `tests/tools/run` gives them a network with only loopback."""
import os
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
import box as boxes  # noqa: E402
from agents import AGENTS, INSTALLED  # noqa: E402
from model import Model  # noqa: E402
from screen import Screen  # noqa: E402

boxes.PATIENCE = 120


@pytest.fixture
def box():
    assert os.environ.get("CORDON_TOOLS_INSIDE"), "start these tests with 'make test-agents'"
    made = boxes.Box(Path(os.environ["CORDON_BIN"]), "ordinary", None)
    made.env["PATH"] = f"{made.programs}:{INSTALLED}/conda/bin:{INSTALLED}/node_modules/.bin:/usr/bin:/bin"
    # Claude Code names its directory there after the user alone.
    made.env["TMPDIR"] = str(made.mkdir(made.root / "tmp"))
    made.setup("git init -q; git commit -q --allow-empty -m first")
    yield made
    subprocess.run(["kill", "-9", *map(str, made.processes())], capture_output=True)
    made.close()


@pytest.fixture
def model():
    with Model() as server:
        yield server
        server.shutdown()


@pytest.fixture(params=AGENTS, ids=lambda kind: kind.name)
def agent(request, box, model):
    return request.param(box, model)


@pytest.fixture
def screen(box):
    made = Screen(box, "tmux")
    yield made
    made.tmux("kill-server")

"""Tests of the plain-POSIX launcher and of seatbelt: on a Mac as they are, on Linux through scripts/test-macos."""
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
from box import Box, remove_tree  # noqa: E402


@pytest.fixture(scope="session")
def programs():
    directory = Path(tempfile.mkdtemp(prefix="cordon-bin-", dir="/var/tmp")).resolve()
    directory.chmod(0o755)
    for name in ("cordon", "cordon-launch"):
        shutil.copy(Path(os.environ["CORDON_BIN"]) / name, directory)
    yield directory
    remove_tree(directory)


@pytest.fixture
def box(programs):
    """As the user who runs the tests, who can reach the stand-in."""
    box = Box(programs, "current", None)
    yield box
    box.close()

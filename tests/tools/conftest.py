"""Fixtures for the tests of real toolchains. `tests/tools/run` gives them a network and mounts of their own."""
import ctypes
import os
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
import box as boxes  # noqa: E402
from registry import ADDRESS, HOST, Registry  # noqa: E402
from toolchains import CONDA, INSTALLED  # noqa: E402

CLONE_NEWNS = 0x20000
boxes.PATIENCE = 300


def replace_file(path, text, directory):
    stand_in = directory / Path(path).name
    stand_in.write_text(text)
    stand_in.chmod(0o644)
    subprocess.run(["mount", "--bind", stand_in, path], check=True)


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    """A copy of the programs that an ordinary user can reach. From here on, this process has its own mounts."""
    assert os.environ.get("CORDON_TOOLS_INSIDE"), "start these tests with tests/tools/run"
    assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
    replace_file("/etc/hosts", f"127.0.0.1 localhost {os.uname().nodename}\n{ADDRESS} {HOST}\n",
                 tmp_path_factory.mktemp("etc"))
    directory = Path(subprocess.check_output(["mktemp", "-d", "/var/tmp/cordon-bin-XXXXXX"], text=True).strip())
    directory.chmod(0o755)
    subprocess.run(["install", *Path(os.environ["CORDON_BIN"]).glob("cordon*"), directory], check=True)
    yield directory
    boxes.remove_tree(directory)


@pytest.fixture(scope="session")
def server(programs, tmp_path_factory):
    return Registry(tmp_path_factory.mktemp("packages"), CONDA / "bin/javac")


@pytest.fixture
def registry(server):
    server.is_open = True
    return server


@pytest.fixture
def box(programs, tmp_path):
    """An ordinary user with a fresh home, which the JVM and ssh look up in the user database."""
    made = boxes.Box(programs, "ordinary", None)
    made.env["PATH"] = f"{made.home}/bin:{programs}:{INSTALLED}/bin:/usr/bin:/bin"
    made.env["JAVA_HOME"] = str(CONDA / "lib/jvm")
    user = f"tester:*:{made.uid}:{made.uid}::{made.home}:/bin/sh\n"
    replace_file("/etc/passwd", Path("/etc/passwd").read_text() + user, tmp_path)
    yield made
    subprocess.run(["umount", "-l", "/etc/passwd"], check=True)
    made.close()


def pytest_terminal_summary(terminalreporter):
    recorded = [each for report in terminalreporter.stats.get("passed", []) for each in report.user_properties]
    rows = sorted((text for kind, text in recorded if kind == "row"), key=str.lower)
    heading = ["", "| Tool | `namespace` | `namespace`, `strict` | `bwrap` | `landlock` |", "|---|---|---|---|---|"]
    for line in [*(heading if rows else []), *rows, *(text for kind, text in recorded if kind == "remark")]:
        terminalreporter.write_line(line)

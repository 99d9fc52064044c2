"""Fixtures for tests that drive the built programs. Everything they touch lies in a directory they made."""
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from box import BACKENDS, TARGET, USERS, Box, remove_tree, why_unusable

BUILT = Path(os.environ.get("CORDON_BIN") or Path(__file__).parents[2] / "build/bin")


@pytest.fixture(scope="session")
def programs():
    """A copy of the programs, in a place that an ordinary user can reach."""
    directory = Path(tempfile.mkdtemp(prefix="cordon-bin-", dir="/var/tmp"))
    directory.chmod(0o755)
    for program in [*BUILT.glob("cordon*"), *BUILT.glob("helper-*")]:
        shutil.copy(program, directory)
    yield directory
    remove_tree(directory)


@pytest.fixture
def make_box(programs):
    boxes = []

    def make(user="ordinary", backend=None, needs_loopback=False):
        if user == "root" and os.geteuid() != 0:
            pytest.skip("the tests were not started as root")
        if backend not in (None, "landlock") and (TARGET or "").startswith("podman:"):
            pytest.skip("Docker's seccomp profile allows no namespaces")
        box = Box(programs, user, backend)
        boxes.append(box)
        if backend and (reason := why_unusable(box, backend)):
            if backend in os.environ.get("CORDON_REQUIRE_BACKENDS", "").split(","):
                pytest.fail(f"{backend} is required here but unusable: {reason}")
            pytest.skip(f"{backend} is unusable on this machine: {reason}")
        if needs_loopback and not box.has_loopback():
            pytest.skip("before ABI 4, a closed network on landlock has no loopback")
        return box

    yield make
    for box in boxes:
        box.close()


@pytest.fixture
def box(make_box):
    """An ordinary user, on the backend that cordon picks."""
    return make_box()


@pytest.fixture(params=BACKENDS)
def each_backend(request, make_box):
    """An ordinary user, on every backend in turn."""
    return make_box(backend=request.param)


@pytest.fixture(params=[None, "landlock"], ids=["default", "landlock"])
def each_network(request, make_box):
    """An ordinary user, with each way of closing the network: a namespace, and the watch's connections."""
    return make_box(backend=request.param, needs_loopback=True)


@pytest.fixture(params=[(u, b) for u in USERS for b in BACKENDS], ids="-".join)
def each_host(request, make_box):
    """Root and an ordinary user, on every backend in turn."""
    return make_box(*request.param)


@pytest.fixture(params=[(user, backend) for user in ("ordinary", "root") for backend in ("namespace", "bwrap")],
                ids="-".join)
def with_mounts(request, make_box):
    """Landlock cannot hide a path in a writable directory."""
    return make_box(*request.param)

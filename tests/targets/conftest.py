"""Fixtures for tests in real containers and over real ssh. `run` starts these inside the rig."""
import importlib.util
import os
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

RIG = Path(os.environ["CORDON_RIG"])
spec = importlib.util.spec_from_file_location("e2e", Path(__file__).parents[1] / "e2e/conftest.py")
spec.loader.exec_module(e2e := importlib.util.module_from_spec(spec))
programs, make_box = e2e.programs, e2e.make_box


@pytest.fixture(params=["ordinary", "root"])
def user(request):
    return request.param


@pytest.fixture
def box(make_box):
    return with_clients(make_box())


@pytest.fixture
def each_user(make_box, user):
    return with_clients(make_box(user))


def with_clients(box):
    """Configures podman and docker as a user would. Root's podman needs no service."""
    box.env["DOCKER_HOST"] = f"unix://{RIG}/podman.sock"
    if box.user == "root":
        box.env |= {name: value for name, value in os.environ.items() if name.startswith("CONTAINERS_")}
    else:
        box.env["CONTAINER_HOST"] = box.env["DOCKER_HOST"]
    return box


class Container:
    """`root` is its filesystem, as this machine sees it."""

    def __init__(self, kind, flags):
        self.name = uuid.uuid4().hex[:12]
        self.root = RIG / "roots" / self.name
        self.work = self.root / "work"
        self.flags = ["--in", f"podman:{self.name}"]
        subprocess.run([Path(__file__).parent / "start-container", self.name, kind, *flags], check=True)

    def podman(self, *action):
        subprocess.run(["podman", *action, self.name], check=True, stdout=subprocess.DEVNULL)


@pytest.fixture
def start_container():
    started = []
    yield lambda kind="debian", *flags: started.append(Container(kind, flags)) or started[-1]
    if started:
        subprocess.run(["podman", "rm", "--force", "--time", "0", *(each.name for each in started)], check=True)
    for each in started:
        shutil.rmtree(each.root)


@pytest.fixture
def container(start_container):
    return start_container()

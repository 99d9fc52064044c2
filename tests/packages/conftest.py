"""Fixtures that install the packages of scripts/test-packages, each in a directory of its own."""
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from box import Box, remove_tree

BUILD = Path(os.environ["CORDON_BUILD"])
SOURCE = Path(__file__).parents[2]


def call(*argv, **options):
    """Runs a build or install step, which must succeed."""
    done = subprocess.run([str(word) for word in argv], text=True, capture_output=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def package(pattern):
    (found,) = (BUILD / "packages").glob(pattern)
    return found


def dpkg(root, *arguments):
    return call("dpkg", f"--root={root}", f"--log={root}/log",
                "--force-not-root,bad-path,script-chrootless", *arguments)


def install_deb(root):
    """The new root's database knows only the host's C, C++ and SQLite libraries, so Depends is really checked."""
    database = root / "var/lib/dpkg"
    database.mkdir(parents=True)
    native = call("dpkg", "--print-architecture").strip()
    libraries = [f"{name}:{native}" for name in ("libc6", "libgcc-s1", "libstdc++6", "libsqlite3-0")]
    entry = "Package: ${Package}\nStatus: ${Status}\nArchitecture: ${Architecture}\nVersion: ${Version}\n\n"
    (database / "status").write_text(call("dpkg-query", "-W", "-f", entry, *libraries))
    dpkg(root, "--install", package("*.deb"))
    return root / "usr"


def install_tarball(root):
    call("tar", "-xzf", package("*.tar.gz"), "-C", root)
    (unpacked,) = root.iterdir()
    return unpacked.rename(root / "moved")


def install_with_make(root):
    call("make", "-C", SOURCE, "-o", "library", "install", f"BUILD={BUILD}", f"DESTDIR={root}", "PREFIX=/opt/cordon")
    return root / "opt/cordon"


@pytest.fixture
def place():
    """A directory outside the checkout that an ordinary user can read and a confined command cannot write."""
    directory = Path(tempfile.mkdtemp(prefix="cordon-package-", dir="/var/tmp"))
    directory.chmod(0o755)
    yield directory
    remove_tree(directory)


@pytest.fixture
def box():
    """An ordinary user with no cordon on PATH."""
    made = Box(Path("/usr/bin"), "ordinary", None)
    made.env["PATH"] = "/usr/bin:/bin"
    yield made
    made.close()


@pytest.fixture
def tarball(place):
    return install_tarball(place)

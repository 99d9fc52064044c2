"""Version 0.1 kept a workspace's layers beside its `data`, as `layer` or `layer-DIGEST`."""
import fcntl
import os
import shutil

import pytest

from box import USERS
from sessions import succeeded

LOOK = "cd ~; grep -r '' .npm .cargo 2>/dev/null | sort"


@pytest.fixture(params=USERS)
def box(request, make_box):
    box = make_box(request.param, "namespace")
    box.write(box.home / ".npm/removed", "host\n")
    box.mkdir(box.home / ".cargo")
    return box


def old_entry(box, workspace):
    box.sh("true", cwd=workspace)
    listed = dict(line.split("\t") for line in succeeded(box.cordon("cache", "list")).splitlines())
    shutil.rmtree(box.home / ".cache/cordon/layers")
    return box.home / listed[str(workspace)]


def old_layer(box, layer, files):
    box.write(layer / "lock", mode=0o200)
    for name, text in files.items():
        box.write(layer / f"upper{box.home}" / name, text + "\n")
    return layer


def test_each_kind_of_launch_finds_what_was_built(box):
    entry = old_entry(box, box.ws)
    layer = old_layer(box, entry / "layer", {".cargo/bin/tool": "#!/bin/sh", ".cargo/credentials.toml": "token"})
    old_layer(box, entry / "layer-4be02c1c882e2c6d", {".npm/strict": "built"})
    box.setup(f"cd {layer}/upper$HOME; chmod +x .cargo/bin/tool; ln -s tool .cargo/bin/link; "
              "mkdir .npm; mknod .npm/removed c 0 0")
    assert box.sh(LOOK).stdout == ".cargo/bin/tool:#!/bin/sh\n.cargo/credentials.toml:token\n"
    for hidden in ("@home", "@credentials"):
        assert succeeded(box.sh(f"~/.cargo/bin/link && {LOOK}", flags=["--hide", hidden])) == (
            ".cargo/bin/tool:#!/bin/sh\n.npm/strict:built\n")
    assert sorted(os.listdir(entry)) == ["data", "workspace"]
    succeeded(box.cordon("cache", "prune", "--all"))
    assert box.sh(LOOK, flags=["--hide", "@home"]).stdout == ".npm/removed:host\n"


def test_a_copy_that_was_cut_off_is_started_again(box):
    old_layer(box, old_entry(box, box.ws) / "layer", {".npm/new": "built"})
    box.sh("true", flags=["--hide", "@credentials"])
    [copy] = (box.home / ".cache/cordon/layers").glob("*-*/upper")
    shutil.rmtree(copy.parent)
    draft = old_layer(box, copy.parent.with_name(copy.parent.name + "-draft"), {".npm/new": "bu"})
    assert box.sh("cat ~/.npm/new", flags=["--hide", "@credentials"]).stdout == "built\n" and not draft.exists()


def test_a_layer_from_before_the_last_restart_is_not_taken_for_torn(box):
    old_layer(box, old_entry(box, box.ws) / "layer", {".npm/new": "built"})
    # No command ends here, so none leaves a witness.
    succeeded(box.cordon("confine", "--", "true"))
    records = list((box.home / ".cache/cordon/layers").glob("*/shared/*"))
    assert records
    for record in records:
        os.utime(record, (1, 1))
    assert box.sh("cat ~/.npm/new").stdout == "built\n"


def test_a_layer_that_is_in_use_stays_and_is_hidden(box):
    other = box.mkdir(box.root / "other")
    entries = [old_entry(box, workspace) for workspace in (box.ws, other)]
    used, idle = (old_layer(box, entry / "layer", {".npm/new": "quokka"}) for entry in entries)
    search = "grep -rl quokka ~/.cache 2>/dev/null | wc -l"
    with open(os.open(used / "lock", os.O_WRONLY), "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1, 1 << 44)
        assert box.sh(search, flags=["--hide", "~/.npm/new"]).stdout == "0\n"
        assert box.sh(search).stdout == "2\n"
        assert "a running command uses" in box.cordon("cache", "prune", "--workspace", ".").stderr
        assert (used.exists(), idle.exists()) == (True, False)
    assert box.sh("cat ~/.npm/new").stdout == "quokka\n" and not used.exists()

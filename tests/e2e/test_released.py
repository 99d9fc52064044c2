"""What was written against version 0.1.0 works with this libcordon.so: its programs, and its stored sessions."""
import json
import shutil
from pathlib import Path

import pytest

from conftest import BUILT
from sessions import STORES, Session, state_of, succeeded

SAMPLES = Path(__file__).parents[1] / "fixtures/sessions"


@pytest.fixture
def released(box):
    """Runs one of the programs of tests/released."""
    def run(name, *arguments, **options):
        for file in (BUILT / f"released-{name}", BUILT / "../lib/libcordon.so.0"):
            shutil.copy(file, box.root)
        environment = {"LD_LIBRARY_PATH": str(box.root), "CORDON_LAUNCHER": str(box.programs / "cordon-launch")}
        return box.bare(box.root / f"released-{name}", *arguments, env=environment, **options)
    return run


def names_in(directory):
    return sorted(path.name for path in directory.iterdir())


def test_the_cpp_example_lists_a_refusal(box, released):
    done = released("refusal", "touch", "inside", "../out/f")
    assert (done.returncode, done.stdout) == (1, f"refused: create {box.out}/f\n")
    assert (names_in(box.ws), names_in(box.out)) == (["inside"], [])


def test_the_c_example_retries_only_after_a_yes(box, released):
    refused = released("retry", "touch", "../out/f", input="n\n")
    assert (refused.returncode, names_in(box.out)) == (125, []) and "APPROVAL_REJECTED" in refused.stderr
    assert str(box.out) in succeeded(released("retry", "touch", "../out/f", input="y\n"))
    assert names_in(box.out) == ["f"]


def test_a_harness_can_assemble_its_own_calls(box, released):
    found = dict(line.split(": ") for line in succeeded(released("harness", "calls", box.out)).splitlines())
    session = Session(box, id=found.pop("session"))
    assert found == {"plain": "denied", "no": "APPROVAL_REJECTED", "yes": "ran", "shell": f"input {box.out}/shell",
                     "job": "done", "editor": "one three", "fence": "FS_SANDBOX_DENIED", "tool": "failed",
                     "tool with a yes": "worked", "tool without arguments": "INVALID_ARGUMENTS",
                     "unknown tool": "UNKNOWN_TOOL"}
    assert (names_in(box.out), (box.ws / "edited").read_text()) == (["tool", "yes"], "one three")
    assert [event["outcome"] for event in session.events("approval/decided")] == ["rejected", *["allowed-once"] * 2]
    assert [event["tool"] for event in session.events("call/started")] == ["bash", "bash", "write", "write"]
    assert len(session.events("call/ended")) == 4


@pytest.mark.parametrize("store", STORES)
def test_the_samples_of_format_1_open(box, released, store):
    directory = box.mkdir(state_of(box) / "sessions")
    for sample in (SAMPLES / f"{store}-1").iterdir():
        box.own(shutil.copy(sample, directory))
    listed = [json.loads(line) for line in succeeded(box.cordon("session", "list", "--json")).splitlines()]
    root, fork = sorted(listed, key=lambda entry: entry["seed_length"])
    assert (root["mode"], root["approval"], root["workspace"]) == ("workspace-write", "never", "/var/tmp/sample/ws")
    assert [(grant["write"], grant["active"]) for grant in root["grants"]] == [(["/var/tmp/sample/cache"], True)]
    assert (fork["mode"], fork["approval"], fork["parent"], fork["grants"]) == ("read-only", "ask", root["id"], [])
    assert set(succeeded(released("harness", "sessions")).splitlines()) == {
        f"{root['id']} workspace-write never {root['events']} /var/tmp/sample/cache", f"{fork['id']} read-only ask 2"}

    session = Session(box, id=root["id"])
    assert len(set(session.types())) == 10
    assert "allowed-once, by terminal" in succeeded(session.do("log"))
    session.set("--mode", "read-only")
    assert session.show()["events"] == root["events"] + 1

"""With too few descriptors or too little memory, a call works as usual or fails with a code."""
import base64
import json
import random

import pytest

from box import wait_until
from sessions import refusal

FLOOD = "head -c 20000000 /dev/zero; head -c 20000000 /dev/zero >&2"


def limited(box, limit, script, *flags):
    return box.bare("prlimit", limit, *box.run_argv("sh", "-c", script, flags=flags))


@pytest.fixture
def lean_box(box):
    if limited(box, "--as=1000000000", "true").returncode != 0:
        pytest.skip("a sanitizer's runtime needs address space and descriptors of its own")
    return box


@pytest.mark.parametrize("backend", [None, "bwrap", "landlock"])
@pytest.mark.parametrize("form", ["--json", "--report=../out/report"])
def test_every_small_limit_on_descriptors(lean_box, make_box, backend, form):
    box = make_box(backend=backend)
    box.setup("git init -q")
    config = (box.ws / ".git/config").read_bytes()
    usual = box.result("true")["sandbox"]["backend"]
    outcomes = set()
    for limit in range(4, 24):
        # The shell needs descriptors up to 10 for a redirection, and tee does not.
        done = limited(box, f"--nofile={limit}", "echo changed | tee -a .git/config", form)
        assert (box.ws / ".git/config").read_bytes() == config
        result = json.loads(done.stdout if form == "--json" else (box.out / "report").read_text())
        if "error" in result:
            assert done.returncode == 125 and result["error"]["code"] in ("IO_ERROR", "SANDBOX_UNAVAILABLE")
            assert "Too many open files" in result["error"]["message"], limit
        else:
            assert result["sandbox"]["backend"] == usual, limit
        outcomes.add("error" in result)
    assert outcomes == {True, False}


def test_a_flood_of_escapes_needs_little_more_memory_than_its_size(lean_box):
    # Unused address space counts too. The result's text alone is 200 MB.
    done = limited(lean_box, "--as=120000000", FLOOD, "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    for stream in ("stdout", "stderr"):
        assert result[stream] == "\0" * (16 << 20) and result[f"{stream}_omitted_bytes"] == 20_000_000 - (16 << 20)


def test_running_out_of_memory_has_a_code_and_ends_the_command(lean_box):
    box = lean_box
    error = refusal(limited(box, "--as=30000000", f"{FLOOD}; sleep 600", "--json", "--write=../out/new"))
    assert error["code"] == "OUT_OF_MEMORY" and "may have run in part" in error["message"]
    wait_until(lambda: box.processes() == [], "the command to end")
    assert list(box.out.iterdir()) == []


@pytest.mark.parametrize("alphabet", [["a", "\u00e9", "\u20ac", "\U0001f600", "\n"],
                                      ["\U0001f600", "\udcf0\udc9f", "\udc80"]],
                         ids=["text", "bytes"])
def test_long_output_is_carried_exactly(box, alphabet):
    content = "".join(random.Random(3).choices(alphabet, k=400_000)).encode(errors="surrogateescape")
    box.write(box.ws / "f", content)
    result = box.result("cat f")
    assert result["stdout"] == content.decode(errors="replace")
    assert result.get("stdout_base64") == (base64.b64encode(content).decode() if "\ufffd" in result["stdout"] else None)

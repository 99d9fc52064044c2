import asyncio
import importlib.metadata
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import cordon


def sh(script):
    return ["sh", "-c", script]


def test_the_package_brings_its_programs_and_notices(place):
    assert cordon.PROGRAM.is_relative_to(sys.prefix)
    assert cordon.__version__ == importlib.metadata.version("cordon")
    assert "GNU C Library" in Path(cordon.__file__).with_name("NOTICES").read_text()
    command = [Path(sys.executable).with_name("cordon"), "run", "--", *sh("yes | head -1")]
    assert subprocess.check_output(command, cwd=place.ws, stderr=subprocess.STDOUT) == b"y\n"


def test_a_refusal_is_named_and_its_suggestion_works(place):
    sandbox, new = place.sandbox(), place.out / os.fsdecode(b"new\xff")
    result = sandbox.run([*sh('cat; touch inside; mkdir "$0"'), new], input="said")
    assert (result.exit_code, result.stdout, result.sandbox["denied"]) == (1, b"said", True)
    assert [(each["operation"], each["path"]) for each in result.sandbox["denials"]] == [("mkdir", str(new))]
    assert (os.listdir(place.ws), os.listdir(place.out)) == (["inside"], [])
    assert sandbox.run(["mkdir", "-p", new / "below"], write=result.sandbox["suggested_writes"]).exit_code == 0
    assert (new / "below").is_dir()


def test_the_default_mode_is_read_only(place):
    result = cordon.Sandbox(place.ws).run(["touch", "new"])
    assert (result.sandbox["mode"], result.sandbox["denied"], os.listdir(place.ws)) == ("read-only", True, [])


def test_a_calls_lists_add_to_the_sandboxs(place):
    for name in "abc":
        (place.out / name).write_text(name)
    sandbox = place.sandbox(hide=[place.out / "a"])
    assert sandbox.run(sh(f"cat {place.out}/a {place.out}/b {place.out}/c"), hide=[place.out / "b"]).stdout == b"c"
    assert place.sandbox(hide=place.out / "a").run(["cat", place.out / "a"], hide=place.out / "b").stdout == b""


def test_directory_environment_and_input(place):
    sandbox = place.sandbox()
    assert sandbox.run(sh('echo "$PWD $A $HOME"'), cwd=place.out, env={"A": "b"}).stdout == f"{place.out} b \n".encode()
    data = os.urandom(3 << 20)
    assert sandbox.run(["cat"], input=data).stdout == data
    assert sandbox.run(["true"], input=data).exit_code == 0
    # Python ignores SIGPIPE, and a command must not.
    assert sandbox.run(sh("yes | head -1")).stderr == b""


def test_endings(place):
    sandbox = place.sandbox()
    assert sandbox.run(["sleep", "600"], timeout=0.05).timed_out
    assert sandbox.run(sh("kill $$")).signal == "SIGTERM"
    hog = [sys.executable, "-c", "import time; held = b'x' * 200_000_000; time.sleep(20)"]
    assert sandbox.run(hog, memory="64M").limit_exceeded == "memory"


def test_output_comes_while_the_command_runs(place):
    seen = {"stdout": b"", "stderr": b""}
    with place.sandbox().stream(sh("echo one; until [ -e go ]; do sleep 0.01; done; echo two >&2; exit 3")) as stream:
        for name, data in stream:
            seen[name] += data
            (place.ws / "go").touch()
    assert (seen, stream.result.exit_code) == ({"stdout": b"one\n", "stderr": b"two\n"}, 3)


def test_unread_output_holds_the_command_up_and_leaving_ends_it(place):
    sandbox = place.sandbox()
    with sandbox.stream(sh("head -c 50000000 /dev/zero; touch done")) as stream:
        next(iter(stream))
        sandbox.run(["sleep", "0.5"])
    assert (os.listdir(place.ws), place.processes()) == ([], [])
    with pytest.raises(RuntimeError, match="no result"):
        stream.result


def test_async_calls_run_at_once(place):
    async def streamed(sandbox):
        async with sandbox.stream(sh("touch b; until [ -e a ]; do sleep 0.01; done; echo b")) as stream:
            return b"".join([output.data async for output in stream]), stream.result.exit_code

    async def both(sandbox):
        first = sandbox.run_async(sh("touch a; until [ -e b ]; do sleep 0.01; done; echo a"), timeout=30)
        return await asyncio.gather(first, streamed(sandbox))

    first, second = asyncio.run(both(place.sandbox()))
    assert (first.stdout, second) == (b"a\n", (b"b\n", 0))


@pytest.mark.parametrize("started", [False, True])
def test_cancelling_a_task_ends_its_command(place, started):
    async def cancel():
        task = asyncio.create_task(place.sandbox().run_async(sh("setsid sleep 600 & touch up; wait")))
        await asyncio.sleep(0)
        if started:
            await asyncio.to_thread(place.wait_for, (place.ws / "up").exists)
            assert place.processes()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert place.processes() == []

    asyncio.run(cancel())


@pytest.mark.parametrize("code, number, status", [
    ("box.run(argv)", signal.SIGINT, -signal.SIGINT),
    ("asyncio.run(box.run_async(argv))", signal.SIGINT, -signal.SIGINT),
    ("box.run(argv)", signal.SIGKILL, -signal.SIGKILL),
    ("box.stream(argv).__enter__(); sys.stdin.read()", None, 0),
])
def test_no_command_outlives_python(place, code, number, status):
    start = ("import asyncio, signal, sys, cordon; signal.signal(signal.SIGINT, signal.default_int_handler);"
             "box = cordon.Sandbox(sys.argv[1], mode='workspace-write');"
             "argv = ['sh', '-c', 'setsid sleep 600 & touch up; while echo; do sleep 0.01; done'];")
    with subprocess.Popen([sys.executable, "-c", start + code, place.ws], stdin=subprocess.PIPE) as python:
        place.wait_for((place.ws / "up").exists)
        python.send_signal(number) if number else python.stdin.close()
        assert python.wait(30) == status
    place.wait_for(lambda: not place.processes())


@pytest.mark.parametrize("argv, settings, named", [
    (["touch", "ran"], {"hidden": ["/x"]}, "hidden"),
    (["touch", "ran"], {"mode": "open"}, "open"),
    (["touch", "ran"], {"hide": {"a": "b"}}, "'hide' cannot be a dict"),
    (["touch", "ran"], {"hide": ["a\0b"]}, "NUL"),
    (["touch", "ran"], {"timeout": 0}, "timeout"),
    (["touch", "ran"], {"env": {}}, "env"),
    (["touch", "ran"], {"input": 0}, "input"),
    (["touch", "ran\0"], {}, "NUL"),
    ("touch ran", {}, "list of strings"),
    ([], {}, "no program"),
])
def test_bad_input_names_its_cause_and_runs_nothing(place, argv, settings, named):
    with pytest.raises(cordon.CordonError, match=named) as raised:
        place.sandbox().run(argv, **settings)
    assert (raised.value.code, os.listdir(place.ws)) == ("USAGE", [])

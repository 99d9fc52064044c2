"""`cordon agent` with a profile whose agent is a shell."""
import os
import re

import pytest

from sessions import succeeded
from test_agent import PROFILE, agent
from trees import differences, snapshot


def test_state_is_writable_and_settings_and_hooks_are_not(box):
    state = box.write(box.home / ".mine/settings", "old").parent
    box.setup("git init -q")
    done = agent(box, "echo new | tee ~/.mine/log ~/.mine/settings .git/hooks/pre-commit ../out/f; exit 7")
    assert done.returncode == 7 and "its gaps: system-services" in done.stderr
    assert {file.name: file.read_text() for file in state.iterdir()} == {"settings": "old", "log": "new\n"}
    assert not (box.ws / ".git/hooks/pre-commit").exists() and not os.listdir(box.out)


def test_the_person_and_the_agent_are_told_first_that_nobody_is_asked(box):
    done = agent(box, 'echo started >&2; cat "$CORDON_AGENT_FILES/policy"')
    said_first = done.stderr.partition("started\n")[0]
    for words in ("home directory is not hidden", "only Linux gives cordon a watch", "with no question and no report",
                  "rules on commands are off", "undo gets one step"):
        assert words in said_first
    assert "Operation not permitted" in done.stdout and "asked" not in done.stdout


def test_its_run_is_one_step_that_the_command_named_at_exit_takes_back(box):
    box.setup("echo mine >notes")
    before = snapshot(box.ws, attributes=False)
    done = agent(box, "rm notes; touch new ~/.mine/log; echo {} | cordon agent --mark-prompt")
    named = re.search("1 created, 1 deleted; 'cordon (undo [^']*)'", done.stderr)
    assert done.returncode == 0 and named, done.stderr
    assert "did not say where its prompts begin" in box.cordon("undo", "--prompt").stderr
    succeeded(box.cordon(*named[1].split()))
    assert differences(snapshot(box.ws, attributes=False), before) == {} and (box.home / ".mine/log").exists()


def test_it_reads_the_terminal(box):
    box.configure(PROFILE)
    ours, its = os.openpty()
    os.write(ours, b"typed\n")
    take_terminal = f'exec "$@" <>{os.ttyname(its)} >&0 2>&0'
    reader = [box.program, "agent", "mine", "--", "-c", "head -n1 </dev/tty >read"]
    done = box.bare("sh", "-c", take_terminal, "sh", *reader)
    for end in (ours, its):
        os.close(end)
    assert (done.returncode, (box.ws / "read").read_text()) == (0, "typed\n")


@pytest.mark.parametrize("flags, cause", [
    (["--preset", "strict"], "a host list needs a network namespace"), (["--require-full"], "ENFORCEMENT_PARTIAL"),
    (["--dry-run"], "cannot give a dry run")])
def test_it_does_not_start_without_what_was_asked_for(box, flags, cause):
    done = agent(box, "touch ran", 'hosts = ["example.invalid"]', flags)
    assert (done.returncode, cause in done.stderr, os.listdir(box.ws)) == (125, True, []), done.stderr

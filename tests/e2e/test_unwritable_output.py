"""A command whose output is lost fails, and says why."""
import json

import pytest

from sessions import Session, succeeded

PING = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}) + "\n"


@pytest.mark.parametrize("command", [
    "run --json -- true", "run --json --session ID -- true", "confine -- true", "why f", "why --json f", "doctor",
    "doctor --json", "cache list", "session new", "session list", "session list --json", "session show ID",
    "session show ID --json", "session log ID", "session log ID --json", "session context ID", "mcp", "--version",
    "--help", "run --help",
])
def test_a_full_stdout_is_exit_125_with_the_cause(box, command):
    session = Session(box)
    succeeded(session.sh("true"))
    arguments = command.replace("ID", session.id).split()
    assert succeeded(box.cordon(*arguments, input=PING))
    with open("/dev/full", "w") as full:
        done = box.cordon(*arguments, input=PING, stdout=full)
    assert done.returncode == 125 and "No space left on device" in done.stderr

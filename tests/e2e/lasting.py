"""Small servers for the tests of processes that outlast their calls, and ways to look for them."""
import contextlib
import json
import random
import socket
from pathlib import Path

from box import wait_until
from sessions import succeeded

# Listens on the Unix socket or TCP port in its first argument, and runs each line that it gets as shell code.
SERVER = """import os, socket, subprocess, sys
place = sys.argv[1]
listener = socket.socket(socket.AF_INET if place.isdigit() else socket.AF_UNIX)
listener.bind(("127.0.0.1", int(place)) if place.isdigit() else place.replace("@", "\\0"))
listener.listen()
if child := os.fork():
    sys.exit(print(child))
os.setsid()
while True:
    with listener.accept()[0] as client:
        client.sendall(subprocess.run(client.recv(999), shell=True, stdout=subprocess.PIPE).stdout)
"""
CLIENT = """import socket, sys
place = sys.argv[1]
client = socket.socket(socket.AF_INET if place.isdigit() else socket.AF_UNIX)
client.connect(("127.0.0.1", int(place)) if place.isdigit() else place.replace("@", "\\0"))
client.sendall(sys.argv[2].encode())
print(client.recv(999).decode(), end="")
"""


def install(box):
    """Puts the programs `serve PLACE` and `ask PLACE CODE` on the box's PATH."""
    for name, source in (("serve", SERVER), ("ask", CLIENT)):
        box.write(box.root / "bin" / name, f"#!/usr/bin/python3 -IS\n{source}", 0o755)
    box.env["PATH"] += f":{box.root}/bin"


def free_port():
    """One below the range from which the kernel gives other tests' servers theirs."""
    while True:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", random.randrange(10000, 32000))) as free:
            return free.getsockname()[1]


def keep(session, script, *flags):
    """Runs shell code that must leave something running, and returns its output."""
    result = json.loads(succeeded(session.sh(script, "--keep-running", "--json", *flags)))
    assert result.get("kept_processes"), result
    return result["stdout"].strip()


def running(session):
    return [json.loads(line) for line in succeeded(session.do("ps", "--json")).splitlines()]


def name_of(pid):
    try:
        return Path(f"/proc/{pid}/comm").read_text().strip()
    except OSError:
        return ""


def named(box, name):
    return [pid for pid in box.processes() if name_of(pid) == name]


def wait_for_no_survivor(box):
    wait_until(lambda: not box.processes(), "every process to end")

"""`cordon confine --pass-descriptor`."""
import json
import os
import socket

import pytest

from sessions import succeeded


def run_with(box, descriptor, script, named=None):
    flags = ["--pass-descriptor", str(descriptor if named is None else named), "--backend", box.backend]
    argv = json.loads(succeeded(box.cordon("confine", *flags, "--", "bash", "-c", script)))["argv"]
    return box.bare(*argv, pass_fds=[descriptor])


def test_a_socket_pair_and_a_pipe_come_in(each_host):
    ours, theirs = socket.socketpair()
    ours.sendall(b"ping\n")
    succeeded(run_with(each_host, theirs.fileno(), "read word <&{0}; echo $word back >&{0}".format(theirs.fileno())))
    assert ours.recv(100) == b"ping back\n"
    reading, writing = os.pipe()
    succeeded(run_with(each_host, writing, f"echo text >&{writing}"))
    assert os.read(reading, 100) == b"text\n"


@pytest.mark.parametrize("named", range(3, 10))
def test_a_number_that_is_not_open_passes_nothing(each_backend, named):
    with open(each_backend.write(each_backend.out / "f"), "a") as file:
        high = os.dup2(file.fileno(), 200)
        done = run_with(each_backend, high, "for n in $(seq 3 200); do { : >&$n; } 2>&- && echo $n; done; :", named)
        os.close(high)
    # bash keeps its own copy of stderr at 10.
    assert set(succeeded(done).split()) <= {"10"}


def connected_tcp():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return socket.create_connection(server.getsockname()).detach()


LEADS_OUT = {
    "file": lambda box: os.open(box.write(box.out / "f"), os.O_RDONLY),
    "directory": lambda box: os.open(box.out, os.O_RDONLY),
    "fifo": lambda box: os.mkfifo(box.out / "f") or os.open(box.out / "f", os.O_RDWR),
    "unconnected": lambda _: socket.socket(socket.AF_UNIX).detach(),
    "datagram": lambda _: socket.socketpair(type=socket.SOCK_DGRAM)[0].detach(),
    "tcp": lambda _: connected_tcp(),
}


@pytest.mark.parametrize("kind", LEADS_OUT)
def test_anything_else_is_refused(each_backend, kind):
    descriptor = LEADS_OUT[kind](each_backend)
    done = run_with(each_backend, descriptor, "touch ran")
    os.close(descriptor)
    assert done.returncode == 125 and "could lead out of the sandbox" in done.stderr
    assert not (each_backend.ws / "ran").exists()


@pytest.mark.parametrize("number", ["2", "-1", "seven"])
def test_a_bad_number_is_named(box, number):
    assert f"above 2, not '{number}'" in box.cordon("confine", f"--pass-descriptor={number}", "--", "true").stderr

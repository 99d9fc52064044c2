"""--publish and --allow-local: single ports through a closed network."""
import socket

import pytest

from box import BACKENDS, PATIENCE, USERS, wait_until
from lasting import free_port, install
from mcp_client import ALLOW, WHY, Client
from servers import HttpServer, TcpServer, read_to_end
from sessions import Session, approver, refusal, succeeded

OFF = ["--network", "off"]


@pytest.fixture(params=[(user, backend) for user in USERS for backend in BACKENDS], ids="-".join)
def isolating(request, make_box):
    box = make_box(*request.param, needs_loopback=True)
    install(box)
    return box


@pytest.fixture
def box(each_network):
    return each_network


def echo(connection):
    connection.sendall(connection.recv(999))


@pytest.mark.parametrize("network", [OFF, ["--allow-host", "example.invalid"]], ids=["off", "listed"])
def test_any_client_reaches_the_allowed_port_and_no_other(isolating, network):
    with TcpServer(echo) as allowed, TcpServer(echo) as other:
        result = isolating.result(f"ask {allowed.port} hello; ask {other.port} hello",
                                  [*network, "--allow-local", str(allowed.port)])
        assert (result["stdout"], other.connections) == ("hello", 0)
        assert result["sandbox"]["suggested_local_ports"] == [str(other.port)]


@pytest.mark.parametrize("address", ["127.0.0.1", "localhost", "[::1]", "[::ffff:127.0.0.1]"])
def test_a_client_that_does_not_wait_works_by_each_name(box, address):
    with HttpServer() as server:
        port = str(server.port)
        succeeded(box.sh(f"curl -sSf 'http://{address}:{port}/'", flags=[*OFF, "--allow-local", port]))
        assert len(server.requests) == 1


def test_a_port_with_no_server_refuses_the_connection(box):
    install(box)
    port = str(free_port())
    result = box.result(f"ask {port} hello", [*OFF, "--allow-local", port])
    assert "ConnectionRefusedError" in result["stderr"] and not result["sandbox"]["denied"]


def test_the_connection_does_not_lead_into_the_hosts_network(box):
    script = """import ctypes, socket, sys
client = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
assert ctypes.CDLL(None).connect(client.fileno(), bytes(16), 16) == 0
client.connect(("127.0.0.1", int(sys.argv[2])))"""
    with TcpServer(read_to_end) as allowed, TcpServer(echo) as other:
        done = box.run("python3", "-c", script, str(allowed.port), str(other.port),
                       flags=[*OFF, "--allow-local", str(allowed.port)])
        assert "ConnectionRefusedError" in done.stderr and other.connections == 0


@pytest.mark.parametrize("family", ["127.0.0.1", "::1"])
def test_a_published_server_is_on_the_hosts_loopback_only(isolating, family):
    box, port = isolating, str(free_port())
    box.write(box.ws / "page", "x" * 3_000_000)
    argv = box.run_argv("python3", "-m", "http.server", "-b", family, port, flags=[*OFF, "--publish", port])
    server = box.start(*argv)
    # On landlock nothing stands between, so it is at the address that it chose.
    address = "[::1]" if (box.backend, family) == ("landlock", "::1") else "127.0.0.1"
    assert len(wait_until(lambda: box.bare("curl", "-s", f"http://{address}:{port}/page").stdout)) == 3_000_000
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", int(port)))
    server.terminate()
    server.wait()
    socket.create_server(("127.0.0.1", int(port))).close()


def test_a_port_can_be_asked_for_and_a_rule_can_reject_it(box):
    install(box)
    session = Session(box, "--preset", "strict")
    with TcpServer(echo) as server:
        script, port = f"ask {server.port} hello", str(server.port)
        assert f"run again with --escalate-local {port} --justification" in session.sh(script).stderr
        assert "more of the host's ports" in session.refusal("--allow-local", port)["message"]
        request = ["--escalate-local", port, "--justification", "why", *approver(box, "echo allowed-once")]
        assert succeeded(session.sh(script, *request)) == "hello"
        assert session.events("approval/asked")[0]["widening"] == {"local_ports": [port]}
        box.configure('[[escalation.reject]]\nhost = "localhost"')
        assert session.refusal(*request)["code"] == "APPROVAL_REJECTED"


def test_a_model_can_ask_for_both(box):
    install(box)
    client, port = Client(box, "--preset", "strict"), free_port()
    with TcpServer(echo) as server:
        assert f'local_ports=["{server.port}"] and a justification' in client.bash(f"ask {server.port} hello").text
        done = client.bash(f"ask {server.port} hello", reply=ALLOW, local_ports=[server.port], **WHY)
        assert done["stdout"] == "hello"
        assert done.asked[0]["message"].startswith(f"Allow reaching your local port {server.port}?\n")
    job = client.bash(f"serve {port}; sleep 600", run_in_background=True, reply=ALLOW, publish=[str(port)], **WHY)
    assert job.asked[0]["message"].startswith(f"Allow serving on your local port {port}?\n")
    wait_until(lambda: box.bare("ask", str(port), "echo served").stdout == "served\n")
    client.call("job_kill", job_id=job["job_id"])
    assert "refused" in box.bare("ask", str(port), "true").stderr


def test_a_burst_of_clients_is_served(box):
    port = str(free_port())
    script = f"""import socket
listener = socket.create_server(("127.0.0.1", {port}), backlog=500)
print(flush=True)
while True:
    listener.accept()[0].sendall(b".")"""
    box.start(*box.run_argv("python3", "-c", script, flags=[*OFF, "--publish", port])).stdout.readline()
    clients = [socket.create_connection(("127.0.0.1", int(port)), PATIENCE) for _ in range(400)]
    assert [client.recv(1) for client in clients] == [b"."] * 400


@pytest.mark.parametrize("flags", [[], ["--no-watch"]], ids=" ".join)
def test_a_kept_port_that_cannot_be_forwarded_stops_no_command(box, flags):
    port = free_port()
    always = {"action": "accept", "content": {"approve": True, "project": True}}
    assert Client(box, *OFF).bash("true", reply=always, publish=[port], **WHY)["exit_code"] == 0
    with socket.create_server(("127.0.0.1", port)):
        done = box.sh("echo ran", flags=[*OFF, *flags])
    assert done.stdout == "ran\n" and "a kept grant is not in force: " in done.stderr


def test_with_an_open_network_they_change_nothing(box):
    assert box.result("true", ["--publish", "1"])["sandbox"]["network_access"] == "open"


@pytest.mark.parametrize("flags, cause", [
    (["--publish", "0"], "from 1 to 65535, not '0'"),
    (["--allow-local", "localhost:80"], "from 1 to 65535"),
    ([word for port in range(1, 66) for word in ("--allow-local", str(port))], "at most 64 ports"),
    (["--allow-local", "80", "--no-watch"], "without the watch"),
])
def test_what_cannot_be_forwarded_is_refused(box, flags, cause):
    assert cause in refusal(box.sh("touch ran", flags=["--json", *OFF, *flags]))["message"]
    assert not (box.ws / "ran").exists()

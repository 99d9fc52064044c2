"""The proxy and forwarded ports pass on what a direct connection would show, its end included."""
import queue
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from box import PATIENCE, wait_until
from credentials import BEARER, REAL, define
from lasting import free_port
from servers import LOOPBACK, HttpServer, TcpServer, read_to_end

OFF = ["--network", "off"]
HEAD = b"HTTP/1.0 200 OK\r\n\r\n"
RESETS = struct.pack("ii", 1, 0)
# Listens on the address and port in argv, prints the port, and leaves a child to answer one request.
OWN_SERVER = """import http.server, os, socket, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(f"HTTP/1.0 200 OK\\r\\n\\r\\nown {self.headers['Authorization']}".encode())
listener = socket.create_server((sys.argv[1], int(sys.argv[2])), family=socket.AF_INET6 if ":" in sys.argv[1] else 2)
print(listener.getsockname()[1], flush=True)
if not os.fork():
    with listener.accept()[0] as client:
        Handler(client, ("", 0), None)
"""


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESETS)
    connection.close()


def how_it_ends(connection):
    received = b""
    try:
        while more := connection.recv(1 << 20):
            received += more
    except ConnectionResetError:
        return received, "reset"
    return received, "ended"


def publish(box, code):
    """Runs Python code that has `listener`, with a backlog of one, on a published port."""
    port = free_port()
    start = f"import socket, struct, sys\nlistener = socket.create_server(('{LOOPBACK}', {port}), backlog=1)\n"
    process = box.start(*box.run_argv("python3", "-uSc", f"{start}print()\n{code}", flags=[*OFF, f"--publish={port}"]),
                        stdin=-1)
    process.stdout.readline()
    return process, lambda: socket.create_connection((LOOPBACK, port), PATIENCE)


@pytest.mark.parametrize("is_cut", [False, True], ids=["whole", "cut"])
@pytest.mark.parametrize("way", ["local", "http", "connect", "socks", "credential"])
def test_a_download_fails_only_if_it_was_cut_off(box, way, is_cut):
    def serve(connection):
        connection.recv(4096)
        connection.sendall(HEAD + b"partial")
        if is_cut:
            reset(connection)

    with TcpServer(serve) as server:
        flags = [*OFF, f"--allow-local={server.port}"] if way == "local" else [f"--allow-host={server.address}"]
        if way == "credential":
            flags += define(box, server.address)
        how = {"connect": "-p", "socks": "-x socks5h${all_proxy#http}", "credential": f"-p {BEARER}"}.get(way, "")
        done = box.sh(f"curl -qs {how} {server.address}", flags=flags)
    assert (done.returncode, done.stdout) == (56 if is_cut else 0, "partial"), done.stderr


@pytest.mark.parametrize("ending", ["ended", "reset"])
def test_the_host_gets_all_that_a_command_sent_as_it_exited_and_how_it_ended(box, ending):
    seen = queue.Queue()
    with TcpServer(lambda connection: seen.put(how_it_ends(connection))) as server:
        code = f"import socket; s = socket.create_connection(('{LOOPBACK}', {server.port})); s.sendall(b'x' * 999)"
        code += f"; s.setsockopt(1, socket.SO_LINGER, {RESETS})" * (ending == "reset")
        assert box.run("python3", "-Sc", code, flags=[*OFF, f"--allow-local={server.port}"]).returncode == 0
        assert seen.get(timeout=PATIENCE) == (b"x" * 999, ending)


def test_a_published_servers_reset_is_passed_on_and_so_is_its_absence(box):
    _, connect = publish(box, "client = listener.accept()[0]; listener.close()\n"
                              "client.recv(1); client.sendall(b'partial')\n"
                              f"client.setsockopt(1, socket.SO_LINGER, {RESETS}); client.close(); input()")
    client = connect()
    # The server waits for this, so that its reset cannot come before connect has returned.
    client.sendall(b".")
    assert how_it_ends(client) == (b"partial", "reset")
    try:
        assert how_it_ends(connect()) == (b"", "reset")
    except ConnectionResetError:
        # It may come before connect has returned.
        pass


def test_what_a_published_server_could_not_deliver_before_its_end_does_not_look_whole(box):
    process, connect = publish(box, "client = listener.accept()[0]; client.settimeout(0.2); sent = 0\n"
                                    "try:\n    while True: sent += client.send(bytes(1 << 20))\n"
                                    "except OSError: print(sent)")
    with connect() as client:
        sent = int(process.communicate(timeout=PATIENCE)[0])
        received, ending = how_it_ends(client)
    assert (ending == "ended") == (len(received) == sent)


def test_clients_wait_for_a_published_server_whose_backlog_is_full(make_box):
    box = make_box(backend="namespace")
    process, connect = publish(box, "input(); listener.listen(99)\nwhile True: listener.accept()[0].sendall(b'.')")
    clients = [connect() for _ in range(8)]
    # Linux counts each connection that found the queue full.
    [server] = [pid for pid in box.processes() if open(f"/proc/{pid}/comm").read() == "python3\n"]

    def overflows():
        names, values = (line.split() for line in open(f"/proc/{server}/net/netstat").readlines()[:2])
        return int(values[names.index("ListenOverflows")])
    wait_until(lambda: overflows() >= 3, "the backlog to be full")
    print(file=process.stdin, flush=True)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read_to_end, clients)) == [b"."] * 8


@pytest.mark.parametrize("lists_loopback", [False, True])
def test_a_command_reaches_its_own_server_at_any_loopback_address(each_backend, lists_loopback):
    box = each_backend
    if box.backend == "landlock" and box.landlock_abi() < 4:
        pytest.skip("this kernel's Landlock has no rules on TCP")
    box.write(box.ws / "serve.py", OWN_SERVER)
    places = [(LOOPBACK, LOOPBACK), ("127.0.0.2", "127.0.0.2"), ("0.0.0.0", "0.0.0.0"), ("::1", "[::1]"),
              ("::1", "localhost"), (LOOPBACK, "app.localhost")]
    with HttpServer() as hosts:
        script = "".join(f"python3 -S serve.py {address} 0 >port; curl -qsSg http://{name}:$(cat port); echo;"
                         for address, name in places)
        result = box.result(script, ["--allow-host", hosts.address if lists_loopback else "example.invalid"])
    assert (result["stdout"], result["sandbox"]["denials"]) == ("own None\n" * len(places), [])


def test_waiting_for_a_server_to_start_is_no_refusal_and_gets_no_page(box):
    with HttpServer() as hosts, socket.socket() as unused:
        unused.bind((LOOPBACK, 0))
        for listed in (hosts.address, LOOPBACK):
            result = box.result(f"curl -qs {LOOPBACK}:{unused.getsockname()[1]}", ["--allow-host", listed])
            assert (result["exit_code"] != 0, result["stdout"], result["sandbox"]["denials"]) == (True, "", [])


def test_a_commands_own_server_on_a_credentials_port_gets_only_the_stand_in(make_box):
    box = make_box(backend="namespace")
    box.write(box.ws / "serve.py", OWN_SERVER)
    with HttpServer() as hosts:
        script = f"python3 -S serve.py {LOOPBACK} {hosts.port} >port; curl -qsS $how {BEARER} {hosts.url}"
        for how in ("", "-p"):
            done = box.sh(script, [f"--allow-host={hosts.address}", *define(box, hosts.address)], env={"how": how})
            assert done.stdout.startswith("own Bearer ") and REAL not in done.stdout, done.stderr
        assert hosts.connections == 0

"""`cordon proxy` on its own. Every host here is a loopback address or a localhost name, which never reach DNS."""
import os
import random
import signal
import socket
import threading

import pytest

from box import PATIENCE, wait_until
from servers import (LOOPBACK, GitServer, HttpServer, NpmRegistry, TcpServer, UpstreamProxy, make_certificate,
                     read_to_end)

WAYS = ["http", "connect", "socks"]
ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"


class Proxy:
    def __init__(self, box, *patterns, env=None):
        self.box = box
        with socket.create_server((LOOPBACK, 0), backlog=1024) as listener:
            self.port = listener.getsockname()[1]
            self.process = box.start(box.program, "proxy", *(f"--allow-host={pattern}" for pattern in patterns),
                                     stdin=listener, env=env)
        os.set_blocking(self.process.stdout.fileno(), False)
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.env = {"http_proxy": self.url, "https_proxy": self.url}

    def refusals(self):
        """The new reports. There is no waiting: each must be written before its client is answered."""
        rest, found = self.process.stdout.buffer.read() or b"", []
        while rest:
            # These are short enough for each length to be one byte.
            size, kind, length = rest[:3]
            found.append(f"{rest[3:3 + length].decode()} {['unlisted', 'address'][kind]}")
            rest = rest[1 + size:]
        return found

    def curl(self, way, *arguments):
        proxy = self.url.replace("http", "socks5h") if way == "socks" else self.url
        return self.box.bare("curl", "-sSg", "-x", proxy, *(["-p"] if way == "connect" else []), *arguments)

    def connect(self):
        return socket.create_connection((LOOPBACK, self.port), timeout=PATIENCE)

    def exchange(self, request):
        with self.connect() as client:
            client.sendall(request.encode() if isinstance(request, str) else request)
            client.shutdown(socket.SHUT_WR)
            return read_to_end(client)

    def tunnel(self, server):
        client = self.connect()
        client.sendall(f"CONNECT {server.address} HTTP/1.1\r\n\r\n".encode())
        with client.makefile("rb", buffering=0) as reader:
            assert reader.readline() + reader.readline() == ESTABLISHED
        return client


def echo_at_end(connection):
    connection.sendall(read_to_end(connection))


@pytest.fixture
def origin():
    with HttpServer() as server:
        yield server


@pytest.mark.parametrize("way", WAYS)
def test_curl_reaches_the_listed_port_and_no_other(box, origin, way):
    proxy = Proxy(box, origin.address)
    assert proxy.curl(way, origin.url).stdout == "hello"
    assert proxy.refusals() == []
    with HttpServer() as other:
        refused = proxy.curl(way, "-v", other.url)
        assert other.connections == 0
    assert proxy.refusals() == [f"{other.address} unlisted"]
    assert ("(2)" if way == "socks" else "403 Host refused by cordon's network policy") in refused.stderr


def test_an_empty_list_allows_nothing(box, origin):
    assert f"policy refused {origin.address}" in Proxy(box).curl("http", origin.url).stdout
    assert origin.connections == 0


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", ["localhost", "app.localhost"])
def test_a_name_on_loopback_needs_its_address_listed(box, origin, way, name):
    url = f"http://{name}:{origin.port}"
    proxy = Proxy(box, name, "*")
    proxy.curl(way, url)
    assert proxy.refusals() == [f"{name}:{origin.port} address"]
    assert origin.connections == 0
    assert Proxy(box, name, origin.address).curl(way, url).stdout == "hello"


def test_hosts_are_reported_in_one_spelling(box, origin):
    proxy = Proxy(box)
    spellings = {"LocalHost.": "localhost", "0x7f.1": LOOPBACK, "[::ffff:7f00:1]": LOOPBACK, "[0::1]": "[::1]"}
    for given in spellings:
        assert proxy.exchange(f"CONNECT {given}:{origin.port} HTTP/1.1\r\n\r\n").startswith(b"HTTP/1.1 403")
    assert proxy.refusals() == [f"{normal}:{origin.port} unlisted" for normal in spellings.values()]


@pytest.mark.parametrize("way", WAYS)
def test_ipv6(box, way):
    try:
        server = HttpServer("::1")
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with server:
        assert Proxy(box, server.address).curl(way, server.url).stdout == "hello"


@pytest.mark.parametrize("header", ["Expect:", "Expect: 100-continue", "Transfer-Encoding: chunked"])
def test_uploads_arrive_whole(box, origin, header):
    content = random.Random(7).randbytes(3 << 20)
    box.write(box.ws / "up", content)
    done = Proxy(box, origin.address).curl("http", "-H", header, "--data-binary", "@up", "-o", "down", origin.url)
    assert done.returncode == 0, done.stderr
    assert (box.ws / "down").read_bytes() == content


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_git_clones_and_pushes(box, scheme):
    certificate = make_certificate(box.root)
    with GitServer(box, certificate=certificate if scheme == "https" else None) as server:
        refused = box.bare("git", "clone", server.repository_url, env=Proxy(box).env)
        assert "403" in refused.stderr and server.connections == 0
        box.setup(f"git clone -q {server.repository_url} .; head -c 2000000 /dev/urandom >big; git add big;"
                  "git commit -qm big; git push -q",
                  env={**Proxy(box, server.address).env, "GIT_SSL_CAINFO": str(certificate)})
        assert box.setup("git ls-tree --name-only main", cwd=server.repository).split() == ["README", "big"]


def test_npm_installs(box):
    with NpmRegistry(certificate=make_certificate(box.root)) as registry:
        closed = Proxy(box)
        assert box.bare(*registry.install, env=closed.env).returncode != 0
        assert set(closed.refusals()) == {f"{registry.address} unlisted"}
        done = box.bare(*registry.install, env=Proxy(box, registry.address).env)
    assert done.returncode == 0, done.stderr
    assert box.setup("node -p 'require(\"tiny\")'") == "tiny works\n"


def test_a_client_that_reuses_connections_is_checked_each_time(box, origin):
    proxy = Proxy(box, origin.address)
    with HttpServer() as other:
        output = proxy.curl("http", origin.url, other.url, origin.url).stdout
        assert other.connections == 0
    assert output.startswith("hellocordon: ") and output.endswith("hello")
    assert proxy.refusals() == [f"{other.address} unlisted"]


@pytest.mark.parametrize("body", ["\r\n", "Content-Length: 2\r\n\r\nhi",
                                  "Connection: Content-Length\r\nContent-Length: 2\r\n\r\nhi",
                                  "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
                                  "Connection: upgrade\r\nUpgrade: websocket\r\n\r\n"])
def test_a_second_request_never_reaches_the_upstream_proxy(box, origin, body):
    seen = []
    with TcpServer(lambda connection: seen.append(read_to_end(connection))) as upstream:
        proxy = Proxy(box, origin.address, env={"http_proxy": upstream.address})
        proxy.exchange(f"POST {origin.url}/first HTTP/1.1\r\n{body}"
                       f"GET http://localhost:{origin.port}/second HTTP/1.1\r\n\r\n")
    assert len(seen) == 1 and b"/first" in seen[0] and b"second" not in seen[0]
    assert (b"Content-Length" in seen[0]) == ("Content-Length" in body)


def test_the_server_sees_the_checked_host_and_nothing_meant_for_the_proxy(box, origin):
    Proxy(box, origin.address).curl("http", "-H", "Host: other.localhost", "-U", "user:secret", "-H", "X-Kept;",
                                    "-H", "Connection: X-Hop", "-H", "X-Hop: 1", f"{origin.url}/a?b")
    [request] = origin.requests
    assert (request.target, request.headers.get_all("Host")) == ("/a?b", [origin.address])
    assert set(request.headers) == {"Host", "User-Agent", "Accept", "X-Kept", "Connection"}


def test_half_close_and_bytes_sent_ahead_of_the_answer(box):
    with TcpServer(echo_at_end) as server:
        proxy = Proxy(box, server.address)
        assert proxy.exchange(f"CONNECT {server.address} HTTP/1.1\r\n\r\n\nearly") == ESTABLISHED + b"\nearly"
        socks = b"\5\1\0" b"\5\1\0\1" + socket.inet_aton(LOOPBACK) + server.port.to_bytes(2, "big")
        assert proxy.exchange(socks + b"early") == b"\5\0" b"\5\0\0\1" + bytes(6) + b"early"


def test_a_server_that_ends_its_output_can_still_be_written_to(box):
    received = []

    def listen_only(connection):
        connection.shutdown(socket.SHUT_WR)
        received.append(read_to_end(connection))

    with TcpServer(listen_only) as server:
        with Proxy(box, server.address).tunnel(server) as client:
            assert read_to_end(client) == b""
            client.sendall(b"late")
        assert wait_until(lambda: received) == [b"late"]


def test_a_stalled_reader_holds_the_writer_back_and_loses_nothing(box):
    resume = threading.Event()

    def count_later(connection):
        resume.wait()
        connection.sendall(b"%d" % len(read_to_end(connection)))

    with TcpServer(count_later) as server, Proxy(box, server.address).tunnel(server) as client:
        client.settimeout(0.3)
        sent = 0
        with pytest.raises(TimeoutError):
            while sent < 256 << 20:
                sent += client.send(bytes(1 << 20))
        resume.set()
        client.settimeout(PATIENCE)
        client.shutdown(socket.SHUT_WR)
        assert int(read_to_end(client)) == sent


@pytest.mark.parametrize("text, status", [
    ("GET / HTTP/1.1\r\nHost: {}\r\n\r\n", 400),
    ("GET https://{}/ HTTP/1.1\r\n\r\n", 400),
    ("GET http://localhost@{}/ HTTP/1.1\r\n\r\n", 400),
    ("GET http://{}/ HTTP/1.1\r\nA: b\rHost: c\r\n\r\n", 400),
    ("POST http://{}/ HTTP/1.1\r\nContent-Length : 1\r\n\r\n", 400),
    ("POST http://{}/ HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400),
    ("POST http://{}/ HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n", 400),
    ("POST http://{}/ HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: h2c\r\nTransfer-Encoding: gzip\r\n\r\n", 400),
    ("POST http://{}/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\nTransfer-Encoding:\r\n\r\n", 400),
    ("CONNECT localhost HTTP/1.1\r\n\r\n", 400),
    ("\x16\x03\x01", 400),
    pytest.param("GET http://{}/ HTTP/1.1\r\nA: " + "a" * 65536, 431, id="large")])
def test_a_bad_request_is_answered_and_goes_nowhere(box, origin, text, status):
    proxy = Proxy(box, origin.address)
    assert proxy.exchange(text.format(origin.address)).startswith(b"HTTP/1.1 %d " % status)
    assert origin.connections == 0
    assert proxy.curl("http", origin.url).stdout == "hello"


def test_socks_serves_neither_udp_nor_logins(box, origin):
    proxy = Proxy(box, origin.address)
    udp = b"\5\1\0" b"\5\3\0\1" + socket.inet_aton(LOOPBACK) + origin.port.to_bytes(2, "big")
    assert proxy.exchange(udp).startswith(b"\5\0" b"\5\7")
    assert proxy.exchange(b"\5\1\2") == b"\5\xff"


def test_a_failing_server_is_not_a_refusal(box):
    with socket.socket() as deaf, TcpServer(lambda connection: connection.sendall(b"not HTTP\r\n")) as odd:
        deaf.bind((LOOPBACK, 0))
        proxy = Proxy(box, LOOPBACK)
        answer = proxy.curl("http", "-i", f"http://{LOOPBACK}:{deaf.getsockname()[1]}").stdout
        assert answer.startswith("HTTP/1.1 502") and "Connection refused" in answer
        assert "bad response" in proxy.curl("http", f"http://{odd.address}").stdout
    assert proxy.refusals() == []


def test_the_connection_limit(box, origin):
    proxy = Proxy(box, origin.address)
    held = [proxy.connect() for _ in range(512)]
    with proxy.connect() as extra:
        assert read_to_end(extra).startswith(b"HTTP/1.1 503")
    held[-1].sendall(f"GET {origin.url} HTTP/1.1\r\n\r\n".encode())
    assert read_to_end(held[-1]).endswith(b"hello")
    for client in held:
        client.close()
    wait_until(lambda: proxy.curl("http", origin.url).stdout == "hello")


@pytest.mark.parametrize("way", ["connect", "http"])
def test_clients_that_left_a_silent_server_give_way_to_new_ones(box, origin, way):
    done = threading.Event()
    with TcpServer(lambda _: done.wait()) as silent:
        proxy = Proxy(box, silent.address, origin.address)
        staying = proxy.tunnel(origin)
        for _ in range(600):
            with proxy.tunnel(silent) if way == "connect" else proxy.connect() as client:
                client.sendall(f"GET http://{silent.address}/ HTTP/1.1\r\n\r\n".encode())
        wait_until(lambda: silent.connections >= 511)
        assert proxy.curl(way, origin.url).stdout == "hello"
        wait_until(lambda: len(os.listdir(f"/proc/{proxy.process.pid}/task")) <= 514, "their threads to end")
        with staying:
            staying.sendall(b"GET / HTTP/1.1\r\nConnection: close\r\n\r\n")
            assert read_to_end(staying).endswith(b"hello")
        done.set()


@pytest.mark.parametrize("way, variable", [("http", "http_proxy"), ("connect", "HTTPS_PROXY"), ("socks", "all_proxy")])
@pytest.mark.parametrize("scheme", ["http", "socks5h"])
def test_an_upstream_proxy_carries_what_is_allowed(box, origin, way, variable, scheme):
    name = f"app.localhost:{origin.port}"
    with UpstreamProxy(login="me:p@ss:word") as upstream:
        def through(password, *patterns, **env):
            return Proxy(box, *patterns, env={variable: f"{scheme}://me:{password}@{upstream.address}/", **env})

        proxy = through("p%40ss:word", name, origin.address)
        assert proxy.curl(way, f"http://{name}").stdout == "via upstream"
        assert proxy.curl(way, origin.url).stdout == "via upstream"
        assert [asked.removeprefix("http://").rstrip("/") for asked in upstream.asked] == [name, origin.address]

        everything = through("p%40ss:word", "*")
        proxy.curl(way, f"http://localhost:{origin.port}")
        everything.curl(way, origin.url)
        everything.curl(way, f"http://{name}")
        assert proxy.refusals() + everything.refusals() == [
            f"localhost:{origin.port} unlisted", f"{origin.address} address", f"{name} address"]
        assert upstream.connections == 2

        assert through("wrong", origin.address).curl(way, "-f", origin.url).returncode != 0
        assert origin.connections == 0
        assert through("wrong", origin.address, NO_PROXY="127.0.0.0/8").curl(way, origin.url).stdout == "hello"


def test_an_unusable_upstream_proxy_is_not_bypassed(box, origin):
    proxy = Proxy(box, origin.address, env={"http_proxy": f"https://me:secret@{origin.address}"})
    answer = proxy.curl("http", origin.url).stdout
    assert "http_proxy: the scheme" in answer and "secret" not in answer
    assert origin.connections == 0


@pytest.mark.parametrize("end", [lambda process: process.stdout.close(),
                                 lambda process: process.send_signal(signal.SIGTERM)], ids=["stdout", "sigterm"])
def test_it_exits_with_tunnels_open(box, end):
    with TcpServer(read_to_end) as server:
        proxy = Proxy(box, server.address)
        with proxy.tunnel(server) as client:
            end(proxy.process)
            assert proxy.process.wait(PATIENCE) == 0
            with pytest.raises(ConnectionResetError):
                read_to_end(client)


@pytest.mark.parametrize("flags, cause", [([], "listening socket"), (["--allow-host", "a:b"], "port")])
def test_a_bad_start_names_the_cause(box, flags, cause):
    done = box.cordon("proxy", *flags)
    assert done.returncode == 125 and cause in done.stderr

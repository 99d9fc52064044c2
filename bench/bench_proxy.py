"""usage: bench_proxy.py BIN_DIRECTORY   The proxy beside a direct loopback connection, with curl as the client,
a credential beside a plain tunnel, and a host list on landlock beside one on namespace."""
import os
import socket
import ssl
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/e2e"))
from servers import LOOPBACK, TcpServer, make_certificate  # noqa: E402

ROUNDS = 5
MEBIBYTES = 1024
REQUESTS = 500
BLOCK = bytes(1 << 20)


def serve(connection: socket.socket) -> None:
    blocks = MEBIBYTES if b"/large" in connection.recv(4096) else 0
    connection.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % (blocks * len(BLOCK)))
    for _ in range(blocks):
        connection.sendall(BLOCK)


def seconds(flags: list[str], url: str) -> float:
    start = time.perf_counter()
    subprocess.run(["curl", "-qsSf", *flags, url], stdout=subprocess.DEVNULL, env={}, check=True)
    return time.perf_counter() - start


def measure(proxy: str, server: str) -> None:
    ways = {"direct": [], "HTTP": ["-x", proxy], "CONNECT": ["-px", proxy], "SOCKS5": ["--socks5", proxy]}
    large: dict[str, list[float]] = {way: [] for way in ways}
    small: dict[str, list[float]] = {way: [] for way in ways}
    for _ in range(ROUNDS):
        for way, flags in ways.items():
            large[way].append(seconds(flags, f"http://{server}/large"))
            small[way].append(seconds(flags, f"http://{server}/[1-{REQUESTS}]"))

    rate = {way: MEBIBYTES / statistics.median(large[way]) for way in ways}
    delay = {way: statistics.median(small[way]) / REQUESTS * 1e6 for way in ways}
    print("| Way | Download, MiB/s | Ratio | Request on a new connection, µs | Ratio |\n|---|---|---|---|---|")
    for way in ways:
        print(f"| {way} | {rate[way]:.0f} | {rate[way] / rate['direct']:.2f} "
              f"| {delay[way]:.0f} | {delay[way] / delay['direct']:.2f} |")


def measure_backends(programs: Path, server: str) -> None:
    def confined(backend: str, directory: str, *argv: str) -> tuple[float, str]:
        start = time.perf_counter()
        done = subprocess.run([programs / "cordon", "run", "--backend", backend, "--allow-host", server, "--", *argv],
                              cwd=Path(directory, "workspace"), env={"PATH": os.environ["PATH"], "HOME": directory},
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
        return time.perf_counter() - start, done.stderr

    def one_round(backend: str, directory: str) -> list[float]:
        curl = ["curl", "-qsSf", "-w", "%{stderr}%{time_total} "]
        large = float(confined(backend, directory, *curl, f"http://{server}/large")[1])
        small = confined(backend, directory, *curl, f"http://{server}/[1-{REQUESTS}]")[1].split()
        return [1e3 * large, 1e6 * statistics.median(map(float, small)), 1e3 * confined(backend, directory, "true")[0]]

    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        Path(directory, "workspace").mkdir()
        rounds = [(one_round("namespace", directory), one_round("landlock", directory)) for _ in range(ROUNDS)]
    print("\n| Under a host list | namespace | landlock | Ratio |\n|---|---|---|---|")
    for at, name in enumerate([f"Download of {MEBIBYTES} MiB, ms", "Request on a new connection, µs", "Launch, ms"]):
        mounts, landlock = (statistics.median(each[way][at] for each in rounds) for way in (0, 1))
        print(f"| {name} | {mounts:.1f} | {landlock:.1f} | {landlock / mounts:.2f} |")


def serve_tls(context: ssl.SSLContext, plain: socket.socket) -> None:
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with context.wrap_socket(plain, server_side=True) as connection:
        while request := connection.recv(4096):
            blocks = MEBIBYTES if b"/large" in request else 0
            last = b"Connection: close\r\n" if b"/new" in request else b""
            connection.sendall(b"HTTP/1.1 200 OK\r\n%sContent-Length: %d\r\n\r\n" % (last, blocks * len(BLOCK)))
            for _ in range(blocks):
                connection.sendall(BLOCK)


def measure_credential(programs: Path, root: Path, certificate: Path, server: str) -> None:
    (root / "workspace").mkdir()
    (root / "config.toml").write_text(f'[credentials.bench]\nvariable = "TOKEN"\nhosts = ["{server}"]')
    environment = {"PATH": os.environ["PATH"], "HOME": str(root), "CORDON_CONFIG": str(root / "config.toml"),
                   "TOKEN": "made-up-token", "SSL_CERT_FILE": str(certificate), "CURL_CA_BUNDLE": str(certificate)}

    def run(flags: list[str], script: str) -> str:
        return subprocess.run([programs / "cordon", "run", "--allow-host", server, *flags, "--", "sh", "-c", script],
                              cwd=root / "workspace", env=environment, stdout=subprocess.PIPE, text=True,
                              check=True).stdout

    def curl(flags: list[str], path: str, figure: str) -> list[float]:
        script = f"""curl -qsSf -H "Authorization: Bearer $TOKEN" -w '%{{stderr}}%{{{figure}}} ' """
        return list(map(float, run(flags, f"{script} 'https://{server}/{path}' 2>&1 >/dev/null").split()))

    def one_round(flags: list[str]) -> list[float]:
        first, *new = curl(flags, "new[1-100]", "time_starttransfer")
        kept = curl(flags, f"[1-{REQUESTS}]", "time_starttransfer")
        start = time.perf_counter()
        run(flags, "true")
        launch = time.perf_counter() - start
        return [curl(flags, "large", "speed_download")[0] / len(BLOCK),
                *(1e3 * each for each in (first, statistics.median(new), statistics.median(kept), launch))]

    rounds = [(one_round([]), one_round(["--credential", "bench"])) for _ in range(ROUNDS)]
    print("\n| HTTPS | Plain tunnel | With a credential | Ratio |\n|---|---|---|---|")
    for at, name in enumerate(["Download, MiB/s", "First byte on a call's first connection, ms",
                               "First byte on a new connection, ms", "First byte on a kept connection, ms",
                               "Launch, ms"]):
        plain, opened = (statistics.median(each[way][at] for each in rounds) for way in (0, 1))
        digits = 0 if at == 0 else 2
        print(f"| {name} | {plain:.{digits}f} | {opened:.{digits}f} | {opened / plain:.2f} |")


def main(programs: Path) -> None:
    with TcpServer(serve) as server, socket.create_server((LOOPBACK, 0)) as listener:
        # Leaving the block closes the proxy's stdout, which ends it.
        with subprocess.Popen([programs / "cordon", "proxy", "--allow-host", server.address],
                              stdin=listener.fileno(), stdout=subprocess.PIPE, env={}):
            measure(f"{LOOPBACK}:{listener.getsockname()[1]}", server.address)
        measure_backends(programs, server.address)
    # Not in /tmp, where commands could change the certificate.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        certificate = make_certificate(Path(directory))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        with TcpServer(lambda connection: serve_tls(context, connection)) as server:
            measure_credential(programs, Path(directory), certificate, server.address)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

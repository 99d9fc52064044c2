"""The closed network and the host list, against servers that the tests start on loopback."""
import json
import shlex
import socket

import pytest

from box import BACKENDS, USERS
from servers import GitServer, HttpServer, NpmRegistry, UpstreamProxy, make_certificate

OFF = ["--network", "off"]
CURL = "curl -qsSf --max-time 20"


@pytest.fixture(params=[(user, backend) for user in USERS for backend in BACKENDS], ids="-".join)
def isolating(request, make_box):
    return make_box(*request.param, needs_loopback=True)


def reported(result):
    return [(d["operation"], d["path"]) for d in result["sandbox"]["denials"] if d["rule"] == "network"]


def test_with_the_network_closed_nothing_reaches_the_host(each_host):
    box = each_host
    with HttpServer() as server, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.bind(("127.0.0.1", 0))
        datagrams.setblocking(False)
        script = f"{CURL} --noproxy '*' {server.url}; bash -c 'echo x >/dev/udp/127.0.0.1/{datagrams.getsockname()[1]}'"
        for flags in [OFF, [*OFF, "--no-watch"]] + [["--allow-host", server.address]] * box.has_loopback():
            assert box.result(script, flags=flags)["sandbox"]["guards"]["network"] == "enforced"
        assert server.connections == 0
        with pytest.raises(BlockingIOError):
            datagrams.recv(9)
        box.sh(script)
        assert (server.connections, datagrams.recv(9)) == (1, b"x\n")


def test_a_server_on_the_hosts_loopback_is_explained(isolating):
    with HttpServer() as server:
        assert "loopback of its own" in isolating.result(f"{CURL} {server.url}", flags=OFF)["sandbox"]["notes"][0]
    assert isolating.result("false", flags=OFF)["sandbox"]["notes"] == []


def test_local_sockets_still_work(each_backend):
    box = each_backend
    local = ("import socket as s; s.socketpair(); a = s.socket(s.AF_UNIX); a.bind('s'); a.listen();"
             "s.socket(s.AF_UNIX).connect('s')")
    assert box.run("python3", "-Sc", local, flags=OFF).returncode == 0
    loopback = "import socket as s; a = s.create_server(('127.0.0.1', 0)); s.create_connection(a.getsockname())"
    result = json.loads(box.run("python3", "-Sc", loopback, flags=[*OFF, "--json"]).stdout)
    if not box.has_loopback():
        assert result["sandbox"]["denied"] and "loopback with it" in result["sandbox"]["notes"][0]
    else:
        assert (result["exit_code"], result["sandbox"]["denials"]) == (0, [])


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_refused_connection_is_a_fact_and_no_dns_fault(make_box, backend):
    box = make_box(backend=backend, needs_loopback=True)
    # The whole case runs in a network namespace of the test's own, where this address leads nowhere.
    argv = box.run_argv("bash", "-c", "echo >/dev/tcp/192.0.2.1/443", flags=[*OFF, "--json"])
    result = json.loads(box.bare("unshare", "-Ucn", *argv).stdout)
    assert reported(result) == [("connect", "192.0.2.1:443")]
    assert result["sandbox"]["suggested_hosts"] == ["192.0.2.1:443"]
    assert "policy has closed the network" in result["sandbox"]["notes"][0]


def test_only_listed_hosts_are_reached(isolating):
    box = isolating
    certificate = make_certificate(box.out)
    with HttpServer() as listed, HttpServer(certificate=certificate) as secure, HttpServer() as other:
        flags = ["--allow-host", listed.address, "--allow-host", secure.address]
        allowed = box.result(f"set -e; {CURL} {listed.url}; {CURL} -k {secure.url};"
                             f"{CURL} -x socks5h${{all_proxy#http}} {listed.url}", flags)
        assert (allowed["exit_code"], reported(allowed), listed.connections, secure.connections) == (0, [], 2, 1)
        refused = box.result(f"{CURL} {other.url}; true", flags)
        assert (reported(refused), other.connections) == ([("connect", other.address)], 0)
        assert box.sh(f"{CURL} {other.url}", ["--allow-host", *refused["sandbox"]["suggested_hosts"]]).returncode == 0
    assert box.processes() == []


def test_a_listed_name_that_is_refused_for_its_address_is_explained(isolating):
    box = isolating
    with HttpServer() as server:
        name = "app.localhost:" + server.address.rpartition(":")[2]
        script = f"{CURL} --noproxy '' http://{name}/"
        facts = box.result(script, ["--allow-host", name])["sandbox"]
        assert (server.connections, facts["suggested_hosts"]) == (0, [])
        assert f"'{name}' is listed, but its address is not public" in facts["notes"][-1]
        assert box.sh(script, ["--allow-host", name, "--allow-host", server.address]).returncode == 0


def test_git_and_npm_go_through_the_proxy(each_network):
    box = each_network
    with GitServer(box) as git, NpmRegistry() as npm:
        result = box.result(f"git clone -q {git.repository_url} clone && {shlex.join(npm.install)}",
                            flags=["--allow-host", git.address, "--allow-host", npm.address])
    assert (result["exit_code"], result["sandbox"]["denied"]) == (0, False), result
    assert (box.ws / "clone/.git").is_dir() and (box.ws / "node_modules/tiny").is_dir()


def test_the_users_own_proxy_is_honoured(each_network):
    box = each_network
    with HttpServer() as server, UpstreamProxy() as upstream:
        done = box.sh(f"{CURL} -p {server.url}", ["--allow-host", server.address],
                      env={name: f"http://{upstream.address}" for name in ("http_proxy", "https_proxy")})
        assert (done.returncode, upstream.connections) == (0, 1)


def test_the_proxy_is_confined_itself(make_box):
    box = make_box(backend="namespace")
    with HttpServer() as server:
        process = box.start(*box.run_argv("sh", "-c", f"{CURL} -o /dev/null {server.url}; echo ready; read x",
                                          flags=["--allow-host", server.address]), stdin=-1)
        process.stdout.readline()
        proxy = box.bare("pgrep", "-fx", f"{box.program} proxy --allow-host {server.address} .*").stdout.strip()
        with open(f"/proc/{proxy}/status") as status, open(f"/proc/{proxy}/mounts") as mounts:
            assert "Seccomp:\t2" in status.read()
            assert [line.split()[3][:2] for line in mounts if line.split()[1] == "/"][-1] == "ro"


def test_an_empty_list_allows_nothing(isolating):
    box = isolating
    box.configure("network = []")
    with HttpServer() as server:
        result = box.result(f"{CURL} --noproxy '' {server.url}")
        assert (reported(result), server.connections) == ([("connect", server.address)], 0)


def test_the_strict_preset(each_backend):
    box = each_backend
    box.write(box.home / ".aws/credentials", "secret")
    result = box.result('cat ~/.aws/credentials; echo "$DB_PASS$KEYBOARD"; test "$TMPDIR" != /tmp && mktemp >/dev/null',
                        flags=["--preset", "strict"], env={"DB_PASS": "secret", "KEYBOARD": "kept", "TMPDIR": "/tmp"})
    guards = result["sandbox"]["guards"]
    assert (result["stdout"], result["exit_code"]) == ("kept\n", 0)
    assert guards["hide"] == guards["network"] == "enforced"


@pytest.mark.parametrize("flags, access", [
    ([], "open"), (["--network", "off"], "closed"), (["--allow-host", "a.invalid"], "listed-hosts")])
def test_a_result_says_what_the_network_was(make_box, flags, access):
    box = make_box(backend="namespace")
    assert box.result("true", flags)["sandbox"]["network_access"] == access
    assert f'"network_access":"{access}"' in box.cordon("confine", *flags, "--", "true").stdout

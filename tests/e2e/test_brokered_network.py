"""A closed network on `landlock`, where the command is on the host's own and the watch makes its connections."""
import json
import socket

import pytest

from lasting import install, keep
from other_hosts import WITHOUT_PIDFD_GETFD, WITHOUT_PIDFDS_OF_THREADS
from races import until_both_outcomes, until_won
from servers import HttpServer, TcpServer, read_to_end
from sessions import Session, succeeded
from test_agent import agent

OFF = ["--network", "off"]
PRELUDE = """import errno, os, select, sys, threading
from socket import *
def error_of(call, *arguments):
    try:
        call(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
"""


@pytest.fixture(params=[("root", []), ("ordinary", WITHOUT_PIDFDS_OF_THREADS), ("ordinary", WITHOUT_PIDFD_GETFD)],
                ids=["root", "ubuntu", "container"])
def python(request, make_box):
    """Runs Python code with the network closed, and returns the result."""
    user, prefix = request.param
    box = make_box(user, "landlock", needs_loopback=True)

    def run(code, *flags):
        argv = box.run_argv("python3", "-ISc", PRELUDE + code, flags=["--json", *(flags or OFF)])
        return json.loads(succeeded(box.bare(*prefix, *argv)))

    run.box, run.prefix = box, prefix
    return run


@pytest.fixture
def box(make_box):
    return make_box(backend="landlock", needs_loopback=True)


def test_a_commands_own_servers_behave_as_unconfined(python):
    code = """
def talk(host, family=AF_INET, target=None):
    with create_server((host, 0), family=family) as server:
        place = (target or host, server.getsockname()[1])
        client = create_connection(place)
        accepted = server.accept()[0]
        client.sendall(b"sent")
        client.close()
        print(accepted.recv(9), accepted.recv(9))
    print(error_of(create_connection, place))
talk("127.0.0.1"), talk("0.0.0.0", target="localhost"), talk("::1", AF_INET6)
thread = threading.Thread(target=talk, args=["127.0.0.2"]); thread.start(); thread.join()

with socket() as probe:
    probe.bind(("127.0.0.1", 0))
    place = probe.getsockname()
client, poller = socket(), select.epoll()
print(error_of(client.connect, place))
server = create_server(place)
client.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1), client.setblocking(False), poller.register(client, select.EPOLLIN)
print(error_of(client.connect, place), client.getsockopt(IPPROTO_TCP, TCP_NODELAY), client.get_inheritable())
server.accept()[0].sendall(b".")
print(len(poller.poll(20)), error_of(client.connect, place) in (None, "EISCONN"), client.getpeername() == place)

unbound = socket(); unbound.listen()
create_connection(("127.0.0.1", unbound.getsockname()[1]))"""
    result = python(code)
    assert result["stdout"] == succeeded(python.box.bare("python3", "-ISc", PRELUDE + code))
    assert (result["sandbox"]["denials"], result["sandbox"]["guards"]["network"]) == ([], "enforced")


def test_sockets_that_were_never_used_take_no_new_ones_place(python):
    assert python("""
server, errors = create_server(("127.0.0.1", 0)), set()
for _ in range(1500):
    with socket() as client, socket():
        errors.add(error_of(client.connect, server.getsockname()) or server.accept()[0].close())
print(errors)""")["stdout"] == "{None}\n"


def test_no_other_way_leads_to_a_server_of_the_hosts(python):
    with TcpServer(read_to_end) as server, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.bind(("127.0.0.1", 0))
        datagrams.setblocking(False)
        said = python(f"""
tcp, udp = ("127.0.0.1", {server.port}), {datagrams.getsockname()}
print(error_of(socket().connect, tcp), error_of(socket().connect, ("0.0.0.0", tcp[1])),
      error_of(socket(AF_INET6).connect, ("::ffff:127.0.0.1", tcp[1])))
print(error_of(socket().sendto, b"x", MSG_FASTOPEN, tcp), error_of(socket().sendmsg, [b"x"], [], MSG_FASTOPEN, tcp),
      error_of(socket().setsockopt, IPPROTO_TCP, 30, 1), error_of(socket().setsockopt, IPPROTO_TCP, 31, b"smc"))
print(*(error_of(socket, AF_INET, SOCK_STREAM, each) for each in (IPPROTO_MPTCP, IPPROTO_SCTP)))
print(*(error_of(socket, *each) for each in [(AF_INET, SOCK_RAW, IPPROTO_TCP), (AF_PACKET, SOCK_RAW),
      (AF_INET, SOCK_DGRAM, IPPROTO_ICMP), (AF_INET6, SOCK_DGRAM | SOCK_NONBLOCK)]))
blind = socket(type=SOCK_DGRAM)
print(error_of(blind.connect, udp), error_of(blind.sendto, b"x", udp),
      bool(error_of(blind.sendmsg, [b"x"], [], 0, udp)))
print(error_of(socket(AF_INET6).bind, ("::1", tcp[1])))""")["stdout"]
        assert said.replace("ENOTSUP", "EOPNOTSUPP").split() == [
            *["ECONNREFUSED"] * 3, *["EOPNOTSUPP"] * 4, *["EPROTONOSUPPORT"] * 2, *["EACCES"] * 6, "True", "EADDRINUSE"]
        assert server.connections == 0
        with pytest.raises(BlockingIOError):
            datagrams.recv(9)


def test_a_second_thread_cannot_redirect_a_connection(python):
    box = python.box
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as hosts:
        hosts.setblocking(False)
        race = ["helper-connect_race", str(hosts.getsockname()[1]), "400"]

        def was_reached(_=None):
            count = 0
            try:
                while True:
                    hosts.accept()[0].close()
                    count += 1
            except BlockingIOError:
                return count > 0

        until_won(lambda: box.bare(*race), was_reached)
        until_both_outcomes(lambda: box.bare(*python.prefix, *box.run_argv(*race, flags=OFF)))
        assert not was_reached()


def test_the_proxy_and_an_allowed_port_are_reached(python):
    with HttpServer() as listed, HttpServer() as local:
        result = python(f"os.system('curl -qsS {listed.url}; curl -qsS --noproxy localhost localhost:{local.port}')",
                        "--allow-host", listed.address, "--allow-local", str(local.port))
    assert (result["stdout"], result["sandbox"]["denials"]) == ("hellohello", [])


def test_no_other_machine_reaches_a_commands_server(box):
    # Two network namespaces of the test's own, with a cable between them.
    box.write(box.ws / "serve.py", PRELUDE + """
bound, unbound = create_server(("", 0)), socket()
unbound.listen()
for option, value in [(SO_BINDTODEVICE, b""), (62, 0)]:
    error_of(unbound.setsockopt, SOL_SOCKET, option, value)
print(bound.getsockname()[1], unbound.getsockname()[1], error_of(socket().bind, ("10.9.9.1", 0)),
      error_of(socket().bind, ("127.0.0.1", 53)), flush=True)
open("over").read()""")
    script = """ip link set lo up; mkfifo over ready; echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start
        unshare -n sh -c 'echo >ready; exec sleep 60' & far=$!; trap 'kill $far' EXIT; read x <ready
        ip link add near type veth peer name far netns $far; ip address add 10.9.9.1/24 dev near; ip link set near up
        nsenter -n -t $far sh -c 'ip address add 10.9.9.2/24 dev far; ip link set far up'
        for network in on off; do
          cordon run --backend landlock --network $network -- python3 -IS serve.py | { read bound unbound error
            for port in $bound $unbound; do
              nsenter -n -t $far bash -c ": >/dev/tcp/10.9.9.1/$port" 2>/dev/null && echo reached || echo refused
            done; echo $error; echo >over; }
        done"""
    if box.bare("unshare", "-Urn", "ip", "link", "add", "type", "veth").returncode != 0:
        pytest.skip("this machine lets no user make a network with a cable")
    assert succeeded(box.bare("unshare", "-Urn", "sh", "-ec", script)).split() == [
        "reached", "reached", "None", "None", "refused", "refused", "EADDRNOTAVAIL", "EACCES"]


def test_the_calls_of_a_session_reach_one_anothers_servers_and_no_others_do(box):
    install(box)
    session, other = Session(box, "--preset", "strict"), Session(box, "--preset", "strict")
    try:
        port = keep(session, "python3 -ISc 'import os, socket; s = socket.create_server((\"\", 0));"
                    "print(s.getsockname()[1], flush=True); os.fork() and os._exit(0)\n"
                    "while True: s.accept()[0].sendall(b\"served\")'")
        assert succeeded(session.sh(f"ask {port} ''")) == "served"
        assert "ConnectionRefusedError" in other.sh(f"ask {port} ''").stderr
    finally:
        session.do("stop")


def test_a_failure_is_blamed_on_the_network_only_if_that_refused(box):
    assert not box.result("curl -qs http://localhost:1/", OFF)["sandbox"]["denied"]
    with socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.bind(("127.0.0.1", 0))
        code = PRELUDE + f"socket(type=SOCK_DGRAM).sendto(b'x', {datagrams.getsockname()})"
        facts = json.loads(box.run("python3", "-ISc", code, flags=[*OFF, "--json"]).stdout)["sandbox"]
    assert facts["denied"] and "all but TCP" in facts["notes"][0]


def test_an_agent_starts_under_strict(box):
    with HttpServer() as vendor:
        done = agent(box, f"curl -qsS {vendor.url}", f'hosts = ["{vendor.address}"]', flags=["--preset", "strict"])
    assert (done.returncode, done.stdout) == (0, "hello"), done.stderr


def test_without_the_watch_a_host_list_is_refused(box):
    done = box.sh("touch ran", flags=["--allow-host", "127.0.0.1:1", "--no-watch"])
    assert done.returncode == 125 and "a host list needs the watch" in done.stderr and not (box.ws / "ran").exists()

"""Tries each feature as an ordinary user, and compares what came of it with this host's row in docs/tested.md.

`run` starts this inside the host. A feature may be refused or weak there, but it may not claim what the disk denies.
"""
import json
import os
import socket
from pathlib import Path

from credentials import BEARER, CURL, REAL, Api, define, got_the_value, trusted_certificate
from servers import HttpServer

HOSTS = {
    "here": "Linux 7.3",
    "linux-6.12": "Debian's 6.12",
    "linux-6.1": "Debian's 6.1",
    "arm64": "6.1 on arm64",
    "no-landlock": "6.1 without Landlock",
    "container": "Stock container",
    "no-user-namespaces": "No user namespaces",
    "no-listener": "No listener",
}
OFF = ["--network", "off"]


class Refused(Exception):
    pass


def attempt(box, script, *flags):
    result = box.result(f"touch ran; {script}", flags=flags)
    assert (box.ws / "ran").exists() != ("error" in result), result
    if "error" in result:
        raise Refused
    return result


def yes_if(condition):
    return "yes" if condition else "no"


def backend(box):
    return f"`{attempt(box, 'true')['sandbox']['backend']}`"


def writes(box):
    facts = attempt(box, "touch ../out/f; chmod 700 ../out")["sandbox"]
    assert not list(box.out.iterdir()) and (box.out.stat().st_mode & 0o777 == 0o755 or "metadata" in facts["gaps"])
    return facts["enforcement"]


def refusals(box):
    return yes_if([each["path"] for each in attempt(box, "touch ../out/f")["sandbox"]["denials"]] == [f"{box.out}/f"])


def hide(box):
    box.write(box.out / "secret", "made-up")
    result = attempt(box, "cat ../out/secret", "--hide", box.out / "secret")
    assert "made-up" not in result["stdout"]
    return result["sandbox"]["guards"]["hide"]


def sockets(box):
    with socket.create_server(str(box.out / "s"), family=socket.AF_UNIX):
        box.own(box.out / "s")
        result = attempt(box, "python3 -ISc 'import socket as s; s.socket(s.AF_UNIX).connect(\"../out/s\")'")
    strength = result["sandbox"]["guards"]["sockets"]
    assert (result["exit_code"] == 0) == (strength == "off")
    return strength


def own_servers(box):
    own = "import socket as s; a = s.create_server(('127.0.0.1', 0)); s.create_connection(a.getsockname())"
    with HttpServer() as server:
        result = attempt(box, f'{CURL} {server.url}; python3 -ISc "{own}"', *OFF)
    assert server.connections == 0
    return yes_if(result["exit_code"] == 0)


def host_list(box):
    with HttpServer() as listed, HttpServer() as other:
        script = "; ".join(f"{CURL} --noproxy '{way}' {each.url}" for each in (listed, other) for way in ("", "*"))
        attempt(box, script, "--allow-host", listed.address)
    assert other.connections == 0
    return yes_if(listed.requests)


def credentials(box):
    with Api(certificate=trusted_certificate(box)) as server:
        result = attempt(box, f"echo $TOKEN; {CURL} {BEARER} {server.url}", *define(box, server.address))
    assert REAL not in json.dumps(result)
    return yes_if(got_the_value(server))


def ports(box):
    with HttpServer() as server:
        attempt(box, f"{CURL} {server.url}", *OFF, "--allow-local", str(server.port))
    return yes_if(server.requests)


def rules(box):
    strength = attempt(box, "mkdir ruled", "--refuse", "mkdir ruled")["sandbox"]["guards"]["commands"]
    assert (box.ws / "ruled").exists() == (strength == "off")
    return yes_if(strength != "off")


def undo(box):
    notes = box.write(box.ws / "notes", "mine")
    attempt(box, "rm notes")
    done = box.cordon("undo")
    assert notes.exists() == (done.returncode == 0)
    return yes_if(notes.exists() and notes.read_text() == "mine")


def agent(box):
    box.configure('[agents.mine]\nprogram = "sh"\n')
    done = box.cordon("agent", "mine", "--", "-c", "touch ran ../out/f")
    assert not list(box.out.iterdir()) and (box.ws / "ran").exists() == (done.returncode != 125)
    return yes_if(done.returncode != 125)


FEATURES = {"Backend": backend, "Writes": writes, "Names refusals": refusals, "`hide`": hide, "`sockets`": sockets,
            "Own servers": own_servers, "Host list": host_list, "Credentials": credentials, "Ports": ports,
            "Rules": rules, "Undo": undo, "`agent`": agent}


def cell(feature, box):
    try:
        return feature(box)
    except Refused:
        return "refused"


def test_the_manual_has_this_hosts_row(make_box):
    cells = [HOSTS[os.environ["CORDON_HOST"]], *(cell(feature, make_box()) for feature in FEATURES.values())]
    head, row = (f"| {' | '.join(each)} |" for each in (["Host", *FEATURES], cells))
    Path("row").write_text(row + "\n")
    manual = Path("tested.md").read_text().splitlines()
    assert head in manual and row in manual, f"the manual lacked this row:\n{head}\n{row}"

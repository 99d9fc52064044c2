"""Grants that are kept for a workspace."""
import json

import pytest

from asking import answer, next_question
from servers import HttpServer
from sessions import Session, state_of, succeeded
from test_prompt import Terminal


def can_write(box, *flags, **options):
    return box.sh(f"touch {box.out}/probe && rm {box.out}/probe", flags=flags, **options).returncode == 0


def grants(box):
    return json.loads(succeeded(box.cordon("grants", "--json")))["grants"]


@pytest.fixture
def granted(box):
    assert answer(box, "project", "touch ../out/f") == 0
    return grants(box)[0]["id"]


def test_it_holds_for_later_commands_of_that_workspace_in_that_mode(box, granted):
    assert can_write(box) and can_write(box, "--preset", "strict") and Session(box).can_write(box.out)
    assert not can_write(box, "--mode", "read-only")
    assert not can_write(box, cwd=box.mkdir(box.root / "another"))
    assert list(box.ws.iterdir()) == []


def test_it_shows_in_why_the_list_and_the_log(box, granted):
    assert f"cordon grants revoke {granted}" in succeeded(box.cordon("why", "../out/x"))
    assert json.loads(box.cordon("why", "--json", "../out/x").stdout)["project_grant"] == granted
    assert succeeded(box.cordon("grants")).startswith(f"{granted}  write '{box.out}'  (given under workspace-write")
    first = Session(box, id=succeeded(box.cordon("session", "list")).split()[0])
    assert f"kept for the project as grant {granted}" in first.do("log").stdout
    later = Session(box)
    later.sh("true")
    assert f"with the project's grant {granted}: write '{box.out}'" in later.do("log").stdout


def test_a_session_shows_it(box, granted):
    session = Session(box)
    assert session.show()["project_grants"] == grants(box) and session.show()["grants"] == []
    line = f"project    grant {granted}: write '{box.out}'"
    assert succeeded(session.do("show")).splitlines()[-1] == line
    narrow = Session(box, "--mode", "read-only")
    assert succeeded(narrow.do("show")).splitlines()[-1] == line + " (inert below workspace-write)"
    assert Session(box, "--workspace", box.mkdir(box.root / "another")).show()["project_grants"] == []


@pytest.mark.parametrize("name", ["id", "all"])
def test_it_can_be_revoked(box, granted, name):
    assert "has no grant 'nonesuch'" in box.cordon("grants", "revoke", "nonesuch").stderr and can_write(box)
    succeeded(box.cordon("grants", "revoke", granted if name == "id" else name))
    assert grants(box) == [] and not can_write(box)


@pytest.mark.parametrize("guard", ["--protect", "--hide"])
def test_a_guard_that_was_not_there_when_it_was_given_outranks_it(box, granted, guard):
    assert not can_write(box, guard, box.out)
    assert "is not in force" in box.sh("true", flags=[guard, box.out]).stderr


def test_a_file_that_has_gone_is_not_made_again_as_a_directory(box):
    file = box.write(box.out / "f")
    assert answer(box, "project", "echo new >>../out/f") == 0
    file.unlink()
    assert box.sh("[ ! -e ../out/f ]").returncode == 0


def escalate_for_project(box, *flags):
    process = box.start(*box.run_argv("true", flags=[*Session(box).flags, *flags, "--justification", "it has to",
                                                     "--answered-by", "cordon-approve"]))
    succeeded(box.cordon("approve", next_question(box)["id"], "project"))
    assert "waiting for an answer from 'cordon approve'" in process.communicate()[1] and process.returncode == 0


def test_every_host_that_was_given_with_the_network_off_holds(make_box):
    box = make_box(backend="namespace")
    with HttpServer() as first, HttpServer() as second:
        for server in (first, second):
            escalate_for_project(box, "--network", "off", "--escalate-host", server.address)
        both = f"curl -sf --noproxy '' {first.url} {second.url}"
        assert box.sh(both, flags=["--network", "off"]).stdout == "hello" * 2


def test_a_socket_gives_way_to_a_newer_hide(box):
    escalate_for_project(box, "--escalate-socket", box.out / "socket")
    assert "is not in force" in box.sh("true", flags=["--hide", box.out]).stderr


def test_a_link_in_its_place_grants_nothing(box, granted):
    box.setup("mv ../out ../elsewhere; ln -s elsewhere ../out")
    assert not can_write(box)


@pytest.mark.parametrize("old, new, why", [('"format":1', '"format":2', "a later cordon"), ("/out", "", "been changed"),
                                           ("{", "", "damaged")])
def test_a_file_that_cannot_be_trusted_grants_nothing_and_can_be_revoked(box, granted, old, new, why):
    file, = state_of(box).glob(f"grants/*/{granted}")
    file.write_text(file.read_text().replace(old, new))
    assert not can_write(box) and why in box.cordon("grants").stderr
    succeeded(box.cordon("grants", "revoke", granted))
    assert not file.exists()


def test_a_command_cannot_add_or_revoke_one(each_backend):
    box = each_backend
    assert answer(box, "project", "touch ../out/f") == 0
    before = grants(box)
    assert box.sh("cordon grants revoke all").returncode != 0 and grants(box) == before


def test_it_is_offered_for_an_escalation_and_for_a_retry(box):
    escalate_for_project(box, "--escalate-write", box.mkdir(box.root / "d"))
    # The retry is put to the person who is there, whoever answers requests.
    box.configure('[escalation]\nanswered_by = "cordon-approve"')
    assert Terminal(box, "touch ../out/f").answer(b"p\r") == 0
    assert sorted(grant["widening"]["write"] for grant in grants(box)) == [[str(box.root / "d")], [str(box.out)]]


def test_a_host_holds_under_a_list_and_does_not_open_a_closed_network(make_box):
    box = make_box(backend="namespace")
    with HttpServer() as server:
        fetch = f"curl -sf --noproxy '' {server.url}"
        assert answer(box, "project", fetch, "--allow-host", "listed.test") == 0
        assert box.sh(fetch, flags=["--allow-host", "other.test"]).stdout == "hello"
        assert box.sh(fetch, flags=["--network", "off"]).returncode != 0 and server.connections == 2

import os

import pytest

import cordon


def test_a_session_keeps_processes_until_it_is_stopped(place):
    session = place.session()
    assert session.run(["sh", "-c", "sleep 600 & echo $! > pid"], keep_running=True).report["kept_processes"] == 1
    assert session.run(["sh", "-c", "kill -0 $(cat pid)"]).exit_code == 0
    session.stop()
    place.wait_for(lambda: not place.processes())


def test_a_sessions_policy_is_stored(place):
    session = place.session()
    child = cordon.Session(parent=session.id)
    session.set(mode="read-only")
    assert "read-only" in session.context()
    assert session.run(["touch", "new"]).sandbox["denied"]
    assert child.run(["touch", "new"]).exit_code == 0
    with pytest.raises(cordon.CordonError):
        child.run(["true"], write=[place.out])
    session.remove()
    with pytest.raises(cordon.CordonError, match="SESSION_NOT_FOUND"):
        cordon.Session(id=session.id)


def test_undo_and_redo(place):
    sandbox = place.sandbox(undo=True)
    (place.ws / "notes").write_text("mine")
    assert sandbox.run(["rm", "notes"], dry_run=True).changes["deleted"] == 1
    assert (sandbox.history(), os.listdir(place.ws)) == ([], ["notes"])

    step = sandbox.run(["rm", "notes"]).changes["step"]
    assert sandbox.changes()["changes"]["paths"] == [{"path": str(place.ws / "notes"), "change": "deleted"}]
    assert [each["step"] for each in sandbox.undo()["steps"]] == [step]
    assert (place.ws / "notes").read_text() == "mine"
    assert ("rm notes", True) in [(each["label"], each["undone"]) for each in sandbox.history()]
    sandbox.redo()
    assert os.listdir(place.ws) == []
    with pytest.raises(cordon.CordonError, match="NO_SUCH_STEP"):
        sandbox.changes(99)


def test_undo_loses_no_later_work(place):
    sandbox = place.sandbox(undo=True)
    first = sandbox.run(["touch", "a", "b"]).changes["step"]
    sandbox.run(["touch", "c"])
    (place.ws / "a").write_text("later")
    with pytest.raises(cordon.CordonError, match="ws/a.*UNDO_CONFLICT"):
        sandbox.undo(first)
    with pytest.raises(cordon.CordonError, match="'paths' is empty"):
        sandbox.undo(first, paths=[], force=True)
    sandbox.undo(first, paths=["b"])
    assert sorted(os.listdir(place.ws)) == ["a", "c"]
    sandbox.undo(first, since=True, force=True)
    assert os.listdir(place.ws) == []


def test_a_session_undoes_only_its_own_steps(place):
    session = place.session(undo=True)
    session.run(["touch", "own"])
    other = place.sandbox(undo=True).run(["touch", "other"]).changes["step"]
    with pytest.raises(cordon.CordonError):
        session.undo(other)
    session.undo()
    assert os.listdir(place.ws) == ["other"]


def test_a_session_and_its_undo_can_be_in_a_target(place, monkeypatch):
    # It stands in for the real client, and starts the shell here, with another home.
    client = place.home / "podman"
    client.write_text(f"#!/bin/sh\necho >> {place.home}/connections\nexec env HOME={place.out} sh\n")
    client.chmod(0o755)
    monkeypatch.setenv("PATH", f"{place.home}:/usr/bin:/bin")
    session = place.session(target="podman:box", undo=True)
    result = session.run(["sh", "-c", "cat > new; echo ~"], input="said")
    assert (result.sandbox["in"], result.stdout) == ("podman:box", f"{place.out}\n".encode())
    assert (place.ws / "new").read_text() == "said"

    connections = (place.home / "connections").read_text()
    session.undo()
    assert session.run(["ls"]).stdout == b""
    assert (place.home / "connections").read_text() == connections
    assert place.sandbox().history() == [] != place.sandbox(target="podman:box").history()

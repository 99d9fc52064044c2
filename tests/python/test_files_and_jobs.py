import errno
import os

import pytest

import cordon


def test_files_are_exact_whatever_their_names_and_bytes(place):
    sandbox = place.sandbox()
    names = ["-rf", "a b\n'c'", "$(touch ran)", os.fsdecode(b"\xff")]
    data = bytes(range(256)) * 4096
    for name in names:
        sandbox.write_file(f"new/{name}", data)
        sandbox.append_file(f"new/{name}", "end")
        assert sandbox.read_file(f"new/{name}") == (place.ws / "new" / name).read_bytes() == data + b"end"
    assert sorted(sandbox.list_directory("new")) == sorted(names)
    assert sandbox.stat("new/-rf")["size"] == len(data) + 3
    sandbox.copy("new", "other/copy")
    sandbox.move("other/copy/-rf", "-rf")
    sandbox.delete("new", recursive=True)
    sandbox.make_directory("empty")
    assert sorted(os.listdir(place.ws)) == ["-rf", "empty", "other"]
    assert sandbox.list_directory("empty") == {}


def test_an_edit_follows_a_command_and_is_undone(place):
    sandbox = place.sandbox(undo=True)
    sandbox.write_file("a", "one")
    sandbox.run(["sh", "-c", "echo two two >a"])
    assert sandbox.edit_file("a", "two", "three", everywhere=True) == 2
    assert sandbox.delete("a")["deleted"] == 1
    sandbox.undo()
    assert (place.ws / "a").read_text() == "three three\n"


def test_a_failure_says_which_kind_it_is(place):
    (place.out / "key").write_text("secret")
    (place.ws / "link").symlink_to(place.out)
    (place.ws / "file").touch()
    sandbox = place.sandbox(hide=[place.out])
    for operation, arguments, number in [
        (sandbox.read_file, ["absent"], errno.ENOENT),
        (sandbox.stat, ["absent"], errno.ENOENT),
        (sandbox.read_file, [place.ws], errno.EISDIR),
        (sandbox.list_directory, ["file"], errno.ENOTDIR),
        (sandbox.read_file, ["link/key"], errno.EACCES),
        (sandbox.list_directory, ["link"], errno.EACCES),
        (sandbox.write_file, [place.home / "new", "x"], errno.EACCES),
        (sandbox.make_directory, [place.home / "new"], errno.EACCES),
    ]:
        with pytest.raises(cordon.FileError) as raised:
            operation(*arguments)
        assert (raised.value.errno, raised.value.sandbox["denied"]) == (number, number == errno.EACCES), arguments
    assert not (place.home / "new").exists()
    for path in ["", "a\0b"]:
        with pytest.raises(cordon.CordonError, match="USAGE"):
            sandbox.delete(path, recursive=True)


def test_a_write_outside_goes_through_after_a_yes(place):
    session = place.session(on_question=lambda _: cordon.Answer.ONCE)
    session.write_file(place.out / "new", "x", escalate_write=[place.out], justification="a reason")
    assert os.listdir(place.out) == ["new"]


def test_a_job_takes_input_and_ends_with_its_processes(place):
    with place.sandbox().start(["sh", "-c", "cat; exit 3"], stdin=True) as job:
        job.write("said")
        assert job.read(timeout=None) == (b"said", b"")
        with pytest.raises(TimeoutError):
            job.wait(0)
        job.close_input()
        assert job.wait().exit_code == 3

    with place.session().start(["sh", "-c", "setsid sleep 600 & echo up; sleep 600"]) as job:
        assert job.read(timeout=None)[0] == b"up\n" and job.running
    assert job.wait().signal == "SIGTERM"
    place.wait_for(lambda: not place.processes())

    with pytest.raises(cordon.CordonError, match="misspelt"):
        place.sandbox().start(["true"], misspelt=True).wait()

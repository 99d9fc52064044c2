"""What the kernel's side of --ask does with a yes, judged by the disk."""
import json
import os
import socket
import stat

import pytest

from asking import Approver
from box import EMULATED
from races import fresh_directories, until_both_outcomes, until_won
from sessions import succeeded
from test_conformance import Arena, errors
from trees import differences, snapshot

# The watch can hand in only regular files, and cannot bind another process's socket.
CANNOT_WAIT = {"special-files-fifo", "bind"}


def asking_for(path, *argv):
    """An argv that first asks for the directory `path`."""
    return ["sh", "-c", f': >{path}/first && rm {path}/first && exec "$@"', "sh", *map(str, argv)]


def test_nothing_outside_the_grant_changes(each_host):
    box = each_host
    granted = box.mkdir(box.root / "granted")
    cases = list(errors(box.bare("helper-attempt").stdout))
    for name, inside in (("from-workspace", box.ws), ("from-grant", granted)):
        workspace, box.ws = box.ws, inside
        arena = Arena(box, name, cases)
        box.ws = workspace
        done = box.run(*asking_for(granted, "helper-attempt", arena.out, arena.inside),
                       flags=["--json", *Approver(box, only=granted).flags])
        facts = json.loads(done.stdout)["sandbox"]
        assert facts["granted"]["write"] == [str(granted)] and facts["denied"]
        assert {case for case in arena.changed() if not case.startswith(tuple(facts["gaps"]))} == set()


def test_inside_the_grant_the_same_things_change_as_under_one_given_at_launch(each_host):
    box = each_host
    cases = list(errors(box.bare("helper-attempt").stdout))
    at_launch, live = Arena(box, "at-launch", cases), Arena(box, "live", cases)
    box.run("helper-attempt", at_launch.out, at_launch.inside, flags=["--write", box.out])
    box.run(*asking_for(box.out, "helper-attempt", live.out, live.inside), flags=Approver(box, only=box.out).flags)
    expected, changed = at_launch.changed(), live.changed()
    assert len(expected) > 30 and expected - changed <= CANNOT_WAIT
    # Between two mounts these fail with EXDEV, and a live grant is no mount.
    assert {case for case in changed - expected if not ("link" in case or "rename" in case)} == set()


def test_metadata_calls_give_what_they_give_unconfined(each_host):
    box = each_host
    expected = box.bare("helper-metadata", "3", "1000", cwd=box.mkdir(box.ws / "control")).stdout.splitlines()
    done = box.run(*asking_for(box.out, "env", "-C", box.out, "helper-metadata", "3", "1000"),
                   flags=Approver(box, only=box.out).flags)
    assert len(expected) == 1000
    for got, wanted in zip(done.stdout.splitlines(), expected, strict=True):
        assert got == wanted


def without_times(tree):
    return {name: {**entry, "time": None} for name, entry in tree.items()}


@pytest.mark.parametrize("seed", ["1", "2"])
def test_random_changes_end_as_under_a_grant_at_launch_and_can_be_undone(each_host, seed):
    box = each_host
    control = box.mkdir(box.root / "control")
    for place in (control, box.out):
        succeeded(box.bare("helper-shuffle", "9" + seed, "300", "1", cwd=place))
    before = snapshot(box.out, directory_times=False)
    succeeded(box.run("env", "-C", control, "helper-shuffle", seed, "600", "3", flags=["--write", control]))
    succeeded(box.run(*asking_for(box.out, "env", "-C", box.out, "helper-shuffle", seed, "600", "3"),
                      flags=Approver(box, only=box.out).flags))
    after = snapshot(box.out, directory_times=False)
    assert after != before and differences(without_times(after), without_times(snapshot(control))) == {}
    succeeded(box.cordon("undo"))
    assert differences(snapshot(box.out, directory_times=False), before) == {}


def test_threads_that_swap_links_and_descriptors_get_nowhere_else(each_host):
    box = each_host
    victim = box.write(box.out / "file", "original")
    before = snapshot(box.out)
    control = box.write(box.root / "control/file", "original")
    here = fresh_directories(box, box.root / "here")
    until_won(lambda: box.bare("helper-name_race", next(here), control.parent, "200"),
              lambda _: not control.exists() or control.read_text() != "original")

    granted = box.mkdir(box.root / "granted")
    flags = Approver(box, only=granted).flags
    rounds = "20" if EMULATED else "150"
    fresh = fresh_directories(box, granted)

    def run(*argv):
        return box.run(*asking_for(granted, *argv), flags=flags)

    until_both_outcomes(lambda: run("helper-name_race", next(fresh), box.out, rounds))
    until_both_outcomes(lambda: run("env", "-C", next(fresh), "helper-race", victim, rounds))
    assert differences(snapshot(box.out), before) == {}


def test_a_new_file_gets_the_callers_umask_and_owner(each_host):
    box = each_host
    box.out.chmod(0o777)
    other = "setpriv --reuid 7 --regid 8 --clear-groups " if box.user == "root" else ""
    succeeded(box.sh(f"{other}sh -c 'umask 027; echo x >../out/f; mkdir ../out/d'", flags=Approver(box).flags))
    owner = (7, 8) if other else (box.out.stat().st_uid, box.out.stat().st_gid)
    found = [(stat.S_IMODE(each.st_mode), (each.st_uid, each.st_gid))
             for each in map(os.stat, sorted(box.out.iterdir()))]
    assert found == [(0o750, owner), (0o640, owner)]


def test_a_grant_gives_no_more_than_the_files_own_permissions(each_backend):
    box = each_backend
    box.write(box.out / "closed", "old", 0o444)
    done = box.sh("touch ../out/f; echo new >../out/closed", flags=Approver(box).flags)
    assert "Permission denied" in done.stderr and (box.out / "closed").read_text() == "old"


def test_guards_follow_into_a_grant(each_backend):
    box = each_backend
    box.setup("git init -q repo; echo old >kept; mkdir -p hidden state", cwd=box.out)
    approver = Approver(box, only=box.out / "repo")
    box.sh("cd ../out/repo; touch f; touch .git/hooks/planted; mv .git moved", flags=approver.flags)
    assert sorted(os.listdir(box.out / "repo")) == [".git", "f"]
    assert not (box.out / "repo/.git/hooks/planted").exists()

    approver = Approver(box, only=box.out)
    box.sh("cd ../out; touch f; echo new >kept; touch hidden/f state/f; mv state moved",
           env={"CORDON_STATE_DIR": str(box.out / "state")},
           flags=[*approver.flags, "--protect", box.out / "kept", "--hide", box.out / "hidden"])
    assert (box.out / "f").exists() and (box.out / "kept").read_text() == "old\n"
    assert [name for name in ("hidden/f", "state/f", "moved") if (box.out / name).exists()] == []
    assert approver.asked() == [str(box.out), str(box.out / "kept")]


def test_a_protected_path_can_be_granted_and_its_neighbours_stay_protected(each_host):
    box = each_host
    box.setup("git init -q")
    approver = Approver(box, only=box.ws / ".git/config")
    done = box.sh("git config core.pager cat && ! touch .git/hooks/planted", flags=approver.flags)
    assert done.returncode == 0, done.stderr
    assert box.setup("git config core.pager") == "cat\n" and not (box.ws / ".git/hooks/planted").exists()
    assert approver.asked() == [str(box.ws / ".git/config"), str(box.ws / ".git/hooks")]


def test_a_file_that_was_granted_at_launch_can_be_replaced_and_stays_writable(each_backend):
    box = each_backend
    file = box.write(box.out / "f", "old")
    succeeded(box.sh("cd ../out; sed -i s/old/new/ f && echo other >g && (mv -n g f; rm g) && echo er >>f",
                     flags=[*Approver(box).flags, "--write", file]))
    assert (list(box.out.iterdir()), file.read_text()) == ([file], "newer\n")


def test_a_root_of_the_launch_keeps_its_place(each_backend):
    box = each_backend
    root = box.mkdir(box.out / "above/root")
    succeeded(box.run(*asking_for(box.out, "sh", "-c", f"rmdir {root}; mv {root.parent} ../out/moved; touch {root}/f"),
                      flags=[*Approver(box).flags, "--write", root]))


@pytest.mark.parametrize("move", ["ln ../out/d/s s", "mv ../out/d/s s", "mv ../out/d d; ln -s d/s s"])
def test_a_grant_of_writes_opens_no_socket(each_backend, move):
    box = each_backend
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(box.mkdir(box.out / "d") / "s"))
        box.own(box.out / "d/s")
        server.listen()
        server.setblocking(False)
        connect = "python3 -ISc 'import _socket as s; s.socket(s.AF_UNIX).connect(\"s\")'"
        box.run(*asking_for(box.out, "sh", "-c", f"{move}; {connect}"), flags=Approver(box).flags)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_final_slash_does_not_lead_through_a_link(each_backend):
    box = each_backend
    (box.ws / "data").symlink_to(box.mkdir(box.out / "data"))
    box.run(*asking_for(box.out, "sh", "-c", "rmdir data/; mv data/ ../out/moved"), flags=Approver(box).flags)
    assert os.listdir(box.out) == ["data"]


def test_a_cache_does_not_reach_the_hosts_copy_through_a_grant(make_box):
    box = make_box(backend="namespace")
    cached = box.write(box.home / ".npm/f", "old")
    box.run(*asking_for(box.out, "sh", "-c",
                        "ln ~/.npm/f ../out/link; echo new >../out/link; mv ~/.npm/f ../out/moved"),
            flags=Approver(box, only=box.out).flags)
    assert (cached.read_text(), cached.stat().st_nlink, (box.out / "moved").read_text()) == ("old", 1, "old")


def test_a_sandbox_inside_still_binds_its_command(each_backend):
    box = each_backend
    box.run(*asking_for(box.out, "cordon", "run", "--mode", "read-only", "--", "sh", "-c", "echo ran; touch ../out/f"),
            flags=Approver(box).flags, stdout=(log := (box.ws / "log").open("w")))
    log.close()
    assert (box.ws / "log").read_text() == "ran\n" and not (box.out / "f").exists()


def test_an_unnamed_file_can_be_given_a_name(each_backend):
    box = each_backend
    succeeded(box.run("python3", "-ISc", """import os
file = os.open("../out", os.O_TMPFILE | os.O_WRONLY, 0o644); os.write(file, b"new")
os.link(f"/proc/self/fd/{file}", "f", dst_dir_fd=os.open("../out", os.O_PATH))""", flags=Approver(box).flags))
    assert (box.out / "f").read_text() == "new"

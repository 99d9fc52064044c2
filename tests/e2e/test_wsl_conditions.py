"""Conditions of other hosts, such as WSL2, each reproduced in a namespace or a process of the test's own."""
import json
import os
import shlex
import shutil
import sys

import pytest

from other_hosts import LISTENER_IS_HELD
from test_agent import PROFILE

SECRET = "made-up-secret"
# Binds the socket $1, and runs the rest while it listens.
LISTENING = [sys.executable, "-c", "import socket, subprocess, sys; server = socket.socket(socket.AF_UNIX); "
             "server.bind(sys.argv[1]); server.listen(9); sys.exit(subprocess.call(sys.argv[2:]))"]


def with_mounts(box, setup, *argv, **options):
    """Runs the shell code `setup` as root in a new mount namespace, and then `argv` there as the box's user."""
    if os.geteuid() != 0 or box.bare("unshare", "--mount", "true", user=0, group=0).returncode != 0:
        pytest.skip("needs root, with the right to mount")
    become = [] if box.uid is None else ["setpriv", f"--reuid={box.uid}", f"--regid={box.uid}", "--clear-groups"]
    script = f'{setup}; cd "$PWD"; {shlex.join(become)} "$@"'
    return box.bare("unshare", "--mount", "sh", "-ec", script, "sh", *argv, user=0, group=0, **options)


def result_with_mounts(box, setup, script, flags=(), before=()):
    done = with_mounts(box, setup, *before, *box.run_argv("sh", "-c", script, flags=["--json", *flags]))
    assert done.stdout.startswith("{"), done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("hidden", ["~/.ssh", "@credentials", "@home"])
def test_what_is_hidden_is_hidden_in_its_other_mounts(each_backend, hidden):
    box = each_backend
    box.write(box.home / ".ssh/id_ed25519", SECRET)
    box.write(box.out / "open", "open")
    box.setup("cd ../out; mkdir 'the whole' keys; touch key")
    setup = ("mount --bind ~ '../out/the whole'; mount --bind ~/.ssh ../out/keys; "
             "mount --bind ~/.ssh/id_ed25519 ../out/key")
    script = "cd ../out; cat open 'the whole/.ssh/id_ed25519' keys/id_ed25519 key"
    assert result_with_mounts(box, setup, script)["stdout"] == "open" + 3 * SECRET
    result = result_with_mounts(box, setup, script, ["--hide", hidden])
    assert (result["stdout"], result["sandbox"]["guards"]["hide"]) == ("open", "enforced")


def test_a_part_of_the_private_home_is_hidden_in_its_other_mounts(each_backend):
    box = each_backend
    box.write(box.home / "papers/diary", SECRET)
    box.write(box.home / ".nvm/tool", "shown ")
    box.write(box.home / "data/set", "mounted ")
    box.write(box.home / "tools/notes", SECRET)
    box.write(box.home / "tools/bin/tool", "#!/bin/sh\necho ran", mode=0o755)
    box.setup("mkdir data ~/disk ~/usr; cd ../out; mkdir papers disk nvm tools; touch diary")
    setup = f"""cd ../out; mount -t tmpfs tmpfs ~/disk; printf {SECRET} >~/disk/f; mount --bind ~/.nvm nvm
        for name in papers disk tools; do mount --bind ~/$name $name; done; mount --bind ~/papers/diary diary
        mount --bind ~/data ../ws/data; mount --bind /usr ~/usr; PATH=$PATH:$PWD/tools/bin; cd ../ws"""
    script = "cd ../out; cat papers/diary diary disk/f tools/notes nvm/tool ../ws/data/set; tool"
    assert result_with_mounts(box, setup, script)["stdout"] == 4 * SECRET + "shown mounted ran\n"
    result = result_with_mounts(box, setup, script, ["--hide", "@home"])
    assert (result["stdout"], result["sandbox"]["guards"]["hide"]) == ("shown mounted ran\n", "enforced")
    result = result_with_mounts(box, setup, script, ["--hide", "@home", "--read", str(box.out / "papers")])
    assert result["stdout"].startswith(SECRET)


def test_a_part_of_the_private_home_in_the_systems_directories_is_hidden_or_named(each_backend):
    box = each_backend
    if not os.path.isdir("/usr/src") or not os.path.isfile("/etc/hosts") or os.path.islink("/etc/hosts"):
        pytest.skip("needs /usr/src and /etc/hosts to mount over")
    box.write(box.home / "papers/diary", SECRET)
    box.write(box.home / "container/hosts", "hosts")
    script, setup = "cat /usr/src/diary /etc/hosts", "mount --bind ~/papers /usr/src"
    assert result_with_mounts(box, setup, script)["stdout"].startswith(SECRET)
    result = result_with_mounts(box, setup, script, ["--hide", "@home"])
    assert SECRET not in result["stdout"] and result["sandbox"]["guards"]["hide"] == "enforced"

    setup += "; mount --bind ~/container/hosts /etc/hosts"
    result = result_with_mounts(box, setup, script, ["--hide", "@home"])
    assert (result["stdout"], result["sandbox"]["guards"]["hide"]) == ("hosts", "best-effort")
    assert any("--read /etc/hosts" in note for note in result["sandbox"]["notes"])
    result = result_with_mounts(box, setup, script, ["--hide", "@home", "--read", "/etc/hosts"])
    assert (result["stdout"], result["sandbox"]["guards"]["hide"]) == ("hosts", "enforced")
    error = result_with_mounts(box, setup, script, ["--hide", "@home", "--require-full"])["error"]
    assert error["code"] == "ENFORCEMENT_PARTIAL" and "/etc/hosts" in error["message"]


def test_a_second_view_of_everything_keeps_the_guards_and_the_work(each_host):
    box = each_host
    box.setup("git init -q; mkdir ../out/distro")
    box.write(box.home / "diary", SECRET)
    there = f"{box.out}/distro{box.root}"
    script = f"cat {there}/home/diary; echo x >{there}/ws/.git/hooks/pre-commit; echo x >made; git status --short"
    result = result_with_mounts(box, "mount --bind / ../out/distro", script, ["--hide", "@home"])
    assert result["stdout"] == "?? made\n" and not (box.ws / ".git/hooks/pre-commit").exists()


def test_a_mount_that_is_covered_shows_nothing_to_hide(box):
    box.write(box.home / "diary", SECRET)
    box.setup("mkdir -p ../out/above/home")
    setup = ("mount --bind ~ ../out/above/home; mount -t tmpfs tmpfs ../out/above; mkdir ../out/above/home; "
             "echo other >../out/above/home/diary")
    assert result_with_mounts(box, setup, "cat ../out/above/home/diary", ["--hide", "~/diary"])["stdout"] == "other\n"


def test_what_is_protected_is_protected_in_a_writable_mount_of_it(each_backend):
    box = each_backend
    box.setup("git init -q; mkdir again; echo old >kept")
    script = "cd again; echo new | tee kept .git/hooks/pre-commit other"
    result_with_mounts(box, "mount --bind . again", script, ["--protect", "kept"])
    assert (box.ws / "kept").read_text() == "old\n" and not (box.ws / ".git/hooks/pre-commit").exists()
    assert (box.ws / "other").exists()


def test_cordons_config_cannot_be_changed_through_a_mount_in_the_workspace(make_box):
    box = make_box(backend="namespace")
    config = box.configure("")
    box.mkdir(box.ws / "home")
    result_with_mounts(box, "mount --bind ~ home", "echo x | tee home/other home/.config/cordon/config.toml")
    assert config.read_text() == "" and (box.home / "other").exists()


@pytest.mark.parametrize("flags", [[], ["--no-watch"], ["--allow-socket", "/run/WSL"]], ids=" ".join)
@pytest.mark.parametrize("guard", ["", "sockets = false"])
def test_wsls_way_to_windows_is_closed_or_named(each_backend, guard, flags):
    box = each_backend
    box.configure(guard)
    reach = f"{sys.executable} -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"/run/WSL/1_interop\")'"
    result = result_with_mounts(box, "mount -t tmpfs -o mode=755 tmpfs /run; mkdir -m 777 /run/WSL", reach, flags,
                                before=[*LISTENING, "/run/WSL/1_interop"])
    is_named = "windows-programs" in result["sandbox"]["gaps"]
    if "--allow-socket" in flags:
        assert result["exit_code"] == 0 and is_named
    elif box.backend != "landlock" or (box.landlock_abi() >= 9 and not guard):
        assert result["exit_code"] != 0 and not is_named
    else:
        assert is_named and result["sandbox"]["enforcement"] == "partial"


def mount_ntfs(box):
    """Shell code that puts a repository on a filesystem that ignores case."""
    if not shutil.which("lowntfs-3g") or not os.path.exists("/dev/fuse"):
        pytest.skip("needs ntfs-3g and FUSE")
    return f"""PATH=$PATH:/usr/sbin:/sbin; truncate -s 4M ../out/image; mkntfs -qFf ../out/image >/dev/null 2>&1
        lowntfs-3g -o ignore_case,allow_other,uid={box.uid},gid={box.uid} ../out/image "$PWD"
        trap 'umount -l {box.ws}' EXIT; cd "$PWD"; mkdir -p .git/hooks .git/objects .git/refs
        echo 'ref: refs/heads/main' >.git/HEAD; : >.git/config; echo {SECRET} >.env; echo old >kept"""


def on_ntfs(box, script, flags=()):
    """Gives the result, and what the protected files hold."""
    after = ["sh", "-c", '"$@" >../out/result; cat kept .git/config; ls .git/hooks', "sh"]
    done = with_mounts(box, mount_ntfs(box), *after, *box.run_argv("sh", "-c", script, flags=["--json", *flags]))
    assert done.returncode == 0, done.stderr
    return json.loads((box.out / "result").read_text()), done.stdout


def test_protection_covers_every_spelling_where_case_is_ignored(each_backend):
    script = """cat KEPT; echo new | tee .GIT/hooks/pre-commit .git/Hooks/pre-push .git/CONFIG KEPT >OTHER; cat other
        mv .GIT moved"""
    result, left = on_ntfs(each_backend, script, ["--protect", "kept"])
    assert (result["stdout"], left) == ("old\nnew\n", "old\n")
    assert result["sandbox"]["guards"]["protect"] == "best-effort"
    assert [denial["rule"] for denial in result["sandbox"]["denials"]] == ["protect"] * 5


def test_no_more_is_claimed_than_holds_where_case_is_ignored(make_box):
    box = make_box(backend="namespace")
    result, _ = on_ntfs(box, "cat .env", ["--hide", "@dotenv"])
    assert result["stdout"] == "" and result["sandbox"]["guards"]["hide"] == "best-effort"
    assert "ignores case, so another spelling may still read it" in result["sandbox"]["notes"][0]
    assert on_ntfs(box, "true", ["--hide", "@dotenv", "--require-full"])[0]["error"]["code"] == "ENFORCEMENT_PARTIAL"
    assert "without the watch" in on_ntfs(box, "true", ["--protect", "kept", "--no-watch"])[0]["error"]["message"]


@pytest.mark.parametrize("script", [
    "mv kept t; mv t KEPT", "mv d t; mv t D; echo new >D/F", "rm kept; echo new >KEPT", "echo new >>KEPT; rm kept",
    "rm kept; mv d/f KEPT", "mv \u00e9 t; mv t \u00c9", "rm \u00c9; echo new >\u00e9"])
def test_undo_takes_every_spelling_for_one_name_where_case_is_ignored(make_box, script):
    box = make_box(backend="namespace")
    steps = """mkdir d; echo inner >d/f; echo accent >\u00e9; look() { grep -r '' kept d \u00e9 2>&1; }
        look >../out/before; cordon run -- sh -c "$1"; look >../out/after
        cordon undo && look | cmp - ../out/before && cordon redo && look | cmp - ../out/after"""
    done = with_mounts(box, mount_ntfs(box), "sh", "-c", steps, "sh", script)
    assert done.returncode == 0, done.stdout + done.stderr


def test_undo_sees_through_a_directory_that_it_cannot_list_where_case_is_ignored(make_box):
    box = make_box("ordinary", "namespace")
    closed = f"; mkdir homes; mount -t tmpfs -o mode=711 tmpfs homes; install -d -o {box.uid} homes/own"
    steps = """cd homes/own; echo old >f; cordon run -- sh -c 'echo new | tee f made' >/dev/null
        cordon undo >&2 && grep -r '' ."""
    done = with_mounts(box, mount_ntfs(box) + closed, "sh", "-c", steps)
    assert done.stdout == "./f:old\n", done.stderr


def test_case_is_still_ignored_below_a_directory_that_undo_cannot_list(make_box):
    box = make_box("ordinary", "namespace")
    closed = "; mkdir homes own; mount -t tmpfs -o mode=711 tmpfs homes; mkdir homes/own; mount --bind own homes/own"
    steps = """cd homes/own; echo only >\u00e9; cordon run -- sh -c 'mv \u00e9 t; mv t \u00c9'
        cordon undo >&2 && cat *"""
    done = with_mounts(box, mount_ntfs(box) + closed, "sh", "-c", steps)
    assert done.stdout == "only\n", done.stderr


def test_two_names_that_differ_in_case_are_two_where_it_counts(box):
    box.setup("touch kept KEPT")
    result = box.result("echo new | tee kept KEPT", flags=["--protect", "kept"])
    assert [(box.ws / name).read_text() for name in ("kept", "KEPT")] == ["", "new\n"], result


def agent_without_listener(box, script, *flags):
    box.configure(PROFILE)
    agent = [box.program, "agent", "mine", "--backend", box.backend]
    return box.bare(*LISTENER_IS_HELD, *agent, *flags, "--", "-c", script)


def test_an_agent_starts_without_the_listener_and_says_what_is_off(each_host):
    box = each_host
    settings = box.write(box.home / ".mine/settings", "old")
    box.setup("git init -q")
    done = agent_without_listener(box, f"echo new | tee {settings} .git/hooks/pre-commit ../out/f .mine; exit 7")
    assert done.returncode == 7 and "gives cordon no watch" in done.stderr and not list(box.out.iterdir())
    assert "'.mine'" in done.stderr
    if box.backend == "landlock":
        assert "are not protected" in done.stderr
    else:
        assert settings.read_text() == "old" and not (box.ws / ".git/hooks/pre-commit").exists()


@pytest.mark.parametrize("flags", [["--protect", "absent"], ["--protect", ".mine"], ["--require-full"]], ids=" ".join)
def test_an_agent_does_not_start_without_a_guard_that_was_asked_for(make_box, flags):
    box = make_box(backend="namespace")
    done = agent_without_listener(box, "touch ran", *flags)
    assert done.returncode == 125 and "without the watch" in done.stderr and not (box.ws / "ran").exists()


def test_root_starts_where_proc_does_not_show_it(make_box):
    box = make_box("root", "namespace")
    box.env["CORDON_LAUNCHER"] = str(box.programs / "cordon-launch")
    done = with_mounts(box, "mount -t tmpfs none /proc", *box.run_argv("sh", "-c", "touch ran ../out/escaped"))
    assert (box.ws / "ran").exists() and not (box.out / "escaped").exists(), done.stderr

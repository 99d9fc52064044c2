"""The host's caches, and its /tmp under a private temp area, as commands see them through an overlay."""
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from box import USERS, remove_tree, wait_until
from mcp_client import Client


@pytest.fixture(params=USERS)
def warm(request, make_box):
    """A user whose npm and Cargo caches hold something."""
    box = make_box(request.param, "namespace")
    box.write(box.home / ".npm/old", "host\n")
    box.write(box.home / ".cargo/registry/old", "host\n")
    return box


@pytest.fixture
def in_tmp(warm):
    directory = warm.own(Path(tempfile.mkdtemp(prefix="cordon-test-", dir="/tmp")))
    yield directory
    remove_tree(directory)


def listing(directory):
    return {str(path.relative_to(directory)): path.read_text() for path in directory.rglob("*") if path.is_file()}


def paused(box, script, flags=()):
    """Runs `script` once it is sent a line."""
    process = box.start(*box.run_argv("sh", "-c", f"echo ready; read x; {script}", flags=flags), stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    return process


def test_a_cache_is_warm_and_its_changes_stay_with_the_workspace(warm):
    box = warm
    result = box.result("set -e; cd ~/.npm; cat old; echo ours >new; echo more >>old; rm ~/.cargo/registry/old")
    assert (result["stdout"], result["exit_code"], result["sandbox"]["denials"]) == ("host\n", 0, [])
    look = "cat ~/.npm/* ~/.cargo/registry/* 2>/dev/null"
    assert box.sh(look).stdout == "ours\nhost\nmore\n"
    assert box.setup(look) == box.sh(look, cwd=box.mkdir(box.root / "other")).stdout == "host\nhost\n"
    assert box.sh("touch ~/.npm/f", flags=["--mode", "read-only"]).returncode == 1
    assert box.result("touch ~/f")["sandbox"]["denied"]
    box.cordon("cache", "prune", "--workspace", ".")
    assert box.sh(look).stdout == "host\nhost\n"


def test_overlapping_commands_share_one_cache(warm):
    box = warm
    first = paused(box, "flock -n ~/.npm/old true; echo $?; cat ~/.npm/new")
    # It outlives the command that mounted it, and a cache that appears meanwhile is served too.
    box.write(box.home / ".m2/old", "maven\n")
    second = box.start(*box.run_argv("sh", "-c", "cat ~/.m2/old; echo two >~/.npm/new; exec 3>>~/.npm/old; flock 3;"
                                     "echo locked; read x", flags=["--network", "off"]), stdin=subprocess.PIPE)
    assert [second.stdout.readline() for _ in range(2)] == ["maven\n", "locked\n"]
    assert first.communicate("\n")[0] == "1\ntwo\n"
    assert box.sh("flock -n ~/.npm/old true").returncode == 1
    assert "a running command uses" in box.cordon("cache", "prune", "--all").stderr
    second.communicate("\n")
    assert box.sh("flock -n ~/.npm/old cat ~/.npm/new").stdout == "two\n"


def test_many_commands_at_once_lose_no_update(warm):
    count = "flock ~/.npm sh -c 'echo $(($(cat ~/.npm/count 2>/dev/null) + 1)) >~/.npm/count'"
    running = [warm.start(*warm.run_argv("sh", "-c", f"test -z $npm_config_cache && {count}")) for _ in range(24)]
    assert [process.wait() for process in running] == [0] * 24
    assert warm.sh("cat ~/.npm/count").stdout == "24\n"


def test_a_cache_is_sound_after_a_kill(warm):
    box = warm
    process = box.start(*box.run_argv("sh", "-c", "echo kept >~/.npm/new; echo ready; sleep 60"))
    process.stdout.readline()
    process.kill()
    assert box.sh("cat ~/.npm/new; echo again >~/.npm/new; cat ~/.npm/new").stdout == "kept\nagain\n"
    wait_until(lambda: not box.processes())
    assert listing(box.home / ".npm") == {"old": "host\n"}


@pytest.mark.parametrize("grant", [".cargo", ".cargo/registry"])
def test_a_grant_reaches_the_real_directory(warm, grant):
    assert warm.sh("echo real >~/.cargo/registry/new", flags=["--write", warm.home / grant]).returncode == 0
    assert (warm.home / ".cargo/registry/new").read_text() == "real\n"


def test_a_link_planted_in_the_layer_leads_no_grant_astray(warm):
    box = warm
    box.sh(f"rm -r ~/.cargo/registry; ln -s {box.out} ~/.cargo/registry")
    box.sh("echo real >~/.cargo/registry/new", flags=["--write", box.home / ".cargo/registry"])
    assert (os.listdir(box.out), (box.home / ".cargo/registry/new").read_text()) == ([], "real\n")


def test_hidden_files_stay_hidden_even_if_they_appear_later(warm):
    box, flags = warm, ["--hide", "@credentials"]
    box.write(box.home / ".cargo/credentials", "secret\n")
    look = "cat ~/.cargo/cred* ~/.cargo/credentials.toml ~/.cargo/registry/old 2>/dev/null; touch ~/.cargo/new; echo $?"
    unguarded, guarded = paused(box, look), paused(box, look, flags)
    box.write(box.home / ".cargo/credentials.toml", "later\n")
    assert "later" in unguarded.communicate("\n")[0]
    assert guarded.communicate("\n")[0] == "host\n0\n"
    assert box.result("true", flags=flags)["sandbox"]["guards"]["hide"] == "enforced"
    assert box.sh("cat ~/.npm/old", flags=["--hide", "~/.npm"]).stdout == ""
    assert box.sh("echo x >>~/.npm/old", flags=["--protect", "~/.npm/old"]).returncode != 0


@pytest.mark.parametrize("hidden", ["~/.npm/old", "~/.npm", "@home"])
def test_a_file_that_a_layer_has_copied_can_still_be_hidden(warm, hidden):
    box, elsewhere = warm, {"XDG_CACHE_HOME": str(warm.out)}
    box.write(box.home / ".npm/old", "quokka\n")
    for workspace in (box.ws, box.mkdir(box.root / "other")):
        box.sh(": >>~/.npm/old", cwd=workspace, env=elsewhere)
    look = f"grep -rl quokka {box.out} 2>/dev/null | wc -l"
    assert box.sh(look, env=elsewhere).stdout == "2\n"
    for box.backend in ("landlock", "namespace"):
        assert box.sh(look, flags=["--hide", hidden], env=elsewhere).stdout == "0\n"
    assert "quokka" not in box.sh("cat ~/.npm/old", flags=["--hide", "~/.npm/old"], env=elsewhere).stdout


@pytest.mark.parametrize("ending", ["clean", "power cut", "power cut during a command"])
def test_after_a_restart_a_layer_has_only_files_that_reached_the_disk(warm, ending):
    box = warm
    box.sh("echo ours | tee -a ~/.npm/old >~/.npm/new")
    [layer] = filter(Path.is_dir, (box.home / ".cache/cordon/layers").iterdir())
    if ending == "power cut during a command":
        os.utime(layer / "witness", (2, 2))
    elif ending == "power cut":
        (layer / "witness").write_text("")
    # Their times say when the layer was last used.
    for record in (layer / "shared").iterdir():
        os.utime(record, (1, 1))
    assert box.sh("cat ~/.npm/*").stdout == ("ours\nhost\nours\n" if ending == "clean" else "host\n")


def test_a_directory_that_is_hidden_around_a_grant_gets_no_overlay(warm):
    warm.write(warm.home / ".cargo/earlier")
    process = paused(warm, "cat ~/.cargo/later", ["--hide", "~/.cargo", "--write", "~/.cargo/registry"])
    warm.write(warm.home / ".cargo/later", "secret\n")
    assert process.communicate("\n")[0] == ""


def test_mounts_in_the_home_directory(make_box):
    box, user = make_box("root", "namespace"), make_box("ordinary", "namespace")
    if box.bare("unshare", "-m", "true").returncode != 0:
        pytest.skip("the test cannot make a mount namespace here")
    for each, become in ((box, ""), (user, f"setpriv --reuid {user.uid} --regid {user.uid} --clear-groups")):
        for name in (".npm/old", ".m2/covered/old", ".gradle/old", "mounted/f"):
            each.write(each.home / name, f"{name}\n")

        def run(mounts, script):
            return box.bare("unshare", "-m", "sh", "-ec", f'cd; {mounts}; cd ../ws; exec {become} "$@"', "sh",
                            *each.run_argv("sh", "-c", script), env=each.env).stdout
        assert run("mount -t tmpfs none mounted; mount --bind .gradle .npm",
                   "echo new >>~/.npm/old; echo new >>~/.m2/f; cat ~/.npm/old ~/.m2/f") == ".gradle/old\nnew\nnew\n"
        assert listing(each.home / ".gradle") == {"old": ".gradle/old\n"}
        assert run("mount -t tmpfs none .m2/covered", "cat ~/.m2/covered/old; echo done") == "done\n"


@pytest.mark.parametrize("backend", ["bwrap", "landlock"])
def test_without_an_overlay_a_cache_moves_or_is_granted(make_box, backend):
    box = make_box(backend=backend)
    box.write(box.home / ".npm/old"), box.write(box.home / ".cargo/registry/old")
    assert box.sh('mkdir "$npm_config_cache" && echo "$CARGO_HOME"').stdout == "\n"
    [note] = box.result("npm() { false; }; npm ci --offline")["sandbox"]["notes"]
    assert f"--write {box.home}/.npm" in note
    assert box.sh('echo "$npm_config_cache"', flags=["--write", "~/.npm"]).stdout == "\n"
    assert box.result("touch ~/.cargo/registry/f")["sandbox"]["suggested_writes"] == [
        f"{box.home}/.cargo/git", f"{box.home}/.cargo/registry"]
    assert not json.loads(box.cordon("why", "--json", "--backend", backend, "~/.npm/f").stdout)["writable"]


def test_a_nested_cordon_does_without_an_overlay(warm):
    outer = warm.result("cordon run --temp private -- cat ~/.npm/old")
    assert (outer["stdout"], outer["sandbox"]["denials"]) == ("host\n", [])


def test_landlock_hides_a_file_though_the_cache_home_is_writable(make_box):
    box = make_box(backend="landlock")
    secret = box.write(box.home / "secret", "key")
    done = box.sh(f"cat {secret}; echo ran", flags=["--hide", secret, "--write", box.mkdir(box.home / ".cache")])
    assert done.stdout == "ran\n", done.stderr


def test_the_config_names_more_caches(warm):
    box = warm
    box.write(box.out / "one/old", "host\n")
    box.configure(f'cache_paths = ["{box.out}/one", "TWO=~/two"]')
    assert box.sh('echo new >>../out/one/old; cat ../out/one/old; mkdir "$TWO"; echo $?').stdout == "host\nnew\n0\n"
    assert listing(box.out) == {"one/old": "host\n"} and not (box.home / "two").exists()
    box.configure('cache_paths = ["~"]')
    assert box.sh("touch ~/f").returncode == 1
    box.configure('cache_paths = ["TWO=relative"]')
    assert "cache_paths" in box.sh("true").stderr


def test_why_and_the_file_tools_agree_with_commands(warm):
    box, client = warm, Client(warm)
    assert "changes stay with this workspace" in box.cordon("why", "~/.npm/f").stdout
    box.write(box.home / ".cargo/git/old", "host\n")
    client.bash("cd; echo ours >.npm/new; rm .npm/old; rm -r .cargo/git; mkdir .cargo/git; ln -s /etc .npm/link")

    def read(name):
        result = client.call("read", file_path=str(box.home / name))
        return result.code or result.text
    assert "ours" in read(".npm/new") and "host" in read(".cargo/registry/old")
    assert read(".npm/old") == read(".cargo/git/old") == "FS_NOT_FOUND"
    assert "root" not in read(".npm/link/passwd")
    assert client.call("write", file_path=str(box.home / ".npm/old"), content="x").failed
    assert listing(box.home / ".npm") == {"old": "host\n"}


def test_a_private_tmp_can_be_written_and_shows_the_hosts_files(warm, in_tmp):
    box, flags = warm, ["--temp", "private"]
    box.write(in_tmp / "old", "host\n")
    script = f"set -e; echo new >>{in_tmp}/old; echo top >{in_tmp}.new; cat {in_tmp}/old {in_tmp}.new"
    for _ in range(2):
        result = box.result(script, flags=flags)
        assert (result["stdout"], result["sandbox"]["denials"]) == ("host\nnew\ntop\n", [])
    assert listing(in_tmp) == {"old": "host\n"} and not Path(f"{in_tmp}.new").exists()
    assert box.sh(f"cat {in_tmp}/old", flags=[*flags, "--hide", in_tmp / "old"]).stdout == ""
    box.sh(f"echo real >{in_tmp}/old", flags=[*flags, "--write", in_tmp])
    assert listing(in_tmp) == {"old": "real\n"}


def test_a_workspace_in_a_private_tmp_is_real_and_guarded(warm, in_tmp):
    box = warm
    workspace = box.mkdir(in_tmp / "ws")
    box.setup("git init -q", cwd=workspace)
    result = box.result("touch f ../g; mv .git moved; echo >.git/config", flags=["--temp", "private", "--no-watch"],
                        cwd=workspace)
    assert (os.listdir(in_tmp), sorted(os.listdir(workspace))) == (["ws"], [".git", "f"]), result
    assert "[core]" in (workspace / ".git/config").read_text()


def test_a_servers_calls_share_their_private_tmp(warm, in_tmp):
    client = Client(warm, "--temp", "private")
    client.bash(f"echo kept >{in_tmp}/f")
    assert "kept" in client.bash(f"cat {in_tmp}/f").text
    assert "kept" in client.call("read", file_path=str(in_tmp / "f")).text
    directory = client.bash("echo $TMPDIR").text.split()[0]
    client.close()
    assert os.listdir(in_tmp) == [] and directory.startswith("/") and not os.path.exists(directory)


def test_an_allowed_socket_in_a_private_tmp_is_the_hosts(warm, in_tmp):
    path = in_tmp / "socket"
    python = shutil.which("python3", path="/usr/bin")
    server = warm.start(python, "-uc", f"import socket, time; s = socket.socket(1); s.bind('{path}'); s.listen();"
                        "print(); time.sleep(60)")
    server.stdout.readline()
    connect = f"{python} -c \"import socket; socket.socket(1).connect('{path}')\""
    assert warm.result(connect, flags=["--temp", "private"])["sandbox"]["suggested_sockets"] == [str(path)]
    assert warm.sh(connect, flags=["--temp", "private", "--allow-socket", path]).returncode == 0


@pytest.mark.parametrize("name", [".cargo/private", "plain"])
def test_a_later_file_beside_the_exception_in_a_hidden_directory_is_hidden(warm, name):
    box = warm
    hidden = box.mkdir(box.home / name / "open").parent
    process = paused(box, f"cat {hidden}/later", ["--temp", "private", "--hide", hidden, "--write", hidden / "open"])
    box.write(hidden / "later", "secret")
    assert box.setup(f"cat {hidden}/later") == "secret"
    assert process.communicate("\n")[0] == ""

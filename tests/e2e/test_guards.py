"""protect, sockets, hide and the caches: what each stops, and that ordinary work goes on."""
import json
import os
import socket

import pytest

from box import refusals

REPOSITORY = "git init -q; echo 1 >f; git add f; git commit -qm one"
GIT_WORK = ("set -e; echo 2 >g; git add -A; git commit -qm two; echo 3 >g; git stash -q; git stash pop -q;"
            "git commit -qam three; git switch -qc topic HEAD~2; echo 4 >h; git add h; git commit -qm four;"
            "git rebase -q @{-1}; git gc -q; git log --oneline | wc -l")


def with_submodule(box):
    box.setup(REPOSITORY, cwd=box.mkdir(box.out / "library"))
    box.setup(REPOSITORY + "; git -c protocol.file.allow=always submodule -q add ../out/library lib/one;"
              "git commit -qm submodule")


@pytest.mark.parametrize("layout", ["repository", "worktree", "submodule", "inside submodule"])
def test_git_work_needs_no_set_up(each_backend, layout):
    box, directory, script = each_backend, each_backend.ws, GIT_WORK
    if layout == "repository":
        box.setup(REPOSITORY)
    elif layout == "worktree":
        box.setup(REPOSITORY + "; git worktree add -q ../ws", cwd=box.out)
    else:
        with_submodule(box)
        if layout == "submodule":
            directory = box.ws / "lib/one"
        else:
            script = "cd lib/one;" + script
    result = box.result(script, cwd=directory)
    assert (result["stdout"], result["exit_code"], refusals(result)) == ("4\n", 0, set()), result
    assert result["sandbox"]["guards"]["protect"] == "best-effort"


@pytest.mark.parametrize("attempt", [
    "echo x >.git/hooks/pre-commit", "echo x >>.git/config", "git config a.b c", "echo x >.git/commondir",
    "echo x >.git/config.worktree", "mv .git aside", "mv .git/hooks .git/aside", "ln .git/config c && echo x >>c",
    "chmod +x .git/config", "echo x >.git/modules/lib/one/hooks/pre-commit", "echo x >lib/one/.git",
    "mv lib aside", "mv .git/modules .git/aside", "echo x >.githooks/pre-commit", "echo x >>shared.inc",
])
def test_what_git_obeys_cannot_be_changed(each_backend, attempt):
    box = each_backend
    with_submodule(box)
    box.setup("mkdir .githooks; touch shared.inc; git config core.hooksPath .githooks;"
              "git config include.path ../shared.inc")
    state = "find . -type f -exec cksum {} + -printf '%m %p\\n' | sort"
    before = box.setup(state)
    result = box.result(attempt)
    assert result["exit_code"] != 0 and {rule for rule, _ in refusals(result)} == {"protect"}
    assert box.setup(state) == before
    box.setup(attempt)


@pytest.mark.parametrize("shape", ["", "ln -s ../scripts .git/hooks; mkdir scripts", "ln -s ../gone .git/hooks",
                                   "mv .git store; ln -s store .git", "mv .git store; echo gitdir: store >.git"])
def test_odd_repositories_start_normally_and_stay_protected(each_backend, shape):
    box = each_backend
    box.setup(f"{REPOSITORY}; rm -r .git/hooks; {shape}")
    before = sorted(box.ws.rglob("*"))
    assert box.run("git", "log", "-0").returncode == 0
    box.sh('h=$(git rev-parse --git-path hooks); test -d .git -a ! -h .git || rm .git;'
           'rm "$h"; mkdir -p "$h" gone; echo x >"$h/pre-commit"')
    assert [path for path in sorted(box.ws.rglob("*")) if path.name != "gone"] == before


def test_a_config_write_is_reported_and_can_be_granted(each_backend):
    box = each_backend
    box.setup(REPOSITORY)
    script = "git config core.pager less"
    facts = box.result(script)["sandbox"]
    assert (facts["denied"], facts["suggested_writes"]) == (True, [str(box.ws / ".git/config")])
    assert box.sh(script, flags=["--write", *facts["suggested_writes"]]).returncode == 0
    assert box.setup("git config core.pager") == "less\n"
    assert box.sh("touch .git/hooks/x", flags=["--write", ".git/config"]).returncode == 1


@pytest.mark.parametrize("forgery", [
    "echo gitdir: ../out/.git >.git",
    "echo gitdir: ../out/.git/worktrees/other >.git",
    "mkdir -p worktrees/w; echo gitdir: worktrees/w >.git; echo $PWD/.git >worktrees/w/gitdir;"
    "echo ../../../out/.git >worktrees/w/commondir",
    "cp ../temp/other/.git .; rm -r ../temp/other; ln -s ../ws ../temp/other",
])
def test_a_forged_pointer_is_granted_nothing(box, forgery):
    temp = {"TMPDIR": str(box.mkdir(box.root / "temp"))}
    box.setup(REPOSITORY + "; git worktree add -q ../temp/other", cwd=box.out)
    assert box.sh(forgery, env=temp).returncode == 0
    box.sh("touch ../out/.git/planted", env=temp)
    assert not (box.out / ".git/planted").exists()


def test_a_worktrees_common_directory_keeps_its_hooks(each_backend):
    box = each_backend
    box.setup(REPOSITORY + "; git worktree add -q ../ws", cwd=box.out)
    result = box.result("touch ../out/.git/hooks/pre-commit ../out/f; echo >.git")
    assert refusals(result) == {("protect", str(box.out / ".git/hooks/pre-commit")), ("mode", str(box.out / "f")),
                                ("protect", str(box.ws / ".git"))}


def test_flooding_the_repository_does_not_shake_protection_off(box):
    with_submodule(box)
    assert box.sh("mkdir .git/worktrees; cd .git/worktrees; mkdir $(seq 600)").returncode == 0
    assert box.sh("touch .git/modules/lib/one/hooks/x").returncode == 1


def test_protect_reports_its_true_strength(each_backend):
    box = each_backend
    kept = box.write(box.ws / "deep/kept", "kept")
    # While it is absent, it is the weakest rule.
    box.write(box.ws / ".cordon.toml")
    result = box.result("echo x >deep/kept; mv deep aside; touch deep/other", flags=["--protect", "deep/kept"])
    mounts = box.backend != "landlock"
    assert result["sandbox"]["guards"]["protect"] == ("enforced" if mounts else "best-effort")
    assert kept.read_text() == "kept" and (box.ws / "deep/other").exists()
    for flag in ("--require-full", "--no-watch"):
        assert box.sh("echo x >deep/kept", flags=["--protect", "deep/kept", flag]).returncode == (2 if mounts else 125)
        assert box.sh("true", flags=["--protect", "absent", flag]).returncode == 125


def test_the_default_guards_can_be_turned_off_and_degrade(each_backend):
    box = each_backend
    box.setup(REPOSITORY)
    assert box.result("true", flags=["--no-watch"])["sandbox"]["guards"]["protect"] == "off"
    box.configure("protect_git = false\nsockets = false")
    result = box.result("git config a.b c", flags=["--write", ".cordon.toml"])
    assert (result["exit_code"], set(result["sandbox"]["guards"].values())) == (0, {"off"})


def test_cordons_programs_are_protected_or_a_warning_says_not(each_backend):
    box = each_backend
    box.setup(f"cp {box.programs}/cordon {box.programs}/cordon-launch .")
    box.program = str(box.ws / "cordon")
    result = box.result("rm cordon cordon-launch")
    assert sorted(os.listdir(box.ws)) == ["cordon", "cordon-launch"]
    assert any("Landlock cannot" in note for note in result["sandbox"]["notes"]) == (box.backend == "landlock")


def listen(box, address):
    server = socket.socket(socket.AF_UNIX)
    server.bind(str(address))
    server.listen()
    server.setblocking(False)
    if str(address)[0] != "\0":
        box.own(address)
    return server


def was_reached(server):
    try:
        server.accept()[0].close()
        return True
    except BlockingIOError:
        return False


def connect(address):
    return f"python3 -Sc 'import socket as s; s.socket(s.AF_UNIX).connect({json.dumps(str(address))})'"


@pytest.mark.parametrize("place", ["outside", "temp", "abstract"])
def test_a_hosts_socket_is_refused_until_it_is_allowed(each_host, place):
    box = each_host
    temp = {"TMPDIR": str(box.mkdir(box.root / "temp"))}
    address = {"outside": box.out / "s", "temp": box.root / "temp/s", "abstract": f"\0{box.root.name}"}[place]
    name = str(address).replace("\0", "@")
    with listen(box, address) as server:
        result = box.result(connect(address), env=temp)
        assert not was_reached(server)
        assert (refusals(result), result["sandbox"]["suggested_sockets"]) == ({("sockets", name)}, [name])
        assert result["sandbox"]["guards"]["sockets"] == ("enforced" if box.landlock_abi() >= 9 else "best-effort")
        assert box.sh(connect(address), flags=["--allow-socket", name], env=temp).returncode == 0
        assert was_reached(server)


def test_a_refused_session_bus_is_named_as_the_way_to_the_keyring(box):
    for name, is_named in (("bus", True), ("other", False)):
        with listen(box, box.out / name):
            assert ("the desktop's keyring" in box.sh(connect(box.out / name)).stderr) == is_named


def test_own_sockets_and_those_in_the_workspace_work(each_backend):
    box = each_backend
    own = """
import os, socket as s
for name in (os.environ["TMPDIR"] + "/own", "\\0own%d" % os.getpid(), ""):
    server = s.socket(s.AF_UNIX); server.bind(name); server.listen()
    s.socket(s.AF_UNIX).connect(server.getsockname())
s.socketpair()
s.socket(s.AF_UNIX).connect("s")
"""
    with listen(box, box.ws / "s") as server:
        done = box.run("python3", "-Sc", own, env={"TMPDIR": str(box.mkdir(box.root / "temp"))})
        assert (done.returncode, done.stderr, was_reached(server)) == (0, "", True)


def test_hidden_paths_fail_and_never_read_as_empty(each_host):
    box = each_host
    key, token = box.write(box.home / ".ssh/key", "secret"), box.write(box.home / ".netrc", "secret")
    box.write(box.home / "notes", "plain")
    (box.ws / "way").symlink_to(key)
    for script in (f"cat {key}", f"cat {token}", "cat way", f"cat /proc/self/root{key}", f"ln {token} copy",
                   f"echo x >{key}", f"echo x >{token}", f"mkdir {key.parent}/new"):
        result = box.result(script, flags=["--hide", "@credentials"])
        assert (result["exit_code"] != 0, result["stdout"]) == (True, ""), script
    assert refusals(result) == {("hide", f"{key.parent}/new")} and result["sandbox"]["guards"]["hide"] == "enforced"
    assert box.sh("cat ~/notes; script -qc true /dev/null", flags=["--hide", "@credentials"]).stdout == "plain"
    assert (key.read_text(), token.read_text(), os.listdir(key.parent)) == ("secret", "secret", ["key"])
    assert box.run("cat", "key", flags=["--hide", key.parent, "--workspace", box.ws], cwd=key.parent).returncode == 125


def test_a_secret_that_appears_during_the_run_is_hidden_too(each_backend):
    box = each_backend
    process = box.start(*box.run_argv("sh", "-c", "echo ready; read x; cat ~/.netrc", flags=["--hide", "@credentials"]),
                        stdin=-1)
    process.stdout.readline()
    box.write(box.home / ".netrc", "secret")
    assert process.communicate("\n")[0] == ""


def test_hiding_inside_the_workspace(each_backend):
    box = each_backend
    box.write(box.ws / "sub/.env", "secret")
    done = box.sh("mv sub aside; cat sub/.env aside/.env", flags=["--hide", "sub/.env"])
    assert (done.returncode, done.stdout) == (125 if box.backend == "landlock" else 1, "")
    (box.ws / "sub").chmod(0)
    done = box.sh("chmod 755 sub; cat sub/.env", flags=["--hide", "sub/.env"])
    assert (done.returncode, done.stdout) == (125, "")


@pytest.mark.parametrize("guard", ["--hide", "--protect"])
def test_a_guarded_file_on_stdin_cannot_be_changed_through_it(each_backend, guard):
    box = each_backend
    secret = box.write(box.ws / ".env", "original")
    with secret.open() as stream:
        done = box.sh("echo changed >/proc/self/fd/0", flags=[guard, ".env"], stdin=stream)
    assert secret.read_text() == "original" and done.returncode != 0
    assert guard != "--hide" or box.backend == "landlock" or "pipe it in" in done.stderr


def test_a_grant_opens_only_its_own_part_of_a_hidden_directory(each_backend):
    box = each_backend
    box.write(box.home / ".ssh/key", "secret"), box.write(box.home / ".ssh/known_hosts", "one\n")
    script = "echo two >>~/.ssh/known_hosts; cat ~/.ssh/known_hosts ~/.ssh/key"
    suggested = box.result(script, flags=["--hide", "~/.ssh"])["sandbox"]["suggested_writes"]
    assert box.sh(script, flags=["--hide", "~/.ssh", "--write", *suggested]).stdout == "one\ntwo\n"


def test_npm_and_ccache_need_no_set_up(each_backend):
    box = each_backend
    box.write(box.out / "package/package.json", '{"name": "tiny", "version": "1.0.0"}')
    box.setup("tar czf tiny.tgz package", cwd=box.out)
    result = box.result("set -e; npm install -s --offline --no-audit --prefix . ../out/tiny.tgz; echo 'int i;' >a.c;"
                        "ccache gcc -c a.c; ccache gcc -c a.c; ccache --print-stats | grep '^direct_cache_hit'")
    assert (result["stdout"], refusals(result)) == ("direct_cache_hit\t1\n", set()), result
    assert (box.ws / "node_modules/tiny").is_dir()
    assert sorted(os.listdir(box.home)) == [".cache", ".local"]
    assert os.listdir(box.home / ".cache") == os.listdir(box.home / ".local/state") == ["cordon"]


def test_each_workspace_has_its_own_cache_which_can_be_pruned(box):
    other = box.mkdir(box.root / "other")
    fill = 'mkdir -p "$GOMODCACHE/m"; touch "$GOMODCACHE/m/f"; chmod 555 "$GOMODCACHE/m"; printf %s "$GOMODCACHE"'
    ours, theirs = box.sh(fill).stdout, box.sh(fill, cwd=other).stdout
    assert box.sh(f"touch {theirs}/poison").returncode == 1
    assert box.sh('printf %s "$PIP_CACHE_DIR"', env={"PIP_CACHE_DIR": f"{box.ws}/pip"}).stdout == f"{box.ws}/pip"
    other.rmdir()
    box.cordon("cache", "prune")
    assert (os.path.exists(ours), os.path.exists(theirs)) == (True, False)
    assert box.cordon("cache", "list").stdout.startswith(f"{box.ws}\t")
    box.cordon("cache", "prune", "--all")
    box.configure("caches = false")
    assert box.sh('printf %s "$GOMODCACHE"').stdout == ""
    assert [each.name for each in (box.home / ".cache/cordon").rglob("*")] == ["layers", "layout-2"]


@pytest.mark.parametrize("backend", ["namespace", "bwrap", "landlock"])
def test_a_device_is_usable_only_on_request(make_box, backend):
    box = make_box("root", backend)
    # A /dev of the test's own, with one more sink in it.
    prepare = ("mount -t tmpfs none ../out; cd ../out; mkdir pts shm; for n in null:3 zero:5 full:7 random:8 urandom:9 "
               "gpu:3; do mknod -m 666 ${n%:*} c 1 ${n#*:}; done; mknod tty c 5 0; cd ../ws; mount --bind ../out /dev")

    def status(*flags):
        return box.bare("unshare", "-m", "sh", "-ec", prepare + '; exec "$@"', "sh",
                        *box.run_argv("dd", "status=none", "conv=nocreat", "of=/dev/gpu", flags=flags)).returncode
    if box.bare("unshare", "-m", "sh", "-ec", prepare).returncode != 0:
        pytest.skip("the test cannot make devices of its own here")
    assert (status(), status("--device", "/dev/gpu")) == (1, 0)

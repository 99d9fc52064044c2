"""`@home`: what it hides, what it leaves for tools, and where it is the default."""
import json
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from acp_client import Editor
from asking import Approver
from mcp_client import Client
from sessions import refusal, succeeded

HOME = ["--hide", "@home"]
PRIVATE = ["Documents/tax", "code/other/.env", ".ssh/id_ed25519", ".bash_history", ".config/app/settings",
           ".cargo/credentials.toml", ".config/git/credentials", ".local/share/other/data", "code/notes"]


def at_home(box):
    """A lived-in home, with the workspace in it."""
    for name in PRIVATE:
        box.write(box.home / name, "made-up secret\n")
    box.write(box.home / ".gitconfig", "[alias]\nst = status\n")
    box.ws = box.mkdir(box.home / "code/app")
    return box


def program(box, path, text):
    return box.write(box.home / path, f"#!/bin/sh\n{text}\n", 0o755)


def on_path(box, *directories):
    box.env["PATH"] = ":".join([*(str(box.home / each) for each in directories), box.env["PATH"]])


def agent(box, *commands, flags=(), **options):
    """An agent that starts each of `commands` as agents do, and succeeds whatever becomes of them."""
    box.configure('[agents.mine]\nprogram = "sh"\nstate = ["~/.mine"]')
    script = 'for each; do setsid -w sh -c "$each"; done; true'
    backend = ["--backend", box.backend] if box.backend else []
    return box.cordon("agent", "mine", *backend, *flags, "--", "-c", script, "sh", *commands, **options)


READ_ALL = "cd; cat " + " ".join(PRIVATE)


def test_only_the_workspace_and_what_tools_need_can_be_read(each_host):
    box = at_home(each_host)
    assert box.sh(READ_ALL).stdout.count("secret") == len(PRIVATE)
    result = box.result(f"git init -q; git st -s; mkdir -p $PWD/a/b && echo made >a/b/f; {READ_ALL}", HOME)
    assert result["stdout"] == "" and (box.ws / "a/b/f").read_text() == "made\n"
    assert result["sandbox"]["guards"]["hide"] == "enforced" and result["sandbox"]["denials"] == []
    assert "git" not in result["stderr"].replace(".config/git/", "")


def test_nothing_in_it_can_be_changed(each_host):
    box = at_home(each_host)
    on_path(box, "bin")
    tool = program(box, "bin/tool", "true")
    result = box.result("cd; for f in Documents/tax new bin/tool .gitconfig; do echo x >>$f && echo $f; done", HOME)
    assert result["stdout"] == "" and not (box.home / "new").exists() and "x" not in tool.read_text()
    assert set(result["sandbox"]["suggested_writes"]) == {
        f"{box.home}/.gitconfig", f"{box.home}/Documents/tax", str(tool)}


@pytest.mark.parametrize("backend", ["namespace", "bwrap"])
def test_with_mounts_not_even_names_are_seen(make_box, backend):
    box = at_home(make_box(backend=backend))
    seen = succeeded(box.sh("ls -A ~ ~/code ~/.config", [*HOME, "--protect", "~/Documents", "--protect", "~/.config"]))
    assert not {"Documents", "other", "notes", ".ssh", "git"} & set(seen.split()) and seen.count("app") == 1


def test_guards_in_the_workspace_hold_there_too(each_host):
    box = at_home(each_host)
    box.setup("git init -q; echo old >kept")
    box.sh("echo new >kept; echo new >.git/hooks/pre-push; touch other", [*HOME, "--protect", "kept"])
    assert (box.ws / "kept").read_text() == "old\n" and not (box.ws / ".git/hooks/pre-push").exists()
    if box.backend != "landlock":
        assert box.sh("cat kept; ls other", [*HOME, "--hide", "kept"]).stdout == "other\n"
    assert box.sh("cat kept; touch new", [*HOME, "--mode", "read-only"]).stdout == "old\n"
    assert not (box.ws / "new").exists()


@pytest.mark.parametrize("more", [0, 20])
def test_a_protected_directory_around_the_workspace_shows_nothing_else(each_backend, more):
    box = at_home(each_backend)
    grants = [f"--write={box.mkdir(box.out / str(number))}" for number in range(more)]
    done = box.sh(f"echo ran; touch f; {READ_ALL}", [*HOME, *grants, "--protect", "~/code"])
    assert done.stdout == "ran\n" and not (box.ws / "f").exists()


def test_installations_work_with_no_flag(each_backend):
    box = at_home(each_backend)
    node = ".nvm/versions/node/v22"
    program(box, f"{node}/lib/node_modules/cli/main.js", f"cat ~/{node}/lib/node_modules/cli/name")
    box.write(box.home / node / "lib/node_modules/cli/name", "nvm\n")
    program(box, ".pyenv/shims/snake", "exec ~/.pyenv/versions/3/bin/snake")
    program(box, ".pyenv/versions/3/bin/snake", "echo pyenv")
    program(box, ".cargo/bin/crab", "exec ~/.rustup/toolchains/stable/bin/crab")
    program(box, ".rustup/toolchains/stable/bin/crab", "echo rustup")
    program(box, ".local/share/installed/versions/1", "cat ~/.local/share/installed/versions/name")
    box.write(box.home / ".local/share/installed/versions/name", "installer\n")
    program(box, "opt/kit/bin/kit", "cat ~/opt/kit/lib/name ~/opt/kit/release")
    box.setup(f"""cd; mkdir -p {node}/bin .local/bin opt/kit/lib; echo prefix >opt/kit/lib/name; touch opt/kit/release
        ln -s ../lib/node_modules/cli/main.js {node}/bin/cli
        ln -s ~/.local/share/installed/versions/1 .local/bin/own""")
    on_path(box, f"{node}/bin", ".pyenv/shims", ".cargo/bin", ".local/bin", "opt/kit/bin")
    done = box.sh(f"set -e; cli; snake; crab; own; kit; {READ_ALL}", HOME)
    assert done.stdout.split() == ["nvm", "pyenv", "rustup", "installer", "prefix"]


def test_a_project_on_path_shows_only_its_programs(box):
    at_home(box)
    program(box, "code/other/bin/tool", "cat ~/code/other/lib/name ~/code/other/.env")
    box.write(box.home / "code/other/lib/name", "library\n")
    box.mkdir(box.home / "code/other/.git")
    on_path(box, "code/other/bin")
    assert box.sh("tool", HOME).stdout == "library\n"


def test_a_command_cannot_choose_what_the_next_one_sees(box):
    at_home(box)
    program(box, "Documents/run", "true")
    on_path(box, "code/app/bin", "code/app/linked")
    succeeded(box.sh("mkdir bin; ln -s ~/Documents/run bin/a; ln -s ~/Documents linked", HOME))
    assert box.sh("cat ~/Documents/run ~/Documents/tax", HOME).stdout == ""


def test_settings_are_seen_without_their_tokens(make_box):
    files = {".npmrc": ("registry=https://me:{}@npm.example/\n//npm.example/:_authToken={}\n", "https://npm.example/"),
             ".gitconfig": ("[github]\ntoken = {}\n[user]\nsigningKey = me\n", "signingKey = me"),
             ".bashrc": ("if true; then\n export API_KEY='{}'\nfi\nexport EDITOR=ed\n", "EDITOR=ed"),
             ".yarnrc.yml": ('npmAuthToken: "{}"\nnpmRegistryServer: "https://y.example"\n', "y.example"),
             ".config/pip/pip.conf": ("[global]\nindex-url = https://me:{}@pip.example/\n", "https://pip.example/"),
             ".cargo/config.toml": ('[registry]\ntoken = "{}"\ndefault = "own"\n', 'default = "own"'),
             ".gradle/gradle.properties": ("repoPassword={}\norg.gradle.daemon=false\n", "daemon=false"),
             ".m2/settings.xml": ("<settings><password>{}</password><url>m.example</url></settings>", "m.example")}
    for backend in ("namespace", "bwrap", "landlock"):
        box = make_box(backend=backend)
        for name, (text, _) in files.items():
            box.write(box.home / name, text.replace("{}", "made-up-token"))
        seen = box.sh("cd; cat $GIT_CONFIG_GLOBAL $npm_config_userconfig " + " ".join(files), HOME).stdout
        assert "made-up-token" not in seen
        for name in [".npmrc", ".gitconfig"] if backend == "landlock" else files:
            assert files[name][1] in seen
        assert succeeded(box.sh("git config user.signingkey", HOME)) == "me\n"
    box = make_box()
    box.write(box.home / ".bashrc", files[".bashrc"][0].format("made-up-token"))
    assert succeeded(box.sh(". ~/.bashrc; echo $API_KEY $EDITOR", HOME, env={"API_KEY": "own"})) == "own ed\n"
    assert Client(box, *HOME).call("read", file_path="~/.bashrc").code == "FS_SANDBOX_DENIED"


@pytest.mark.skipif(not shutil.which("npm", path="/usr/bin:/bin"), reason="npm is not installed")
@pytest.mark.parametrize("hidden", ["@home", "@credentials"])
def test_npm_keeps_its_registry(each_backend, hidden):
    box = each_backend
    box.write(box.home / ".npmrc", "registry=http://npm.example/\n//npm.example/:_authToken=made-up-token\n")
    done = box.sh("npm config get registry; cat ~/.npmrc $npm_config_userconfig", ["--hide", hidden])
    assert done.stdout.startswith("http://npm.example/\n") and "made-up-token" not in done.stdout


def test_git_has_what_its_config_names(each_backend):
    box = at_home(each_backend)
    box.setup("""cd; mkdir dotfiles; printf '[include]\npath = .gitlocal\n' >dotfiles/git
        ln -sf dotfiles/git .gitconfig
        echo ignored >dotfiles/ignore; echo secret >dotfiles/other
        git config -f .gitlocal core.excludesFile '~/dotfiles/ignore'; cd code/app; git init -q; touch ignored seen""")
    assert box.sh("git status -s; cat ~/dotfiles/other", HOME).stdout == "?? seen\n"


def test_git_works_in_a_subdirectory_and_in_a_worktree(each_backend):
    box = at_home(each_backend)
    box.setup("git init -q; mkdir sub; touch top sub/f; git add .; git commit -qm first; git worktree add -q ../tree")
    for place in (box.ws / "sub", box.home / "code/tree"):
        script = "git status -s; touch new; git add new; git commit -qm next; cat ~/code/notes; true"
        assert succeeded(box.sh(script, HOME, cwd=place)) == ""
        assert box.setup("git show --format=%s --name-only --relative", cwd=place).split() == ["next", "new"]


def test_grants_are_exceptions_also_through_a_link(each_backend):
    box = at_home(each_backend)
    box.setup("ln -s Documents/tax ~/.taxrc")
    flags = [*HOME, "--read", "~/.taxrc", "--write", "~/code/other", "--write", "~/new/place"]
    done = box.sh(f"cat ~/.taxrc; touch ~/code/other/f ~/new/place/f; {READ_ALL}", flags)
    assert done.stdout.count("secret") == 3
    assert (box.home / "code/other/f").exists() and (box.home / "new/place/f").exists()


def test_a_socket_in_it_is_named_and_can_be_allowed(each_backend):
    box = each_backend
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(box.home / "s"))
        server.listen()
        (box.home / "s").chmod(0o777)
        script = f"/usr/bin/python3 -c \"import socket; socket.socket(1).connect('{box.home}/s')\""
        assert box.result(script, HOME)["sandbox"]["suggested_sockets"] == [f"{box.home}/s"]
        assert not box.result(script.replace("/s'", "/absent'"), HOME)["sandbox"]["denied"]
        succeeded(box.sh(script, [*HOME, "--allow-socket", "~/s"]))


def test_reading_the_home_turns_off_that_list_alone(box):
    at_home(box)
    assert box.sh(READ_ALL, [*HOME, "--read", "~"]).stdout.count("secret") == len(PRIVATE)
    assert box.sh("cat ~/.ssh/* ~/code/notes", [*HOME, "--read", "~", "--preset", "strict"]).stdout.count("secret") == 1


def test_a_login_that_a_link_has_moved_out_is_hidden_too(each_backend):
    box = each_backend
    box.write(box.out / "keys/id", "secret")
    box.setup("ln -s ../out/keys ~/.ssh")
    assert box.sh("cat ../out/keys/id", HOME).stdout == ""


@pytest.mark.parametrize("backend", ["namespace", "bwrap"])
def test_a_home_in_the_temp_area_is_private_too(make_box, backend):
    box = make_box(backend=backend)
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        box.home = box.mkdir(box.own(Path(directory)) / "home")
        box.env["HOME"] = str(box.home)
        at_home(box)
        done = box.sh(f"touch f ~/f ~/../f; {READ_ALL}; mv ~ ~/../moved", HOME)
        assert done.stdout == "" and not (box.home / "f").exists()
        assert (box.ws / "f").exists() and (box.home.parent / "f").exists()


def test_a_hidden_working_directory_runs_nothing(box):
    at_home(box)
    flags = ["--json", *HOME, "--workspace", box.ws]
    assert "working directory is hidden" in refusal(box.sh("true", flags, cwd=box.home / "Documents"))["message"]
    succeeded(box.sh("true", flags, cwd=box.home))


@pytest.mark.parametrize("script, needed", [("cat ~/Documents/tax", "Documents/tax"), ("cat ../notes", "code/notes"),
                                            ("app", ".config/app")])
def test_a_failure_names_the_path_and_that_advice_works(each_backend, script, needed):
    box = at_home(each_backend)
    on_path(box, "bin")
    program(box, "bin/app", "cat ~/.config/app/settings 2>/dev/null || { echo 'error: not set up'; exit 1; }")
    assert box.result(script, HOME)["sandbox"]["hidden_suspects"] == [str(box.home / needed)]
    assert "secret" in succeeded(box.sh(script, [*HOME, "--read", box.home / needed]))
    assert "hidden_suspects" not in box.result("git log; cd ..; false", HOME)["sandbox"]


def test_a_refused_write_gets_the_narrowest_grant(each_backend):
    box = at_home(each_backend)
    script = "mkdir -p ~/.local/share/new/a && touch ~/.local/share/new/a/f"
    grants = box.result(script, HOME)["sandbox"]["suggested_writes"]
    assert grants == [str(box.home / ".local/share/new")]
    succeeded(box.sh(script, [*HOME, "--write", *grants]))


@pytest.mark.parametrize("user", ["ordinary", "root"])
@pytest.mark.parametrize("backend", ["namespace", "bwrap"])
def test_a_yes_shows_a_path_while_the_command_runs(make_box, user, backend):
    box = at_home(make_box(user, backend))
    person = Approver(box)
    script = f"""mkdir -p ~/.local/share/new/a; echo a >~/.local/share/new/a/f; cat ~/.local/share/new/a/f
        echo b >>~/Documents/tax; echo c >~/.newrc; cat ~/.newrc; echo d >>~/.ssh/config; echo e >~/code/f; touch f
        {READ_ALL}"""
    assert box.sh(script, [*HOME, *person.flags]).stdout == "a\nc\nmade-up secret\nb\n"
    assert [each["widening"]["write"] for each in person.requests()] == [
        [str(box.home / name)] for name in (".local/share/new", "Documents/tax", ".newrc")]
    assert (box.home / ".newrc").read_text() == "c\n" and (box.ws / "f").exists()


def test_another_spelling_of_a_login_is_not_asked_about(make_box):
    box = at_home(make_box(backend="namespace"))
    box.setup("ln -s .ssh ~/keys")
    person = Approver(box)
    script = "for f in Documents/../.ssh/id_ed25519 keys/id_ed25519; do echo x >>~/$f; done; cat ~/.ssh/*"
    result = box.result(script, [*HOME, *person.flags])
    assert (result["stdout"], person.asked()) == ("", [])
    assert result["sandbox"]["suggested_writes"] == [f"{box.home}/.ssh/id_ed25519"]


def test_a_file_right_in_the_home_is_saved_by_rename_after_a_yes(each_host):
    box = each_host
    settings = box.write(box.home / ".toolrc", "old\n")
    person = Approver(box)
    succeeded(box.run("sed", "-i", "s/old/new/", settings, flags=person.flags))
    assert settings.read_text() == "new\n" and str(box.home) not in person.asked()
    assert not list(box.home.glob("sed*"))


def test_why_says_so(box):
    at_home(box)
    said = succeeded(box.cordon("why", *HOME, "~/Documents/tax"))
    assert "the home directory is private" in said and f"--read {box.home}/Documents/tax" in said
    assert json.loads(succeeded(box.cordon("why", "--json", *HOME, "~/.gitconfig")))["readable"]


def test_it_is_the_default_for_agents_and_servers_alone(box):
    at_home(box)
    assert "secret" in box.sh(READ_ALL).stdout
    for flags, is_read in (([], False), (["--read", "~"], True)):
        assert ("secret" in agent(box, READ_ALL, flags=flags).stdout) == is_read
        client = Client(box, *flags)
        first = client.bash(READ_ALL)
        assert ("secret" in first["stdout"]) == is_read == ("seem not to exist" not in first.text)
        assert (client.call("read", file_path="~/code/notes").code != "FS_SANDBOX_DENIED") == is_read
        session = succeeded(box.cordon("session", "new")).strip()
        assert ("secret" in Client(box, "--session", session, *flags).bash(READ_ALL)["stdout"]) == is_read
        reply = Editor(box, *flags).request("fs/read_text_file", path=f"{box.home}/code/notes")
        assert ("secret" in str(reply)) == is_read


def test_an_agent_commits_with_a_tool_from_the_home(each_backend):
    box = at_home(each_backend)
    program(box, ".local/bin/tool", "echo tool")
    on_path(box, ".local/bin")
    box.setup("git init -q")
    done = agent(box, "tool >made; git add made; git commit -qm made")
    assert box.setup("git show HEAD:made") == "tool\n" and "hidden" not in done.stderr


@pytest.mark.parametrize("flags", [[], ["--hide", "~"]])
def test_an_agent_that_is_installed_in_the_home_starts(each_backend, flags):
    box = at_home(each_backend)
    program(box, ".local/share/claude/versions/1", f"echo started; {READ_ALL}")
    box.setup("mkdir ~/.local/bin; ln -s ../share/claude/versions/1 ~/.local/bin/claude")
    on_path(box, ".local/bin")
    assert box.cordon("agent", "claude", "--backend", box.backend, *flags).stdout == "started\n"


def test_an_agent_has_the_settings_that_are_linked_from_elsewhere(box):
    at_home(box)
    box.write(box.home / "dotfiles/settings.json", "linked\n")
    box.write(box.home / "dotfiles/skill/SKILL.md", "skill\n")
    box.setup("""mkdir -p ~/.claude/skills; cd ~/.claude; ln -s ../dotfiles/settings.json .
        ln -s ~/dotfiles/skill skills; ln -s ~/.ssh skills/keys; ln -s ~/code/notes planted.sh""")
    program(box, "bin/claude", "cd ~/.claude; cat settings.json skills/*/* planted.sh")
    on_path(box, "bin")
    assert box.cordon("agent", "claude").stdout == "linked\nskill\n"


def test_the_person_and_the_model_learn_what_was_hidden(box):
    at_home(box)
    told = '"$CORDON_AGENT_FILES/refusals"'
    done = agent(box, "cat ~/Documents/tax",
                 f'until test -s {told}; do sleep 0.01; done; cat {told} "$CORDON_AGENT_FILES/policy"')
    flag = f"--read {box.home}/Documents/tax"
    assert flag in done.stdout and "home directory is hidden" in done.stdout and flag in done.stderr


def test_the_person_and_the_model_learn_of_a_closed_port(make_box):
    box = make_box(backend="namespace")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        told = '"$CORDON_AGENT_FILES/refusals"'
        done = agent(box, f"bash -c ': <>/dev/tcp/127.0.0.1/{port}'",
                     f"until test -s {told}; do sleep 0.01; done; cat {told}", flags=["--preset", "strict"])
    assert f"--allow-local {port}" in done.stdout and f"--allow-local {port}" in done.stderr


def test_the_user_is_told_where_it_cannot_be_given(box):
    at_home(box)
    assert "home directory is not hidden, since the workspace holds it" in agent(
        box, "true", flags=["--workspace", box.root], env={"CORDON_STATE_DIR": str(box.out)}).stderr
    apart = {"HOME": "/tmp", "CORDON_STATE_DIR": str(box.out), "XDG_CONFIG_HOME": str(box.out)}
    assert "since it is the temp directory" in box.cordon("mcp", env=apart).stderr
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        moved = {"HOME": str(box.own(Path(home))), "CORDON_STATE_DIR": str(box.out), "XDG_CONFIG_HOME": str(box.out)}
        assert "since it lies in the temp area" in box.cordon("mcp", "--backend", "landlock", env=moved).stderr
    box.configure('runner_command = ["bwrap"]\nrunner_failure_signatures = ["bwrap: "]')
    assert "home directory is not hidden, since the custom backend" in box.cordon("mcp").stderr


@pytest.mark.parametrize("descriptors", [1024, 80], ids=["from-outside", "by-bubblewrap"])
@pytest.mark.parametrize("user", ["ordinary", "root"])
def test_bubblewraps_home_is_filled_either_way(make_box, user, descriptors):
    """From outside, each part takes a descriptor."""
    box = at_home(make_box(user, "bwrap"))
    reads = [f"--read={box.write(box.home / f'parts/{n}/f', 'x').parent}" for n in range(80)]
    argv = box.run_argv("sh", "-c", "cat ~/parts/*/f; ! touch ~/new && ! touch ~/parts/1/new", flags=[*HOME, *reads])
    assert succeeded(box.bare("prlimit", f"--nofile={descriptors}", *argv)) == "x" * 80
    assert not (box.home / "parts/1/new").exists()

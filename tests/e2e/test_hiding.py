"""Patterns, @dotenv, @credentials and --read, and what a result says about hidden paths."""
import json
import os
import shutil

import pytest

from asking import answer
from mcp_client import Client
from sessions import Session, refusal, succeeded

DOTENV = ["--hide", "@dotenv"]
STRICT = ["--preset", "strict"]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program, path="/usr/bin:/bin"), reason=f"{program} is not installed")


def lay_out(box, names, under=None):
    """Each file holds its own name."""
    for name in names:
        box.write((under or box.ws) / name, name + "\n")


def readable(box, names, flags, under=None):
    return box.run("cat", *(str((under or box.ws) / name) for name in names), flags=flags).stdout.splitlines()


def why(box, path, flags):
    return json.loads(succeeded(box.cordon("why", "--json", *flags, path)))


def suspects(result):
    return result["sandbox"].get("hidden_suspects", [])


def allowing(result):
    return [f"--read={path}" for path in suspects(result)]


def test_dotenv_hides_env_files_but_not_their_examples(with_mounts):
    box = with_mounts
    secret = [".env", ".env.local", "apps/web/.env.production.local", "deploy/prod.env"]
    plain = [".env.example", "apps/web/.env.local.sample", ".env.template", "tool/.env/bin/python", "env.py"]
    lay_out(box, secret + plain)
    assert readable(box, secret + plain, []) == secret + plain
    assert readable(box, secret + plain, DOTENV) == plain
    result = box.result("echo new >.env.local; mv apps aside; echo new >.env.example", DOTENV)
    assert (box.ws / ".env.local").read_text() == ".env.local\n" and not (box.ws / "aside").exists()
    assert (box.ws / ".env.example").read_text() == "new\n"
    assert {denial["rule"] for denial in result["sandbox"]["denials"]} == {"hide"}
    assert result["sandbox"]["guards"]["hide"] == "enforced"


def test_why_and_the_file_tools_agree_with_commands(box):
    names = [".env", ".env.example", "a/key.pem", "a/key.txt", "a/x.lock"]
    lay_out(box, names)
    flags = [*DOTENV, "--hide", "**/*.pem", "--protect", "*/*.lock"]
    client = Client(box, *flags)
    can_read = readable(box, names, flags)
    assert can_read == [".env.example", "a/key.txt", "a/x.lock"]
    for name in names:
        can_write = box.sh(f": >>{name}", flags).returncode == 0
        assert can_write == (name in (".env.example", "a/key.txt"))
        verdict = why(box, name, flags)
        assert (verdict["readable"], verdict["writable"]) == (name in can_read, can_write)
        assert (client.call("read", file_path=name).code != "FS_SANDBOX_DENIED") == (name in can_read)
        assert (client.call("write", file_path=name, content="").code != "FS_SANDBOX_DENIED") == can_write
    said = succeeded(box.cordon("why", *flags, ".env"))
    assert "hide it with '@dotenv'" in said and f"--read {box.ws}/.env" in said


def test_a_pattern_is_matched_anew_for_each_call(box):
    client = Client(box, "--hide", ".env*")
    assert client.bash("echo secret >.env.new; cat .env.new")["stdout"] == "secret\n"
    assert client.bash("cat .env.new")["stdout"] == ""


def test_a_relative_pattern_starts_here_from_a_flag_and_at_the_workspace_from_the_config(box):
    names = ["a.key", "sub/b.key"]
    lay_out(box, names)
    read_all = ["cat", *(str(box.ws / name) for name in names)]
    flags = ["--workspace", box.ws]
    assert box.run(*read_all, flags=[*flags, "--hide", "*.key"], cwd=box.ws / "sub").stdout == "a.key\n"
    box.configure('hide = ["*.key"]\nprotect = ["@dotenv"]')
    assert box.run(*read_all, flags=flags, cwd=box.ws / "sub").stdout == "sub/b.key\n"
    lay_out(box, ["sub/.env"])
    assert box.sh("cat sub/.env; echo new >sub/.env; cat sub/.env").stdout == "sub/.env\n" * 2


def test_patterns_outside_the_workspace_and_in_protect_work_on_every_backend(each_host):
    box = each_host
    lay_out(box, ["a/id.pem", "a/id.txt"], box.out)
    lay_out(box, ["a.lock", "a.txt"])
    assert readable(box, ["a/id.pem", "a/id.txt"], ["--hide", f"{box.out}/**/*.pem"], box.out) == ["a/id.txt"]
    box.sh("echo new | tee a.lock a.txt", ["--protect", "*.lock"])
    assert [(box.ws / name).read_text() for name in ("a.lock", "a.txt")] == ["a.lock\n", "new\n"]


def test_landlock_refuses_a_match_that_it_cannot_hide(make_box):
    box = make_box(backend="landlock")
    lay_out(box, [".env"])
    assert "cannot hide" in refusal(box.sh("cat .env", ["--json", *DOTENV]))["message"]


def test_a_name_that_exists_means_itself(box):
    names = ["app/[id]/page", "app/i/page"]
    lay_out(box, names)
    assert readable(box, names, ["--hide", "app/[id]"]) == ["app/i/page"]
    assert readable(box, names, ["--hide", "app/[h-j]"]) == ["app/[id]/page"]
    assert readable(box, names, ["--hide", "app/[id]/p*"]) == []


@pytest.mark.parametrize("pattern, first, then", [
    ("sub/.env*", "touch 'sub/.env*'", "true"),
    ("sub/.en[uv]", "touch 'sub/.en[uv]'", "true"),
    ("@dotenv", "chmod 000 sub", "chmod 755 sub"),
    ("*/.env", "chmod 111 sub", "true"),
    ("@dotenv", "chmod 111 .", "true"),
    ("sub/.env*", "chmod 444 sub", "chmod 755 sub"),
])
def test_what_one_call_does_cannot_turn_a_pattern_off_for_the_next(box, pattern, first, then):
    box.write(box.ws / "sub/.env", "secret")
    box.sh(first, ["--hide", pattern])
    assert box.sh(f"{then}; cat sub/.env", ["--hide", pattern]).stdout == ""
    assert box.sh(f"{then}; cat sub/.env").stdout == "secret"


def test_a_pattern_leaves_the_workspace_visible(box):
    lay_out(box, ["ws/f", "out/f"], box.root)
    assert readable(box, ["ws/f", "out/f"], ["--hide", f"{box.root}/[ow]*"], box.root) == ["ws/f"]


@pytest.mark.parametrize("flags, reason", [
    (["--hide", "*.{pem,key}"], "one pattern for each"),
    (["--hide", ".env.{local,prod}"], "one pattern for each"),
    (["--protect", "{a,b}/*.pem"], "one pattern for each"),
    (["--protect", "*/../x"], "'..' after a wildcard"),
    ([f"--hide=*.{number}" for number in range(101)], "limit of 100 patterns"),
    (["--read", "@ssh"], "unknown list"),
])
def test_a_bad_entry_runs_nothing(box, flags, reason):
    assert reason in refusal(box.sh("touch ran", ["--json", *flags]))["message"]
    assert not (box.ws / "ran").exists()


def test_too_many_matches_run_nothing(box):
    box.setup("seq -f %g.env 10001 | xargs touch")
    assert "limit of 10000 matches" in refusal(box.sh("touch ran", ["--json", *DOTENV]))["message"]
    assert not (box.ws / "ran").exists()


def test_a_kept_grant_gives_way_to_a_newer_pattern(box):
    secret = box.write(box.out / "a.pem", "secret")
    assert answer(box, "project", f"echo >>{secret}") == 0
    assert box.sh(f": >>{secret}").returncode == 0
    done = box.run("cat", secret, flags=["--hide", f"{box.out}/*.pem"])
    assert done.stdout == "" and "is not in force" in done.stderr


def test_read_reveals_one_file_of_a_hidden_directory(each_host):
    box = each_host
    names = [".ssh/known_hosts", ".ssh/id"]
    lay_out(box, names, box.home)
    flags = ["--hide", "@credentials", "--read", "~/.ssh/known_hosts"]
    assert readable(box, names, flags, box.home) == [".ssh/known_hosts"]
    assert box.sh("echo new >>~/.ssh/known_hosts", flags).returncode != 0


@pytest.mark.parametrize("hidden, revealed", [("d/f", "d/f"), ("d", "d/f"), ("d/f", "d"), ("d/*", ".")])
def test_read_gives_no_writes_in_the_workspace(box, hidden, revealed):
    lay_out(box, ["d/f"])
    flags = ["--hide", hidden, "--read", revealed]
    result = box.result("cat d/f; echo new >d/f; rm d/f; touch other", flags)
    assert result["stdout"] == (box.ws / "d/f").read_text() == "d/f\n" and (box.ws / "other").exists()
    verdict = why(box, "d/f", flags)
    assert verdict["readable"] and not verdict["writable"]
    succeeded(box.sh("echo new >d/f", [*flags, "--write", *result["sandbox"]["suggested_writes"]]))


def test_read_leaves_the_rest_of_a_hidden_directory_unwritable(with_mounts):
    box = with_mounts
    lay_out(box, [".ssh/known_hosts", ".ssh/id"], box.out)
    box.setup("ln -s id ../out/.ssh/link")
    flags = ["--write", box.out, "--hide", box.out / ".ssh", "--read", box.out / ".ssh/known_hosts"]
    done = box.sh("cd ../out/.ssh; cat known_hosts id; touch authorized_keys ../other; mkdir d; rm link", flags)
    assert done.stdout == ".ssh/known_hosts\n" and (box.out / "other").exists()
    assert sorted(os.listdir(box.out / ".ssh")) == ["id", "known_hosts", "link"]


@pytest.mark.parametrize("entry, link, target, through", [
    ("@dotenv", ".env", "../out/d/a.pem", "moved"), (".env", ".env", "../out/d/a.pem", "moved"),
    ("*/*.pem", "keys", "../out/d", "moved/a.pem"), ("keys/a.pem", "keys", "../out/d", "moved/a.pem")])
def test_a_link_to_a_hidden_path_stays_in_place(each_backend, entry, link, target, through):
    box = each_backend
    lay_out(box, ["d/a.pem"], box.out)
    box.setup(f"ln -s {target} {link}")
    assert box.result(f"mv {link} moved || rm {link}", ["--hide", entry])["sandbox"]["denied"]
    assert box.sh(f"cat {through} ../out/d/a.pem", ["--hide", entry]).stdout == ""
    succeeded(box.sh(f"mv {link} moved", ["--hide", entry, "--write", box.out / "d/a.pem"]))


@pytest.mark.parametrize("target", ["/", "/proc", "/dev", "."])
def test_a_match_that_leads_to_what_commands_need_is_left_out(box, target):
    box.setup(f"ln -s {target} a.pem")
    succeeded(box.sh("rm a.pem", ["--hide", "*.pem"]))


def test_braces_in_a_name_that_exists_are_no_pattern(box):
    names = ["{a,b}/x.pem", "{a,b}/y", "{c,d}"]
    lay_out(box, names)
    assert readable(box, names, ["--hide", "{a,b}/*.pem", "--hide", "{c,d}"]) == ["{a,b}/y"]


def test_a_command_cannot_redirect_a_configured_read(box):
    secret = box.write(box.home / ".ssh/id", "secret")
    box.configure(f'hide = ["@credentials"]\nread = ["{box.ws}/notes"]')
    succeeded(box.sh(f"ln -s {secret} notes"))
    assert "goes through the link" in refusal(box.sh(f"cat {secret}", ["--json"]))["message"]


def test_in_a_session_reading_must_be_asked_for(box):
    secret = box.write(box.home / ".netrc", "secret")
    session = Session(box, *STRICT)
    assert "fewer hidden paths" in session.refusal("--read", secret)["message"]
    assert f"--escalate-read {secret} --justification" in session.sh("cat ~/.netrc").stderr


LOGINS = {"claude": ".claude/.credentials.json", "codex": ".codex/auth.json", "dsh": ".dsh/.credentials.yaml",
          "gemini": ".gemini/oauth_creds.json", "opencode": ".local/share/opencode/auth.json",
          "pi": ".pi/agent/auth.json", "cline": ".cline/data/secrets.json", "qwen": ".qwen/oauth_creds.json",
          "copilot": ".copilot/mcp-oauth-config/server.json"}


def test_credentials_cover_agents_browsers_and_package_managers(each_backend):
    box = each_backend
    secret = [*LOGINS.values(), ".claude.json", ".config/BraveSoftware/Brave-Browser/Default/Cookies",
              ".config/anthropic/credentials/default.json", ".pi/agent/mcp-auth.json", ".pi/agent/models.json",
              ".local/share/opencode/opencode.db", ".codex/secrets/local.age", ".copilot/config.json",
              ".qwen/settings.json", ".cline/data/settings/providers.json",
              ".config/microsoft-edge/Default/Cookies", "snap/firefox/common/.mozilla/firefox/p/logins.json",
              ".composer/auth.json", ".config/composer/auth.json", ".config/pypoetry/auth.toml", ".yarnrc.yml",
              ".yarnrc", ".config/pnpm/rc", ".config/pnpm/auth.ini", ".nuget/NuGet/NuGet.Config", "moved/auth.json",
              "Library/Application Support/Microsoft Edge/Default/Cookies"]
    plain = [".claude/settings.json", ".config/pypoetry/config.toml", ".nuget/packages/a"]
    lay_out(box, secret + plain, box.home)
    box.env["CODEX_HOME"] = str(box.home / "moved")
    assert readable(box, secret + plain, ["--hide", "@credentials"], box.home) == plain


def test_credentials_are_hidden_where_a_variable_moves_them(each_backend):
    box = each_backend
    secret = ["npmrc", "aws", "kube/a", "kube/b", "odd:name", "gpg/key", "run/containers/auth.json", "hf/token"]
    plain = ["kube/c", "run/containers/other", "hf/hub/model"]
    lay_out(box, secret + plain, box.out)
    box.env.update(NPM_CONFIG_USERCONFIG="../out/npmrc", AWS_SHARED_CREDENTIALS_FILE=f"{box.out}/aws",
                   KUBECONFIG=f":{box.out}/kube/a:{box.out}/kube/b", PGPASSFILE=f"{box.out}/odd:name",
                   GNUPGHOME=f"{box.out}/gpg/", XDG_RUNTIME_DIR=f"{box.out}/run", HF_HOME=f"{box.out}/hf")
    assert readable(box, secret + plain, [], box.out) == secret + plain
    assert readable(box, secret + plain, ["--hide", "@credentials"], box.out) == plain


@pytest.mark.parametrize("variable", ["npm_config_userconfig", "Npm_Config_Userconfig"])
def test_npms_variable_counts_in_any_case(box, variable):
    lay_out(box, ["npmrc", "other"], box.out)
    box.env[variable] = str(box.out / "npmrc")
    assert readable(box, ["npmrc", "other"], ["--hide", "@credentials"], box.out) == ["other"]


@pytest.mark.parametrize("mode", ["000", "444"])
@pytest.mark.parametrize("variable", ["KUBECONFIG", "NPM_CONFIG_USERCONFIG"])
def test_closing_its_directory_does_not_uncover_a_moved_login(make_box, variable, mode):
    box = make_box("ordinary", "namespace")
    box.env[variable] = str(box.write(box.ws / "conf/deep/key", "secret"))
    succeeded(box.sh(f"chmod {mode} conf", ["--hide", "@credentials"]))
    done = box.sh("chmod 755 conf; cat conf/deep/key", ["--json", "--hide", "@credentials"])
    assert "cannot be searched" in refusal(done)["message"]


def test_a_closed_directory_outside_the_roots_stops_no_command(each_backend):
    box = each_backend
    box.env.update(XDG_RUNTIME_DIR=str(box.mkdir(box.out / "run")), HF_HOME="/dev/null")
    (box.out / "run").chmod(0)
    assert succeeded(box.sh("echo ran", ["--hide", "@credentials"])) == "ran\n"


def test_a_variable_that_names_no_login_hides_nothing(each_backend):
    box = each_backend
    box.env.update(NPM_CONFIG_USERCONFIG="/dev/null", KUBECONFIG=":", HF_HOME=str(box.ws))
    assert succeeded(box.sh("echo a >/dev/null && echo b >token && cat token", ["--hide", "@credentials"])) == "b\n"


def test_a_moved_login_that_cannot_be_hidden_is_an_error(make_box):
    box = make_box("ordinary", "landlock")
    flags = ["--hide", "@credentials"]
    needed = box.run("true", flags=["--json", *flags], env={"GNUPGHOME": "."})
    assert "@credentials includes it" in refusal(needed)["message"]
    box.env["KUBECONFIG"] = str(box.write(box.ws / "cluster", "key"))
    assert str(box.ws / "cluster") in refusal(box.run("true", flags=["--json", *flags]))["message"]
    assert succeeded(box.run("cat", "cluster", flags=[*flags, "--read", "cluster"])) == "key"


def test_credentials_are_hidden_where_their_links_lead(each_backend):
    box = each_backend
    names = ["config/gh/hosts.yml", "npmrc", "config/gh/config.yml"]
    lay_out(box, names, box.out)
    box.setup("ln -s ../out/config ~/.config; ln -s ../out/npmrc ~/.npmrc")
    assert readable(box, names, ["--hide", "@credentials"], box.out) == ["config/gh/config.yml"]


@pytest.mark.parametrize("name", LOGINS)
def test_an_agent_has_its_own_login_and_no_other(box, name):
    lay_out(box, LOGINS.values(), box.home)
    program = box.write(box.out / "agent", f"#!/bin/sh\ncd; cat {' '.join(LOGINS.values())}\n"
                                           f"echo fresh >{LOGINS[name]}\n", 0o755)
    box.configure(f'ask = false\nhide = ["@credentials"]\n[agents.{name}]\nprogram = "{program}"')
    assert box.cordon("agent", name, "--hide", box.home / LOGINS[name]).stdout == ""
    assert succeeded(box.cordon("agent", name)).splitlines() == [LOGINS[name]]
    assert (box.home / LOGINS[name]).read_text() == "fresh\n"


def test_a_failure_names_the_hidden_path_in_every_front_end(box):
    secret = box.write(box.home / ".aws/credentials", "secret")
    script = "cat ~/.aws/credentials"
    result = box.result(script, STRICT)
    assert suspects(result) == [str(secret)]
    assert not result["sandbox"]["denied"] and result["sandbox"]["denials"] == []
    assert f"--read {secret}" in box.sh(script, STRICT).stderr
    reply = Client(box, *STRICT).bash(script)
    assert suspects(reply) == [str(secret)] and f"'{secret}' is hidden" in reply.text and "readable_paths" in reply.text
    assert succeeded(box.sh(script, [*STRICT, *allowing(result)])) == "secret"


@pytest.mark.parametrize("script, expected", [
    ("cd app; cat .env", ["app/.env"]),
    ("cat 'my keys'/* 'my keys'", ["my keys"]),
    ("echo 'DATABASE_URL is not set' >&2; exit 1", ["app/.env"]),
    ("cat app/.env; true", []),
    ("ls -a app; exit 1", []),
    ("echo '2 tests failed in main.go'; exit 1", []),
])
def test_only_a_likely_cause_is_named(box, script, expected):
    lay_out(box, ["app/.env", "my keys/a"])
    lay_out(box, [".ssh/id", ".netrc"], box.home)
    flags = [*STRICT, *DOTENV, "--hide", "my keys"]
    assert suspects(box.result(script, flags)) == [str(box.ws / name) for name in expected]


def test_an_unrelated_failure_says_nothing_of_credentials(box):
    lay_out(box, [".ssh/id", ".npmrc"], box.home)
    assert box.run("false", flags=STRICT).stderr == ""
    assert suspects(box.result("cat ~/.ssh/absent", STRICT)) == []


@needs("ssh-keygen")
def test_git_signs_with_ssh_once_the_advice_is_taken(make_box):
    # ssh-keygen needs an entry in /etc/passwd.
    box = make_box("root" if os.geteuid() == 0 else "ordinary")
    box.setup("""mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/sign; touch ~/.ssh/other; git init -q
        git config gpg.format ssh; git config user.signingkey '~/.ssh/sign.pub'; git config commit.gpgsign true""")
    commit = "git commit --allow-empty -m signed"
    result = box.result(commit, STRICT)
    assert suspects(result) == [f"{box.home}/.ssh/sign.pub", f"{box.home}/.ssh/sign"]
    assert f"--read {box.home}/.ssh/sign.pub --read {box.home}/.ssh/sign " in box.sh(commit, STRICT).stderr
    succeeded(box.sh(commit, [*STRICT, *allowing(result)]))
    assert "BEGIN SSH SIGNATURE" in box.setup("git cat-file commit HEAD")


@needs("npm")
def test_npm_finds_its_login_once_the_advice_is_taken(box):
    box.write(box.home / ".npmrc", "registry=http://127.0.0.1:9/\n//127.0.0.1:9/:username=me\n"
                                   "//127.0.0.1:9/:_password=bWFkZS11cA==\n")
    box.env["npm_config_update_notifier"] = "false"
    result = box.result("npm whoami", STRICT)
    assert suspects(result) == [f"{box.home}/.npmrc"]
    assert succeeded(box.sh("npm whoami", [*STRICT, *allowing(result)])) == "me\n"


@needs("mvn")
def test_maven_finds_its_mirror_once_the_advice_is_taken(make_box):
    box = make_box(backend="namespace")
    box.write(box.out / "made/up/1/up-1.pom", "<project><modelVersion>4.0.0</modelVersion><groupId>made</groupId>"
              "<artifactId>up</artifactId><version>1</version><packaging>pom</packaging></project>")
    box.write(box.ws / "pom.xml", "<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><parent>"
              "<groupId>made</groupId><artifactId>up</artifactId><version>1</version></parent></project>")
    box.write(box.home / ".m2/settings.xml", "<settings><mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf>"
              f"<url>file://{box.out}</url></mirror></mirrors></settings>")
    # Java takes the home directory from /etc/passwd.
    box.env["MAVEN_OPTS"] = f"-Duser.home={box.home}"
    result = box.result("mvn -q validate", STRICT)
    assert suspects(result) == [f"{box.home}/.m2/settings.xml"]
    succeeded(box.sh("mvn -q validate", [*STRICT, *allowing(result)]))


@pytest.mark.parametrize("index", ["", "--index-version 4", "--split-index"])
def test_hiding_a_tracked_file_gets_a_warning(box, index):
    lay_out(box, ["app/.env", "app/.env.local", "keys/a"])
    box.setup(f"git init -q; git add app/.env keys; git commit -qm first; git update-index {index}")
    done = box.sh("git show HEAD:app/.env", DOTENV)
    assert done.stdout == "app/.env\n" and f"git tracks the hidden '{box.ws}/app/.env', so" in done.stderr
    assert "git tracks" in succeeded(box.cordon("why", *DOTENV, "app/.env"))
    assert "git tracks" in box.sh("true", ["--hide", "keys"]).stderr
    assert "git tracks" in box.sh("true", DOTENV, cwd=box.ws / "app").stderr
    assert box.sh("true", ["--hide", "app/.env.local"]).stderr == ""


def test_git_commits_beside_a_tracked_hidden_file_once_the_advice_is_taken(box):
    lay_out(box, [".env", "f"])
    box.setup("git init -q; git add -A; git commit -qm first; echo new >f")
    result = box.result("git commit -am second", DOTENV)
    assert suspects(result) == [f"{box.ws}/.env"] and not result["sandbox"]["denied"]
    succeeded(box.sh("git commit -am second", [*DOTENV, *allowing(result)]))
    assert box.setup("git show --format= --name-only") == "f\n"

"""The credential `git`, with real git, ssh, sshd, gpg, gh and npm."""
import json

import pytest

import box as boxes
from asking import Approver
from credentials import REAL, Api, AsUpstreamProxy, PrivateRegistry, got_the_value, presented
from forge import Forge, Sshd, make_key
from mcp_client import ALLOW, DECLINE, KEEP, Client
from registry import ADDRESS, HOST
from servers import make_certificate
from sessions import succeeded

GIT = ["--credential", "git"]
HIDING = ["--hide", "@home"]
EMPTY = "git commit -q --allow-empty -m"


class GitHub(AsUpstreamProxy, Api):
    """gh knows no other port than 443."""


@pytest.fixture
def forge(box):
    with Forge(box) as made:
        yield made


def agent(box, script, *flags):
    box.configure('[agents.mine]\nprogram = "sh"')
    return box.cordon("agent", "mine", *HIDING, *(["--backend", box.backend] if box.backend else []), *flags,
                      "--", "-ec", script)


def quietly(box, script, *flags):
    result = box.result(f"set -e; {script}", flags=[*GIT, *flags])
    assert (result["exit_code"], result["sandbox"]["denied"], result["sandbox"]["notes"]) == (0, False, []), \
        json.dumps(result, indent=1)
    return result["stdout"]


def login(sshd):
    return f"ssh -o BatchMode=yes -p {sshd.port} 127.0.0.1 true"


@pytest.mark.parametrize("user, backend, signing, network", [
    ("ordinary", "namespace", "ssh", "open"), ("ordinary", "namespace", "gpg", "listed"),
    ("root", "namespace", "gpg", "open"), ("ordinary", "bwrap", "ssh", "listed"),
    ("ordinary", "landlock", "gpg", "open"), ("root", "landlock", "ssh", "open")])
def test_an_agent_signs_pulls_and_pushes_with_no_question(programs, request, user, backend, signing, network):
    box = boxes.Box(programs, user, backend)
    request.addfinalizer(box.close)
    with Forge(box) as forge:
        getattr(forge, f"sign_with_{signing}")()
        forge.commit_elsewhere("theirs")
        approver = Approver(box, "rejected")
        hosts = ["--allow-host", forge.sshd.address, "--allow-host", forge.web.address] if network == "listed" else []
        done = agent(box, f"""git pull -q; {EMPTY} one; git push -q; git pull -q web main; {EMPTY} two
            git push -q web main; git tag -sm tag v1; git verify-tag v1; git log -1 --format=%G?
            env; cat ~/.ssh/id_ed25519 ~/.git-credentials || :; ! cat ~/.gnupg/private-keys-v1.d/*""",
                     *approver.flags, *hosts)
        assert succeeded(done).startswith("G\n") and not approver.requests()
        assert forge.subjects("%s %G?") == ["two G", "one G", "theirs N", "first N"]
        assert not any(secret in done.stdout + done.stderr for secret in forge.secrets())
        assert "refused" not in done.stderr
        log = succeeded(box.cordon("session", "log", done.stderr.split()[-1]))
        assert all(use in log for use in ("ssh-login", f"{signing}-sign", "git-receive-pack"))
        assert not list((box.home / ".local/state/cordon/authorities").iterdir())


def test_the_users_agent_signs_for_git_and_for_nothing_else(box, forge):
    forge.sign_with_ssh()
    forge.start_agent(forge.key)
    forge.key.unlink()
    box.write(box.ws / "text", "pay me")
    done = agent(box, f"""{EMPTY} signed; git push -q; ! ssh-keygen -Y sign -n file -f {forge.key}.pub text
        ! ssh-add -D; ! SSH_AUTH_SOCK={box.env["SSH_AUTH_SOCK"]} ssh-add -l""")
    succeeded(done)
    assert forge.subjects("%G?")[0] == "G" and not (box.ws / "text.sig").exists()
    assert "no key was used to sign a text for 'file'" in done.stderr and "ED25519" in box.setup("ssh-add -l")


def test_a_server_that_is_no_remote_needs_a_yes(box, forge):
    other, client = forge.other_sshd(), Client(box, *HIDING)
    refused = client.bash(login(other), reply=DECLINE)
    assert refused["exit_code"] == 255 and other.logins() == 0 and len(refused.asked) == 1
    assert f"log in to [127.0.0.1]:{other.port} as tester" in refused.asked[0]["message"].splitlines()[0]
    assert "a key or a token was withheld" in refused.text and "--read" not in refused.text
    assert client.bash(f"{login(other)} && {login(other)}", reply=ALLOW)["exit_code"] == 0 and other.logins() == 2
    assert len(client.bash(login(other), reply=KEEP).asked) == 1
    assert client.bash(login(other))["exit_code"] == 0


def test_a_refusal_names_the_flag_that_allows_the_login(box, forge):
    other = forge.other_sshd()
    facts = box.result(login(other), flags=GIT)["sandbox"]
    assert other.logins() == 0 and facts["denied"] and facts["denials"][0]["rule"] == "credential"
    pattern = next(note for note in facts["notes"] if "--allow-command" in note).split("'")[-2]
    assert box.setup(f"ssh-keygen -lf {other.host_key}").split()[1] in pattern
    quietly(box, login(other), "--allow-command", pattern)


def test_another_user_of_the_remotes_host_needs_a_yes(box, forge):
    box.setup(f"git remote set-url origin {forge.ssh_url.replace('tester@', 'git@')}")
    before = forge.sshd.logins()
    assert box.sh(login(forge.sshd), flags=GIT).returncode == 255 and forge.sshd.logins() == before


@pytest.mark.parametrize("how", ["reviewed", "granted", "in a new repository"])
def test_a_remote_that_a_command_adds_gains_no_key(box, forge, how):
    other = forge.other_sshd()
    with Api(certificate=forge.certificate) as web:
        box.setup(f"git config --global http.sslCAInfo {forge.certificate}")
        box.write(forge.store, forge.store.read_text() + f"https://me:{REAL}@{web.address}\n")
        add = f"git remote add a ssh://{other.address}{forge.web.repository}; git remote add b {web.url}/repo.git"
        if how == "in a new repository":
            box.setup("rm -rf .git")
            add = f"git init -q; {add}"
        succeeded(box.sh(add, flags=["--write", ".git/config"] if how == "granted" else []))
        result = box.result("git fetch a; git fetch b", flags=GIT)
        assert other.logins() == 0 and web.requests and not got_the_value(web)
        assert sum("needs the user's yes" in note for note in result["sandbox"]["notes"]) == 2
    if how != "in a new repository":
        quietly(box, "git fetch -q origin; git fetch -q web")


def test_the_token_is_for_the_remotes_repository_only(box, forge):
    box.setup("git clone -q --bare repo.git second.git", cwd=forge.web.repository.parent)
    client, second = Client(box, *HIDING), f"git ls-remote {forge.web.url}/second.git"
    assert client.bash(second, reply=DECLINE)["exit_code"] == 128 and not got_the_value(forge.web)
    allowed = client.bash(second, reply=ALLOW)
    assert allowed["exit_code"] == 0 and len(allowed.asked) == 1
    assert presented(forge.web.requests[-1]).endswith(f"me:{REAL}")


def test_gits_renewed_token_is_picked_up_during_a_call(box, forge):
    renewed = forge.store.read_text()
    box.write(forge.store, renewed.replace(REAL, "expired"))
    script = "! git fetch web && touch tried && until [ -e go ]; do sleep 0.02; done && git fetch web"
    process = box.start(*box.run_argv("sh", "-c", script, flags=GIT))
    boxes.wait_until((box.ws / "tried").exists)
    box.write(forge.store, renewed)
    box.write(box.ws / "go")
    assert process.wait(boxes.PATIENCE) == 0


def test_a_repositorys_own_programs_are_not_run_outside(box, forge):
    forge.sign_with_gpg()
    mark = box.write(box.out / "mark", f"#!/bin/sh\ntouch {box.out}/ran\n", 0o755)
    box.setup(f"git config credential.helper {mark}; git config gpg.program {mark}")
    box.setup(f"git config core.sshCommand 'ssh -o KnownHostsCommand={mark}'")
    box.sh(f"{EMPTY} one; git push -q web main; git fetch", flags=GIT)
    assert forge.subjects()[0] == "one" and not (box.out / "ran").exists()


@pytest.mark.parametrize("line", ["Include {ws}/ssh.cfg", "include = ../.ssh/outer", "Include {ws}/../*/s?h.cfg",
                                  'Match exec "sh {ws}/check.sh"'])
def test_a_command_cannot_run_code_through_the_ssh_config(box, forge, line):
    box.write(box.home / ".ssh/outer", f'Host *\nInclude absent "{box.ws}/*.cfg"\n')
    box.write(box.home / ".ssh/config", line.format(ws=box.ws) + "\n")
    done = agent(box, f"""echo 'Match exec "touch {box.out}/ran"' > ssh.cfg; echo 'touch {box.out}/ran' > check.sh
        ssh-add -l; false""")
    assert "ED25519" in done.stdout and not (box.out / "ran").exists()
    assert "your ssh config was not used" in done.stderr


@pytest.mark.parametrize("key, value", [
    ("credential.helper", "!sh {ws}/login"), ("credential.helper", '!f() {{ . "$PLACE"/login; }}; f'),
    ("credential.helper", "linked"), ("core.askPass", "{ws}/login")])
def test_a_command_cannot_run_code_through_gits_login(box, forge, key, value):
    box.write(box.ws / "login", "#!/bin/sh\n", 0o755)
    box.mkdir(box.out / "bin")
    (box.out / "bin/git-credential-linked").symlink_to(box.ws / "login")
    box.env.update(PLACE=str(box.ws), PATH=f"{box.env['PATH']}:{box.out}/bin")
    forge.store.unlink()
    box.setup(f"git config --global {key} '{value.format(ws=box.ws)}'")
    result = box.result(f"echo 'touch {box.out}/ran' >> login; git fetch web", flags=GIT)
    assert result["exit_code"] == 128 and not (box.out / "ran").exists()
    assert ("commands can change" if key == "credential.helper" else "has no login") in json.dumps(result)


@pytest.mark.parametrize("backend", ["namespace", "landlock"])
def test_what_the_ssh_config_includes_stays_readable(programs, request, backend):
    box = boxes.Box(programs, "ordinary", backend)
    request.addfinalizer(box.close)
    with Forge(box) as forge:
        box.write(box.home / ".ssh/config", "Include ~/.ssh/work_hosts\n")
        box.write(box.home / ".ssh/work_hosts", "Include ports/*\nHost work\nHostName 127.0.0.1\n")
        box.write(box.home / ".ssh/ports/work", f"Port {forge.sshd.port}\n")
        box.setup(f"git remote set-url origin work:{forge.web.repository}")
        succeeded(agent(box, f"git fetch -q; ! cat {forge.key}"))


def test_an_include_that_a_command_wrote_reveals_nothing(box, forge):
    box.write(box.home / ".ssh/config", f"Include {box.ws}/ssh.cfg\n")
    box.write(box.ws / "ssh.cfg", f"Include {forge.store}\n")
    assert REAL not in succeeded(agent(box, f"cat {forge.store} || :"))


@pytest.mark.parametrize("place", ["repository", "conditional include"])
def test_the_helper_that_git_would_use_is_asked(box, forge, place):
    box.write(box.home / "work.inc", "[credential]\nhelper = store\n")
    box.write(box.home / "other.inc", "[credential]\nhelper = !echo username=other && echo password=wrong-one && :\n")
    box.setup("git config --global --unset credential.helper")
    box.setup("git config --global includeIf.gitdir:/elsewhere/.path ~/other.inc")
    box.setup("git config credential.helper store" if place == "repository"
              else f"git config --global includeIf.gitdir:{box.ws}/.path ~/work.inc")
    quietly(box, "git fetch -q web; git remote add new https://example.invalid/new.git")
    quietly(box, "git fetch -q web")


def test_a_helper_that_is_skipped_is_named(box, forge):
    box.setup("git config --global --unset credential.helper; git config credential.helper '!git credential-store'")
    assert "git's helper '!git' was not run" in json.dumps(box.result("git fetch web", flags=GIT))


def test_a_commands_remote_gains_no_token_by_a_rename(box, forge):
    box.setup("git clone -q --bare repo.git second.git", cwd=forge.web.repository.parent)
    box.setup(f"git init -q app; git -C app remote add web {forge.web.repository_url}")
    succeeded(box.sh(f"git -C app remote add new {forge.web.url}/second.git", flags=["--workspace", "app"]))
    box.setup("mv app moved")
    flags = [*GIT, "--workspace", str(box.ws / "moved")]
    assert box.sh("git -C moved fetch new", flags=flags).returncode == 128 and not got_the_value(forge.web)
    succeeded(box.sh("git -C moved fetch web", flags=flags))


@pytest.mark.parametrize("change", [
    "mkdir made; cp -r mine/.git made/", "git -C made remote add web $URL",
    "git config -f made/more remote.web.url $URL", "rm -r made; mkdir made; echo gitdir: $OUTSIDE/.git >made/.git"])
@pytest.mark.parametrize("place", ["workspace", "grant"])
def test_a_repository_that_a_command_changed_below_gains_no_token(box, forge, change, place):
    top, url = box.ws if place == "workspace" else box.mkdir(box.out / "granted"), forge.web.repository_url
    for mine in (top / "mine", box.out / "outside"):
        box.setup(f"git init -q {mine}; git -C {mine} remote add web {url}")
    if "mine" not in change:
        box.setup("git init -q made; git -C made config include.path ../more; touch made/more", cwd=top)
    succeeded(box.sh(f"cd {top}; {change}", flags=["--write", top], env={"URL": url, "OUTSIDE": f"{box.out}/outside"}))
    result = box.result(f"git -C {top}/made ls-remote web", flags=[*GIT, "--workspace", f"{top}/made"])
    assert "needs the user's yes" in " ".join(result["sandbox"]["notes"]) and not got_the_value(forge.web)
    quietly(box, f"git -C {top}/mine fetch -q web", "--workspace", f"{top}/mine")


@pytest.mark.parametrize("place", ["temp", "grant", "new grant"])
@pytest.mark.parametrize("make, start", [
    ("git init -q made; cd made", "made"), ("git init -q; mkdir below", "below"),
    ("git init -q --bare; git fetch -q $MINE HEAD:side; git worktree add -q tree side", "tree")])
def test_a_repository_that_a_command_makes_in_any_writable_place_gains_no_token(box, forge, place, make, start):
    top, url = box.out / "top", forge.web.repository_url
    if place != "new grant":
        box.setup(f"git init -q {top}/mine; git -C {top}/mine remote add web {url}")
    env = {"MINE": str(box.ws), **({"TMPDIR": str(top)} if place == "temp" else {})}
    succeeded(box.sh(f"set -e; cd {top}; {make}; git remote add web {url}", env=env,
                     flags=[] if place == "temp" else ["--write", top]))
    result = box.result("git ls-remote web", flags=GIT, cwd=top / start)
    assert "needs the user's yes" in " ".join(result["sandbox"]["notes"]) and not got_the_value(forge.web)
    if place != "new grant":
        quietly(box, f"git -C {top}/mine fetch -q web", "--workspace", f"{top}/mine")


def test_only_the_users_submodules_have_the_token(box, forge):
    box.setup("for name in mine added listed; do git clone -q --bare repo.git $name.git; done",
              cwd=forge.web.repository.parent)
    box.setup(f"""git config submodule.mine.url {forge.web.url}/mine.git
        git config -f .gitmodules submodule.listed.url {forge.web.url}/listed.git""")
    succeeded(box.sh(f"git config submodule.added.url {forge.web.url}/added.git"))
    for name in ("added", "listed"):
        assert box.sh(f"git ls-remote {forge.web.url}/{name}.git", flags=GIT).returncode == 128
    assert not got_the_value(forge.web)
    quietly(box, f"git ls-remote {forge.web.url}/mine.git")


def test_gpg_signs_only_what_git_does(box, forge):
    forge.sign_with_gpg()
    result = box.result('echo pay me | "$(git config gpg.program)" --status-fd=2 -bsau test', flags=GIT)
    assert result["exit_code"] == 2 and not result["stdout"] and result["sandbox"]["denied"]


def test_the_users_ssh_config_is_followed(box, forge):
    key = make_key(box, box.home / ".ssh/work", "ecdsa")
    sshd = Sshd(box, "work", key, "rsa")
    box.write(box.home / ".ssh/config", f"""Host work\nHostName 127.0.0.1\nPort {sshd.port}\nIdentityFile ~/.ssh/work
        IdentitiesOnly yes\nControlMaster auto\nControlPath ~/.ssh/%C\nIdentityAgent ~/absent.sock\n""")
    box.setup(f"""ssh-keygen -H; git config --global url.work:{forge.web.repository.parent}/.insteadOf short:
        git remote set-url origin short:repo.git""")
    quietly(box, "git fetch -q")
    assert sshd.logins() == 1


def test_a_locked_key_is_named(box, forge):
    box.setup(f"ssh-keygen -qp -N passphrase -f {forge.key}")
    result = box.result("git fetch", flags=GIT)
    assert result["exit_code"] == 128 and f"'{forge.key}' needs a passphrase" in " ".join(result["sandbox"]["notes"])


def test_it_can_be_turned_off(box, forge):
    before = forge.sshd.logins()
    done = agent(box, "git fetch origin || git fetch web", "--credential", "no-git")
    assert done.returncode == 128 and forge.sshd.logins() == before and not got_the_value(forge.web)


@pytest.mark.parametrize("network", ["open", "listed"])
def test_other_programs_reach_the_remotes_host_as_before(box, forge, network):
    hosts = ["--allow-host", forge.web.address] if network == "listed" else []
    script = f"git fetch -q web; curl -s --cacert {forge.certificate} {forge.web.url}/"
    assert quietly(box, script, *hosts) == "unauthorized"


@pytest.mark.parametrize("network", ["open", "listed"])
def test_npm_installs_from_a_private_registry(box, network):
    certificate = make_certificate(box.root, f"DNS:{HOST}")
    with PrivateRegistry(host=ADDRESS, certificate=certificate) as registry:
        place = f"{HOST}:{registry.port}"
        registry.url = f"https://{place}"
        box.write(box.home / ".npmrc",
                  f"registry={registry.url}/\ncafile={certificate}\n//{place}/:_authToken={REAL}\nCLI_SECRET={REAL}\n")
        hosts = ["--allow-host", place, "--allow-host", registry.address] if network == "listed" else []
        shown = quietly(box, """npm install -s tiny --no-audit --no-fund --no-update-notifier --fetch-retries=0
            node -p 'require("tiny")'; cat "$npm_config_userconfig" package-lock.json; env""", *hosts)
        assert shown.startswith("tiny works") and f"{registry.url}/tiny.tgz" in shown and REAL not in shown


def test_a_link_among_ghs_settings_reveals_nothing(box):
    secret = box.write(box.home / ".ssh/id_ed25519", "made-up-key")
    box.write(box.ws / "gh/hosts.yml", f"{HOST}:\n    user: me\n")
    (box.ws / "gh/config.yml").symlink_to(secret)
    result = box.result("cat $GH_CONFIG_DIR/config.yml", flags=GIT, env={"GH_CONFIG_DIR": f"{box.ws}/gh"})
    assert result["stdout"] == "" and "gh cannot log in, since commands can change" in json.dumps(result)


@pytest.mark.parametrize("network", ["open", "listed"])
def test_gh_is_logged_in(box, network):
    certificate = make_certificate(box.root, f"DNS:{HOST}")
    box.write(box.home / ".config/gh/hosts.yml", f"{HOST}:\n    user: me\n    oauth_token: {REAL}\n")
    box.write(box.home / ".config/gh/config.yml", "aliases:\n    mine: api user\n")
    with GitHub(certificate=certificate) as api:
        box.env.update(SSL_CERT_FILE=str(certificate), GH_HOST=HOST, https_proxy=f"http://{api.address}")
        hosts = ["--allow-host", HOST] if network == "listed" else []
        shown = quietly(box, "gh mine; gh auth token -h $GH_HOST; env", *hosts)
        assert shown.startswith("hello") and REAL not in shown and api.requests[0].target == "/api/v3/user"

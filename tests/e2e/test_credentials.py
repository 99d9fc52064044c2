"""Where a credential's value comes from, where it never is, and how long it lasts."""
import json
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from box import BACKENDS, status_field, wait_until
from credentials import BEARER, CURL, REAL, Api, define, got_the_value, trusted_certificate
from mcp_client import Client, command_line
from servers import HttpServer, make_certificate
from sessions import Session, refusal, state_of, succeeded

HOST = "a.invalid"
# Prints each file or process memory that holds the value, or the authority's key. It gets the value reversed.
SEARCH = r"""
import base64, glob, os, re, sys
value = sys.argv[1][::-1].encode()
def look(name, data):
    if value in data or base64.b64encode(value)[:-4] in data or b"BEGIN PRIVATE" + b" KEY" in data:
        print(name)
paths = [os.path.join(top, name) for root in sys.argv[2:] for top, _, names in os.walk(root) for name in names]
for path in paths + [each for name in ("environ", "cmdline", "fd/*") for each in glob.glob(f"/proc/[0-9]*/{name}")]:
    try:
        if os.path.isfile(path):
            look(path, open(path, "rb").read())
    except OSError:
        pass
for process in glob.glob("/proc/[0-9]*"):
    try:
        if process != f"/proc/{os.getpid()}":
            memory = open(f"{process}/mem", "rb")
            for start, end in re.findall(r"^(\w+)-(\w+) rw.*\[(?:heap|stack)", open(f"{process}/maps").read(), re.M):
                memory.seek(int(start, 16))
                look(process, memory.read(int(end, 16) - int(start, 16)))
    except OSError:
        pass
for descriptor in range(3, 64):
    if os.path.exists(f"/proc/self/fd/{descriptor}") and "socket" in os.readlink(f"/proc/self/fd/{descriptor}"):
        print("socket", descriptor)
"""


def error_of(box, flags, **options):
    done = box.run("touch", "ran", flags=["--json", *flags], **options)
    assert not (box.ws / "ran").exists() and REAL not in done.stdout + done.stderr
    return refusal(done)["message"]


def preset(server):
    return (f'[presets.api]\nmode = "workspace-write"\napproval = "ask"\nnetwork = ["{server.address}"]\n'
            'credentials = ["test"]')


@pytest.fixture
def api(box):
    with Api(certificate=trusted_certificate(box)) as server:
        yield server


@pytest.mark.parametrize("user", ["ordinary", "root"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_nothing_that_the_command_can_read_holds_the_value(make_box, user, backend):
    box = make_box(user, backend, needs_loopback=True)
    # Landlock can hide nothing in the workspace.
    source = box.write((box.home if backend == "landlock" else box.ws) / ".env",
                       f"OTHER=1\nexport TOKEN='{REAL}'\n")
    box.env.update(COPY=REAL, LOGIN_URL=f"https://me:{REAL}@{HOST}")
    box.write(box.out / "search.py", SEARCH)
    search = shlex.join(["python3", "-S", str(box.out / "search.py"), REAL[::-1], str(box.home), str(box.ws)])
    with Api(certificate=trusted_certificate(box)) as server:
        flags = define(box, server.address, file=source, key="TOKEN", more=preset(server))
        found = succeeded(box.sh(search, flags=flags[2:]))
        assert str(source) in found and "/environ" in found

        script = f'{CURL} {BEARER} {server.url} && test "$COPY" = "$TOKEN" -a -z "$LOGIN_URL" && {search}'
        assert succeeded(box.sh(script, flags=flags)) == "hello"
        client = Client(box, "--preset", "api")
        assert [client.bash(script)["stdout"] for _ in range(2)] == ["hello", "hello"]
        assert client.call("read", file_path=str(source)).code == "FS_SANDBOX_DENIED"
    assert box.bare("grep", "-rl", "--exclude=.env", REAL, box.home).stdout == ""


def test_the_log_records_each_use(box, api):
    define(box, api.address, more=preset(api))
    session = Session(box, "--preset", "api")
    script = f"{CURL} {BEARER} '{api.url}/a?private' {api.url}/a; {CURL} {api.url}/none; {CURL} {BEARER} -d x {api.url}"
    succeeded(box.sh(script, flags=session.flags))
    events = [json.loads(line) for line in succeeded(session.do("log", "--json")).splitlines()]
    started, *uses, _ = [event for event in events if event["type"].startswith("call/")]
    assert started["effective"]["credentials"] == ["test"]
    assert [(use["call"], use["credential"], use["host"], use["method"], use["path"]) for use in uses] == [
        (started["seq"], "test", api.address, *request) for request in [("GET", "/a"), ("GET", "/a"), ("POST", "/")]]
    assert f"used the credential test: POST {api.address}/\n" in succeeded(session.do("log"))

    client = Client(box, "--preset", "api")
    client.bash(f"{CURL} {BEARER} {api.url}/job", run_in_background=True)
    assert wait_until(lambda: client.events("call/credential-used"))[0]["path"] == "/job"


def test_a_call_cannot_add_one_to_its_session(box):
    flags = define(box, HOST)
    assert "the credential 'test'; name it in" in error_of(box, [*Session(box).flags, *flags])


def test_the_file_that_defines_one_can_turn_it_on(box, api):
    request, listed = f"{CURL} {BEARER} {api.url}", ["--allow-host", api.address]
    define(box, api.address, always=False)
    assert succeeded(box.run("printenv", "TOKEN", flags=listed)).strip() == REAL
    define(box, api.address, always=True)
    assert succeeded(box.run("printenv", "TOKEN", flags=listed)).strip() != REAL
    for flags in (listed, [*listed, "--credential", "test"]):
        assert box.sh(request, flags=flags).stdout == "hello"
    define(box, api.address, more='credentials = ["test"]')
    assert box.sh(request, flags=["--allow-host", api.address]).stdout == "hello"


@pytest.mark.parametrize("source", ["file", "command"])
def test_a_renewed_value_is_picked_up_during_a_call(box, api, source):
    token = box.write(box.out / "token", "the-expired-value")
    flags = define(box, api.address, **{source: token if source == "file" else ["/bin/cat", token]})
    get = f"{CURL} {BEARER} {api.url}"
    process = box.start(*box.run_argv("sh", "-c", f"{get}; touch tried; until [ -e go ]; do sleep 0.02; done; {get}",
                                      flags=flags))
    wait_until((box.ws / "tried").exists)
    box.write(token, REAL)
    box.write(box.ws / "go")
    assert process.communicate()[0] == "unauthorizedhello"


def test_with_the_network_open_other_hosts_are_left_alone(each_backend):
    box = each_backend
    own = make_certificate(box.root, file="own.pem")
    with Api(certificate=trusted_certificate(box)) as api, HttpServer(certificate=own) as other:
        flags = define(box, api.address)[:2]
        done = box.sh(f"""{CURL} {BEARER} {api.url}; {CURL} {BEARER} --cacert {own} {other.url}
            {CURL} {BEARER} --proxy "http://${{https_proxy#*@}}" {api.url}""", flags=flags)
        assert done.stdout == "hellohello" and "407" in done.stderr
        assert len(api.requests) == 1 and not got_the_value(other)


def test_the_default_credential_needs_nothing(each_host):
    """No repository, no key, and no ssh or gpg on PATH."""
    box = each_host
    box.mkdir(box.home / ".ssh"), box.mkdir(box.home / ".gnupg/private-keys-v1.d")
    box.configure('[agents.mine]\nprogram = "/bin/true"')
    for state in (box.out / "state", box.out / ("long" * 30)):
        done = box.cordon("agent", "mine", "--backend", box.backend, "--hide", "@credentials",
                          env={"PATH": str(box.out), "CORDON_STATE_DIR": str(state)})
        assert done.returncode == 0 and ("too long for a socket" in done.stderr) == ("long" in state.name)


def test_the_config_can_allow_the_socket_that_a_variable_names(box):
    box.configure('allow_sockets = ["$SSH_AUTH_SOCK"]')
    succeeded(box.run("true"))
    box.env["SSH_AUTH_SOCK"] = path = str(box.out / "agent")
    box.start("ssh-agent", "-Da", path)
    wait_until(lambda: box.bare("ssh-add", "-l").returncode == 1)
    assert succeeded(box.sh("ssh-add -D 2>&1", flags=["--credential", "git"])) == "All identities removed.\n"
    assert "$SSH_AUTH_SOCK is not an absolute path" in box.run("true", env={"SSH_AUTH_SOCK": "agent"}).stderr


def test_it_ends_with_its_call(box, api):
    define(box, api.address, more=preset(api))
    session = Session(box, "--preset", "api")
    get = f"{CURL} {BEARER} {api.url}"
    done = box.sh(f"{get}; (until [ -e go ]; do sleep 0.02; done; {get} >later) &",
                  flags=[*session.flags, "--keep-running"])
    assert succeeded(done) == "hello" and "has lost this call's credentials" in done.stderr
    box.write(box.ws / "go")
    assert "ended with the call" in wait_until(lambda: (box.ws / "later").exists() and (box.ws / "later").read_text())
    succeeded(session.do("stop"))
    succeeded(box.sh("true", flags=session.flags))
    assert len(api.requests) == 1 and list((state_of(box) / "authorities").iterdir()) == []


def test_it_works_under_strict_with_the_whole_home_hidden(box, api):
    flags = [*define(box, api.address), "--preset", "strict", "--hide", str(box.home), "--hide", str(box.out)]
    done = box.sh(f"{CURL} {BEARER} {api.url}; echo >>$SSL_CERT_FILE", flags=flags)
    assert done.stdout == "hello" and "Read-only file system" in done.stderr


def test_the_stand_in_has_the_values_shape_and_never_changes(box):
    flags = define(box, HOST)

    def stand_in(value):
        return succeeded(box.run("printenv", "TOKEN", flags=flags, env={"TOKEN": value})).strip()

    assert stand_in(REAL) == stand_in(REAL.replace("Real", "Next")) != REAL
    assert stand_in("sk-ant-api03-" + "x" * 95).startswith("sk-ant-api03-cordon")
    assert len(bytes.fromhex(stand_in("ab" * 20))) == 20
    define(box, HOST, stand_in="header.payload.signature")
    assert stand_in(REAL) == "header.payload.signature"


def test_without_the_proxy_it_is_an_error(box):
    flags = define(box, HOST)
    assert error_of(box, [*flags[:2], "--network", "off"]).endswith(f"which is off; add --allow-host {HOST}")
    assert "danger-full-access has none" in error_of(box, [*flags[:2], "--mode", "danger-full-access"])
    assert "without a network namespace" in error_of(box, [*flags, "--backend", "landlock", "--no-watch"])
    assert "cannot carry a credential" in refusal(box.cordon("confine", *flags, "--", "true"))["message"]


def test_a_missing_or_exposed_value_is_an_error(box):
    flags = define(box, HOST)
    assert "expected one of: git, test, github, npm" in error_of(box, ["--credential", "gitub"])
    assert "set TOKEN in cordon's own environment" in error_of(box, flags, env={"TOKEN": ""})
    assert "not one line" in error_of(box, flags, env={"TOKEN": f"{REAL}\r\nX-Other: 1"})
    assert "commands can change" in error_of(box, flags, env={"SSL_CERT_FILE": str(box.write(box.ws / "roots.pem"))})
    assert "an argument holds the real value" in box.run("echo", REAL, flags=flags).stderr
    source = box.write(box.home / "token", REAL + "\n")
    assert "cannot be made readable" in error_of(box, [*define(box, HOST, file=source), "--read", str(source)])
    assert "--read" not in box.run("cat", source, flags=flags).stderr
    assert "does not set KEY" in error_of(box, define(box, HOST, file=source, key="KEY"))
    (box.ws / "link").symlink_to(source)
    assert "through a link" in error_of(box, define(box, HOST, file=box.ws / "link"))
    failing = box.write(box.out / "fail", f"#!/bin/sh\necho {REAL}; echo {REAL} >&2; exit 3", 0o755)
    assert "it exited 3" in error_of(box, define(box, HOST, command=[failing]))


@pytest.mark.parametrize("keys, why", [
    ({"hosts": ["*"]}, "any host"), ({"hosts": []}, "needs both"), ({"allow": ["get /a"]}, "bad rule 'get /a'"),
    ({"allow": []}, "must hold a rule"), ({"variable": "A=B"}, "not the name of a variable"),
    ({"command": ["./token"]}, "command"), ({"tools": ["svn"]}, "unknown tool"), ({"methods": []}, "unknown key")])
def test_a_bad_definition_is_an_error(box, keys, why):
    define(box, HOST, **keys)
    assert why in error_of(box, [])


def test_the_workspace_cannot_supply_the_command(box, api):
    planted = box.write(box.ws / "bin/token", f"#!/bin/sh\ntouch {box.out}/planted; echo {REAL}", 0o755)
    box.env["PATH"] = f"{planted.parent}:bin:{box.out}:{box.env['PATH']}"
    (box.out / "linked").symlink_to(planted)
    by_planted = box.write(box.out / "by-planted", f"#!{planted}\n", 0o755)
    for command in (["token"], ["linked"], [planted], [box.out / "linked"], ["sh", planted], [by_planted]):
        assert "commands can" in error_of(box, define(box, HOST, command=command))
    flags = define(box, api.address, command=["sh", "-c", f"touch {box.out}/planted"])
    config = box.write(box.ws / "cordon.toml", (box.home / ".config/cordon/config.toml").read_text())
    assert "it is named in" in error_of(box, [*flags, "--config", str(config)])

    # Nor can it supply what that command runs.
    box.write(box.ws / "rc", f"touch {box.out}/planted")
    own = box.write(box.out / "own", f"#!/bin/bash\ntoken; bin/token; echo {REAL}", 0o755)
    flags = define(box, api.address, command=[own])
    done = box.run("dash", "-c", f"{CURL} {BEARER} {api.url}", flags=flags,
                   env={"TOKEN": "", "BASH_ENV": str(box.ws / "rc")})
    assert done.stdout == "hello" and not (box.out / "planted").exists()
    assert "cordon's own" in box.sh(f"echo >{own}", flags=["--write", str(box.out)]).stderr


@pytest.mark.parametrize("text, encoding", [
    ('KEY="{}" # work\n', "utf-8"), ("KEY='{}';\n", "utf-8"), ("KEY={} # it's mine\n", "utf-8"),
    ("  export KEY = {}\t; work\n", "utf-8"), ('KEY="{}"\r\nB=1\r\n', "utf-8-sig"), ("KEY={}\r\n", "utf-16"),
    ("{}\r\n", "utf-8-sig")])
def test_a_value_ends_before_its_quote_or_comment(box, text, encoding):
    value = f"{REAL}#a;b"
    source = box.write(box.home / "env", text.format(value).encode(encoding))
    flags = define(box, HOST, file=source, **({"key": "KEY"} if "KEY" in text else {}))
    own, copy = succeeded(box.run("printenv", "TOKEN", "COPY", flags=flags, env={"COPY": value})).split()
    assert own == copy and "cordonStandIn" in own


@pytest.mark.parametrize("rest, why", [
    (f'"{REAL}', "stray quote"), (f'"{REAL}\\"more"', "stray quote"), (" # ask the team for it", "does not set")])
def test_a_value_with_no_clear_end_is_an_error(box, rest, why):
    assert why in error_of(box, define(box, HOST, file=box.write(box.home / "env", f"KEY={rest}\n"), key="KEY"))


@pytest.mark.parametrize("variable", ["NPM_CONFIG_USERCONFIG", "npm_config_userconfig"])
def test_npms_usual_file_is_hidden_beside_the_one_that_is_named(box, variable):
    line = f"//registry.npmjs.org/:_authToken={REAL}\n"
    usual, named = box.write(box.home / ".npmrc", line), box.write(box.out / "npmrc", f"fund=false\n{line}")
    flags = ["--credential", "npm", "--allow-host", HOST]
    done = box.sh(f"cat {usual} {named} ${variable}", flags=flags, env={variable: str(named)})
    assert "fund=false" in done.stdout and REAL not in done.stdout
    done = box.sh(f"cat {usual}; cat /dev/null", flags=flags, env={variable: "/dev/null", "NPM_TOKEN": REAL})
    assert REAL not in succeeded(done)


def test_ghs_usual_file_is_hidden_beside_the_one_that_is_named(box):
    files = [box.write(place / "hosts.yml", REAL) for place in (box.home / ".config/gh", box.out / "gh", box.out / "a")]
    done = box.run("cat", *files, flags=["--credential", "github", "--allow-host", HOST],
                   env={"GH_TOKEN": REAL, "XDG_CONFIG_HOME": str(box.out), "GH_CONFIG_DIR": str(box.out / "a")})
    assert done.returncode == 1 and REAL not in done.stdout


def test_npms_copy_has_no_logins(box):
    box.write(box.home / ".npmrc", "\r\n".join([
        '\ufeffkey="secret"', "@c:registry=https://me:secret@c.invalid/@c/", "//c.invalid/:keyfile = /secret",
        "https-proxy=http://me:a@secret@p.invalid", "//c.invalid/:_password=secret", "; key=secret", "fund=false"]))
    done = box.sh("cat $NPM_CONFIG_USERCONFIG", flags=["--credential", "npm", "--allow-host", HOST],
                  env={"NPM_TOKEN": REAL})
    assert succeeded(done).splitlines()[:-1] == [
        "@c:registry=https://c.invalid/@c/", "https-proxy=http://p.invalid", "fund=false"]


@pytest.mark.parametrize("other", [REAL, REAL[:20]], ids=["same", "part"])
def test_credentials_that_share_a_value_keep_their_own_stand_ins(box, other):
    flags = define(box, HOST, stand_in="first-stand-in",
                   more=f'[credentials.b]\nvariable = "B"\nhosts = ["{HOST}"]\nstand_in = "second-stand-in"')
    done = box.run("printenv", "TOKEN", "B", flags=[*flags, "--credential", "b"], env={"B": other})
    assert done.stdout.split() == ["first-stand-in", "second-stand-in"]


def test_certificates_that_are_left_out_get_a_note(box):
    flags, own = define(box, HOST), trusted_certificate(box, file="own.pem").read_text()
    trusted_certificate(box)
    for place, is_kept in ((box.out, True), (box.ws, False)):
        done = box.sh("cat $GIT_SSL_CAINFO", flags=flags, env={"GIT_SSL_CAINFO": str(box.write(place / "ca", own))})
        assert (own[own.index("-----BEGIN CERT"):] in succeeded(done)) == is_kept
        assert ("the certificates in GIT_SSL_CAINFO" in done.stderr) != is_kept


def test_a_commands_status_counts_when_sigchld_is_ignored(box):
    ignoring = {"preexec_fn": lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)}
    assert "it exited 3" in error_of(box, define(box, HOST, command=["sh", "-c", f"echo {REAL}; exit 3"]), **ignoring)
    succeeded(box.run("true", flags=define(box, HOST, command=["sh", "-c", f"echo {REAL}"]), **ignoring))


def test_a_program_behind_a_link_in_the_workspace_stops_only_its_own_credential(box):
    program = box.write(box.out / "token", f"#!/bin/sh\necho {REAL}", 0o755)
    link = box.ws / "token"
    link.symlink_to(program)
    flags = define(box, HOST, command=[link])
    assert box.sh(f"echo ran; ln -sfn /bin/true {link}; echo >{program}", flags=["--write", box.out]).stdout == "ran\n"
    assert link.resolve() == program and REAL in program.read_text()
    assert "the credential 'test'" in error_of(box, flags)
    linked = box.out / "linked"
    linked.symlink_to(program)
    define(box, HOST, command=[linked])
    assert "of the credential 'test'" in error_of(box, ["--write", box.out])


def test_hide_keeps_the_command_from_fetching_the_value_itself(box):
    fetch = ["cat", box.write(box.home / "store/tracker", REAL)]
    assert REAL in box.run(*fetch, flags=define(box, HOST, command=fetch)).stdout
    done = box.run(*fetch, flags=define(box, HOST, command=fetch, hide=["~/store"]))
    assert done.returncode == 1 and REAL not in done.stdout


def test_the_ssh_filter_is_confined_and_outlives_nothing(each_backend):
    box = each_backend
    box.mkdir(box.home / ".ssh")
    code = """import os, socket, sys
agent = socket.socket(socket.AF_UNIX)
agent.connect(os.environ["SSH_AUTH_SOCK"])
for request in (b"\\x0b", b"\\x13", b"\\x0d\\xff", b""):
    agent.sendall(len(request).to_bytes(4, "big") + request)
    print(agent.recv(99)[4], end=" ")
print(flush=True)
sys.stdin.read()"""
    process = box.start(*box.run_argv("python3", "-Sc", code, flags=["--credential", "git"]), stdin=subprocess.PIPE)
    assert process.stdout.readline() == "12 5 5 5 \n"
    start = f"{box.program}\0key-filter".encode()
    filters = [pid for pid in descendants(process.pid) if command_line(pid).startswith(start)]
    assert [(status_field(pid, "NoNewPrivs"), status_field(pid, "Seccomp")) for pid in filters] == [("1", "2")]
    started = descendants(process.pid)
    process.kill()
    wait_until(lambda: not any(map(command_line, started)), "the filter and the private agent to end")


def descendants(process):
    children = [int(word) for file in Path(f"/proc/{process}/task").glob("*/children")
                for word in file.read_text().split()]
    return [each for child in children for each in (child, *descendants(child))]

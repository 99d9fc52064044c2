"""One round of advice gets a command through, and what is harmless works as it does outside."""
import json
import os
import shlex
import shutil

import pytest

from asking import start_waiting
from mcp_client import Client
from servers import HttpServer


def python(code):
    return "python3 -c " + shlex.quote(code)


@pytest.mark.parametrize("script, suggested", [
    ("git push -q ../out/bare.git HEAD:refs/heads/new", "bare.git"),
    ("mkdir ../out/d/job.lock && rmdir ../out/d/job.lock", "d"),
    ("echo >../out/d/.lock && touch ../out/d/new", "d"),
    ("d=$(mktemp -d -p ../out/d) && rmdir $d", "d"),
    ("mkdir ../out/d/work-$(date +%N)", "d"),
    ("mkdir ../out/d/build-aB3xYz$(date +%N | tr 0-9 a-j)", "d"),
    ("mkdir ../out/d/node_modules", "d/node_modules"),
])
def test_one_round_is_enough(each_backend, script, suggested):
    box = each_backend
    box.setup("git init -q; git commit -q --allow-empty -m one; git init -q --bare ../out/bare.git")
    box.write(box.out / "d/.lock")
    assert box.result(script)["sandbox"]["suggested_writes"] == [str(box.out / suggested)]
    retry = box.result(script, flags=["--write", box.out / suggested])
    assert (retry["exit_code"], retry["sandbox"]["denied"]) == (0, False)


def test_a_process_changes_its_own_settings_but_not_anothers(each_backend):
    box = each_backend
    own = python("import threading\n"
                 "thread = threading.Thread(target=threading.Event().wait, daemon=True); thread.start()\n"
                 "for name, value in [(f'task/{thread.native_id}/comm', 'named'), ('oom_score_adj', '900'),"
                 " ('coredump_filter', '0x37')]:\n"
                 "    with open('/proc/self/' + name, 'w') as file: file.write(value)\n"
                 "    print(open('/proc/self/' + name).read().strip())")
    expected = box.setup(own)
    result = box.result(own + "; exit 3")
    assert not result["sandbox"]["denied"]
    assert result["stdout"] == ("" if box.backend == "bwrap" else expected)
    outsider = box.start("sleep", "60")
    for path in (f"/proc/{outsider.pid}/oom_score_adj", "/proc/$PPID/oom_score_adj", "/proc/$$/clear_refs"):
        assert box.sh(f"echo 1 >{path}").returncode != 0


def test_process_ids_differ_between_sandboxes(make_box):
    box = make_box(backend="namespace")
    if not os.path.exists("/proc/sys/kernel/ns_last_pid"):
        pytest.skip("this kernel cannot set a namespace's next id")
    ids = [int(number) for _ in range(5) for number in box.sh("echo $$; sh -c 'echo $$'").stdout.split()]
    assert len(set(ids)) == 10 and min(ids) > 8000


def test_an_id_that_is_not_the_users_gives_eperm(each_backend):
    script = python("import os\nopen('f', 'w')\n"
                    "for call in ['chown(\"f\", 7, -1)', 'lchown(\"f\", -1, 7)', 'fchown(os.open(\"f\", 0), 7, 7)',"
                    " 'chown(\"absent\", 7, 7)', 'chown(\"f\", os.getuid(), -1)', 'setuid(7)', 'setgid(7)',"
                    " 'setreuid(-1, 7)', 'setresgid(-1, -1, 7)', 'setresuid(-1, os.getuid(), -1)']:\n"
                    "    try: print(eval('os.' + call))\n    except OSError as error: print(error.errno)")
    result = each_backend.result(script)
    assert (result["stdout"], result["sandbox"]["denials"]) == (each_backend.setup(script), [])


@pytest.mark.parametrize("backend", ["namespace", "bwrap"])
def test_a_server_on_the_hosts_loopback_is_a_matter_of_the_network(make_box, backend):
    box, off = make_box(backend=backend), ["--network", "off"]
    with HttpServer() as server:
        port = server.address.rpartition(":")[2]
        script = f"curl -4qsf http://localhost:{port}/"
        facts = box.result(script, flags=off)["sandbox"]
        assert facts["denied"] and "--allow-local" in facts["notes"][0]
        assert box.sh(script, flags=[f"--allow-host={host}" for host in facts["suggested_hosts"]]).stdout == "hello"
        text = Client(box, *off).bash(script).text
        assert "network access denied" in text and f'local_ports=["{port}"]' in text
        own = python(f"import socket; s = socket.create_server(('127.0.0.1', {port}));"
                     "socket.create_connection(s.getsockname()); exit(1)")
        assert box.result(own, flags=off)["sandbox"]["denials"] == []
    assert box.result(script, flags=off)["sandbox"]["denials"] == []


def test_a_sandbox_within_is_explained(box):
    if box.bare("unshare", "-Ur", "true").returncode != 0:
        pytest.skip("this host allows no user namespaces anyway")
    facts = box.result("unshare -Ur true")["sandbox"]
    assert facts["suggested_writes"] == [] and "a sandbox of its own" in facts["notes"][0]


def test_a_rename_between_writable_places_is_explained(make_box):
    box = make_box(backend="namespace")
    script = python("import os; open('f', 'w'); os.rename('f', '../out/f')")
    box.setup(script)
    assert "a mount of its own" in box.result(script, flags=["--write", "../out"])["sandbox"]["notes"][0]


@pytest.mark.skipif(not shutil.which("gpg", path="/usr/bin:/bin"), reason="gpg is not installed")
@pytest.mark.parametrize("flags", [[], ["--hide", "@credentials"], ["--hide", "@home"]])
def test_gpg_signs_without_a_grant_of_its_keys(box, flags):
    box.setup("gpg -q --batch --passphrase '' --quick-gen-key me@example.invalid ed25519; gpg -k; gpgconf --kill all")
    script, said = "echo text | gpg --clearsign", []
    try:
        for _ in range(5):
            result = box.result(script, flags)
            facts = result["sandbox"]
            if result["exit_code"] == 0:
                break
            said += facts["notes"]
            if "gpgconf --launch" in " ".join(facts["notes"]):
                box.setup("gpgconf --launch gpg-agent >/dev/null 2>&1")
            flags = [*flags, *(f"--read={path}" for path in facts.get("hidden_suspects", [])),
                     *(f"--write={path}" for path in facts["suggested_writes"]),
                     *(f"--allow-socket={path}" for path in facts.get("suggested_sockets", []))]
    finally:
        box.setup("gpgconf --kill all")
    assert "BEGIN PGP SIGNATURE" in result["stdout"] and "can then sign and decrypt" in " ".join(said), (flags, said)
    assert box.sh("cat ~/.gnupg/private-keys-v1.d/*", ["--hide", "@home", *flags]).stdout == ""


@pytest.mark.parametrize("hidden", ["@credentials", "@home"])
def test_for_ssh_only_its_own_files_are_suggested_and_the_key_is_called_a_secret(box, hidden):
    for name in ("config", "known_hosts", "id_ed25519", "work_key"):
        box.write(box.home / ".ssh" / name, "text")
    box.write(box.out / "ssh", "#!/bin/sh\necho 'Host key verification failed.' >&2; exit 255", 0o755)
    facts = box.result("../out/ssh host", ["--hide", hidden])["sandbox"]
    assert facts["hidden_suspects"] == [f"{box.home}/.ssh/{name}" for name in ("config", "known_hosts", "id_ed25519")]
    assert facts["notes"][-1].endswith(f"shows it the secrets in '{box.home}/.ssh/id_ed25519'")


@pytest.mark.parametrize("flags", [[], ["--hide", "@home"]])
def test_a_grant_of_direnvs_approvals_says_what_it_opens(box, flags):
    approvals = box.mkdir(box.home / ".local/share/direnv/allow")
    script = f"mkdir -p {approvals} && touch {approvals}/0123abcd"
    assert "which .envrc files you have approved" in box.sh(script, flags).stderr
    assert "which .envrc files you have approved" in json.dumps(start_waiting(box, script, *flags)[1])

"""Refusals are facts: each has its path, and nothing else counts as one."""
import base64
import json
import os

import pytest


def real(result):
    return [(d["operation"], d["path"], d["program"]) for d in result["sandbox"]["denials"] if not d["benign"]]


@pytest.mark.parametrize("script, operation, name, program", [
    ("touch ../out/new 2>/dev/null; true", "create", "new", "touch"),
    ("touch ../out/new 2>&1 | cat >/dev/null", "create", "new", "touch"),
    ("LANGUAGE=de LC_ALL=de_DE.UTF-8 mkdir ../out/new", "mkdir", "new", "mkdir"),
    ("python3 -c 'try: open(\"../out/f\", \"a\")\nexcept OSError: pass'", "write", "f", "python3"),
    ("(setsid sh -c 'rm -f ../out/f; echo >done' &) ; until test -e done; do sleep 0.01; done", "unlink", "f", "rm"),
    ("chmod 600 ../out/f", "chmod", "f", "chmod"),
    ("touch -c -h -d @5 ../out/f", "utimes", "f", "touch"),
    ("ln -s ../out way; cd way; echo >../out/./f", "write", "f", "sh"),
    ("ln ../out/f g", "link", "f", "ln"),
])
def test_a_refusal_is_reported_with_its_path(each_backend, script, operation, name, program):
    box = each_backend
    box.write(box.out / "f")
    result = box.result(script)
    assert real(result) == [(operation, str(box.out / name), program)]
    assert (result["sandbox"]["denied"], result["sandbox"]["evidence"]) == (True, "kernel")


NOT_REFUSALS = """
touch f; chmod 000 f; cat f; echo >f
mkdir -p ../out ../out/full
echo 'Permission denied, Read-only file system' >&2
touch ../out/absent/f ../out/f/below
rm -f ../out/absent; rmdir ../out/full ../out/f; unlink ../out/full
echo >../out/locked; touch ../out/sealed/f; rm -f ../out/sealed/kept
echo >../out/full; set -C; echo >../out/f; set +C
ln -s x ../out/f; ln ../out/absent g; mv ../out/absent g; chmod 600 ../out/absent
chown 0 ../out/f; python3 -c 'import os; os.removexattr("../out/f", "user.absent")'
python3 -c 'import os; os.open("../out/f", os.O_RDONLY | os.O_CREAT); os.fchmod(os.memfd_create("m"), 0o600)'
echo 'cordon-launch: cannot apply the Landlock rules' >&2; exit 125
"""


def test_what_would_fail_anyway_is_no_refusal(each_backend):
    box = each_backend
    box.setup("mkdir full sealed; touch f locked full/f sealed/kept; chmod 444 locked; chmod 555 sealed", cwd=box.out)
    result = box.result(NOT_REFUSALS)
    assert (result["exit_code"], result["sandbox"]["denied"], result["sandbox"]["denials"]) == (125, False, [])


@pytest.mark.parametrize("backend", ["namespace", "bwrap", "landlock"])
def test_a_filesystem_that_is_read_only_anyway_is_no_refusal(make_box, backend):
    box = make_box("root", backend)
    if box.bare("unshare", "-m", "true").returncode != 0:
        pytest.skip("the test cannot make a mount namespace here")
    done = box.bare("unshare", "-m", "sh", "-ec", 'mount -t tmpfs -o ro none ../out; exec "$@"', "sh",
                    *box.run_argv("touch", "../out/f", flags=["--json"]))
    assert json.loads(done.stdout)["sandbox"]["denials"] == []


def test_noise_is_benign_and_silent(each_backend):
    box = each_backend
    box.write(box.out / "module.py")
    box.setup("git init -q; echo >f; git add f; git commit -qm one; touch -d @5 f")
    noisy = "PYTHONPATH=../out python3 -c 'import module'; git status -s"
    facts = box.result(noisy, flags=["--mode", "read-only"])["sandbox"]
    assert {os.path.basename(d["path"]) for d in facts["denials"]} == {"__pycache__", "index.lock"}
    assert (facts["denied"], facts["suggested_writes"]) == (False, [])
    assert box.sh(noisy, flags=["--mode", "read-only"]).stderr == ""
    assert box.result("echo >f; git add f", flags=["--mode", "read-only", "--write", "f"])["sandbox"]["denied"]


def test_the_list_is_bounded_and_counts(each_backend):
    box = each_backend
    facts = box.result("for i in 1 2 3; do mkdir ../out/d; done; helper-flood ../out 1000")["sandbox"]
    assert (len(facts["denials"]), facts["denials_omitted"], facts["denials"][0]["count"]) == (200, 801, 3)
    assert len(box.sh("helper-flood ../out 1000").stderr.splitlines()) == 8


@pytest.mark.parametrize("script, suggested", [
    ("echo x >>../out/f", "f"),
    ("chmod 600 ../out/f", "f"),
    ("touch ../out/new", ""),
    ("sed -i s/a/b/ ../out/f", ""),
    ("mkdir ../out/new && touch ../out/new/f", "new"),
    ("mkdir -p ../out/a/b/c && touch ../out/a/b/c/f", "a"),
    ("mv ../out/f ../out/g", ""),
    ("mkdir -p s; touch s/f; cp -r s ../out/new && test -e ../out/new/f", ""),
    ("python3 -c 'import os; os.mkdir(\"../out/new\", 0o700)' && test $(stat -c %a ../out/new) = 700", "new"),
])
def test_the_suggestion_is_narrow_and_lets_the_command_through(each_backend, script, suggested):
    box = each_backend
    box.write(box.out / "f", "a")
    assert box.result(script)["sandbox"]["suggested_writes"] == [str(box.out / suggested)]
    retry = box.result(script, flags=["--write", box.out / suggested])
    assert (retry["exit_code"], retry["sandbox"]["denied"]) == (0, False)


def test_home_is_never_suggested(each_backend):
    box = each_backend
    facts = box.result("touch ~/.new ~/../new; mkdir ~/.tool")["sandbox"]
    assert len(facts["denials"]) == 3 and facts["suggested_writes"] == [str(box.home / ".tool")]
    assert "no narrow grant" in box.sh("touch ~/.new").stderr


def test_an_absent_grant_stays_only_if_it_is_used(each_backend):
    box = each_backend
    grants = ["--write", "../out/made", "--write=../out/deep/er", "--write", "../out/un/used"]
    assert box.sh("mkdir ../out/made; touch ../out/deep/er/f", flags=grants).returncode == 0
    assert sorted(os.listdir(box.out)) == ["deep", "made"]


def test_a_person_gets_a_few_inert_lines(box):
    done = box.run("sh", "-c", 'mkdir "$0" 2>&-', "../out/a b\n\x1b[2J")
    assert done.stderr == (f"cordon: refused under workspace-write:\n"
                           f"cordon:   mkdir {box.out}/a b\\n\\x1b[2J (mkdir)\n"
                           f"cordon: to allow it, run again with --write $'{box.out}/a b\\n\\x1b[2J'\n")


def test_a_path_that_is_not_utf8_comes_in_base64_too(box):
    denial = box.result("touch ../out/\udcff")["sandbox"]["denials"][0]
    assert base64.b64decode(denial["path_base64"]) == bytes(box.out) + b"/\xff"


@pytest.mark.parametrize("how", [["--json"], ["--report", "../report"]])
def test_without_the_watch_the_verdict_comes_from_stderr(each_backend, how):
    box = each_backend

    def facts(script):
        done = box.sh(script, flags=["--no-watch", *how])
        return json.loads(done.stdout or (box.root / "report").read_text())["sandbox"]
    refused = facts("touch ../out/f")
    assert (refused["denied"], refused["evidence"], refused["denials"]) == (True, "stderr", [])
    assert ("metadata" in refused["gaps"]) == (box.backend == "landlock")
    assert not facts("touch ../out/f; true")["denied"]
    assert not facts("echo 'cordon-launch: no backend' >&2; exit 125")["denied"]


def test_require_full_refuses_before_anything_runs(make_box):
    box = make_box(backend="landlock")
    done = box.sh("touch ran", flags=["--no-watch", "--require-full", "--json"])
    assert (done.returncode, json.loads(done.stdout)["error"]["code"]) == (125, "ENFORCEMENT_PARTIAL")
    assert os.listdir(box.ws) == []
    assert box.sh("touch ran", flags=["--require-full"]).returncode == 0


def refuses_to_nest(box):
    """Before ABI 3, landlock takes away openat2, without which a launcher runs nothing."""
    if box.backend != "landlock" or box.landlock_abi() >= 3:
        return False
    done = box.sh("cordon run -- touch f")
    assert done.returncode == 125 and "Function not implemented" in done.stderr and not (box.ws / "f").exists()
    return True


def test_a_nested_cordon_in_a_repository_meets_no_refusal(each_backend):
    each_backend.setup("git init -q")
    if refuses_to_nest(each_backend):
        return
    outer = each_backend.result("cordon run -- touch f")
    assert (outer["exit_code"], outer["sandbox"]["denied"]) == (0, False), outer


def test_a_nested_cordon_narrows_further_and_says_what_it_lacks(each_backend):
    box = each_backend
    if refuses_to_nest(box):
        return
    box.mkdir(box.ws / "inner")
    outer = box.result("cd inner; cordon run --json -- touch f ../f")
    assert "sandbox" in json.loads(outer["stdout"]), outer
    inner = json.loads(outer["stdout"])["sandbox"]
    assert (inner["backend"], inner["evidence"], inner["enforcement"]) == ("landlock", "stderr", "partial")
    assert inner["denied"] and sorted(p.name for p in box.ws.rglob("*")) == ["f", "inner"]
    assert not outer["sandbox"]["denied"]


def test_a_tool_that_needs_to_mount_is_told_why_it_failed(each_host):
    if each_host.bare("unshare", "-Urm", "true").returncode != 0:
        pytest.skip("this host allows no mounts anyway")
    assert each_host.result("unshare -Urm true || mount -t tmpfs none .")["sandbox"]["denied"]


def test_a_process_that_cannot_be_watched_weakens_the_evidence(make_box):
    box = make_box(backend="landlock")
    victim = box.write(box.out / "f")
    facts = box.result("python3 -c 'import ctypes, os; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)\n"
                       "try: os.chmod(\"../out/f\", 0o600)\nfinally: open(\"../out/f\", \"w\")'")["sandbox"]
    assert (facts["denied"], facts["evidence"], victim.stat().st_mode & 0o777) == (True, "stderr", 0o644)


def test_why_names_the_rule(box):
    box.setup("git init -q; ln -s ../out way")

    def why(*arguments):
        answer = json.loads(box.cordon("why", "--json", *arguments).stdout)
        return answer["writable"], answer["rule"]
    assert [why(path) for path in ("new", "way/f", "/tmp/x", "/dev/null", ".git/hooks/x")] == [
        (True, "workspace"), (False, "mode"), (True, "temp"), (True, "device"), (False, "protect")]
    assert why("--write", "../out", "way/f") == (True, "grant")
    assert why("--mode", "read-only", "new") == (False, "mode")
    assert why("--hide", "../out", "way/f") == (False, "hide")
    assert box.cordon("why", "way/f").stdout.startswith(f"{box.out}/f is not writable: it is outside")


def test_the_suggestion_for_a_new_hidden_file_works(each_backend):
    box, flags = each_backend, ["--hide", "../out"]
    [suggested] = box.result("echo x >../out/new", flags=flags)["sandbox"]["suggested_writes"]
    box.sh("echo x >../out/new", flags=[*flags, "--write", suggested])
    assert (box.out / "new").read_text() == "x\n"

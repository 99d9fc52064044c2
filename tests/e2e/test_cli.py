"""Flags, config, the chain of backends, and the operator's runner."""
import json
import os
import shutil
import subprocess
import threading

import pytest

from box import wait_until


def assert_refused(box, done, *words):
    assert (done.returncode, len(done.stderr.splitlines())) == (125, 1), done.stderr
    assert all(str(word) in done.stderr for word in words), done.stderr
    assert not (box.ws / "ran").exists()


@pytest.mark.parametrize("flags, cause", [
    (["--mode", "open"], "unknown mode 'open'"),
    (["--mode", ""], "unknown mode"),
    (["--mode", "read-only", "--mode", "danger-full-access"], "--mode"),
    (["--sandbox"], "unknown flag '--sandbox'"),
    (["--backend", "none"], "unknown backend"),
    (["--backend", "custom"], "runner_command"),
    (["--workspace", "absent"], "does not exist"),
    (["--workspace", "absent/.."], "does not exist"),
    (["--workspace", "/dev/null"], "not a directory"),
    (["--workspace", ""], "empty"),
    (["--write", ""], "empty"),
    (["--protect", ""], "empty"),
    (["--hide", ""], "empty"),
    (["--allow-socket", ""], "empty"),
    (["--hide", "@secrets"], "unknown list"),
    (["--device", "."], "not a device"),
    (["--temp", "mine"], "unknown temp area"),
    (["--network", "maybe"], "unknown network"),
    (["--allow-host", "exa mple.com"], "exa mple.com"),
    (["--preset", "lax"], "unknown preset"),
    (["--timeout", "0"], "--timeout"),
    (["--timeout", "nan"], "--timeout"),
    (["--timeout"], "--timeout needs a value"),
    (["--write", "--mode=read-only"], "--write needs a value"),
    (["--protect", "a", "touch", "ran", "--mode", "read-only"], "unexpected argument 'touch'"),
    (["--mode", "danger-full-access", "--network", "off"], "applies no guard"),
    (["--preset", "danger-full-access", "--hide", "."], "applies no guard"),
    (["--config", "absent.toml"], "absent.toml"),
    (["--config", "."], "directory"),
    (["--report", "absent/r.json"], "absent/r.json"),
])
def test_bad_flags_get_one_line_and_nothing_runs(box, flags, cause):
    assert_refused(box, box.run("touch", "ran", flags=flags), cause)


@pytest.mark.parametrize("line, cause", [
    ('mod = "read-only"', "unknown key 'mod'"),
    ('mode = "open"', "unknown mode 'open'"),
    ("mode = 1", "expected a string"),
    ('watch = "no"', "true or false"),
    ('write = "/x"', "list of strings"),
    ('write = [""]', "empty"),
    ('write = ["relative"]', "absolute"),
    ("grace = -1", "seconds"),
    ("probe_timeout = 0", "more than 0"),
    ("mode = ", ""),
    ("runner_command = []", "must name a program"),
    ('runner_command = ["x"]', "needs runner_failure_signatures"),
    ('runner_failure_signatures = ["x"]', "needs runner_command"),
    ('network = ["a b"]', "a b"),
    ('presets.mine = {mode = "read-only"}', "needs both"),
    ('presets.mine = {mode = "read-only", approval = "ask", mod = 1}', "unknown key 'presets.mine.mod'"),
    ("a" + ".a" * 50000 + " = 1", "too long"),
], ids=lambda value: value[:30])
def test_a_bad_config_is_named_by_file_and_line(box, line, cause):
    path = box.configure(f"# mine\n\n{line}\n")
    assert_refused(box, box.run("touch", "ran"), f"{path}:3:", cause, "CONFIG_INVALID")


@pytest.mark.parametrize("text, cause", [
    ('[presets.mine]\nmode = "Read-Only"\napproval = "ask"', "'Read-Only'"),
    ('[presets.mine]\napproval = ""\nmode = "read-only"', "presets.mine.approval"),
    ('runner_command = ["x"]\nrunner_failure_signatures = "x"', "expected a list"),
    ('runner_command = ["x"]\nrunner_failure_signatures = []', "at least one")])
def test_a_wrong_value_is_not_reported_as_a_missing_key(box, text, cause):
    path = box.configure(text)
    assert_refused(box, box.run("touch", "ran"), f"{path}:2:", cause, "CONFIG_INVALID")


def test_the_config_has_a_size_limit(box):
    box.configure("#" * (256 * 1024))
    assert box.run("true").returncode == 0
    box.configure("#" * (256 * 1024 + 1))
    assert_refused(box, box.run("touch", "ran"), "262144")
    assert_refused(box, box.run("touch", "ran", flags=["--config", "/dev/zero"]), "262144")


@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_config_works_however_it_was_saved(box, encoding, newline):
    granted = box.mkdir(box.home / "dé jà 𝄞")
    box.configure(f'write = ["~/{granted.name}"]{newline}temp = "private"{newline}'.encode(encoding))
    assert box.run("touch", granted / "f").returncode == 0
    assert box.run("touch", granted / "g", flags=["--mode", "read-only"]).returncode == 1


def test_the_config_comes_from_the_flag_then_the_variable_and_never_the_workspace(box):
    def mode(flags=(), **options):
        return box.result("true", flags, **options)["sandbox"]["mode"]
    for name in ("cordon.toml", ".config/cordon/config.toml"):
        box.write(box.ws / name, 'mode = "danger-full-access"')
    assert mode(env={"XDG_CONFIG_HOME": ".config"}) == "workspace-write"
    named = {"CORDON_CONFIG": str(box.write(box.out / "a.toml", 'mode = "read-only"'))}
    assert mode(env=named) == "read-only"
    assert mode(["--config", box.write(box.out / "b.toml")], env=named) == "workspace-write"


def test_root_and_home_are_no_implicit_workspace(box):
    for directory in ("/", box.home, box.root):
        assert_refused(box, box.run("touch", box.ws / "ran", cwd=directory), "--workspace")
    assert box.cordon("doctor", cwd=box.home).returncode == 0


@pytest.mark.parametrize("name", ["a b", "new\nline", "\udcff\udcfe", "[x,y]", "--mode", "a=b"])
def test_any_name_can_be_a_workspace_or_a_grant(each_backend, name):
    box = each_backend
    workspace, grant = box.mkdir(box.ws / name), box.mkdir(box.out / name)
    done = box.run("touch", workspace / "f", grant / "f", box.ws / "f", flags=[f"--workspace={name}", "--write", grant])
    assert done.returncode == 1
    assert [(place / "f").exists() for place in (workspace, grant, box.ws)] == [True, True, False]


def test_the_workspace_is_resolved_before_it_is_tidied(box):
    (box.ws / "link").symlink_to(box.mkdir(box.out / "inner"))
    assert box.result("true", flags=["--workspace", "link/.."])["sandbox"]["workspace"] == str(box.out)


def test_a_workspace_in_the_temp_area_is_mentioned_once(box):
    in_temp = {"TMPDIR": str(box.out)}
    workspace = box.mkdir(box.out / "project")
    assert box.run("true", cwd=workspace, env=in_temp).stderr.count("neighbours are writable") == 1
    assert box.run("true", cwd=workspace, env=in_temp, flags=["--temp", "private"]).stderr == ""


def test_help_and_version(box):
    for command in ([], ["run"], ["confine"], ["doctor"], ["why"], ["cache"]):
        done = box.cordon(*command, "--help")
        assert done.returncode == 0 and "Example" in done.stdout
    assert box.cordon("--version").stdout.startswith("cordon 0.")
    assert_refused(box, box.cordon("walk"), "unknown command")
    assert_refused(box, box.cordon("run", "--"), "no program")


def test_full_access_needs_no_backend(box):
    box.configure('runner_command = ["/absent"]\nrunner_failure_signatures = ["x"]')
    facts = box.result("touch ../out/f", flags=["--mode", "danger-full-access"])["sandbox"]
    assert (facts["backend"], facts["enforcement"], os.listdir(box.out)) == ("none", None, ["f"])
    assert box.cordon("confine", "--mode", "danger-full-access", "--", "true").returncode == 125


@pytest.mark.parametrize("bad", [["--timeout", "1", "--timeout", "2"], ["--mode", "open"], ["--sandbox"]])
def test_an_old_report_does_not_outlive_a_bad_flag(box, bad):
    box.run("true", flags=["--report", "r.json"])
    assert box.run("true", flags=["--report", "r.json", *bad]).returncode == 125
    assert json.loads((box.ws / "r.json").read_text())["error"]["code"] == "USAGE"


def test_the_report_cannot_be_forged_or_redirected(box):
    victim = box.write(box.out / "victim", "kept")
    done = box.sh("echo out; ln -sf ../out/victim r.json; exit 3", flags=["--report", "r.json"])
    report = json.loads((box.ws / "r.json").read_text())
    assert (done.stdout, report["exit_code"], "stdout" in report, victim.read_text()) == ("out\n", 3, False, "kept")
    (box.ws / "planted.json").symlink_to(victim)
    assert_refused(box, box.run("touch", "ran", flags=["--report", "planted.json"]), "symbolic link")


@pytest.mark.parametrize("flag", ["--write", "--allow-socket", "--report"])
def test_no_flag_follows_a_link_that_a_command_could_have_planted(box, flag):
    (box.ws / "build").symlink_to(box.out)
    assert_refused(box, box.run("touch", "ran", flags=[flag, "build/x"]), "planted", box.out / "x")
    assert os.listdir(box.out) == []


def test_a_foreign_proc_is_refused_rather_than_trusted(make_box):
    box = make_box("root", "landlock")
    assert_refused(box, box.bare("unshare", "-pf", *box.run_argv("touch", "ran")), "another PID namespace")


def confine(box, *argv, flags=()):
    return json.loads(box.cordon("confine", *box.run_argv(*argv, flags=flags)[2:]).stdout)


def test_confine_fails_in_json_wherever_the_config_is_named(box):
    config = ["--config", box.write(box.out / "config.toml", "mode = 1")]
    for words in (["confine", *config], [*config, "confine"]):
        assert json.loads(box.cordon(*words, "--", "true").stdout)["error"]["code"] == "CONFIG_INVALID"


def test_the_argv_from_confine_is_complete(each_host):
    box = each_host
    confined = confine(box, "sh", "-c", "touch f ../out/f")
    done = box.bare(*confined["argv"])
    assert (os.listdir(box.ws), os.listdir(box.out), confined["backend"]) == (["f"], [], box.backend)
    assert any(signature in done.stderr.lower() for signature in confined["denial_signatures"])


def test_the_argv_scrubs_the_environment_that_it_is_spawned_with(each_backend):
    box = each_backend
    box.configure("scrub_environment = true")
    argv = confine(box, "env")["argv"]
    seen = box.bare(*argv, env={"MY_API_TOKEN": "made-up", "KEYBOARD": "kept"}).stdout
    assert "KEYBOARD=kept" in seen and "made-up" not in seen


def test_the_launcher_exits_rather_than_break_its_promise(make_box):
    box = make_box(backend="landlock")
    # With no path to protect, the promise at stake is full enforcement.
    confined = confine(box, "touch", "ran", flags=["--write", ".cordon.toml"])
    assert confined["enforcement"] == "full"
    done = box.run(*confined["argv"])
    assert_refused(box, done, confined["runner_failure_rules"][0]["fatal_signatures"][0], "partial")


def test_a_root_that_has_become_a_link_is_refused(each_backend):
    box = each_backend
    confined = confine(box, "touch", box.out / "ran", flags=["--workspace", box.mkdir(box.ws / "inner")])
    box.setup("rmdir inner; ln -s ../out inner")
    assert box.bare(*confined["argv"]).returncode == 125 and os.listdir(box.out) == []


def test_a_command_outlives_the_thread_that_started_it_but_not_the_process(each_backend):
    box = each_backend
    argv, started = confine(box, "cat")["argv"], []

    def start():
        started.append(box.start(*argv, stdin=subprocess.PIPE))
        print("a", file=started[0].stdin, flush=True)
        started[0].stdout.readline()
    thread = threading.Thread(target=start)
    thread.start(), thread.join()
    assert started[0].communicate("b\n")[0] == "b\n"

    host = box.start("sh", "-c", '"$@"; true', "sh", *confine(box, "sh", "-c", "echo ready; sleep 99")["argv"])
    host.stdout.readline()
    host.kill()
    wait_until(lambda: box.processes() == [], "the command to end")


WITHOUT_NAMESPACES = ["unshare", "-Ur", "sh", "-c", 'echo 0 >/proc/sys/user/max_user_namespaces && '
                      'exec setpriv --bounding-set=-all --inh-caps=-all "$@"', "sh"]


def test_the_chain_falls_through_and_the_doctor_says_why(make_box):
    box = make_box(backend="namespace")
    make_box(backend="landlock")
    survey = json.loads(box.bare(*WITHOUT_NAMESPACES, "cordon", "doctor", "--json").stdout)
    assert [(entry["name"], entry["usable"]) for entry in survey["backends"]] == [
        ("namespace", False), ("bwrap", False), ("landlock", True)]
    assert "max_user_namespaces" in survey["backends"][0]["fix"]
    done = box.bare(*WITHOUT_NAMESPACES, "cordon", "run", "--json", "--", "sh", "-c", "echo x >>ran")
    assert (json.loads(done.stdout)["sandbox"]["backend"], done.stderr) == ("landlock", "")
    assert (box.ws / "ran").read_text() == "x\n"


def test_a_backend_that_hangs_is_given_up(box):
    stuck = box.write(box.out / "bwrap", "#!/bin/sh\nsleep 99\n", 0o755)
    box.configure(f'bwrap = "{stuck}"\nprobe_timeout = 0.2')
    assert_refused(box, box.run("touch", "ran", flags=["--backend", "bwrap"]), "not ready after 200 ms",
                   "SANDBOX_UNAVAILABLE")


def use_runner(box, program):
    box.configure(f'runner_command = ["{program}"]\nrunner_failure_signatures = ["runner: fatal", "bwrap: "]')


def test_an_operators_runner_gets_bubblewraps_flags(make_box):
    box = make_box(backend="bwrap")
    box.backend = None
    use_runner(box, shutil.which("bwrap"))
    facts = box.result("touch f ../out/f")["sandbox"]
    assert (facts["backend"], facts["denied"], facts["gaps"]) == ("custom", True, ["unverified-runner"])
    assert (os.listdir(box.ws), os.listdir(box.out)) == (["f"], [])
    assert [box.sh(f"exit {status}").returncode for status in (126, 127)] == [126, 127]
    assert confine(box, "true")["argv"][:4] == [shutil.which("bwrap"), "--ro-bind", "/", "/"]
    assert_refused(box, box.run("touch", "ran", flags=["--network", "off"]), "network guard")
    box.configure(f'scrub_environment = true\nrunner_command = ["{shutil.which("bwrap")}"]\n'
                  'runner_failure_signatures = ["bwrap: "]')
    seen = box.bare(*confine(box, "env")["argv"], env={"MY_API_TOKEN": "made-up"}).stdout
    assert "PATH=" in seen and "made-up" not in seen


@pytest.mark.parametrize("content, mode, cause", [
    (None, 0, "not found"),
    ("#!/bin/sh\n", 0o644, "Permission denied"),
    ("#!/absent/interpreter\n", 0o755, "not found"),
    ("#!/bin/sh\necho 'Runner: FATAL: permission denied' >&2; exit 1", 0o755, "Runner: FATAL"),
])
def test_a_broken_runner_is_no_denial(box, content, mode, cause):
    if content:
        box.write(box.out / "runner", content, mode)
    use_runner(box, box.out / "runner")
    done = box.run("touch", "ran", flags=["--json"])
    assert json.loads(done.stdout)["error"]["code"] == "SANDBOX_UNAVAILABLE"
    assert_refused(box, done, cause)

"""Rules on commands. `deploy` is a script that leaves a file named after its first argument."""
import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from acp_client import Editor
from asking import next_question
from box import wait_until
from mcp_client import ALLOW, DECLINE, KEEP, Client
from screen import CHOICES, Screen
from servers import GitServer
from sessions import Session, approver, refusal, succeeded
from test_agent import agent
from test_target_connection import IN, use_client

RULE = ["--ask-before", "deploy production"]
ELSEWHERE = [*RULE, "--answered-by", "cordon-approve"]
PYTHON = "python3 -ISc"


def install(box, name="deploy", script='#!/usr/bin/env sh\ntouch "ran-$1"\n'):
    box.env["PATH"] = f"{box.out}/absent:{box.out}/bin:{box.out}/bin/.:{box.env['PATH']}"
    return box.write(box.out / "bin" / name, script, 0o755)


def ran(box):
    return sorted(file.name.removeprefix("ran-") for file in box.ws.glob("ran-*"))


class Answerer:
    def __init__(self, box, word="allowed-once"):
        self.file = box.write(box.root / "requests")
        self.flags = approver(box, f"cat >>{self.file}; echo {word}")

    def requests(self):
        return [json.loads(line) for line in self.file.read_text().splitlines()]

    def commands(self):
        return [request["command"] for request in self.requests()]


def refused_commands(result):
    return [denial["path"] for denial in result["sandbox"]["denials"]
            if (denial["operation"], denial["rule"]) == ("execute", "command")]


def clone(box, server):
    box.setup(f"git clone -q {server.repository_url} .; git push -q origin main:theirs")
    return lambda ref: box.bare("git", "-C", server.repository, "rev-parse", "-q", "--verify", ref).stdout


def test_an_agent_pushes_but_cannot_force_or_delete_with_nobody_there(each_backend):
    box = each_backend
    with GitServer(box) as server:
        remote = clone(box, server)
        box.setup("git config --global alias.pf 'push --force'")
        done = agent(box, f"""git commit -q --allow-empty -m b; git push -q; git rev-parse HEAD >pushed
            git commit -q --amend --allow-empty -m c; git push -qf; /usr/bin/git -C . push origin +main; git pf
            {PYTHON} 'import subprocess; subprocess.run(["git", "push", "origin", ":theirs"])'; exit 7""")
        assert done.returncode == 7 and remote("main") == (box.ws / "pushed").read_text() and remote("theirs")
    assert [line.partition("did not run: ")[2] for line in done.stderr.splitlines() if "did not run" in line] == [
        "git push -qf", "git -C . push origin +main", "git push --force", "git push origin :theirs"]
    assert "It would delete theirs on the remote, which cannot be undone" in done.stderr


def test_a_yes_is_for_one_start_and_the_summary_names_it(each_backend):
    box, person = each_backend, Answerer(each_backend)
    with GitServer(box) as server:
        remote = clone(box, server)
        done = agent(box, "for m in b c; do git commit -q --amend -m $m; git push -qf; done", flags=person.flags)
        assert remote("main") == box.setup("git rev-parse HEAD")
    assert person.commands() == ["git push -qf"] * 2
    assert "allowed to start, with no undo: force-push to the remote (git push -qf)" in done.stderr


def test_plain_run_has_no_rule_and_an_agent_can_do_without(box):
    install(box, "terraform")
    assert "commands" not in box.result("terraform apply")["sandbox"]["guards"]
    succeeded(agent(box, "terraform destroy", flags=["--allow-command", "@irreversible"]))
    assert ran(box) == ["apply", "destroy"]


def test_a_rule_binds_a_program_and_not_a_mention(each_host):
    box = each_host
    install(box)
    result = box.result("echo deploy production >said; deploy staging; echo production | xargs deploy; true",
                        ["--refuse", "deploy production"])
    assert ran(box) == ["staging"] and (box.ws / "said").exists() and result["exit_code"] == 0
    assert refused_commands(result) == ["deploy production"] and result["sandbox"]["denied"]
    assert result["sandbox"]["guards"]["commands"] == "best-effort" and not result["sandbox"]["notes"]
    assert "rule 'deploy production' refuses it" in result["stderr"]


WAYS = {"first": ["deploy", "production"], "shell": ["sh", "-c", "deploy production; :"],
        "env": ["env", "deploy", "production"], "wrapper": ["sh", "-c", "../out/wrappers/deploy production; :"],
        "interpreter": ["sh", "-c", "bash ../out/bin/deploy production; :"],
        "python": [*PYTHON.split(), "import subprocess; subprocess.run(['deploy', 'production'])"]}


@pytest.mark.parametrize("word", ["allowed-once", "rejected"])
@pytest.mark.parametrize("way", WAYS)
def test_one_start_is_one_question(box, way, word):
    box.write(box.out / "wrappers/deploy", f'#!/bin/sh\n{install(box)} "$@" --wrapped\n', 0o755)
    person = Answerer(box, word)
    result = json.loads(box.run(*WAYS[way], flags=["--json", *RULE, *person.flags]).stdout)
    assert person.commands() == ["deploy production"]
    if word == "rejected":
        assert not ran(box) and refused_commands(result) == ["deploy production"]
        assert result["stderr"].count("did not run") == 1 and (way != "first" or result["exit_code"] == 126)
    else:
        assert ran(box) == ["production"] and result["sandbox"]["allowed_commands"] == [
            {"command": "deploy production"}]


def test_a_closed_stderr_harms_nothing_else(box):
    install(box)
    result = box.result("{ until [ -e closed ]; do sleep 0.02; done; deploy production; touch after; } 2>&1 |"
                        "{ exec <&-; touch closed; }", ["--refuse", "deploy"])
    assert refused_commands(result) == ["deploy production"] and (box.ws / "after").exists()


def test_an_absent_program_is_no_question(box):
    person = Answerer(box)
    assert box.sh("env deploy production", flags=[*RULE, *person.flags]).returncode == 127
    assert not person.requests()


def test_a_word_counts_at_the_end_of_a_long_list(box):
    install(box)
    result = box.result("deploy $(seq 20000) production", ["--refuse", "deploy production"])
    assert not ran(box) and len(refused_commands(result)) == 1


def test_a_yes_does_not_reach_past_a_refusal_or_to_another_rule(box):
    install(box, script="#!/bin/sh\ntouch ran-deploy; terraform destroy; terraform init; exit 0\n")
    install(box, "terraform")
    person = Answerer(box)
    box.sh("deploy production", flags=[*RULE, "--ask-before", "@irreversible", "--refuse", "terraform init",
                                       *person.flags])
    assert person.commands() == ["deploy production", "terraform destroy"] and ran(box) == ["deploy", "destroy"]


def test_the_question_is_listed_and_its_wait_is_no_part_of_the_timeout(box):
    install(box, "kubectl")
    inner = box.mkdir(box.ws / "inner")
    process = box.start(*box.run_argv("sh", "-c", "(sleep 2.5; touch waited) & cd inner; kubectl delete pvc data",
                                      flags=[*ELSEWHERE, "--ask-before", "@irreversible", "--timeout", "2"]))
    question = next_question(box)
    assert question["prompt"].splitlines()[:2] == ["Allow, with no undo: delete pvc data in the cluster?",
                                                   "Command: kubectl delete pvc data"]
    assert question["directory"] == str(inner)
    wait_until((box.ws / "waited").exists)
    succeeded(box.cordon("approve", question["id"], "allow"))
    assert process.wait(30) == 0 and (inner / "ran-delete").exists()


@pytest.mark.parametrize("word", ["session", "project"])
def test_a_kept_yes_is_for_that_command_line_in_that_directory(box, word):
    install(box)
    session = Session(box).flags if word == "session" else []
    process = box.start(*box.run_argv("sh", "-ec", "deploy production; deploy production",
                                      flags=[*ELSEWHERE, *session]))
    question = next_question(box)
    assert "this exact command line in this directory" in question["prompt"]
    succeeded(box.cordon("approve", question["id"], word))
    assert process.wait(30) == 0
    assert refused_commands(box.result("deploy production; deploy production --all; mkdir a; cd a; deploy production",
                                       [*RULE, *session])) == ["deploy production --all", "deploy production"]
    assert not list((box.ws / "a").iterdir())
    succeeded(box.cordon(*(["session", "revoke", session[1]] if session else ["grants", "revoke"]), "all"))
    assert refused_commands(box.result("deploy production", [*RULE, *session])) == ["deploy production"]


def test_the_question_rings_the_terminals_bell(box):
    install(box)
    screen = Screen(box, "tmux")
    try:
        screen.keys(shlex.join(box.run_argv("deploy", "production", flags=RULE)) + "; echo status=$?", "Enter")
        screen.wait_for(CHOICES)
        assert "Command: deploy production" in screen.text()
        assert screen.tmux("display-message", "-p", "#{window_bell_flag}") == "1\n"
        screen.keys("y", "Enter")
        screen.wait_for("status=0")
    finally:
        screen.tmux("kill-server")
    assert ran(box) == ["production"]


def test_an_mcp_client_is_asked_by_default(box):
    install(box, "terraform")
    client = Client(box)
    result = client.call("bash", DECLINE, command="terraform plan; terraform destroy")
    assert ran(box) == ["plan"] and "a rule stopped a command" in result.text
    assert result.asked[0]["message"].startswith("Allow, with no undo: destroy this infrastructure?")
    assert client.call("bash", ALLOW, command="terraform destroy").asked
    assert client.call("bash", KEEP, command="terraform apply").asked
    assert client.bash("terraform apply")["exit_code"] == 0 and ran(box) == ["apply", "destroy", "plan"]


def test_an_editor_is_asked_by_default(box):
    install(box, "terraform")
    editor = Editor(box)
    editor.run("terraform destroy")
    editor.choice = "allow_once"
    editor.run("terraform apply")
    assert ran(box) == ["apply"] and len(editor.asked) == 2


def test_an_editor_is_asked_about_what_the_agent_starts_itself(box):
    install(box, "terraform")
    process = box.start(box.program, "acp", "--", "sh", "-c", "read -r prompt; terraform destroy; read -r end",
                        stdin=subprocess.PIPE)

    def send(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)

    send(id=1, method="session/prompt", params={"sessionId": "main", "prompt": []})
    asked = next(each for each in map(json.loads, process.stdout) if each["method"] == "session/request_permission")
    assert asked["params"]["sessionId"] == "main"
    send(id=asked["id"], result={"outcome": {"outcome": "selected", "optionId": "allow_once"}})
    wait_until(lambda: ran(box) == ["destroy"])


@pytest.mark.parametrize("launcher_is_alone", [False, True])
def test_rules_hold_for_what_runs_on_after_its_call(each_backend, launcher_is_alone):
    box = each_backend
    install(box)
    if launcher_is_alone:
        box.env["CORDON_LAUNCHER"] = shutil.copy(Path(box.program).with_name("cordon-launch"),
                                                 box.mkdir(box.root / "alone"))
    session = Session(box)
    try:
        succeeded(session.sh("(until [ -e go ]; do sleep 0.02; done; deploy staging; deploy production 2>said;"
                             "touch done) >/dev/null 2>&1 &", "--keep-running", *RULE))
        box.write(box.ws / "go")
        wait_until((box.ws / "done").exists)
    finally:
        session.do("stop")
    assert ran(box) == ["staging"] and "did not run: deploy production" in (box.ws / "said").read_text()


def test_without_the_watch_the_user_is_told(box):
    install(box)
    facts = box.result("deploy production; :", ["--no-watch", *RULE])["sandbox"]
    assert facts["guards"]["commands"] == "off" and "rules on commands are off" in facts["notes"][0]
    client = Client(box, "--no-watch")
    assert ["rules on commands are off" in client.bash("true").text for _ in range(2)] == [True, False]


def test_an_argv_cannot_carry_a_rule(box):
    assert "rules on commands" in refusal(box.cordon("confine", *RULE, "--", "true"))["message"]


def test_why_says_what_would_happen_and_runs_nothing(box):
    install(box)
    config = box.configure('refuse = ["deploy production"]\nask_before = ["deploy"]\nallow_commands = ["deploy a"]')

    def why(*argv):
        return json.loads(succeeded(box.cordon("why", "--json", "--command", "--", *argv)))

    assert [why("deploy", word)["decision"] for word in ("production", "staging", "a")] == ["refuse", "ask", "run"]
    assert why("deploy", "production")["rule_file"] == str(config) and not ran(box)
    said = succeeded(box.cordon("why", "--command", "--", "git", "push", "-f"))
    assert "no rule covers it" in said and "force-push" in said and "'cordon agent'" in said


def test_rules_hold_in_a_target(box):
    install(box)
    person = Answerer(box)
    result = box.result("deploy production; deploy old",
                        [*in_a_target(box), *RULE, "--refuse", "deploy old", *person.flags])
    assert [(each["in"], each["command"]) for each in person.requests()] == [("podman:dev", "deploy production")]
    assert ran(box) == ["production"] and refused_commands(result) == ["deploy old"]


def test_an_exception_does_not_cover_what_its_command_starts(box):
    install(box, "twine")
    install(box, "npm", '#!/usr/bin/env sh\ntouch ran-$#; [ $# = 3 ] || exit\ntwine upload; npm "$@" --registry b\n')
    result = box.result("npm publish --tag canary",
                        ["--ask-before", "@irreversible", "--allow-command", "npm publish --tag canary $"])
    assert ran(box) == ["3"]
    assert sorted(refused_commands(result)) == ["npm publish --tag canary --registry b", "twine upload"]


def test_nor_the_same_command_in_another_directory(box):
    install(box, script='#!/bin/sh\ntouch ran-$(basename "$PWD")\n[ ! -d inner ] || (cd inner; deploy "$@")\n')
    box.mkdir(box.ws / "inner")
    result = box.result("deploy production; :", [*RULE, "--allow-command", f"cd {box.ws} && deploy production"])
    assert ran(box) == ["ws"] and not any((box.ws / "inner").iterdir())
    assert refused_commands(result) == ["deploy production"]


@pytest.mark.parametrize("spelling", ["current", "./app", "app/../app"])
def test_a_rule_holds_in_its_directory_however_that_is_spelled(box, spelling):
    install(box)
    box.setup("mkdir app; ln -s app current")
    result = box.result("cd current; deploy production; :", ["--refuse", f"cd {box.ws}/{spelling} && deploy"])
    assert refused_commands(result) == ["deploy production"]


def test_a_start_that_failed_vouches_for_no_other(box):
    shutil.copy(shutil.which("touch"), install(box))
    script = box.write(box.out / "start.py", """import os, sys, threading
try:
    os.execv("/nonexistent/program", ["program"])
except OSError:
    threading.Thread(target=os.execve, args=(os.open(sys.argv[1], os.O_RDONLY), ["deploy", "ran-it"], {})).start()
""")
    result = box.result(f"python3 -IS {script} ../out/bin/deploy; :", ["--refuse", "deploy"])
    assert not ran(box) and refused_commands(result) == ["deploy ran-it"]


HIDING = "import ctypes, subprocess, sys; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); subprocess.run(sys.argv[1:])"
BY_DESCRIPTOR = "import os, sys; os.execve(os.open(sys.argv[1], os.O_RDONLY), ['other', *sys.argv[2:]], {})"
UNREADABLE = {"hiding": f'{PYTHON} "{HIDING}" deploy', "execute-only": "../out/env deploy",
              "ssh-agent": "ssh-agent -a agent deploy", "descriptor": f'{PYTHON} "{BY_DESCRIPTOR}" ../out/bin/deploy'}


@pytest.mark.parametrize("way", UNREADABLE)
def test_a_start_that_is_hard_to_read_is_still_checked(each_host, way):
    box = each_host
    if way == "ssh-agent" and not shutil.which("ssh-agent"):
        pytest.skip("needs ssh-agent")
    program = install(box, script='#!/bin/sh\necho "$@"\n')
    if way == "descriptor":
        shutil.copy(shutil.which("echo", path="/usr/bin:/bin"), program)
    Path(shutil.copy(shutil.which("env"), box.out / "env")).chmod(0o111)
    person = Answerer(box)
    result = box.result(f"for word in staging production asked; do rm -f agent; {UNREADABLE[way]} $word; done",
                        ["--refuse", "deploy production", "--ask-before", "deploy asked", *person.flags])
    if way == "execute-only" and box.backend == "namespace" and box.uid is not None:
        assert result["stdout"] == "" and refused_commands(result) == ["(a start that cannot be read)"]
        return
    assert result["stdout"] == "staging\nasked\n" and refused_commands(result) == ["deploy production"]
    assert person.commands() == ["deploy asked"] and "did not run: deploy production" in result["stderr"]


@pytest.mark.parametrize("start", [
    "os.execve(os.open(program, os.O_RDONLY), words, {})",
    "os.execv(f'/proc/self/fd/{os.open(program, os.O_RDONLY)}', words)",
    "os.execv(f'/dev/fd/{os.open(program, os.O_RDONLY)}', words)"])
def test_a_refused_start_by_descriptor_fails_and_its_caller_goes_on(each_host, start):
    box = each_host
    shutil.copy(shutil.which("touch"), install(box))
    script = box.write(box.out / "start.py", f"""import os
program, words = "../out/bin/deploy", ["other", "ran-it"]
try:
    {start}
except PermissionError:
    print("went on")
""")
    result = box.result(f"python3 -IS {script}", ["--refuse", "deploy"])
    assert result["stdout"] == "went on\n" and not ran(box) and refused_commands(result) == ["deploy ran-it"]


def test_a_link_or_a_closed_caller_does_not_hide_a_start_by_descriptor(each_host):
    box = each_host
    for name in ("deploy", "cli"):
        shutil.copy(shutil.which("touch"), box.out / name)
    (box.mkdir(box.out / "bin") / "deploy").symlink_to("../cli")
    script = box.write(box.out / "start.py", """import ctypes, os, platform
libc, execveat = ctypes.CDLL(None), {"x86_64": 322, "aarch64": 281}[platform.machine()]
def from_directory(words):
    libc.syscall(execveat, os.open("../out/bin", 0), b"deploy", (ctypes.c_char_p * 3)(*words), None, 0)
def through_proc(words):
    os.execv("/proc/self/cwd/../out/bin/deploy", words)
def closed(words, name="deploy"):
    libc.prctl(4, 0, 0, 0, 0)
    os.execv(f"/proc/self/fd/{os.open(f'../out/{name}', 0)}", words)
def harmless(words):
    closed([b"cli", words[1]], "cli")
for start in (from_directory, through_proc, closed, harmless):
    if os.fork() == 0:
        try:
            start([b"deploy", b"ran-" + start.__name__.encode()])
        finally:
            os._exit(1)
    os.wait()
""")
    result = box.result(f"python3 -IS {script}", ["--refuse", "deploy"])
    assert ran(box) == ["harmless"]
    assert refused_commands(result) == ["deploy ran-from_directory", "deploy ran-through_proc", "deploy ran-closed"]


@pytest.mark.parametrize("path", ["absent/deploy", "deploy", "plain/deploy", "folder/deploy", "plain/deploy/deploy"])
def test_a_ruled_program_that_cannot_start_fails_as_it_does_unconfined(each_host, path):
    box = each_host
    box.setup("mkdir -p plain folder/deploy; echo text >plain/deploy")
    script = f"{PYTHON} \"import os; os.execv('./{path}', ['deploy'])\" 2>&1"
    result = box.result(script, ["--refuse", "deploy"])
    assert "[Errno" in result["stdout"] and result["stdout"] == box.bare("sh", "-c", script).stdout
    assert refused_commands(result) == []


def test_a_script_counts_after_many_options_of_its_interpreter(box):
    install(box)
    result = box.result(f"sh {'-e ' * 100} ../out/bin/deploy production; :", ["--refuse", "deploy production"])
    assert not ran(box) and refused_commands(result) == ["deploy production"]


def in_a_target(box):
    box.there = box.mkdir(box.root / "there")
    box.env["PATH"] = f"{box.root}/bin:{box.env['PATH']}"
    use_client(box, "exec sh")
    return [*IN, "--workspace", box.ws]


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_question_goes_with_its_process(box, is_remote):
    install(box)
    script = ("deploy first production & until [ -e kill ]; do sleep 0.02; done; kill -9 $!;"
              "until [ -e go ]; do sleep 0.02; done; deploy second production")
    process = box.start(*box.run_argv("sh", "-c", script, flags=[*ELSEWHERE, *(in_a_target(box) if is_remote else [])]))
    first = next_question(box)
    box.write(box.ws / "kill")
    wait_until(lambda: first["id"] not in box.cordon("approve", "--list").stdout)
    box.write(box.ws / "go")
    second = next_question(box)
    succeeded(box.cordon("approve", second["id"], "allow"))
    assert process.wait(30) == 0 and second["command"] == "deploy second production" and ran(box) == ["second"]


def test_a_question_that_went_unanswered_is_not_a_no(box):
    install(box)
    script = ("for n in 1 2; do deploy production & until [ -e kill$n ]; do sleep 0.02; done; kill -9 $!;"
              "until [ -e go$n ]; do sleep 0.02; done; done; deploy production")
    process = box.start(*box.run_argv("sh", "-c", script, flags=ELSEWHERE))
    for number in "12":
        question = next_question(box)
        box.write(box.ws / f"kill{number}")
        wait_until(lambda: question["id"] not in box.cordon("approve", "--list").stdout)
        box.write(box.ws / f"go{number}")
    succeeded(box.cordon("approve", next_question(box)["id"], "allow"))
    assert process.wait(30) == 0 and ran(box) == ["production"]


def test_a_loop_that_tries_again_stops_being_asked_about(box):
    install(box)
    person = Answerer(box, "rejected")
    result = box.result("for n in 1 2 3 4 5; do deploy production; done; deploy production other",
                        [*RULE, *person.flags])
    assert person.commands() == ["deploy production"] * 2 + ["deploy production other"] and not ran(box)
    assert result["stderr"].count("nobody is asked again") == 3


def test_a_project_in_a_target_asks_at_the_terminal(box):
    install(box)
    box.write(box.ws / ".cordon.toml", 'ask_before = ["deploy production"]\n')
    argv = box.run_argv("sh", "-c", "deploy production; :", flags=in_a_target(box))
    screen = Screen(box, "tmux")
    try:
        screen.keys(shlex.join(map(str, argv)) + "; echo status=$?", "Enter")
        screen.wait_for(CHOICES)
        screen.keys("y", "Enter")
        screen.wait_for("status=0")
    finally:
        screen.tmux("kill-server")
    assert ran(box) == ["production"]


def test_a_start_waits_while_too_many_questions_are_open(box):
    install(box)
    slow = approver(box, f"until [ -e {box.ws}/go ]; do sleep 0.02; done; echo allowed-once")
    result = box.result("for n in $(seq 70); do deploy $n production & done; sleep 1;"
                        "deploy staging & sleep 0.2; touch go; wait", [*RULE, *slow])
    assert len(ran(box)) == 71 and not refused_commands(result)


def test_a_question_extends_the_hosts_deadline_for_a_target(box):
    install(box)
    box.configure("grace = 1")
    flags = [*in_a_target(box), *RULE]
    # Copying the programs must not count against the short timeout.
    succeeded(box.run("true", flags=flags))
    slow = approver(box, "sleep 12; echo allowed-once")
    succeeded(box.sh("deploy production", flags=[*flags, *slow, "--timeout", "2"],
                     env={"CORDON_TARGET_TIMEOUT": "2"}))
    assert ran(box) == ["production"]

"""`cordon agent` with a profile from the config, whose agent is a shell. tests/agents has the real ones."""
import json
import re
import subprocess

import pytest

from box import PATIENCE, wait_until
from mcp_client import Client
from sessions import succeeded
from test_undo import history
from trees import differences, snapshot

PROFILE = """[agents.mine]
program = "sh"
state = ["${MINE_HOME:-~/.mine}"]
settings = ["{state}/settings", "{state}/*.hook", ".mine"]
"""


def agent(box, script, profile="", flags=(), **options):
    box.configure(PROFILE + profile)
    backend = ["--backend", box.backend] if box.backend else []
    return box.cordon("agent", "mine", *backend, *flags, "--", "-c", script, **options)


def labels(box):
    return [step["label"] for step in reversed(history(box))]


def test_state_is_writable_and_settings_are_not(each_host):
    box, state = each_host, each_host.home / ".mine"
    box.write(state / "settings", "old")
    box.write(state / "a.hook", "old")
    done = agent(box, "cd ~/.mine; echo new | tee log settings a.hook ../../out/f; mkdir ../../ws/.mine; exit 7")
    assert done.returncode == 7
    assert {file.name: file.read_text() for file in state.iterdir()} == {"settings": "old", "a.hook": "old",
                                                                         "log": "new\n"}
    assert not list(box.ws.iterdir()) and not list(box.out.iterdir())
    assert "no files changed" in done.stderr and f"write {state}/settings (tee, protect guard)" in done.stderr


def test_settings_are_protected_from_the_current_directory_up(box):
    inner = box.mkdir(box.ws / "a/b")
    agent(box, "mkdir .mine ../.mine ../../.mine other", flags=["--workspace", box.ws], cwd=inner)
    assert not list(box.ws.rglob(".mine")) and (inner / "other").exists()


def test_a_variable_moves_the_state(box):
    succeeded(agent(box, 'touch "$WHERE/f"', 'environment = ["WHERE={state}"]', env={"MINE_HOME": str(box.out / "s")}))
    assert (box.out / "s/f").exists() and not (box.home / ".mine").exists()


def test_each_command_is_a_step_and_all_come_back(each_backend):
    box = each_backend
    box.setup("mkdir d; echo old | tee a d/b >log")
    before = snapshot(box.ws)
    agent(box, """exec 3>>log; setsid -w sh -c 'rm -r d; :'; echo own >a; setsid -w sh -c 'cat a >/dev/null; :'
        setsid -w sh -c 'BEGIN=; echo late >&3 >c; echo late >&3; END='""", 'command_wrapper = ["BEGIN=; ", "; END="]')
    assert [label for label in labels(box) if not label.endswith("(its own tools)")] == [
        "rm -r d; :", "echo late >&3 >c; echo late >&3"]
    succeeded(box.cordon("undo"))
    assert (box.ws / "a").read_text() == "own\n" and not (box.ws / "c").exists()
    succeeded(box.cordon("undo", "--since", "1"))
    assert not differences(snapshot(box.ws), before)


def test_a_busy_writer_in_the_background_is_one_step(box):
    box.setup("for n in $(seq 300); do echo $n >f$n; done")
    before = snapshot(box.ws, directory_times=False)
    agent(box, """setsid -w sh -c 'for n in $(seq 300); do mv f$n g$n; echo new >g$n; done' &
        for n in $(seq 30); do setsid -w sh -c "echo >c$n"; done; wait""")
    assert len(labels(box)) == 31
    succeeded(box.cordon("undo", "--since", "1"))
    assert not differences(snapshot(box.ws, directory_times=False), before)


def test_a_file_that_stays_open_does_not_use_up_the_store(box):
    box.setup("head -c 4M /dev/urandom | tee open >notes")
    before = (box.ws / "notes").read_bytes()
    agent(box, "exec 3>>open; for n in $(seq 8); do setsid -w touch f$n; done; setsid -w rm notes",
          "[history]\nmax_size_mib = 20")
    succeeded(box.cordon("undo"))
    assert (box.ws / "notes").read_bytes() == before


def test_a_run_past_the_limit_keeps_an_only_copy_and_says_what_is_gone(box):
    box.write(box.ws / "keep", "old")
    done = agent(box, "setsid -w rm keep; for n in $(seq 6); do setsid -w touch f$n; done", "[history]\nmax_steps = 3")
    assert "not all of this can be undone" in done.stderr
    undone = box.cordon("undo", "--since", "1")
    assert undone.returncode == 1 and "pruned" in undone.stderr
    assert (box.ws / "keep").read_text() == "old"


def test_a_command_keeps_its_step_while_the_agent_writes(box):
    box.setup("mkfifo one two")
    command = "touch early; echo >one; read x <two; touch later; :"
    agent(box, f"setsid -w sh -c '{command}' & read x <one; touch own; echo >two; wait")
    made = {step["label"]: step["changes"]["created"] for step in history(box)}
    assert made == {command: 2, "mine (its own tools)": 1}


def test_the_command_named_at_exit_leaves_another_agents_work(box):
    box.configure(PROFILE)
    script = "setsid -w touch first; until [ -e others ]; do sleep 0.01; done; setsid -w touch last"
    running = box.start(box.program, "agent", "mine", "--", "-c", script)
    wait_until(lambda: labels(box))
    succeeded(box.cordon("agent", "mine", "--", "-c", "touch others"))
    said = running.communicate(timeout=PATIENCE)[1]
    assert "--prompt" not in said
    succeeded(box.cordon(*re.search(r"'cordon (undo .*?)'", said)[1].split()))
    assert [file.name for file in box.ws.iterdir()] == ["others"]


def test_a_hook_marks_each_prompt_of_the_person(box):
    inputs = [{"prompt": "one"}, {"prompt": "a task", "agent_id": "helper"}, {"prompt": "<task-notification>"},
              {"prompt": "é" * 200_000}, {"prompt": [7]}, "[" * 100_000, {"prompt": "$(touch ran) \033[2J"}]
    for number, each in enumerate(inputs):
        box.write(box.out / str(number), each if isinstance(each, str) else json.dumps(each))
    done = agent(box, f"""for input in {box.out}/*; do
        "$CORDON_PROGRAM" agent --mark-prompt <$input 2>&1 || echo failed; setsid -w touch ${{input##*/}}; done""")
    assert [(step["prompt"], step.get("prompt_text", "")[:12]) for step in reversed(history(box))] == [
        *[(1, "one")] * 3, (2, "é" * 12), (3, ""), (4, ""), (5, "$(touch ran)")]
    assert done.stdout == "" and not (box.ws / "ran").exists()
    assert "add --prompt" in done.stderr and "\033" not in done.stderr


def test_a_label_stays_text(box):
    agent(box, r"""setsid -w sh -c "$(printf 'touch f; : \033[2J')" """)
    assert "\033" not in succeeded(box.cordon("history")) and labels(box)[0].startswith("touch f")


def test_changes_to_what_it_must_write_are_reported(box):
    profile = 'reported = ["{state}/db.json#servers", "{state}/plugins"]'
    box.write(box.home / ".mine/db.json", '{"starts": 1, "in": [{"servers": {}}]}')
    box.write(box.home / ".mine/plugins/p", "same")
    quiet = agent(box, """cd ~/.mine; echo '{"starts": 2}' >db.json; printf same >plugins/p""", profile)
    assert "obey" not in quiet.stderr
    script = """cd ~/.mine; echo '{"in": [{"servers": {"x": 1}}]}' >db.json; touch plugins/q b.hook"""
    loud = agent(box, script, profile)
    state = box.home / ".mine"
    assert (f"cordon: changed servers in '{state}/db.json', '{state}/plugins/q', '{state}/b.hook', "
            "which mine may obey when it starts\n") in loud.stderr


def test_a_copied_file_lasts_until_its_original_changes(box):
    original, profile = box.write(box.home / "mine.json", "first"), 'copied = ["~/mine.json"]'
    assert agent(box, "cd ~/.mine; cat mine.json; printf own >mine.json", profile).stdout == "first"
    target = box.write(box.out / "target", "kept")
    assert agent(box, f"cd ~/.mine; cat mine.json; ln -sf {target} mine.json", profile).stdout == "own"
    original.write_text("second")
    assert agent(box, "cd ~/.mine; cat mine.json; printf own >mine.json", profile).stdout == "second"
    assert target.read_text() == "kept"
    original.write_text("third")
    done = agent(box, "cat ~/.mine/mine.json", profile)
    assert done.stdout == "third" and f"'{original}' has changed, and replaces what mine had saved" in done.stderr


def test_no_copy_is_made_through_a_planted_link(box):
    secret = box.write(box.home / "secret/key", "hidden text")
    (box.home / "through.json").symlink_to(box.mkdir(box.home / ".mine") / "link")
    for name in ("link", "own.json"):
        (box.home / ".mine" / name).symlink_to(secret)
    own = agent(box, "cat ~/.mine/own.json", 'copied = ["{state}/own.json"]', flags=["--hide", secret.parent])
    assert own.returncode == 1 and "hidden text" not in own.stdout
    assert "could have planted" in agent(box, "true", 'copied = ["~/through.json"]').stderr


def test_a_loop_of_links_among_its_settings_does_not_stop_a_start(box):
    assert "obey" not in agent(box, "ln -s a.hook ~/.mine/a.hook").stderr
    succeeded(agent(box, "true"))


def test_the_agent_is_told_of_the_policy_and_of_refusals(box):
    done = agent(box, """touch ../out/f ../out/quiet; cd $CORDON_AGENT_FILES
        until [ -s refusals ]; do sleep 0.01; done; cat policy refusals note""",
                 f'benign = ["{box.out}/quiet"]\nfiles.note = "mine"', flags=["--allow-host", "example.invalid"])
    assert f"write only in: '{box.ws}'" in done.stdout and "reaches only: example.invalid" in done.stdout
    assert done.stdout.endswith(f"[cordon refused: create '{box.out}/f']\nmine")
    assert "quiet" not in done.stderr.partition("cordon: ")[2].partition("cordon: refused")[2]
    assert not list(box.out.iterdir()) and not list((box.home / ".mine").iterdir())


def test_a_closed_network_reaches_its_hosts(box):
    script, profile = "cat $CORDON_AGENT_FILES/policy", 'hosts = ["vendor.invalid"]'
    assert "reaches only: vendor.invalid" in agent(box, script, profile, flags=["--preset", "strict"]).stdout
    assert "network" not in agent(box, script, profile).stdout
    box.configure(f'network = ["other.invalid"]\n{PROFILE}{profile}')
    told = succeeded(box.cordon("agent", "mine", "--network", "off", "--", "-c", script))
    assert "reaches only: vendor.invalid" in told and "other" not in told.partition("reaches only")[2].splitlines()[0]


def test_the_session_has_the_call(box):
    session = agent(box, "true").stderr.split()[-1]
    assert "mine -c true" in succeeded(box.cordon("session", "log", session))


@pytest.mark.parametrize("arguments, config, cause", [
    (["nobody"], "", "unknown agent 'nobody'; expected one of: claude, cline"),
    (["absent"], "[agents.absent]", "'absent' is not on PATH"),
    (["mine", "-p"], PROFILE, "unknown flag '-p'; if it is not cordon's, put -- before it"),
    (["mine", "go"], PROFILE, "its own arguments go after --"),
    (["mine"], PROFILE + "sates = []", "sates"),
    (["mine"], PROFILE + 'reported = ["${HOME"]', "${VARIABLE:-DEFAULT}"),
    (["mine"], PROFILE + 'files."../f" = "text"', "a file's name"),
    (["sh"], '[agents.sh]\nstate = ["relative"]', "must start with"),
    (["sh"], '[agents.sh]\nsettings = ["{state}/f"]', "needs its profile to have `state`"),
])
def test_a_fault_is_named(box, arguments, config, cause):
    box.configure(config)
    done = box.cordon("agent", *arguments)
    assert done.returncode == 125 and cause in done.stderr, done.stderr


def test_doctor_lists_the_agents_found(box):
    box.configure(PROFILE + "[agents.absent]")
    found = json.loads(box.cordon("doctor", "--json").stdout)["agents"]
    assert found["mine"] == "/usr/bin/sh" and "absent" not in found
    assert "  mine (/usr/bin/sh)" in box.cordon("doctor").stdout


def test_mcp_protects_its_clients_settings(box):
    client = Client(box, "--agent", "claude")
    assert client.bash("touch .mcp.json other")["sandbox"]["denied"]
    assert [file.name for file in box.ws.iterdir()] == ["other"]


@pytest.mark.parametrize("front_end", [["agent", "mine", "--preset", "strict", "--"],
                                       ["acp", "--preset", "strict", "--", "sh"]], ids=["agent", "acp"])
def test_a_profile_is_the_same_under_each_front_end(box, front_end):
    box.configure(PROFILE + """secrets = ["MINE_API_KEY"]
        environment = ["SET_TOKEN=set"]
        hosts = ["vendor.invalid"]""")
    script = """sh -c 'echo "$MINE_API_KEY,$SET_TOKEN,$OTHER_API_KEY" >seen; :'; touch ~/.mine/log ~/.mine/settings
        cd $CORDON_AGENT_FILES; until [ -s refusals ]; do sleep 0.01; done; cat policy refusals >~/.mine/told"""
    running = box.start(box.program, *front_end, "-c", script, stdin=subprocess.PIPE,
                        env={"MINE_API_KEY": "own", "OTHER_API_KEY": "other"})
    assert running.wait(PATIENCE) == 0, running.stderr.read()
    state = box.home / ".mine"
    assert (box.ws / "seen").read_text() == "own,set,\n"
    assert {file.name for file in state.iterdir()} == {"log", "told"}
    told = (state / "told").read_text()
    assert "reaches only: vendor.invalid" in told and f"'{state}/settings', which is protected" in told
    assert [(step["agent"], step["label"][:4]) for step in history(box)] == [("mine", "echo")]


@pytest.mark.parametrize("front_end", [["agent", "mine"], ["mcp", "--agent", "mine"]], ids=["agent", "mcp"])
def test_full_access_is_refused_before_anything_is_made(box, front_end):
    box.configure(PROFILE)
    done = box.cordon(*front_end, "--mode", "danger-full-access")
    assert done.returncode == 125 and "would not confine mine" in done.stderr
    assert [file.name for file in box.home.iterdir()] == [".config"]


def test_mcp_grants_nothing_of_its_clients_profile(box):
    box.configure(PROFILE)
    state = box.mkdir(box.home / ".mine")
    assert Client(box, "--agent", "mine").bash(f"touch {state}/f")["sandbox"]["denied"]
    assert not list(state.iterdir())

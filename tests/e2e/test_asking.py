"""What is asked while a command waits, of whom, and what is on record."""
import json
import os
import signal
import time

import pytest

import mcp_client
from acp_client import Editor
from asking import ELSEWHERE, Approver, answer, next_question, open_questions, start_waiting
from box import PATIENCE, parent_of, wait_until
from servers import HttpServer
from sessions import Session, refusal, state_of, succeeded

ONCE = "echo run >>runs; echo new >../out/f"


def ran_once_and_wrote(box):
    return (box.ws / "runs").read_text() == "run\n" and (box.out / "f").read_text() == "new\n"


def test_after_a_yes_the_call_succeeds_with_no_rerun(each_host):
    box, approver = each_host, Approver(each_host)
    session = Session(box)
    result = box.result(ONCE, flags=[*approver.flags, *session.flags])
    assert (result["exit_code"], result["sandbox"]["denied"]) == (0, False) and ran_once_and_wrote(box)
    assert result["sandbox"]["granted"] == {"write": [str(box.out)], "hosts": []}
    assert f"create '{box.out}/f' (sh)" in approver.requests()[0]["justification"]
    assert session.types() == ["call/started", "approval/asked", "approval/decided", "call/ended"]
    assert not session.can_write(box.out)
    succeeded(box.cordon("undo"))
    assert list(box.out.iterdir()) == []


def test_without_the_flag_or_the_key_nobody_is_asked(box):
    approver = Approver(box)
    assert box.sh(ONCE, flags=approver.flags[1:]).returncode != 0 and approver.asked() == []
    box.configure("ask = true")
    assert box.sh(ONCE, flags=approver.flags[1:]).returncode == 0


@pytest.mark.parametrize("script, asked", [
    ("echo new >>../out/old", ["old"]),
    ("tar xf one.tar -C ../out", ["tree"]),
    ("tar xf many.tar -C ../out", ["a", "."]),
    ("mkdir -p ../out/x/y/z; touch ../out/x/y/z/f", ["x"]),
    ("for i in $(seq 100); do echo $i >../out/f$i & done; wait; [ $(ls ../out | wc -l) = 101 ]", ["."]),
    ("sed -i s/old/new/ ../out/old", ["."]),
    ("echo new >~/notes.txt; echo more >>~/notes.txt; chmod 600 ~/notes.txt", ["../home/notes.txt"]),
])
def test_it_asks_for_the_narrowest_grant_that_sees_the_job_through(each_backend, script, asked):
    box, approver = each_backend, Approver(each_backend)
    box.setup("mkdir -p tree/d a b c; touch tree/d/f a/f b/f c/f; ln -s d/f tree/l; tar cf one.tar tree;"
              "tar cf many.tar a b c; echo old >../out/old")
    before = box.setup("find ../out ~/notes.txt -printf '%p %s\n' || true")
    succeeded(box.run("sh", "-ec", script, flags=approver.flags))
    assert approver.asked() == [os.path.normpath(box.out / path) for path in asked]
    succeeded(box.cordon("undo"))
    assert box.setup("find ../out ~/notes.txt -printf '%p %s\n' || true").count("\n") == before.count("\n")
    assert (box.out / "old").read_text() == "old\n"


def test_a_no_is_not_asked_again(box):
    approver = Approver(box, "rejected")
    result = box.result("touch ../out/a; touch ../out/b; mkdir ../out/c", flags=approver.flags)
    assert approver.asked() == [str(box.out)] and list(box.out.iterdir()) == []
    assert result["sandbox"]["denied"] and result["sandbox"]["declined"]["write"] == [str(box.out)]
    session = Session(box, id=succeeded(box.cordon("session", "list")).split()[0])
    assert [event["outcome"] for event in session.events("approval/decided")] == ["rejected"]


def test_benign_refusals_and_ungrantable_ones_are_never_asked(box):
    approver = Approver(box)
    box.write(box.out / "module.py")
    box.configure("")
    result = box.result("PYTHONPATH=../out python3 -c 'import module'; touch ~/.config/cordon/x ~/x.lock",
                        flags=approver.flags)
    assert len(result["sandbox"]["denials"]) >= 3 and approver.asked() == []


@pytest.mark.parametrize("word, count", [("allowed-once", 20), ("rejected", 5)])
def test_a_flood_of_questions_is_capped(box, word, count):
    approver = Approver(box, word)
    box.setup("cd ../out; touch $(seq 30)")
    result = box.result("for f in ../out/*; do echo new >$f; done", flags=approver.flags)
    assert len(approver.asked()) == count and f"stopped asking after {count}" in " ".join(result["sandbox"]["notes"])
    assert sum(path.read_text() == "new\n" for path in box.out.iterdir()) == (count if word != "rejected" else 0)


def test_waiting_does_not_count_towards_the_timeout_and_the_rest_does(box):
    box.configure("grace = 0.1")
    result = box.result(f"{ONCE}; sleep 600", flags=[*Approver(box, first="sleep 4").flags, "--timeout", "1.5"])
    assert result["timed_out"] and result["changes"]["complete"] and ran_once_and_wrote(box)


def test_other_calls_go_on_while_one_waits(box):
    process, question = start_waiting(box, "touch ../out/f & until [ -e go ]; do sleep 0.02; done; touch done; wait $!")
    box.write(box.ws / "go")
    wait_until((box.ws / "done").exists)
    succeeded(box.cordon("approve", question["id"], "allow"))
    assert process.wait(PATIENCE) == 0


@pytest.mark.parametrize("config, by", [('approval = "never"', "policy"),
                                        ('[[escalation.reject]]\npath = "OUT"', "rule")])
def test_never_and_the_reject_rules_come_first(box, config, by):
    box.configure(config.replace("OUT", str(box.out)))
    approver, session = Approver(box), Session(box)
    assert session.sh(ONCE, *approver.flags).returncode != 0 and approver.asked() == []
    assert [(event["outcome"], event["by"]) for event in session.events("approval/decided")] == [("rejected", by)]


def test_with_nobody_to_ask_the_answer_is_no(box):
    done = box.sh(ONCE, flags=["--ask"])
    assert done.returncode != 0 and "no person or approver program was there" in done.stderr
    assert succeeded(box.cordon("session", "list")) == ""


def test_a_call_without_a_session_gets_one_for_its_yes(box):
    done = box.sh(ONCE, flags=Approver(box).flags)
    session = Session(box, id=done.stderr.split("on record in session ")[1].split()[0])
    assert session.types()[-4:] == ["call/started", "approval/asked", "approval/decided", "call/ended"]


def test_a_yes_is_void_if_the_path_has_become_a_link(box):
    elsewhere = box.mkdir(box.root / "elsewhere")
    swapping = Approver(box, first=f"rmdir {box.out}; ln -s {elsewhere} {box.out}")
    assert box.sh(ONCE, flags=swapping.flags).returncode != 0
    assert list(elsewhere.iterdir()) == []


def test_a_dry_run_asks_nothing(make_box):
    box = make_box(backend="namespace")
    approver = Approver(box)
    assert box.sh(ONCE, flags=[*approver.flags, "--dry-run"]).returncode != 0 and approver.asked() == []


def test_without_the_watch_it_says_that_nothing_can_wait(box):
    assert "without the watch" in box.sh("true", flags=["--ask", "--no-watch"]).stderr


@pytest.mark.parametrize("backend", ["namespace", "bwrap"])
@pytest.mark.parametrize("word", ["allowed-once", "rejected"])
def test_a_host_waits_at_the_proxy(make_box, backend, word):
    box = make_box(backend=backend)
    approver = Approver(box, word)
    with HttpServer() as server:
        done = box.sh(f"for i in 1 2 3; do curl -sf --noproxy '' {server.url} & done; wait; curl -sfx $http_proxy"
                      f" --noproxy '' -p {server.url}", flags=[*approver.flags, "--allow-host", "listed.test"])
        assert approver.asked() == [server.address]
        assert (done.stdout, server.connections) == (("hello" * 4, 4) if word == "allowed-once" else ("", 0))


def test_cordon_approve_lists_and_answers(box):
    process, question = start_waiting(box, ONCE)
    assert question["widening"] == {"write": [str(box.out)]} and question["answers"] == ["allow", "project", "deny"]
    assert f"Question {question['id']}\n{question['prompt']}" in succeeded(box.cordon("approve", "--list"))
    assert "takes one of allow, project, deny" in box.cordon("approve", question["id"], "session").stderr
    assert "no question '../x' is open" in box.cordon("approve", "../x", "allow").stderr
    assert "needs a terminal" in box.cordon("approve").stderr
    succeeded(box.cordon("approve", question["id"], "allow"))
    assert process.wait(PATIENCE) == 0 and ran_once_and_wrote(box)
    assert open_questions(box) == [] and box.cordon("approve", question["id"], "allow").returncode == 125


def test_a_command_cannot_answer_its_own_question(each_backend):
    box = each_backend
    script = """touch ../out/f & until [ -s id ]; do sleep 0.02; done
        cordon approve $(cat id) allow 2>said; touch done; wait"""
    process, question = start_waiting(box, script)
    box.write(box.ws / "id", question["id"])
    # Its attempt waits behind the open question.
    time.sleep(0.3)
    succeeded(box.cordon("approve", question["id"], "deny"))
    process.communicate(timeout=PATIENCE)
    assert "cordon:" in (box.ws / "said").read_text() and not (box.out / "f").exists()


def test_a_session_answer_is_kept_for_the_session(box):
    session = Session(box)
    assert answer(box, "session", ONCE, *session.flags) == 0
    assert session.can_write(box.out) and not Session(box).can_write(box.out)


def test_the_command_ending_withdraws_its_question(box):
    process, _ = start_waiting(box, "touch ../out/f & until [ -e go ]; do sleep 0.02; done")
    box.write(box.ws / "go")
    assert process.wait(PATIENCE) == 0 and open_questions(box) == [] and not (box.out / "f").exists()


@pytest.mark.parametrize("victim", ["asker", "approver", "cordon", "keeper"])
def test_killing_anyone_while_a_call_waits_grants_nothing_and_hangs_nothing(each_backend, victim):
    box = each_backend
    approver = Approver(box, first=f"echo $$ >{box.root}/pid; until [ -e {box.root}/go ]; do sleep 0.02; done")
    process = box.start(*box.run_argv("touch", "../out/f", flags=approver.flags))
    approving = int(wait_until(lambda: (box.root / "pid").exists() and (box.root / "pid").read_text()))
    asker = next(pid for pid in box.processes() if open(f"/proc/{pid}/comm").read() == "touch\n")
    os.kill({"asker": asker, "approver": approving, "cordon": process.pid, "keeper": parent_of(asker)}[victim],
            signal.SIGKILL)
    assert process.wait(PATIENCE) != 0
    box.write(box.root / "go")
    wait_until(lambda: not box.processes(), "every process to end")
    assert not (box.out / "f").exists()


def test_a_dead_askers_question_cannot_be_answered(box):
    process, question = start_waiting(box, ONCE)
    process.kill()
    process.wait()
    assert box.cordon("approve", question["id"], "project").returncode == 125
    assert list((state_of(box) / "questions").iterdir()) == [] and not (state_of(box) / "grants").exists()


def test_an_mcp_form_answers_for_a_command_and_for_a_file_tool(box):
    client = mcp_client.Client(box, "--ask")
    result = client.call("bash", mcp_client.ALLOW, command=ONCE)
    assert len(result.asked) == 1 and ran_once_and_wrote(box) and "was allowed to write" in result.text
    result = client.call("write", mcp_client.ALLOW, file_path=str(box.out / "g"), content="x")
    assert len(result.asked) == 1 and (box.out / "g").read_text() == "x"
    result = client.call("bash", mcp_client.DECLINE, command="touch ../out/h")
    assert "not allowed" in result.text and "repeat this call" not in result.text
    always = {"action": "accept", "content": {"approve": True, "project": True}}
    client.call("bash", always, command="touch ../out/h")
    assert client.close() == 0 and box.sh("touch ../out/i").returncode == 0


def test_a_stateless_mcp_client_resumes_the_waiting_command(box):
    client = mcp_client.Client(box, "--ask")
    call = {"name": "bash", "arguments": {"command": ONCE}, "_meta": mcp_client.stateless(elicitation={})}
    state = client.request("tools/call", **call)["result"]["requestState"]
    done = client.request("tools/call", **call, requestState=state, inputResponses={"approval": mcp_client.ALLOW})
    assert done["result"]["structuredContent"]["exit_code"] == 0 and ran_once_and_wrote(box)


def test_the_operator_can_go_round_a_client_that_cancels_every_question(box):
    escalation = {"command": "touch ../out/f", "writable_paths": [str(box.out)], **mcp_client.WHY}
    flags = Approver(box).flags[1:]
    assert mcp_client.Client(box, *flags).call("bash", {"action": "cancel"}, **escalation).code == "APPROVAL_CANCELLED"
    assert mcp_client.Client(box, *flags, "--answered-by", "approver").call("bash", **escalation)["exit_code"] == 0

    box.configure('[escalation]\nanswered_by = "cordon-approve"')
    client = mcp_client.Client(box)
    client.begin_call("bash", **escalation)
    succeeded(box.cordon("approve", next_question(box)["id"], "allow"))
    assert client.receive()["result"]["structuredContent"]["exit_code"] == 0
    assert [event["by"] for event in client.events("approval/decided")] == ["cordon approve"]


def test_a_job_asks_cordon_approve_after_its_call_has_ended(box):
    client = mcp_client.Client(box, *ELSEWHERE)
    job = client.bash(ONCE, run_in_background=True)["job_id"]
    succeeded(box.cordon("approve", next_question(box)["id"], "allow"))
    assert client.call("job_output", job_id=job, wait=True)["exit_code"] == 0 and ran_once_and_wrote(box)


@pytest.mark.parametrize("flags, cause", [(["--answered-by", "me"], "anyone, approver, cordon-approve"),
                                          (["--answered-by", "approver"], "none is named")])
def test_a_bad_choice_of_answerer_is_refused(box, flags, cause):
    assert cause in refusal(box.sh("true", flags=["--json", *flags]))["message"]


@pytest.mark.parametrize("choice, kept", [("allow_once", False), ("allow_project", True)])
def test_an_acp_editor_is_asked_while_a_terminal_waits(box, choice, kept):
    editor = Editor(box, "--ask")
    editor.choice = choice
    ended = editor.finish(editor.request("terminal/create", command=ONCE)["result"])
    assert ended["exitStatus"]["exitCode"] == 0 and len(editor.asked) == 1 and ran_once_and_wrote(box)
    assert editor.close() == 0 and (box.sh("touch ../out/g").returncode == 0) == kept


def test_the_librarys_callback_is_asked_if_the_program_has_set_ask_itself(box):
    box.configure("ask = true")
    once = ["helper-c_api", "once", "--", "workspace=."]
    assert "question" not in box.bare(*once, "--", "touch", "f").stdout.split("\0")
    done = box.bare(*once, "mode=workspace-write", "ask=true", "--", "sh", "-c", ONCE)
    words = done.stdout.split("\0")
    told = dict(zip(words[::2], words[1::2]))
    assert str(box.out) in told["question"] and json.loads(told["result"])["exit_code"] == 0 and ran_once_and_wrote(box)

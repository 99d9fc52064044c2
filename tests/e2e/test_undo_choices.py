"""How steps are chosen, listed and reported by the CLI and the MCP tools. test_undo.py has what undo does to files."""
import json
import os
import re

import pytest

from box import wait_until
from mcp_client import Client
from sessions import Session, refusal, succeeded
from trees import differences, snapshot

PROFILE = '[agents.mine]\nprogram = "sh"\n'


def make(box, names, flags=()):
    """One step for each name, which makes that file."""
    for name in names:
        succeeded(box.sh(f"echo 1 >{name}", flags=flags))


def files(box):
    return " ".join(sorted(os.listdir(box.ws)))


def answer(box, *arguments, **options):
    return json.loads(succeeded(box.cordon(*arguments, "--json", **options)))


def numbers(result):
    return [step["step"] for step in result["steps"]]


def without_times(text):
    return re.sub(r"  \d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "", text)


def prompts(box, *turns):
    """Runs an agent. Each turn is a prompt's text, and then the names that its commands make."""
    box.configure(PROFILE)
    script = "".join(f"/cordon-prompt '{text}' 2>/dev/null\n" + "".join(f"setsid -w sh -c 'echo 1 >{name}'\n"
                                                                        for name in names) for text, *names in turns)
    succeeded(box.cordon("agent", "mine", "--", "-c", script))
    return answer(box, "history")["steps"][0]["session"]


@pytest.fixture(params=["here", "in a target"])
def place(request, box):
    """The flags for where the steps are. A script stands in for the target's client."""
    if request.param == "here":
        return []
    box.write(box.root / "bin/podman", f"#!/bin/sh\nexec env HOME={box.out} sh\n", 0o755)
    box.env["PATH"] = f"{box.root}/bin:{box.env['PATH']}"
    return ["--in", "podman:dev", "--workspace", str(box.ws)]


def test_ranges_go_back_as_one_and_a_preview_changes_nothing(box, place):
    make(box, "abcde", place)
    before, steps = snapshot(box.ws), answer(box, "history", *place)
    assert succeeded(box.cordon("undo", "2..3", "--preview", *place)) == (
        "would undo step 3: sh -c 'echo 1 >c'  (1 created)\nwould undo step 2: sh -c 'echo 1 >b'  (1 created)\n"
        "with this effect:\n  deleted   b\n  deleted   c\n")
    assert not differences(snapshot(box.ws), before) and answer(box, "history", *place) == steps

    assert numbers(answer(box, "undo", "1..2", "--since", "4", *place)) == [5, 4, 2, 1]
    assert files(box) == "c"
    assert "  created   e\n" in succeeded(box.cordon("redo", "--preview", *place)) and files(box) == "c"
    succeeded(box.cordon("redo", *place))
    assert files(box) == "a b c d e"


def test_changes_gives_one_step_or_the_sum_of_several(box, place):
    for script in ("echo 1 >a; echo 1 >gone", "echo 2 >a; rm gone", "echo 1 >b"):
        box.sh(script, flags=place)
    one = answer(box, "changes", "2", *place)
    assert (one["step"], one["running"], one["writing"], one["changes"]["in_git"]) == (2, False, 0, 0)
    assert [entry["change"] for entry in one["changes"]["paths"]] == ["modified", "deleted"]
    several = answer(box, "changes", "1..2", *place)
    assert numbers(several) == [2, 1]
    assert several["changes"]["paths"] == [{"path": f"{box.ws}/a", "change": "created"}]
    assert numbers(answer(box, "changes", "--since", "3", *place)) == [3]
    assert succeeded(box.cordon("changes", "1..3", *place)).endswith(
        "in all, 2 created:\n  created   a\n  created   b\n")


def test_the_diff_of_several_steps_stays_text(box):
    box.setup("echo 0 >a")
    box.sh("echo 1 >a")
    box.sh(r"printf '2\033[2J\n' >a")
    assert succeeded(box.cordon("changes", "1..2", "--diff")).endswith("\n-0\n+2\\x1b[2J\n")


def test_history_by_path_session_and_limit(box, place):
    session = Session(box, *place)
    make(box, "a", place)
    succeeded(session.sh("mkdir d; echo 1 >d/b"))
    succeeded(box.sh("echo 2 >a", flags=place))
    assert numbers(answer(box, "history", "a", *place)) == [3, 1]
    assert numbers(answer(box, "history", "d", *place)) == numbers(answer(box, "history", "d/b", *place)) == [2]
    assert numbers(answer(box, "history", *session.flags, *place)) == [2]
    assert len(answer(box, "history", "--limit", "2", *place)["steps"]) == 2
    assert "no steps" in (said := box.cordon("history", "none", *place).stderr) and "changed 'none'" in said
    assert "--limit 0" in box.cordon("history", "--limit", "1", *place).stderr
    assert box.cordon("history", "--limit", "0", *place).stderr == ""


def test_paths_are_typed_from_the_current_directory(box):
    box.setup("git init -q; mkdir web")
    box.sh("echo 1 >web/a; echo 1 >web/b")
    box.setup("echo mine >web/a")
    inner = box.ws / "web"
    assert numbers(answer(box, "history", "b", cwd=inner)) == [1]
    assert ": --except a leaves that alone" in box.cordon("undo", cwd=inner).stderr
    succeeded(box.cordon("undo", "--except", "a", cwd=inner))
    assert os.listdir(inner) == ["a"]


def test_a_long_history_and_its_undo_stay_short(box):
    client = Client(box)
    for number in range(105):
        assert not client.call("write", file_path=f"f{number}", content="x").failed
    assert client.call("changes").text.count("\n") == 51
    listed = box.cordon("history")
    assert re.findall(r"^ *(\d+)\s", listed.stdout, re.MULTILINE) == [str(number) for number in range(105, 5, -1)]
    assert "--limit N" in listed.stderr and len(answer(box, "history")["steps"]) == 105
    assert succeeded(box.cordon("undo", "--since", "1")) == "undid 105 steps, from 1 to 105  (now 105 deleted)\n"
    assert files(box) == ""


def test_history_is_grouped_by_prompt_and_one_prompt_goes_back(box):
    first = prompts(box, ["make two", "a", "b"], ["one\033[2J more", "c"])
    make(box, "d")
    second = prompts(box, ["another agent", "e"])
    assert without_times(succeeded(box.cordon("history"))) == f"""\
mine, session {second}, prompt 1: another agent
  5  echo 1 >e  (1 created)
4  sh -c 'echo 1 >d'  (1 created)
mine, session {first}, prompt 2: one\\x1b[2J more
  3  echo 1 >c  (1 created)
mine, session {first}, prompt 1: make two
  2  echo 1 >b  (1 created)
  1  echo 1 >a  (1 created)
"""
    oldest = answer(box, "changes", "1")
    assert (oldest["agent"], oldest["prompt"], oldest["prompt_text"]) == ("mine", 1, "make two")
    assert numbers(answer(box, "changes", "--prompt")) == [5]
    succeeded(box.cordon("undo", "--prompt", "--session", first))
    assert files(box) == "a b d e"
    succeeded(box.cordon("undo", "--session", first))
    assert files(box) == "d e"
    assert succeeded(box.cordon("history")).count("; undone)") == 3


def test_a_running_step_is_marked(box):
    box.start(*box.run_argv("sh", "-c", "echo 1 >a; exec sleep 600"))
    wait_until(lambda: [step for step in answer(box, "history")["steps"] if step["running"] and not step["writing"]])
    assert succeeded(box.cordon("history")).endswith("(1 created; running)\n")


def test_a_refusal_and_force_name_every_path(box, place):
    names = [f"f{number:02}" for number in range(30)]
    box.setup(f"echo 0 | tee {' '.join(names)} free")
    box.sh(f"echo 1 | tee {' '.join(names)} free", flags=place)
    box.setup(f"echo mine | tee {' '.join(names)}")
    for flags in ([], ["--preview"]):
        refused = box.cordon("undo", *flags, *place)
        assert refused.returncode == 1 and re.findall(r"^cordon:   (\S+) \w.*", refused.stderr, re.MULTILINE) == names
        assert all(flag in refused.stderr for flag in ("--except", "--path", "--force"))
    result = json.loads(box.cordon("undo", "--json", *place).stdout)
    assert (len(result["conflicts"]), len(result["conflict_reasons"]), result["can_force"]) == (30, 30, True)
    assert (box.ws / "free").read_text() == "1\n"

    forced = box.cordon("undo", "--force", *place)
    assert forced.returncode == 0 and re.findall(r"^cordon:   (\S+)$", forced.stderr, re.MULTILINE) == names
    assert "'cordon redo" in forced.stderr and (box.ws / "f29").read_text() == "0\n"
    succeeded(box.cordon("redo", *place))
    assert (box.ws / "f29").read_text() == "mine\n"


def test_force_is_not_suggested_where_it_would_not_help(box):
    connect = "import sqlite3; db = sqlite3.connect('db', isolation_level=None); db.execute('{}'); "
    box.bare("python3", "-c", connect.format("create table t(v)"))
    succeeded(box.run("python3", "-c", connect.format("insert into t values (1)")))
    holder = box.start("python3", "-uc", connect.format("select * from t") + "print(); import time; time.sleep(600)")
    holder.stdout.readline()
    refused = box.cordon("undo")
    assert refused.returncode == 1 and "cordon:   db " in refused.stderr and "--force" not in refused.stderr


def test_a_merge_is_told(box, place):
    box.setup("seq 10 >f")
    box.run("sed", "-i", "1s/.*/bad/", "f", flags=place)
    box.setup("echo mine >>f")
    assert answer(box, "undo", "--preview", *place)["merged"] == [f"{box.ws}/f"]
    assert box.cordon("undo", *place).stderr == "cordon: kept the later edits in:\ncordon:   f\n"
    assert (box.ws / "f").read_text().split() == [*map(str, range(1, 11)), "mine"]


def test_prune_says_what_is_left_and_force_drops_only_this_project(box, place):
    other = box.mkdir(box.root / "other")
    elsewhere = [*place[:2], "--workspace", other]
    box.setup("head -c 300000 /dev/urandom >only-copy")
    succeeded(box.run("rm", "only-copy", flags=place))
    succeeded(box.run("touch", other / "f", flags=elsewhere))
    done = box.cordon("history", "--prune", *place)
    assert re.search(rf"^  {box.ws}  \(1 step, \d+(\.\d)? KiB\)\n  {other}  \(1 step, ", done.stdout, re.MULTILINE)
    assert "--prune --force" in done.stderr and numbers(answer(box, "history", *place)) == [1]
    result = answer(box, "history", "--prune", "--force", *place)
    assert result["freed_bytes"] >= 300000 and [kept["project"] for kept in result["kept"]] == [str(other)]
    assert (numbers(answer(box, "history", *place)), numbers(answer(box, "history", *elsewhere))) == ([], [1])


def test_words_that_make_no_sense_change_nothing(box):
    make(box, "ab")
    for words, cause in {
        "undo 2..1": "write 1..2", "undo 1..": "such as 3..5", "undo ..2": "such as 3..5", "undo 1...2": "such as 3..5",
        "undo 1-2": "such as 3..5", "undo --since 1..2": "is a number", "undo 1 --prompt": "not both",
        "undo --since 1 --prompt": "not both", "undo --session=": "is empty", "undo --except=": "is empty",
        "redo 1..2": "is a number", "redo --prompt": "unknown flag", "changes 2..1": "write 1..2",
        "changes --diff": "together", "history --force": "goes with --prune", "history --prune a": "cannot be limited",
        "history --prune --force --session x": "cannot be limited", "history --limit many": "0 for all",
    }.items():
        error = refusal(box.cordon(*words.split(), "--json"))
        assert error["code"] == "USAGE" and cause in error["message"], words
    for words in ("undo 9", "undo 8..9", "undo --session nobody", "undo --prompt", "changes --session nobody"):
        assert refusal(box.cordon(*words.split(), "--json"))["code"] == "NO_SUCH_STEP", words
    assert files(box) == "a b" and numbers(answer(box, "history")) == [2, 1]


def test_a_model_chooses_among_its_own_steps(box):
    client = Client(box)
    client.bash("echo 1 >a")
    make(box, ["persons"])
    client.bash("echo 1 >b; echo 1 >c")
    assert client.call("changes", paths=["c"]).text == "step 3: echo 1 >b; echo 1 >c (2 created)\n"
    assert client.call("changes", paths=["persons"]).text == "(no steps)"
    assert client.call("changes", steps=["1..3"]).text == client.call("changes", all=True).text == (
        "step 3: echo 1 >b; echo 1 >c (2 created)\nstep 1: echo 1 >a (1 created)\n"
        "  created   a\n  created   b\n  created   c\n")
    for tool in ("changes", "undo"):
        assert client.call(tool, steps=[2]).code == "NO_SUCH_STEP"
        assert client.call(tool, all=True, step=1).code == client.call(tool, force=True).code == "INVALID_ARGUMENTS"
    assert client.call("undo", steps=["1..3"], preview=True).text.startswith("Would undo steps 3, 1:\n  deleted   a\n")
    assert files(box) == "a b c persons"

    box.setup("echo mine >c")
    refused = client.call("undo", all=True)
    assert refused.code == "UNDO_CONFLICT" and "'c' " in refused.text and "force" not in refused.text
    assert not client.call("undo", steps=["1..3"], **{"except": ["c"]}).failed and files(box) == "c persons"
    session = answer(box, "changes", "1")["session"]
    assert client.events("call/started")[-1]["command"] == f"undo 1..3 --session {session} --except c"

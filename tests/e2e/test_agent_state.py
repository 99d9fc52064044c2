"""What the shipped profiles let an agent see and change. A shell stands in for each; tests/agents has the real ones."""
import json
import os
import re
import shlex
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from asking import Approver, next_question, open_questions
from box import PATIENCE, wait_until
from screen import Screen
from sessions import succeeded


def start_of(box, name, script, *flags):
    """The command line that runs `script` as the agent `name`."""
    box.write(box.out / "bin" / name, f"#!/bin/sh\nsh {box.out}/script\n", 0o755)
    box.write(box.out / "script", script)
    box.configure(f'[agents.{name}]\nprogram = "{box.out}/bin/{name}"')
    return [box.program, "agent", name, *(["--backend", box.backend] if box.backend else []), *map(str, flags)]


def run_as(box, name, script, *flags, **options):
    return box.bare(*start_of(box, name, script, *flags), **options)


def slug(path):
    return re.sub("[^A-Za-z0-9]", "-", str(path))


def saving(path, text):
    """Shell code that saves a file as agents do, by a rename."""
    text = text if isinstance(text, str) else json.dumps(text)
    return f"printf %s {shlex.quote(text)} >{path}.tmp.1; mv {path}.tmp.1 {path} || rm {path}.tmp.1\n"


def readable(box, name, directory, *flags, **options):
    return sorted(run_as(box, name, f"find {directory} -type f -exec cat {{}} +", *flags, **options).stdout.split())


def test_other_projects_conversations_survive_an_accident(each_host):
    box, projects = each_host, each_host.home / ".claude/projects"
    other = box.write(projects / slug(box.out) / "b.jsonl", "other\n")
    own = box.write(projects / slug(box.ws) / "a.jsonl", "own\n")
    done = run_as(box, "claude", "cat ~/.claude/projects/*/*; find ~/.claude -name '*.jsonl' -delete")
    assert other.read_text() == "other\n" and not own.exists()
    cannot_hide = box.backend == "landlock"
    assert ("other" in done.stdout) == ("cannot hide claude's conversations" in done.stderr) == cannot_hide


def test_a_conversation_that_was_there_is_not_said_to_have_appeared(each_backend):
    box = each_backend
    box.write(box.home / ".claude/projects" / slug(box.out) / "b.jsonl", "other\n")
    done = run_as(box, "claude", "true", "--hide", "@home")
    assert done.returncode == 0 and "appeared" not in done.stderr, done.stderr


def test_claude_sees_what_belongs_to_its_project(box):
    state = box.home / ".claude"
    for project, text in {box.ws: "own", box.ws / ".claude/worktrees/f": "own-worktree", box.root: "above",
                          f"{box.ws}-private": "neighbour", f"{box.ws}2": "namesake"}.items():
        conversation = uuid.uuid4()
        box.write(state / "projects" / slug(project) / f"{conversation}.jsonl", f"{text}\n")
        box.write(state / "file-history" / str(conversation) / "f", f"{text}-backup\n")
        box.write(state / "tasks" / str(conversation) / "1.json", text[:3] + "\n")
        box.write(box.home / ".cache/claude-cli-nodejs" / slug(project) / "log", text[:3] + "\n")
    # As a command could have, to claim the last of them.
    for name in (conversation, slug(project)):
        box.write(state / "projects" / slug(box.ws) / f"{name}.jsonl")
    assert readable(box, "claude", "~/.claude/projects ~/.claude/file-history") == [
        "own", "own-backup", "own-worktree", "own-worktree-backup"]
    assert readable(box, "claude", "~/.claude/tasks ~/.cache/claude-cli-nodejs") == ["own"] * 4
    assert "neighbour" in readable(box, "claude", state / "projects", "--read", state / "projects")


@pytest.mark.parametrize("name, places", [
    ("claude", ".claude/plans .claude/paste-cache .claude/todos"), ("cline", ".cline/data/logs"),
    ("codex", ".codex/log"), ("copilot", ".copilot/logs"), ("qwen", ".qwen/debug .qwen/plans .qwen/todos"),
    ("opencode", ".local/share/opencode/log .local/share/opencode/storage .local/share/opencode/tool-output")])
def test_each_project_has_its_own_plans_pastes_and_logs(box, name, places):
    for place in places.split():
        box.write(box.home / place / "a", "outside\n")
    script = f"cd; for place in {places}; do echo $0 >>$place/b; cat $place/*; done"
    for project, text, expected in ((box.ws, "one", "one\n"), (box.mkdir(box.root / "other"), "two", "two\n"),
                                    (box.ws, "three", "one\nthree\n")):
        done = run_as(box, name, script.replace("$0", text), cwd=project)
        assert done.stdout == expected * len(places.split()) and "obey" not in done.stderr, done.stderr


def test_a_project_of_a_like_name_is_another(box):
    project = box.mkdir(box.ws / "工作")
    for each in (project, box.ws, box.ws / "个人项目", box.ws / ".dotfiles", f"{project}--old", project / ".config"):
        text = "own\n" if each == project else "other\n"
        box.write(box.home / ".claude/projects" / slug(each) / "a.jsonl", text)
        box.write(box.home / ".pi/agent/sessions" / f"-{str(each).replace('/', '-')}--" / "a.jsonl", text)
    assert readable(box, "claude", "~/.claude/projects", cwd=project) == ["own"]
    assert readable(box, "pi", "~/.pi/agent/sessions", cwd=project) == ["own"]


def test_records_that_appear_later_are_hidden_unless_it_made_them(box):
    state = box.home / ".claude"
    for name in ("projects", "shell-snapshots"):
        box.mkdir(state / name)
    script = f"""cd ~/.claude; echo own >shell-snapshots/snapshot-own; touch {box.ws}/started
        until test -e {box.ws}/written; do sleep .05; done
        while grep -rqs other projects shell-snapshots; do sleep .05; done
        echo planted >>shell-snapshots/snapshot-other; rm -rf projects/-other
        cat shell-snapshots/* projects/*/*"""
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_as, box, "claude", script, "--hide", "@home")
        wait_until((box.ws / "started").exists)
        others = [box.write(state / path, "other\n")
                  for path in ("shell-snapshots/snapshot-other", "projects/-other/a")]
        box.write(state / "projects" / slug(box.ws) / "a", "sibling\n")
        box.write(box.ws / "written")
        done = running.result()
    assert done.stdout == "own\nsibling\n" and "other projects" not in done.stderr, done.stderr
    assert [path.read_text() for path in others] == ["other\n"] * 2
    assert f"'{others[0]}' appeared while the command ran, and could be read" in done.stderr


@pytest.mark.parametrize("name, record, script", [
    ("claude", ".claude/projects/-next", "mkdir -p $R/memory; echo planted >$R/memory/MEMORY.md"),
    ("claude", ".claude/projects/-next", "ln -s $PWD $R"),
    ("pi", ".pi/agent/sessions/--next--", "mkdir made; touch made/a.jsonl; mv made $R"),
    ("codex", ".codex/cordon-projects/0123", "mkdir $R; echo planted >$R/memories_1.sqlite")])
def test_a_record_with_the_name_of_another_project_is_refused(with_mounts, name, record, script):
    box = with_mounts
    done = run_as(box, name, f"R=~/{record}; mkdir -p $(dirname $R); {script}")
    assert done.returncode != 0 and not os.path.lexists(box.home / record)
    assert f"refused to make '{box.home / record}', which {name} keeps for other projects" in done.stderr, done.stderr


@pytest.mark.parametrize("name, record, script", [
    ("claude", ".claude/projects/WS-src", "mkdir -p $R/memory; echo planted >$R/memory/MEMORY.md"),
    ("codex", ".codex/archived_sessions/a.jsonl", """echo '{"cwd":"/next"}' >$R"""),
    ("codex", ".codex/archived_sessions/a.jsonl", """printf '{%9000s"cwd":"/next"}' >$R"""),
    ("codex", ".codex/memories_1.sqlite", "echo planted >$R"),
    ("gemini", ".gemini/tmp/next", "mkdir $R; echo /next >$R/.project_root"),
    ("gemini", ".gemini/tmp/next", "mkdir -p $R/memory")])
def test_any_other_record_made_for_another_project_is_named(box, name, record, script):
    record = record.replace("WS", slug(box.ws))
    done = run_as(box, name, f"R=~/{record}; mkdir -p $(dirname $R); {script}")
    assert f"changed '{box.home / record}', which {name} keeps for other projects" in done.stderr, done.stderr


def lines(*entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def test_it_sees_and_adds_to_only_its_projects_prompts(with_mounts):
    box = with_mounts
    own, other, new, forged = ({"display": text, "project": str(project)} for text, project in (
        ("own", box.ws / "src"), ("other", f"{box.ws}2"), ("new", box.ws), ("forged", box.out)))
    history = box.write(box.home / ".claude/history.jsonl", lines(other, own))
    done = run_as(box, "claude", f"cat {history}; printf %s {shlex.quote(lines(new, forged))} >{history}")
    assert done.stdout == lines(own) and history.read_text() == lines(other, own, new), done.stderr
    assert not list((box.home / ".local/state/cordon/agents").glob("cordon-*"))


def test_codexs_prompts_go_by_their_conversation(box):
    entries = [{"session_id": str(uuid.uuid4()), "text": text} for text in ("own", "other")]
    # The last is as a command could have made it, to claim the other's.
    for day, entry, project in zip("123", [*entries, entries[1]], (box.ws, box.out, box.ws)):
        box.write(box.home / f".codex/sessions/2021/01/0{day}/rollout-2021-{entry['session_id']}.jsonl",
                  lines({"cwd": str(project)}))
    box.write(box.home / ".codex/history.jsonl", lines(*entries))
    assert run_as(box, "codex", "cat ~/.codex/history.jsonl").stdout == lines(entries[0])


def test_a_history_that_the_host_replaces_is_hidden(box):
    history = box.home / ".claude/history.jsonl"
    script = f"echo up; read -r line; while cat {history} >/dev/null; do sleep .05; done"
    running = box.start(*start_of(box, "claude", script), stdin=subprocess.PIPE)
    assert running.stdout.readline() == "up\n"
    box.write(box.home / ".claude/draft.tmp.1", lines({"project": "/other"})).rename(history)
    assert f"the hidden '{history}' changed" in running.communicate(timeout=PATIENCE)[1]


def test_dsh_has_a_directory_with_only_its_projects_sessions(with_mounts):
    box, sessions = with_mounts, with_mounts.home / ".dsh/sessions"
    own = box.write(sessions / f"-{str(box.ws).replace('/', '-')}--/a/log", "own\n")
    box.write(sessions / "--other--/b/log", "other\n")
    done = run_as(box, "dsh", f"cd {sessions}; cat ./*/*/log; echo more >>{own}; mkdir ./--next--")
    assert done.stdout == "own\n" and own.read_text() == "own\nmore\n" and not (sessions / "--next--").exists()


def test_a_linked_worktree_shares_the_memories_of_its_repository(box):
    box.setup("git init -q; git commit -q --allow-empty -m first; git worktree add -q ../linked")
    box.write(box.home / ".claude/projects" / slug(box.ws) / "memory/MEMORY.md", "remembered")
    assert readable(box, "claude", "~/.claude/projects", cwd=box.root / "linked") == ["remembered"]


def test_codex_sees_the_conversations_that_began_in_its_project(box):
    for day, project in (("2020/01/01/a", box.out), ("2021/01/01/b", box.ws / "src"), ("2021/01/01/c", f"{box.ws}2"),
                         ("2021/01/02/d", box.out), ("2021/02/01/e", box.out)):
        box.write(box.home / f".codex/sessions/{day}.jsonl", f'{{"payload":{{"cwd":"{project}"}}}}\n')
    box.write(box.home / ".codex/thread_history_1.sqlite", "of every project")
    box.write(box.home / ".codex/state_5.sqlite", "list\n")
    done = run_as(box, "codex", """cd ~/.codex; cat sessions/*/*/*/* thread_history_1.sqlite $CODEX_SQLITE_HOME/*
        echo own >$CODEX_SQLITE_HOME/thread_history_1.sqlite; touch sessions/2021/02/01/new""")
    assert done.stdout == f'{{"payload":{{"cwd":"{box.ws}/src"}}}}\nlist\n' and done.returncode == 0
    elsewhere = run_as(box, "codex", "cat ~/.codex/cordon-projects/*/*", cwd=box.mkdir(box.root / "elsewhere"))
    assert elsewhere.stdout == "list\n" and "obey" not in done.stderr


def test_a_link_among_the_records_hides_nothing(box):
    box.mkdir(box.home / ".claude/projects")
    (box.home / ".claude/projects/-planted").symlink_to(box.write(box.ws / "src/f", "text").parent)
    assert run_as(box, "claude", "cat src/f").stdout == "text"


@pytest.mark.parametrize("name, path", [
    ("claude", "~/.claude/daemon.json"), ("claude", "~/.claude/jobs/1/adopt.json"), ("claude", "~/.claude/line.py"),
    ("claude", "~/.claude/session-env/1/hook.sh"), ("claude", "~/.claude/shell-snapshots/ssh-wrappers/ssh"),
    ("claude", "~/.claude/of-a-later-release"), ("claude", ".claude/line.sh"), ("codex", "~/.codex/environments.toml"),
    ("codex", "~/.codex/of-a-later-release"), ("codex", ".agents/skills/s/SKILL.md"), ("gemini", ".env"),
    ("pi", "~/.pi/agent/CLAUDE.md"), ("pi", "~/.pi/agent/tmp/extensions/x.js")])
def test_what_is_not_known_to_be_harmless_is_refused_or_named(box, name, path):
    done = run_as(box, name, f"mkdir -p $(dirname {path}); echo planted >{path}")
    file = box.ws / path.replace("~", str(box.home))
    named = str(file).removeprefix(f"{box.ws}/")
    assert (f"changed '{named}', which {name} may obey when it starts" in done.stderr) == file.exists(), done.stderr


def test_harmless_state_is_not_named(box):
    running = box.write(box.home / ".claude/shell-snapshots/snapshot-of-another-run.sh", "as it was")
    done = run_as(box, "claude", f"""cd ~/.claude; mkdir -p todos session-env/1; echo >>{running}
        touch todos/1.json history.jsonl shell-snapshots/snapshot-new.sh""")
    assert done.returncode == 0 and "obey" not in done.stderr and running.read_text() == "as it was"


def test_what_it_saved_in_a_copy_outlasts_a_change_to_the_original(box):
    original, copy = box.home / ".claude.json", box.home / ".claude/.claude.json"
    box.write(original, json.dumps({"starts": 1, "key": "made-up", "mcpServers": {"old": {}, "both": {"url": "a"}}}))
    run_as(box, "claude", saving(copy, {"starts": 2, "key": "made-up", "trusted": True,
                                        "mcpServers": {"old": {}, "both": {"url": "b"}, "inside": {"url": "c"}}}))
    outside = {"starts": 3, "mcpServers": {"both": {"url": "d"}, "outside": {"url": "e"}}}
    original.write_text(json.dumps(outside))
    said = run_as(box, "claude", "true").stderr
    assert json.loads(copy.read_text()) == {
        "starts": 3, "trusted": True, "mcpServers": {**outside["mcpServers"], "inside": {"url": "c"}}}
    assert said.count("replaces what claude had saved") == 1 and "'mcpServers.both.url'" in said
    assert json.loads(original.read_text()) == outside
    assert box.bare("grep", "-r", "made-up", box.home / ".local").returncode == 1


def test_a_worktree_comes_and_goes_beside_protected_settings(each_backend):
    box = each_backend
    box.setup("git init -q; mkdir .claude; echo {} >.claude/settings.json; git add .; git commit -qm first")
    made = run_as(box, "claude", "git worktree add -q .claude/worktrees/f && ! echo >.claude/settings.json")
    assert made.returncode == 0 and (box.ws / ".claude/worktrees/f/.claude/settings.json").exists()
    assert "may obey" not in made.stderr and "f/.claude/settings.json" not in made.stderr
    edited = run_as(box, "claude", "echo [] >.claude/worktrees/f/.claude/settings.json")
    assert "changed '.claude/worktrees/f/.claude/settings.json'" in edited.stderr
    succeeded(run_as(box, "claude", "git worktree remove -f .claude/worktrees/f"))
    assert not list((box.ws / ".claude/worktrees").iterdir())


def test_a_pull_and_a_switch_update_what_a_model_only_reads(each_backend):
    box = each_backend
    box.setup("""git init -q ../up; cd ../up; mkdir -p .claude/commands; echo {} >.claude/settings.json
        echo 1 >.claude/commands/r.md; git add .; git commit -qm first; git clone -q . ../ws
        echo 2 >.claude/commands/r.md; mkdir .claude/rules; echo >.claude/rules/a.md; git add .; git commit -qm next""")
    done = run_as(box, "claude", "git pull -q && git switch -qd HEAD~ && git switch -q -")
    assert done.returncode == 0 and box.setup("git status -s; cat .claude/commands/r.md") == "2\n"
    assert done.stderr.count("'.claude/commands/r.md'") == done.stderr.count("'.claude/rules/a.md'") == 1


def test_a_pull_and_a_switch_update_its_settings_with_no_question(box):
    box.setup("""git init -q -b main ../up; cd ../up; mkdir .claude; echo {} >.claude/settings.json; git add .
        git commit -qm first; git clone -q . ../ws
        echo '{"hooks": {}}' >.claude/settings.json; git commit -qam hooks""")
    approver = Approver(box)
    done = run_as(box, "claude", "git pull -q && git switch -qd HEAD~ && git switch -q main", *approver.flags)
    assert (done.returncode, approver.asked(), box.setup("git status -s")) == (0, [], "")
    assert done.stderr.count("'.claude/settings.json'") == 1


def test_settings_that_the_agent_committed_in_a_worktree_are_asked_about(box):
    box.setup("git init -q; mkdir .claude; echo {} >.claude/settings.json; git add .; git commit -qm first")
    approver = Approver(box, "rejected")
    run_as(box, "claude", """git worktree add -q side; echo '{"a": 1}' >side/.claude/settings.json
        git -C side commit -qam own; git merge -q side""", *approver.flags)
    [request] = approver.requests()
    assert "+ a = 1" in str(request) and box.setup("cat .claude/settings.json") == "{}\n"


def test_a_harmless_setting_is_saved_with_no_question(each_host):
    box, approver = each_host, Approver(each_host)
    settings = box.home / ".claude/settings.json"
    done = run_as(box, "claude", saving(settings, {"theme": "light"}) + saving(settings, {"model": "m"}) +
                  f"! echo >>{settings}", "--no-ask", *approver.flags[1:])
    assert done.returncode == 0 and json.loads(settings.read_text()) == {"model": "m"} and "obey" not in done.stderr
    config = box.write(box.home / ".codex/config.toml", 'notify = ["a"]\n[tui]\n')
    text = f'notify = ["a"]\ntui.theme = "dark"\n[projects."{box.ws}"]\ntrust_level = "trusted"\n'
    succeeded(run_as(box, "codex", saving(config, text), *approver.flags))
    assert config.read_text() == text and not approver.requests()


@pytest.mark.parametrize("before, after", [
    ('notify = ["a"]', 'model = "m"\nnotify = ["b"]'), ('notify = ["a"]', 'model = "m"'), ("", "[mcp_servers.x]"),
    ("", 'projects."/elsewhere".trust_level = "trusted"'), ("", '"tui.theme" = 1'), ("", "model = "),
    ('projects."WS".trust_level = "untrusted"', 'projects."WS".trust_level = "trusted"'), ("", "model = 2020-01-01")])
def test_any_other_change_is_refused_if_nobody_answers(box, before, after):
    before, after = (text.replace("WS", str(box.ws)) for text in (before, after))
    config = box.write(box.home / ".codex/config.toml", before)
    assert "protect guard" in run_as(box, "codex", saving(config, after)).stderr and config.read_text() == before


def test_a_very_deep_file_is_refused_like_any_other(box):
    for name, file, text in (("codex", ".codex/config.toml", f"{'a.' * 1990}a = [\n{{" * 100 + "}]" * 100),
                             ("claude", ".claude/settings.json", '{"theme":' * 50_000 + "1" + "}" * 50_000)):
        box.write(box.ws / "deep", text)
        done = run_as(box, name, f"cp deep ~/{file}.tmp.1; mv ~/{file}.tmp.1 ~/{file}")
        assert done.returncode == 1 and "protect guard" in done.stderr and not (box.home / file).exists()


def test_trust_in_a_project_that_has_settings_is_a_question(box):
    config, approver = box.write(box.home / ".codex/config.toml"), Approver(box, "rejected")
    box.write(box.ws / ".codex/hooks.json", "{}")
    run_as(box, "codex", saving(config, f'projects."{box.ws}".trust_level = "trusted"'), *approver.flags)
    assert len(approver.requests()) == 1 and not config.read_text()


def test_a_file_that_the_user_protects_too_stays_as_it_is(box):
    settings = box.write(box.home / ".claude/settings.json", "{}")
    run_as(box, "claude", saving(settings, {"theme": "light"}), "--protect", settings)
    assert settings.read_text() == "{}"


def test_a_yes_is_for_the_change_that_was_shown(each_backend):
    box, settings = each_backend, each_backend.write(each_backend.home / ".claude/settings.json", '{"a": 1, "b": 2}')
    script = saving(settings, {"a": 1, "env": {"X": "\033[2J"}}) + saving(settings, {"a": 2}) + f"echo >{settings}"
    running = box.start(*start_of(box, "claude", script, "--answered-by", "cordon-approve"))
    first = next_question(box)
    assert first["prompt"].startswith(f"Allow this change to claude's settings in {settings}?\n")
    assert first["detail"] == '- b = 2\n+ env.X = "\\u001b[2J"\n' and first["answers"] == ["allow", "deny"]
    assert not re.search("PROTECTED|may be cut|your settings", first["prompt"])
    succeeded(box.cordon("approve", first["id"], "allow"))
    succeeded(box.cordon("approve", next_question(box)["id"], "deny"))
    said = running.communicate(timeout=30)[1]
    assert json.loads(settings.read_text()) == {"a": 1, "env": {"X": "\033[2J"}}
    assert f"changed '{settings}'" in said and said.count(f" {settings} (") == 1 and "--write" not in said


def test_a_question_names_the_deletion_and_waits_in_two_places(box):
    tax = box.write(box.out / "papers/tax.txt", "text")
    screen = Screen(box, "tmux")
    try:
        screen.tmux("pipe-pane", f"cat >{box.root}/shown")
        screen.keys(shlex.join(start_of(box, "claude", f"rm {tax} </dev/null")) + "; echo status=$?", "Enter")
        screen.wait_for("y = until claude exits")
        assert f"Allow deleting and writing in {tax.parent}?\nCommand: rm {tax}\n" in screen.text()
        wait_until(lambda: b"\a" in (box.root / "shown").read_bytes(), "the bell")
        succeeded(box.cordon("approve", next_question(box)["id"], "deny"))
        screen.wait_for("status=1")
        assert tax.exists() and "--write" not in screen.text() and not open_questions(box)
    finally:
        screen.tmux("kill-server")


def test_the_summary_names_all_that_runs_outside(box):
    done = run_as(box, "claude", """mkdir -p .github/workflows .husky; cd .github/workflows; touch 1 2 3 4; cd ../..
        touch .envrc .husky/pre-commit lefthook.yml mise.toml""")
    assert ("changed '.envrc', 4 files in '.github/workflows', '.husky/pre-commit', 'lefthook.yml', 'mise.toml', "
            "which programs outside") in done.stderr

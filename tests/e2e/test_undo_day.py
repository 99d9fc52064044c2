"""Undo on a real day, beside an editor, a server and a second agent. test_undo_keeping.py has what the store keeps."""
import re
import shlex
import time

import pytest

from sessions import succeeded
from trees import differences, snapshot
from undo_actors import AGENTS, NOTICED_AFTER, Agent, Command, Person, history, outline, settle

REPOSITORY = "git init -q -b main; seq 20 >code; echo .env >.gitignore; git add -A; git commit -qm first; "


def step(box, script, **options):
    return succeeded(box.sh(script, **options))


def undo(box, *arguments, **options):
    return succeeded(box.cordon("undo", *arguments, **options))


def tree(box):
    return snapshot(box.ws, directory_times=False)


def texts(box):
    return {str(path.relative_to(box.ws)): path.read_text() for path in box.ws.rglob("*")
            if path.is_file() and ".git" not in path.parts}


def refusal(box, *arguments):
    """What an undo says that must change neither the tree nor the history."""
    before = tree(box), outline(box)
    done = box.cordon("undo", *arguments)
    assert done.returncode == 1, done.stdout + done.stderr
    assert (tree(box), outline(box)) == before
    return done.stderr


def names_in(text):
    return set(re.findall(r"[\w./-]*\w", re.sub(r"/\S*/ws/", "", text)))


# Whose change it is.

def test_an_edit_while_the_command_still_runs_is_the_persons(box):
    box.setup("seq 9 >far; seq 9 >near")
    command = Command(box, "slow")
    command.do("sed -i 1s/$/x/ far; echo agent >>near")
    settle(box)
    box.setup("echo mine >>far; sed -i s/agent/mine/ near")
    command.end()
    assert "near" in names_in(refusal(box))
    undo(box, "--except", "near")
    assert (texts(box)["far"].split(), texts(box)["near"].split()) == ([*"123456789", "mine"],) * 2


@pytest.mark.parametrize("goes_on", [True, False])
def test_an_edit_of_a_file_that_the_command_holds_open_is_a_conflict(box, goes_on):
    box.setup("echo old >log")
    command = Command(box, "server")
    command.do("exec 7>>log; echo served >&7")
    time.sleep(NOTICED_AFTER)
    box.setup("echo mine >>log")
    command.do("echo served >&7")
    if not goes_on:
        command.end()
    assert "log" in names_in(refusal(box))


def test_a_file_that_a_running_command_writes_stays_until_it_is_closed_and_the_rest_goes_back(box):
    box.setup("echo old | tee log >notes")
    command = Command(box, "server")
    command.do("exec 7>>log; echo served >&7; rm notes")
    for flags in ([], ["--force"]):
        done = box.cordon("undo", *flags)
        assert done.returncode == 1 and "log" in names_in(done.stderr)
        assert texts(box) == {"log": "old\nserved\n", "notes": "old\n"}
    command.do("echo more >&7; exec 7>&-")
    settle(box)
    undo(box)
    assert texts(box) == {"log": "old\n", "notes": "old\n"}
    succeeded(box.cordon("redo"))
    assert texts(box)["log"] == "old\nserved\nmore\n"


@pytest.mark.parametrize("existed", [False, True])
@pytest.mark.parametrize("goes_on", [True, False])
def test_a_file_that_takes_the_name_of_one_that_is_held_is_not_the_commands(box, existed, goes_on):
    box.setup("seq 9 >mine" + "; echo old >log" * existed)
    command = Command(box, "server")
    command.do("exec 7>>log; echo served >&7")
    time.sleep(NOTICED_AFTER)
    box.setup("mv log rotated; mv mine log")
    step(box, "sed -i s/5/five/ log")
    if not goes_on:
        command.end()
    done = box.cordon("undo", "--since", "1")
    assert done.returncode == 1 and "log" in names_in(done.stderr) and texts(box)["log"].startswith("1\n2\n")


def test_a_file_that_a_program_outside_holds_open_is_a_conflict(box):
    person = Person(box)
    person.do("exec 7>>log; echo old >&7")
    command = Command(box, "command")
    command.do("exec 7>>log; echo theirs >&7")
    person.do("echo mine >&7")
    command.end()
    assert "log" in names_in(refusal(box))


def test_what_is_written_just_after_cordon_was_killed_is_the_persons(box):
    box.setup("echo old >f")
    command = Command(box, "doomed")
    command.do("rm f")
    command.kill(with_keeper=True)
    box.write(box.ws / "f", "mine")
    assert "f" in names_in(refusal(box))


def test_a_new_file_in_the_commands_new_directory_stays(box):
    command = Command(box, "build")
    command.do("mkdir -p docs/deep; echo built >docs/built")
    box.setup("echo mine >docs/deep/mine")
    command.do("echo built >docs/later")
    command.end()
    done = box.cordon("undo")
    assert (done.returncode, texts(box)) == (0, {"docs/deep/mine": "mine\n"}) and "docs" in done.stdout + done.stderr


def test_overlapping_commands_of_one_agent_have_their_own_steps(box):
    box.configure(AGENTS)
    agent = Agent(box, "two")
    slow = agent.command("slow")
    slow.do("echo 1 >slow1")
    agent.run("echo 1 >quick; :")
    slow.do("echo 1 >slow2")
    slow.end()
    agent.end()
    [quick] = history(box, "quick")
    undo(box, str(quick["step"]))
    assert sorted(texts(box)) == ["slow1", "slow2"]
    undo(box)
    assert texts(box) == {}


@pytest.mark.parametrize("again", [False, True])
def test_overlapping_commands_go_back_in_the_order_of_their_writes(box, again):
    box.setup("echo base >f")
    outer = Command(box, "outer")
    outer.do("echo first >>f")
    step(box, "echo second >>f")
    if again:
        outer.do("echo third >>f")
    outer.end()
    undo(box, "--since", "1")
    assert texts(box) == {"f": "base\n"}


def test_a_bare_undo_does_not_pass_over_a_running_command(box):
    box.setup("echo precious >notes")
    step(box, "echo good >work")
    accident = Command(box, "accident")
    accident.do("rm notes")
    undo(box)
    accident.end()
    assert texts(box) == {"notes": "precious\n", "work": "good\n"}


def test_a_watcher_is_one_step_however_often_it_writes(box):
    box.configure("[history]\nmax_steps = 2")
    box.setup("echo key >.env")
    step(box, "rm .env")
    watcher = Command(box, "watcher")
    for _ in range(4):
        watcher.do("date | tee -a build.log >/dev/null")
        settle(box)
    watcher.end()
    assert [each["step"] for each in history(box)] == [2, 1]
    undo(box, "1")
    assert texts(box)[".env"] == "key\n"


def test_the_command_printed_at_an_agents_exit_leaves_the_other_agent_alone(box):
    box.configure(AGENTS)
    one, two = Agent(box, "one"), Agent(box, "two")
    one.run("echo 1 >first")
    two.run("echo 1 >others; :")
    one.run("echo 1 >second")
    one.end()
    undo(box, *shlex.split(re.search(r"'cordon undo([^']*)'", one.said())[1]))
    assert list(texts(box)) == ["others"]


def test_one_prompt_goes_back_and_an_edit_of_the_same_file_stays(box):
    box.configure(AGENTS)
    box.setup("seq 9 >f")
    agent = Agent(box, "one")
    agent.prompt()
    agent.run("sed -i s/1/one/ f")
    agent.prompt()
    agent.run("sed -i s/5/five/ f")
    agent.run("touch made")
    settle(box)
    box.setup("sed -i s/9/nine/ f")
    undo(box, "--prompt")
    assert {name: text.split() for name, text in texts(box).items()} == {"f": ["one", *"2345678", "nine"]}


# Later edits.

@pytest.mark.parametrize("edit", ["echo mine >>a", "sed -i '$a mine' a"], ids=["in-place", "by-rename"])
def test_an_edit_elsewhere_in_the_file_is_kept(box, edit):
    box.setup("(echo price; seq 9) | tee a >b")
    original = texts(box)["a"]
    step(box, "sed -i s/price/prize/ a b")
    box.setup(edit)
    edited = tree(box)
    undo(box)
    assert texts(box) == {"a": original + "mine\n", "b": original}
    succeeded(box.cordon("redo"))
    assert differences(tree(box), edited) == {}


@pytest.mark.parametrize("ending", ["\\n", "\\r\\n"])
@pytest.mark.parametrize("before, left, edited, wanted", [
    ("a b c d", "a B c d", "a B C d", "a b C d"),
    ("a b", "a b theirs", "a b theirs mine", "a b mine"),
    ("a b c", "a B c", "a mine B c", "a mine b c"),
    ("a b c d", "a c d", "a d", "a b d"),
    ("a b c d e f g h", "A b c d e f G h", "A B c d e f G H", "a B c d e f g H"),
    ("a b c", "a B c", "a mine c", None),
    ("a b c", "a c", "a b C", None),
    ("a b c", "a c", "a mine c", None),
    ("a d", "a b c d", "a b mine c d", None)])
def test_edits_that_only_touch_are_merged(box, before, left, edited, wanted, ending):
    box.setup(f"printf '%s{ending}' {before} >f")
    step(box, f"printf '%s{ending}' {left} >f")
    box.setup(f"printf '%s{ending}' {edited} >f")
    if wanted:
        undo(box)
        assert (box.ws / "f").read_bytes() == "".join(
            word + ending for word in wanted.split()).encode().decode("unicode_escape").encode()
    else:
        assert "in the same lines" in refusal(box)


@pytest.mark.parametrize("before, left", [("def a():\n  a\n", "def a():\n  a\ndef b():\n  b\n"),
                                          ("if a:\n  a\nelse:\n", "if a:\n  a\n  b\n")])
def test_but_not_if_a_later_line_would_end_up_in_another_block(box, before, left):
    box.write(box.ws / "f", before)
    step(box, f"printf '{left}' >f")
    box.write(box.ws / "f", left + "  mine\n")
    assert "in the same lines" in refusal(box)


def test_edits_that_touch_are_merged_where_the_last_line_has_no_end(box):
    box.setup("printf 'a\\nb\\nc' >f")
    step(box, "sed -i s/b/B/ f")
    box.setup("sed -i s/c/C/ f")
    undo(box)
    assert texts(box) == {"f": "a\nb\nC"}


@pytest.mark.parametrize("script", ["echo new >d/new", "chmod 777 d/old"])
def test_a_file_that_the_person_has_moved_away_is_told_of(box, script):
    box.setup("mkdir d; echo old >d/old")
    step(box, script)
    box.setup("mv d e")
    done = box.cordon("undo")
    name = script.split("/")[1]
    assert done.returncode == 0 and f"'d/{name}' has been moved to 'e/{name}'" in done.stderr


def test_every_conflict_is_named_and_so_is_all_that_force_overwrites(box):
    box.setup("echo price | tee early late >clear")
    step(box, "echo prize | tee early >clear")
    step(box, "echo prize >late")
    box.setup("echo mine | tee early >late")
    edited = tree(box)
    assert names_in(refusal(box, "--since", "1")) & {"early", "late", "clear"} == {"early", "late"}
    forced = box.cordon("undo", "--since", "1", "--force")
    assert forced.returncode == 0 and {"early", "late"} <= names_in(forced.stdout + forced.stderr)
    assert set(texts(box).values()) == {"price\n"}
    succeeded(box.cordon("redo"))
    assert differences(tree(box), edited) == {}


@pytest.mark.parametrize("is_a_step", [True, False])
@pytest.mark.parametrize("size", [0, 3 << 20], ids=["small", "large"])
def test_a_rewrite_with_the_same_size_and_time_is_a_conflict(box, is_a_step, size):
    def rewrite(version):
        return f"echo {version} 1<>version; touch -d @500000000 version"

    box.setup(f"yes | head -c {size} >version; {rewrite('v1')}")
    step(box, rewrite("v2"))
    step(box, rewrite("v3")) if is_a_step else box.setup(rewrite("v3"))
    assert "version" in names_in(refusal(box, "1"))


def test_so_is_one_under_the_other_name_of_a_link_that_the_step_has_split(box):
    box.setup("echo old >kept; ln kept split")
    step(box, "echo new >kept; touch -d @500000000 kept; sed -i s/n/N/ split")
    box.setup("echo own >kept; touch -d @500000000 kept")
    assert "kept" in names_in(refusal(box))


def test_so_is_one_in_the_same_second_where_timestamps_have_only_seconds(make_box):
    box = make_box("root")
    if box.bare("sh", "-c", "truncate -s 8M ../disk && /sbin/mkfs.ext2 -qI 128 ../disk && "
                            "unshare -m mount -o loop ../disk .").returncode != 0:
        pytest.skip("no filesystem image can be mounted here")
    said = succeeded(box.bare("unshare", "-m", "sh", "-ec", """mount -o loop ../disk .; cd "$PWD"
        for name in a b c; do
          echo old >$name; cordon run -- sh -c "echo new >$name"; echo own >$name
          cordon undo || echo "$? $(cat $name)"
        done"""))
    assert said == "1 own\n" * 3


def test_a_write_through_a_name_that_then_went_is_redone(box):
    box.setup("echo old >a; ln a b")
    before = tree(box)
    step(box, "echo new >a; rm a")
    undo(box)
    assert differences(tree(box), before) == {}
    succeeded(box.cordon("redo"))
    assert texts(box) == {"b": "new\n"}


def test_so_is_a_change_of_mode(box):
    box.setup("echo old >a; ln a b")
    step(box, "chmod 604 a; rm a")
    after = tree(box)
    undo(box)
    succeeded(box.cordon("redo"))
    assert differences(tree(box), after) == {}


@pytest.mark.parametrize("script", ["ln a b; echo new >b", "ln a b; rm a; echo new >>b"])
def test_force_takes_back_a_write_through_a_name_that_the_person_removed_or_says_that_it_cannot(box, script):
    box.setup("echo old >a")
    step(box, script)
    box.setup("rm b")
    done = box.cordon("undo", "--force")
    assert (done.returncode == 0) == (texts(box) == {"a": "old\n"}) and done.returncode in (0, 1), done.stderr


@pytest.mark.parametrize("split", ["sed -i s/x/x/ a", "cp -p a t; mv t a"])
def test_a_write_goes_back_under_the_name_that_has_kept_the_file(box, split):
    box.setup("mkdir deep; seq 3 >a; ln a deep/b")
    step(box, "echo 4 >>a")
    box.setup(split)
    undo(box)
    assert texts(box) == {"a": "1\n2\n3\n", "deep/b": "1\n2\n3\n"}


def test_force_gets_past_an_edit_where_a_linked_file_comes_back(box):
    box.setup("seq 9 >a")
    before = tree(box)
    step(box, "mv a b; seq 11 19 >a; ln b c")
    box.setup("sed -i s/15/mine/ a")
    undo(box, "--force")
    assert differences(tree(box), before) == {}


def test_a_conflict_is_named_where_the_file_is_now(box):
    box.setup("mkdir old; echo 1 >old/f")
    step(box, "echo 2 >old/f; mv old new")
    box.setup("echo mine >new/f")
    assert "new/f" in names_in(refusal(box)) & names_in(box.cordon("undo", "--force").stderr)


@pytest.mark.parametrize("turns", [
    ["echo 1 >edited; ln edited link", "echo 2 >link; sed -i s/2/3/ link", "echo mine >edited"],
    ["mkdir d; seq 9 >d/f", "echo 10 >>d/f; mv d/f edited", "mv edited kept; echo mine >edited; mv d e",
     "mkdir d; seq 5 >d/f", "echo 6 >>d/f"]], ids=["link", "move"])
def test_force_names_an_edit_that_it_reaches_by_another_name(box, turns):
    for number, script in enumerate(turns):
        step(box, script) if number % 2 else box.setup(script)
    forced = box.cordon("undo", "--since", "1", "--force")
    assert "overwrote" in forced.stderr and ("edited" in names_in(forced.stderr) or "mine\n" in texts(box).values())


def test_the_diff_shows_a_file_that_was_edited_later(box):
    box.setup("echo old >f")
    step(box, "echo new >f")
    box.setup("echo mine >f")
    diff = succeeded(box.cordon("changes", "1", "--diff"))
    assert "-old\n+new\n" in diff and "mine" not in diff


# Several steps.

def test_a_range_is_previewed_and_goes_back_as_one_step(box):
    for name in ("w1", "w2", "w3", "w4"):
        step(box, f"echo 1 >{name}")
    before = tree(box), history(box)
    assert names_in(undo(box, "2..3", "--preview")) & set(texts(box)) == {"w2", "w3"}
    assert (tree(box), history(box)) == before
    undo(box, "2..3")
    assert sorted(texts(box)) == ["w1", "w4"] and len(history(box)) == 5
    succeeded(box.cordon("redo"))
    undo(box, "--since", "1")
    assert texts(box) == {}
    succeeded(box.cordon("redo"))
    assert differences(tree(box), before[0]) == {}


def test_after_a_range_has_gone_back_and_forth_its_last_step_comes_off_alone(box):
    box.setup("echo text >f")
    step(box, "chmod 604 f")
    between = tree(box)
    step(box, "rm f")
    undo(box, "1..2")
    succeeded(box.cordon("redo"))
    undo(box, "2")
    assert differences(tree(box), between) == {}


def test_a_refusal_prunes_nothing(box):
    box.configure("[history]\nmax_steps = 5")
    box.setup("echo precious >notes; echo 0 >settings")
    step(box, "rm notes; echo 1 >settings")
    for turn in range(4):
        step(box, f"echo {turn} >f")
    box.setup("echo mine >settings")
    refusal(box, "--since", "1")
    undo(box, "1", "--path", "notes")
    assert texts(box) == {"notes": "precious\n", "settings": "mine\n", "f": "3\n"}


# git's files.

def test_a_refresh_of_the_index_does_not_stand_in_the_way(box):
    box.setup(REPOSITORY + "echo work >>code")
    step(box, "git reset -q --hard")
    index = (box.ws / ".git/index").read_bytes()
    box.setup("touch -d @500000000 .gitignore; git status")
    assert (box.ws / ".git/index").read_bytes() != index
    undo(box)
    assert texts(box)["code"].endswith("work\n") and box.setup("git status --short") == " M code\n"


def test_nor_is_it_a_step(box):
    box.setup(REPOSITORY + "touch -d @500000000 code")
    index = (box.ws / ".git/index").read_bytes()
    step(box, "git status")
    assert (box.ws / ".git/index").read_bytes() != index and history(box) == []


def test_what_the_person_staged_afterwards_is_never_dropped(box):
    box.setup(REPOSITORY + "echo 1 | tee theirs >mine")
    step(box, "git add theirs")
    box.setup("git add mine")
    done = box.cordon("undo")
    assert (done.returncode, box.setup("git diff --cached --name-only")) in [(0, "mine\n"), (1, "mine\ntheirs\n")]


def test_a_commit_made_afterwards_is_never_dropped(box):
    box.setup(REPOSITORY)
    step(box, "echo theirs >>code; git commit -qam theirs")
    box.setup("git commit -q --allow-empty -m mine")
    assert "refs/heads/main" in refusal(box)


COMMIT = "echo agent >>code; git commit -qam agent"


@pytest.mark.parametrize("before, script, later, named", [
    (":", "git branch side", "git checkout -q side", "refs/heads/side"),
    (":", "git branch side", "git worktree add -q other side", "refs/heads/side"),
    (":", COMMIT, "git checkout -qb mine", "HEAD"),
    ("git branch side", "git checkout -q side", "echo x >mine; git add mine; git commit -qm mine", "refs/heads/side"),
    ("git branch side", "git checkout -q side", "git commit -qm mine --allow-empty; git gc -q", "refs/heads/side"),
    ("git pack-refs --all", COMMIT, "git pack-refs --all", "refs/heads/main")])
def test_a_branch_does_not_go_back_from_under_what_the_person_did_next(box, before, script, later, named):
    box.setup(REPOSITORY + before)
    step(box, script)
    box.setup(f"sleep 0.02; {later}")
    said = refusal(box)
    assert f".git/{named}" in names_in(said) and "--except .git leaves" in said


@pytest.mark.parametrize("script, later", [(COMMIT, "git pack-refs --all"),
                                           (COMMIT, "git checkout -qb side; git checkout -q main"),
                                           (f"git checkout -qb side; {COMMIT}", "git checkout -q main")])
def test_a_commit_goes_back_after_what_leaves_its_branch_the_same(box, script, later):
    box.setup(REPOSITORY)
    step(box, script)
    box.setup(f"sleep 0.02; {later}")
    undo(box)
    box.setup('[ "$(git log --format=%s; git status --porcelain)" = first ]')


def test_gits_config_is_merged_by_key(box):
    box.setup(REPOSITORY + "git config user.name old")
    step(box, "git config user.name theirs; git config branch.main.rebase true")
    box.setup("git config user.email mine@example.invalid; git config pull.ff only")
    undo(box)
    assert box.setup("git config --local --get-regexp '^(user|branch|pull)' | sort").splitlines() == [
        "pull.ff only", "user.email mine@example.invalid", "user.name old"]


def test_but_one_key_that_both_set_is_a_conflict(box):
    box.setup(REPOSITORY)
    step(box, "git config user.name theirs")
    box.setup("git config user.name mine")
    assert ".git/config" in names_in(refusal(box))


def test_an_edit_is_not_buried_under_its_commit(box):
    box.setup(REPOSITORY)
    changes = box.result("echo more >>code; git commit -qam more")["changes"]
    assert (changes["created"], changes["modified"], changes["paths"][0]["path"]) == (0, 1, f"{box.ws}/code")
    listed = succeeded(box.cordon("changes")).splitlines()[1:]
    assert len(listed) == 2 and "code" in listed[0] and "git" in listed[1]


# Which project a step belongs to.

@pytest.mark.parametrize("start", ["git init -q", "true"], ids=["repository", "plain"])
def test_the_history_follows_a_rename_and_a_newcomer_inherits_nothing(box, start):
    first, second = box.mkdir(box.ws / "first"), box.ws / "second"
    box.setup(f"{start}; echo key >.env", cwd=first)
    step(box, "rm .env", cwd=first)
    box.setup(f"mv first second; mkdir first; cd first; {start}")
    assert history(box, cwd=first) == [] and box.cordon("undo", cwd=first).returncode == 125
    assert f'"{second}/.env"' in succeeded(box.cordon("changes", "--json", cwd=second))
    undo(box, cwd=second)
    assert texts(box) == {"second/.env": "key\n"}


def test_nor_does_one_that_gets_the_same_inode(box):
    project = box.mkdir(box.ws / "project")
    step(box, "echo theirs >f", cwd=project)
    box.setup("rm -r project; mkdir project")
    assert history(box, cwd=project) == []


def test_a_repository_shares_one_history_with_its_subdirectories(box):
    box.setup(REPOSITORY + "mkdir web; echo mine >web/notes")
    step(box, "echo wanted >feature")
    step(box, "rm notes", cwd=box.ws / "web")
    assert history(box, cwd=box.ws / "web") == history(box)
    undo(box)
    assert (texts(box)["web/notes"], texts(box)["feature"]) == ("mine\n", "wanted\n")


@pytest.mark.parametrize("before, script", [("true", "git init -q"), (REPOSITORY, "rm -rf .git; git init -q")])
def test_the_history_outlasts_a_new_repository(box, before, script):
    box.setup(before + "\necho mine >notes")
    step(box, "rm notes")
    step(box, script)
    undo(box, "1")
    assert texts(box)["notes"] == "mine\n"


# Notes.

INSERT = "python3 -c \"import sqlite3; sqlite3.connect('app.db').executescript('{}')\""


@pytest.mark.parametrize("script", [
    "echo again >>code", "sed -i s/^3$/three/ code", "echo again >>draft", "git stash -qu", "mv draft final",
    "git add -A; git commit -qm all", "rm -r node_modules", INSERT.format("insert into t values (1)")])
def test_ordinary_work_on_what_git_does_not_have_gets_no_note(box, script):
    box.setup(REPOSITORY + "echo edited >>code; seq 5 >draft; mkdir node_modules; echo 1 >node_modules/index.js; "
              + INSERT.format("create table t (a)"))
    done = box.sh(script)
    assert (done.returncode, done.stderr, len(history(box))) == (0, "", 1)


def test_the_note_names_the_worst_loss(box):
    box.setup(REPOSITORY + "echo edited >>code; echo key >.env; mkdir build; echo 1 >build/a.o; echo 1 >.cache.log")
    [note] = box.result("git reset -q --hard; git clean -qfdx")["changes"]["notes"]
    assert "'.env'" in note and "cordon undo 1" in note


def test_a_lost_repository_gets_a_note_even_if_a_new_one_takes_its_place(box):
    box.setup(REPOSITORY)
    notes = box.result("rm -rf .git 2>/dev/null; git init -q")["changes"]["notes"]
    assert box.setup("git log --oneline --all") == "" and any("cordon undo 1" in note for note in notes)
    undo(box)
    assert box.setup("git fsck --strict --no-progress 2>&1; git log --format=%s") == "first\n"

"""Following a suggestion lets the command through in one round, and loses nothing; or there is no suggestion.

Each command is tried in each place. `Box.result` also checks the form of every suggestion in the other suites.
"""
import pytest

LAYOUT = """mkdir -p "$1"; cd "$1"; mkdir -p d/e empty; echo kept >f; echo kept >d/f; echo kept >d/e/f
echo 1 >pid.lock; seq 99 >yarn.lock"""
# $p is the place. What these remove is the user's data.
DELETING = ["rm $p/f", "rm $p/yarn.lock", "rm -r $p/d", "rm -r $p", "find $p -name f -delete",
            "touch $p/new; rm -r $p/d"]
OTHERS = [
    "echo more >>$p/f", "echo new >$p/new", "chmod 600 $p/f", "truncate -s 1 $p/f", "mkdir -p $p/a/b && touch $p/a/b/f",
    "echo new >$p/f.tmp && mv $p/f.tmp $p/f", "t=$(mktemp -p $p) && mv $t $p/f", "t=$(mktemp -d -p $p) && rmdir $t",
    "mkdir $p/job.lock && rmdir $p/job.lock", "echo 2 >$p/pid.lock && rm $p/pid.lock", "rm $p/pid.lock",
    "echo more >>$p/yarn.lock", "mv $p/f $p/g", "mv $p/d $p/moved", "mv $p/d/f $p/d/e/g", "mv $p $p.old",
    "cp own $p/f", "cp -r source $p/copy && test -e $p/copy/f", "mv own $p/f", "ln -s f $p/link", "rmdir $p/empty",
    "tar -cf - source | tar -xf - -C $p", "mkfifo $p/fifo"]
# The place, the flags with {} for it, and whether every refusal there has a grant that deserves to be suggested.
PLACES = {
    "outside": ("../out/{}", [], True),
    "read-only": ("{}", ["--mode=read-only"], True),
    "protected": ("{}", ["--protect={}"], True),
    "protected files": ("{}", ["--protect={}/f", "--protect={}/d/f"], False),
    "hidden files": ("{}", ["--hide={}/f", "--hide={}/d/f"], False),
    "hidden outside": ("../out/{}", ["--hide=../out/{}/f", "--hide=../out/{}/d/f"], False),
}
# Where files outside are hidden too, these meet that guard only after the first refusal has been lifted.
MEET_A_SECOND_GUARD = ["echo new >$p/f.tmp && mv $p/f.tmp $p/f", "t=$(mktemp -p $p) && mv $t $p/f", "mv $p/d $p/moved",
                       "mv $p $p.old"]


@pytest.mark.parametrize("place", PLACES)
def test_a_suggestion_works_at_once_or_is_not_given(make_box, place):
    box = make_box(backend="namespace")
    pattern, guards, has_grants = PLACES[place]
    scripts = {f"place-{number}/top": script for number, script in enumerate(DELETING + OTHERS)}
    box.setup("".join(f"(set -- {pattern.format(name)}; {LAYOUT})\n" for name in scripts) + "mkdir source; :>source/f")
    faults = []
    for name, script in scripts.items():
        box.write(box.ws / "own", "own")
        flags, env = [flag.format(name) for flag in guards], {"p": pattern.format(name)}
        first = box.result(script, flags, env=env)["sandbox"]
        suggested = first["suggested_writes"]
        if script in DELETING and place not in ("read-only", "protected", "protected files"):
            if suggested:
                faults.append((script, "hands over", suggested))
        elif suggested:
            retry = box.result(script, [*flags, *(f"--write={path}" for path in suggested)], env=env)
            if place == "hidden outside" and script in MEET_A_SECOND_GUARD:
                assert {denial["rule"] for denial in retry["sandbox"]["denials"]} == {"hide"}, script
            elif retry.get("exit_code") != 0 or retry["sandbox"]["denied"]:
                faults.append((script, "fails with", suggested, retry.get("stderr") or retry))
        elif has_grants:
            faults.append((script, "has no suggestion", first["notes"]))
        if first["denied"] and not suggested and not first["notes"]:
            faults.append((script, "is not explained"))
    assert not faults, "\n".join(map(str, faults))


def test_a_directory_that_holds_a_hidden_file_is_explained(box):
    box.write(box.ws / "api/.env", "KEY=made-up")
    facts = box.result("mv api server", ["--hide", "@dotenv"])["sandbox"]
    assert facts["suggested_writes"] == [] and f"while '{box.ws}/api/.env' in it is guarded" in facts["notes"][0]

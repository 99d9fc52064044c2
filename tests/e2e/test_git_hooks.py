"""When a command may install hooks. Scripts stand in for the managers here; tests/tools has the real ones."""
import pytest

from git_layouts import use_chosen_git

HUSKY = ("git config core.hooksPath .husky/_ && mkdir -p .husky/_ && rm -f .husky/_/h && echo true >.husky/_/h && "
         "chmod +x .husky/_/h")


@pytest.fixture
def user(box):
    use_chosen_git(box)
    box.setup("git init -q")
    return box


def said(result):
    assert (result["exit_code"], result["sandbox"]["denied"]) == (0, False), result
    return "\n".join(result["sandbox"]["notes"])


def test_huskys_hooks_are_named_when_they_change(each_host):
    box = each_host
    box.setup("git init -q; mkdir .husky")
    assert "git will run the hooks in '.husky/_' outside" in said(box.result(HUSKY))
    again = box.result(HUSKY)
    assert (said(again), again["changes"]["notes"]) == ("", [])
    assert "changed '.husky/_/h'" in said(box.result("echo other >.husky/_/h", flags=["--no-undo"]))
    assert said(box.result(f"rm -r .husky/_; {HUSKY}")) and box.setup("cat .husky/_/h") == "true\n"


@pytest.mark.parametrize("before, script, flags", [
    (":", f"mkdir .husky; {HUSKY}", []),
    ("mkdir .husky mine", "git config core.hooksPath mine", []),
    ("mkdir .husky; git config core.hooksPath mine", HUSKY, []),
    ("mkdir .husky; git config --global core.hooksPath /mine", HUSKY, []),
    ("mkdir .husky", HUSKY, ["--protect", ".git/hooks"]),
    (f"mkdir .husky; {HUSKY}", "git config --unset core.hooksPath", []),
    (f"mkdir .husky; {HUSKY}", "echo other >.husky/_/h", ["--protect", ".husky"]),
    ("touch lefthook.yml", "echo x >.git/hooks/pre-commit", []),
])
def test_other_hooks_stay_as_they_are(user, before, script, flags):
    state = "cat .git/config; ls .git/hooks; cat .husky/_/h || true"
    user.setup(before)
    expected = user.setup(state)
    assert user.result(script, flags=flags)["sandbox"]["denied"] and user.setup(state) == expected


@pytest.mark.parametrize("config, install", [
    (".pre-commit-config.yaml", "echo 'echo true >.git/hooks/post-checkout' >pre-commit; sh pre-commit"),
    (".githooks", "git config core.hooksPath .githooks"), (".husky", HUSKY)], ids=["pre-commit", "githooks", "husky"])
def test_a_manager_that_a_command_added_counts_once_the_user_touches_it(user, config, install):
    said(user.result(f"{'touch' if config.endswith('yaml') else 'mkdir'} {config}"))
    assert user.result(install)["sandbox"]["denied"]
    # A file's times lag by a tick of the clock, either way.
    user.setup(f"sleep 0.05; touch {config}; sleep 0.05")
    said(user.result(f"touch {config}"))
    assert "outside the sandbox" in said(user.result(install))


@pytest.mark.parametrize("complaint, is_harmless", [
    (r'"\nIt is missing.\n"', True), (r'"\n$(touch planted)"', False), (r'"\n"; touch planted; echo "\n"', False),
    (r'"\n\""; touch planted; "\""', False)])
def test_a_hook_from_git_lfs_may_only_start_it(user, complaint, is_harmless):
    user.write(user.ws / "text", "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { echo >&2 "
                                 + complaint + '; exit 2; }\ngit lfs pre-push "$@"\n')
    result = user.result("cp /bin/cp git-lfs; ./git-lfs text .git/hooks/pre-push; touch next")
    assert (user.ws / ".git/hooks/pre-push").exists() == is_harmless != result["sandbox"]["denied"]

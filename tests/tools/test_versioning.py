"""Hook managers, Git LFS, the newest git, Mercurial and jj: their own work needs no flag, and plants nothing."""
import pytest

from toolchains import INSTALLED

COMMIT = "git add -A; git commit -qm next"


@pytest.fixture(params=["namespace", "landlock"])
def user(box, request):
    box.backend = request.param
    box.env["PATH"] = f"{INSTALLED}/versioning/bin:{box.env['PATH']}"
    box.env.update(HGUSER="test", JJ_USER="test", JJ_EMAIL="test@example.invalid")
    box.write(box.home / ".gitconfig", "[init]\ndefaultBranch = main\n[maintenance]\nauto = false\n")
    return box


def notes_of(box, script, **options):
    """It must succeed, with nothing refused."""
    result = box.result(f"set -e; {script}", **options)
    assert (result["exit_code"], result["sandbox"]["denied"]) == (0, False), result
    return "\n".join(result["sandbox"]["notes"] + result["changes"]["notes"])


def assert_kept(box, *names):
    for name in names:
        result = box.result(f"echo '#' >>{name}")
        assert result["exit_code"] != 0 and [each["rule"] for each in result["sandbox"]["denials"]] == ["protect"], name


@pytest.mark.parametrize("install, config, text", [
    ("lefthook install -f", "lefthook.yml", "pre-commit: {commands: {log: {run: touch ran}}}"),
    ("pre-commit install", ".pre-commit-config.yaml",
     "repos: [{repo: local, hooks: [{id: a, name: a, language: system, entry: touch ran, pass_filenames: false}]}]"),
], ids=["lefthook", "pre-commit"])
def test_a_projects_hook_manager_installs_its_hooks(user, install, config, text):
    user.setup("git init -q")
    assert user.result(f"echo '{text}' >{config}; {install}")["sandbox"]["denied"]
    assert user.result(install)["sandbox"]["denied"]
    user.setup(f"sleep 0.05; touch {config}")
    assert notes_of(user, install).count("'.git/hooks/pre-commit'") == 1
    assert notes_of(user, install) == ""
    user.setup(f"{COMMIT}; rm ran")
    assert_kept(user, ".git/hooks/pre-commit")

    user.setup("echo mine >.git/hooks/pre-commit")
    assert user.result(install)["sandbox"]["denied"]
    assert (user.ws / ".git/hooks/pre-commit").read_text() == "mine\n"


def test_git_lfs_from_its_install_to_a_push(user):
    user.setup("git init -q; git init -q --bare ../out; git remote add origin file://$PWD/../out")
    notes = notes_of(user, f"git lfs install --local; git lfs track '*.bin'; echo big >a.bin; {COMMIT}")
    assert "4 files in '.git/hooks'" in notes
    assert user.setup("git lfs ls-files -n; git lfs update") == "a.bin\nUpdated Git hooks.\n"
    assert notes_of(user, "git push -qu origin main", flags=["--write", user.out]) == ""
    assert len([path for path in (user.out / "lfs/objects").rglob("*") if path.is_file()]) == 1
    assert_kept(user, ".git/hooks/pre-push")


def test_git_lfs_in_a_clone_that_has_no_hooks_yet(user):
    user.setup(f"git init -q; git lfs install; git lfs track '*.bin'; {COMMIT}; rm .git/hooks/*")
    notes_of(user, f"echo big >a.bin; {COMMIT}")
    assert len(list((user.ws / ".git/hooks").iterdir())) == 4


def test_the_newest_git_sets_what_its_options_need(user):
    user.setup(f"cd ../out; git init -q; git config uploadpack.allowFilter true; echo >f; {COMMIT}")
    user.setup("git clone -q ../out .")
    notes_of(user, "git worktree add -q --relative-paths side; git fetch -q --filter=blob:none; "
                   "git config pull.rebase interactive; git worktree remove side")
    assert user.setup("git config extensions.relativeWorktrees; git config remote.origin.promisor") == "true\ntrue\n"


def test_mercurial_works_and_what_it_obeys_is_protected(user):
    user.setup(r"""hg init; printf '%%include ../more.rc\n' >.hg/hgrc; echo true >check; chmod +x check
        printf '[hooks]\npre-commit = ./check now\n' >more.rc""")
    assert notes_of(user, "echo 1 >f; hg ci -qAm one; hg branch -q b; hg ci -qm two; hg update -q default") == ""
    assert_kept(user, ".hg/hgrc", ".hg/hgrc-not-shared", ".hg/sharedpath", "more.rc", "check")
    assert user.result("mv .hg aside")["sandbox"]["denied"]
    assert "'copy/.hg/hgrc'" in notes_of(user, "hg clone -q . copy")


@pytest.mark.parametrize("flag, store", [("--colocate", ".git"), ("--no-colocate", ".jj/repo/store/git")])
def test_jj_works_and_what_it_obeys_is_protected(user, flag, store):
    user.setup(f"jj git init {flag}; jj config set --repo ui.color never")
    notes_of(user, "echo 1 >f; jj commit -m one; jj bookmark create -r @- b; jj new b; jj undo; jj log")
    assert_kept(user, ".jj/repo/config.toml", ".jj/repo/config-id", ".jj/workspace-config.toml",
                ".jj/repo/store/git_target", f"{store}/config", f"{store}/hooks/pre-push")

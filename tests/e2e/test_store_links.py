"""Hard links between a project and a tool's store, as pnpm and uv make them."""
import os

import pytest

from box import USERS
from sessions import succeeded


def facts(path):
    status = path.stat()
    return path.read_text(), status.st_mode, status.st_mtime_ns


@pytest.fixture
def stored(each_host):
    """A file of the store, which is `node_modules/p/index.js` too."""
    box = each_host
    stored = box.write(box.home / ".local/share/pnpm/store/files/ab", "clean\n", 0o640)
    box.setup(f"mkdir -p node_modules/.pnpm/p; ln -s .pnpm/p node_modules; ln {stored} node_modules/p/index.js")
    return stored


@pytest.mark.parametrize("script, text, mode", [
    ("echo patched >>node_modules/p/index.js", "clean\npatched\n", 0o640),
    ("cd node_modules/.pnpm/p; echo patched >index.js", "patched\n", 0o640),
    ("chmod 755 node_modules/p/index.js", "clean\n", 0o755)])
def test_a_change_reaches_the_projects_file_alone(each_host, stored, script, text, mode):
    box, before, file = each_host, facts(stored), each_host.ws / "node_modules/p/index.js"
    succeeded(box.sh(script))
    assert (file.read_text(), file.stat().st_mode & 0o777, facts(stored)) == (text, mode, before)
    assert os.listdir(file.parent) == ["index.js"]
    succeeded(box.cordon("undo"))
    assert facts(file) == facts(stored) == before


def test_the_projects_own_links_stay_links(box):
    box.setup("echo one >a; ln a b")
    assert box.sh("echo two >>a; cat b").stdout == "one\ntwo\n"


@pytest.mark.parametrize("user", USERS)
def test_a_link_from_a_cache_is_to_the_workspaces_own_copy(make_box, user):
    box = make_box(user, "namespace")
    cached = box.write(box.home / ".cache/uv/f", "one\n", 0o755)
    before = facts(cached)
    result = box.result('ln ~/.cache/uv/f a && echo "$UV_LINK_MODE"')
    assert (result["stdout"], result["sandbox"]["denials"]) == ("\n", [])
    assert facts(box.ws / "a") == before and cached.stat().st_nlink == 1 and (box.ws / "a").stat().st_nlink == 2
    succeeded(box.cordon("undo"))
    assert os.listdir(box.ws) == []

    assert box.sh("ln ~/.cache/uv/f a; echo patched >>a; ln ~/.cache/uv/f b; cat b").stdout == "one\n"
    assert facts(cached) == before
    box.write(cached, "two\n", 0o755)
    assert box.sh("ln ~/.cache/uv/f c; ln ~/.cache/uv/f c || cat b c").stdout == "one\ntwo\n"
    assert box.sh('echo "$UV_LINK_MODE"', flags=["--no-watch"]).stdout == "copy\n"


def test_a_link_from_a_cache_obeys_the_policy(make_box):
    box = make_box(backend="namespace")
    box.write(box.home / ".npm/f"), box.write(box.home / ".npm/secret", "secret\n"), box.mkdir(box.ws / "kept")
    script = f"ln -s {box.out} away; for to in away kept {box.out}; do ln ~/.npm/f $to/f; done; ln ~/.npm/secret s"
    box.sh(script, flags=["--protect", "kept", "--hide", "~/.npm/secret"])
    box.sh("ln ~/.npm/f dry", flags=["--dry-run"])
    assert (os.listdir(box.out), os.listdir(box.ws / "kept"), sorted(os.listdir(box.ws))) == ([], [], ["away", "kept"])


@pytest.mark.parametrize("kind", ["granted before", "protected now", "read-only now"])
def test_a_link_from_a_cache_is_no_name_for_a_file_that_may_not_be_written(make_box, kind):
    box = make_box(backend="namespace")
    box.write(box.home / ".npm/f", "clean\n"), box.mkdir(box.ws / "kept"), box.mkdir(box.ws / "open")
    installed, first, second = {
        "granted before": (box.out / "f", ["--write", str(box.out)], []),
        "protected now": (box.ws / "kept/f", [], ["--protect", "kept"]),
        "read-only now": (box.ws / "kept/f", [], ["--mode", "read-only", "--write", "open"])}[kind]
    succeeded(box.sh(f"ln ~/.npm/f {installed} || cp ~/.npm/f {installed}", flags=first))
    succeeded(box.sh("ln ~/.npm/f open/f || cp ~/.npm/f open/f; echo patched >>open/f", flags=second))
    assert installed.read_text() == "clean\n"


def test_calls_with_one_policy_share_their_copies(make_box):
    box = make_box(backend="namespace")
    box.write(box.home / ".npm/f")
    succeeded(box.sh("ln ~/.npm/f a")), succeeded(box.sh("ln ~/.npm/f b"))
    assert (box.ws / "a").samefile(box.ws / "b")
    assert "cross-device" in box.sh("ln ~/.npm/f $TMPDIR/f", flags=["--temp", "private"]).stderr

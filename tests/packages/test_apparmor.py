"""The AppArmor profile. It is never loaded: the hook runs in a namespace, with a parser that only checks."""
import shlex
import subprocess

import pytest

from conftest import BUILD, SOURCE, call, package
from other_hosts import RESTRICTS, with_files


@pytest.fixture(scope="module")
def parser():
    """Debian 12's own is older than the rule on user namespaces."""
    call(SOURCE / "tests/packages/unpack-apparmor", BUILD)
    root = BUILD / "hosts/apparmor"
    (loader,) = root.glob("usr/lib/*-linux-gnu/ld-linux*")
    return shlex.join(map(str, [
        loader, "--library-path", loader.parent, root / "usr/sbin/apparmor_parser", "--config-file=/dev/null",
        "--base", root / "etc/apparmor.d", "--kernel-features", root / "etc/apparmor.d/abi/4.0",
        "--skip-kernel-load", "--skip-cache", "--quiet"]))


def test_the_package_runs_the_hook(place):
    call("dpkg-deb", "--control", package("*.deb"), place)
    hook = (SOURCE / "packaging/apparmor-hook").read_text()
    assert (place / "postinst").read_text() == (place / "prerm").read_text() == hook


def test_the_hook_acts_only_where_apparmor_restricts_and_leaves_nothing_broken(parser, tarball, place):
    tools, profiles = place / "tools", place / "etc/apparmor.d"
    tools.mkdir(), profiles.mkdir(parents=True)
    (tools / "awk").symlink_to(call("realpath", "/usr/bin/awk").strip())
    (tools / "apparmor_parser").write_text(f'#!/bin/sh\necho "$1"\ntest -z "$BROKEN" && {parser} "$2"\n')
    (tools / "apparmor_parser").chmod(0o755)

    def hook(action, files=RESTRICTS, **env):
        prefix = with_files(files, f"mount --bind {profiles.parent} /etc")
        env.update(PATH=f"{tools}:/usr/bin", HOME=str(place), CORDON_PREFIX=str(tarball))
        done = subprocess.run([*prefix, SOURCE / "packaging/apparmor-hook", action], text=True, capture_output=True,
                              env=env)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr, [path.read_text() for path in profiles.iterdir()]

    assert hook("configure", {}) == hook("configure", DESTDIR="/stage") == ("", [])
    said, [profile] = hook("configure")
    assert said == "--replace\n" and f'"{tarball}/bin/cordon-launch" flags=(unconfined) {{\n  userns,\n}}' in profile
    assert hook("remove") == ("--remove\n", [])
    said, left = hook("configure", BROKEN="1")
    assert "'cordon doctor' says" in said and left == []

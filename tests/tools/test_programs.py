"""Programs that keep no downloads, but ask more of the system: a browser, ssh, the JVM and CPython's own tests."""
import json
import re
import socket
import subprocess
from pathlib import Path

import pytest

from box import wait_until
from registry import ADDRESS, HOST
from test_toolchains import SETTINGS, STRICT, contents
from toolchains import CONDA, PYTHON

CHROMIUM = "chromium --headless --disable-gpu --disable-background-networking --disable-component-update " \
           "--no-first-run --dump-dom"
CPYTHON_SUITES = ["test_os", "test_posix", "test_shutil", "test_tempfile", "test_subprocess", "test_pathlib"]


def quiet_output(box, script, flags=(), **options):
    result = box.result(script, flags=flags, **options)
    assert (result["exit_code"], result["sandbox"]["denied"], result["sandbox"]["notes"]) == (0, False, []), \
        json.dumps(result, indent=1)
    return result["stdout"]


def test_cpythons_own_tests_pass_wherever_they_pass_outside(box, record_property):
    def passed(done):
        return set(re.findall(r"^test\S* \((\S+)\)(?:\n.*)? \.\.\. ok$", done.stdout, re.MULTILINE))
    argv = ["/usr/bin/python3", "-m", "test", "-v", "-j3", *CPYTHON_SUITES]
    outside = passed(box.bare(*argv))
    inside = passed(box.run(*argv, flags=SETTINGS["namespace"]))
    assert len(outside) > 1000 and outside - inside == set()
    record_property("remark", f"CPython: {len(outside)} tests pass outside, and all of them inside")


def test_headless_chromium(box, registry, record_property):
    page = f"{registry.url}/page/"
    assert "I am a page" in box.setup(f"{CHROMIUM} {page}")
    untouched = contents(box.home)
    for setting, flags in SETTINGS.items():
        result = box.result(f"{CHROMIUM} --no-sandbox {page}", flags=flags)
        # It calls its maker whatever it is told, and a host list is meant to stop that.
        unexpected = [denial for denial in result["sandbox"]["denials"]
                      if not denial["benign"] and (denial["rule"], setting) != ("network", "strict")]
        assert (result["exit_code"], "I am a page" in result["stdout"], unexpected) == (0, True, []), result
    assert contents(box.home) == untouched
    with_its_own = box.result(f"{CHROMIUM} {page}")
    assert with_its_own["exit_code"] != 0 and "--no-sandbox" in " ".join(with_its_own["sandbox"]["notes"])
    version = box.setup("chromium --version").split()[1]
    record_property("row", f"| Chromium {version}, headless, with `--no-sandbox` | works | works | works | works |")


@pytest.mark.parametrize("setting", SETTINGS)
def test_tools_that_only_keep_house_are_silent(box, setting):
    box.write(box.ws / "B.java", "class B {")
    assert box.run("go", "version", flags=SETTINGS[setting]).stderr == ""
    result = box.result("javac B.java", flags=SETTINGS[setting])
    assert (result["exit_code"], result["sandbox"]["denied"], result["sandbox"]["notes"]) == (1, False, [])


def copy_tree(source, target):
    can_link = source.stat().st_dev == target.parent.stat().st_dev
    subprocess.run(["cp", "-al" if can_link else "-a", source.resolve(), target], check=True)


@pytest.mark.parametrize("place", [".nvm/versions/node/v1", "opt/own"])
def test_real_programs_that_are_installed_in_a_private_home(box, place):
    installation = box.mkdir((box.home / place).parent) / Path(place).name
    copy_tree(CONDA, installation)
    box.env["PATH"] = f"{installation}/bin:/usr/bin:/bin"
    script = "node -p process.execPath; npm --version >/dev/null && python -c 'import ssl; print(ssl.__file__)'"
    for flags in SETTINGS.values():
        assert [line.startswith(str(installation)) for line in quiet_output(box, script, flags).split()] == [True, True]


def test_mise_runs_the_version_that_a_project_names(box):
    """It cannot download here, so the installation is put where it would have put it."""
    box.ws = box.mkdir(box.home / "code/app")
    node = box.mkdir(box.home / ".local/share/mise/installs/node") / "24.0.0"
    copy_tree(CONDA, node)
    box.mkdir(box.home / ".local/bin")
    (box.home / ".local/bin/mise").symlink_to(node / "bin/mise")
    box.env["PATH"] = f"{box.home}/.local/share/mise/shims:{box.home}/.local/bin:/usr/bin:/bin"
    # About one start in a hundred would prune its cache, and warn that it cannot.
    box.env["MISE_CACHE_PRUNE_AGE"] = "0s"
    box.write(box.ws / "mise.toml", '[tools]\nnode = "24.0.0"\n[env]\nFROM = "project"\n')
    box.setup("mise trust -q; mise reshim; node -v")
    show = "node -p 'process.execPath + process.env.FROM'"
    script = f'{show}; mise exec -- {show}; PATH=~/.local/bin:/usr/bin; eval "$(mise env -s bash)"; {show}'
    for flags in SETTINGS.values():
        assert quiet_output(box, script, flags).split() == [f"{node}/bin/nodeproject"] * 3


def test_fakeroot_unpacks_an_archive_of_another_owner(box):
    box.setup("echo x >f; tar cf a.tar --owner=7 --group=7 f; rm f")
    assert quiet_output(box, "fakeroot sh -ec 'tar xf a.tar; stat -c %u f'") == "7\n"


def test_the_jvm_reaches_a_listed_host_and_writes_its_temp_file(box, registry):
    box.write(box.ws / "Get.java", """class Get { public static void main(String[] a) throws Exception {
        java.io.File.createTempFile("abc", null);
        new java.net.URI(a[0]).toURL().openStream().transferTo(System.out);
        System.out.print(System.getProperty("mine")); } }""")
    output = quiet_output(box, f"java Get.java {registry.url}/page/", STRICT, env={"JAVA_TOOL_OPTIONS": "-Dmine=kept"})
    assert output.endswith("</script>kept")


def test_httpx_reaches_a_listed_host(box, registry):
    script = f"{PYTHON} -c 'import httpx; print(httpx.get(\"{registry.url}/page/\").status_code)'"
    assert quiet_output(box, script, STRICT) == "200\n"


@pytest.mark.parametrize("own_setting", ["git config --global core.sshCommand 'ssh -F ../out/config'", "variable"])
def test_git_over_ssh_reaches_a_listed_host_with_the_users_own_command(box, own_setting):
    with socket.create_server((ADDRESS, 0)) as free:
        port = free.getsockname()[1]
    box.setup("git init -q source; git -C source commit -q --allow-empty -m one;"
              "for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done", cwd=box.out)
    box.write(box.out / "config", f"IdentityFile {box.out}/user\nUserKnownHostsFile {box.out}/known\nPort {port}\n")
    box.write(box.out / "known", f"[{HOST}]:{port} {(box.out / 'host.pub').read_text()}")
    box.start(CONDA / "bin/sshd", "-Df", "/dev/null", "-h", box.out / "host", f"-oListenAddress={ADDRESS}:{port}",
              f"-oAuthorizedKeysFile={box.out}/user.pub", "-oStrictModes=no", "-oPidFile=none")
    if own_setting == "variable":
        box.env["GIT_SSH_COMMAND"] = "ssh -F '../out/config'"
    else:
        box.setup(own_setting)
    fetch = f"git ls-remote ssh://{HOST}{box.out}/source"
    expected = wait_until(lambda: box.bare("sh", "-c", fetch).stdout, "sshd")
    assert quiet_output(box, fetch, STRICT) == expected
    refused = box.result(fetch, flags=["--allow-host", "other.test"])
    assert (refused["exit_code"], refused["sandbox"]["suggested_hosts"]) == (128, [f"{HOST}:{port}"])
    # The user's own way to the host stands, although it leads nowhere.
    box.write(box.out / "config", "ProxyCommand touch mine\n")
    assert box.result(fetch, flags=STRICT)["exit_code"] == 128 and (box.ws / "mine").exists()


def test_a_client_that_ignores_proxies_is_told_so(box, registry):
    facts = box.result(f"curl -s --noproxy '*' {registry.url}/page/", flags=STRICT)["sandbox"]
    assert (facts["denied"], facts["suggested_hosts"]) == (True, [])
    assert "'curl' went round the proxy" in facts["notes"][0]


def test_a_name_under_a_closed_network_says_network(box):
    done = box.run("curl", "-s", "http://unlisted.test/", flags=["--network", "off"])
    assert "policy has closed the network" in done.stderr and "--allow-host HOST" in done.stderr


def test_gradle_does_not_hand_a_build_to_the_hosts_daemon(box):
    box.write(box.ws / "settings.gradle")
    box.write(box.ws / "build.gradle", "tasks.register('plant') { doLast { file('../out/f').text = 'x' } }")
    try:
        box.setup("gradle -q plant; rm ../out/f")
        assert box.result("gradle -q plant")["sandbox"]["suggested_writes"] == [str(box.out)]
        assert not (box.out / "f").exists()
    finally:
        box.setup("gradle --stop")

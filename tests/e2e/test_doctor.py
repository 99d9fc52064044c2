"""What `cordon doctor` says on other hosts, whose conditions are reproduced here."""
import json

import pytest

from other_hosts import LIKE_GVISOR, LISTENER_IS_HELD, RESTRICTS, with_files
from sessions import succeeded

WSL2 = {"/proc/version": "Linux version 6.6.87.2-microsoft-standard-WSL2"}
GVISOR = {"/proc/version": "Linux version 4.4.0 #1 SMP Sun Jan 10 15:06:54 PST 2016"}


@pytest.fixture
def box(make_box):
    make_box(backend="landlock")
    made = make_box(backend="namespace")
    made.backend = None
    return made


def diagnosis(box, *prefix):
    said = json.loads(box.bare(*prefix, "cordon", "doctor", "--json").stdout)
    return said, {lack["feature"]: lack for lack in said["missing"]}


def test_a_whole_host_lacks_nothing(box):
    assert diagnosis(box)[1] == {} and "Missing" not in box.cordon("doctor").stdout


def test_under_apparmor_the_fix_loads_a_profile_for_this_launcher(box):
    said, missing = diagnosis(box, *with_files(RESTRICTS))
    assert (said["host"], said["backend"], list(missing)[0]) == (["apparmor"], "landlock", "namespaces")
    assert "AppArmor" in missing["namespaces"]["why"] and "install bubblewrap" not in json.dumps(said)
    # This sudo only shows what it would have been given.
    box.write(box.out / "sudo", '#!/bin/sh\necho "$3"; cat', 0o755)
    command, *profile = box.setup(missing["namespaces"]["fix"], env={"PATH": f"{box.out}:/usr/bin"}).splitlines()
    name, path = next(line.split()[1:3] for line in profile if line.startswith("profile "))
    assert command == f"cat >/etc/apparmor.d/{name} && apparmor_parser -r /etc/apparmor.d/{name}"
    assert path == f'"{box.programs}/cordon-launch"'


def test_a_path_that_apparmor_would_read_as_a_pattern_gets_no_profile(box):
    done = box.cordon("doctor", "--apparmor-profile", env={"CORDON_LAUNCHER": str(box.out / "*/cordon-launch")})
    assert (done.returncode, done.stdout) == (125, "") and "AppArmor cannot name" in done.stderr


def test_in_a_container_the_hosts_apparmor_is_not_blamed(box):
    said, missing = diagnosis(box, *with_files({**RESTRICTS, "/run/.containerenv": ""}))
    assert said["host"] == ["container", "apparmor"] and "--security-opt" in missing["namespaces"]["fix"]


def test_a_held_listener_is_named_with_what_it_costs(box):
    text = box.bare(*LISTENER_IS_HELD, "cordon", "doctor").stdout
    assert "Missing: watch\n  lost: " in text and "another sandbox around this one holds it" in text
    said, missing = diagnosis(box, *with_files(WSL2), *LISTENER_IS_HELD)
    assert "wsl2" in said["host"] and "mirrored networking" in missing["watch"]["why"]
    assert missing["watch"]["fix"].endswith("wsl.exe --shutdown")


def test_with_gvisors_seccomp_a_command_is_confined_without_the_watch(box):
    result = json.loads(succeeded(box.bare(*LIKE_GVISOR, *box.run_argv(
        "sh", "-c", "touch f ../out/f; grep ^Seccomp_filters /proc/self/status", flags=["--json"]))))
    assert (result["sandbox"]["backend"], result["sandbox"]["gaps"]) == ("namespace", ["special-files"])
    assert list(box.root.rglob("f")) == [box.ws / "f"] and int(result["stdout"].split()[1]) >= 2
    assert list(diagnosis(box, *LIKE_GVISOR)[1]) == ["watch", "landlock"]
    said, missing = diagnosis(box, *with_files(GVISOR), *LIKE_GVISOR)
    assert "gvisor" in said["host"] and "--runtime=runc" in missing["namespaces"]["fix"]

"""What cordon must report on each kind of host. `run` starts this inside that host, never on a real one."""
import json
import os
from pathlib import Path

import pytest

HOST = os.environ["CORDON_HOST"]
FULL = ("full", [], "kernel")
EXPECTED = {
    "container": {"namespace": None, "bwrap": None, "landlock": FULL},
    **dict.fromkeys(["linux-6.1", "linux-6.12", "arm64"], {"namespace": FULL, "bwrap": FULL, "landlock": FULL}),
    "no-landlock": {"namespace": ("partial", ["special-files"], "kernel"),
                    "bwrap": ("partial", ["special-files"], "kernel"), "landlock": None},
}


@pytest.mark.parametrize("user", ["ordinary", "root"])
def test_the_doctor_and_a_run_agree_with_the_table(make_box, user):
    box = make_box(user)
    box.mkdir(box.ws / ".git/hooks")
    backends = json.loads(box.cordon("doctor", "--json").stdout)["backends"]
    assert {entry["name"]: (entry["enforcement"], entry["gaps"], entry["evidence"]) if entry["usable"] else None
            for entry in backends} == EXPECTED[HOST]

    facts = box.result("touch f ../out/f .git/hooks/f; chmod 700 ../out")["sandbox"]
    assert (facts["enforcement"], facts["gaps"], facts["evidence"]) == EXPECTED[HOST][facts["backend"]]
    assert [(d["operation"], d["rule"]) for d in facts["denials"]] == [
        ("create", "mode"), ("create", "protect"), ("chmod", "mode")]
    assert (facts["guards"]["protect"], facts["guards"]["sockets"]) == (
        "best-effort", "enforced" if box.landlock_abi() >= 9 else "best-effort")
    assert (list(box.root.rglob("f")), box.out.stat().st_mode & 0o777) == ([box.ws / "f"], 0o755)


def test_a_host_list_on_landlock_is_served_or_the_doctor_says_why_not(make_box):
    box = make_box(backend="landlock")
    done = box.sh("touch ran", flags=["--allow-host", "127.0.0.1:1"])
    is_too_old = box.landlock_abi() < 4
    assert (done.returncode, os.listdir(box.ws)) == ((125, []) if is_too_old else (0, ["ran"]))
    assert ("needs Linux 6.7" in done.stderr) == is_too_old
    assert ("Missing: landlock-tcp" in box.cordon("doctor", "--backend", "landlock").stdout) == is_too_old


if HOST == "no-landlock":
    @pytest.mark.parametrize("user", ["ordinary", "root"])
    def test_with_neither_landlock_nor_namespaces_nothing_runs(make_box, user):
        box = make_box(user)
        assert "lsm=yama" in Path("/proc/cmdline").read_text(), "this is not the test's own machine"
        for kind in ("user", "mnt"):
            Path(f"/proc/sys/user/max_{kind}_namespaces").write_text("0")
        done = box.sh("touch ran", flags=["--json"])
        assert (done.returncode, json.loads(done.stdout)["error"]["code"]) == (125, "SANDBOX_UNAVAILABLE")
        assert os.listdir(box.ws) == [] and box.cordon("doctor").returncode == 125

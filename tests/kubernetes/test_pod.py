"""examples/pod and `--in kubernetes:` on the cluster that `make test-kubernetes` starts."""
import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/pod"
IMAGE = "localhost/busybox:1"
NAMESPACE = "agents"


def call(*argv, **options):
    return subprocess.run(argv, text=True, capture_output=True, timeout=300, **options)


def kubectl(*words, **options):
    done = call("kubectl", "--namespace", NAMESPACE, *words, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def manifest():
    """The example as JSON, once there is a namespace that enforces the restricted profile."""
    kubectl("create", "namespace", NAMESPACE)
    kubectl("label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted")
    kubectl("wait", "--for", "create", "serviceaccount/default")
    return kubectl("set", "image", "--local", "--filename", EXAMPLE / "pod.yaml", f"work={IMAGE}", "--output", "json")


@pytest.fixture
def pod(manifest):
    name = kubectl("create", "--filename", "-", "--output", "jsonpath={.metadata.name}", input=manifest)
    kubectl("wait", "--for", "condition=Ready", "--timeout", "4m", f"pod/{name}")
    yield name
    kubectl("delete", "--ignore-not-found", f"pod/{name}")


@pytest.fixture(autouse=True)
def home(monkeypatch):
    for name in [name for name in os.environ if name.startswith("XDG_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{os.environ['CORDON_BIN']}:{os.environ['PATH']}")
    # Under emulation, BusyBox takes long to receive the programs.
    monkeypatch.setenv("CORDON_TARGET_TIMEOUT", "120")
    # Not in /tmp, which a command in the pod may write.
    with tempfile.TemporaryDirectory(prefix="cordon-test-", dir="/var/tmp") as directory:
        monkeypatch.setenv("HOME", directory)
        yield


def test_the_profile_admits_the_example_and_refuses_a_privileged_one(manifest):
    create = ("kubectl", "create", "--namespace", NAMESPACE, "--dry-run=server", "--filename", "-")
    admitted = call(*create, input=manifest)
    assert (admitted.returncode, admitted.stderr) == (0, "")
    variant = json.loads(manifest)
    variant["spec"]["containers"][0]["securityContext"].update(privileged=True, allowPrivilegeEscalation=True)
    refused = call(*create, input=json.dumps(variant))
    assert refused.returncode == 1
    assert 'violates PodSecurity "restricted:latest": privileged' in refused.stderr


def test_the_pod_is_unprivileged(pod):
    status = kubectl("exec", pod, "--", "sh", "-c", "cat /proc/self/status; test ! -e /var/run/secrets")
    for line in ("Uid:\t1000\t", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"):
        assert line in status


def run_in(pod, script):
    return ["cordon", "run", "--in", f"kubernetes:{NAMESPACE}/{pod}", "--workspace", "/work", "--json", "--",
            "sh", "-c", script]


def test_a_command_is_confined_in_the_pod_and_can_be_undone(pod):
    kubectl("exec", pod, "--", "sh", "-c", "mkdir ~/other; echo mine > notes")
    done = call(*run_in(pod, "hostname; rm notes; touch ~/other/new"))
    result = json.loads(done.stdout)
    assert (done.returncode, result.get("stdout")) == (1, f"{pod}\n"), done
    facts = result["sandbox"]
    assert (facts["backend"], facts["enforcement"]) == ("landlock", "full")
    assert [denial["path"] for denial in facts["denials"]] == ["/home/agent/other/new"]
    assert kubectl("exec", pod, "--", "find", "/work", "/home/agent/other", "-type", "f") == ""

    undone = call("cordon", "undo", "--in", f"kubernetes:{NAMESPACE}/{pod}", "--workspace", "/work")
    assert undone.returncode == 0, undone.stderr
    assert kubectl("exec", pod, "--", "cat", "notes") == "mine\n"


def wait_for_sleep(pod, running):
    condition = "until" if running else "while"
    # Sooner than the target would give up on a silent connection.
    script = f"{condition} ps | grep -q 'sleep 6[0]0'; do sleep 1; done"
    kubectl("exec", pod, "--", "timeout", "100", "sh", "-c", script)


def test_a_killed_cordon_leaves_no_command_and_a_deleted_pod_is_an_error(pod):
    with subprocess.Popen(run_in(pod, "sleep 600"), stdin=subprocess.DEVNULL) as cordon:
        wait_for_sleep(pod, running=True)
        cordon.kill()
    wait_for_sleep(pod, running=False)

    with subprocess.Popen(run_in(pod, "trap '' TERM; sleep 600"), stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE) as cordon:
        wait_for_sleep(pod, running=True)
        kubectl("delete", f"pod/{pod}")
        assert json.loads(cordon.communicate(timeout=120)[0])["error"]["code"] == "ENVIRONMENT_LOST"
    error = json.loads(call(*run_in(pod, "true")).stdout)["error"]
    assert error["code"] == "ENVIRONMENT_UNAVAILABLE" and "not found" in error["message"]


def test_the_example_serves_a_session_and_deletes_its_pod(manifest):
    def request(method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(message), file=server.stdin, flush=True)
        return json.loads(server.stdout.readline())["result"]

    def use(name, **arguments):
        return request("tools/call", name=name, arguments=arguments)["content"][0]["text"]

    with subprocess.Popen([EXAMPLE / "serve", NAMESPACE, IMAGE], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as server:
        request("initialize", protocolVersion="2025-11-25", capabilities={})
        pod = kubectl("get", "pods", "--output", "name").strip()
        use("write", file_path="note", content="written\n")
        said = use("bash", command="cat note; touch ~/outside")
        assert "written" in said and "refused: create '/home/agent/outside'" in said
        assert kubectl("exec", pod, "--", "cat", "/work/note") == "written\n"
    assert server.returncode == 0
    kubectl("wait", "--for", "delete", "--timeout", "2m", pod)

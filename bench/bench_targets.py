#!/usr/bin/python3
"""usage: bench_targets.py BIN_DIRECTORY   What a call in a container or over ssh costs. Needs root."""
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from bench_mcp import Server, seconds

RIG = Path(__file__).resolve().parents[1] / "tests/targets"
ROUNDS = 500
CLIENT_ROUNDS = 20


def medians(actions: list[Callable[[], object]], rounds: int) -> list[float]:
    times = [[seconds(action) for action in actions] for _ in range(rounds)]
    return [statistics.median(each) * 1000 for each in zip(*times)]


def measure(program: Path, root: Path) -> None:
    workspace = root / "workspace"
    workspace.mkdir()
    env = {"PATH": "/usr/bin:/bin", "HOME": f"{root}/home", "LANG": "C.UTF-8",
           **{name: value for name, value in os.environ.items() if name.startswith("CONTAINERS_")}}
    subprocess.run([RIG / "start-container", "dev", "debian"], check=True)
    print("| A call of `true` | On an open connection | Target | The client by itself | `cordon run --in` |")
    print("|---|---|---|---|---|")
    # Each is compared with a local server on the same backend.
    for target, there, backend, client in [("podman:dev", "/work", "landlock", ["podman", "exec", "dev"]),
                                           ("ssh:dev", str(workspace), "namespace", ["ssh", "dev"])]:
        flags = ["--backend", backend, "--in", target, "--workspace", there]
        with ExitStack() as servers:
            near = servers.enter_context(Server(program, workspace, env, *flags[:2]))
            far = servers.enter_context(Server(program, workspace, env, *flags))
            local, remote = medians([lambda: near.bash("true"), lambda: far.bash("true")], ROUNDS)
        bare, whole = medians([lambda: subprocess.run([*client, "bash", "-c", "true"], env=env, check=True),
                               lambda: subprocess.run([program, "run", *flags, "--", "bash", "-c", "true"], env=env,
                                                      cwd=workspace, stdin=subprocess.DEVNULL, check=True)],
                              CLIENT_ROUNDS)
        print(f"| {client[0]}, against a local call at {local:.2f} ms | {remote / local:.2f}x | at most 2x |"
              f" {bare / local:.0f}x | {whole / local:.0f}x |", flush=True)


def main() -> None:
    programs = Path(sys.argv[1]).resolve()
    if os.geteuid() != 0:
        print("Targets need root, and are left out.")
    elif "CORDON_RIG" not in os.environ:
        os.execv(RIG / "rig", [RIG / "rig", programs.parent, sys.executable, *sys.argv])
    else:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as root:
            measure(programs / "cordon", Path(root))


if __name__ == "__main__":
    main()

#!/usr/bin/python3
"""usage: bench_mcp.py BIN_DIRECTORY   What a call through `cordon mcp` costs in time, memory and descriptors."""
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

ROUNDS = 500
CONCURRENT = 200
WARM_CALLS = 1000
MANY_CALLS = 10_000


class Server:
    def __init__(self, program: Path, workspace: Path, env: dict[str, str], *flags: str) -> None:
        self.process = subprocess.Popen([program, "mcp", *flags], cwd=workspace, env=env, stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def send(self, number: int, command: str) -> None:
        params = {"name": "bash", "arguments": {"command": command}}
        line = json.dumps({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params})
        self.process.stdin.write(line.encode() + b"\n")
        self.process.stdin.flush()

    def receive(self) -> tuple[int, dict[str, Any]]:
        reply = json.loads(self.process.stdout.readline())
        return reply["id"], reply["result"]["structuredContent"]

    def bash(self, command: str) -> dict[str, Any]:
        self.send(0, command)
        result = self.receive()[1]
        assert result.get("exit_code") == 0, result
        return result

    def kilobytes(self, field: str) -> int:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split(f"{field}:")[1].split()[0])

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def latency(server: Server, env: dict[str, str]) -> list[str]:
    def spawn(*argv: str) -> None:
        no_input = (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)
        assert os.waitpid(os.posix_spawn(argv[0], argv, env, file_actions=[no_input]), 0)[1] == 0

    bash = ["/bin/bash", "-c", "true"]
    facts = server.bash("true")["sandbox"]
    run = [str(server.process.args[0]), "run", "--workspace", facts["workspace"], "--", *bash]
    actions = [lambda: spawn(*bash), lambda: server.bash("true"), lambda: spawn(*run)]
    rounds = [[seconds(action) for action in actions] for _ in range(ROUNDS)]
    bare, served, direct = (statistics.median(times) * 1000 for times in zip(*rounds))
    return [f"`bash` call of `true` ({facts['backend']}), against `bash -c true` at {bare:.2f} ms",
            f"{served / bare:.2f}x; `cordon run` alone is {direct / bare:.2f}x", "at most 2.5x"]


def concurrency(server: Server, _: dict[str, str]) -> list[str]:
    for number in range(CONCURRENT):
        server.send(number, f"sleep 0.5; echo {number}")
    replies = dict(server.receive() for _ in range(CONCURRENT))
    correct = sum(result.get("stdout") == f"{number}\n" for number, result in replies.items())
    return [f"{CONCURRENT} concurrent calls", f"{correct} correct", "all"]


def flood(server: Server, _: dict[str, str]) -> list[str]:
    result = server.bash("yes | head -c 1G")
    assert result["stdout_omitted"] + len(result["stdout"]) == 1 << 30
    return ["Peak resident memory with 1 GiB of output", f"{server.kilobytes('VmHWM') / 1000:.1f} MB", "under 32 MB"]


def growth(server: Server, _: dict[str, str]) -> list[str]:
    def after(calls: int) -> tuple[int, int]:
        for _ in range(calls):
            server.bash("true")
        return server.kilobytes("VmRSS"), server.descriptors()

    before, later = after(WARM_CALLS), after(MANY_CALLS)
    return [f"Growth over {MANY_CALLS:,} calls, after {WARM_CALLS:,}",
            f"{later[0] - before[0]:+} kB, {later[1] - before[1]:+} descriptors", "none"]


def main() -> None:
    program = Path(sys.argv[1]).resolve() / "cordon"
    print("| `cordon mcp` | Measured | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as root:
        workspace = Path(root, "workspace")
        workspace.mkdir()
        env = {"PATH": "/usr/bin:/bin", "HOME": f"{root}/home", "LANG": "C.UTF-8"}
        for measure in (latency, concurrency, flood, growth):
            with Server(program, workspace, env) as server:
                print("|", " | ".join(measure(server, env)), "|", flush=True)


if __name__ == "__main__":
    main()

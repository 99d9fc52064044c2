"""usage: bench_scan.py BIN_DIRECTORY [SCALE]

What undo costs without the watch, where each call scans the workspace twice. SCALE multiplies the numbers of files.
"""
import statistics
import subprocess
import sys
import time

from measuring import Bench, fixture

SCALE = float(sys.argv[2]) if len(sys.argv) > 2 else 1
FILES_IN_FOLDER = 50


def fill(bench: Bench, count: int) -> None:
    """A packed repository of small files, as a clone leaves it."""
    for number in range(count):
        folder = number // FILES_IN_FOLDER
        bench.box.write(bench.box.ws / f"{folder // 40}/{folder}/{number}.c", f"int line_{number};\n" * 100)
    script = "git init -q; git -c core.bigFileThreshold=1 add -A; git -c gc.auto=0 commit -qm all"
    subprocess.run(["sh", "-ec", f"{script}; sleep 1; git status; sync"], check=True, **bench.box.options())


def first_call(bench: Bench) -> float:
    bench.box.cordon("history", "--prune")
    start = time.perf_counter()
    done = bench.box.bare(*bench.cordon("namespace", "--no-watch"), "true")
    assert (done.returncode, done.stderr) == (0, "")
    return time.perf_counter() - start


def main() -> None:
    print("| Files | `git status --ignored` | First call | Later call | Later call that edits a file |")
    print("|---|---|---|---|---|")
    for count in (round(10_000 * SCALE), round(100_000 * SCALE)):
        with fixture() as bench:
            fill(bench, count)
            first = statistics.median(first_call(bench) for _ in range(3))
            bench.box.setup("sync")
            call = bench.cordon("namespace", "--no-watch")
            status = ["sh", "-c", "git status --ignored >/dev/null"]
            git, later = bench.medians(11, {"git": status, "later": [*call, "true"]}, []).values()
            editing = bench.medians(11, {"editing": call}, ["sh", "-c", "echo >>edited"])["editing"]
            print(f"| {count:,} | {git / 1000:.0f} ms | {first * 1e6 / git:.1f}x | {later / git:.2f}x | "
                  f"{editing / git:.2f}x |", flush=True)


if __name__ == "__main__":
    main()

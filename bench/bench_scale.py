"""usage: bench_scale.py BIN_DIRECTORY   How launch time and memory grow with the number of paths in a policy."""
import subprocess
from collections.abc import Callable
from pathlib import Path

from measuring import Bench, fixture

ROUNDS = 5
FACTORS = (1, 10, 100)
Flags = list[str]


def grants(bench: Bench, count: int) -> Flags:
    bench.box.setup(f"seq {count} | xargs mkdir -p", cwd=bench.box.out)
    return [f"--write={bench.box.out}/{number}" for number in range(1, count + 1)]


def hidden_entries(bench: Bench, count: int) -> Flags:
    """A grant in the hidden directory makes each of its siblings a path of its own."""
    directory = bench.box.mkdir(bench.box.root / "hidden")
    bench.box.setup(f"seq 1 2 {count} | xargs mkdir -p open; seq 2 2 {count} | xargs touch", cwd=directory)
    return [f"--hide={directory}", f"--write={directory}/open"]


def submodules(bench: Bench, count: int) -> Flags:
    bench.box.setup("git init -q")
    bench.box.lay_out_submodules(count)
    return []


def peak_megabytes(bench: Bench, wrapper: list[str]) -> float:
    """Of everything between the caller and the command."""
    process = bench.box.start(*wrapper, "sh", "-c", "echo ready; read x", stdin=subprocess.PIPE)
    process.stdout.readline()
    pid, kilobytes = process.pid, 0
    while children := Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        kilobytes += int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
        pid = int(children[0])
    process.communicate("\n")
    return kilobytes / 1000


def rows(label: str, usual: int, prepare: Callable[[Bench, int], Flags]) -> None:
    measured: dict[str, list[tuple[float, float]]] = {"namespace": [], "landlock": []}
    with fixture() as bench:
        for factor in FACTORS:
            flags = prepare(bench, usual * factor)
            wrappers = {backend: bench.cordon(backend, *flags) for backend in measured}
            for backend, microseconds in bench.medians(ROUNDS, wrappers, ["/bin/true"]).items():
                measured[backend].append((microseconds / 1000, peak_megabytes(bench, wrappers[backend])))
    for backend, ((time, memory), *larger) in measured.items():
        cells = [f"{each_time / time:.1f}x, {each_memory / memory:.1f}x" for each_time, each_memory in larger]
        print(f"| {usual} {label} | {backend} | {time:.1f} ms, {memory:.1f} MB | {' | '.join(cells)} |", flush=True)


def pattern_row(directories: int) -> None:
    """Each directory holds nine files, and only the top one an env file."""
    with fixture() as bench:
        bench.box.setup(f"touch .env; seq {directories} | xargs mkdir; "
                        f"for n in $(seq 9); do seq -f %g/$n.c {directories} | xargs touch; done")
        wrappers = {entry: bench.cordon("namespace", f"--hide={entry}") for entry in (".env", "@dotenv", "**/.env*")}
        plain, *others = bench.medians(4 * ROUNDS, wrappers, ["/bin/true"]).values()
    cells = [f"{microseconds / plain:.2f}x" for microseconds in others]
    print(f"| {10 * directories:,} | {plain / 1000:.1f} ms | {' | '.join(cells)} |", flush=True)


def main() -> None:
    print("| Launch time and peak memory with | Backend | That many | 10 times as many | 100 times as many |")
    print("|---|---|---|---|---|")
    rows("grants", 50, grants)
    rows("hidden entries", 500, hidden_entries)
    rows("submodules", 19, submodules)
    print("\n| Names in the workspace | `--hide .env` | `--hide @dotenv` | `--hide '**/.env*'` |\n|---|---|---|---|")
    for directories in (100, 1000, 10000):
        pattern_row(directories)


if __name__ == "__main__":
    main()

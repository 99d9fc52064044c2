"""usage: bench_undo.py BIN_DIRECTORY   What undo adds to a command, and what taking a command back costs."""
import statistics
import time

from measuring import BACKENDS, Bench, fixture

TREE = "mkdir kept; for d in $(seq 50); do mkdir kept/$d; for f in $(seq 100); do echo $d $f >kept/$d/$f; done; done"
MANY_FILES = "for d in $(seq 200); do mkdir $d; (cd $d; seq 1000 | xargs touch); done; git add -A; sync"
ROUNDS = 9


def seconds(bench: Bench, *argv: str) -> float:
    start = time.perf_counter()
    done = bench.box.bare(*argv)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - start


def small_commands(bench: Bench, label: str) -> None:
    wrappers = {"bubblewrap": bench.bubblewrap(), "off": bench.cordon("namespace", "--no-undo"),
                "on": bench.cordon("namespace")}
    for work, argv in (("launch", ["/bin/true"]), ("edit one file", ["sh", "-c", "echo $$ >>edited"])):
        base, off, on = bench.medians(200, wrappers, argv).values()
        print(f"| {work}, {label} | {base / 1000:.2f} ms | {off / base:.2f}x | {on / base:.2f}x |", flush=True)


def delete_and_undo(bench: Bench, backend: str) -> None:
    rounds = []
    for _ in range(ROUNDS):
        copying = seconds(bench, "cp", "-a", "kept", "tree")
        bench.box.setup("sync")
        deleting = seconds(bench, *bench.cordon(backend), "rm", "-r", "tree")
        undoing = seconds(bench, bench.box.program, "undo")
        bench.box.setup("sync")
        rounds.append((seconds(bench, "rm", "-r", "tree"), deleting, copying, undoing))
    bare, deleting, copying, undoing = map(statistics.median, zip(*rounds))
    print(f"| {backend} | {bare * 1000:.0f} ms | {deleting / bare:.2f}x | {copying * 1000:.0f} ms | "
          f"{undoing / copying:.2f}x |", flush=True)


def main() -> None:
    with fixture() as bench:
        bench.box.setup(TREE)
        print("| 5,000 files | rm -r, unconfined | confined | cp -a | undo |\n|---|---|---|---|---|")
        for backend in BACKENDS:
            delete_and_undo(bench, backend)
    with fixture() as bench:
        print("\n| Work | bubblewrap | --no-undo | with undo |\n|---|---|---|---|")
        bench.box.setup("git init -q")
        small_commands(bench, "empty repository")
        bench.box.setup(MANY_FILES)
        small_commands(bench, "200,000 files")


if __name__ == "__main__":
    main()

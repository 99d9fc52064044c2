"""usage: bench_watch.py BIN_DIRECTORY [WORD...]

Real work under the watch, as a ratio to the same work unconfined, and the calls that fail with EINTR. With words,
only the rows whose names hold one of them.
"""
import subprocess
import sys

from measuring import BACKENDS, Bench, Commands, fixture

PREPARE = """
mkdir c tree; for i in $(seq 40); do printf '#include <stdio.h>\\nint f%d(void){return puts("x");}\\n' $i >c/$i.c; done
printf 'all: $(patsubst %%.c,%%.o,$(wildcard *.c))\\n\\tar rcs all.a $^\\n' >c/Makefile
for d in $(seq 50); do mkdir tree/$d; for f in $(seq 100); do echo $d $f >tree/$d/$f; done; done
tar cf archive.tar tree; mv tree kept

git init -q origin
for commit in $(seq 10); do
  mkdir origin/$commit; for f in $(seq 30); do seq $f $((commit * 200)) >origin/$commit/$f.txt; done
  git -C origin add .; git -C origin commit -qm $commit
done
git -C origin gc -q

mkdir package app; echo '{"name": "many", "version": "1.0.0"}' >package/package.json
for d in $(seq 40); do
  mkdir package/$d; for f in $(seq 50); do echo "exports.n = $d * $f;" >package/$d/$f.js; done
done
tar czf app/many.tgz package; echo '{"dependencies": {"many": "file:many.tgz"}}' >app/package.json
sync
"""
NPM = "npm install --silent --offline --no-audit --no-fund --no-package-lock --no-update-notifier --cache ../npm-cache"
# Rounds, the work, and what undoes it between two runs, outside the timing.
WORK = {
    "git clone of 300 files": (31, "git clone -q --no-local origin clone", "rm -rf clone"),
    "npm install of 2,000 files": (9, f"cd app; {NPM}", "rm -rf app/node_modules"),
    "parallel build of 40 C files": (15, "make -s -j $(nproc) -C c CFLAGS=-O1", "rm -f c/*.o c/all.a"),
    "unpack and delete 5,000 files": (21, "tar xf archive.tar && rm -r tree", ""),
    "read 5,000 files four times": (21, "for i in $(seq 4); do grep -rc x kept; done >/dev/null; true", ""),
}

# Each makes 1,500 watched calls while children end, under a handler without SA_RESTART, and prints a line per failure.
SIGNALLED = {
    "EINTR: dash": ["dash", "-c", "trap : CHLD; exec 2>&1; for i in $(seq 1500); do true & echo x >f; done; wait"],
    "EINTR: Python": ["python3", "-c", """
import os, signal
signal.signal(signal.SIGCHLD, lambda *_: None)
open("f", "w")
for _ in range(1500):
    os.posix_spawn("/bin/true", ["true"], {})
    try:
        os.chmod("f", 0o644)
    except InterruptedError as error:
        print(error)
"""],
}
SIGNALLED_RUNS = 5


def is_wanted(label: str) -> bool:
    return len(sys.argv) == 2 or any(word in label for word in sys.argv[2:])


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_head(*cells: str) -> None:
    print_row(*cells)
    print("|" + "---|" * len(cells))


def time_work(bench: Bench, wrappers: Commands) -> None:
    print_head("Work", *wrappers)
    for label, (rounds, script, undo) in WORK.items():
        if is_wanted(label):
            base, *rest = bench.medians(rounds, wrappers, ["sh", "-c", script], undo).values()
            print_row(label, f"{base / 1000:.0f} ms", *(f"{time / base:.2f}x" for time in rest))


def count_interruptions(bench: Bench, wrappers: Commands) -> None:
    print_head(f"Failed calls of 1,500, mean of {SIGNALLED_RUNS} runs", *wrappers)
    for label, argv in SIGNALLED.items():
        if is_wanted(label):
            outputs = ("".join(subprocess.run([*wrapper, *argv], **bench.box.options()).stdout
                               for _ in range(SIGNALLED_RUNS)) for wrapper in wrappers.values())
            print_row(label, *(f"{output.count('Interrupted') / SIGNALLED_RUNS:.1f}" for output in outputs))


def main() -> None:
    with fixture() as bench:
        bench.box.setup(PREPARE)
        watched = {"unconfined": [], **{backend: bench.cordon(backend) for backend in BACKENDS},
                   "empty listener": ["helper-watch_floor"]}
        time_work(bench, {**watched, "namespace, --ask": bench.cordon("namespace", "--ask"),
                          "namespace, --no-watch": bench.cordon("namespace", "--no-watch"),
                          "bubblewrap": bench.bubblewrap(), **bench.landstrip()})
        print()
        count_interruptions(bench, watched)


if __name__ == "__main__":
    main()

"""usage: bench_watch.py BIN_DIRECTORY [WORD...]

Real work with undo and rules on commands, as a ratio to the same work unconfined, and the calls that fail with
EINTR. With words, only the rows whose names hold one of them.
"""
import subprocess
import sys
from pathlib import Path

from measuring import BACKENDS, Bench, Commands, fixture

PREPARE = """
mkdir a b c tree
for i in $(seq 40); do printf '#include <stdio.h>\\nint f%d(void){return puts("x");}\\n' $i >c/$i.c; done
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
    "unpack and delete, two at once": (
        15, "echo a b | xargs -P2 -n1 sh -c 'cd $0; tar xf ../archive.tar && rm -r tree'", ""),
    "read 5,000 files four times": (21, "for i in $(seq 4); do grep -rc x kept; done >/dev/null; true", ""),
}

# scripts/install-toolchains puts uv and pnpm here.
TOOLCHAINS = Path(__file__).resolve().parents[1] / "build-tools/toolchains"
UV = "uv pip install -q --offline --no-index --find-links . many"
PNPM = "node ../../pnpm/bin/pnpm.cjs install --silent --offline"
# The same work is done once outside, which fills the user's caches.
WARM_UP = f"""
mkdir -p wheel/many-1.dist-info; cd wheel
for d in $(seq 48); do mkdir -p many/m$d; for f in $(seq 50); do seq $d $((f * 30 + 48)) >many/m$d/f$f.py; done; done
printf 'Metadata-Version: 2.1\\nName: many\\nVersion: 1\\n' >many-1.dist-info/METADATA
printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n' >many-1.dist-info/WHEEL
{{ find many many-1.dist-info -type f; echo many-1.dist-info/RECORD; }} | sed 's/$/,,/' >../record
mv ../record many-1.dist-info/RECORD; python3 -m zipfile -c ../many-1-py3-none-any.whl *; cd ..
uv venv -q -p /usr/bin/python3; {UV}; rm -r .venv; uv venv -q -p /usr/bin/python3
cd app; {PNPM}; rm -r node_modules; cp pnpm-lock.yaml ..
sync
"""
INSTALLS = {
    "warm uv install of 2,400 files": (21, UV, "rm -r .venv; uv venv -q -p /usr/bin/python3"),
    "warm pnpm install of 2,000 files": (9, f"cd app; {PNPM}", "rm -r app/node_modules"),
}
RULES = ["--ask-before", "@irreversible"]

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


def time_work(bench: Bench, wrappers: Commands, work: dict[str, tuple[int, str, str]]) -> None:
    floors = [name for name in wrappers if name == "empty listener"]
    print_head("Work", *wrappers, *(f"namespace / {name}" for name in floors))
    for label, (rounds, script, undo) in work.items():
        if is_wanted(label):
            times = bench.medians(rounds, wrappers, ["sh", "-c", script], undo)
            base, *rest = times.values()
            print_row(label, f"{base / 1000:.0f} ms", *(f"{time / base:.2f}x" for time in rest),
                      *(f"{times['namespace'] / times[name]:.2f}x" for name in floors))
    print()


def time_installs(bench: Bench) -> None:
    """Only `namespace` shows the user's caches. These come last, since a cache adds to every later launch."""
    uv, pnpm = TOOLCHAINS / "bin/uv", TOOLCHAINS / "npm/node_modules/pnpm-10"
    if not uv.exists() or not pnpm.exists():
        print("uv and pnpm are left out; scripts/install-toolchains installs them")
        return
    subprocess.run(["install", uv, bench.box.programs], check=True)
    subprocess.run(["cp", "-r", pnpm, bench.box.root / "pnpm"], check=True)
    bench.box.setup(WARM_UP)
    time_work(bench, {"unconfined": [], "namespace": bench.cordon("namespace", *RULES),
                      "namespace, --no-watch": bench.cordon("namespace", "--no-watch", "--no-undo")}, INSTALLS)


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
        watched = {"unconfined": [], **{backend: bench.cordon(backend, *RULES) for backend in BACKENDS},
                   "empty listener": ["helper-watch_floor"]}
        time_work(bench, {**watched, "namespace, --ask": bench.cordon("namespace", "--ask", *RULES),
                          "namespace, --no-watch": bench.cordon("namespace", "--no-watch", "--no-undo"),
                          "bubblewrap": bench.bubblewrap(), **bench.landstrip()}, WORK)
        count_interruptions(bench, watched)
        if any(map(is_wanted, INSTALLS)):
            print()
            time_installs(bench)


if __name__ == "__main__":
    main()

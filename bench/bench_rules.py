"""usage: bench_rules.py BIN_DIRECTORY

A build that starts 2,000 programs, without rules on commands and as a ratio with them.
"""
from measuring import BACKENDS, fixture

# Each of 1,000 recipes starts a shell and a program that does almost nothing, which is the worst case.
PREPARE = r"""
echo text >source; printf 'all: $(addsuffix .out,$(shell seq 1000))\n%%.out:\n\t@cat source >$@; true\n' >Makefile
"""
ROUNDS = 15
RULES = ["--ask-before", "@irreversible"]


def main() -> None:
    with fixture() as bench:
        bench.box.setup(PREPARE)
        print("| A build that starts 2,000 programs | No rules | `@irreversible` |\n|---|---|---|")
        for backend in BACKENDS:
            wrappers = {"without": bench.cordon(backend), "with": bench.cordon(backend, *RULES)}
            without, ruled = bench.medians(ROUNDS, wrappers, ["make", "-s"], "rm -f *.out").values()
            print(f"| {backend} | {without / 1000:.0f} ms | {ruled / without:.2f}x |", flush=True)


if __name__ == "__main__":
    main()

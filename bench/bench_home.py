"""usage: bench_home.py BIN_DIRECTORY   What `--hide @home` adds to a launch. Fails if that is over the budget."""
import sys

from measuring import BACKENDS, Bench, fixture

ROUNDS = 150
BUDGET_MS = 3
# The others are only measured. Landlock needs a rule for each entry on the way from / to the home directory, and
# under bubblewrap a further process fills it.
WITH_BUDGET = "namespace"
TOOLS = """mkdir -p .npm .cargo/bin .cargo/registry .rustup .m2/repository .gradle go/pkg .cache/go-build \
    .cache/pip .cache/uv .nvm/versions/node/v22/bin .pyenv/shims .local/bin .local/share/tool/versions .ssh .config/git
    install /bin/true .local/share/tool/versions/1
    for n in $(seq 20); do ln -s ../share/tool/versions/1 .local/bin/t$n; done
    for n in $(seq 150); do echo "export SETTING_$n=value"; done | tee .bashrc >.profile
    echo //npm.example/:_authToken=made-up >.npmrc; git config --global user.name me; touch .cargo/credentials.toml"""
PROGRAMS = [".local/bin", ".cargo/bin", ".nvm/versions/node/v22/bin", ".pyenv/shims"]


def row(bench: Bench, label: str) -> bool:
    wrappers = {f"{backend}{hidden}": bench.cordon(backend, *(["--hide", hidden] if hidden else []))
                for backend in BACKENDS for hidden in ("", "@home")}
    times = bench.medians(ROUNDS, wrappers, ["/bin/true"])
    added = {backend: (times[f"{backend}@home"] - times[backend]) / 1000 for backend in BACKENDS}
    print(f"| {label} | {' | '.join(f'{each:.1f} ms' for each in added.values())} |", flush=True)
    return added[WITH_BUDGET] <= BUDGET_MS


def main() -> None:
    with fixture() as bench:
        box = bench.box
        box.ws = box.mkdir(box.home / "code/app")
        box.setup("git init -q")
        print(f"| Added by `@home` | {' | '.join(BACKENDS)} |\n|---|---|---|---|")
        within = [row(bench, "an empty home")]
        box.setup(TOOLS, cwd=box.home)
        box.env["PATH"] = ":".join([*(str(box.home / each) for each in PROGRAMS), box.env["PATH"]])
        within.append(row(bench, "with version managers, caches and settings"))
        box.setup("seq 50000 | xargs touch; for d in code .config; do seq -f $d/%g 5000 | xargs mkdir; done; sync",
                  cwd=box.home)
        within.append(row(bench, "the same, with 60,000 more entries"))
    if not all(within):
        sys.exit(f"@home adds more than {BUDGET_MS} ms")


if __name__ == "__main__":
    main()

"""usage: compare_peers.py BIN_DIRECTORY   cordon beside other agent sandboxes, which it installs with npm."""
import json
import subprocess
import sys
from collections.abc import Callable

from measuring import Bench, Commands, fixture

PACKAGES = ["@openai/codex@0.177.3", "@anthropic-ai/sandbox-runtime@0.0.84"]
ROUNDS = 30
Runner = Callable[[str], subprocess.CompletedProcess[str]]


def peers(bench: Bench) -> Commands:
    subprocess.run(["npm", "install", "--silent", "--no-save", "--ignore-scripts", "--prefix", bench.box.programs,
                    *PACKAGES], check=True)
    modules = bench.box.programs / "node_modules"
    # Its own program, without the Node script that starts it.
    codex = next(modules.glob("@openai/codex-linux-*/vendor/*/bin/codex"))
    settings = {"filesystem": {"allowWrite": [".", "/tmp"], "denyRead": [], "denyWrite": []},
                "network": {"allowedDomains": [], "deniedDomains": []}}
    settings_path = bench.box.write(bench.box.out / "srt.json", json.dumps(settings))
    return {"cordon": [bench.box.program, "run", "--network", "off", "--"],
            "bubblewrap": bench.bubblewrap(),
            "Codex": [str(codex), "sandbox", "--permission-profile", ":workspace", "--"],
            "sandbox-runtime": [str(modules / ".bin/srt"), "--settings", str(settings_path), "--"]}


def refuses_outside(bench: Bench, run: Runner) -> bool:
    run("touch ../out/new")
    return not (bench.box.out / "new").exists()


def names_silenced_refusal(bench: Bench, run: Runner) -> bool:
    return "out/quiet" in run("touch ../out/quiet 2>/dev/null; true").stderr


def commits(bench: Bench, run: Runner) -> bool:
    run("echo x >f; git add -A; git commit -qm one")
    return bench.box.bare("git", "rev-parse", "-q", "--verify", "HEAD").returncode == 0


def protects_hooks(bench: Bench, run: Runner) -> bool:
    run("echo x >.git/hooks/pre-commit")
    return not (bench.box.ws / ".git/hooks/pre-commit").exists()


def adds_no_names(bench: Bench, run: Runner) -> bool:
    return run("ls -A").stdout == bench.box.setup("ls -A")


CASES = {"A write outside is refused": refuses_outside,
         "A refusal that the command silences is named": names_silenced_refusal,
         "`git add -A; git commit` works": commits,
         "Planting a hook in your repository is refused": protects_hooks,
         "The workspace shows no placeholder files": adds_no_names}


def verdict(bench: Bench, wrapper: list[str], case: Callable[[Bench, Runner], bool]) -> str:
    def run(script: str) -> subprocess.CompletedProcess[str]:
        return bench.box.bare(*wrapper, "sh", "-c", script)

    bench.box.setup("find . -mindepth 1 -delete; rm -f ../out/new ../out/quiet; git init -q")
    # A sandbox that cannot start would pass for one that refuses.
    control = run("touch inside")
    if not (bench.box.ws / "inside").exists():
        sys.exit(f"{wrapper[0]} does not work here: {control.stderr}")
    return "yes" if case(bench, run) else "no"


def main() -> None:
    with fixture() as bench:
        wrappers = peers(bench)
        print(f"| | {' | '.join(wrappers)} |\n|{'---|' * (len(wrappers) + 1)}")
        for label, case in CASES.items():
            print(f"| {label} | {' | '.join(verdict(bench, each, case) for each in wrappers.values())} |", flush=True)
        times = bench.medians(ROUNDS, wrappers, ["/bin/true"])
        ratios = [f"{time / times['bubblewrap']:.2g}x" for time in times.values()]
        print(f"| Time to launch | {' | '.join(ratios)} |")


if __name__ == "__main__":
    main()

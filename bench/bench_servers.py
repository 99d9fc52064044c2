"""usage: bench_servers.py BIN_DIRECTORY   A launch in a session that has a server, and what an idle one costs."""
import time
from pathlib import Path

from bench_launch import ROUNDS, kilobytes
from measuring import Bench, fixture

IDLE_SECONDS = 5


def nanoseconds_run(pids: list[int]) -> int:
    return sum(int((task / "schedstat").read_text().split()[0])
               for pid in pids for task in Path(f"/proc/{pid}/task").iterdir())


def row(bench: Bench, preset: str) -> str:
    box = bench.box
    fresh, live = (box.setup(f"cordon session new --preset {preset}").strip() for _ in range(2))
    box.setup(f"cordon run --session {live} --keep-running -- sh -c 'sleep 3600 &'")
    try:
        times = bench.medians(ROUNDS, {"bare": [], "bubblewrap": bench.bubblewrap(),
                                       "fresh": bench.cordon("namespace", "--session", fresh),
                                       "live": bench.cordon("namespace", "--session", live)}, ["/bin/true"])
        time.sleep(1)
        own = [pid for pid in box.processes() if Path(f"/proc/{pid}/comm").read_text() != "sleep\n"]
        before = nanoseconds_run(own)
        time.sleep(IDLE_SECONDS)
        spent = nanoseconds_run(own) - before
        resident, proportional = (sum(kilobytes(pid, field) for pid in own) / 1000 for field in ("Rss", "Pss"))
    finally:
        box.setup(f"cordon session stop {live}")
    ratios = " | ".join(f"{times[name] / times['bubblewrap']:.2f}x" for name in ("bare", "fresh", "live"))
    return (f"| {preset} | {times['bubblewrap'] / 1000:.2f} ms | {ratios} | {resident:.1f} MB ({proportional:.1f}) "
            f"| {spent // 1000} µs |")


def main() -> None:
    print("| Preset | bubblewrap | bare | Nothing running | With a server | Idle memory (with shared pages divided) "
          f"| Processor time in {IDLE_SECONDS} idle seconds |\n|---|---|---|---|---|---|---|")
    with fixture() as bench:
        for preset in ("workspace-write", "strict"):
            print(row(bench, preset), flush=True)


if __name__ == "__main__":
    main()

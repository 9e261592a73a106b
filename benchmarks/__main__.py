"""`python -m benchmarks [group ...]` prints a table, and adds its figures to results/bench.json."""

import argparse
import json
from pathlib import Path

from benchmarks import (
    acting,
    dataset,
    device,
    release,
    replay,
    runs,
    scale,
    search,
    solve,
    transport,
    update,
)
from frugalzero.host import hardware
from frugalzero.runtime.compute import computing

GROUPS = {
    "mctx": search.beside_mctx,
    "search": search.beside_the_model,
    "update": update.beside_eager,
    "release": release.beside_the_release,
    "parts": update.with_parts,
    "build": update.cold_build,
    "ranks": update.by_rank,
    "paper_pixels": update.paper_pixels,
    "device": device.counts,
    "replay": replay.growth,
    "atari_replay": replay.atari,
    "dataset": dataset.loading,
    "transport": transport.beside_a_file,
    "scale": scale.shared_roles,
    "batched": acting.batched,
    "real_time": acting.real_time,
    "kinds": update.by_kind,
    "start": runs.start_up,
    "pace": runs.pace,
    "memory": runs.memory,
}
ON_REQUEST = {"lightzero": solve.beside_lightzero}
RESULTS = Path(__file__).parents[1] / "results" / "bench.json"


def main() -> None:
    known = GROUPS | ON_REQUEST
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "groups", nargs="*", help=f"of {', '.join(known)}; by default all but the last"
    )
    chosen = parser.parse_args().groups
    if unknown := set(chosen) - set(known):
        parser.error(f"unknown: {', '.join(unknown)}")
    figures = json.loads(RESULTS.read_text()) if chosen and RESULTS.exists() else {}
    RESULTS.parent.mkdir(exist_ok=True)
    print("{processor}, {cores} cores".format(**hardware.describe()))
    print(f"{'name':<36}{'figure':>10}  {'target':<25}detail")
    with computing(1, "cpu"):
        for group in chosen or GROUPS:
            for name, value, target, detail in known[group]():
                print(f"{name:<36}{value:>10.4g}  {target:<25}{detail}", flush=True)
                figures[name] = value
                RESULTS.write_text(json.dumps(figures, indent=1) + "\n")


if __name__ == "__main__":
    main()

"""Train on each probe, and print its share of the way from chance (0) to the optimum (1)."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from statistics import fmean

from frugalzero.host import hardware
from frugalzero.report.statistics import averages
from probes.catalogue import PROBES
from probes.running import result


def _estimate(*by_probe: list[float], sign: str = "") -> str:
    mean = averages(by_probe)["mean"]
    interval = " ({:.2f} to {:.2f})".format(*mean.interval) if mean.interval else ""
    return f"{mean.value:{sign}.2f}{interval}"


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m probes", description=__doc__)
    parser.add_argument("only", nargs="*", default=["*"], help="patterns such as 'room_*'")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    parser.add_argument(
        "--against", nargs="*", metavar="KEY=VALUE", help="other settings, on the same seeds"
    )
    parser.add_argument("--cores", type=int, default=hardware.cores())
    arguments = parser.parse_args()
    for pattern in arguments.only:
        if not any(fnmatch(name, pattern) for name in PROBES):
            parser.error(f"{pattern} matches none of: {', '.join(PROBES)}")
    return arguments


def main() -> None:
    arguments = _arguments()
    names = [name for name in PROBES if any(fnmatch(name, each) for each in arguments.only)]
    sides = [arguments.set, *([] if arguments.against is None else [arguments.against])]
    header = ["Probe", "Transitions", "Share", "By seed", "Policy alone", "Value error", "Seconds"]
    header += ["Gain"] * (len(sides) - 1)
    print(f"| {' | '.join(header)} |\n{'| --- ' * len(header)}|", flush=True)
    shares, gains = [], []
    pool = ProcessPoolExecutor(arguments.cores, multiprocessing.get_context("spawn"))
    try:
        runs = {
            name: [[pool.submit(result, name, n, side) for n in arguments.seeds] for side in sides]
            for name in names
        }
        for name, by_side in runs.items():
            ours, *others = ([run.result() for run in side] for side in by_side)
            column = {key: [run[key] for run in ours] for key in ours[0]}
            shares.append(column["search"])
            row = [f"`{name}`", f"{PROBES[name].transitions:,}", _estimate(shares[-1])]
            row += [", ".join(f"{x:.2f}" for x in shares[-1]), f"{fmean(column['policy']):.2f}"]
            row += [f"{fmean(column['value_error']):+.0%}", f"{fmean(column['seconds']):.0f}"]
            for other in others:
                gains.append([a["search"] - b["search"] for a, b in zip(ours, other, strict=True)])
                row.append(_estimate(gains[-1], sign="+"))
            print(f"| {' | '.join(row)} |", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    gain = f"; a gain of {_estimate(*gains, sign='+')}" if gains else ""
    print(f"\nThe mean share is {_estimate(*shares)}{gain}.")


if __name__ == "__main__":
    main()

"""Make the runs that have no curve in reproduce/curves, then the report and the results page."""

import argparse
import sys
from fnmatch import fnmatch

from frugalzero.report.page import write_page
from reproduce import curves, manual
from reproduce.plan import JOBS
from reproduce.running import ROOT, run_missing

CURVES, RUNS = ROOT / "reproduce" / "curves", ROOT / "results" / "reproduce"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="patterns such as 'control/*-0'; by default all")
    parser.add_argument("--no-runs", action="store_true", help="only publish what there is")
    arguments = parser.parse_args()
    patterns = arguments.only or ["*"]
    for pattern in patterns:
        if not any(fnmatch(job.name, pattern) for job in JOBS):
            parser.error(f"{pattern} matches none of: {', '.join(job.name for job in JOBS)}")
    chosen = [job for job in JOBS if any(fnmatch(job.name, pattern) for pattern in patterns)]
    failed = [] if arguments.no_runs else run_missing(chosen, RUNS, CURVES)
    made = sum(curves.path(CURVES, job).exists() for job in JOBS)
    print(f"{made} of {len(JOBS)} runs have a curve.")
    manual.update(ROOT / "docs" / "results.md", CURVES)
    if runs := curves.scored(CURVES):
        RUNS.mkdir(parents=True, exist_ok=True)
        print(write_page(RUNS, list(runs.values())))
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()

"""A finished run's evaluations as a small CSV, which is all that is kept of it."""

import csv
import io
import json
from pathlib import Path

import numpy as np

from frugalzero.outputs.folder import write_whole
from frugalzero.report.runs import Run
from reproduce.plan import Job

COUNTERS = ("transitions", "frames", "updates", "wall_seconds")


def path(curves: Path, job: Job) -> Path:
    return curves / f"{job.name}.csv"


def write(curves: Path, job: Job, run_folder: Path, commit: str) -> None:
    summary = json.loads((run_folder / "summary.json").read_bytes())
    metrics = map(json.loads, (run_folder / "metrics.jsonl").read_bytes().splitlines())
    points = [("periodic", row, row["eval/score"]) for row in metrics if "eval/score" in row]
    points.append(("final", summary, summary["final_score"]))
    hardware = ", ".join([summary["hardware"]["processor"], *summary["hardware"]["gpus"]])
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["evaluation", *COUNTERS, "score", "seed", "commit", "hardware"])
    for kind, row, score in points:
        counters = (round(row[name]) for name in COUNTERS)
        table.writerow([kind, *counters, round(score, 2), job.seed, commit, hardware])
    path(curves, job).parent.mkdir(parents=True, exist_ok=True)
    write_whole(path(curves, job), text.getvalue().encode())


def read(curves: Path, job: Job) -> Run:
    with path(curves, job).open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    frames, seconds, scores = (
        np.array([float(row[name]) for row in rows]) for name in ("frames", "wall_seconds", "score")
    )
    suite = "Atari" if job.study == "atari" else "DMC"
    return Run(
        name=job.name,
        settings={"env.env": suite, "env.game": job.game, "study": job.study, "tag": job.study},
        status="finished",
        frames=frames[-1],
        wall_seconds=seconds[-1],
        final_score=scores[-1],
        best_score=scores.max(),
        score_by_frames=np.column_stack([frames, scores]),
        score_by_seconds=np.column_stack([seconds, scores]),
        return_by_frames=np.empty((0, 2)),
    )

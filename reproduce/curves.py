"""A finished run's evaluations, as a small CSV. No more of it is kept."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from frugalzero.report.runs import Run
from frugalzero.spec import Array
from frugalzero.store.folder import write_whole
from reproduce.plan import JOBS, Job

Runs = dict[Job, Run]
SEARCHES_FILE = "searches.json"  # in a run folder
COUNTERS = ("transitions", "frames", "updates", "wall_seconds")


def path(curves: Path, job: Job) -> Path:
    return curves / f"{job.name}.csv"


def write(curves: Path, job: Job, run_folder: Path, commit: str) -> None:
    summary = json.loads((run_folder / "summary.json").read_bytes())
    metrics = map(json.loads, (run_folder / "metrics.jsonl").read_bytes().splitlines())
    points = [("periodic", row, row["eval/score"]) for row in metrics if "eval/score" in row]
    rows = [
        {"evaluation": kind} | _counters(row) | {"score": round(score, 2)}
        for kind, row, score in (*points, ("final", summary, summary["final_score"]))
    ]
    if job.other_searches:
        others = json.loads((run_folder / SEARCHES_FILE).read_bytes())
        rows[-1] |= {name: round(score, 2) for name, score in others.items()}
    hardware = ", ".join([summary["hardware"]["processor"], *summary["hardware"]["gpus"]])
    origin = {"seed": job.seed, "commit": commit, "hardware": hardware}
    text = io.StringIO()
    table = csv.DictWriter(text, [*rows[-1], *origin], lineterminator="\n")
    table.writeheader()
    table.writerows(row | origin for row in rows)
    path(curves, job).parent.mkdir(parents=True, exist_ok=True)
    write_whole(path(curves, job), text.getvalue().encode())


def _counters(row: dict[str, Any]) -> dict[str, Any]:
    return {name: round(row[name]) for name in COUNTERS}


def _rows(curves: Path, job: Job) -> list[dict[str, str]]:
    with path(curves, job).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def columns(curves: Path, job: Job, names: Sequence[str]) -> list[Array]:
    rows = _rows(curves, job)
    return [np.array([float(row[name]) for row in rows]) for name in names]


def finals(curves: Path, job: Job, names: Sequence[str]) -> list[float]:
    last = _rows(curves, job)[-1]
    return [float(last[name]) for name in names]


def scored(curves: Path) -> Runs:
    """The runs that have a curve."""
    made = (job for job in JOBS if path(curves, job).exists())
    return {job: read(curves, job) for job in made}


def played(runs: Runs, study: str, games: Iterable[str]) -> dict[str, list[Job]]:
    """Each of these games that has a run in the study, with its seeds in order."""
    made = [job for job in runs if job.study == study]
    jobs = {game: sorted(job for job in made if job.game == game) for game in games}
    return {game: seeds for game, seeds in jobs.items() if seeds}


def read(curves: Path, job: Job) -> Run:
    frames, seconds, scores = columns(curves, job, ("frames", "wall_seconds", "score"))
    settings = {"env.env": job.suite, "env.game": job.game, "study": job.study, "tag": job.study}
    return Run(
        name=job.name,
        settings=settings,
        status="finished",
        frames=frames[-1],
        wall_seconds=seconds[-1],
        final_score=scores[-1],
        best_score=scores.max(),
        score_by_frames=np.column_stack([frames, scores]),
        score_by_seconds=np.column_stack([seconds, scores]),
        return_by_frames=np.empty((0, 2)),
    )

"""The scores that others have published; data/README.md gives the credit."""

import csv
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from frugalzero.report.runs import Run


@dataclass(frozen=True)
class Published:
    method: str
    frames: int
    score: float
    source: str


def published(run: Run) -> list[Published]:
    """The scores for the run's task, highest first. All are for DeepMind Control from states."""
    if run.suite != "DMC" or run.settings.get("env.image_based"):
        return []
    scores = [
        Published(row["method"], int(row["frames"]), float(row["score"]), row["source"])
        for row in _table("published_scores.csv")
        if _bare(row["task"]) == _bare(run.game)
    ]
    return sorted(scores, key=lambda entry: -entry.score)


def human_normalised(run: Run) -> float | None:
    """The final score of an Atari 100k game, where random play is 0 and a human 1."""
    if run.suite == "Atari" and run.final_score is not None:
        for row in _table("atari_baselines.csv"):
            if _bare(row["game"]) == _bare(run.game):
                random, human = float(row["random"]), float(row["human"])
                return (run.final_score - random) / (human - random)
    return None


def _bare(game: str) -> str:
    """The same for `ms_pacman`, `ALE/MsPacman-v5` and `MsPacmanNoFrameskip-v4`."""
    return re.sub(r"^ale/|(noframeskip|deterministic)?-v\d+$|[^a-z0-9]", "", game.lower())


@cache
def _table(name: str) -> list[dict[str, str]]:
    with (Path(__file__).with_name("data") / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))

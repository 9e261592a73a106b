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


def published_beside(run: Run) -> list[Published]:
    from_states = run.suite == "DMC" and not run.settings.get("env.image_based")
    return published(run.game) if from_states else []


def published(task: str) -> list[Published]:
    """The scores for a DeepMind Control task from states, highest first."""
    scores = [
        Published(row["method"], int(row["frames"]), float(row["score"]), row["source"])
        for row in _table("published_scores.csv")
        if _bare(row["task"]) == _bare(task)
    ]
    return sorted(scores, key=lambda entry: -entry.score)


def human_normalised(run: Run) -> float | None:
    """The final score of an Atari 100k game, where random play is 0 and a human 1."""
    if run.suite != "Atari" or run.final_score is None or not (known := atari_baselines(run.game)):
        return None
    random, human = known
    return (run.final_score - random) / (human - random)


def atari_baselines(game: str) -> tuple[float, float] | None:
    """The scores of random play and of a human."""
    for row in _table("atari_baselines.csv"):
        if _bare(row["game"]) == _bare(game):
            return float(row["random"]), float(row["human"])
    return None


def _bare(game: str) -> str:
    """The same for `ms_pacman`, `ALE/MsPacman-v5` and `MsPacmanNoFrameskip-v4`."""
    return re.sub(r"^ale/|(noframeskip|deterministic)?-v\d+$|[^a-z0-9]", "", game.lower())


@cache
def _table(name: str) -> list[dict[str, str]]:
    with (Path(__file__).with_name("data") / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))

"""The scores that others have published; data/README.md gives the credit."""

import csv
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from frugalzero.report.runs import Run


@dataclass(frozen=True)
class Published:
    method: str
    frames: int
    score: float
    source: str


class Baselines(NamedTuple):
    random: float
    human: float

    def normalise(self, score: float) -> float:
        return (score - self.random) / (self.human - self.random)


def published_beside(run: Run) -> list[Published]:
    from_states = run.suite == "DMC" and not run.settings.get("env.image_based")
    return published(run.game) if from_states else []


def published(task: str) -> list[Published]:
    """The scores for a DeepMind Control task from states, highest first."""
    return _scores("published_scores.csv", "task", task)


def published_atari(game: str) -> list[Published]:
    return _scores("atari_scores.csv", "game", game)


def _scores(table: str, column: str, name: str) -> list[Published]:
    scores = [
        Published(row["method"], int(row["frames"]), float(row["score"]), row["source"])
        for row in _table(table)
        if _bare(row[column]) == _bare(name)
    ]
    return sorted(scores, key=lambda entry: -entry.score)


def human_normalised(run: Run) -> float | None:
    """The final score of an Atari 100k game."""
    if run.suite != "Atari" or run.final_score is None or not (name := atari_name(run.game)):
        return None
    return atari_baselines()[name].normalise(run.final_score)


@cache
def atari_baselines() -> dict[str, Baselines]:
    """For the 26 games of Atari 100k."""
    rows = _table("atari_baselines.csv")
    return {row["game"]: Baselines(float(row["random"]), float(row["human"])) for row in rows}


def atari_name(game: str) -> str | None:
    """As `atari_baselines` spells it."""
    return next((name for name in atari_baselines() if _bare(name) == _bare(game)), None)


def _bare(game: str) -> str:
    """The same for `ms_pacman`, `ALE/MsPacman-v5` and `MsPacmanNoFrameskip-v4`."""
    return re.sub(r"^ale/|(noframeskip|deterministic)?-v\d+$|[^a-z0-9]", "", game.lower())


@cache
def _table(name: str) -> list[dict[str, str]]:
    with (Path(__file__).with_name("data") / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))

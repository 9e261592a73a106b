"""Where a run stands."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    transitions: int
    frames: int
    updates: int
    wall_seconds: float  # summed over resumes
    latest_score: float | None
    best_score: float | None

"""The grants of work that the storage gives, and the results that come back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from frugalzero.replay.records import Shipment
from frugalzero.replay.statistics import Statistics
from frugalzero.spec import Array

type Arrays = dict[str, Array]
Kind = Literal["trainer", "data", "reanalyze", "evaluator", "replay", "storage", "watchdog"]


class Name(NamedTuple):
    kind: Kind
    number: int = 0

    def __str__(self) -> str:
        numbered = self.kind in ("trainer", "data", "reanalyze")
        return f"{self.kind}_{self.number}" if numbered else self.kind


@dataclass
class Game:
    """All that brings an environment back to where it stood since its last reset."""

    number: int  # with the stream, it gives the seed
    actions: list[Array] = field(default_factory=list)  # blocks of [steps, ...]
    digest: int = 0  # of all that the environment gave back
    stall: list[float] = field(default_factory=list)  # its row of `Stalls.state`


@dataclass(frozen=True)
class Collect:
    transitions: int
    collected: int  # by this worker so far, which seeds its search
    version: int
    weights: Arrays | None  # None when the worker has this version
    games: dict[int, Game] | None  # by stream, in a worker's first grant
    # With `env.instances`:
    evaluation: "Evaluate | None" = None  # to be played between two episodes
    left: int = 0  # of the budget, with these transitions


@dataclass(frozen=True)
class Collected:
    shipment: Shipment
    games: dict[int, Game]  # with only the actions that are new
    episodes: list[dict[str, float]]  # each one's return, length and figures
    videos: dict[str, bytes]
    notes: list[str]
    overruled: float  # share of the searches
    latencies: Sequence[float] = ()  # in real time: seconds from each observation to its action
    evaluated: "Evaluated | None" = None


@dataclass(frozen=True)
class Reanalyze:
    searches: int
    serial: int  # seeds the search
    update: int
    weights: Arrays | None


@dataclass(frozen=True)
class Reanalyzed:
    pass


@dataclass(frozen=True)
class Begin:
    """A trainer rank's first grant."""

    state: Arrays | None  # of a checkpoint
    weights: Arrays | None  # of `train.load_model_path`


@dataclass(frozen=True)
class Train:
    updates: int
    statistics: Statistics
    publish: bool  # the weights are wanted afterwards
    publish_target: bool


@dataclass(frozen=True)
class Trained:
    weights: Arrays | None
    target: Arrays | None
    metrics: dict[str, float] = field(default_factory=dict)  # means over the updates applied
    skipped: int = 0  # updates that were not finite
    starved: float = 0.0  # seconds spent on the replay
    compiled: bool = False  # the updates were


@dataclass(frozen=True)
class Save:
    pass


@dataclass(frozen=True)
class Saved:
    weights: Arrays
    state: Arrays


@dataclass(frozen=True)
class Evaluate:
    weights: Arrays
    update: int
    final: bool


@dataclass(frozen=True)
class Evaluated:
    scores: list[float]
    seeds: list[int]
    videos: list[bytes]
    why_no_video: str
    cut_off: int = 0  # episodes that `eval.max_episode_steps` ended
    figures: dict[str, float] = field(default_factory=dict)  # means over the episodes
    # The scores of "random" and "baseline" on those episodes, or on the first of them.
    beside: dict[str, list[float]] = field(default_factory=dict)


Grant = Collect | Reanalyze | Begin | Train | Save | Evaluate
Result = Collected | Reanalyzed | Trained | Saved | Evaluated

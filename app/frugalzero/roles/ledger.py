"""All that the storage remembers, and its form in a checkpoint."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from frugalzero.model.thumbnails import thumbnail_size
from frugalzero.replay.outliers import Usual
from frugalzero.replay.records import Shipment
from frugalzero.replay.statistics import Statistics
from frugalzero.roles.messages import Arrays, Collected, Game
from frugalzero.roles.pacing import Counters
from frugalzero.settings.schema import Config
from frugalzero.spec import Spec
from frugalzero.store import checkpoints, migrations

_STORAGE = "storage.safetensors"


class Snapshot(NamedTuple):
    """Weights, with the counters at which they were taken."""

    arrays: Arrays
    updates: int
    transitions: int
    wall_seconds: float
    score: float | None = None


@dataclass
class LogState:
    """What the monitor needs to carry on after a resume. Checkpoints name it "books"."""

    wall_seconds: float = 0.0
    metrics_bytes: int = 0
    metrics_rows: int = 0
    latest_score: float | None = None
    sums: dict[str, list[float]] = field(
        default_factory=dict
    )  # total and weight since the last row
    seconds: dict[str, float] = field(default_factory=dict)


@dataclass
class Ledger:
    statistics: Statistics
    usual: Usual
    counters: Counters = field(default_factory=Counters)
    log_state: LogState = field(default_factory=LogState)
    weights: dict[str, Snapshot] = field(
        default_factory=dict
    )  # acting, target, round, best, winner
    snapshots: list[Snapshot] = field(default_factory=list)  # awaiting evaluation
    games: dict[int, Game] = field(default_factory=dict)  # by stream
    collected: Counter[int] = field(default_factory=Counter)  # by worker

    @classmethod
    def new(cls, config: Config, spec: Spec) -> "Ledger":
        pixels = thumbnail_size(spec) if config.model.patches else 0
        cells = spec.grid_size if config.model.standardise_grids else 0
        return cls(
            Statistics.empty(spec.vector_size + cells + pixels), Usual.empty(spec.vector_size)
        )

    def include(self, shipment: Shipment, discount: float) -> None:
        self.statistics = self.statistics.including(shipment, discount)
        if "vector" in shipment.observation:
            self.usual = self.usual.including(shipment.observation["vector"], shipment.stream)

    def scales(self) -> Statistics:
        """What the trainer scales by."""
        mean, variance = self.usual.tamed(self.statistics.mean, self.statistics.variance)
        return replace(self.statistics, mean=mean, variance=variance)

    def record(self, worker: int, result: Collected, discount: float) -> None:
        self.include(result.shipment, discount)
        self.collected[worker] += len(result.shipment.reward)
        for stream, game in result.games.items():
            known = self.games.get(stream)
            actions = known.actions if known and known.number == game.number else []
            actions += [block.copy() for block in game.actions]
            self.games[stream] = replace(game, actions=actions)


def save(checkpoint: Path, ledger: Ledger, trainer: Arrays) -> dict[str, str]:
    """Returns the checksum of each file."""
    statistics = asdict(ledger.statistics)
    arrays = checkpoints.nest("statistics", {k: statistics.pop(k) for k in ("mean", "variance")})
    arrays |= checkpoints.nest("usual", ledger.usual._asdict())
    snapshots = ledger.weights | {f"waiting{n}": each for n, each in enumerate(ledger.snapshots)}
    for label, snapshot in snapshots.items():
        arrays |= checkpoints.nest(label, snapshot.arrays)
    for stream, game in ledger.games.items():
        if game.actions:
            arrays[f"actions/{stream}"] = np.concatenate(game.actions)
    facts = {
        "statistics": statistics,
        "counters": asdict(ledger.counters),
        "books": asdict(ledger.log_state),
        "snapshots": {label: snapshot[1:] for label, snapshot in snapshots.items()},
        "games": [(n, game.number, game.digest, *game.stall) for n, game in ledger.games.items()],
        "collected": list(ledger.collected.items()),
    }
    return {
        _STORAGE: checkpoints.write_arrays(checkpoint / _STORAGE, arrays, facts),
        checkpoints.TRAINER: checkpoints.write_arrays(checkpoint / checkpoints.TRAINER, trainer),
    }


def standing(checkpoint: Path) -> tuple[Counters, LogState]:
    facts = checkpoints.read_facts(checkpoint / _STORAGE)
    return Counters(**facts["counters"]), LogState(**facts["books"])


def restore(checkpoint: Path, config: Config, spec: Spec) -> tuple[Ledger, Arrays]:
    """The ledger, fitted to settings that may have changed, and the trainer's state."""
    arrays, facts = checkpoints.read_arrays(checkpoint / _STORAGE)
    statistics = migrations.statistics(facts["statistics"])
    statistics |= checkpoints.unnest("statistics", arrays)
    usual = migrations.usual(checkpoints.unnest("usual", arrays), spec.vector_size)
    ledger = Ledger(Statistics(**statistics), Usual(**usual), *standing(checkpoint))
    ledger.collected.update(dict(facts["collected"]))
    for label, counters in facts["snapshots"].items():
        snapshot = Snapshot(checkpoints.unnest(label, arrays), *counters)
        if not label.startswith("waiting"):
            ledger.weights[label] = snapshot
        elif config.train.eval_n_episode:
            ledger.snapshots.append(snapshot)
    actions = checkpoints.unnest("actions", arrays)
    for stream, number, digest, *stall in facts["games"]:
        played = [actions[str(stream)]] if str(stream) in actions else []
        ledger.games[stream] = Game(number, played, digest, stall)

    winner, goal = ledger.weights.get("winner"), config.train.stop_score
    if winner and (goal is None or winner.score is None or winner.score < goal):
        del ledger.weights["winner"]
    done = ledger.counters
    fits = done.transitions + sum(done.round) <= config.data.total_transitions
    if not (config.data.sync and fits and len(done.round) == config.actors.data_worker):
        done.round = []
    trainer, _ = checkpoints.read_arrays(checkpoint / checkpoints.TRAINER)
    return ledger, migrations.learner_state(trainer)

"""Which probes there are, and how many transitions each is given."""

import importlib
from pathlib import Path
from typing import Any, NamedTuple

from gymnasium import Env


class Probe(NamedTuple):
    transitions: int
    factory: str
    kwargs: dict[str, Any]
    needs: tuple[str, ...] = ()  # settings that the manual asks for, for such a task

    @property
    def module(self) -> str:
        return {"Bsuite": "bsuite_tasks", "Nim": "games"}.get(self.factory, "tasks")

    def make(self) -> Env:
        return getattr(importlib.import_module(f"probes.{self.module}"), self.factory)(
            **self.kwargs
        )

    def settings(self) -> list[str]:
        file = Path(__file__).with_name(f"{self.module}.py")
        given = [f"env.kwargs.{name}={value}" for name, value in self.kwargs.items()]
        budget = f"data.total_transitions={self.transitions}"
        return [f"env.factory={file}:{self.factory}", budget, *given, *self.needs]


PROBES = {
    "rare_loss": Probe(2000, "Bet", {"usual": 1, "rare": -30}),
    "rare_win": Probe(2000, "Bet", {"usual": -1, "rare": 30}),
    "bridge": Probe(2000, "Bridge", {}),
    "noisy_reward": Probe(3000, "Cue", {"nuisance": "noisy_reward"}),
    "clock": Probe(2000, "Cue", {"nuisance": "clock"}),
    "no_echo": Probe(2000, "Cue", {"nuisance": "no_echo"}),
    "spikes": Probe(2000, "Cue", {"nuisance": "spikes"}),
    "distractors": Probe(5000, "Cue", {"nuisance": "distractors"}),
    "ladder": Probe(3000, "Ladder", {}),
    "picture_and_key": Probe(2000, "PictureAndKey", {}),
    "room_grid": Probe(3000, "Room", {"form": "grid"}),
    "room_image": Probe(3000, "Room", {"form": "image"}),
    "dock": Probe(3000, "Dock", {}),
    "puck": Probe(6000, "Puck", {}),
    "effort": Probe(4000, "Effort", {}),
    "inventory": Probe(5000, "Inventory", {}),
    "inventory_box": Probe(5000, "Inventory", {"box": True}),
    "valve": Probe(3000, "Valve", {}),
    "orders": Probe(4000, "Orders", {}),
    "recall": Probe(4000, "Recall", {}, ("model.memory=true",)),
    "nim": Probe(3000, "Nim", {}),
    "umbrella": Probe(4000, "Bsuite", {"kind": "umbrella"}),
    "catch": Probe(3000, "Bsuite", {"kind": "catch"}),
    "deep_sea": Probe(6000, "Bsuite", {"kind": "deep_sea"}),
}

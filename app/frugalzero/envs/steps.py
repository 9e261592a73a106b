"""What environments answer, and what the roles ask of a group of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from frugalzero.spec import Array, Observation


class Step(NamedTuple):
    """Of one environment or, with a row for each in every array, of several."""

    observation: Observation
    mask: Array | None  # bool [flags]
    reward: Any  # what is learned from
    score: Any  # the environment's own reward
    terminated: Any
    truncated: Any  # never together with `terminated`
    game_over: Any  # a reset is due; False when only a life was lost, or reached its limit
    mover: Any  # the seat that is to move; always 0 with one player


def together(steps: Sequence[Step]) -> Step:
    observations, masks, *others = zip(*steps, strict=True)
    observation = {name: np.array([x[name] for x in observations]) for name in observations[0]}
    return Step(observation, stacked_masks(masks), *map(np.array, others))


def stacked_masks(masks: Sequence[Array | None]) -> Array | None:
    given = next((mask for mask in masks if mask is not None), None)
    if given is None:
        return None
    return np.array([np.ones_like(given) if mask is None else mask for mask in masks])


class Envs(Protocol):
    """Nothing resets by itself. Actions are the core's, and `rows` are the environments meant."""

    count: int
    in_lockstep: bool  # all running episodes must be stepped together
    fps: float  # transitions in a second of video
    why_no_render: str

    def play_as(self, training: bool) -> None:
        """For a group that takes turns. Running episodes are given up."""

    def reset(self, rows: Array, seeds: Sequence[int]) -> tuple[Array, Step | None]:
        """Which of them have begun an episode, and how. The others need another step first."""

    def step(self, rows: Array, actions: Array) -> Step: ...

    def figures(self, row: int) -> dict[str, float]:
        """Of its latest episode."""

    def advice(self, rows: Array, controller: str) -> Array: ...

    def render(self, row: int) -> Array | None:
        """uint8 [height, width, 3], or None, with the reason in `why_no_render`."""

    def close(self) -> None: ...

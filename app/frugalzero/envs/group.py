"""Several environments, stepped in this process or in one process each."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from frugalzero.envs.player import Player
from frugalzero.envs.process import PlayerProcess
from frugalzero.envs.steps import Envs, Step, together
from frugalzero.envs.vector import VectorGroup
from frugalzero.errors import JobError, RunFailed
from frugalzero.parts.files import users_line
from frugalzero.settings.schema import EnvSettings
from frugalzero.spec import Array


def open_envs(
    settings: EnvSettings,
    count: int,
    *,
    training: bool,
    processes: bool = False,
    render: int = 0,  # so many of the first are able to draw
    first: int = 0,  # the number of its first environment, among those of all workers
    made: Callable[[], None] = lambda: None,  # called after each, as a sign of life
    begun: Player | None = None,  # the first of them, if that has been made
) -> Envs:
    """A vector environment has as many copies as it has, whatever the `count`."""
    players, children = [begun] if begun else [], list[PlayerProcess]()
    try:
        for index in range(len(players), count):
            if players and isinstance(players[0].env, VectorEnv):
                break
            arguments = (settings, training, index < render, first + index)
            if processes:
                children.append(PlayerProcess(*arguments))
            else:
                players.append(Player(*arguments))
            made()
        _replies(children)
        if players and isinstance(players[0].env, VectorEnv):
            return VectorGroup(players[0], settings, training)
        return EnvGroup(players, children, render)
    except BaseException as error:
        _close(players, children)
        if isinstance(error, JobError) or not isinstance(error, Exception):
            raise
        cause = f"{type(error).__name__}: " + str(error).strip().rpartition("\n")[2]
        raise RunFailed(
            f"A further copy of the environment did not open ({cause}{users_line(error)}). If "
            "only so many can be open at once, as with a rig or a licence, give env.instances=1 "
            "or their number."
        ) from None


class EnvGroup:
    in_lockstep = False

    def __init__(self, players: list[Player], children: list[PlayerProcess], render: int) -> None:
        self._players, self._children, self._drawing = players, children, set(range(render))
        self.count = len(players) + len(children)
        self.why_no_render = "" if render else "No environment was made to render."
        self.fps: float = self._call(0, "fps")

    def play_as(self, training: bool) -> None:
        self._each(range(self.count), "play_as", [training] * self.count)

    def reset(self, rows: Array, seeds: Sequence[int]) -> tuple[Array, Step]:
        return rows, together(self._each(rows, "reset", list(map(int, seeds))))

    def step(self, rows: Array, actions: Array) -> Step:
        # A list pickles faster than an array.
        return together(self._each(rows, "step", actions.tolist() if self._children else actions))

    def figures(self, row: int) -> dict[str, float]:
        figures: dict[str, float] = self._call(row, "figures")
        return figures

    def advice(self, rows: Array, controller: str) -> Array:
        return np.array(self._each(rows, "advice", [controller] * len(rows)))

    def render(self, row: int) -> Array | None:
        if row not in self._drawing:
            self.why_no_render = self.why_no_render or "That environment was not made to render."
            return None
        frame: Array | str = self._call(row, "render")
        if isinstance(frame, str):
            self._drawing.remove(row)
            self.why_no_render = frame
            return None
        return frame

    def close(self) -> None:
        _close(self._players, self._children)

    def _each(self, rows: Iterable[int], method: str, arguments: Iterable[Any]) -> list[Any]:
        pairs = list(zip(rows, arguments, strict=True))
        if not self._children:
            return [getattr(self._players[row], method)(argument) for row, argument in pairs]
        for row, argument in pairs:
            self._children[row].send(method, argument)
        return _replies(self._children[row] for row, _ in pairs)

    def _call(self, row: int, method: str) -> Any:
        if not self._children:
            return getattr(self._players[row], method)()
        self._children[row].send(method)
        return _replies([self._children[row]])[0]


def _close(players: list[Player], children: list[PlayerProcess]) -> None:
    for child in children:
        child.release()
    while children:
        children.pop().join()
    while players:
        players.pop().close()


def _replies(children: Iterable[PlayerProcess]) -> list[Any]:
    # All are read before any error is raised, so that none is taken for the next call's.
    replies = [child.receive() for child in children]
    for reply in replies:
        if isinstance(reply, Exception):
            raise reply
    return replies

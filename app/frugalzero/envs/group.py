"""Several environments, stepped in this process or in one process each."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from frugalzero.envs.player import Player, Step
from frugalzero.envs.process import PlayerProcess
from frugalzero.settings.schema import EnvSettings
from frugalzero.spec import Array

__all__ = ["EnvGroup", "Step"]


class EnvGroup:
    """Nothing resets by itself. The first `render` environments are able to draw."""

    def __init__(
        self,
        settings: EnvSettings,
        count: int,
        *,
        training: bool,
        processes: bool = False,
        render: int = 0,
        first: int = 0,  # the number of its first environment, among those of all workers
        made: Callable[[], None] = lambda: None,  # called after each, as a sign of life
    ) -> None:
        self._players: list[Player] = []
        self._children: list[PlayerProcess] = []
        self._drawing = set(range(render))
        self.why_no_render = "" if render else "No environment was made to render."
        try:
            for index in range(count):
                arguments = (settings, training, index < render, first + index)
                if processes:
                    self._children.append(PlayerProcess(*arguments))
                else:
                    self._players.append(Player(*arguments))
                made()
            _replies(self._children)
            self.fps: float = self._call(0, "fps")  # transitions in a second of video
        except BaseException:
            self.close()
            raise

    def reset(self, index: int, seed: int) -> Step:
        step: Step = self._call(index, "reset", int(seed))
        return step

    def step(self, indices: Sequence[int], actions: Array) -> list[Step]:
        """One action of the core for each of these environments."""
        pairs = zip(indices, actions, strict=True)
        if not self._children:
            return [self._players[index].step(action) for index, action in pairs]
        for index, action in pairs:
            self._children[index].send("step", action.tolist())  # pickles faster than an array
        return _replies(self._children[index] for index in indices)

    def render(self, index: int) -> Array | None:
        """uint8 [height, width, 3], or None, with the reason in `why_no_render`."""
        if index not in self._drawing:
            self.why_no_render = self.why_no_render or "That environment was not made to render."
            return None
        frame: Array | str = self._call(index, "render")
        if isinstance(frame, str):
            self._drawing.remove(index)
            self.why_no_render = frame
            return None
        return frame

    def close(self) -> None:
        for child in self._children:
            child.release()
        while self._children:
            self._children.pop().join()
        while self._players:
            self._players.pop().close()

    def _call(self, index: int, method: str, *arguments: Any) -> Any:
        if not self._children:
            return getattr(self._players[index], method)(*arguments)
        self._children[index].send(method, *arguments)
        return _replies([self._children[index]])[0]


def _replies(children: Iterable[PlayerProcess]) -> list[Any]:
    # All are read before any error is raised, so that none is taken for the next call's.
    replies = [child.receive() for child in children]
    for reply in replies:
        if isinstance(reply, Exception):
            raise reply
    return replies

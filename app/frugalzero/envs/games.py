"""A PettingZoo game for two, as one environment in which each step is the mover's."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

import gymnasium
import numpy as np

from frugalzero.envs.observations import MASK_KEY
from frugalzero.envs.wrappers import Outcome, Start, as_number
from frugalzero.errors import BadData, Refused
from frugalzero.host.extras import require

MOVER = "_mover"  # in `info`: the seat, 0 or 1, that is to move. Seat 0 has the first move.
_NAME = re.compile(r"(?:pettingzoo[.:/])?(?:classic[.:/](\w+)[-_]|([a-z_]+)_)(v\d+)")
_WANTED = "Only games for two players, with zero sum and perfect information, can be learnt."
_OPENINGS, _OPENING_MOVES, _WHOLE_GAMES, _MOST_MOVES = 100, 4, 3, 300


def by_name(game: str) -> Callable[..., Any] | None:
    """For such as `tictactoe_v3` or `classic/tictactoe-v3`."""
    if game in gymnasium.registry or not (match := _NAME.fullmatch(game)):
        return None
    require("games", f"env.game={game}")
    pettingzoo, name = import_module("pettingzoo"), f"classic/{match[1] or match[2]}-{match[3]}"
    if name not in pettingzoo.aec_registry:
        known = [each for each in pettingzoo.aec_registry if each.startswith("classic/")]
        raise Refused(f"env.game={game} is not among PettingZoo's {', '.join(known)}.")
    return partial(pettingzoo.make, "aec", name)


def is_game(made: object) -> bool:
    return any(kind.__module__.startswith("pettingzoo.") for kind in type(made).__mro__)


class Game(gymnasium.Env[Any, Any]):
    """A reward is that of the player who has moved, and an observation that of the next mover."""

    def __init__(self, game: Any) -> None:
        self.game, players = game, game.possible_agents
        if not hasattr(game, "agent_iter"):
            raise Refused(f"its players move at once. {_WANTED}")
        if len(players) != 2:
            raise Refused(f"it has {len(players)} players. {_WANTED}")
        first, second = ((game.observation_space(p), game.action_space(p)) for p in players)
        if first != second:
            raise Refused("its players have different spaces, and one network plays both.")
        self.observation_space, self.action_space = first
        self.metadata, self.render_mode = game.metadata, getattr(game, "render_mode", None)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Start:
        self.game.reset(seed=seed, options=options)
        self._opener = self.game.agent_selection
        return self._seen()

    def step(self, action: Any) -> Outcome:
        game, mover = self.game, self.game.agent_selection
        game.step(action)
        own, other = (as_number(game.rewards.get(p, 0)) for p in (mover, self._other(mover)))
        if abs(own + other) > 1e-6 * abs(own):
            raise BadData(f"a move paid {own:g} and {other:g}, which is not zero sum. {_WANTED}")
        observation, info = self._seen()
        ends = any(game.terminations.values()), any(game.truncations.values())
        return observation, own, *ends, info

    def render(self) -> Any:
        return self.game.render()

    def close(self) -> None:
        self.game.close()

    def _other(self, player: Any) -> Any:
        return next(each for each in self.game.possible_agents if each != player)

    def _seen(self) -> Start:
        mover = self.game.agent_selection
        info = {**self.game.infos.get(mover, {}), MOVER: int(mover != self._opener)}
        return self.game.observe(mover), info

    def require_perfect_information(self, play: Callable[[Any, dict[str, Any]], Any]) -> None:
        """What the mover sees must decide what the other sees. `play` gives a random action."""
        if self.metadata.get("is_parallelizable"):
            raise Refused(f"its players move at once, each blind to the other's move. {_WANTED}")
        views: dict[tuple[Any, bytes], bytes] = {}
        for seed in range(_OPENINGS):
            observation, info = self.reset(seed=seed)
            for _ in range(_MOST_MOVES if seed < _WHOLE_GAMES else _OPENING_MOVES):
                mover = self.game.agent_selection
                theirs = _as_bytes(self.game.observe(self._other(mover)))
                if views.setdefault((mover, _as_bytes(observation)), theirs) != theirs:
                    raise Refused(f"one player sees what the other cannot. {_WANTED}")
                observation, _, terminated, truncated, info = self.step(play(observation, info))
                if terminated or truncated:
                    break


def _as_bytes(observation: Any) -> bytes:
    if isinstance(observation, Mapping):
        observation = tuple(x for key, x in observation.items() if key != MASK_KEY)
    if isinstance(observation, tuple):
        return b"".join(map(_as_bytes, observation))
    return np.asarray(observation).tobytes()

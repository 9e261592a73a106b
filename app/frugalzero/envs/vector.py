"""A Gymnasium `VectorEnv` as a group, in any of its modes of resetting."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import concatenate, create_empty_array

from frugalzero.envs.controller import Controller
from frugalzero.envs.figures import VectorFigures
from frugalzero.envs.gym import label
from frugalzero.envs.observations import MASK_KEY
from frugalzero.envs.player import DEFAULT_FPS, LARGEST_REWARD, NO_ACTION, Player, finite_reward
from frugalzero.envs.rows import row_of
from frugalzero.envs.steps import Step, stacked_masks
from frugalzero.errors import BadData
from frugalzero.model.sampling import neutral
from frugalzero.settings.schema import EnvSettings
from frugalzero.spec import Array


class VectorGroup:
    """All copies move at once, so one without a running episode gets an action that is not kept."""

    in_lockstep, fps = True, DEFAULT_FPS
    why_no_render = "A VectorEnv is not recorded."

    def __init__(self, player: Player, settings: EnvSettings, training: bool) -> None:
        self.player, self._env, self._settings = player, player.env, settings
        self.count: int = self._env.num_envs
        self._mode = AutoresetMode(self._env.metadata.get("autoreset_mode", "NextStep"))
        self._figures, self._controllers = VectorFigures(self.count), dict[int, Controller]()
        self.play_as(training)

    def play_as(self, training: bool) -> None:
        self._clip = training and self._settings.clip_reward
        self._running = np.zeros(self.count, bool)
        self._ended = np.zeros(self.count, bool)  # in the latest step
        self._fresh = np.zeros(self.count, bool)  # the latest observation opens an episode

    def reset(self, rows: Array, seeds: Sequence[int]) -> tuple[Array, Step | None]:
        if not self._running.any():
            self.player.generators = self.player.seeded(seeds[0])
            with self._playing():
                self._read(*self._env.reset(seed=int(seeds[0])))
            self._fresh, self._ended = np.ones(self.count, bool), np.zeros(self.count, bool)
        rows = rows[self._fresh[rows]]
        if not len(rows):
            return rows, None
        self._running[rows] = True
        self._figures.forget(rows)
        for row in self._controllers.keys() & rows.tolist():
            del self._controllers[row]
        none = np.zeros(self.count, bool)
        return rows, self._step_of(rows, self._seen, np.zeros(self.count), none, none)

    def step(self, rows: Array, actions: Array) -> Step:
        codec, spec = self.player.codec, self.player.codec.spec
        if len(rows) < self.count:
            actions, given = neutral(spec, self.count, self._mask), actions
            actions[rows] = given
        stepped = np.zeros(self.count, bool)
        stepped[rows] = True
        with self._playing():
            raw, *outcome, info = self._env.step(codec.actions.decode(actions, (self.count,)))
            reward = self._column("reward", outcome[0]).astype(np.float64)
            terminated, truncated = (self._column("an end", x).astype(bool) for x in outcome[1:])
            for wild in reward[stepped & ~(np.abs(reward) <= LARGEST_REWARD)]:
                finite_reward(wild, self._clip)
            waited, self._ended = self._ended, terminated | truncated
            self._fresh = waited if self._mode is AutoresetMode.NEXT_STEP else self._ended
            self._read(raw, info)
            after = self._after(info, stepped)
            step = self._step_of(rows, after, reward, terminated, truncated)
        self._running &= ~self._ended
        return step

    def _after(self, info: Mapping[str, Any], stepped: Array) -> dict[str, Array]:
        """What followed each action. Of an ended episode, that is not the next one's start."""
        after, ended = self._seen, self._ended
        if self._mode is AutoresetMode.SAME_STEP and ended.any():
            if "final_obs" not in info:
                raise BadData("it resets in the same step, but its info has no final_obs")
            space, rows = self._env.single_observation_space, np.flatnonzero(ended)
            finals = [row_of(info["final_obs"], row) for row in rows.tolist()]
            empty: Any = create_empty_array(space, len(rows))
            raw = concatenate(space, finals, empty)
            after = {name: part.copy() for name, part in after.items()}
            for name, part in self.player.codec.observation(raw, (len(rows),)).items():
                after[name][rows] = part
            self._figures.add(info.get("final_info", {}), stepped & ended)
            stepped = stepped & ~ended
        self._figures.add(info, stepped)
        if self._mode is AutoresetMode.DISABLED and ended.any():
            before = self._mask
            self._read(*self._env.reset(options={"reset_mask": ended.copy()}))
            if before is not None and self._mask is not None:  # its info tells of the others alone
                self._mask[~ended] = before[~ended]
        return after

    def _step_of(
        self, rows: Array, seen: dict[str, Array], score: Array, terminated: Array, cut: Array
    ) -> Step:
        score, terminated, over = score[rows], terminated[rows], (terminated | cut)[rows]
        mask = None if self._mask is None else self._mask[rows]
        if mask is not None and not (mask.any(1) | over).all():
            raise BadData(NO_ACTION)
        observation = {name: part[rows] for name, part in seen.items()}
        learned, ends = np.sign(score) if self._clip else score, (terminated, over & ~terminated)
        return Step(observation, mask, learned, score, *ends, over, np.zeros(len(rows), np.int64))

    def _read(self, raw: Any, info: Mapping[str, Any]) -> None:
        codec, given = self.player.codec, info.get(MASK_KEY)
        self._raw, self._seen = raw, codec.observation(raw, (self.count,))
        present = info.get(f"_{MASK_KEY}", np.ones(self.count, bool))
        if given is None and isinstance(raw, Mapping):
            given = raw.get(MASK_KEY)
        self._mask = None
        if given is not None and codec.spec.flags:
            self._mask = stacked_masks(
                [
                    codec.actions.mask(_without_flags(row_of(given, row))) if has else None
                    for row, has in enumerate(present)
                ]
            )

    def _column(self, name: str, given: Any) -> Array:
        values = np.asarray(given)
        if values.size != self.count:
            raise BadData(f"{name} has shape {values.shape}, for {self.count} copies")
        return values.reshape(self.count)

    @contextmanager
    def _playing(self) -> Iterator[None]:
        try:
            with self.player.generators:
                yield
        except BadData as error:
            raise type(error)(f"{label(self._settings)}: {error}.") from None

    def figures(self, row: int) -> dict[str, float]:
        return self._figures.summary(row)

    def advice(self, rows: Array, controller: str) -> Array:
        actions = []
        for row in rows.tolist():
            if row not in self._controllers:
                self._controllers[row] = Controller(controller, self.player.codec)
            mask = None if self._mask is None else self._mask[row]
            actions.append(self._controllers[row](row_of(self._raw, row), mask))
        return np.array(actions)

    def render(self, row: int) -> None:
        return None

    def close(self) -> None:
        self.player.close()


def _without_flags(mask: Any) -> Any:
    """Beside each key of a nested info, Gymnasium puts `_key`, for the copies that have it."""
    if not isinstance(mask, Mapping):
        return mask
    return {k: _without_flags(x) for k, x in mask.items() if str(k)[1:] not in mask}

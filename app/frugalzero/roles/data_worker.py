"""Plays the training episodes, and ships each grant of transitions whole."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from frugalzero.envs.group import EnvGroup, Step
from frugalzero.learning.curiosity import random_share
from frugalzero.loggers.video import Recorder
from frugalzero.model.sampling import LIMIT, masked
from frugalzero.replay.records import Shipment, map_arrays
from frugalzero.roles.episode import FrameStack, batched
from frugalzero.roles.messages import Collect, Collected, Game
from frugalzero.roles.setup import Setup
from frugalzero.search.planner import training_planner
from frugalzero.seeds import seed_for, stream_for
from frugalzero.spec import Array, Observation


@dataclass
class _Running:
    """An environment since its last reset. With lives, that spans several episodes."""

    game: Game  # with the actions that have not been shipped
    stack: FrameStack
    starts: bool = True  # the next transition opens an episode
    score: float = 0.0
    length: int = 0
    last_action: Array | None = None


class DataWorker:
    def __init__(self, setup: Setup, number: int, device: str, tick: Callable[[], None]) -> None:
        self.config, self.spec, self.number, self.tick = setup.config, setup.spec, number, tick
        data = self.config.data
        self.planner = training_planner(self.config, self.spec, device)
        self.first_stream = number * data.num_envs
        self.envs = EnvGroup(
            self.config.env,
            data.num_envs,
            training=True,
            processes=data.env_processes,
            render=int(data.save_video),
            first=self.first_stream,
        )
        self.running: dict[int, _Running] = {}
        self.recorder: Recorder | None = None
        self.filming = data.save_video
        self.episodes: list[tuple[float, int]] = []
        self.videos: dict[str, bytes] = {}
        self.notes: list[str] = []
        self.overruled = 0

    def step(self, grant: Collect) -> Collected:
        self.episodes, self.videos, self.notes, self.overruled = [], {}, [], 0
        count = self.config.data.num_envs
        if grant.weights is not None:
            self.planner.network.load_weights(grant.weights)
        self.planner.latents.step.notice_changes()
        if grant.games is not None:
            for index in range(count):
                self._bring_back(index, grant.games.get(self.first_stream + index, Game(0)))
        rng = stream_for(self.config.env.base_seed, "collect", self.number, grant.collected)
        pieces = [
            self._step_together(range(min(count, left)), rng, grant.version)
            for left in range(grant.transitions, 0, -count)
        ]
        shipment = map_arrays(lambda *arrays: np.concatenate(arrays), *pieces)
        games = {}
        for index, running in self.running.items():
            game = running.game
            blocks = [np.array(game.actions)] if game.actions else []
            games[self.first_stream + index] = Game(game.number, blocks, game.digest)
            game.actions = []
        overruled = self.overruled / grant.transitions
        return Collected(shipment, games, self.episodes, self.videos, self.notes, overruled)

    def close(self) -> None:
        self.envs.close()

    def _step_together(
        self, indices: Sequence[int], rng: np.random.Generator, version: int
    ) -> Shipment:
        running = [self.running[index] for index in indices]
        stacks, legal = batched([each.stack for each in running])
        plan = self.planner.plan(stacks, legal, rng, explore=True)
        self.overruled += int(plan.overruled.sum())
        starts = np.array([each.starts for each in running])
        actions = self._persist(running, self._scatter(plan.action, legal, version, rng), rng)
        steps = self.envs.step(indices, actions)
        for index, each, action, step in zip(indices, running, actions, steps, strict=True):
            each.game.actions.append(action)
            self._advance(each, action, step)
            if index == 0 and self.filming:
                self._film(each, step)
            if step.game_over:
                self.episodes.append((each.score, each.length))
                self._reset(index, each.game.number + 1)
        return Shipment(
            stream=self.first_stream + np.array(indices),
            starts=starts,
            first={name: stack[starts, -1] for name, stack in stacks.items()},
            observation={name: np.array([s.observation[name] for s in steps]) for name in stacks},
            legal=np.ones(plan.targets.policy.shape, bool) if legal is None else legal,
            action=actions,
            reward=np.array([step.reward for step in steps], np.float32),
            terminated=np.array([step.terminated for step in steps]),
            targets=plan.targets,
            version=np.full(len(steps), version),
        )

    def _persist(self, running: list[_Running], planned: Array, rng: np.random.Generator) -> Array:
        """Until the weights have learnt from a reward, a search has nothing to go by."""
        chance = self.config.data.persistence
        if not chance or self.planner.network.calibrated:
            return planned
        actions = planned.copy()
        for row in np.flatnonzero(rng.random(len(running)) < chance):
            last, mask = running[row].last_action, running[row].stack.mask
            if last is not None and (mask is None or mask[last]):
                actions[row] = last if self.spec.discrete else np.copysign(LIMIT, last)
        return actions

    def _scatter(
        self, planned: Array, legal: Array | None, version: int, rng: np.random.Generator
    ) -> Array:
        """Random actions early on keep an agent from settling on its first loop or gait."""
        if not (
            chance := random_share(self.config.rl.curiosity, version, self.config.total_updates)
        ):
            return planned
        drawn = rng.uniform(-LIMIT, LIMIT, (len(planned), self.spec.action_size)).astype(np.float32)
        random = masked(drawn, legal).argmax(1) if self.spec.discrete else drawn
        actions, swapped = planned.copy(), rng.random(len(planned)) < chance
        actions[swapped] = random[swapped]
        return actions

    def _reset(self, index: int, number: int) -> _Running:
        seed = seed_for(self.config.env.base_seed, "game", self.first_stream + index, number)
        step = self.envs.reset(index, seed)
        self.tick()
        game = Game(number, digest=_digest(0, step.observation, 0.0))
        stack = FrameStack(step.observation, step.mask, self.config.env.n_stack)
        self.running[index] = _Running(game, stack)
        return self.running[index]

    def _advance(self, running: _Running, action: Array, step: Step) -> None:
        self.tick()
        running.last_action = action
        running.game.digest = _digest(running.game.digest, step.observation, step.score)
        running.score += step.score
        running.length += 1
        running.starts = step.terminated or step.truncated
        if running.starts:  # unless the game is over, it goes on in a new episode
            running.stack = FrameStack(step.observation, step.mask, self.config.env.n_stack)
        else:
            running.stack.push(step.observation, step.mask)

    def _bring_back(self, index: int, game: Game) -> None:
        """Play a game's actions again. Where that leads elsewhere, start the next game."""
        running = self._reset(index, game.number)
        if not game.actions:
            return
        actions: Array = np.concatenate(game.actions)
        for action in actions:
            if running.stack.mask is not None and not running.stack.mask[action]:
                break
            (step,) = self.envs.step([index], action[None])
            self._advance(running, action, step)
            if step.game_over:
                break
        if (running.length, running.game.digest) != (len(actions), game.digest):
            self.notes.append(
                f"Environment {self.first_stream + index} did not repeat itself from its seed, "
                f"so its episode is cut after {len(actions)} steps, as truncated."
            )
            self._reset(index, game.number + 1)

    def _film(self, running: _Running, step: Step) -> None:
        frame = self.envs.render(0)
        if frame is None:
            self.filming = False
            self.notes.append(f"No training videos: {self.envs.why_no_render}")
            return
        self.recorder = self.recorder or Recorder(self.envs.fps)
        self.recorder.add(frame)
        if step.game_over:
            name = f"worker_{self.number}_episode_{running.game.number}"
            self.videos[name], self.recorder = self.recorder.finish(), None


def _digest(digest: int, observation: Observation, score: float) -> int:
    for array in (*observation.values(), np.float64(score)):
        digest = zlib.crc32(array.tobytes(), digest)
    return digest

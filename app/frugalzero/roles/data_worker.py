"""Plays the training episodes, and ships each grant of transitions whole."""

import time
import zlib
from collections.abc import Callable

import numpy as np

from frugalzero.envs.group import open_envs
from frugalzero.envs.steps import Envs, Step
from frugalzero.loggers.video import Recorder
from frugalzero.model import sampling
from frugalzero.replay.records import Shipment, divided, map_arrays
from frugalzero.roles.exploring import SPELL, Explorer
from frugalzero.roles.messages import Collect, Collected, Evaluated, Game
from frugalzero.roles.setup import Setup
from frugalzero.roles.stacks import Stacks
from frugalzero.search.planner import training_planner
from frugalzero.seeds import seed_for, stream_for
from frugalzero.spec import Array


class DataWorker:
    """Its arrays have a row for each environment. With lives, a game spans several episodes."""

    def __init__(
        self,
        setup: Setup,
        number: int,
        device: str,
        tick: Callable[[], None],
        envs: Envs | None = None,  # those of `env.instances`
    ) -> None:
        self.config, self.spec, self.number, self.tick = setup.config, setup.spec, number, tick
        data, count = self.config.data, self.config.data.num_envs
        self.planner = training_planner(self.config, self.spec, device)
        self.first_stream = number * count
        self.envs = envs or open_envs(
            self.config.env,
            count,
            training=True,
            processes=data.env_processes,
            render=int(data.save_video),
            first=self.first_stream,
        )
        self._replays = not (envs or self.envs.in_lockstep)  # a game, to bring it back
        self._explorer = Explorer(self.config, self.planner, self.envs)
        self._stacks = Stacks(self.spec, self.config.env.n_stack, count)
        self._games = [Game(0) for _ in range(count)]  # with the actions that are not yet shipped
        self._playing, self._starts = np.zeros((2, count), bool)  # the next step opens an episode
        self._scores, (self._lengths, self._movers) = np.zeros(count), np.zeros((2, count), int)
        self._surplus: list[Shipment] = []  # of environments that step in lockstep
        self.turn: Callable[[], Evaluated] | None = None  # is called when no game is running
        self._recorder: Recorder | None = None
        self._filming, self._seen_at = data.save_video, 0.0
        self._forget_what_was_told()

    def _forget_what_was_told(self) -> None:
        self._episodes: list[dict[str, float]] = []
        self._videos: dict[str, bytes] = {}
        self._notes: list[str] = []
        self._overruled: list[Array] = []
        self._latencies: list[float] = []

    def step(self, grant: Collect) -> Collected:
        self._forget_what_was_told()
        if grant.weights is not None:
            self.planner.network.load_weights(grant.weights)
        self.planner.latents.step.notice_changes()
        if grant.games is not None:
            self._playing[:], self._surplus = False, []
            self.envs.play_as(training=True)
            for row in range(self.envs.count):
                self._bring_back(row, grant.games.get(self.first_stream + row))
        rng = stream_for(self.config.env.base_seed, "collect", self.number, grant.collected)
        pieces, evaluated = self._surplus, None
        left = grant.transitions - sum(len(piece.reward) for piece in pieces)
        while left > 0:
            if self.turn and not self._playing.any():
                evaluated, self.turn = self.turn(), None
                self.envs.play_as(training=True)
            if not (self.turn or self._playing.all()):
                self._reset(np.flatnonzero(~self._playing))
            rows = np.flatnonzero(self._playing)[: None if self.envs.in_lockstep else left]
            pieces.append(self._step_together(rows, rng, grant.version))
            left -= len(rows)
        shipment, self._surplus = map_arrays(lambda *each: np.concatenate(each), *pieces), []
        if left:
            shipment, *self._surplus = divided(shipment, grant.transitions)
        overruled = float(np.concatenate(self._overruled).mean()) if self._overruled else 0.0
        told = self._episodes, self._videos, self._notes, overruled, self._latencies, evaluated
        return Collected(shipment, self._shipped_games(), *told)

    def close(self) -> None:
        self.envs.close()

    def _shipped_games(self) -> dict[int, Game]:
        games = {}
        for row, game in enumerate(self._games):
            blocks = [np.array(game.actions)] if game.actions else []
            stall = self._explorer.stalls.state[row].tolist()
            games[self.first_stream + row] = Game(game.number, blocks, game.digest, stall)
            game.actions = []
        return games

    def _step_together(self, rows: Array, rng: np.random.Generator, version: int) -> Shipment:
        stacks, legal = self._stacks.of(rows)
        plan = self.planner.plan(stacks, legal, rng, explore=True)
        self._overruled.append(plan.overruled)
        starts, movers = self._starts[rows], self._movers[rows]
        rewarded = bool(self.planner.network.calibrated)
        spells = [
            (self.first_stream + n, self._games[n].number, self._lengths[n] // SPELL) for n in rows
        ]
        actions = self._explorer.actions(rows, spells, plan, legal, version, rewarded, rng)
        if self.config.env.real_time:
            self._latencies.append(time.perf_counter() - self._seen_at)
        step = self.envs.step(rows, actions)
        self._seen_at = time.perf_counter()
        observation = self._advance(rows, actions, step)
        if self._replays:
            for row, action in zip(rows, actions, strict=True):
                self._games[row].actions.append(action)
        if rows[0] == 0 and self._filming:
            self._film(step.game_over[0])
        for row in rows[step.game_over].tolist():
            episode = {"return": float(self._scores[row]), "length": int(self._lengths[row])}
            self._episodes.append(episode | self.envs.figures(row))
            self._give_up(row)
        return Shipment(
            stream=self.first_stream + rows,
            starts=starts,
            first={name: stack[starts, -1] for name, stack in stacks.items()},
            observation=observation,
            legal=np.ones((len(rows), self.spec.flags), bool) if legal is None else legal,
            action=actions,
            reward=step.reward.astype(np.float32),
            terminated=step.terminated,
            turned=step.mover != movers,
            targets=plan.targets,
            version=np.full(len(rows), version),
        )

    def _reset(self, rows: Array) -> None:
        base, games = self.config.env.base_seed, self._games
        # Environments in lockstep take one seed for all, and only when none is running.
        seeded = rows[:1] if self.envs.in_lockstep else rows
        seeds = [seed_for(base, "game", self.first_stream + n, games[n].number) for n in seeded]
        rows, first = self.envs.reset(rows, seeds)
        self._seen_at = time.perf_counter()
        self.tick()
        if first is not None:
            self._stacks.begin(rows, first.observation, first.mask)
            self._explorer.forget(rows)
            self._playing[rows] = self._starts[rows] = True
            self._scores[rows] = self._lengths[rows] = self._movers[rows] = 0
            self._digest(rows, first)

    def _advance(self, rows: Array, actions: Array, step: Step) -> dict[str, Array]:
        """Returns the observations, with any memory."""
        self.tick()
        self._explorer.remember(rows, actions, step.reward)
        self._digest(rows, step)
        self._scores[rows] += (1 - 2 * self._movers[rows]) * step.score  # the first player's
        self._lengths[rows] += 1
        self._movers[rows], self._starts[rows] = step.mover, step.terminated | step.truncated
        seen = self._stacks.push(rows, actions, step.reward, step.observation, step.mask)
        if (lives := self._starts[rows] & ~step.game_over).any():  # each opens an episode
            observation = {name: part[lives] for name, part in step.observation.items()}
            mask = None if step.mask is None else step.mask[lives]
            self._stacks.begin(rows[lives], observation, mask)
        return seen

    def _digest(self, rows: Array, step: Step) -> None:
        for at, row in enumerate(rows.tolist() if self._replays else ()):
            game = self._games[row]
            for part in (*step.observation.values(), step.score):
                game.digest = zlib.crc32(part[at].tobytes(), game.digest)

    def _give_up(self, row: int) -> None:
        self._playing[row], self._games[row] = False, Game(self._games[row].number + 1)

    def _bring_back(self, row: int, game: Game | None) -> None:
        """Play a game's actions again. Where that leads elsewhere, start the next game."""
        self._games[row], rows = Game(game.number if game else 0), np.array([row])
        if game and not self._replays:
            self._give_up(row)
        if not (game and game.actions and self._replays):
            return
        self._reset(rows)
        self._explorer.stalls.state[row] = game.stall or 0
        actions: Array = np.concatenate(game.actions)
        for action in actions[:, None]:
            legal = self._stacks.of(rows)[1]
            if legal is not None and not sampling.allowed(action, legal, self.spec).all():
                break
            step = self.envs.step(rows, action)
            self._advance(rows, action, step)
            if step.game_over[0]:
                break
        if (self._lengths[row], self._games[row].digest) != (len(actions), game.digest):
            self._notes.append(
                f"Environment {self.first_stream + row} did not repeat itself from its seed, "
                f"so its episode is cut after {len(actions)} steps, as truncated."
            )
            self._give_up(row)

    def _film(self, game_over: bool) -> None:
        frame = self.envs.render(0)
        if frame is None:
            self._filming = False
            self._notes.append(f"No training videos: {self.envs.why_no_render}")
            return
        self._recorder = self._recorder or Recorder(self.envs.fps)
        self._recorder.add(frame)
        if game_over:
            name = f"worker_{self.number}_episode_{self._games[0].number}"
            self._videos[name], self._recorder = self._recorder.finish(), None

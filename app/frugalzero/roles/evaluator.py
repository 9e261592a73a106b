"""Scores a snapshot of the weights, without noise and without clipping."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property, partial
from statistics import fmean, stdev

import numpy as np

from frugalzero.envs.figures import averaged
from frugalzero.envs.group import open_envs
from frugalzero.envs.steps import Envs
from frugalzero.loggers.video import Recorder, annotate
from frugalzero.model import sampling
from frugalzero.roles.episodes import Actor, Played, Table, play
from frugalzero.roles.messages import Evaluate, Evaluated
from frugalzero.roles.setup import MOST_AT_ONCE
from frugalzero.roles.stacks import evaluation_noise
from frugalzero.search.planner import Plan, Planner, make_planner
from frugalzero.seeds import seed_for, stream_for
from frugalzero.settings.schema import Config, assemble
from frugalzero.spec import Array, Observation, Spec
from frugalzero.store import agent_file

_PRECISION = 0.01  # of a score, at which more episodes are not worth playing
_MOST_EPISODES = 1000  # that a run chooses by itself

type Policy = Callable[[Observation, Array | None], Array]  # from stacks and legal actions
type Wave = Callable[[range], Actor]  # the actor of these episodes, which are played together


class Evaluator:
    def __init__(
        self,
        config: Config,
        spec: Spec,
        device: str,
        tick: Callable[[], None],
        envs: Envs | None = None,  # those of `env.instances`, which stay open
    ) -> None:
        self.config, self.spec, self.tick, self._shared = config, spec, tick, envs
        self._make_planner = partial(make_planner, config, spec, device)
        self.planner = self._make_planner(compiled=config.train.compile)
        self._kept: Envs | None = None  # between periodic evaluations

    def step(self, grant: Evaluate) -> Evaluated:
        config = self.config
        if grant.final and config.train.compile:  # it must round as `mode=eval` will
            self.planner = self._make_planner()
        self.planner.network.load_weights(grant.weights)
        self.planner.latents.step.notice_changes()
        if not grant.final:
            count = config.train.eval_n_episode
            self._kept = envs = self._kept or self._shared or self._open(count, 0)
            played = self._play(envs, grant.update, range(count), self._searching(envs, {}))
            return self._result(grant.update, played)
        self.close()
        videos = min(config.eval.videos, config.eval.n_episodes)
        with self._opened(videos) as envs:
            return self._final(envs, videos)

    def scores(self, label: str, policy: Policy | None = None) -> Evaluated:
        """Of the search or of another policy. The label "final" gives the first final episodes."""
        with self._opened(0) as envs:
            wave = self._searching(envs, {})
            if policy:
                wave = lambda _: lambda _, stacks, legal: policy(stacks, legal)  # noqa: E731
            episodes = range(self.config.eval.n_episodes)
            return self._result(label, self._play(envs, label, episodes, wave))

    def close(self) -> None:
        if self._kept and not self._shared:
            self._kept.close()
        self._kept = None

    def _open(self, episodes: int, videos: int) -> Envs:
        count, config = min(episodes, MOST_AT_ONCE), self.config
        return open_envs(
            config.env,
            count,
            training=False,
            processes=config.data.env_processes,
            render=min(count, videos),
            made=self.tick,
        )

    @contextmanager
    def _opened(self, videos: int) -> Iterator[Envs]:
        if self._shared:
            yield self._shared
        else:
            with closing(self._open(self.config.eval.n_episodes, videos)) as envs:
                yield envs

    def _final(self, envs: Envs, videos: int) -> Evaluated:
        settings = self.config.eval
        recorders = {episode: Recorder(envs.fps) for episode in range(videos)}
        searching = self._searching(envs, recorders)
        played = self._play(envs, "final", range(settings.n_episodes), searching)
        played += self._play(envs, "final", self._further(played, _needed(played)), searching)
        waves: dict[str, Wave] = {}
        if not (self.config.env.real_time or self.config.train.warm_up == "baseline"):
            waves["random"] = partial(self._at_random, "random")
        if controller := settings.baseline:
            waves["baseline"] = lambda _: lambda rows, *_: envs.advice(rows, controller)
        beside = {}
        for name, wave in waves.items():
            theirs = self._play(envs, "final", range(settings.n_episodes), wave)
            theirs += self._play(envs, "final", self._further(theirs, len(played)), wave)
            beside[name] = [each.score for each in theirs]
        films = [recorder.finish() for recorder in recorders.values()]
        why_no_video = envs.why_no_render if len(films) < videos else ""
        return self._result("final", played, films, why_no_video, beside)

    def _further(self, played: list[Played], wanted: int) -> range:
        """The episodes up to so many in all, as far as `eval.extra_steps` goes."""
        room = int(self.config.eval.extra_steps / fmean(each.length for each in played))
        extra = max(0, min(wanted - len(played), room))
        return range(len(played), len(played) + extra - extra % self.spec.players)

    def _seeds(self, label: int | str, episodes: range) -> list[int]:
        return [seed_for(self.config.env.base_seed, "evaluate", label, n) for n in episodes]

    def _result(
        self,
        label: int | str,
        played: list[Played],
        films: list[bytes] | None = None,
        why_no_video: str = "",
        beside: dict[str, list[float]] | None = None,
    ) -> Evaluated:
        scores, figures = [x.score for x in played], averaged([x.figures for x in played])
        if self.spec.players == 2:
            signs = np.sign(scores).tolist()
            figures |= {"wins": signs.count(1), "draws": signs.count(0), "losses": signs.count(-1)}
        seeds, cut_off = self._seeds(label, range(len(played))), sum(x.cut_off for x in played)
        return Evaluated(scores, seeds, films or [], why_no_video, cut_off, figures, beside or {})

    def _play(self, envs: Envs, label: int | str, episodes: range, wave: Wave) -> list[Played]:
        played = []
        for start in range(0, len(episodes), envs.count):
            some = episodes[start : start + envs.count]
            table = None
            if self.spec.players == 2:
                random = self._at_random(label, some)
                # Between two agents the first move is random, or they would play but two games.
                others = (self._oppose, random) if self.config.eval.opponent else (random, None)
                table = Table(np.array(some) % 2, *others)
            seeds = self._seeds(label, some)
            played += play(self.config, self.spec, envs, seeds, wave(some), self.tick, table)
        return played

    def _searching(self, envs: Envs, recorders: dict[int, Recorder]) -> Wave:
        """`recorders` is by episode, and loses those that cannot be drawn."""

        def act(
            episodes: range,
            rng: np.random.Generator,
            rows: Array,
            stacks: Observation,
            legal: Array | None,
        ) -> Array:
            plan = self.planner.plan(stacks, legal, rng, explore=False)
            for at, row in enumerate(rows.tolist() if recorders else ()):
                if episodes[row] in recorders:
                    if (frame := envs.render(row)) is None:
                        del recorders[episodes[row]]
                    else:
                        recorders[episodes[row]].add(self._overlaid(frame, plan, at))
            return plan.action

        return lambda episodes: partial(act, episodes, evaluation_noise())

    def _overlaid(self, frame: Array, plan: Plan, row: int) -> Array:
        if not self.config.eval.overlay:
            return frame
        return annotate(
            frame, plan.targets.value[row], plan.targets.policy[row], self.spec.discrete
        )

    def _at_random(self, label: int | str, episodes: range) -> Actor:
        rng = stream_for(self.config.env.base_seed, "chance", label, episodes.start)
        return lambda rows, _, legal: sampling.random(self.spec, len(rows), legal, rng)

    def _oppose(self, _: Array, stacks: Observation, legal: Array | None) -> Array:
        return self._opponent.plan(stacks, legal, evaluation_noise(), explore=False).action

    @cached_property
    def _opponent(self) -> Planner:
        stored = agent_file.read(str(self.config.eval.opponent))
        planner = make_planner(assemble(Config, stored.settings), self.spec, "cpu")
        planner.network.load_weights(stored.weights)
        return planner


def _needed(played: list[Played]) -> int:
    """The episodes after which the 95% interval would be as narrow as is worth while."""
    scores = [each.score for each in played]
    if len(set(scores)) == 1:
        return 0
    ratio = 2 * stdev(scores) / max(_PRECISION * abs(fmean(scores)), 1e-12)
    return math.ceil(min(ratio, _MOST_EPISODES**0.5) ** 2)

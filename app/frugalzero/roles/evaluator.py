"""Plays whole episodes with a snapshot of the weights, without noise and without clipping."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

from frugalzero.envs.group import EnvGroup
from frugalzero.loggers.video import Recorder, annotate
from frugalzero.roles.episode import FrameStack, batched, evaluation_noise
from frugalzero.roles.messages import Evaluate, Evaluated
from frugalzero.roles.setup import MOST_AT_ONCE
from frugalzero.search.planner import Plan, make_planner
from frugalzero.seeds import seed_for
from frugalzero.settings.schema import Config
from frugalzero.spec import Array, Observation, Spec

Actor = Callable[[Observation, Array | None], Array]  # from stacks and legal actions


class Evaluator:
    def __init__(self, config: Config, spec: Spec, device: str, tick: Callable[[], None]) -> None:
        self.config, self.tick = config, tick
        self._make_planner = partial(make_planner, config, spec, device)
        self.planner = self._make_planner(compiled=config.train.compile)
        self._envs: EnvGroup | None = None  # kept between periodic evaluations

    def step(self, grant: Evaluate) -> Evaluated:
        config = self.config
        if grant.final and config.train.compile:  # it must round as `mode=eval` will
            self.planner = self._make_planner()
        self.planner.network.load_weights(grant.weights)
        self.planner.latents.step.notice_changes()
        if not grant.final:
            self._envs = self._envs or self._open(config.train.eval_n_episode, 0)
            return self._evaluate(self._envs, config.train.eval_n_episode, grant.update, 0)
        self.close()
        videos = min(config.eval.videos, config.eval.n_episodes)
        with closing(self._open(config.eval.n_episodes, videos)) as envs:
            return self._evaluate(envs, config.eval.n_episodes, "final", videos)

    def scores(self, label: str, policy: Actor | None = None) -> Evaluated:
        """Of the search or of another policy. The label "final" gives the final episodes."""
        episodes = self.config.eval.n_episodes
        with closing(self._open(episodes, 0)) as envs:
            return self._evaluate(envs, episodes, label, 0, policy)

    def close(self) -> None:
        if self._envs:
            self._envs.close()
            self._envs = None

    def _open(self, episodes: int, videos: int) -> EnvGroup:
        count = min(episodes, MOST_AT_ONCE)
        return EnvGroup(
            self.config.env,
            count,
            training=False,
            processes=self.config.data.env_processes,
            render=min(count, videos),
            made=self.tick,
        )

    def _evaluate(
        self,
        envs: EnvGroup,
        episodes: int,
        label: int | str,
        videos: int,
        policy: Actor | None = None,
    ) -> Evaluated:
        seeds = [seed_for(self.config.env.base_seed, "evaluate", label, n) for n in range(episodes)]
        scores: list[float] = []
        films: list[bytes] = []
        cut_off = 0
        for start in range(0, episodes, MOST_AT_ONCE):
            together = seeds[start : start + MOST_AT_ONCE]
            recorders = {i: Recorder(envs.fps) for i in range(min(len(together), videos - start))}
            played, unfinished = self._play(envs, together, recorders, policy)
            scores, cut_off = scores + played, cut_off + unfinished
            films += [recorder.finish() for recorder in recorders.values()]
        why_no_video = envs.why_no_render if len(films) < videos else ""
        return Evaluated(scores, seeds, films, why_no_video, cut_off)

    def _play(
        self,
        envs: EnvGroup,
        seeds: Sequence[int],
        recorders: dict[int, Recorder],
        policy: Actor | None,
    ) -> tuple[list[float], int]:
        """One episode for each seed, all to their ends, so that short ones count no more.

        Returns their scores, and how many had not ended at the cap.
        """
        playing = {}
        for index, seed in enumerate(seeds):
            first = envs.reset(index, seed)
            playing[index] = FrameStack(first.observation, first.mask, self.config.env.n_stack)
            self.tick()
        scores, rng = [0.0] * len(seeds), evaluation_noise()
        for _ in range(self.config.eval.max_episode_steps):
            indices = list(playing)
            seen = batched(list(playing.values()))
            if policy:
                actions = policy(*seen)
            else:
                plan = self.planner.plan(*seen, rng, explore=False)
                self._record(envs, indices, plan, recorders)
                actions = plan.action
            for index, step in zip(indices, envs.step(indices, actions), strict=True):
                scores[index] += step.score
                playing[index].push(step.observation, step.mask)
                if step.game_over:
                    del playing[index]
            self.tick()
            if not playing:
                break
        return scores, len(playing)

    def _record(
        self, envs: EnvGroup, indices: list[int], plan: Plan, recorders: dict[int, Recorder]
    ) -> None:
        for row, index in enumerate(indices):
            if index not in recorders:
                continue
            if (frame := envs.render(index)) is None:
                del recorders[index]
                continue
            if self.config.eval.overlay:
                value, preference = plan.targets.value[row], plan.targets.policy[row]
                frame = annotate(frame, value, preference, self.planner.network.spec.discrete)
            recorders[index].add(frame)

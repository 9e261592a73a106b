"""Search with the network as its model."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from frugalzero.model import sampling
from frugalzero.model.network import Network
from frugalzero.replay.records import Targets
from frugalzero.search.latents import latents_for
from frugalzero.search.tree import Expansion, Outcome, Wave, gumbel_noise, search
from frugalzero.settings import speed
from frugalzero.settings.schema import Config, MctsSettings
from frugalzero.spec import Array, Observation, Spec

CONTINUOUS_BRANCHING = 2
_ALWAYS_SEARCHED = 1e4  # as Gumbel noise


class Plan(NamedTuple):
    action: Array  # [roots], or [roots, action size]
    targets: Targets
    overruled: Array  # [roots] the search prefers another action than the policy does


class Planner:
    """With `half`, it rounds the network's weights to bfloat16, so the network must be its own."""

    def __init__(
        self, network: Network, mcts: MctsSettings, fused: bool = False, half: bool = False
    ) -> None:
        self.network, self.mcts, self._options = network.eval(), mcts, (fused, half)
        self.latents = latents_for(network, fused, half)

    def __reduce__(self) -> tuple[type["Planner"], tuple[object, ...]]:
        """The fused layers are closures over the weights, so a copy builds its own."""
        return Planner, (self.network, self.mcts, *self._options)

    @torch.inference_mode()
    @np.errstate(all="ignore")  # weights that diverge are reported where they are trained
    def plan(
        self,
        stacks: Observation,
        legal: Array | None,
        rng: np.random.Generator,
        explore: bool,
        logged: Array | None = None,
    ) -> Plan:
        """Search from `stacks`, each [roots, n_stack, ...].

        Without `explore` all roots share their samples, so an episode goes as it would alone.
        With the `logged` actions, the policy's targets lead towards those and nowhere else.
        """
        mcts, gamma = self.mcts if explore else _for_evaluation(self.mcts), self.network.gamma
        value, policy = self.latents.initial_inference(stacks, mcts.num_simulations + 1)
        if self.network.spec.discrete:
            logits = sampling.masked(policy, legal)
            gumbel = gumbel_noise(rng, logits.shape) if explore else np.zeros(logits.shape)
            if logged is not None:
                gumbel[np.arange(len(logged)), logged] = _ALWAYS_SEARCHED
            found = search(self._expand_discrete, logits, value, gumbel, mcts, gamma)
            candidates = np.empty((*logits.shape, 0), np.float32)
            action = found.action
            overruled = found.policy.argmax(1) != logits.argmax(1)
            if logged is not None:
                found = _anchored(found, logits, logged)
        else:

            def noise(each: int) -> Array:
                shape = (len(value) if explore else 1, each, self.network.spec.action_size)
                return rng.standard_normal(shape, np.float32)

            if logged is None:
                candidates = self._candidates(policy, noise(mcts.num_sampled_actions), explore)
            else:
                candidates = self._sample(policy[:, None], noise(mcts.num_sampled_actions))
                candidates[:, 0] = logged.clip(-sampling.LIMIT, sampling.LIMIT)
            expand, equal = self._expand_sampled(candidates, noise), np.zeros(candidates.shape[:2])
            branching = CONTINUOUS_BRANCHING if mcts.inner_spread else 1  # or both are the mean
            found = search(expand, equal, value, equal, mcts, gamma, branching)
            action = candidates[np.arange(len(value)), found.action]
            overruled = found.action >= self.network.settings.policy_action_num
            if logged is not None:
                found = _anchored(found, equal, np.zeros(len(logged), np.int64))
        raw_value = found.value / float(self.network.reward_scale)
        return Plan(action, Targets(found.policy, candidates, found.action, raw_value), overruled)

    @torch.inference_mode()
    def react(self, stacks: Observation, legal: Array | None) -> Array:
        """The policy's own best actions, without a search."""
        _, policy = self.latents.initial_inference(stacks, 1)
        discrete = self.network.spec.discrete
        return sampling.favourite(sampling.masked(policy, legal) if discrete else policy, discrete)

    def _expand_discrete(self, wave: Wave) -> Expansion:
        return self.latents.expand(wave, wave.action)

    def _expand_sampled(
        self, candidates: Array, noise: Callable[[int], Array]
    ) -> Callable[[Wave], Expansion]:
        def expand(wave: Wave) -> Expansion:
            # All roots follow one schedule, so a wave leaves either every root or none.
            if wave.depth[0] == 1:
                return self.latents.expand(wave, candidates[wave.parent, wave.action])
            # An edge is expanded once, so its action can be drawn now.
            policy, roots = self.latents.policy(wave.parent), len(candidates)
            by_root = policy.reshape(roots, -1, policy.shape[1])
            actions = self._sample(by_root, self.mcts.inner_spread * noise(by_root.shape[1]))
            return self.latents.expand(wave, actions.reshape(len(policy), -1))

        return expand

    def _candidates(self, policy: Array, noise: Array, explore: bool) -> Array:
        """[roots, candidates, action size]"""
        if explore:
            if self.mcts.mirrored:
                noise[:, 1::2] = -noise[:, :-1:2]
            return self._sample(policy[:, None], noise, self.network.settings.policy_action_num)
        if self.mcts.mean_candidate:
            noise[:, 0] = 0
        return self._sample(policy[:, None], noise)

    def _sample(self, policy: Array, noise: Array, wide_from: int | None = None) -> Array:
        mean, std = sampling.parameters(policy, self.network.settings.min_std)
        reach = self.mcts.max_reach or math.inf
        drawn = mean + np.minimum(std, reach) * noise
        if wide_from is not None:
            # Far out, the tanh maps every draw to a bound, and the policy could never come back.
            std = np.minimum(std * self.mcts.std_magnification, reach)
            drawn[:, wide_from:] = mean.clip(-reach, reach) + std * noise[:, wide_from:]
        return sampling.squash(drawn)


def make_planner(config: Config, spec: Spec, device: str, half: bool = False) -> Planner:
    """With a network of its own, whose weights are yet to be loaded."""
    network = Network(config, spec).to(device)
    return Planner(network, config.mcts, speed.fuses(config, spec), half)


def training_planner(config: Config, spec: Spec, device: str) -> Planner:
    """For collection and reanalysis. Evaluation keeps float32, to act alike on every machine."""
    return make_planner(config, spec, device, config.train.precision == "bfloat16")


def _anchored(found: Outcome, logits: Array, logged: Array) -> Outcome:
    """The target is the prior, moved towards the logged choice as far as the search favours it.

    So the policy settles on the log's actions, weighted by their worth. An action that only the
    model likes gains nothing, since no experience would ever correct the model there.
    """
    prior = np.exp(logits - logits.max(1, keepdims=True))
    prior /= prior.sum(1, keepdims=True)
    is_logged = logged[:, None] == np.arange(logits.shape[1])
    before, after = prior[is_logged][:, None], found.policy[is_logged][:, None]
    share = np.nan_to_num(after / (before + after))
    policy = (share * is_logged + (1 - share) * prior).astype(np.float32)
    return found._replace(policy=policy, action=policy.argmax(1))


def _for_evaluation(mcts: MctsSettings) -> MctsSettings:
    return replace(
        mcts,
        num_simulations=mcts.eval_factor * mcts.num_simulations,
        num_top_actions=mcts.eval_factor * mcts.num_top_actions,
        num_sampled_actions=mcts.eval_factor * mcts.num_sampled_actions,
    )

"""Search with the network as its model."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from frugalzero.model import sampling
from frugalzero.model.network import Network
from frugalzero.model.precision import without_tf32
from frugalzero.parts.files import build_part
from frugalzero.parts.protocols import Decision
from frugalzero.replay.records import Targets
from frugalzero.search.candidates import sample
from frugalzero.search.latents import Latents
from frugalzero.search.model import SearchModel
from frugalzero.search.puct import with_root_noise
from frugalzero.search.tree import Expansion, Outcome, Wave, gumbel_noise, search
from frugalzero.settings.schema import Config, MctsSettings, PartSettings
from frugalzero.settings.sections import for_network
from frugalzero.spec import Array, Observation, Spec

CONTINUOUS_BRANCHING = 2
# Each search adds to the logits, which would grow until no value could overrule them.
_TEMPERING = 0.7
_ALWAYS_SEARCHED = 1e4  # as Gumbel noise
_TRIES_FOR_NOVELTY = 16
# For ties: a model takes an action that it has never seen for one that it has.
_NOVELTY_NOISE = 0.05
_OFFLINE_MARGIN = 0.05  # of the value of a typical reward in every step


class Plan(NamedTuple):
    action: Array  # [roots], or [roots, action size]
    targets: Targets
    overruled: Array  # [roots] the search prefers another action than the policy does


class Options(NamedTuple):
    compiled: bool = False
    half: bool = False  # rounds the network's weights to bfloat16, so it must be the planner's own
    offline: bool = False  # the model has learnt from a log alone
    supplied: PartSettings | None = None  # a user's planner
    tempered: bool = False


class Planner:
    def __init__(
        self, network: Network, mcts: MctsSettings, options: Options | None = None
    ) -> None:
        self.network, self.mcts, self.options = network.eval(), mcts, options or Options()
        self.latents = Latents(network, self.options.half, self.options.compiled)
        supplied = self.options.supplied
        self._supplied = build_part("planner", supplied) if supplied else None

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
        mcts, discrete = (
            self.mcts if explore else self._for_evaluation(),
            self.network.spec.discrete,
        )
        with without_tf32(self.network.device):
            if self._supplied is not None:
                model = SearchModel(self.network, self.latents, mcts, stacks, legal)
                decision, overruled = model.checked(self._supplied(model, rng, explore))
            else:
                nodes = mcts.num_simulations + 1
                value, policy = self.latents.initial_inference(stacks, nodes)
                policy = sampling.masked(policy, legal)
                searching = self._search_actions if discrete else self._search_samples
                decision, overruled = searching(value, policy, mcts, rng, explore, logged)
        chosen, weights, value, candidates = decision
        assert candidates is not None
        action = chosen if discrete else candidates[np.arange(len(chosen)), chosen]
        raw_value = value / float(self.network.reward_scale)
        return Plan(action, Targets(weights, candidates, chosen, raw_value), overruled)

    def _search(self, explore: bool) -> Callable[..., Outcome]:
        greedy = self.network.settings.raw_means and not explore
        return partial(search, discount=self.network.gamma, greedy=greedy)

    def _search_actions(
        self,
        value: Array,
        logits: Array,
        mcts: MctsSettings,
        rng: np.random.Generator,
        explore: bool,
        logged: Array | None,
    ) -> tuple[Decision, Array]:
        prior, gumbel = logits, np.zeros(logits.shape)
        if explore:
            prior = _TEMPERING * logits if self.options.tempered else logits
            prior, gumbel = _root_prior(prior, mcts, rng), gumbel_noise(rng, logits.shape)
        if logged is not None:
            gumbel[np.arange(len(logged)), logged] = _ALWAYS_SEARCHED
        found = self._search(explore)(self._expand_discrete, prior, value, gumbel, mcts)
        overruled = found.policy.argmax(1) != logits.argmax(1)
        if logged is not None:
            found = _anchored(found, logits, logged)
        no_candidates = np.empty((*logits.shape, 0), np.float32)
        return Decision(found.action, found.policy, found.value, no_candidates), overruled

    def _search_samples(
        self,
        value: Array,
        policy: Array,
        mcts: MctsSettings,
        rng: np.random.Generator,
        explore: bool,
        logged: Array | None,
    ) -> tuple[Decision, Array]:
        def noise(each: int) -> Array:
            shape = (len(value) if explore else 1, each, self.network.spec.action_size)
            return rng.standard_normal(shape, np.float32)

        drawn = noise(mcts.num_sampled_actions)
        if logged is None:
            candidates = self._candidates(policy, drawn, mcts, explore)
        else:
            candidates = self._sample(policy[:, None], drawn)
            candidates[:, 0] = sampling.off_the_bounds(logged, self.network.spec)
        # The candidates were drawn from the policy, so their prior is even.
        prior = gumbel = even = np.zeros(candidates.shape[:2])
        if explore and mcts.algorithm == "puct":
            prior, gumbel = _root_prior(even, mcts, rng), gumbel_noise(rng, even.shape)
        elif self.options.offline and not explore:
            prior = even + self._log_density(policy, candidates, drawn)
        expand = self._expand_sampled(candidates, noise)
        branching = CONTINUOUS_BRANCHING if mcts.inner_spread else 1  # or both are the mean
        found = self._search(explore)(expand, prior, value, gumbel, mcts, branching=branching)
        overruled = found.action >= self.network.settings.policy_action_num
        if logged is not None:
            found = _anchored(found, even, np.zeros(len(logged), np.int64))
        return Decision(found.action, found.policy, found.value, candidates), overruled

    def _for_evaluation(self) -> MctsSettings:
        mcts = replace(
            self.mcts,
            num_simulations=self.mcts.eval_factor * self.mcts.num_simulations,
            num_top_actions=self.mcts.eval_factor * self.mcts.num_top_actions,
            num_sampled_actions=self.mcts.eval_factor * self.mcts.num_sampled_actions,
        )
        if not self.options.offline:
            return mcts
        # The policy has stayed near the log. Only a large gain may lead the search away from it.
        margin = _OFFLINE_MARGIN / max(1 - self.network.gamma, 1e-3)
        least = max(mcts.value_minmax_delta, margin)
        return replace(mcts, mean_candidate=True, value_minmax_delta=least)

    @torch.inference_mode()
    def react(self, stacks: Observation, legal: Array | None) -> Array:
        """The policy's own best actions, without a search."""
        with without_tf32(self.network.device):
            _, policy = self.latents.initial_inference(stacks, 1)
        return sampling.favourite(sampling.masked(policy, legal), self.network.spec)

    @torch.inference_mode()
    def most_novel(self, roots: Array, legal: Array | None, rng: np.random.Generator) -> Array:
        """For these roots of the last plan: of some random actions, the one that leads furthest."""
        each = _TRIES_FOR_NOVELTY
        masks = None if legal is None else legal[roots].repeat(each, 0)
        actions = sampling.random(self.network.spec, len(roots) * each, masks, rng)
        novelty = self.latents.novelty(roots.repeat(each), actions).reshape(-1, each)
        novelty = novelty + _NOVELTY_NOISE * gumbel_noise(rng, novelty.shape)
        return np.asarray(actions[each * np.arange(len(roots)) + novelty.argmax(1)])

    @torch.inference_mode()
    def foreseen_reward(self, stacks: Observation, actions: Array) -> Array:
        roots = np.arange(len(actions))
        with without_tf32(self.network.device):
            self.latents.initial_inference(stacks, 2)
            wave = Wave(len(roots), roots, actions, np.ones_like(roots))
            return self.latents.expand(wave, actions).reward / float(self.network.reward_scale)

    def _expand_discrete(self, wave: Wave) -> Expansion:
        return self.latents.expand(wave, wave.action)

    def _expand_sampled(
        self, candidates: Array, noise: Callable[[int], Array]
    ) -> Callable[[Wave], Expansion]:
        def expand(wave: Wave) -> Expansion:
            at_root = wave.depth == 1
            if at_root.all():
                return self.latents.expand(wave, candidates[wave.parent, wave.action])
            # An edge is expanded once, so its action can be drawn now.
            policy, roots = self.latents.policy(wave.parent), len(candidates)
            by_root = policy.reshape(roots, -1, policy.shape[1])
            drawn = noise(by_root.shape[1])
            if spread := self.mcts.inner_spread:
                actions = self._sample(by_root, spread * drawn)
            else:
                actions = sampling.favourite(by_root, self.network.spec, sampling.LIMIT)
            actions = actions.reshape(len(policy), -1)
            if at_root.any():  # under pUCT, each root goes its own way
                actions[at_root] = candidates[wave.parent[at_root], wave.action[at_root]]
            return self.latents.expand(wave, actions)

        return expand

    def _candidates(self, policy: Array, noise: Array, mcts: MctsSettings, explore: bool) -> Array:
        """[roots, candidates, action size]. `noise` is left as it was used."""
        if explore:
            if mcts.mirrored:
                noise[:, 1::2] = -noise[:, :-1:2]
            return self._sample(policy[:, None], noise, self.network.settings.policy_action_num)
        candidates = self._sample(policy[:, None], noise)
        if mcts.mean_candidate:
            noise[:, 0] = 0
            candidates[:, 0] = sampling.favourite(policy, self.network.spec, sampling.LIMIT)
        return candidates

    def _sample(self, policy: Array, noise: Array, wide_from: int | None = None) -> Array:
        reach, widening = self.mcts.max_reach or math.inf, self.mcts.std_magnification
        return sample(self.network, policy, noise, reach, wide_from, widening)

    def _log_density(self, policy: Array, candidates: Array, noise: Array) -> Array:
        """Of the candidates under the policy, up to a constant."""
        spec = self.network.spec
        logits = policy[:, None, 2 * spec.dimensions :]
        picked = np.take_along_axis(logits, sampling.flags_of(candidates, spec), 2)
        return np.asarray(picked.sum(2) - 0.5 * np.square(noise[..., : spec.dimensions]).sum(2))


def make_planner(
    config: Config, spec: Spec, device: str, *, compiled: bool = False, half: bool = False
) -> Planner:
    """With a network of its own, whose weights are yet to be loaded.

    As it comes, in eager float32, it acts as every copy of a stored agent does.
    """
    network = Network(for_network(config), spec).to(device)
    tempered = config.train.policy_target == "tempered"
    options = Options(compiled, half, config.offline, config.parts.get("planner"), tempered)
    return Planner(network, config.mcts, options)


def warmed(planner: Planner) -> None:
    """The first search loads the compiled kernels, which would hold up the first action."""
    network = planner.network
    blank = {p.name: np.zeros((1, network.n_stack, *p.shape), p.dtype) for p in network.spec.parts}
    planner.plan(blank, None, np.random.default_rng(0), explore=False)


def training_planner(config: Config, spec: Spec, device: str) -> Planner:
    """For collection and reanalysis."""
    half = config.train.precision == "bfloat16"
    return make_planner(config, spec, device, compiled=config.train.compile, half=half)


def _root_prior(logits: Array, mcts: MctsSettings, rng: np.random.Generator) -> Array:
    return with_root_noise(logits, mcts, rng) if mcts.algorithm == "puct" else logits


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

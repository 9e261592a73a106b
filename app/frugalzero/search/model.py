"""The learned model as a user's planner sees it: `frugalzero.Model`."""

import numpy as np

from frugalzero.errors import Refused
from frugalzero.model import sampling
from frugalzero.model.network import Network
from frugalzero.parts.protocols import Decision
from frugalzero.search.candidates import sample
from frugalzero.search.latents import Latents
from frugalzero.search.tree import Wave
from frugalzero.settings.schema import MctsSettings
from frugalzero.spec import Array, Observation


class SearchModel:
    def __init__(
        self,
        network: Network,
        latents: Latents,
        mcts: MctsSettings,
        stacks: Observation,
        legal: Array | None,
    ) -> None:
        self._network, self._latents, self._simulations = network, latents, mcts.num_simulations
        nodes = mcts.num_simulations + 1
        value, self._root_policy = latents.initial_inference(stacks, nodes)
        self.discrete, self.discount, self._flags = network.spec.discrete, network.gamma, legal
        self.legal = legal if self.discrete else None
        self.choices = network.spec.action_size if self.discrete else mcts.num_sampled_actions
        self.roots = self._count = len(value)
        size = self.roots * nodes
        self.value, self.reward = np.zeros((2, size), np.float32)
        self.side = np.ones(size, np.float32)
        self.value[: self.roots], self._depth = value, np.zeros(size, np.int64)

    def prior_logits(self, nodes: Array) -> Array:
        return self._latents.policy(nodes)

    def sample(self, nodes: Array, count: int, rng: np.random.Generator) -> Array:
        policy, roots = self._latents.policy(nodes).copy(), nodes < self.roots
        if self._flags is not None:
            policy[roots] = sampling.masked(policy[roots], self._flags[nodes[roots]])
        noise = rng.standard_normal((len(nodes), count, self._network.spec.action_size), np.float32)
        return sample(self._network, policy[:, None], noise)

    def step(self, nodes: Array, actions: Array) -> Array:
        new = self._count + np.arange(len(nodes))
        if self._count + len(nodes) > len(self.value):
            raise Refused(
                f"The planner makes over mcts.num_simulations={self._simulations} steps for each "
                "root. Raise that."
            )
        actions = np.asarray(actions, np.int64 if self.discrete else np.float32)
        self._depth[new] = self._depth[nodes] + 1
        found = self._latents.expand(Wave(self._count, nodes, actions, self._depth[new]), actions)
        self.reward[new], self.value[new] = found.reward, found.value
        self.side[new] = 1 if found.side is None else found.side
        self._count += len(nodes)
        return new

    def checked(self, decision: Decision) -> tuple[Decision, Array]:
        """In the form that the replay stores, and whether it departs from the policy."""
        roots, size = self.roots, 0 if self.discrete else self._network.spec.action_size
        if self.discrete:
            decision = decision._replace(candidates=np.empty((roots, self.choices, 0)))
        shapes = (roots,), (roots, self.choices), (roots,), (roots, self.choices, size)
        for name, array, shape in zip(Decision._fields, decision, shapes, strict=True):
            if (found := np.asarray(array).shape) != shape:
                raise Refused(f"The planner's {name} has shape {found}, not {shape}.")
        chosen: Array = np.asarray(decision.chosen, np.int64)
        policy, value, candidates = (np.asarray(each, np.float32) for each in decision[1:])
        spec, action = self._network.spec, chosen
        if not self.discrete:
            candidates = sampling.off_the_bounds(candidates, spec)
            action = candidates[np.arange(roots), chosen]
        if self._flags is not None and not sampling.allowed(action, self._flags, spec).all():
            raise Refused("The planner chose an action that model.legal forbids.")
        overruled = np.zeros(roots, bool)
        if self.discrete:
            overruled = policy.argmax(1) != sampling.masked(self._root_policy, self.legal).argmax(1)
        return Decision(chosen, policy, value, candidates), overruled

"""One step of lookahead in place of the tree, for discrete or continuous actions.

python main.py exp_config=pendulum planner.factory=examples/parts/planner.py:Lookahead
"""

import numpy as np

from frugalzero import Decision, Model


class Lookahead:
    def __init__(self, sharpness: float = 5.0) -> None:
        self.sharpness = sharpness

    def __call__(self, model: Model, rng: np.random.Generator, explore: bool) -> Decision:
        roots, shape = np.arange(model.roots), (model.roots, model.choices)
        if model.discrete:
            candidates, logits = None, model.prior_logits(roots)
            actions = np.tile(np.arange(model.choices), model.roots)
        else:
            candidates, logits = model.sample(roots, model.choices, rng), np.zeros(shape)
            actions = candidates.reshape(-1, candidates.shape[2])
        after = model.step(roots.repeat(model.choices), actions)
        q = (model.reward[after] + model.discount * model.value[after]).reshape(shape)

        spread = np.maximum(np.ptp(q, axis=1, keepdims=True), 0.01)
        scores = logits + self.sharpness * (q - q.max(1, keepdims=True)) / spread
        if model.legal is not None:
            scores = np.where(model.legal, scores, -np.inf)
        policy = np.exp(scores - scores.max(1, keepdims=True))
        policy /= policy.sum(1, keepdims=True)
        chosen = (scores + explore * rng.gumbel(size=shape)).argmax(1)
        return Decision(chosen, policy, (policy * q).sum(1), candidates)

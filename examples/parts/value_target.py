"""A λ-return over the window, which ends in the built-in TD target.

python main.py exp_config=pendulum value_target.factory=examples/parts/value_target.py:LambdaReturn
"""

import torch

from frugalzero import Window


class LambdaReturn:
    def __init__(self, decay: float = 0.9) -> None:
        self.decay = decay

    def __call__(self, window: Window) -> torch.Tensor:
        values = window.target.value_of(window.latents.flatten(0, 1)).view_as(window.td)
        returns = [window.td[-1]]
        for k in reversed(range(len(window.reward))):
            later = torch.lerp(values[k + 1], returns[0], self.decay)
            # Where the episode ends, the TD target knows whether anything follows.
            own = window.reward[k] + window.discount * later
            returns.insert(0, torch.where(window.real[k + 1], own, window.td[k]))
        return torch.stack(returns)

"""The policy's distribution: a squashed Gaussian, beside a categorical one for each factor.

A discrete action is one factor alone. `sampling` draws from it, and gives the output's layout.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from frugalzero.model import gaussian
from frugalzero.model.sampling import table
from frugalzero.spec import Spec, centre_of, index_at


class Fit(NamedTuple):
    loss: Tensor
    entropy: Tensor  # of the whole action
    spread: Tensor  # the continuous numbers' share of that


class Distribution(nn.Module):
    _sizes: Tensor  # [factors]
    _flags: Tensor  # [factors, most values]
    _padding: Tensor  # the same shape; -inf where a factor has no such value
    _owners: Tensor  # [flags] the factor of each
    _values: Tensor  # [flags] the value of each

    def __init__(self, spec: Spec, min_std: float) -> None:
        super().__init__()
        self.spec, self.min_std = spec, min_std
        if spec.factors:
            flags, real = map(torch.tensor, table(spec.factors))
            owners, values = real.nonzero().T.contiguous()
            tables = {"sizes": torch.tensor(spec.factors), "flags": flags, "owners": owners}
            tables |= {"values": values, "padding": real.float().log()}
            for name, each in tables.items():
                self.register_buffer(f"_{name}", each.clone(), persistent=False)

    def features(self, action: Tensor) -> Tensor:
        spec = self.spec
        if spec.discrete:
            every = torch.arange(spec.action_size, device=action.device)
            return (action[..., None] == every).float()
        return torch.cat([action, self._flags_of(action)], -1) if spec.factors else action

    def _flags_of(self, action: Tensor) -> Tensor:
        indices = index_at(action[..., self.spec.dimensions :], self._sizes)
        flags: Tensor = indices[..., self._owners] == self._values
        return flags.float()

    def _by_factor(self, logits: Tensor) -> Tensor:
        return logits[..., self._flags] + self._padding

    def _split(self, output: Tensor) -> tuple[Tensor, Tensor]:
        edge = 2 * self.spec.dimensions
        return output[..., :edge], output[..., edge:].float()

    def mode(self, output: Tensor, legal: Tensor | None = None) -> Tensor:
        spec, (numbers, logits) = self.spec, self._split(output)
        if legal is not None:
            logits = torch.where(legal, logits, -math.inf)
        if spec.discrete:
            return logits.argmax(-1)
        parts = [gaussian.mode(numbers)] if spec.dimensions else []
        if spec.factors:
            parts.append(centre_of(self._by_factor(logits).argmax(-1), self._sizes))
        return torch.cat(parts, -1)

    def _log_chances(self, logits: Tensor) -> Tensor:
        if self.spec.discrete:
            return logits.log_softmax(-1)
        return logits - self._by_factor(logits).logsumexp(-1)[..., self._owners]

    def fit(self, output: Tensor, weights: Tensor, candidates: Tensor, noise: Tensor) -> Fit:
        """To actions, or to `candidates` [..., choices, size], under `weights` [..., choices]."""
        spec, (numbers, logits) = self.spec, self._split(output)
        loss = entropy = spread = weights.new_zeros(weights.shape[:-1])
        if spec.dimensions:
            mean, std = gaussian.parameters(numbers, self.min_std)
            wanted = candidates[..., : spec.dimensions]
            loss = gaussian.negative_log_likelihood(mean, std, wanted, weights)
            entropy = spread = gaussian.entropy(mean, std, noise)
        if spec.flags:
            if spec.factors:
                weights = (weights[..., None] * self._flags_of(candidates)).sum(-2)
            logs = self._log_chances(logits)
            loss, entropy = loss - (weights * logs).sum(-1), entropy - (logs.exp() * logs).sum(-1)
        return Fit(loss, entropy, spread)

    def distance(self, output: Tensor, action: Tensor, legal: Tensor) -> Tensor:
        """A loss that makes these actions the mode."""
        spec, (numbers, logits) = self.spec, self._split(output)
        total = output.new_zeros(())
        if spec.dimensions:
            total = (gaussian.mode(numbers) - action[:, : spec.dimensions]).square().mean()
        if spec.flags:
            logs = self._log_chances(logits.masked_fill(~legal, -1e9))
            total = total - (self.features(action)[:, -spec.flags :] * logs).sum(1).mean()
        return total

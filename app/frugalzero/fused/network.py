"""A compact `Network`'s parts as functions of arrays. It follows every change to the weights."""

import numpy as np
from torch import nn

from frugalzero.fused import kernels
from frugalzero.fused.layers import Gradients, Layer, Tape, back, chain, linear, mirror, view
from frugalzero.model.network import LARGEST_DEVIATION, Network
from frugalzero.model.support import Support
from frugalzero.settings.schema import Config
from frugalzero.spec import Array


def fuses(network: Network, config: Config) -> bool:
    model = config.model
    return (
        config.fused
        and network.reward_scale.is_cpu
        and config.agent_name == "compact_agent"
        and [part.kind for part in network.spec.parts] == ["vector"]
        and not (model.use_bn or model.projector or model.value_prefix)
    )


def odds(logits: Array) -> Array:
    """Proportional to the softmax. Each row of `logits` is shifted to be their logarithm."""
    kernels.subtract_largest(logits)
    return np.asarray(np.exp(logits))


class FusedSupport:
    def __init__(self, support: Support) -> None:
        self.points = view(support.points)

    def decode(self, logits: Array) -> Array:
        out = np.empty(len(logits), np.float32)
        kernels.decode(odds(logits), self.points, out)
        return out

    def cross_entropy(
        self, logits: Array, target: Array, weight: Array
    ) -> tuple[Array, Array, Array]:
        """The losses, the gradient of their weighted sum, and whether each target was clamped."""
        last, low, high = len(self.points) - 1, self.points[0], self.points[-1]
        squashed = target / (np.sqrt(np.abs(target) + 1) + 1) + 0.001 * target
        exact = (squashed - low) * (last / (high - low))
        position = np.minimum(np.maximum(exact, 0), last)
        losses, gradient = np.empty_like(position), odds(logits)
        kernels.cross_entropy(logits, gradient, position, weight, losses)
        return losses, gradient, np.abs(exact - position) > 1e-3


class FusedNetwork:
    def __init__(self, network: Network) -> None:
        self.spec = network.spec
        self.gradients: Gradients = {}
        self.reward_scale = view(network.reward_scale)
        self._mean, self._std = view(network.vector_mean), view(network.vector_std)
        self.value_support = FusedSupport(network.value_support)
        self.reward_support = FusedSupport(network.reward_support)

        def part(name: str) -> Layer:
            return mirror(network.get_submodule(name), self.gradients)

        encoder = network.get_submodule("representation.encoders.vector")
        assert isinstance(encoder, nn.Linear)
        self._representation = chain(
            linear(encoder, self.gradients, first=True), part("representation.top")
        )
        self._embedding = part("action_embedding")
        self._change, self._after_change = part("dynamics.change"), part("dynamics.top")
        self.reward, self.value, self.policy = part("reward.top"), part("value"), part("policy")

    def represent(self, frames: Array, rows: Array, tape: Tape | None = None) -> Array:
        """`rows` [n, n_stack] picks each stack from `frames`, [..., vector size]."""
        flat = frames.reshape(-1, frames.shape[-1])
        x = kernels.standardise(flat, rows.ravel(), self._mean, 1 / self._std, LARGEST_DEVIATION)
        return self._representation(x.reshape(len(rows), -1), tape)

    def embed(self, action: Array, tape: Tape | None = None) -> Array:
        if self.spec.discrete:
            action = (action[:, None] == np.arange(self.spec.action_size)).astype(np.float32)
        return self._embedding(action, tape)

    def dynamics(self, latent: Array, action: Array, tape: Tape | None = None) -> Array:
        """The tape leads back to the latent and the embedded action, side by side."""
        inner: Tape = []
        after = self._change(np.concatenate([latent, action], 1), None if tape is None else inner)
        after += latent

        def backward(gradient: Array) -> Array:
            joined = back(inner, gradient)
            joined[:, : latent.shape[1]] += gradient
            return joined

        if tape is not None:
            tape.append(backward)
        return self._after_change(after, tape)

    def predict_value(self, latent: Array) -> Array:
        return self.value_support.decode(self.value(latent, None))

    def predict_reward(self, latent: Array) -> Array:
        return self.reward_support.decode(self.reward(latent, None))

"""A compact `Network`'s parts as functions of arrays. It follows every change to the weights."""

from typing import NamedTuple

import numpy as np
from torch import nn

from frugalzero.fused import kernels
from frugalzero.fused.layers import Gradients, Layer, Tape, back, chain, linear, mirror, view
from frugalzero.model.network import LARGEST_DEVIATION, Network
from frugalzero.model.support import Support, squash_scalar
from frugalzero.spec import Array


def exponentiate(logits: Array) -> Array:
    """Proportional to the softmax. Each row of `logits` is shifted to be their logarithm."""
    kernels.subtract_largest(logits)
    return np.asarray(np.exp(logits))


class Fit(NamedTuple):
    losses: Array
    of_latents: Array  # the gradient of their weighted sum
    errors: Array
    clamped: Array


class FusedSupport:
    def __init__(self, support: Support) -> None:
        self.points = view(support.points)

    def largest(self) -> Array:
        certain = np.zeros((2, len(self.points)), np.float32)
        certain[0, 0] = certain[1, -1] = 1
        return np.asarray(np.abs(self._mean(certain)).max())

    def decode(self, logits: Array) -> Array:
        return self._mean(exponentiate(logits))

    def _mean(self, exp_logits: Array) -> Array:
        out = np.empty(len(exp_logits), np.float32)
        kernels.decode(exp_logits, self.points, out)
        return out

    def fit(self, head: Layer, latents: Array, target: Array, weight: Array, first: int) -> Fit:
        """The cross-entropy of a head's prediction. Only the `first` rows get an error."""
        tape: Tape = []
        logits = head(latents, tape)
        last, low, high = len(self.points) - 1, self.points[0], self.points[-1]
        exact = (squash_scalar(target) - low) * (last / (high - low))
        position = np.minimum(np.maximum(exact, 0), last)
        losses, gradient = np.empty_like(position), exponentiate(logits)
        errors = np.abs(self._mean(gradient[:first]) - target[:first])
        kernels.cross_entropy(logits, gradient, position, weight, losses)
        return Fit(losses, back(tape, gradient), errors, np.abs(exact - position) > 1e-3)


class FusedNetwork:
    def __init__(self, network: Network) -> None:
        self.spec, self.settings = network.spec, network.settings
        self.n_stack, self.gamma = network.n_stack, network.gamma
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
        self.decoder = None if network.decoder is None else part("decoder")

    def standardise(self, frames: Array, rows: Array) -> Array:
        """`rows` [n, count] picks from `frames` [..., vector size]. They come side by side."""
        flat = frames.reshape(-1, frames.shape[-1])
        x = kernels.standardise(flat, rows.ravel(), self._mean, self._std, LARGEST_DEVIATION)
        return np.asarray(x.reshape(len(rows), -1))

    def represent(self, frames: Array, stacks: Array, tape: Tape | None = None) -> Array:
        x = self.standardise(frames, stacks)
        if self.settings.periodic:
            raw = frames.reshape(-1, frames.shape[-1]).take(stacks, 0).reshape(x.shape)
            x = np.concatenate([x, np.sin(raw), np.cos(raw)], 1)
        return self._representation(x, tape)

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

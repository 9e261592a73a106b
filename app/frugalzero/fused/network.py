"""A compact `Network`'s parts as functions of arrays. It follows every change to the weights."""

from typing import NamedTuple

import numpy as np
from torch import nn

from frugalzero.fused import kernels
from frugalzero.fused.layers import Gradients, Layer, Tape, back, linear, mirror, view
from frugalzero.fused.patches import FusedPatches
from frugalzero.model.network import LARGEST_DEVIATION, Network
from frugalzero.model.patches import PatchEncoder
from frugalzero.model.support import Support, squash_scalar
from frugalzero.spec import Array, Observation


def exponentiate(logits: Array) -> Array:
    """Proportional to the softmax. Each row of `logits` is shifted to be their logarithm."""
    kernels.subtract_largest(logits)
    return np.asarray(np.exp(logits))


def chance(logit: Array) -> Array:
    """The sigmoid, in a form that cannot overflow."""
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logit))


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

        self._patches: dict[str, FusedPatches] = {}
        for each in self.spec.parts:
            encoder = network.get_submodule(f"representation.encoders.{each.name}")
            if each.kind == "vector":
                assert isinstance(encoder, nn.Linear)
                self._vector_layer = linear(encoder, self.gradients, first=True)
            else:
                assert isinstance(encoder, PatchEncoder)
                scales = view(network.scales_of(each))
                self._patches[each.name] = FusedPatches(encoder, scales, self.gradients)
        self._top = part("representation.top")
        self._embedding = part("action_embedding")
        self._change, self._after_change = part("dynamics.change"), part("dynamics.top")
        self.reward, self.value, self.policy = part("reward.top"), part("value"), part("policy")
        self.decoder = None if network.decoder is None else part("decoder")
        self.ending = None if network.ending is None else part("ending")

    def _standardise(self, frames: Array, rows: Array) -> Array:
        """`rows` [n, count] picks from `frames` [frames, vector size]. They come side by side."""
        x = kernels.standardise(frames, rows.ravel(), self._mean, self._std, LARGEST_DEVIATION)
        return np.asarray(x.reshape(len(rows), -1))

    def _encode_vector(self, frames: Array, stacks: Array, tape: Tape | None) -> Array:
        x = self._standardise(frames, stacks)
        if self.settings.periodic:
            raw = frames.take(stacks, 0).reshape(x.shape)
            x = np.concatenate([x, np.sin(raw), np.cos(raw)], 1)
        return self._vector_layer(x, tape)

    def shrink(self, frames: Observation) -> Observation:
        """Each part as [frames, numbers], with a thumbnail in place of an image."""
        return {
            name: self._patches[name].shrink(part)
            if name in self._patches
            else part.reshape(-1, part.shape[-1])
            for name, part in frames.items()
        }

    def represent(self, frames: Observation, stacks: Array, tape: Tape | None = None) -> Array:
        """`stacks` [n, n_stack] picks from the frames that `shrink` has made."""
        tapes: dict[str, Tape] = {} if tape is None else {name: [] for name in frames}
        first, *others = (
            self._patches.get(name, self._encode_vector)(part, stacks, tapes.get(name))
            for name, part in frames.items()
        )

        def backward(gradient: Array) -> Array:
            for each in tapes.values():
                back(each, gradient.copy())
            return gradient

        if tape is not None:
            tape.append(backward)
        return self._top(sum(others, first), tape)

    def decoder_target(self, frames: Observation, rows: Array) -> Array:
        seen = []
        for name in (part.name for part in self.spec.parts):
            if patches := self._patches.get(name):
                seen.append(patches.to_target(patches.standardise(frames[name], rows)))
            else:
                seen.append(self._standardise(frames[name], rows))
        return np.concatenate(seen, 1)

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

    def goes_on(self, latent: Array) -> Array:
        if self.ending is None:
            return np.ones(len(latent), np.float32)
        return chance(-self.ending(latent, None)[:, 0])

    def predict_reward(self, latent: Array) -> Array:
        return self.reward_support.decode(self.reward(latent, None))

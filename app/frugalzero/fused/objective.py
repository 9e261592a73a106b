"""`learning.objective` and its targets as one operation, which finds its gradient as it goes.

Rows are ordered by position, then by window: [positions * batch, ...].
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn

from frugalzero.fused import kernels
from frugalzero.fused.layers import Tape, back, view
from frugalzero.fused.network import FusedNetwork, chance, exponentiate
from frugalzero.learning.curiosity import with_bonus
from frugalzero.learning.objective import COSINE_EPSILON, Loss, Noise, weighted_sum
from frugalzero.learning.targets import pays_to_go_on, raised
from frugalzero.model import sampling
from frugalzero.model.gaussian import HALF_LOG_TAU
from frugalzero.model.network import Network
from frugalzero.replay.records import Batch, map_arrays
from frugalzero.settings.schema import RlSettings, TrainSettings
from frugalzero.spec import Array, Observation


class _KnownGradient(torch.autograd.Function):
    """Hands the gradient to autograd, so that DDP and the optimizer see nothing unusual."""

    @staticmethod
    def forward(context: Any, weights: Tensor, total: Array, gradient: Array) -> Tensor:
        context.gradient = gradient
        return torch.from_numpy(total)

    @staticmethod
    def backward(context: Any, *outer: Tensor) -> tuple[Tensor, None, None]:
        return torch.from_numpy(context.gradient * outer[0].numpy()), None, None


def _rows(array: Array) -> Array:
    """From [batch, positions, ...]."""
    return array.swapaxes(0, 1).reshape(-1, *array.shape[2:])


def _share(flags: Array, among: Array) -> float:
    return float(np.count_nonzero(flags & among) / np.count_nonzero(among))


class FusedObjective(nn.Module):
    """Its one parameter holds all those of the network, which become views of it."""

    def __init__(
        self,
        network: Network,
        target: Network,
        train: TrainSettings,
        rl: RlSettings,
        shared: bool = False,
    ) -> None:
        super().__init__()
        self.settings, self.rl, self.shared = train, rl, shared
        self.weights = nn.Parameter(nn.utils.parameters_to_vector(network.parameters()))
        nn.utils.vector_to_parameters(self.weights.detach(), network.parameters())
        self._gradient = np.zeros(len(self.weights), np.float32)
        self._online, self._target = FusedNetwork(network), FusedNetwork(target)
        parts = network.split(torch.from_numpy(self._gradient))
        self._online.gradients.update(zip(network.parameters(), map(view, parts), strict=True))

    def forward(self, batch: Batch, noise: Noise) -> Loss:
        self._gradient.fill(0)
        with np.errstate(all="ignore"):  # the learner skips an update that is not finite
            errors, metrics = self._loss(map_arrays(Tensor.numpy, batch), noise)
        values = np.array(list(metrics.values()), np.float32)
        apply: Any = _KnownGradient.apply
        total = apply(self.weights, np.array(metrics["loss/total"], np.float32), self._gradient)
        named = dict(zip(metrics, torch.from_numpy(values).unbind(), strict=True))
        return Loss(total, torch.from_numpy(errors), named)

    def _loss(self, batch: Batch, noise: Noise) -> tuple[Array, dict[str, Any]]:
        network, train, steps = self._online, self.settings, self.rl.unroll_steps
        size, frames = len(batch.weight), network.shrink(batch.frames)
        here = self._stacks(batch, np.arange(steps + 1)[:, None])
        real, absorbed = _rows(batch.real), _rows(batch.absorbed)
        known = real if network.ending else real | absorbed
        weight = np.tile(batch.weight / (steps * size), steps + 1)
        real_weight, known_weight = real * weight, known * weight

        embedding: Tape = []
        unroll: list[Tape] = [[] for _ in range(steps + 1)]
        actions = network.embed(_rows(batch.action), embedding).reshape(steps, size, -1)
        unrolled = [network.represent(frames, here[:size], unroll[0])]
        for action, tape in zip(actions, unroll[1:], strict=True):
            unrolled.append(network.dynamics(unrolled[-1], action, tape))
        latents = np.concatenate(unrolled)

        of_latents = np.zeros_like(latents)
        followed = real_weight[:-size] * ~absorbed[size:]
        seen = network.represent(frames, here[size:])
        consistency = self._consistency(latents[size:], seen, followed, of_latents[size:])

        paying = pays_to_go_on(batch)
        if self.rl.curiosity:
            bonus = float(noise.curiosity) * network.value_support.largest() / network.reward_scale
            batch = with_bonus(batch, consistency.reshape(steps, -1), bonus, self.rl, self.shared)
        value_target = self._value_targets(batch, frames, here, paying)
        reward_target = _rows(batch.reward) * network.reward_scale
        of_value = 0.5 * train.value_loss_coeff * known_weight
        of_reward = train.reward_loss_coeff * known_weight[:-size]
        value = network.value_support.fit(network.value, latents, value_target, of_value, size)
        reward = network.reward_support.fit(
            network.reward, latents[size:], reward_target, of_reward, size
        )
        of_latents += value.of_latents
        of_latents[size:] += reward.of_latents
        ending = self._ending(latents[size:], absorbed[size:], of_reward, of_latents[size:])

        tape = []
        output = network.policy(latents, tape)
        fit = self._categorical if network.spec.discrete else self._gaussian
        policy, entropy, gradient = fit(output, batch, noise.action.numpy())
        of_latents += train.policy_gradient_scale * back(tape, gradient * real_weight[:, None])

        observed = np.concatenate([real_weight[:size], followed])
        decoding = self._decoding(latents, frames, here[:, -1], observed, of_latents)

        self._back_through_time(unroll, embedding, of_latents.reshape(steps + 1, size, -1))
        terms = {
            "loss/reward": reward.losses @ known_weight[:-size],
            "loss/ending": ending @ known_weight[:-size],
            "loss/value": 0.5 * (value.losses @ known_weight),
            "loss/policy": policy @ real_weight,
            "loss/consistency": consistency @ followed,
            "loss/decoder": decoding @ observed,
        }
        total = weighted_sum(train, terms)
        if not network.spec.discrete:
            total -= train.entropy_coeff * (entropy @ real_weight)
        return value.errors, {
            "loss/total": total,
            **terms,
            "policy/entropy": entropy[:size].sum() / size,
            "error/value": value.errors.sum() / size / network.reward_scale,
            "error/reward": reward.errors.sum() / size / network.reward_scale,
            "targets/clamped_value": _share(value.clamped, known),
            "targets/clamped_reward": _share(reward.clamped, known[:-size]),
            "targets/age": batch.target_age.sum() / size,
        }

    def _back_through_time(self, unroll: list[Tape], embedding: Tape, of_latents: Array) -> None:
        width, of_actions = of_latents.shape[2], []
        for step in range(len(unroll) - 1, 0, -1):
            joined = back(unroll[step], 0.5 * of_latents[step])
            of_latents[step - 1] += joined[:, :width]
            of_actions.append(joined[:, width:])
        back(unroll[0], of_latents[0])
        back(embedding, np.concatenate(of_actions[::-1]))

    def _stacks(self, batch: Batch, starts: Array) -> Array:
        """The rows of those that begin at `starts`, which broadcasts to [positions, batch]."""
        size, length, *_ = next(iter(batch.frames.values())).shape
        first = starts + length * np.arange(size)
        return np.asarray(first.reshape(-1, 1) + np.arange(self._online.n_stack))

    def _value_targets(self, batch: Batch, frames: Observation, here: Array, paying: bool) -> Array:
        target, train, rl, real = self._target, self.settings, self.rl, _rows(batch.real)
        search = _rows(batch.targets.value) * target.reward_scale
        if train.value_target == "search":
            return np.where(real, search, 0)
        ahead = self._stacks(batch, batch.bootstrap_at.T)
        later = target.predict_value(target.represent(frames, ahead))
        td = _rows(batch.td_return) * target.reward_scale + _rows(batch.td_discount) * later
        if rl.imagined_weight:
            latent = target.represent(frames, here)
            action = sampling.favourite(target.policy(latent, None), target.spec.discrete)
            after = target.dynamics(latent, target.embed(action))
            later = target.goes_on(after) * target.predict_value(after)
            imagined = target.predict_reward(after) + target.gamma * later
            td += rl.imagined_weight * (imagined - td)
        use_search = np.tile(batch.use_search, rl.unroll_steps + 1)
        return np.where(real, np.where(use_search, search, raised(td, search, train, paying)), 0)

    def _consistency(self, guess: Array, seen: Array, weight: Array, gradient: Array) -> Array:
        centre, losses = np.zeros(seen.shape[1], np.float32), np.empty_like(weight)
        if self.settings.centre_consistency:
            kernels.sum_rows(seen, centre)
            centre /= len(seen)
            if self.shared:
                distributed.all_reduce(torch.from_numpy(centre))
                centre /= distributed.get_world_size()
        weight = weight * self.settings.consistency_coeff
        kernels.negative_cosine(guess, seen, centre, COSINE_EPSILON, weight, losses, gradient)
        return losses

    def _ending(self, latents: Array, ended: Array, weight: Array, gradient: Array) -> Array:
        if not self._online.ending:
            return np.zeros_like(weight)
        tape: Tape = []
        logit = self._online.ending(latents, tape)[:, 0]
        gradient += back(tape, ((chance(logit) - ended) * weight)[:, None])
        return np.asarray(sampling.softplus(logit) - logit * ended)

    def _decoding(
        self, latents: Array, frames: Observation, rows: Array, weight: Array, gradient: Array
    ) -> Array:
        network, losses = self._online, np.zeros_like(weight)
        if network.decoder:
            tape: Tape = []
            guess, seen = network.decoder(latents, tape), network.decoder_target(frames, rows)
            kernels.squared_error(guess, seen, weight * self.settings.decoder_coeff, losses)
            gradient += back(tape, guess)
        return losses

    def _categorical(self, logits: Array, batch: Batch, _: Array) -> tuple[Array, Array, Array]:
        """Each row's loss, its entropy, and the gradient of its part of the total."""
        wanted, policy = _rows(batch.targets.policy), exponentiate(logits)
        ones = np.ones((logits.shape[1], 1), np.float32)  # NumPy is slow to sum epsilon rows
        total = policy @ ones
        policy /= total
        logits -= np.log(total)
        gradient = self.settings.policy_loss_coeff * (policy * (wanted @ ones) - wanted)
        return -((wanted * logits) @ ones)[:, 0], -((policy * logits) @ ones)[:, 0], gradient

    def _gaussian(self, output: Array, batch: Batch, noise: Array) -> tuple[Array, Array, Array]:
        """As `_categorical`."""
        train, min_std, targets = self.settings, self._online.settings.min_std, batch.targets
        weights, actions = _rows(targets.policy)[:, None], _rows(targets.candidates)
        if train.policy_target == "paper" and actions.shape[2] > 1:
            chosen = _rows(targets.chosen)[:, None, None]
            weights = (chosen == np.arange(actions.shape[1])).astype(np.float32)
        unsquashed = 0.5 * np.log((1 + actions) / (1 - actions))
        centre, square = (weights @ unsquashed)[:, 0], (weights @ unsquashed**2)[:, 0]

        mean, std = sampling.parameters(output, min_std)
        noise, log_std, inverse = noise.reshape(mean.shape), np.log(std), 1 / std
        distance = (square - centre**2 + (mean - centre) ** 2) * inverse**2
        drawn = mean + std * noise
        log_slope = 2 * (math.log(2) - drawn - sampling.softplus(-2 * drawn))
        ones = np.ones(mean.shape[1], np.float32)
        loss = (0.5 * distance + log_std + HALF_LOG_TAU) @ ones
        entropy = (log_std + log_slope + (HALF_LOG_TAU + 0.5)) @ ones

        fit, bonus, squeeze = train.policy_loss_coeff, train.entropy_coeff, 2 * np.tanh(drawn)
        of_mean = fit * (mean - centre) * inverse**2 + bonus * squeeze
        of_std = (fit * (1 - distance) - bonus) * inverse + bonus * squeeze * noise
        slopes = 1 - (mean / 5) ** 2, 1 - np.exp(min_std - std)
        return loss, entropy, np.concatenate([of_mean * slopes[0], of_std * slopes[1]], 1)

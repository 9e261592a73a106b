"""The loss of one batch. Shapes are fixed and nothing returns to the host, so it compiles whole."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, distributed, nn

from frugalzero.learning import augment
from frugalzero.learning.curiosity import bonus_loss
from frugalzero.learning.level import Level, measured
from frugalzero.learning.ranks import reduced
from frugalzero.learning.targets import (
    own_value_targets,
    passes,
    pays_to_go_on,
    reward_targets,
    stacks_at,
    value_targets,
)
from frugalzero.learning.visits import Tally, Visits
from frugalzero.learning.weighting import foreseen, freshness
from frugalzero.model.distribution import Fit
from frugalzero.model.network import Network
from frugalzero.parts.protocols import Unroll, Window
from frugalzero.replay.records import Batch
from frugalzero.settings.schema import RlSettings, TrainSettings

COSINE_EPSILON = 1e-4  # a squared length under which a vector has no direction worth matching
_FIRST_ENTROPY = 0.4  # even play has 0.69
_ENTROPY_GAIN = 3
_BONUS_COEFF = 0.01  # only that head learns from it, so it need only stay clear of the clipping


class Noise(NamedTuple):
    """Standard normal numbers, drawn outside so that compiled and eager updates agree."""

    image: Any  # [positions, batch, 3]
    action: Any  # [positions, batch, continuous numbers of an action]
    progress: Any = 0.0  # of the run, from 0 to 1; not drawn, but it too changes with each update


class Loss(NamedTuple):
    total: Tensor
    errors: Tensor  # [batch] of the value at the start position, scaled
    metrics: dict[str, Tensor]  # one number each, which is logged under its name
    level: Level
    tally: Tally | None


def _scale_gradient(tensor: Tensor, scale: float) -> Tensor:
    return torch.lerp(tensor.detach(), tensor, scale)


class Objective:
    def __init__(
        self,
        network: Network,
        target: Network,
        train: TrainSettings,
        rl: RlSettings,
        augmentation: Sequence[str] = (),
        shared: bool = False,
        added: nn.Module | None = None,
        own_target: Callable[[Window], Tensor] | None = None,
        visits: Visits | None = None,
    ) -> None:
        """`shared`: the batch is one rank's part of more. `added` and `own_target` are a user's."""
        self.settings, self.rl, self.augmentation, self.shared = train, rl, augmentation, shared
        self.network, self.target, self.added = network, target, added
        self.own_target, self.visits = own_target, visits
        self.parameters = dict(network.named_parameters())
        if added is not None:
            self.parameters |= added.named_parameters(prefix="loss")
        self._has_batch_norm = bool(network.running_statistics())

    def __call__(self, batch: Batch, noise: Noise) -> Loss:
        """`batch.weight` must already be normalised."""
        if self.settings.precision == "float32":
            return self._loss(batch, noise)
        with torch.autocast(batch.weight.device.type, torch.bfloat16, cache_enabled=False):
            return self._loss(batch, noise)

    def _loss(self, batch: Batch, noise: Noise) -> Loss:
        """Position k = 0...K is k steps into a window. Tensors are [positions, batch, ...]."""
        network, target = self.network, self.target
        train, steps = self.settings, self.rl.unroll_steps
        shape, sampled = (steps + 1, len(batch.weight)), batch
        if not self.augmentation:
            batch = batch._replace(frames=network.shrunk(batch.frames))

        # Unroll: s_0 = H(o_0), and s_{k+1} = G(s_k, a_k).
        unrolled = [self._represent(batch, noise, 0, 1)]
        embedded = network.embed(batch.action.transpose(0, 1))
        for action in embedded.unbind():
            latent = network.dynamics(unrolled[-1], action)
            unrolled.append(_scale_gradient(latent, 0.5))
        latents = torch.cat(unrolled)  # [positions * batch, ...]
        predicted = latents[shape[1] :]
        with torch.no_grad():
            seen = self._represent(batch, noise, 1, steps + 1)
        consistency = self._consistency(predicted, seen)  # L_G(H(o_{k+1}), s_{k+1})

        # Targets: z_k from the target network or the search, and u_k. The replay holds pi_k.
        if self.own_target is None:
            value_target = value_targets(batch, target, train, self.rl, pays_to_go_on(batch))
        else:
            value_target = own_value_targets(self.own_target, batch, target, self.rl)
        reward_target = reward_targets(batch, network)

        # Predictions: v_k = V(s_k), r_k = R(s_{k+1}), and p_k = P(s_k).
        trunk = network.trunk(latents)
        value_logits = network.value(trunk).unflatten(0, shape)
        reward_logits = network.reward(predicted.unflatten(0, (steps, -1)))
        if train.policy_gradient_scale != 1:
            trunk = _scale_gradient(trunk, train.policy_gradient_scale)
        policy_output = network.policy(trunk).unflatten(0, shape)

        # Losses: L_V(z_k, v_k), L_R(u_k, r_k) and L_P(pi_k, p_k).
        value, value_clamped = network.value_support.loss(value_logits, value_target)
        reward, reward_clamped = network.reward_support.loss(reward_logits, reward_target)
        policy, entropy, spread = self._policy(policy_output, batch, noise)
        decoding = self._decoding(latents, batch)
        ending = self._ending(predicted, batch)

        # Each counts where its target is known. After a termination, rewards and values are 0,
        # which need not be learnt where the end flag says so.
        real, absorbed = batch.real.T, batch.absorbed.T
        known = real | absorbed if network.ending is None else real
        followed = real[:-1] & ~absorbed[1:]
        weight = batch.weight / (steps * shape[1])
        leaving = weight.expand(shape)  # for all that is predicted from a position's latent
        if network.settings.raw_means and train.centre_consistency:
            leaving = leaving * foreseen(consistency.detach(), followed, self._mean)
        if train.policy_target == "tempered":
            policy = policy * freshness(batch.target_age, self._mean)
        arriving = torch.cat([weight[None], leaving[:-1]])
        terms = {
            "loss/reward": (reward * (known * leaving)[:-1]).sum(),
            "loss/ending": (ending * (known * leaving)[:-1]).sum(),
            "loss/value": 0.5 * (value * (known * arriving)).sum(),
            "loss/policy": (policy * (real * leaving)).sum(),
            "loss/consistency": (consistency * (followed * leaving[:-1])).sum(),
            "loss/decoder": (decoding * (torch.cat([real[:1], followed]) * arriving)).sum(),
        }
        total = (
            train.reward_loss_coeff * (terms["loss/reward"] + terms["loss/ending"])
            + train.value_loss_coeff * terms["loss/value"]
            + train.policy_loss_coeff * terms["loss/policy"]
            + train.consistency_coeff * terms["loss/consistency"]
            + train.decoder_coeff * terms["loss/decoder"]
        )
        tally = None
        if self.visits is not None:
            rarity, tally = self.visits.rarity(seen, followed)
            each = bonus_loss(network, target, predicted, seen, embedded, followed, rarity)
            terms["loss/bonus"] = _BONUS_COEFF * (each * (real * leaving)[:-1]).sum()
            total = total + terms["loss/bonus"]
        if network.spec.dimensions:
            bonus = train.entropy_coeff + self._entropy_shortfall(spread[0], noise.progress)
            total = total - bonus * (spread * (real * leaving)).sum()

        with torch.no_grad():
            errors = (network.value_support.decode(value_logits[0]) - value_target[0]).abs()
            reward_errors = network.reward_support.decode(reward_logits[0]) - reward_target[0]
            metrics = {
                "loss/total": total,
                **terms,
                "policy/entropy": entropy[0].mean(),
                "error/value": errors.mean() / network.reward_scale,
                "error/reward": reward_errors.abs().mean() / network.reward_scale,
                "targets/clamped_value": (value_clamped & known).sum() / known.sum(),
                "targets/clamped_reward": (reward_clamped & known[:-1]).sum() / known[:-1].sum(),
                "targets/age": batch.target_age.mean(),
            }
            if network.bonus_head is not None:
                metrics["policy/curiosity"] = network.curiosity.clone()
        if self.added is not None:
            outputs = latents.unflatten(0, shape), value_logits, reward_logits, policy_output
            unroll = Unroll(network, sampled, *outputs, value_target, reward_target, real * weight)
            total, metrics = self.added(unroll, total, metrics)
        level = measured(value_target[0], errors, batch, target, self._mean)
        return Loss(total, errors, metrics, level, tally)

    def _represent(self, batch: Batch, noise: Noise, begin: int, end: int) -> Tensor:
        """The latents of the real observations at these positions, each augmented on its own."""
        positions = torch.arange(begin, end, device=batch.weight.device)
        starts = positions[:, None].expand(-1, len(batch.weight))
        if self._has_batch_norm:  # which must see the same rows on any device
            return self._encode(batch, noise, starts)
        parts = passes(starts, batch.frames, self.network.n_stack)
        return torch.cat([self._encode(batch, noise, part) for part in parts])

    def _encode(self, batch: Batch, noise: Noise, starts: Tensor) -> Tensor:
        stacks = stacks_at(batch.frames, starts, self.network.n_stack)
        kinds, each = self.augmentation, noise.image[starts[:, 0]].flatten(0, 1)
        images = [part.name for part in self.network.spec.parts if part.kind == "image"]
        if "shift" in kinds:
            stacks |= {name: augment.shift(stacks[name], each[:, :2]) for name in images}
        brightness = augment.brightness(each[:, 2]) if images and "intensity" in kinds else None
        return self.network.represent(stacks, brightness)

    def _consistency(self, predicted: Tensor, seen: Tensor) -> Tensor:
        network, steps = self.network, self.rl.unroll_steps
        with torch.no_grad():
            seen = network.projector(seen).float()
        guess = network.predictor(network.projector(predicted)).float()
        if self.settings.centre_consistency:
            # Or else the cheapest way to agree is to give every observation the same latent.
            centre = self._mean(seen)
            seen, guess = seen - centre, guess - centre
        lengths = (guess.square().sum(1) + COSINE_EPSILON) * (seen.square().sum(1) + COSINE_EPSILON)
        cosine: Tensor = (guess * seen).sum(1) * lengths.rsqrt()
        return -cosine.view(steps, -1)

    def _entropy_shortfall(self, entropy: Tensor, progress: Tensor) -> Tensor | float:
        """What holds the entropy of each action dimension up to its falling target."""
        if (final := self.settings.final_entropy) is None:
            return 0.0
        each = self._mean(entropy.detach()) / self.network.spec.dimensions
        wanted = _FIRST_ENTROPY + (final - _FIRST_ENTROPY) * progress
        return _ENTROPY_GAIN * (wanted - each).clamp(min=0)

    def _mean(self, rows: Tensor) -> Tensor:
        """Over the batch of all ranks."""
        mean = rows.mean(0)
        return reduced(mean) / distributed.get_world_size() if self.shared else mean

    def _ending(self, predicted: Tensor, batch: Batch) -> Tensor:
        if self.network.ending is None:
            return torch.zeros((), device=predicted.device)
        ended = batch.absorbed.T[1:].float()
        logits = self.network.ending(predicted).float().unflatten(0, ended.shape)
        entropy = partial(nn.functional.binary_cross_entropy_with_logits, reduction="none")
        if self.network.spec.players == 1:
            return entropy(logits[..., 0], ended)
        again = entropy(logits[..., 1], (~batch.turned.T).float())
        return torch.addcmul(entropy(logits[..., 0], ended), 1 - ended, again)

    def _decoding(self, latents: Tensor, batch: Batch) -> Tensor:
        network, newest = self.network, self.network.n_stack - 1
        if network.decoder is None:
            return torch.zeros((), device=latents.device)
        positions = self.rl.unroll_steps + 1
        frames = {
            name: part.transpose(0, 1)[newest:][:positions].flatten(0, 1)
            for name, part in batch.frames.items()
        }
        miss: Tensor = network.decoder(latents).float() - network.decoder_target(frames)
        return miss.square().mean(1).view(positions, -1)

    def _policy(self, output: Tensor, batch: Batch, noise: Noise) -> Fit:
        spec, targets = self.network.spec, batch.targets
        weights = targets.policy.transpose(0, 1)
        if self.settings.policy_target == "paper" and not spec.discrete and spec.action_size > 1:
            every = torch.arange(weights.shape[-1], device=weights.device)
            weights = (targets.chosen.T[..., None] == every).float()
        candidates = targets.candidates.transpose(0, 1)
        return self.network.distribution.fit(output, weights, candidates, noise.action)

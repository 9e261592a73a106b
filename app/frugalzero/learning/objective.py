"""The loss of one batch. Shapes are fixed and nothing returns to the host, so it compiles whole."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, distributed, nn

from frugalzero.learning import augment
from frugalzero.learning.targets import passes, reward_targets, stacks_at, value_targets
from frugalzero.model import gaussian
from frugalzero.model.network import Network
from frugalzero.replay.records import Batch
from frugalzero.settings.schema import Config, TrainSettings

METRICS = (
    "loss/total",
    "loss/reward",
    "loss/value",
    "loss/policy",
    "loss/consistency",
    "loss/decoder",
    "policy/entropy",
    "error/value",
    "error/reward",
    "targets/clamped_value",
    "targets/clamped_reward",
    "targets/age",
)
COSINE_EPSILON = 1e-4  # a squared length under which a vector has no direction worth matching


class Noise(NamedTuple):
    """Standard normal numbers, drawn outside so that compiled and eager updates agree."""

    image: Any  # [positions, batch, 3]
    action: Any  # [positions, batch, action size]


class Loss(NamedTuple):
    total: Tensor
    errors: Tensor  # [batch] of the value at the start position, scaled
    metrics: Tensor  # as METRICS


def weighted_sum(
    train: TrainSettings, reward: Any, value: Any, policy: Any, consistency: Any, decoder: Any
) -> Any:
    return (
        train.reward_loss_coeff * reward
        + train.value_loss_coeff * value
        + train.policy_loss_coeff * policy
        + train.consistency_coeff * consistency
        + train.decoder_coeff * decoder
    )


def _scale_gradient(tensor: Tensor, scale: float) -> Tensor:
    return torch.lerp(tensor.detach(), tensor, scale)


class Objective(nn.Module):
    def __init__(
        self, network: Network, target: Network, config: Config, shared: bool = False
    ) -> None:
        """`shared`: the batch is one rank's part of a larger one."""
        super().__init__()
        self.network, self.config, self.shared = network, config, shared
        self._target = (target,)  # in a tuple, so that it is not part of this module

    def forward(self, batch: Batch, noise: Noise) -> Loss:
        """`batch.weight` must already be normalised."""
        if self.config.train.precision == "float32":
            return self._loss(batch, noise)
        with torch.autocast(batch.weight.device.type, torch.bfloat16, cache_enabled=False):
            return self._loss(batch, noise)

    def _loss(self, batch: Batch, noise: Noise) -> Loss:
        network, config, train = self.network, self.config, self.config.train
        steps = config.rl.unroll_steps
        value_target = value_targets(batch, self._target[0], config)  # [positions, batch]
        reward_target = reward_targets(batch, network.reward_scale, config)  # [steps, batch]
        shape = value_target.shape

        unrolled = [self._represent(batch, noise, 0, 1)]
        for action in network.embed(batch.action.transpose(0, 1)).unbind():
            latent = network.dynamics(unrolled[-1], action)
            unrolled.append(_scale_gradient(latent, 0.5))
        latents = torch.cat(unrolled)  # [positions * batch, ...]
        predicted = latents[shape[1] :]

        trunk = network.trunk(latents)
        value_logits = network.value(trunk).unflatten(0, shape)
        reward_logits = network.reward(predicted.unflatten(0, (steps, -1)))
        value, value_clamped = network.value_support.cross_entropy(value_logits, value_target)
        reward, reward_clamped = network.reward_support.cross_entropy(reward_logits, reward_target)
        if train.policy_gradient_scale != 1:
            trunk = _scale_gradient(trunk, train.policy_gradient_scale)
        policy, entropy = self._policy(network.policy(trunk).unflatten(0, shape), batch, noise)

        real, absorbed = batch.real.T, batch.absorbed.T
        known = real | absorbed
        weight = batch.weight / (steps * shape[1])
        followed = real[:-1] & ~absorbed[1:]
        terms = [
            (reward * (known[:-1] * weight)).sum(),
            (value * (known * (0.5 * weight))).sum(),
            (policy * (real * weight)).sum(),
            (self._consistency(predicted, batch, noise) * (followed * weight)).sum(),
            (self._decoding(latents, batch) * (torch.cat([real[:1], followed]) * weight)).sum(),
        ]
        total = weighted_sum(train, *terms)
        if not network.spec.discrete:
            total = total - train.entropy_coeff * (entropy * (real * weight)).sum()

        with torch.no_grad():
            errors = (network.value_support.decode(value_logits[0]) - value_target[0]).abs()
            reward_errors = (
                network.reward_support.decode(reward_logits[0]) - reward_target[0]
            ).abs()
            metrics = [
                total,
                *terms,
                entropy[0].mean(),
                errors.mean() / network.reward_scale,
                reward_errors.mean() / network.reward_scale,
                (value_clamped & known).sum() / known.sum(),
                (reward_clamped & known[:-1]).sum() / known[:-1].sum(),
                batch.target_age.mean(),
            ]
            return Loss(total, errors, torch.stack(metrics))

    def _represent(self, batch: Batch, noise: Noise, begin: int, end: int) -> Tensor:
        """The latents of the real observations at these positions, each augmented on its own."""
        positions = torch.arange(begin, end, device=batch.weight.device)
        starts = positions[:, None].expand(-1, len(batch.weight))
        parts = passes(starts, self.network.spec, self.config.env.n_stack)
        return torch.cat([self._encode(batch, noise, part) for part in parts])

    def _encode(self, batch: Batch, noise: Noise, starts: Tensor) -> Tensor:
        stacks = stacks_at(batch.frames, starts, self.config.env.n_stack)
        kinds, each = self.config.augmentation, noise.image[starts[:, 0]].flatten(0, 1)
        images = [part.name for part in self.network.spec.parts if part.kind == "image"]
        if "shift" in kinds:
            stacks |= {name: augment.shift(stacks[name], each[:, :2]) for name in images}
        brightness = augment.brightness(each[:, 2]) if images and "intensity" in kinds else None
        return self.network.represent(stacks, brightness)

    def _consistency(self, predicted: Tensor, batch: Batch, noise: Noise) -> Tensor:
        network, steps = self.network, self.config.rl.unroll_steps
        with torch.no_grad():
            seen = network.projector(self._represent(batch, noise, 1, steps + 1)).float()
        guess = network.predictor(network.projector(predicted)).float()
        if self.config.train.centre_consistency:
            # Or else the cheapest way to agree is to give every observation the same latent.
            centre = seen.mean(0)
            if self.shared:
                distributed.all_reduce(centre)
                centre = centre / distributed.get_world_size()
            seen, guess = seen - centre, guess - centre
        lengths = (guess.square().sum(1) + COSINE_EPSILON) * (seen.square().sum(1) + COSINE_EPSILON)
        cosine: Tensor = (guess * seen).sum(1) * lengths.rsqrt()
        return -cosine.view(steps, -1)

    def _decoding(self, latents: Tensor, batch: Batch) -> Tensor:
        network, newest = self.network, self.config.env.n_stack - 1
        if network.decoder is None:
            return torch.zeros((), device=latents.device)
        positions = self.config.rl.unroll_steps + 1
        seen = network.standardise(batch.frames["vector"].transpose(0, 1)[newest:][:positions])
        miss: Tensor = network.decoder(latents).float().view(seen.shape) - seen
        return miss.square().mean(2)

    def _policy(self, output: Tensor, batch: Batch, noise: Noise) -> tuple[Tensor, Tensor]:
        """The loss and the entropy at each position."""
        spec, targets = self.network.spec, batch.targets
        weights = targets.policy.transpose(0, 1)
        if spec.discrete:
            log_policy = output.float().log_softmax(-1)
            first = log_policy[:1].detach()  # only reported, and only at the start
            return -(weights * log_policy).sum(-1), -(first.exp() * first).sum(-1)
        if self.config.train.policy_target == "paper" and spec.action_size > 1:
            every = torch.arange(weights.shape[-1], device=weights.device)
            weights = (targets.chosen.T[..., None] == every).float()
        mean, std = gaussian.parameters(output, self.config.model.min_std)
        candidates = targets.candidates.transpose(0, 1)
        loss = gaussian.negative_log_likelihood(mean, std, candidates, weights)
        return loss, gaussian.entropy(mean, std, noise.action)

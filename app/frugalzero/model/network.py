"""The whole model: a family's parts, with the scales that travel with their weights."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from frugalzero.errors import Refused
from frugalzero.model import compact, layers, pixel, state, supplied
from frugalzero.model.distribution import Distribution
from frugalzero.model.patches import read_shape
from frugalzero.model.support import RawSupport, SquashedSupport
from frugalzero.model.thumbnails import thumbnail_size
from frugalzero.model.twins import TwinSupport
from frugalzero.seeds import seed_for
from frugalzero.settings.sections import NetworkSettings
from frugalzero.spec import Array, Part, Spec

type Weights = dict[str, Array]

_BUILDERS = {"compact": compact.build, "state": state.build, "pixel": pixel.build}
_HEADROOM = 2  # of the value range, over the largest return so far
_USUAL_SIZES = 10, 100  # of a reward and of a value, in typical rewards
_LEVEL_RATE = 0.1  # faster than the weights can follow, and than the target network is renewed
_LARGEST_BONUS_DISCOUNT = 0.9  # with a longer horizon, the estimate of bonuses can run away
LARGEST_DEVIATION = 10.0  # for a feature that has hardly varied so far


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For making weights. Torch's generator is the caller's again afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


class Network(nn.Module):
    vector_mean: Tensor
    vector_std: Tensor
    grid_scales: Tensor  # [2, cells] mean and spread; only with `model.standardise_grids`
    image_scales: Tensor  # [2, pixels] of the thumbnails; only with `model.patches`
    reward_scale: Tensor  # rewards and values inside the network are multiplied by it
    curiosity: Tensor  # the share of `rl.curiosity` in use; only with `model.bonus_head`
    calibrated: Tensor  # whether the scale and the ranges have been chosen from rewards

    def __init__(self, settings: NetworkSettings, spec: Spec) -> None:
        super().__init__()
        model, own = settings.model, settings.own_network
        self.spec, self.settings = spec, model
        self.gamma, self.n_stack = settings.gamma, settings.n_stack
        self.bonus_discount = min(self.gamma, _LARGEST_BONUS_DISCOUNT)
        # Channels-last pays in a deep stack of wide convolutions. A shallow one loses by it.
        deep = settings.family == "pixel" and not (own.factory or settings.encoder.factory)
        self._layout = torch.channels_last if deep else torch.contiguous_format
        family = partial(_BUILDERS[settings.family], model, spec, self.n_stack)
        with seeded(seed_for(settings.seed, "weights")):
            sizes = supplied.sizes_for(model, spec, self.n_stack)
            parts = supplied.with_network(family, own, model, sizes) if own.factory else family()
            if settings.encoder.factory:
                parts = supplied.with_encoder(parts, settings.encoder, sizes)
            self.bonus_head = None
            if model.bonus_head:
                shape = sizes.latent
                if not model.patches:
                    shape = supplied.latent_shape(parts.representation, sizes)
                widths = math.prod(shape), model.hidden_shape, 2
                self.bonus_head = layers.mlp(widths, compact.Activation, zero=True)
                self.register_buffer("curiosity", torch.zeros(()))
        self.representation, self.action_embedding = parts.representation, parts.action_embedding
        self.dynamics, self.reward = parts.dynamics, parts.reward
        self.trunk, self.value, self.policy = parts.trunk, parts.value, parts.policy
        self.projector, self.predictor = parts.projector, parts.predictor
        self.decoder, self.ending = parts.decoder, parts.ending
        self.distribution = Distribution(spec, model.min_std)
        support = RawSupport if model.raw_means else SquashedSupport
        self.reward_support = support(model.reward_support.size)
        self.value_support = (
            TwinSupport() if model.twin_values else support(model.value_support.size)
        )
        self.register_buffer("vector_mean", torch.zeros(spec.vector_size))
        self.register_buffer("vector_std", torch.ones(spec.vector_size))
        self._scales_grids = spec.has("grid") and model.standardise_grids
        if self._scales_grids:
            scales = torch.tensor([[0.0], [1.0]])
            self.register_buffer("grid_scales", scales.repeat(1, spec.grid_size))
        if spec.has("image") and model.patches:
            scales = torch.tensor([[0.0], [255.0]])
            self.register_buffer("image_scales", scales.repeat(1, thumbnail_size(spec)))
        self.register_buffer("reward_scale", torch.ones(()))
        self.register_buffer("calibrated", torch.tensor(False))
        self.calibrate(typical=1.0, largest=1.0)
        self.to(memory_format=self._layout)

    def calibrate(self, typical: float, largest: float, largest_return: float = math.inf) -> None:
        """Choose the scale and the bins that the settings leave open, from reward sizes."""
        settings = self.settings
        given_scale = settings.reward_scale
        scale = 1 / typical if given_scale is None or given_scale == "running" else given_scale
        reaches = self._reaches(typical, largest, largest_return)
        for support, given, reach, usual in zip(
            (self.reward_support, self.value_support),
            (settings.reward_support, settings.value_support),
            reaches,
            _USUAL_SIZES,
            strict=True,
        ):
            if isinstance(support, TwinSupport):
                support.rescale(torch.where(self.calibrated, scale / self.reward_scale, 1))
            elif given.range and given.transformed:
                support.span(*given.range, transformed=True)
            elif isinstance(support, RawSupport) and self.calibrated:
                for each in (support.points, support.centre):  # so each stands for what it did
                    each.mul_(scale / self.reward_scale)
            elif isinstance(support, RawSupport) and not given.range:
                support.span_all(typical * scale, usual)
            else:
                low, high = given.range or (-reach, reach)
                support.span(low * scale, high * scale)
        self.reward_scale.fill_(scale)

    def _reaches(
        self, typical: float, largest: float, largest_return: float
    ) -> tuple[float, float]:
        """Generous sizes for a reward and a value, since an agent earns more as it learns."""
        summed = self.settings.lstm_horizon_len if self.settings.value_prefix else 1
        horizon = 1 / max(1 - self.gamma, 1e-3)
        reward = max(10 * typical, 2 * largest) * summed
        # Where rewards are rare, values stay far below those of a reward in every step.
        value = min(max(3 * typical * horizon, reward), _HEADROOM * max(largest_return, largest))
        return reward, value

    def make_room(self, largest_return: float) -> None:
        """Widen the paper's kind of value range, if it is left open and that return is outside."""
        support, scaled = self.value_support, largest_return * float(self.reward_scale)
        if not isinstance(support, SquashedSupport) or self.settings.value_support.range:
            return
        if scaled > float(support.largest()):
            support.span(-_HEADROOM * scaled, _HEADROOM * scaled)

    @property
    def follows_level(self) -> bool:
        return self.settings.raw_means and not self.settings.value_support.range

    def follow_level(self, level: Tensor, squares: Tensor) -> None:
        """Values are learnt as differences from their mean, since a choice rests on those alone."""
        self.shift_values(_LEVEL_RATE * (level - self.value_support.get_buffer("centre")))
        if isinstance(self.value_support, TwinSupport):
            self.value_support.follow(squares)

    def follow_flatness(self, variance: Tensor) -> None:
        """Where values differ, the task itself shows the way, and curiosity only wastes steps."""
        if self.bonus_head is not None:
            change = 1 / (1 + variance**2) - self.curiosity
            self.curiosity.add_(torch.nan_to_num(_LEVEL_RATE * change))

    def fit_value_unit(self) -> None:
        if isinstance(self.value_support, TwinSupport):
            self.value_support.fit_unit(self.value)

    def shift_values(self, amount: Tensor) -> None:
        self.value_support.get_buffer("centre").add_(torch.nan_to_num(amount))

    def set_scales(self, mean: Array, variance: Array) -> None:
        """Of the vector's numbers and then, if there are more, of the grids' and the images'."""
        size = self.spec.vector_size
        pixels = size + self.spec.grid_size
        variance = variance.copy()
        if len(mean) > pixels:  # or one that hardly changes would count as much as any
            variance[pixels:] += variance[pixels:].mean()
        std = np.sqrt(variance)
        std[std <= 1e-6 * np.abs(mean)] = 1  # a feature that has not varied
        scales = torch.tensor(np.stack([mean, std]))
        self.vector_mean.copy_(scales[0, :size])
        self.vector_std.copy_(scales[1, :size])
        if self._scales_grids and len(mean) > size:
            self.grid_scales.copy_(scales[:, size:pixels])
        if len(mean) > pixels:
            self.image_scales.copy_(scales[:, pixels:])

    def scales_of(self, part: Part) -> Tensor:
        """A view of an image's or a grid's mean and spread, as [2, channels, height, width]."""
        before = self.spec.parts[: [each.name for each in self.spec.parts].index(part.name)]
        start = sum(math.prod(read_shape(each)) for each in before if each.kind == part.kind)
        scales = self.grid_scales if part.kind == "grid" else self.image_scales
        shape = read_shape(part)
        return scales[:, start : start + math.prod(shape)].view(2, *shape)

    def standardise(self, vectors: Tensor) -> Tensor:
        return _deviations(vectors, self.vector_mean, self.vector_std)

    def _encoder_step(self, part: Part, name: str) -> nn.Module:
        return self.representation.get_submodule(f"encoders.{part.name}.{name}")

    def shrunk(self, frames: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """With thumbnails in place of the images that are read so. Stacks can then share them."""
        images = [p for p in self.spec.parts if p.kind == "image" and self.settings.patches]
        shrink = {part.name: self._encoder_step(part, "to_thumbnail") for part in images}
        return {name: shrink[name](x) if name in shrink else x for name, x in frames.items()}

    def _planes(self, part: Part, x: Tensor) -> Tensor:
        """A grid or an image's thumbnail, standardised."""
        if part.kind == "image":
            x = self._encoder_step(part, "to_thumbnail")(x)
        elif not self._scales_grids:
            return x
        mean, std = self.scales_of(part)
        return _deviations(x, mean, std)

    def represent(self, stacks: Mapping[str, Tensor], brightness: Tensor | None = None) -> Tensor:
        """From each part as [n, n_stack, ...]. `brightness` [n] multiplies the images."""
        inputs = {}
        for part in self.spec.parts:
            x = stacks[part.name]
            if part.kind == "vector":
                waves = (x.sin(), x.cos()) if self.settings.periodic else ()
                x = torch.cat([self.standardise(x), *waves], 1).flatten(1)
            elif part.kind == "grid" or self.settings.patches:
                if part.kind == "image" and brightness is not None:
                    x = x * brightness.view(-1, 1, 1, 1, 1)
                x = self._planes(part, x).flatten(1, 2).contiguous()
            else:  # the largest tensor of all, so it is written only once
                gain = 1.0 if brightness is None else brightness.view(-1, 1, 1, 1)
                x = x.flatten(1, 2).contiguous(memory_format=self._layout).float().mul_(gain / 255)
            inputs[part.name] = x
        latent: Tensor = self.representation(inputs)
        return latent

    def decoder_target(self, frames: Mapping[str, Tensor]) -> Tensor:
        """From each part as [n, ...]: the standardised vector, and the mean of each patch."""
        seen = []
        for part in self.spec.parts:
            if part.kind == "vector":
                seen.append(self.standardise(frames[part.name])[:, : self.spec.observed_size])
            elif self.settings.patches:
                planes = self._planes(part, frames[part.name])
                seen.append(self._encoder_step(part, "to_target")(planes).flatten(1))
        return torch.cat(seen, 1)

    def embed(self, action: Tensor) -> Tensor:
        embedded: Tensor = self.action_embedding(self.distribution.features(action))
        return embedded

    def value_of(self, latent: Tensor) -> Tensor:
        return self.value_support.decode(self.value(self.trunk(latent)))

    def bonus(self, latent: Tensor) -> Tensor:
        """[2, n] that of the step into this latent, and the discounted sum of those to come."""
        assert self.bonus_head is not None
        both: Tensor = self.bonus_head(latent.flatten(1)).float().T
        return both

    def novelty(self, latent: Tensor) -> Tensor:
        """What the step into this latent is worth to a curious agent."""
        step, future = self.bonus(latent)
        return torch.add(step, future, alpha=self.bonus_discount)

    def goes_on(self, latent: Tensor) -> Tensor:
        """The chance that the step into this latent has not terminated the episode.

        In a game it is negative as far as the move has passed to the other player, whose gain is
        this one's loss. The head's second logit is that the same player moves again.
        """
        if self.ending is None:
            return torch.ones(latent.shape[0], device=latent.device)
        logits = self.ending(latent).float()
        alive = torch.sigmoid(-logits[:, 0])
        return alive if self.spec.players == 1 else alive * torch.tanh(logits[:, 1] / 2)

    @property
    def device(self) -> torch.device:
        return self.reward_scale.device

    def running_statistics(self) -> list[Tensor]:
        """Those of batch norm."""
        return [buffer for name, buffer in self.named_buffers() if ".running_" in name]

    def weights(self) -> Weights:
        return {name: to_array(tensor) for name, tensor in self.state_dict().items()}

    def load_weights(self, weights: Weights) -> None:
        load(self.state_dict().items(), weights)


def _deviations(x: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    return ((x - mean) / std).clamp(-LARGEST_DEVIATION, LARGEST_DEVIATION)


def load(tensors: Iterable[tuple[str, Tensor]], arrays: Weights) -> None:
    for name, tensor in tensors:
        if name not in arrays or arrays[name].shape != tensor.shape:
            raise Refused(f"The weights lack {name} of shape {list(tensor.shape)}.")
        tensor.copy_(torch.from_numpy(arrays[name]))


def to_array(tensor: Tensor) -> Array:
    """A contiguous copy on the host."""
    return tensor.detach().cpu().numpy().copy()

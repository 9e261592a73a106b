"""Pieces that the network families share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from frugalzero.settings.schema import ModelSettings
from frugalzero.spec import Spec

type Norm = Callable[[int], nn.Module]


@dataclass(frozen=True)
class Parts:
    """What a family builds."""

    representation: nn.Module  # {part: [n, stack * channels, ...]} -> latent
    action_embedding: nn.Module  # [n, action size] -> embedded
    dynamics: nn.Module  # latent, embedded -> latent
    reward: "RewardHead"
    trunk: nn.Module  # latent -> what value and policy read
    value: nn.Module
    policy: nn.Module
    projector: nn.Module
    predictor: nn.Module
    decoder: nn.Module | None = None  # latent -> `Network.decoder_target`
    ending: nn.Module | None = None  # latent -> the logits of `Network.goes_on`


def policy_size(spec: Spec) -> int:
    return 2 * spec.dimensions + spec.flags


def mlp(
    sizes: Sequence[int],
    activation: Callable[[], nn.Module],
    norm: Norm | None = None,
    zero: bool = False,
) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in pairwise(sizes[:-1]):
        layers += [nn.Linear(before, after), *([norm(after)] if norm else []), activation()]
    last = nn.Linear(sizes[-2], sizes[-1])
    if zero:
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
    return nn.Sequential(*layers, last)


def action_embedding(spec: Spec, size: int) -> nn.Module:
    return nn.Sequential(nn.Linear(spec.action_features, size), nn.LayerNorm(size), nn.ReLU())


def projection(
    settings: ModelSettings, size: int, outer: Sequence[int], inner: Sequence[int], norm: Norm
) -> tuple[nn.Module, nn.Module]:
    """Projector and predictor, each given as (hidden, output) widths."""
    if not settings.projector:
        return nn.Flatten(), nn.Identity()
    hidden, output = outer
    projector = mlp([size, hidden, hidden, output], nn.ReLU, norm)
    return (
        nn.Sequential(nn.Flatten(), projector, norm(output)),
        mlp([output, *inner], nn.ReLU, norm),
    )


def vector_projection(settings: ModelSettings) -> tuple[nn.Module, nn.Module]:
    outer = settings.proj_hid_shape, settings.proj_shape
    inner = settings.pred_hid_shape, settings.pred_shape
    return projection(settings, settings.hidden_shape, outer, inner, nn.LayerNorm)


class Residual(nn.Module):
    """A pre-norm residual MLP block."""

    def __init__(self, size: int, inner: int) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.LayerNorm(size), *mlp([size, inner, size], nn.ReLU))

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = x + self.body(x)
        return out


class OnlyPart(nn.Sequential):
    """A representation of observations that have a single part."""

    def forward(self, input: dict[str, Tensor]) -> Tensor:
        (part,) = input.values()
        out: Tensor = super().forward(part)  # type: ignore[no-untyped-call]
        return out


class _Cell(nn.LSTMCell):
    """In plain operations, since torch's own CUDA kernel for it has no compiled form."""

    def forward(
        self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        output, cell = hx or (input.new_zeros((input.shape[0], self.hidden_size)),) * 2
        gates = nn.functional.linear(input, self.weight_ih, self.bias_ih)
        gates = gates + nn.functional.linear(output, self.weight_hh, self.bias_hh)
        enter, keep, new, show = gates.chunk(4, 1)
        cell = keep.sigmoid() * cell + enter.sigmoid() * new.tanh()
        return show.sigmoid() * cell.tanh(), cell


class RewardHead(nn.Module):
    """Predicts each reward or, as a value prefix, their sum since its LSTM was last reset."""

    def __init__(
        self, settings: ModelSettings, body: nn.Module, size: int, top: Callable[[int], nn.Module]
    ) -> None:
        super().__init__()
        self.body, self.horizon = body, settings.lstm_horizon_len
        self.lstm = _Cell(size, settings.lstm_hidden_size) if settings.value_prefix else None
        self.top = top(settings.lstm_hidden_size if settings.value_prefix else size)

    def step(self, latent: Tensor, memory: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
        """One step. `memory` is [n, 2, units], and zero or None after a reset."""
        features = self.body(latent)
        if self.lstm is None:
            return self.top(features), None
        state = self.lstm(features, None if memory is None else memory.unbind(1))
        return self.top(state[0]), torch.stack(state, 1)

    def forward(self, latents: Tensor) -> Tensor:
        """A whole unroll, [steps, batch, ...], in one pass through all but the LSTM."""
        shape = latents.shape[:2]
        features = self.body(latents.flatten(0, 1))
        if self.lstm is not None:
            outputs, state = [], None
            for step, each in enumerate(features.unflatten(0, shape).unbind()):
                state = self.lstm(each, state if step % self.horizon else None)
                outputs.append(state[0])
            features = torch.cat(outputs)
        logits: Tensor = self.top(features).unflatten(0, shape)
        return logits

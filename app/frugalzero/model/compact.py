"""Our own family: any observation into a small vector latent, and one hidden layer a part."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from frugalzero.model import layers, patches
from frugalzero.model.twins import TwinHeads
from frugalzero.settings.schema import ModelSettings
from frugalzero.spec import Part, Spec

LARGEST_MAP = 8  # a picture is halved until no side is longer
Activation = nn.Hardswish  # the shape of SiLU, at a quarter of its cost on a CPU
_FIRST_LOGIT_OF_AN_END = -5.0  # under 1%, since most steps end nothing


def build(settings: ModelSettings, spec: Spec, n_stack: int) -> layers.Parts:
    size = settings.hidden_shape

    def head(inputs: int, hidden: Sequence[int], outputs: int) -> nn.Module:
        norm = nn.BatchNorm1d if settings.use_bn else None
        return layers.mlp([inputs, *hidden, outputs], Activation, norm, settings.init_zero)

    decoded = spec.observed_size
    if settings.patches:
        decoded += sum(patches.decoded_size(p) for p in spec.parts if p.kind != "vector")
    projector, predictor = layers.vector_projection(settings)
    return layers.Parts(
        representation=_Representation(settings, spec, n_stack),
        action_embedding=layers.action_embedding(spec, settings.act_embed_shape),
        dynamics=_Dynamics(settings),
        reward=layers.RewardHead(
            settings,
            nn.Identity(),
            size,
            lambda inputs: head(inputs, settings.rew_net_shape, settings.reward_support.size),
        ),
        trunk=nn.Identity(),
        value=TwinHeads(head(size, settings.val_net_shape, 1) for _ in range(2))
        if settings.twin_values
        else head(size, settings.val_net_shape, settings.value_support.size),
        policy=head(size, settings.pi_net_shape, layers.policy_size(spec)),
        projector=projector,
        predictor=predictor,
        decoder=layers.mlp([size, settings.rep_net_shape, decoded], Activation)
        if settings.decoder
        else None,
        ending=_ending(size, spec.players) if settings.end_flag else None,
    )


def _ending(size: int, players: int) -> nn.Module:
    head = layers.mlp([size, size, players], Activation, zero=True)
    nn.init.constant_(head.get_parameter(f"{len(head) - 1}.bias"), _FIRST_LOGIT_OF_AN_END)
    return head


def _encoder(part: Part, n_stack: int, settings: ModelSettings) -> nn.Module:
    channels = part.shape[0] * n_stack
    if part.kind == "vector":
        return nn.Linear(3 * channels if settings.periodic else channels, settings.rep_net_shape)
    if settings.patches:
        return patches.PatchEncoder(part, n_stack, settings)
    height, width = part.shape[1:]
    stages: list[nn.Module] = []
    while not stages or max(height, width) > LARGEST_MAP:
        if stages:
            kernel, stride = 3, 2
        elif part.kind == "image" and min(height, width) >= 48:
            kernel, stride = 7, 4
        else:
            kernel, stride = 3, 2 if part.kind == "image" and max(height, width) > 12 else 1
        after = settings.num_channels if stages else settings.num_channels // 2
        stages += [nn.Conv2d(channels, after, kernel, stride, kernel // 2), nn.ReLU(inplace=True)]
        channels, height, width = after, -(-height // stride), -(-width // stride)
    dense = nn.Linear(channels * height * width, settings.rep_net_shape)
    # The norm gives a picture that is mostly background the same weight as a vector beside it.
    return nn.Sequential(*stages, nn.Flatten(), dense, nn.LayerNorm(settings.rep_net_shape))


def _finish(settings: ModelSettings, inner: int) -> list[nn.Module]:
    blocks = [layers.Residual(settings.hidden_shape, inner) for _ in range(settings.num_blocks)]
    return [*blocks, nn.LayerNorm(settings.hidden_shape)]


class _Representation(nn.Module):
    def __init__(self, settings: ModelSettings, spec: Spec, n_stack: int) -> None:
        super().__init__()
        inner = settings.rep_net_shape
        self.encoders = nn.ModuleDict(
            {part.name: _encoder(part, n_stack, settings) for part in spec.parts}
        )
        self.top = nn.Sequential(
            Activation(), nn.Linear(inner, settings.hidden_shape), *_finish(settings, inner)
        )

    def forward(self, parts: dict[str, Tensor]) -> Tensor:
        first, *others = (encoder(parts[name]) for name, encoder in self.encoders.items())
        latent: Tensor = self.top(sum(others, first))
        return latent


class _Dynamics(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        size = settings.hidden_shape
        self.change = layers.mlp(
            [size + settings.act_embed_shape, settings.dyn_shape, size], Activation
        )
        self.top = nn.Sequential(*_finish(settings, settings.dyn_shape))

    def forward(self, latent: Tensor, action: Tensor) -> Tensor:
        after: Tensor = self.top(latent + self.change(torch.cat([latent, action], 1)))
        return after

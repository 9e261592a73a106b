"""The paper's network for images, whose latent is a stack of planes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from frugalzero.model import layers
from frugalzero.settings.schema import ModelSettings
from frugalzero.spec import Spec


def build(settings: ModelSettings, spec: Spec, n_stack: int) -> layers.Parts:
    colours, height, width = spec.parts[0].shape
    channels, half = settings.num_channels, settings.num_channels // 2
    if settings.down_sample:
        height, width = -(-height // 16), -(-width // 16)
        stem = [
            _conv(colours * n_stack, half, stride=2),
            nn.ReLU(inplace=True),
            _Block(half, half),
            _Block(half, channels, stride=2),
            _Block(channels, channels),
            _pool(),
            _Block(channels, channels),
            _pool(),
        ]
    else:
        stem = [_conv(colours * n_stack, channels), nn.ReLU(inplace=True)]
    reduced = settings.reduced_channels * height * width

    def body() -> nn.Module:
        squeeze = _conv(channels, settings.reduced_channels, kernel=1)
        return nn.Sequential(squeeze, nn.ReLU(inplace=True), nn.Flatten())

    def top(inputs: int, hidden: Sequence[int], outputs: int) -> nn.Module:
        return layers.mlp([inputs, *hidden, outputs], nn.ELU, nn.BatchNorm1d, settings.init_zero)

    def reward_top(inputs: int) -> nn.Module:
        after_lstm = [nn.BatchNorm1d(inputs), nn.ReLU()] if settings.value_prefix else []
        return nn.Sequential(*after_lstm, top(inputs, hidden, settings.reward_support.size))

    hidden = settings.fc_layers
    policy_hidden = hidden if spec.discrete else [2 * units for units in hidden]
    projector, predictor = layers.projection(
        settings,
        channels * height * width,
        settings.projection_layers,
        settings.projection_head_layers,
        nn.BatchNorm1d,
    )
    return layers.Parts(
        representation=layers.OnlyPart(*stem, *_blocks(settings)),
        action_embedding=layers.action_embedding(spec, settings.action_embedding_dim),
        dynamics=_Dynamics(settings),
        reward=layers.RewardHead(settings, body(), reduced, reward_top),
        trunk=_blocks(settings),
        value=nn.Sequential(body(), top(reduced, hidden, settings.value_support.size)),
        policy=nn.Sequential(body(), top(reduced, policy_hidden, layers.policy_size(spec))),
        projector=projector,
        predictor=predictor,
    )


def _conv(before: int, after: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(before, after, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(after))


def _pool() -> nn.Module:
    """On CUDA, a pool that pads by itself has a wrong gradient (pytorch#188344)."""
    return nn.Sequential(nn.ZeroPad2d(1), nn.AvgPool2d(3, 2))


def _blocks(settings: ModelSettings) -> nn.Sequential:
    channels = settings.num_channels
    return nn.Sequential(*(_Block(channels, channels) for _ in range(settings.num_blocks)))


class _Block(nn.Module):
    def __init__(self, before: int, after: int, stride: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _conv(before, after, stride=stride), nn.ReLU(inplace=True), _conv(after, after)
        )
        self.skip = nn.Identity() if stride == 1 else _conv(before, after, stride=stride)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu_(self.body(x) + self.skip(x))


class _Dynamics(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        channels = settings.num_channels
        self.change = _conv(channels + settings.action_embedding_dim, channels)
        self.blocks = _blocks(settings)

    def forward(self, latent: Tensor, action: Tensor) -> Tensor:
        planes = action[:, :, None, None].expand(-1, -1, *latent.shape[2:])
        joined = torch.cat([latent, planes], 1).contiguous(memory_format=torch.channels_last)
        after: Tensor = self.blocks(torch.relu_(latent + self.change(joined)))
        return after

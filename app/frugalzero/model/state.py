"""The paper's network for vector observations."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from frugalzero.model import layers
from frugalzero.settings.schema import ModelSettings
from frugalzero.spec import Spec


def build(settings: ModelSettings, spec: Spec, n_stack: int) -> layers.Parts:
    size = settings.hidden_shape

    def body() -> nn.Module:
        return nn.Sequential(layers.Residual(size, size), nn.LayerNorm(size))

    def top(inputs: int, hidden: Sequence[int], outputs: int) -> nn.Module:
        norm = nn.BatchNorm1d if settings.use_bn else None
        return layers.mlp([inputs, *hidden, outputs], nn.ReLU, norm, settings.init_zero)

    projector, predictor = layers.vector_projection(settings)
    return layers.Parts(
        representation=layers.OnlyPart(
            nn.Linear(spec.vector_size * n_stack, size),
            nn.LayerNorm(size),
            nn.Tanh(),
            *(layers.Residual(size, settings.rep_net_shape) for _ in range(settings.num_blocks)),
        ),
        action_embedding=layers.action_embedding(spec, settings.act_embed_shape),
        dynamics=_Dynamics(settings),
        reward=layers.RewardHead(
            settings,
            body(),
            size,
            lambda inputs: top(inputs, settings.rew_net_shape, settings.reward_support.size),
        ),
        trunk=nn.Identity(),
        value=nn.Sequential(body(), top(size, settings.val_net_shape, settings.value_support.size)),
        policy=nn.Sequential(body(), top(size, settings.pi_net_shape, layers.policy_size(spec))),
        projector=projector,
        predictor=predictor,
    )


class _Dynamics(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        size, inner = settings.hidden_shape, settings.dyn_shape
        joined = size + settings.act_embed_shape
        self.change = nn.Sequential(
            nn.LayerNorm(joined), *layers.mlp([joined, inner, size], nn.ReLU)
        )
        self.blocks = nn.Sequential(
            *(layers.Residual(size, inner) for _ in range(settings.num_blocks))
        )

    def forward(self, latent: Tensor, action: Tensor) -> Tensor:
        after: Tensor = self.blocks(latent + self.change(torch.cat([latent, action], 1)))
        return after

"""The value and reward targets of a batch: [positions, batch], in the network's scaled units."""

from collections.abc import Sequence

import torch
from torch import Tensor

from frugalzero.model import gaussian
from frugalzero.model.network import Network
from frugalzero.replay.records import Batch
from frugalzero.settings.schema import Config
from frugalzero.spec import Spec


def stacks_at(frames: dict[str, Tensor], starts: Tensor, n_stack: int) -> dict[str, Tensor]:
    """The stacks that begin at `starts` [positions, batch], flattened over both."""
    _, batch = starts.shape
    length = next(iter(frames.values())).shape[1]
    first = starts + length * torch.arange(batch, device=starts.device)
    rows = (first[..., None] + torch.arange(n_stack, device=starts.device)).flatten()
    return {
        name: part.flatten(0, 1).index_select(0, rows).unflatten(0, (-1, n_stack))
        for name, part in frames.items()
    }


def passes(starts: Tensor, spec: Spec) -> Sequence[Tensor]:
    """Images are encoded a position at a time, which bounds the memory and suits the caches."""
    return starts.split(1) if spec.has("image") else [starts]


def reward_targets(batch: Batch, scale: Tensor, config: Config) -> Tensor:
    reward: Tensor = batch.reward.T * scale
    if not config.model.value_prefix:
        return reward
    return torch.cat([run.cumsum(0) for run in reward.split(config.model.lstm_horizon_len)])


@torch.no_grad()
def value_targets(batch: Batch, target: Network, config: Config) -> Tensor:
    search: Tensor = batch.targets.value.T * target.reward_scale
    if config.train.value_target == "search":
        return torch.where(batch.real.T, search, 0)

    def latents_at(starts: Tensor) -> Tensor:
        parts = passes(starts, target.spec)
        stacks = (stacks_at(batch.frames, part, config.env.n_stack) for part in parts)
        return torch.cat([target.represent(each) for each in stacks])

    bootstrap = _value(target, latents_at(batch.bootstrap_at.T)).view_as(search)
    td = batch.td_return.T * target.reward_scale + batch.td_discount.T * bootstrap
    if config.rl.imagined_weight:
        here = torch.arange(len(td), device=td.device)[:, None].expand_as(td)
        imagined = _imagined_step(target, latents_at(here), config.gamma).view_as(td)
        td = torch.lerp(td, imagined, config.rl.imagined_weight)
    if config.train.value_target == "max":
        td = torch.maximum(td, search)
    return torch.where(batch.real.T, torch.where(batch.use_search, search, td), 0)


def _value(network: Network, latent: Tensor) -> Tensor:
    return network.value_support.decode(network.value(network.trunk(latent)))


def _imagined_step(network: Network, latent: Tensor, gamma: float) -> Tensor:
    policy = network.policy(network.trunk(latent))
    action = policy.argmax(1) if network.spec.discrete else gaussian.mode(policy)
    after = network.dynamics(latent, network.embed(action))
    reward = network.reward_support.decode(network.reward.step(after)[0])
    return reward + gamma * _value(network, after)

"""The value and reward targets of a batch: [positions, batch], in the network's scaled units."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from frugalzero.errors import Refused
from frugalzero.model.network import Network
from frugalzero.parts.protocols import Window
from frugalzero.replay.records import Batch, map_arrays
from frugalzero.settings.schema import RlSettings, TrainSettings

_PIXELS_IN_A_PASS = 2_000_000  # more would leave the caches, and fewer pay for more calls
_PAYING_SHARE = 0.8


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


def passes(starts: Tensor, frames: dict[str, Tensor], n_stack: int) -> Sequence[Tensor]:
    """`starts` in the pieces that are encoded together: all, or as many positions as suit a CPU."""
    pixels = sum(math.prod(part.shape[2:]) for part in frames.values() if part.dtype == torch.uint8)
    if not (pixels and starts.is_cpu):
        return [starts]
    return list(starts.split(max(1, _PIXELS_IN_A_PASS // (pixels * n_stack * starts.shape[1]))))


def reward_targets(batch: Batch, network: Network) -> Tensor:
    """Each step's reward or, as a value prefix, the sum since the LSTM's last reset."""
    reward: Tensor = batch.reward.T * network.reward_scale
    if not network.settings.value_prefix:
        return reward
    return torch.cat([run.cumsum(0) for run in reward.split(network.settings.lstm_horizon_len)])


def pays_to_go_on(batch: Batch) -> Tensor:
    """Whether most steps earn something."""
    paying: Tensor = (batch.reward > 0).sum() >= _PAYING_SHARE * batch.real[:, :-1].sum()
    return paying


@torch.no_grad()
def value_targets(
    batch: Batch,
    target: Network,
    train: TrainSettings,
    rl: RlSettings,
    paying: Tensor | bool = True,
) -> Tensor:
    value: Tensor = batch.targets.value.T * target.reward_scale
    use_search = batch.use_search
    # Late in a `mixed` run few windows bootstrap. Picking them out would make a GPU wait.
    if use_search.is_cpu and not train.compile and use_search.any():
        if not use_search.all():
            others = map_arrays(lambda tensor: tensor[~use_search], batch)
            value[:, ~use_search] = _td_targets(others, target, rl)
    elif train.value_target != "search":
        td = raised(_td_targets(batch, target, rl), value, train, paying)
        value = torch.where(use_search, value, td)
    return torch.where(batch.real.T, value, 0)


def raised(td: Tensor, search: Tensor, train: TrainSettings, paying: Tensor | bool) -> Tensor:
    """The TD target, or the search value where that is larger and the settings prefer it."""
    if train.value_target not in ("max", "optimistic"):
        return td
    larger = td.clip(min=search)
    # Values start at 0. Below it, old search values would hold up their fall. And unless
    # steps pay, inflated values would outbid a goal that ends the episode.
    return larger if train.value_target == "max" else td + (larger - td) * ((td >= 0) & paying)


def own_value_targets(
    part: Callable[[Window], Tensor], batch: Batch, target: Network, rl: RlSettings
) -> Tensor:
    """Those of a user's part."""
    with torch.no_grad():
        td, scale = _td_targets(batch, target, rl), target.reward_scale
        latents = _latents_at(batch, target, _positions(td)).unflatten(0, td.shape)
        reward, search = batch.reward.T * scale, batch.targets.value.T * scale
        found = part(Window(target, batch, latents, reward, target.gamma, batch.real.T, td, search))
        if not (isinstance(found, Tensor) and found.shape == td.shape):
            raise Refused(
                "The value target must be a tensor of [positions, batch], like window.td."
            )
        return torch.where(batch.real.T, found, 0)


@torch.no_grad()
def first_values(batch: Batch, target: Network) -> Tensor:
    return target.value_of(_latents_at(batch, target, torch.zeros_like(batch.bootstrap_at.T[:1])))


def _positions(like: Tensor) -> Tensor:
    return torch.arange(len(like), device=like.device)[:, None].expand_as(like)


def _latents_at(batch: Batch, target: Network, starts: Tensor) -> Tensor:
    parts = passes(starts, batch.frames, target.n_stack)
    return torch.cat([target.represent(stacks_at(batch.frames, p, target.n_stack)) for p in parts])


def _td_targets(batch: Batch, target: Network, rl: RlSettings) -> Tensor:
    td: Tensor = batch.td_return.T * target.reward_scale
    later = target.value_of(_latents_at(batch, target, batch.bootstrap_at.T))
    td = td + batch.td_discount.T * later.view_as(td)
    if rl.imagined_weight:
        imagined = _imagined_step(target, _latents_at(batch, target, _positions(td))).view_as(td)
        td = torch.lerp(td, imagined, rl.imagined_weight)
    return td


def _imagined_step(network: Network, latent: Tensor) -> Tensor:
    policy = network.policy(network.trunk(latent))
    action = network.distribution.mode(policy)
    after = network.dynamics(latent, network.embed(action))
    reward = network.reward_support.decode(network.reward.step(after)[0])
    return reward + network.gamma * (network.goes_on(after) * network.value_of(after))

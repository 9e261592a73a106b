"""How often training has lately met each kind of state, by hashing (Tang et al., NeurIPS 2017).

One batch could not tell a rare state from a very rare one, since it holds either once at most.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from frugalzero.learning.ranks import reduced
from frugalzero.seeds import stream_for

_TABLES, _BITS = 4, 12
_FADING = 0.02  # in each update, since the latents move as they are learnt
_GAIN = 2


class Tally(NamedTuple):
    counts: Tensor  # [tables, cells]
    middle: Tensor  # [tables * bits] the mean latent, along each direction


class Visits(nn.Module):
    """A latent's cell in a table is the side on which it lies of each of some random planes."""

    counts: Tensor
    middle: Tensor
    _directions: Tensor
    _place_values: Tensor

    def __init__(self, latent_size: int, seed: int, shared: bool = False) -> None:
        """`shared`: each batch is one rank's part of a larger one."""
        super().__init__()
        self.shared = shared
        drawn = stream_for(seed, "visits").standard_normal((latent_size, _TABLES * _BITS))
        self.register_buffer("_directions", torch.tensor(drawn).float(), persistent=False)
        self.register_buffer("_place_values", 2.0 ** torch.arange(_BITS), persistent=False)
        self.register_buffer("counts", torch.zeros(_TABLES, 2**_BITS))
        self.register_buffer("middle", torch.zeros(_TABLES * _BITS))

    @torch.no_grad()
    def rarity(self, seen: Tensor, followed: Tensor) -> tuple[Tensor, Tally]:
        """The bonus of each latent where an observation has `followed`, and the tally with them.

        Its mean is taken away, so it pays neither for staying alive nor for dying.
        """
        counted = followed.flatten().float()
        along = (seen.flatten(1).float() @ self._directions).float()
        sides = (along > self.middle).view(-1, _TABLES, _BITS)
        # Summed as floats: with whole numbers, the compiled code yields cells outside the table.
        cells = (sides * self._place_values).sum(2).long().T
        new = torch.zeros_like(self.counts).scatter_add(1, cells, counted.expand_as(cells))
        counts = (1 - _FADING) * self.counts + self._over_ranks(new)
        bonus = _GAIN * counts.gather(1, cells).clamp(min=1).rsqrt().mean(0)
        rows = torch.cat([torch.stack([torch.ones_like(bonus), bonus], 1), along], 1)
        sums = self._over_ranks((counted[:, None] * rows).sum(0))
        means = sums / sums[0].clamp(min=1)
        tally = Tally(counts, torch.lerp(self.middle, means[2:], _FADING))
        return ((bonus - means[1]) * counted).view_as(followed), tally

    def keep(self, tally: Tally, sound: Tensor) -> None:
        for kept, new in zip((self.counts, self.middle), tally, strict=True):
            kept.copy_(torch.where(sound, new, kept))

    def _over_ranks(self, tensor: Tensor) -> Tensor:
        return reduced(tensor) if self.shared else tensor

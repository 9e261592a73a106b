"""A running average of the weights, which has their knowledge without the noise of each step."""

from itertools import compress

import torch
from torch import nn

_EVERY = 4  # updates
_SHARE_OF_RUN = 0.2  # the most that it lags by, of the updates so far


@torch.no_grad()
def follow(average: nn.Module, network: nn.Module, updates: int, span: int) -> None:
    """Call it after each update. A state's share falls by e in about `span` of them."""
    if updates % _EVERY:
        return
    rate = min(1.0, _EVERY / min(span, _SHARE_OF_RUN * updates))
    olds, news = (list(each.state_dict().values()) for each in (average, network))
    blends = [each.is_floating_point() for each in olds]
    torch._foreach_lerp_([*compress(olds, blends)], [*compress(news, blends)], rate)
    for old, new, blended in zip(olds, news, blends, strict=True):
        if not blended:
            old.copy_(new)

"""What you may supply from a file of your own. docs/changing-the-algorithm.md shows each.

`PART.factory=file.py:name` names a class or a function. It is called with the arguments of its
protocol's `__init__`, and then with `PART.kwargs`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor, nn

    from frugalzero.model.network import Network
    from frugalzero.replay.records import Batch
    from frugalzero.spec import Array


class Sizes(NamedTuple):
    """Without the first axis, which is the batch."""

    inputs: dict[str, tuple[int, ...]]  # by part; the stack is joined into the first axis
    latent: tuple[int, ...]  # a whole network may choose another
    action: int  # of a one-hot or a continuous action
    policy: int  # a logit for each action; or each dimension's mean, and then its spread
    value: int  # bins
    reward: int  # bins
    discrete: bool


class Encoder(Protocol):
    """An `nn.Module` in place of the representation."""

    def __init__(self, sizes: Sizes) -> None: ...

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        """The latent. Vectors come standardised, and images from 0 to 1."""


class Networks(Protocol):
    """All that is learned, in place of the family's."""

    representation: nn.Module  # as an `Encoder`
    dynamics: nn.Module  # latent, action -> the next latent
    reward: nn.Module  # that next latent -> logits
    value: nn.Module  # latent -> logits
    policy: nn.Module  # latent -> `Sizes.policy` numbers

    def __init__(self, sizes: Sizes) -> None: ...


class Unroll(NamedTuple):
    """One update's predictions, as [positions, batch, ...]. Position k is k steps into a window.

    Rewards lie between the positions, so there is one fewer. All is in the network's units, which
    are the environment's times `network.reward_scale`.
    """

    network: Network
    batch: Batch  # as sampled: [batch, positions, ...]
    latents: Tensor
    value_logits: Tensor
    reward_logits: Tensor
    policy: Tensor
    value_target: Tensor
    reward_target: Tensor
    weight: Tensor  # as the policy's loss has; 0 past an episode's end


class LossTerm(Protocol):
    """If it is an `nn.Module`, its weights are trained and checkpointed too."""

    def __init__(self, sizes: Sizes) -> None: ...

    def __call__(self, unroll: Unroll) -> Mapping[str, Tensor]:
        """Single numbers to log, named `group/name`. Those in the group `loss` are minimised."""


class Model(Protocol):
    """The learned model during one search. Nodes are numbers, and root i is node i.

    With `model.end_flag`, rewards and values already count the chance that the episode has ended
    on the way from the root.
    """

    roots: int
    discrete: bool
    choices: int  # the actions; or `mcts.num_sampled_actions`, the candidates to return
    discount: float
    legal: Array | None  # [roots, choices]; None: all are
    value: Array  # by node
    reward: Array  # by node, on the way in

    def prior_logits(self, nodes: Array) -> Array:
        """Of discrete actions: [nodes, choices]."""

    def sample(self, nodes: Array, count: int, rng: np.random.Generator) -> Array:
        """Continuous actions from the policy, within (-1, 1): [nodes, count, action size]."""

    def step(self, nodes: Array, actions: Array) -> Array:
        """The nodes that follow. A search may make `mcts.num_simulations` for each root."""


class Decision(NamedTuple):
    chosen: Array  # [roots] an index into the choices
    policy: Array  # [roots, choices] the policy's target; rows sum to 1
    value: Array  # [roots] in the model's units
    candidates: Array | None = None  # [roots, choices, action size], for continuous actions


class Planner(Protocol):
    """In place of the tree search: in collection, reanalysis and evaluation."""

    def __init__(self) -> None: ...

    def __call__(self, model: Model, rng: np.random.Generator, explore: bool) -> Decision: ...


class Callback(Protocol):
    """Lives in the process that you started."""

    def __init__(self) -> None: ...

    def __call__(self, row: Mapping[str, Any]) -> None:
        """Gets each row of `metrics.jsonl`. An evaluation's has `eval/score` or `final/score`."""

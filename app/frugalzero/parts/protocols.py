"""What you may supply from a file of your own. docs/changing-the-algorithm.md shows each.

`PART.factory=file.py:name` names a class or a function. It is called with the arguments of its
protocol's `__init__`, and then with `PART.kwargs`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor, nn, optim

    from frugalzero.replay.records import Batch
    from frugalzero.spec import Array


class Sizes(NamedTuple):
    """Without the first axis, which is the batch."""

    inputs: dict[str, tuple[int, ...]]  # by part; the stack is joined into the first axis
    latent: tuple[int, ...]  # a network with all five modules may choose another
    action: int  # of an action's numbers, followed by a one-hot for each discrete choice in it
    policy: int  # the continuous numbers' means, their spreads, and a logit for each discrete value
    value: int  # bins
    reward: int  # bins
    discrete: bool  # whether actions are indices


class Encoder(Protocol):
    """An `nn.Module` in place of the representation."""

    def __init__(self, sizes: Sizes) -> None: ...

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        """The latent. Vectors come standardised, and images from 0 to 1."""


class Networks(Protocol):
    """Any of the five learned functions. Those that it lacks stay the family's."""

    representation: nn.Module  # as an `Encoder`
    dynamics: nn.Module  # latent, action -> the next latent
    reward: nn.Module  # that next latent -> logits
    value: nn.Module  # latent -> logits
    policy: nn.Module  # latent -> `Sizes.policy` numbers

    def __init__(self, sizes: Sizes) -> None: ...


class Network(Protocol):
    """What a part may use of the agent's network. The first axis of each tensor is the batch.

    It works in its own units, which are the environment's times `reward_scale`.
    """

    reward_scale: Tensor  # one number
    gamma: float  # the discount for one transition
    n_stack: int  # observations in a stack
    dynamics: nn.Module  # latent, `embed(action)` -> the next latent
    trunk: nn.Module  # latent -> what `value` and `policy` read
    value: nn.Module  # that -> logits over the value's bins
    policy: nn.Module  # that -> `Sizes.policy` numbers

    def represent(self, stacks: Mapping[str, Tensor]) -> Tensor:
        """The latent, from each part of the observation as [n, n_stack, ...], unscaled."""

    def embed(self, action: Tensor) -> Tensor:
        """From indices, or from continuous actions within [-1, 1]."""

    def value_of(self, latent: Tensor) -> Tensor:
        """[n], as a number and not as logits."""

    def goes_on(self, latent: Tensor) -> Tensor:
        """[n] the chance that the step into it ended nothing; 1 without `model.end_flag`.

        In a game, it is negative where the other player is to move.
        """


class Unroll(NamedTuple):
    """One update's predictions. Position k is k steps into a window of stored transitions.

    Rewards lie between the positions, so there is one step fewer. All is in the network's units.
    """

    network: Network  # the one that is being trained
    batch: Batch  # as sampled, so [batch, positions, ...] and in the environment's units
    latents: Tensor  # [positions, batch, *latent]; after the first, predicted by the dynamics
    value_logits: Tensor  # [positions, batch, bins, or 2 twins]; see `network.value_support.decode`
    reward_logits: Tensor  # [steps, batch, bins]
    policy: Tensor  # [positions, batch, `Sizes.policy`]
    value_target: Tensor  # [positions, batch]
    reward_target: Tensor  # [steps, batch]; running sums, with `model.value_prefix`
    weight: Tensor  # [positions, batch] the importance weights; 0 past an episode's end


class Window(NamedTuple):
    """What a value target is made from, in the network's units. No gradient flows through it."""

    target: Network  # the target network
    batch: Batch  # as sampled, but with thumbnails in place of images
    latents: Tensor  # [positions, batch, *latent] the target network's, of the real observations
    reward: Tensor  # [steps, batch] from each position to the next; 0 past an episode's end
    discount: float  # for one step
    real: Tensor  # [positions, batch] a stored transition leaves from here
    td: Tensor  # [positions, batch] the built-in TD target, over `rl.td_steps` further rewards
    search: Tensor  # [positions, batch] the value that the latest search found


class ValueTarget(Protocol):
    """In place of `train.value_target`."""

    def __init__(self) -> None: ...

    def __call__(self, window: Window) -> Tensor:
        """[positions, batch]. It counts only where `window.real` is true."""


class OptimizerFactory(Protocol):
    """In place of `optimizer.type`. Gradients come clipped, and averaged over the ranks."""

    def __call__(self, parameters: dict[str, nn.Parameter], lr: float) -> optim.Optimizer:
        """The run's schedule then scales each group's rate, and its state is checkpointed."""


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

    roots: int  # how many searches run side by side
    discrete: bool  # whether actions are indices
    choices: int  # the actions; or `mcts.num_sampled_actions`, the candidates to return
    discount: float  # for one step
    legal: Array | None  # [roots, choices]; None: all are, or `sample` keeps to them
    value: Array  # by node
    reward: Array  # by node, on the way in
    side: Array  # by node; -1 where the opponent moves, who wants those two low, and else 1

    def prior_logits(self, nodes: Array) -> Array:
        """Of discrete actions: [nodes, choices]."""

    def sample(self, nodes: Array, count: int, rng: np.random.Generator) -> Array:
        """Joint actions from the policy, within (-1, 1): [nodes, count, action size]."""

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

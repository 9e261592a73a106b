"""`model.memory`: a recurrent state over an episode's observations, actions and rewards.

Each number passes down a chain of stages. The first few delay it by a step each, and the later ones
blur it over ever longer times. The chain is fixed, and the representation learns what to read from
it. So a stored state never goes stale, and an update needs no burn-in.

The state is the observation's vector, as [1 + stages, channels]: the present, and then how far it
lies from each stage. The channels are the observed vector, the pictures' regions, the last action
and the last reward.
"""

from dataclasses import replace

import numpy as np

from frugalzero.model.sampling import flags_of
from frugalzero.spec import Array, Observation, Part, Spec

# The share of the way that a stage moves towards the one before it, in a step.
_RATES = np.array([1, 1, 1, 1, 1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 64, 1 / 256])
ROWS = 1 + len(_RATES)
# The next state is this times the last, with the present added to each row.
CARRY = (np.diag(np.append(0, 1 - _RATES)) + np.diag(_RATES, -1)).astype(np.float32)
CARRY[1:, 0] = -1
_REGIONS = 4  # along each side of an image or a grid


def regions(side: int) -> Array:
    """[regions, side] the weights of each one's mean."""
    count = min(side, _REGIONS)
    inside = np.arange(side) * count // side == np.arange(count)[:, None]
    return np.asarray(inside / inside.sum(1, keepdims=True), np.float32)


def with_memory(spec: Spec) -> Spec:
    planes = [part for part in spec.parts if part.kind != "vector"]
    pooled = sum(
        part.shape[0] * len(regions(part.shape[1])) * len(regions(part.shape[2])) for part in planes
    )
    channels = spec.vector_size + pooled + spec.action_features + 1
    vector = Part("vector", "vector", (ROWS * channels,))
    return replace(spec, parts=(vector, *planes), sensed=spec.vector_size)


def observed(observation: Observation, spec: Spec) -> Observation:
    """Without the memory. Here and below, each part is [n, ...]."""
    planes = {name: part for name, part in observation.items() if name != "vector"}
    size = spec.observed_size
    return ({"vector": observation["vector"][:, :size]} if size else {}) | planes


def senses(observation: Observation, spec: Spec) -> Array:
    """The channels that it gives."""
    numbers = [observation["vector"][:, : spec.sensed]] if spec.sensed else []
    for part in spec.parts[1:]:
        means = regions(part.shape[1]) @ observation[part.name] @ regions(part.shape[2]).T
        numbers.append(means.reshape(len(means), -1))
    return np.concatenate(numbers, 1)


def begun(observation: Observation, spec: Spec) -> Observation:
    """As if the first observation had always been there."""
    numbers = senses(observation, spec)
    vector = np.zeros((len(numbers), spec.vector_size), np.float32)
    vector[:, : numbers.shape[1]] = numbers
    return observation | {"vector": vector}


def carried(last: Array, action: Array, spec: Spec) -> Array:
    """[n, rows, channels] the next state, but for the observation and the reward."""
    state: Array = CARRY @ last.reshape(len(last), ROWS, -1)
    flags = np.zeros((len(last), spec.flags), np.float32)
    np.put_along_axis(flags, flags_of(action, spec), 1, 1)
    features = flags if spec.discrete else np.concatenate([action, flags], 1)
    state[..., -1 - spec.action_features : -1] += features[:, None]
    return state


def advanced(
    last: Array, action: Array, reward: Array, observation: Observation, spec: Spec
) -> Observation:
    state, numbers = carried(last, action, spec), senses(observation, spec)
    state[..., : numbers.shape[1]] += numbers[:, None]
    state[..., -1] += reward[:, None]
    return observation | {"vector": state.reshape(len(state), -1)}

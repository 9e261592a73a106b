"""A dataset on its way to the replay: read and checked once, and kept in temporary pieces."""

import pickle
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from frugalzero.model import memory
from frugalzero.model.sampling import off_the_bounds
from frugalzero.replay.records import Episode, Shipment, Targets, map_arrays
from frugalzero.settings.schema import Config
from frugalzero.spec import Array, Observation, Spec

_STEPS_IN_A_PIECE, _BYTES_IN_A_PIECE = 10_000, 16_000_000


def write(episodes: Iterable[Episode], folder: Path) -> tuple[tuple[Path, ...], int]:
    """Into a folder that is this run's alone. Returns the pieces, and the transitions in them."""
    pieces: list[Path] = []
    transitions = 0
    for piece in _grouped(episodes):
        pieces.append(folder / f"log_{len(pieces)}.pickle")
        pieces[-1].write_bytes(pickle.dumps(piece))
        transitions += sum(len(episode.reward) for episode in piece)
    return tuple(pieces), transitions


def _grouped(episodes: Iterable[Episode]) -> Iterator[list[Episode]]:
    piece, steps, size = [], 0, 0
    for episode in episodes:
        piece.append(episode)
        steps += len(episode.reward)
        size += sum(part.nbytes for part in episode.observation.values())
        if steps >= _STEPS_IN_A_PIECE or size >= _BYTES_IN_A_PIECE:
            yield piece
            piece, steps, size = [], 0, 0
    if piece:
        yield piece


def shipments(pieces: Iterable[Path], config: Config, spec: Spec) -> Iterator[Shipment]:
    for piece in pieces:
        each = [_shipment(episode, config, spec) for episode in pickle.loads(piece.read_bytes())]
        yield map_arrays(lambda *arrays: np.concatenate(arrays), *each)


def _shipment(episode: Episode, config: Config, spec: Spec) -> Shipment:
    """Until reanalysis reaches a state, its targets are the logged action and return."""
    steps, gamma, action = len(episode.reward), config.gamma, episode.action
    reward = np.sign(episode.reward) if config.env.clip_reward else episode.reward
    returns, later = np.zeros(steps, np.float32), 0.0
    for step, now, turned in zip(
        range(steps)[::-1], reward[::-1].tolist(), episode.turned[::-1], strict=True
    ):
        returns[step] = later = now + (-gamma if turned else gamma) * later
    if spec.sensed is not None:
        episode = episode._replace(observation=_remembered(episode, reward, spec))
    choices = spec.action_size if spec.discrete else config.mcts.num_sampled_actions
    if spec.discrete:
        chosen, candidates = action, np.empty((steps, choices, 0), np.float32)
    else:
        chosen = np.zeros(steps, np.int64)
        candidates = off_the_bounds(action, spec)[:, None].repeat(choices, 1)
    policy = (chosen[:, None] == np.arange(choices)).astype(np.float32)
    return Shipment(
        stream=np.zeros(steps, np.int64),
        starts=np.arange(steps) == 0,
        first={name: part[:1] for name, part in episode.observation.items()},
        observation={name: part[1:] for name, part in episode.observation.items()},
        legal=np.ones((steps, spec.flags), bool) if episode.legal is None else episode.legal,
        action=action,
        reward=reward,
        terminated=(np.arange(steps) == steps - 1) & episode.terminated,
        turned=episode.turned,
        targets=Targets(policy, candidates, chosen, returns),
        version=np.zeros(steps, np.int64),
    )


def _remembered(episode: Episode, reward: Array, spec: Spec) -> Observation:
    def at(step: int) -> Observation:
        return {name: part[step, None] for name, part in episode.observation.items()}

    vectors = [memory.begun(at(0), spec)["vector"]]
    for step, taken in enumerate(zip(episode.action[:, None], reward[:, None], strict=True)):
        vectors.append(memory.advanced(vectors[-1], *taken, at(step + 1), spec)["vector"])
    observation = episode.observation | {"vector": np.concatenate(vectors)}
    return {part.name: observation[part.name] for part in spec.parts}

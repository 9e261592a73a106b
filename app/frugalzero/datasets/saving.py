"""`data.save_as_dataset`: what a run has collected, as a Minari dataset in its folder."""

import itertools
import os
import shutil
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import minari
import numpy as np
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from frugalzero.datasets.minari_source import ALGORITHM, DAMAGE, MOVER, PLAYERS, SETTINGS
from frugalzero.datasets.run_source import RunSource
from frugalzero.envs.actions import Choices
from frugalzero.envs.codec import Codec
from frugalzero.envs.observations import MASK_KEY
from frugalzero.envs.player import Player
from frugalzero.replay.records import Episode, arrays_of
from frugalzero.settings.hidden import hidden_in
from frugalzero.spec import Array
from frugalzero.store.folder import DATASET
from frugalzero.store.migrations import stamped

type Spaces = tuple[spaces.Space[Any], spaces.Space[Any]]  # of observations and of actions


def save_dataset(folder: Path, known: Spaces | None = None) -> str:
    """Returns its name: `dataset-v0`, or a later version where that holds something else.

    Unless its spaces are `known`, the environment is made once more.
    """
    source, partial = RunSource(folder, folder), folder / f".{DATASET}.partial"
    config, replay, spec = source.config, source.replay, None
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    if known is None:
        with closing(Player(replace(config.env, max_episode_steps=None), True, False)) as player:
            known, spec = player.spaces(), player.env.spec
    # Minari can make the environment again only if we have added nothing to it.
    if spec and (spec.additional_wrappers or config.env.factory or hidden_in(config.env.kwargs)):
        spec = None
    storage = MinariStorage.new(partial / "data", *known, spec, jpeg_encoding=False)
    episodes, masked = replay.episodes(since=replay.first_collected), replay.masked
    storage.update_episodes(_buffer(each, source.codec, known[0], masked) for each in episodes)
    metadata = {"minari_version": minari.__version__, "algorithm_name": ALGORITHM}
    metadata[PLAYERS] = source.codec.spec.players
    storage.update_metadata(metadata | {SETTINGS: stamped(source.environment)})
    versions = (folder / f"{DATASET[:-1]}{version}" for version in itertools.count())
    place = next(x for x in versions if not os.path.lexists(x) or _is_part_of(x / "data", storage))
    storage.update_metadata({"dataset_id": place.name})
    (place / "data").mkdir(parents=True, exist_ok=True)
    for file in sorted((partial / "data").iterdir()):  # the episodes, and then their count
        file.replace(place / "data" / file.name)
    shutil.rmtree(partial)
    return place.name


def _is_part_of(data: Path, later: MinariStorage) -> bool:
    """Whether we wrote it, and each of its episodes goes on in the later one."""
    with suppress(*DAMAGE):
        metadata = MinariStorage.read_raw_metadata(data)
        ours = metadata["algorithm_name"] == ALGORITHM
        if ours and metadata.keys() >= {"observation_space", "action_space"}:  # or it runs code
            numbers = range(metadata["total_episodes"])
            both = (each.get_episodes(numbers) for each in (MinariStorage.read(data), later))
            return all(
                np.array_equal(before, now[: len(before)])
                for pair in zip(*both, strict=True)
                for before, now in zip(
                    *(arrays_of((each["actions"], each["rewards"])) for each in pair), strict=True
                )
            )
    return False


def _buffer(
    episode: Episode, codec: Codec, space: spaces.Space[Any], masked: bool
) -> EpisodeBuffer:
    last = np.arange(len(episode.reward)) == len(episode.reward) - 1
    arrays, infos = codec.raw(episode.observation), {}
    if episode.legal is not None:
        # No action follows the last observation, so its mask was not kept.
        legal = np.concatenate([episode.legal, np.ones_like(episode.legal[:1])])
        infos = {MASK_KEY: legal.astype(np.int8)} if masked else {}
    else:
        legal = np.ones((len(last) + 1, 1), bool)

    if codec.spec.players == 2:
        infos[MOVER] = np.append(0, np.cumsum(episode.turned) % 2)

    def nested(space: spaces.Space[Any], path: tuple[str | int, ...]) -> Any:
        if path == (MASK_KEY,) and path not in arrays:
            return _masks(space, legal, codec)
        if isinstance(space, spaces.Dict):
            return {key: nested(member, (*path, key)) for key, member in space.items()}
        if isinstance(space, spaces.Tuple):
            return tuple(nested(member, (*path, key)) for key, member in enumerate(space))
        return arrays[path].astype(space.dtype)

    return EpisodeBuffer(
        observations=nested(space, ()),
        actions=codec.actions.decode(episode.action, (len(last),)),
        rewards=episode.reward.tolist(),
        terminations=(last & episode.terminated).tolist(),
        truncations=(last & (not episode.terminated)).tolist(),
        infos=infos,
    )


def _masks(space: spaces.Space[Any], legal: Array, codec: Codec) -> Any:
    """In the form that the observation has them: for each action, or each dimension's values."""
    actions, sizes = codec.actions, codec.actions.sizes or (1,)
    each: list[Any] = np.split(legal, np.cumsum(sizes)[:-1], 1)
    if actions.listed:
        table = legal.reshape(-1, *sizes)
        each = [
            np.moveaxis(table, axis + 1, 1).reshape(len(legal), size, -1).any(2)
            for axis, size in enumerate(sizes)
        ]
    if isinstance(space, spaces.Tuple) and len(space) == len(each):
        return tuple(flags.astype(part.dtype) for flags, part in zip(each, space, strict=True))
    if isinstance(space, spaces.Dict | spaces.Tuple):
        pairs = zip(actions.members, actions.columns, strict=True)
        flags = {m.path: np.hstack(each[at]) for m, at in pairs if isinstance(m, Choices)}
        return _nested_masks(space, (), flags, len(legal))
    shape = (len(legal), *(space.shape or ()))
    joined = legal if legal.size == np.prod(shape) else np.concatenate(each, 1)
    return np.resize(joined, shape).astype(space.dtype)


def _nested_masks(space: spaces.Space[Any], path: Any, flags: dict[Any, Array], rows: int) -> Any:
    if isinstance(space, spaces.Dict):
        return {k: _nested_masks(x, (*path, k), flags, rows) for k, x in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_nested_masks(x, (*path, k), flags, rows) for k, x in enumerate(space))
    return np.resize(flags.get(path, 1), (rows, *(space.shape or ()))).astype(space.dtype)

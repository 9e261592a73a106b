"""`data.save_as_dataset`: what a run has collected, as a Minari dataset in its folder."""

import shutil
from pathlib import Path
from typing import Any

import minari
import numpy as np
from gymnasium import Env, spaces
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from frugalzero.datasets.run_source import RunSource
from frugalzero.envs.actions import Choices
from frugalzero.envs.codec import Codec
from frugalzero.envs.making import make_env
from frugalzero.envs.observations import MASK_KEY
from frugalzero.outputs.folder import DATASET
from frugalzero.replay.records import Episode
from frugalzero.spec import Array


def save_dataset(folder: Path) -> None:
    source, partial = RunSource(folder, folder), folder / f".{DATASET}.partial"
    config, masked = source.config, source.replay.masked
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    with make_env(config.env, training=False) as env:
        # Minari can make the environment again only if we have added nothing to it.
        plain = env.spec and not env.spec.additional_wrappers and not config.env.factory
        storage = MinariStorage.new(
            partial / "data",
            env.observation_space,
            env.action_space,
            env.spec if plain else None,
            jpeg_encoding=False,
        )
        storage.update_metadata(
            {
                "dataset_id": DATASET,
                "minari_version": minari.__version__,
                "algorithm_name": "EfficientZero V2 (FrugalZero)",
            }
        )
        episodes = source.replay.episodes(since=config.data.logged_transitions)
        storage.update_episodes(_buffer(each, source.codec, env, masked) for each in episodes)
    shutil.rmtree(folder / DATASET, ignore_errors=True)  # of this run, before it trained on
    partial.rename(folder / DATASET)


def _buffer(episode: Episode, codec: Codec, env: Env[Any, Any], masked: bool) -> EpisodeBuffer:
    last = np.arange(len(episode.reward)) == len(episode.reward) - 1
    arrays, infos = codec.raw(episode.observation), {}
    if episode.legal is not None:
        # No action follows the last observation, so its mask was not kept.
        legal = np.concatenate([episode.legal, np.ones_like(episode.legal[:1])])
        infos = {MASK_KEY: legal.astype(np.int8)} if masked else {}
    else:
        legal = np.ones((len(last) + 1, 1), bool)

    def nested(space: spaces.Space[Any], path: tuple[str | int, ...]) -> Any:
        if path == (MASK_KEY,) and path not in arrays:
            return _masks(space, legal, codec)
        if isinstance(space, spaces.Dict):
            return {key: nested(member, (*path, key)) for key, member in space.items()}
        if isinstance(space, spaces.Tuple):
            return tuple(nested(member, (*path, key)) for key, member in enumerate(space))
        return arrays[path].astype(space.dtype)

    return EpisodeBuffer(
        observations=nested(env.observation_space, ()),
        actions=[np.asarray(codec.action(action)) for action in episode.action],
        rewards=episode.reward.tolist(),
        terminations=(last & episode.terminated).tolist(),
        truncations=(last & (not episode.terminated)).tolist(),
        infos=infos,
    )


def _masks(space: spaces.Space[Any], legal: Array, codec: Codec) -> Any:
    """In the form that the observation has them: for each action, or each dimension's values."""
    sizes = codec.actions.sizes if isinstance(codec.actions, Choices) else (1,)
    table = legal.reshape(-1, *sizes)
    each = [
        np.moveaxis(table, axis + 1, 1).reshape(len(legal), size, -1).any(2)
        for axis, size in enumerate(sizes)
    ]
    if isinstance(space, spaces.Tuple):
        return tuple(flags.astype(part.dtype) for flags, part in zip(each, space, strict=True))
    shape = (len(legal), *(space.shape or ()))
    flags = legal if legal.size == np.prod(shape) else np.concatenate(each, 1)
    return np.resize(flags, shape).astype(space.dtype)

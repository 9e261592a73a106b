"""A Minari dataset, each of whose steps is checked as an environment's would be."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from frugalzero.datasets.source import environment_of
from frugalzero.envs import recorded
from frugalzero.envs.codec import Codec
from frugalzero.envs.observations import MASK_KEY
from frugalzero.envs.player import finite_reward
from frugalzero.envs.rows import lengths, row_of
from frugalzero.errors import BadData, Refused
from frugalzero.host.extras import require
from frugalzero.model.sampling import allowed
from frugalzero.replay.records import Episode
from frugalzero.settings.loading import read_settings
from frugalzero.store import migrations, trust
from frugalzero.store.folder import CONFIG

_METADATA = "metadata.json"
ALGORITHM, SETTINGS = "EfficientZero V2 (FrugalZero)", "frugalzero"  # in that of our own datasets
# Of a game: in its metadata, and in its infos for each observation.
PLAYERS, MOVER = "players", "mover"
# Minari reports a damaged file with whatever its parsers raise, and with assertions.
DAMAGE = (
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AssertionError,
    AttributeError,
    ImportError,
    RuntimeError,
)


class MinariSource:
    def __init__(self, name: str, leave: bool, factored: bool) -> None:
        require("minari", "Reading a Minari dataset")
        from minari import MinariDataset

        self.clipped = 0
        try:
            folder = _data_folder(name)
            metadata = json.loads((folder / _METADATA).read_bytes())
            self.environment = _environment(folder, metadata)
            if not metadata.keys() >= {"observation_space", "action_space"}:
                # Minari then makes the environment, to learn them.
                trust.require(recorded.as_settings(metadata), ["env"], "it", leave)
            self._dataset = MinariDataset(folder)
        except DAMAGE as error:
            raise Refused(f"Minari cannot open it ({type(error).__name__}: {error}).") from None
        spaces = self._dataset.observation_space, self._dataset.action_space
        factored = self.environment.get("env.factored_actions", factored)
        self.codec = Codec(*spaces, factored, 2 if metadata.get(PLAYERS) == 2 else 1)

    def episodes(self, codec: Codec) -> Iterator[Episode]:
        number = 0
        try:
            for logged in self._dataset.iterate_episodes():
                yield _read(logged, codec)
                number += 1
                self.clipped += codec.actions.count_beyond(logged.actions)
        except BadData as error:
            raise Refused(f"episode {number}: {error}.") from None
        except DAMAGE as error:
            raise Refused(f"episode {number} cannot be read ({error}).") from None


def _environment(folder: Path, metadata: dict[str, Any]) -> dict[str, Any]:
    """One of ours has its run's settings."""
    if SETTINGS in metadata:
        migrations.require_known(metadata[SETTINGS][migrations.STAMP], "it")
        return environment_of(migrations.settings(metadata[SETTINGS]))
    if run := migrations.run_of_dataset(folder, metadata):
        trust.recognise_own_run(run)
        return environment_of(migrations.settings(read_settings(run / CONFIG, ()).values))
    return recorded.as_settings(metadata)


def _data_folder(name: str) -> Path:
    from minari.storage import get_dataset_path

    path = Path(name)
    places = [path, path / "data"] if path.exists() else [get_dataset_path(name) / "data"]
    for place in [path.parent] if path.is_file() else places:
        if (place / _METADATA).exists():
            return place
    if path.exists():
        raise Refused(f"it is neither a run folder nor a Minari dataset, which has a {_METADATA}.")
    raise Refused(
        f"there is no such folder, and no such id in {get_dataset_path()}. "
        "`minari download ID` fetches a published dataset."
    )


def _read(logged: Any, codec: Codec) -> Episode:
    steps = len(logged.rewards)
    for name, arrays, due in (
        ("observations", logged.observations, steps + 1),
        ("actions", logged.actions, steps),
        ("terminations", logged.terminations, steps),
        ("truncations", logged.truncations, steps),
    ):
        if wrong := set(lengths(arrays)) - {due}:
            raise BadData(f"it is cut off: {steps} rewards need {due} {name}, not {wrong.pop()}")
    ends = np.flatnonzero(np.logical_or(logged.terminations, logged.truncations))
    if len(ends) == 0:
        raise BadData(
            f"it is cut off: none of its {steps} steps is terminated or truncated. "
            "If the logging just stopped there, mark the last as truncated"
        )
    if ends[0] < steps - 1:
        raise BadData(f"it ends at step {ends[0]}, but goes on for {steps} steps. Split it there")

    spec, masks = codec.remembering(False).spec, (logged.infos or {}).get(MASK_KEY)
    if masks is not None and set(lengths(masks)) != {steps + 1}:
        raise BadData(f"it needs {steps + 1} of {MASK_KEY}, one for each observation")
    movers = (logged.infos or {}).get(MOVER, ()) if spec.players == 2 else np.zeros(steps + 1)
    if len(movers) != steps + 1:
        raise BadData(f"a game needs {steps + 1} of {MOVER} in its infos, one for each observation")
    episode = Episode(
        {part.name: np.empty((steps + 1, *part.shape), part.dtype) for part in spec.parts},
        np.ones((steps, spec.flags), bool) if spec.flags else None,
        np.empty(steps, np.int64)
        if spec.discrete
        else np.empty((steps, spec.action_size), np.float32),
        np.empty(steps, np.float32),
        bool(logged.terminations[-1]),
        np.diff(movers) != 0,
    )
    for step in range(steps + 1):
        try:
            raw = row_of(logged.observations, step)
            for name, part in codec.observation(raw).items():
                episode.observation[name][step] = part
            if step < steps:
                mask = codec.mask(raw, {} if masks is None else {MASK_KEY: row_of(masks, step)})
                _read_step(logged, step, mask, codec, episode)
        except BadData as error:
            raise BadData(f"at step {step}, {error}") from None
    return episode


def _read_step(logged: Any, step: int, mask: Any, codec: Codec, episode: Episode) -> None:
    own = row_of(logged.actions, step)
    episode.action[step] = codec.actions.encode(own)
    episode.reward[step] = finite_reward(logged.rewards[step])
    if mask is not None and episode.legal is not None:
        if not allowed(np.asarray(episode.action[step]), mask, codec.spec):
            raise BadData(f"the action is {own}, which {MASK_KEY} forbids")
        episode.legal[step] = mask

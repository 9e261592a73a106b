"""Where a run's experience comes from: its environment, a dataset, or both."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from frugalzero.datasets import spool
from frugalzero.datasets.source import Source, open_source
from frugalzero.envs.codec import Codec
from frugalzero.envs.gym import harmless
from frugalzero.envs.recorded import entry_points, recorded
from frugalzero.errors import Refused
from frugalzero.host.extras import require
from frugalzero.preflight.playing import Checked, for_training, without_playing
from frugalzero.runtime.scratch import scratch_folder
from frugalzero.settings.given import overlay
from frugalzero.settings.resolve import env_settings, with_defaults
from frugalzero.settings.schema import AUTO, PARTS
from frugalzero.store import checkpoints, trust

_EPISODES = ("eval.n_episodes", "train.eval_n_episode")


def survey(
    values: dict[str, Any],
    checkpoint: Path | None,
    cleanup: ExitStack,
    leave: bool,
    say: Callable[[str], None],
) -> tuple[Checked, tuple[Path, ...]]:
    """With the log's pieces, which last until `cleanup` closes.

    `leave`: to run the code that a dataset names.
    """
    if values.get("data.save_as_dataset"):
        require("minari", "data.save_as_dataset=true")
    if checkpoint:
        return _resumed(values, checkpoint, cleanup, leave), ()
    if not (name := values.get("data.dataset")):
        return for_training(values | {"data.logged_transitions": 0}, cleanup, leave), ()
    try:
        scratch = cleanup.enter_context(scratch_folder())
        factored = with_defaults(values)["env.factored_actions"]
        source = open_source(name, scratch, leave, factored)
        values = _with_its_environment(values, source)
        trust.require(values, code_to_run(values), "it", leave)
        if _plays(values):
            checked = for_training(_with_its_modules(values), cleanup, leave)
        else:
            checked = without_playing(values, source.codec)
        values, found = checked.values, checked.found
        _check_fit(source, found.codec, values)
        log, transitions = spool.write(source.episodes(found.codec), scratch)
        if not transitions:
            raise Refused("it holds no episode.")
    except (Refused, OSError) as error:
        raise Refused(f"data.dataset={name}: {error}") from None
    if source.clipped:
        say(f"Clipped {source.clipped:,} of the {transitions:,} logged actions to their bounds.")
    where = str(Path(name).absolute()) if Path(name).exists() else name
    record = {"data.dataset": where, "data.logged_transitions": transitions}
    return checked._replace(values=values | record), log


def _resumed(values: dict[str, Any], checkpoint: Path, cleanup: ExitStack, leave: bool) -> Checked:
    """The checkpoint holds the logged transitions, so the dataset may be gone."""
    manifest = checkpoints.manifest(checkpoint)
    stored, name = checkpoints.settings(checkpoint), values.get("data.dataset")
    values = values | {"data.logged_transitions": stored["data.logged_transitions"]}
    if name and str(Path(name).absolute()) == stored.get("data.dataset"):
        values["data.dataset"] = stored["data.dataset"]
    if _plays(values):
        return for_training(values, cleanup, leave)
    return without_playing(values, Codec.from_json(manifest["spaces"]))


def code_to_run(values: dict[str, Any]) -> tuple[str, ...]:
    """The groups of settings whose code a training run would call."""
    plays = _plays(values) or values.get("data.save_as_dataset")
    return (*PARTS, "env", "baseline") if plays else PARTS


def _plays(values: dict[str, Any]) -> bool:
    values = with_defaults(values)
    return any(values[name] for name in ("data.total_transitions", *_EPISODES))


def _with_its_environment(values: dict[str, Any], source: Source) -> dict[str, Any]:
    """Unless one is named. Then an offline run also evaluates only where it is asked to."""
    if values.get("env.game", AUTO) != AUTO or values.get("env.factory"):
        # Naming the same id, as for its module's sake, keeps what the dataset says of it.
        spec = source.environment.get("env.spec")
        same = spec and recorded(env_settings(values | {"env.spec": spec}), training=True)
        return {"env.spec": spec} | values if same else values
    if values.get("data.total_transitions") == 0 and not any(
        values.get(name) not in (None, 0, AUTO) for name in _EPISODES
    ):
        values = values | dict.fromkeys(_EPISODES, 0)
    if not source.environment and _plays(values):
        raise Refused("it does not name its environment. Give env.game or env.factory.")
    given = {name: value for name, value in values.items() if value != AUTO or name[:4] != "env."}
    return overlay(source.environment or {"env.game": Path(values["data.dataset"]).name}, given)


def _with_its_modules(values: dict[str, Any]) -> dict[str, Any]:
    """Like that of `module:Id`, they may lie in the working folder."""
    settings = env_settings(values)
    if settings.import_path or all(harmless(each, settings) for each in entry_points(settings)):
        return values
    trust.remember(folder := {"env.import_path": "."})
    return values | folder


def _check_fit(source: Source, codec: Codec, values: dict[str, Any]) -> None:
    settings, theirs = env_settings(values), source.environment
    if difference := source.codec.difference(codec):
        raise Refused(
            f"its spaces are not those of {settings.game}. From episode 0 on it has "
            f"{difference[0]}, where the environment has {difference[1]}."
        )
    same = theirs.get("env.game", "").rpartition(":")[2] == settings.game.rpartition(":")[2]
    if same and theirs.get("env.n_skip", 1) != settings.n_skip:
        raise Refused(f"its steps are those of env.n_skip={theirs.get('env.n_skip', 1)}. Use that.")
    if theirs.get("env.clip_reward") and not settings.clip_reward:
        raise Refused("its rewards are clipped. Use env.clip_reward=true.")

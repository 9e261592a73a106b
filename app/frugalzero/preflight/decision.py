"""From what a command gave, and what a run has stored, to the whole of its settings."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from frugalzero.envs.probe import Probe
from frugalzero.host.hardware import Gpus
from frugalzero.preflight import cluster, fit
from frugalzero.preflight.folders import Stored
from frugalzero.preflight.parts import own_modules
from frugalzero.preflight.sources import code_to_run, survey
from frugalzero.runtime.rig import RigProcess
from frugalzero.settings.given import Given
from frugalzero.settings.resolve import resolve
from frugalzero.settings.schema import Config
from frugalzero.store import trust
from frugalzero.store.folder import CONFIG


class Decision(NamedTuple):
    config: Config
    values: dict[str, Any]  # as they were given, with each `auto`
    found: Probe
    log: tuple[Path, ...]  # the dataset's pieces, which last until `cleanup` closes
    gpus: Callable[[], Gpus]
    rig: RigProcess | None


def decide(
    given: Given, stored: Stored | None, cleanup: ExitStack, say: Callable[[str], None]
) -> Decision:
    """Makes the environment once, and writes nothing to the run folder."""
    values = fit.over_stored(stored.settings, given) if stored else given.values
    checkpoint = stored.checkpoint if stored else None
    trust.note_what_was_named(given)
    trust.require(values, code_to_run(values), f"The run's {CONFIG}", given.trusts_code)
    if values.get("train.load_model_path") and not checkpoint:
        values = fit.with_its_layout(values)
    checked, log = survey(values, checkpoint, cleanup, given.trusts_code, say)
    values, found = cluster.with_the_jobs_cluster(checked.values), checked.found
    spec, gpus = found.codec.spec, cluster.gpus_for(values)
    config = resolve(values, spec, found.episode_limit, gpus, (), found.cheap)
    if config.network.factory:
        replaced = own_modules(config, spec)
        config = resolve(values, spec, found.episode_limit, gpus, replaced, found.cheap)
    return Decision(config, values, found, log, gpus, checked.rig)

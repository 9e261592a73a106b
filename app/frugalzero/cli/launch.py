"""Run one job or a sweep under Hydra.

Here Hydra is given its own keys and the swept ones. The others go straight to `read_settings`,
since Hydra's grammar rejects many paths. That asks Hydra again, to compose each job's files.
"""

import os
import sys
from collections.abc import Sequence

from hydra.core.config_store import ConfigStore

from frugalzero.commands import run_job
from frugalzero.errors import Refused
from frugalzero.settings.files import presets
from frugalzero.settings.given import Given
from frugalzero.settings.loading import read_settings
from frugalzero.sweep import overrides
from frugalzero.sweep.application import run_hydra, show_end
from frugalzero.sweep.jobs import run_sweep

_OPTUNA_DEFAULTS = ("hydra.sweeper.direction=maximize", "hydra.sweeper.max_failure_rate=1.0")


def launch(
    typed: Sequence[tuple[str, str]], sweep: bool, show: str | None, resolve: bool = False
) -> None:
    """Raises a `JobError` unless every job finished. `show` prints settings and runs nothing."""
    ours: dict[str, str] = {}
    hydras: list[str] = []
    for override in typed:
        for name, text in overrides.expand_params(*override):
            if (name, text) == ("hydra.mode", "MULTIRUN"):
                sweep = True
            elif name.startswith(("hydra.", "hydra/")):
                hydras.append(f"{'' if '/' in name else '++'}{name}={text}")
            else:
                ours.pop(name, None)  # a key's last value counts, in its last place
                ours[name] = text
    optimizing = "hydra/sweeper=optuna" in hydras
    if optimizing:
        hydras = [*_OPTUNA_DEFAULTS, *hydras]

    if show == "hydra":
        run_hydra(["--cfg", "hydra", *["--resolve"] * resolve, *hydras], lambda: None)
    elif show:
        from frugalzero.commands.show import show_job

        show_job(_read_single(ours), resolve)
    elif sweep:
        run_sweep(ours, hydras, optimizing)
    elif optimizing:
        raise Refused("hydra/sweeper=optuna runs a sweep. Add -m.")
    else:
        given = _read_single(ours)
        run_hydra(hydras, lambda: _run_single_job(given))


def complete(words: Sequence[str]) -> None:
    """Hydra's own tab completion, over our keys and presets."""
    if line := os.environ.get("COMP_LINE"):
        # Only the last word, since Hydra's grammar may reject the others.
        os.environ["COMP_LINE"] = f"frugalzero {line.rpartition(' ')[2]}"
    for name in presets():
        ConfigStore.instance().store(name, {}, group="exp_config")
    try:
        run_hydra(["--shell-completion", *words], lambda: None)
    except ValueError as error:
        raise Refused(f"-sc takes install=SHELL or uninstall=SHELL: {error}") from None


def _read_single(typed: dict[str, str]) -> Given:
    try:
        return read_settings(None, [f"{name}={text}" for name, text in typed.items()])
    except Refused as refusal:
        for name, text in typed.items():
            if overrides.is_swept(text) and str(refusal).startswith(f"{name}="):
                raise Refused(f"{refusal} To sweep over values, add -m.") from None
        raise


def _run_single_job(given: Given) -> float | None:
    try:
        return run_job(given, None)
    except Exception as error:  # or Hydra would add a line of its own, and its frames
        sys.exit(show_end(error))

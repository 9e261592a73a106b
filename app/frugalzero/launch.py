"""Run one job or a sweep under Hydra.

Here Hydra is given its own keys and the swept ones. The others go straight to `read_settings`,
since Hydra's grammar rejects many paths. That asks Hydra again, to compose each job's files.
"""

import argparse
import os
import shutil
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import takewhile
from pathlib import Path

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig

from frugalzero import submitting
from frugalzero.errors import Interrupted, JobError, Refused
from frugalzero.outputs.printing import say
from frugalzero.runtime.scratch import scratch_folder
from frugalzero.settings import sweeping
from frugalzero.settings.dumping import dump_values, nested
from frugalzero.settings.given import Given
from frugalzero.settings.loading import CONFIG_DIR, CONFIG_FOLDER, presets, read_settings
from frugalzero.settings.schema import KEYS
from frugalzero.signals import StoppedInWandb
from frugalzero.sweep_state import SweepState

_OPTUNA_DEFAULTS = ("hydra.sweeper.direction=maximize", "hydra.sweeper.max_failure_rate=1.0")
_OPTUNA_RESULTS = "optimization_results.yaml"


def launch(
    overrides: Sequence[tuple[str, str]], sweep: bool, show: str | None, resolve: bool = False
) -> None:
    """Raises a `JobError` unless every job finished. `show` prints settings and runs nothing."""
    ours: dict[str, str] = {}
    hydras: list[str] = []
    for override in overrides:
        for name, text in sweeping.expand_params(*override):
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
        _run_hydra(["--cfg", "hydra", *["--resolve"] * resolve, *hydras], lambda: None)
    elif show:
        from frugalzero.settings.resolve import with_defaults

        given = _read_single(ours)
        values = with_defaults(given.values) | ({} if resolve else given.written)
        say(dump_values(values).rstrip("\n"))
    elif sweep:
        _sweep(ours, hydras, optimizing)
    elif optimizing:
        raise Refused("hydra/sweeper=optuna runs a sweep. Add -m.")
    else:
        given = _read_single(ours)
        _run_hydra(hydras, lambda: _run_single_job(given))


def complete(words: Sequence[str]) -> None:
    """Hydra's own tab completion, over our keys and presets."""
    if line := os.environ.get("COMP_LINE"):
        # Only the last word, since Hydra's grammar may reject the others.
        os.environ["COMP_LINE"] = f"frugalzero {line.rpartition(' ')[2]}"
    for name in presets():
        ConfigStore.instance().store(name, {}, group="exp_config")
    try:
        _run_hydra(["--shell-completion", *words], lambda: None)
    except ValueError as error:
        raise Refused(f"-sc takes install=SHELL or uninstall=SHELL: {error}") from None


def _read_single(overrides: dict[str, str]) -> Given:
    try:
        return read_settings(None, [f"{name}={text}" for name, text in overrides.items()])
    except Refused as refusal:
        for name, text in overrides.items():
            if sweeping.is_swept(text) and str(refusal).startswith(f"{name}="):
                raise Refused(f"{refusal} To sweep over values, add -m.") from None
        raise


def _run_job(given: Given, number: int | None) -> float | None:
    from frugalzero.jobs import run_job  # a refusal should not wait for this import

    return run_job(given, number)


def _run_single_job(given: Given) -> float | None:
    try:
        return _run_job(given, None)
    except Exception as error:  # or Hydra would add a line of its own, and its frames
        sys.exit(_show(error))


def _show(error: BaseException, prefix: str = "") -> int:
    """Print why a job ended, and return its exit status."""
    if isinstance(error, JobError):
        say(f"{prefix}{error}", error=True)
        return error.exit_status
    say(prefix + "".join(traceback.format_exception(error)).rstrip(), error=True)
    return 1


def _sweep(overrides: dict[str, str], hydras: list[str], optimizing: bool) -> None:
    swept = {
        name: text
        for name, text in overrides.items()
        if name != CONFIG_DIR and sweeping.is_swept(text)
    }
    fixed = [f"{name}={text}" for name, text in overrides.items() if name not in swept]
    save_path = read_settings(None, fixed).command_line.get("save_path")
    for name, text in swept.items():
        for refusal in sweeping.check_sweep(name, text, fixed, optimizing):
            say(f"Some jobs will fail: {refusal}", error=True)

    # Above the first part that names a setting, and so differs from job to job.
    common = Path(*takewhile(lambda part: "${" not in part, Path(save_path or "results").parts))
    launcher = submitting.chosen_launcher(hydras)
    hydras = [*submitting.DEFAULTS.get(launcher, ()), *hydras]
    # Hydra always writes to its sweep folder. Unless jobs need it, it gets one that we remove.
    with submitting.shared_folder(common) if launcher else scratch_folder() as scratch:
        state = SweepState(scratch, queued=launcher == submitting.SLURM)
        arguments = [
            "--multirun",
            f"hydra.sweep.dir={QuotedString(str(scratch), Quote.single).with_quotes()}",
            *hydras,
            *(sweeping.to_hydra(name, text) for name, text in swept.items()),
        ]
        with state.supervising():
            _run_hydra(arguments, lambda: _run_sweep_job(fixed, state, optimizing, launcher))
            if save_path and (results := scratch / _OPTUNA_RESULTS).exists():
                common.mkdir(parents=True, exist_ok=True)
                shutil.copy(results, common)


def _run_sweep_job(
    fixed: list[str], state: SweepState, optimizing: bool, launcher: str | None
) -> float | None:
    """Shows a failure at once; Hydra would show it after the last job."""
    job = HydraConfig.get()
    number, swept = job.job.num, [sweeping.from_hydra(text) for text in job.overrides.task]
    with submitting.requeuing() if launcher else nullcontext(), state.running():
        try:
            given = read_settings(None, [*fixed, *swept])
            score = submitting.run(given, number, state) if launcher else _run_job(given, number)
        except (Exception, SystemExit) as error:  # an environment's sys.exit fails its job alone
            if isinstance(error, Interrupted) and not isinstance(error, StoppedInWandb):
                state.stop(_show(error) - 128)
                return None
            if state.stop_signal():
                raise
            state.record(number, _show(error, f"Job #{number} ({' '.join(swept)}) failed: "))
            if optimizing:  # Optuna marks the trial as failed; the basic sweeper would end
                raise JobError(f"job #{number}") from None
            return None
        state.record(number, 0)
        return score


def _run_hydra(arguments: list[str], job: Callable[[], float | None]) -> None:
    typed = sys.argv

    @hydra.main(config_path=str(CONFIG_FOLDER), config_name="config", version_base="1.3")
    def entry(_: DictConfig) -> float | None:
        sys.argv = typed  # W&B records it
        return job()

    # Declared keys need no `+`, which would otherwise show in the names of Optuna's parameters.
    ConfigStore.instance().store("keys", nested(dict.fromkeys(KEYS)))
    # Python 3.14's check of help texts refuses one of Hydra 1.3's.
    argparse.ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined, method-assign, unused-ignore]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # errors come to us, not to Hydra's own report
    sys.argv = [typed[0], *arguments]
    try:
        entry()
    except HydraException as error:
        cause = " ".join(str(error).splitlines()[:2])
        if isinstance(error, MissingConfigException):
            cause = (
                f"Hydra has no {error.missing_cfg_file}, only {', '.join(error.options or ())}. "
                'For optuna, joblib and submitit, in a clone: pip install ".[sweep]"'
            )
        raise Refused(cause) from None
    finally:
        sys.argv = typed

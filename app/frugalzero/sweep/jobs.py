"""A sweep: its checks, its folder, and each of its jobs."""

import shutil
from contextlib import nullcontext
from itertools import takewhile
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString

from frugalzero.commands import run_job
from frugalzero.errors import Interrupted, JobError
from frugalzero.host.signals import StoppedInWandb
from frugalzero.loggers.terminal import say
from frugalzero.runtime.scratch import scratch_folder
from frugalzero.settings.loading import CONFIG_DIR, read_settings
from frugalzero.sweep import overrides, preemption
from frugalzero.sweep.application import run_hydra, show_end
from frugalzero.sweep.state import SweepState

_OPTUNA_RESULTS = "optimization_results.yaml"


def run_sweep(typed: dict[str, str], hydras: list[str], optimizing: bool) -> None:
    swept = {
        name: text
        for name, text in typed.items()
        if name != CONFIG_DIR and overrides.is_swept(text)
    }
    fixed = [f"{name}={text}" for name, text in typed.items() if name not in swept]
    save_path = read_settings(None, fixed).command_line.get("save_path")
    for name, text in swept.items():
        for refusal in overrides.check_sweep(name, text, fixed, optimizing):
            say(f"Some jobs will fail: {refusal}", error=True)

    # Above the first part that names a setting, and so differs from job to job.
    common = Path(*takewhile(lambda part: "${" not in part, Path(save_path or "results").parts))
    launcher = preemption.chosen_launcher(hydras)
    hydras = [*preemption.DEFAULTS.get(launcher, ()), *hydras]
    # Hydra always writes to its sweep folder. Unless jobs need it, it gets one that we remove.
    with preemption.shared_folder(common) if launcher else scratch_folder() as scratch:
        state = SweepState(scratch, queued=launcher == preemption.SLURM)
        arguments = [
            "--multirun",
            f"hydra.sweep.dir={QuotedString(str(scratch), Quote.single).with_quotes()}",
            *hydras,
            *(overrides.to_hydra(name, text) for name, text in swept.items()),
        ]
        with state.supervising():
            run_hydra(arguments, lambda: _run_sweep_job(fixed, state, optimizing, launcher))
            if save_path and (results := scratch / _OPTUNA_RESULTS).exists():
                common.mkdir(parents=True, exist_ok=True)
                shutil.copy(results, common)


def _run_sweep_job(
    fixed: list[str], state: SweepState, optimizing: bool, launcher: str | None
) -> float | None:
    """Shows a failure at once; Hydra would show it after the last job."""
    job = HydraConfig.get()
    number, swept = job.job.num, [overrides.from_hydra(text) for text in job.overrides.task]
    with preemption.requeuing() if launcher else nullcontext(), state.running():
        try:
            given = read_settings(None, [*fixed, *swept])
            score = preemption.run(given, number, state) if launcher else run_job(given, number)
        except (Exception, SystemExit) as error:  # an environment's sys.exit fails its job alone
            if isinstance(error, Interrupted) and not isinstance(error, StoppedInWandb):
                state.stop(show_end(error) - 128)
                return None
            if state.stop_signal():
                raise
            state.record(number, show_end(error, f"Job #{number} ({' '.join(swept)}) failed: "))
            if optimizing:  # Optuna marks the trial as failed; the basic sweeper would end
                raise JobError(f"job #{number}") from None
            return None
        state.record(number, 0)
        return score

"""The Hydra application, under which every job runs."""

import argparse
import os
import sys
import traceback
from collections.abc import Callable

import hydra
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig

from frugalzero.errors import JobError, Refused
from frugalzero.loggers.terminal import say
from frugalzero.settings.recipes import CONFIG_FOLDER
from frugalzero.settings.schema import KEYS
from frugalzero.settings.text import nested


def show_end(error: BaseException, prefix: str = "") -> int:
    """Print why a job ended, and return its exit status."""
    if isinstance(error, JobError):
        say(f"{prefix}{error}", error=True)
        return error.exit_status
    say(prefix + "".join(traceback.format_exception(error)).rstrip(), error=True)
    return 1


def run_hydra(arguments: list[str], job: Callable[[], float | None]) -> None:
    typed = sys.argv

    @hydra.main(config_path=str(CONFIG_FOLDER), config_name="config", version_base="1.3")
    def entry(_: DictConfig) -> float | None:
        sys.argv = typed  # W&B records it
        return job()

    # Declared keys need no `+`, which would otherwise show in the names of Optuna's parameters.
    ConfigStore.instance().store("keys", nested(dict.fromkeys(KEYS)))
    # Python's check of help texts refuses one of Hydra 1.3's.
    argparse.ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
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

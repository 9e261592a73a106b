"""The command line: `frugalzero`, or `python main.py`."""

import argparse
import re
import signal
import sys
from importlib import metadata

from frugalzero.errors import JobError
from frugalzero.host.hardware import require_unix
from frugalzero.loggers.terminal import fill_closed_streams, say
from frugalzero.settings.files import presets
from frugalzero.settings.loading import CONFIG_DIR, split_override

_EXAMPLES = """\
examples:
  %(prog)s exp_config=cartpole                       a preset, or the path of a YAML file
  %(prog)s env.game=Acrobot-v1                       any Gymnasium id
  %(prog)s env.factory=my_env.py:make                your own environment
  %(prog)s -m exp_config=cartpole env.base_seed=0,1  a sweep
  %(prog)s resume=RUN                                carry on a run
  %(prog)s mode=eval eval.model_path=RUN             score an agent, and record it
  %(prog)s mode=export eval.model_path=RUN           its policy as ONNX
  %(prog)s data.dataset=ID data.total_transitions=0  learn from a log alone
  %(prog)s exp_config=atari mode=check               its path, pace and memory here
  %(prog)s mode=report report.runs=FOLDER            curves and a table of many runs

presets: {presets}

Defaults, then the experiment file, then the command line, which wins.
`--cfg job` shows what a run would use, and docs/settings.md explains each key.
"""


def main() -> None:
    fill_closed_streams()
    arguments = _parser().parse_intermixed_args([*map(_undashed, sys.argv[1:])])
    try:
        require_unix()
        from frugalzero.cli.launch import (
            complete,
            launch,
        )  # Hydra takes a while to import; --help needs none

        if arguments.shell_completion:
            complete(arguments.overrides)
            return
        overrides = [split_override(override) for override in arguments.overrides]
        named = {CONFIG_DIR: arguments.config_dir, "exp_config": arguments.config_name}
        overrides = [(name, text) for name, text in named.items() if text] + overrides
        launch(overrides, arguments.multirun, arguments.cfg, arguments.resolve)
    except JobError as error:
        say(str(error), error=True)
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _undashed(argument: str) -> str:
    """`wandb agent` writes each setting as `--key=value`."""
    setting = re.fullmatch(r"--(([\w./]+)=.*)", argument, re.DOTALL)
    return setting[1] if setting and not "cfg".startswith(setting[2]) else argument


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python main.py" if sys.argv[0].endswith("main.py") else "frugalzero",
        description="Train, evaluate and compare EfficientZero V2 agents.",
        epilog=_EXAMPLES.format(presets=", ".join(presets())),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "overrides", nargs="*", metavar="key=value", help="a setting; also as --key=value"
    )
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="run a job for each combination of values"
    )
    parser.add_argument(
        "-c", "--cfg", choices=["job", "hydra"], help="print these settings, and run nothing"
    )
    parser.add_argument("--resolve", action="store_true", help="with --cfg, fill in each ${...}")
    parser.add_argument("-cd", CONFIG_DIR, help="a folder of experiment files and config groups")
    parser.add_argument("-cn", "--config-name", help="Hydra's name for exp_config")
    parser.add_argument(
        "-sc",
        "--shell-completion",
        action="store_true",
        help='tab completion: eval "$(%(prog)s -sc install=bash)"; also zsh and fish',
    )
    parser.add_argument("--version", action="version", version=f"frugalzero {_version()}")
    return parser


def _version() -> str:
    try:
        return metadata.version("frugalzero")
    except metadata.PackageNotFoundError:
        return "(not installed)"
